"""Allocation of runs to regions, until a family's target error or budget is reached.

The target affects only when sampling stops, so an estimate can resume under a smaller target.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dagscore.plugin import Evidence, Floats
from dagscore_plugins.dp.chib import (
    Region,
    Sampler,
    compute_cost,
    compute_semivariance,
    log_mean_exp,
)
from dagscore_plugins.dp.tuning import ESTIMATOR


class StoppingRule(NamedTuple):
    """The target error, the minimum run count for accepting it, and the budget to leave unspent."""

    target_error: float
    min_runs: int = ESTIMATOR.min_runs
    reserved_budget: float = 0.0


def allocate_runs(
    regions: list[Region], sampler: Sampler, rule: StoppingRule, budget: float
) -> float:
    """Add runs to `regions`, merge those that share a mode, and return the remaining budget."""
    for region in regions:
        budget -= _add_runs(region, sampler, ESTIMATOR.initial_runs - len(region.runs))
    while (selected := _select_region(regions, rule)) and budget >= selected.cost:
        if budget < rule.reserved_budget and len(selected.runs) >= ESTIMATOR.batch_runs:
            break
        if sampler.resample and len(selected.runs) >= ESTIMATOR.batch_runs:
            lengths = _choose_run_length(selected, budget)
            if (cost := compute_cost(*lengths)) > selected.cost:
                is_over_budget = budget - ESTIMATOR.batch_runs * cost < rule.reserved_budget
                if is_over_budget and sum_evidence(regions)[0].se <= rule.target_error:
                    break
                _merge_regions(regions, selected)
                selected.restart_runs(*lengths)
        count = len(selected.runs)
        requested = max(ESTIMATOR.batch_runs - count % ESTIMATOR.batch_runs, count // 3)
        budget -= _add_runs(selected, sampler, min(requested, int(budget / selected.cost)))
        for region in regions:
            budget -= _match_run_length(region, selected, sampler, budget)
    return budget


def sum_evidence(regions: Sequence[Region]) -> tuple[Evidence, Floats]:
    """Return the total evidence and each region's fraction of it."""
    logs, variances = np.array([region.estimate_evidence() for region in regions]).T
    log = log_mean_exp(logs) + math.log(len(logs))
    fractions = np.exp(logs - log)
    return Evidence(log, math.sqrt(fractions**2 @ variances)), fractions


def _add_runs(region: Region, sampler: Sampler, count: int) -> float:
    """Add runs, and return their cost."""
    for _ in range(count):
        region.add_run(sampler)
    return max(count, 0) * region.cost


def _merge_regions(regions: list[Region], main: Region) -> None:
    """Remove each lesser region whose mass lies against its boundary with `main`.

    It holds a tail of `main`'s mode, where the mode search stopped early. Its own runs
    underestimate that tail, which the chains of `main` reach once the boundary is gone.
    """
    if len(main.anchor) < ESTIMATOR.min_annealed_size:
        return
    siblings = [region for region in regions if region.model is main.model]
    for region in [each for each in siblings if each is not main]:
        # A region has one boundary with each of its siblings, in their order.
        boundary = region.boundaries[[each for each in siblings if each is not region].index(main)]
        mean, covariance = region.compute_moments()
        normal, offset = boundary[:-1], boundary[-1]
        max_distance = ESTIMATOR.max_tail_distance * math.sqrt(normal @ covariance @ normal)
        is_lesser = region.estimate_evidence()[0] < main.estimate_evidence()[0]
        if is_lesser and -(normal @ mean + offset) < max_distance:
            for sibling in siblings:
                if sibling is not region:
                    index = [each for each in siblings if each is not sibling].index(region)
                    sibling.boundaries = np.delete(sibling.boundaries, index, axis=0)
            siblings.remove(region)
            regions.remove(region)


def _match_run_length(region: Region, reference: Region, sampler: Sampler, budget: float) -> float:
    """Rerun `region` if its chains are much shorter than `reference`'s, and return the cost.

    Short chains stay near an anchor that may be off the mode, so all of them underestimate.
    """
    particles, sweeps = max(reference.particles // 2, region.particles), reference.sweeps // 2
    min_log = reference.estimate_evidence()[0] - ESTIMATOR.max_initial_bias
    if (
        sweeps <= region.sweeps
        or region.estimate_evidence()[0] < min_log
        or budget < 2 * ESTIMATOR.initial_runs * compute_cost(particles, sweeps)
    ):
        return 0.0
    spent = 0.0
    for _ in range(2):  # The first round only moves the anchor.
        region.restart_runs(particles, sweeps)
        spent += _add_runs(region, sampler, ESTIMATOR.initial_runs)
    return spent


def _select_region(regions: Sequence[Region], rule: StoppingRule) -> Region | None:
    """Return the region with the largest variance reduction per unit of cost, or None to stop."""
    logs, variances = np.array([region.estimate_evidence() for region in regions]).T
    counts = np.array([len(region.runs) for region in regions])
    is_relevant = logs + 2 * np.sqrt(variances) > logs.max() - ESTIMATOR.negligible_log_ratio
    is_pending = is_relevant & (counts < ESTIMATOR.batch_runs)
    if is_pending.any():
        return regions[int(np.argmax(np.where(is_pending, logs, -np.inf)))]
    fractions = np.exp(logs - log_mean_exp(logs)) / len(logs)
    inflated = fractions**2 * variances * np.maximum(ESTIMATOR.min_runs / counts, 1) ** 2
    if inflated.sum() <= rule.target_error**2:
        best = int(np.argmax(logs))
        return regions[best] if counts[best] < rule.min_runs else None
    return regions[int(np.argmax(inflated / counts / [region.cost for region in regions]))]


def _choose_run_length(region: Region, budget: float) -> tuple[int, int]:
    """Return the particles and sweeps for `region`: more, if its runs' variance is too high."""
    joint = compute_semivariance([run.log_joint for run in region.runs])
    ordinate = compute_semivariance([-run.log_ordinate for run in region.runs])
    max_variance = ESTIMATOR.max_log_variance
    particles, sweeps = region.particles, region.sweeps
    if joint + ordinate < max_variance or budget < 3 * len(region.runs) * region.cost:
        return particles, sweeps
    max_cost = min(ESTIMATOR.max_cost_growth * region.cost, budget / ESTIMATOR.min_runs) / 2
    while joint + ordinate > max_variance / 2 and compute_cost(particles, sweeps) <= max_cost:
        if sweeps and ordinate / compute_cost(0, sweeps) > joint / compute_cost(particles, 0):
            sweeps, ordinate = 2 * sweeps, ordinate / 2
        elif particles < ESTIMATOR.max_particles:
            particles, joint = 2 * particles, joint / 2
        else:
            break
    return particles, sweeps
