"""The particles' clusters, in an array indexed by field, slot and particle.

A cluster stores the parameters of its Student density: a precision instead of the rate, and a log
weight. The slot after a particle's last cluster represents a new cluster; later slots are inactive.
"""

import math

import numpy as np

from dagscore.plugin import Floats, Ints
from dagscore_plugins.dp.mixture import COUNT, MEAN, RATE, Mixture, convert_rate_precision
from dagscore_plugins.dp.simd import Floats32, Labels, compile_simd

PRECISION, LOG_WEIGHT = 2, 3
INACTIVE_LOG_WEIGHT = -1e9
PADDING = 16  # Rows a power of two apart would compete for the same cache lines.

_convert_rate = compile_simd(convert_rate_precision)


@compile_simd
def initialize_state(state: Floats32, mixture: Mixture) -> int:
    """Give every particle no clusters and one slot. Return the slot count."""
    n_slots = add_slot(state, np.int64(0), mixture)  # A literal would compile a second version.
    log_weight = mixture.log_weights[0] + math.log(state[PRECISION, 0, 0]) / 2
    for p in range(state.shape[2]):
        state[LOG_WEIGHT, 0, p] = log_weight
    return n_slots


@compile_simd
def add_slot(state: Floats32, n_slots: int | np.int64, mixture: Mixture) -> int:
    """Append an inactive empty slot to every particle, and return the new slot count."""
    for p in range(state.shape[2]):
        state[COUNT, n_slots, p] = state[MEAN, n_slots, p] = 0
        state[PRECISION, n_slots, p] = _convert_rate(mixture.rate, mixture.kappa)
        state[LOG_WEIGHT, n_slots, p] = INACTIVE_LOG_WEIGHT
    return int(n_slots + 1)


@compile_simd
def read_particle(state: Floats32, p: int, n_used: int, mixture: Mixture, clusters: Floats) -> None:
    """Set a table of clusters from a particle."""
    for k in range(n_used):
        clusters[COUNT, k], clusters[MEAN, k] = state[COUNT, k, p], state[MEAN, k, p]
        precision = np.float64(state[PRECISION, k, p])
        clusters[RATE, k] = _convert_rate(precision, mixture.kappa + clusters[COUNT, k])


@compile_simd
def write_particle(
    state: Floats32, p: int, n_used: int, n_slots: int, mixture: Mixture, clusters: Floats
) -> int:
    """Set a particle from a table of clusters. Return the new slot count."""
    while n_slots <= n_used:
        n_slots = add_slot(state, n_slots, mixture)
    for k in range(n_slots):
        count, mean, rate = 0.0, 0.0, mixture.rate
        if k < n_used:
            count, mean, rate = clusters[COUNT, k], clusters[MEAN, k], clusters[RATE, k]
        precision = _convert_rate(rate, mixture.kappa + count)
        log_weight = mixture.log_weights[int(count)] + math.log(precision) / 2
        state[COUNT, k, p], state[MEAN, k, p], state[PRECISION, k, p] = count, mean, precision
        state[LOG_WEIGHT, k, p] = log_weight if k <= n_used else INACTIVE_LOG_WEIGHT
    return n_slots


@compile_simd
def copy_particles(
    state: Floats32, n_used: Ints, n_slots: int, ancestors: Labels, scratch: Floats32
) -> int:
    """Replace each particle by its ancestor. Return the new slot count."""
    size, max_used = len(n_used), 0
    for p in range(size):
        scratch[p] = n_used[ancestors[p]]
    for p in range(size):
        n_used[p] = scratch[p]
        max_used = max(max_used, n_used[p])
    n_slots = min(n_slots, max_used + 1)
    for field in range(4):
        for k in range(n_slots):
            for p in range(size):
                scratch[p] = state[field, k, np.uint32(ancestors[p])]
            for p in range(size):
                state[field, k, p] = scratch[p]
    return n_slots
