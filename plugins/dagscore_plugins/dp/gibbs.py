"""Blocked Gibbs sampling of the mixture and of θ, and the posterior ordinate for Chib's identity.

Given the labels and the clusters' variances, with their means integrated out, θ is normal; with
spread terms it is nearly so. That normal, expanded about an anchor, is the proposal for θ and the
weight function of Chen's (1994) ordinate. Where it is exact, these are Gibbs's step and Chib's
average of full conditionals.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32

from dagscore.plugin import Floats, Ints, get_stop_flag
from dagscore_plugins.dp.conditional import (
    MAX_ATTEMPTS,
    approximate_conditional,
    compute_base_precision,
    compute_log_target,
    compute_normal_logpdf,
    draw_proposal,
)
from dagscore_plugins.dp.forms import Regression
from dagscore_plugins.dp.linalg import copy_vector
from dagscore_plugins.dp.mixture import Mixture
from dagscore_plugins.dp.simd import compile_entry_point, compile_simd, exp
from dagscore_plugins.dp.sweep import (
    BLOCK_SIZE,
    SCRATCH_ROWS,
    draw_components,
    draw_rows,
    drop_empty_components,
    update_clusters,
)


class Chain(NamedTuple):
    """Each sweep's θ and log ordinate at the anchor, and θ's last conditional precision factor."""

    draws: Floats
    ordinates: Floats
    factor: Floats


class Annealing(NamedTuple):
    """Sweep t multiplies the posterior by exp(−penalties[t] · |(θ − anchor) @ factor|² / 2)."""

    penalties: Floats
    factor: Floats


def run_chain(
    regression: Regression,
    mixture: Mixture,
    anchor: Floats,
    start: Floats,
    boundaries: Floats | None,
    schedule: int | Annealing,
    rng: np.random.Generator,
) -> Chain:
    """Run from θ = anchor and the clusters `start`, keeping boundaries · (θ, 1) ≤ 0.

    `schedule` is the sweep count, or an annealing schedule, under which only the first ordinate is
    valid. Without `boundaries` the chain is a mode search: the expansion follows θ, and no ordinate
    is valid.
    """
    size, is_annealed = len(anchor), isinstance(schedule, Annealing)
    if not isinstance(schedule, Annealing):
        schedule = Annealing(np.zeros(schedule), np.zeros((size, size)))
    sweeps, explore = len(schedule.penalties), boundaries is None
    # The anchor lies at a random index of the chain, which extends in both directions. That
    # makes the reciprocal of the mean ordinate unbiased (Murray and Salakhutdinov 2009).
    reversal = sweeps if explore or is_annealed else 1 + int(rng.random() * sweeps)
    chain = Chain(np.zeros((sweeps, size)), np.zeros(sweeps), np.zeros((size, size)))
    boundaries = np.empty((0, size + 1)) if boundaries is None else boundaries
    base, metric = compute_base_precision(regression), schedule.factor @ schedule.factor.T
    options = (boundaries, base, schedule.penalties, metric, reversal, explore)
    _run_sweeps(regression, mixture, anchor, start, *options, chain, rng, get_stop_flag())
    return chain


@compile_entry_point
def _run_sweeps(
    regression: Regression,
    mixture: Mixture,
    anchor: Floats,
    start: Floats,
    boundaries: Floats,
    base: Floats,
    penalties: Floats,
    metric: Floats,
    reversal: int,
    explore: bool,
    chain: Chain,
    rng: np.random.Generator,
    stop: Ints,
) -> None:
    n, size, kappa, factor = len(regression.target), len(anchor), mixture.kappa, chain.factor
    center, theta, proposal = np.empty(size), np.empty(size), np.empty(size)
    capacity = mixture.max_components
    buffer, clusters = np.empty((capacity, 3)), np.empty((3, capacity))
    totals_buffer, new_labels = np.empty((capacity, 3 + size)), np.empty(capacity, np.int32)
    # Errors and inverse scales: at θ, at the proposal and at the anchor.
    current, proposed, anchored = np.empty((2, n)), np.empty((2, n)), np.empty((2, n))
    latent, labels = np.empty(n), np.empty(n, np.int32)
    midpoints, widths = np.empty(n), np.empty(n if regression.step > 0 else 0)
    work = np.empty((size + 2, n))
    cumulative = np.empty((capacity + 1 + SCRATCH_ROWS, BLOCK_SIZE), float32)
    n_used, sweep, is_at_anchor = min(start.shape[1], capacity), 0, True

    while sweep < len(penalties) and not stop[0]:
        if is_at_anchor:
            n_used = min(start.shape[1], capacity)
            for row in range(3):
                copy_vector(start[row][:n_used], clusters[row])
            copy_vector(anchor, theta)
            copy_vector(regression.target, latent)
            _compute_errors(regression, latent, theta, current)
            _compute_errors(regression, latent, theta, anchored)
        components = buffer[: draw_components(clusters, n_used, mixture, buffer, rng)]
        copy_vector(current[0], midpoints)
        for i in range(len(widths)):
            midpoint = regression.target[i] + regression.intervals[0, i]
            midpoints[i] += (midpoint - latent[i]) * current[1, i]
            widths[i] = regression.intervals[1, i] * current[1, i]
        draw_rows(midpoints, widths, components, cumulative, labels, proposed[0], rng)
        # A rounded value moves within its interval, and its errors move with it.
        for i in range(len(widths)):
            shift = (proposed[0, i] - current[0, i]) / current[1, i]
            latent[i] += shift
            current[0, i] = proposed[0, i]
            anchored[0, i] += shift * anchored[1, i]
        n_used = drop_empty_components(components, labels, new_labels)
        totals, penalty = totals_buffer[:n_used], penalties[sweep]

        for j in range(size):
            for m in range(j + 1):
                factor[j, m] = base[j, m] + penalty * metric[j, m]
        origin, evaluated = theta if explore else anchor, current if explore else anchored
        approximate_conditional(
            regression, origin, evaluated, components, labels, kappa, totals, work, center, factor
        )
        attempts = draw_proposal(center, factor, boundaries, proposal, rng)
        _compute_errors(regression, latent, proposal, proposed)
        # `log_ratio` compares the conditional density with its normal approximation.
        log_ratio, accept = 0.0, True
        if len(regression.spread_terms):
            log_ratio = compute_log_target(theta, current[0], components, labels, kappa, totals)
            log_ratio -= compute_normal_logpdf(theta, center, factor)
            log_ratio -= penalty * _compute_squared_distance(theta, anchor, metric) / 2
            change = compute_log_target(proposal, proposed[0], components, labels, kappa, totals)
            change -= compute_normal_logpdf(proposal, center, factor) + log_ratio
            change -= penalty * _compute_squared_distance(proposal, anchor, metric) / 2
            accept = change > (-10.0 - size if explore else math.log(rng.random()))
            accept |= penalty > 0 and is_at_anchor  # Annealing starts by importance sampling.
            log_ratio += change if accept else 0.0
            ordinate = compute_log_target(anchor, anchored[0], components, labels, kappa, totals)
            ordinate -= log_ratio
        else:
            ordinate = compute_normal_logpdf(anchor, center, factor)
        if accept and attempts <= MAX_ATTEMPTS:
            copy_vector(proposal, theta)
            current, proposed = proposed, current
        update_clusters(current[0], labels, totals, mixture, clusters)
        is_at_anchor = False
        if sweep == reversal and reversal > 0:
            reversal = 0  # Both directions share their first sweep, so it is recorded once.
            continue
        # `attempts` estimates the reciprocal of the normal's mass within `boundaries`.
        chain.ordinates[sweep] = ordinate + math.log(attempts)
        copy_vector(theta, chain.draws[sweep])
        sweep += 1
        is_at_anchor = sweep == reversal


@compile_simd
def _compute_squared_distance(theta: Floats, anchor: Floats, metric: Floats) -> float:
    total = 0.0
    for j in range(len(theta)):
        row, product = metric[j], 0.0
        for m in range(len(theta)):
            product += row[m] * (theta[m] - anchor[m])
        total += (theta[j] - anchor[j]) * product
    return total


@compile_simd
def _compute_errors(regression: Regression, latent: Floats, theta: Floats, out: Floats) -> None:
    errors, inverse_scale, term_count = out[0], out[1], len(regression.terms)
    for i in range(len(latent)):
        errors[i], inverse_scale[i] = latent[i], 0.0
    for j in range(len(theta)):
        term = regression.terms[j] if j < term_count else regression.spread_terms[j - term_count]
        target, coefficient = errors if j < term_count else inverse_scale, theta[j]
        for i in range(len(latent)):
            target[i] -= coefficient * term[i]
    for i in range(len(latent)):
        inverse_scale[i] = exp(inverse_scale[i])
        errors[i] *= inverse_scale[i]
