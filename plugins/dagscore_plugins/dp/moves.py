"""Gibbs moves within the particle filter (resample-move; Gilks and Berzuini 2001).

Clusters that only many rows support, such as narrow ones at a sharp edge, are improbable after few
rows. Without relabeling early rows the filter seldom finds them, at any particle count.
"""

import math
from functools import lru_cache

import numpy as np
from numpy import float32

from dagscore.plugin import Floats, Ints
from dagscore_plugins.dp.mixture import Mixture
from dagscore_plugins.dp.simd import Floats32, compile_allocating
from dagscore_plugins.dp.state import read_particle, write_particle
from dagscore_plugins.dp.sweep import (
    BLOCK_SIZE,
    SCRATCH_ROWS,
    draw_components,
    draw_rows,
    update_clusters,
)

FIRST_ROW, STAGE_GROWTH = 8, 1.15
# A sweep over n rows was measured to cost as much as filtering ROW_COST·(n + OVERHEAD_ROWS) rows.
OVERHEAD_ROWS, ROW_COST = 150, 0.36


@lru_cache(8)
def schedule_moves(n: int, cost_ratio: float) -> Ints:
    """Return the sweep count after each row, for a total of `cost_ratio` times the filter's cost.

    Sweeps are uniform in the log row index. The schedule does not depend on the particles, which
    keeps the estimate unbiased.
    """
    schedule = np.zeros(n, np.int64)
    if cost_ratio:
        rows = (
            FIRST_ROW * STAGE_GROWTH ** np.arange(math.log(n / FIRST_ROW, STAGE_GROWTH) - 0.5)
        ).astype(int)
        sweeps_per_stage = cost_ratio * n / ROW_COST / (rows + OVERHEAD_ROWS).sum()
        schedule[rows] = np.diff(np.round(sweeps_per_stage * np.arange(len(rows) + 1)))
    return schedule


@compile_allocating
def move_particles(
    state: Floats32,
    n_used: Ints,
    n_slots: int,
    midpoints: Floats,
    widths: Floats,
    sweeps: int,
    mixture: Mixture,
    rng: np.random.Generator,
    stop: Ints,
) -> int:
    """Resample each particle's labels of the rows so far, and return the new slot count."""
    buffer, clusters = np.empty((mixture.max_clusters - 1, 3)), np.empty((3, mixture.max_clusters))
    totals = np.empty((mixture.max_clusters, 3))
    errors, labels = np.empty(len(midpoints)), np.empty(len(midpoints), np.int32)
    cumulative = np.empty((mixture.max_clusters + SCRATCH_ROWS, BLOCK_SIZE), float32)
    for p in range(len(n_used)):
        count = n_used[p]
        read_particle(state, p, count, mixture, clusters)
        for _ in range(0 if stop[0] else sweeps):
            components = buffer[: draw_components(clusters, count, mixture, buffer, rng)]
            draw_rows(midpoints, widths, components, cumulative, labels, errors, rng)
            count = update_clusters(errors, labels, totals[: len(components)], mixture, clusters)
        n_used[p], n_slots = (count, write_particle(state, p, count, n_slots, mixture, clusters))
    return n_slots
