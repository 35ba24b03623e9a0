"""The posterior on corrected surrogate scores, after refining the families of pilot draws."""

import time
from collections import Counter
from dataclasses import replace

import numpy as np

from dagscore.graphs.dags import Dag
from dagscore.sampling import exact
from dagscore.sampling.estimate import PosteriorEstimate, SamplingBudget
from dagscore.scoring.local_score import Family
from dagscore.scoring.problem import Problem
from dagscore.screening.refinement import RefinementScheduler
from dagscore.screening.search import search_and_refine
from dagscore.screening.surrogate import Fidelity, SurrogateScoreCache, UpperBoundScore
from dagscore.screening.tuning import TUNING
from dagscore.search.choice import SearchBudget, resolve_search_method

CACHE_THREAD_COUNT = 1
"""Cache hits hold the GIL, so more threads would not help."""


def estimate_screened_posterior(
    problem: Problem, is_exact: bool, budget: SamplingBudget, threads: int | None
) -> tuple[PosteriorEstimate, Dag, RefinementScheduler]:
    """Return the estimate, the best DAG, and the scheduler that holds the refined scores."""
    start_time, seed = time.monotonic(), problem.local_score.seed
    timeout = budget.seconds / 2 if budget.seconds and not is_exact else None
    scheduler = RefinementScheduler(problem, threads, timeout, starts_rough=False)
    problem, cache = scheduler.problem, scheduler.cache
    if is_exact:
        exact.check_size(problem)
    search_budget = SearchBudget(seconds=timeout and timeout / 2)
    search_method = resolve_search_method(problem, "auto", search_budget, cache.surrogate)
    incumbent = search_and_refine(scheduler, search_method, search_budget)[0].dag
    starts = [] if is_exact else [incumbent, *_find_chain_starts(problem, timeout and timeout / 4)]

    def run_sampler(target: Problem, limits: SamplingBudget) -> PosteriorEstimate:
        if is_exact:
            draws = limits.draws
            return exact.compute_exact_posterior(target, draws=draws, threads=threads, seed=seed)
        from dagscore.sampling.mcmc import run_chains

        return run_chains(target, starts, limits, CACHE_THREAD_COUNT, seed)

    scheduler.reset_budget()
    pilot_budget = SamplingBudget(draws=TUNING.pilot_draw_count)
    batch_size = TUNING.pilot_batch_per_variable * len(problem.names)
    for score in (UpperBoundScore(cache), cache):
        for _ in range(TUNING.max_pilot_runs):
            if scheduler.is_timed_out:
                break
            pilot = run_sampler(replace(problem, local_score=score), pilot_budget)
            if not scheduler.refine_batch(_rank_drawn_families(cache, pilot), batch_size):
                break
    incumbent, _ = scheduler.find_local_optimum(incumbent)
    if timeout:
        remaining = max(2 * timeout - (time.monotonic() - start_time), timeout / 2)
        budget = budget.model_copy(update={"seconds": remaining})
    return run_sampler(problem, budget), incumbent, scheduler


def _find_chain_starts(problem: Problem, timeout: float | None) -> list[Dag]:
    """Search independently for each chain but the first, so that R-hat can detect other modes."""
    from dagscore.sampling.mcmc import CHAIN_COUNT
    from dagscore.search.order import search_orders

    seeds = (
        np.random.SeedSequence(problem.local_score.seed).generate_state(CHAIN_COUNT - 1).tolist()
    )
    restarts, seconds = TUNING.chain_start_restart_count, timeout and timeout / CHAIN_COUNT
    return [search_orders(problem, restarts, seconds, CACHE_THREAD_COUNT, s).dag for s in seeds]


def _rank_drawn_families(
    cache: SurrogateScoreCache, pilot: PosteriorEstimate
) -> dict[Family, float]:
    """Return the shift in probability that each family's error causes, if above the tolerance."""
    tolerances = {
        Fidelity.SURROGATE: TUNING.surrogate_tolerance,
        Fidelity.COARSE: TUNING.coarse_tolerance,
    }
    shifts = {}
    for family, count in Counter(f for dag in pilot.draws for f in enumerate(dag)).items():
        frequency = count / len(pilot.draws)
        # An unestimated family may be in every draw only because its surrogate score is too high.
        damping = 1 if cache.is_surrogate(family) else 1 - frequency
        shift = cache.evidence(*family).se * frequency * damping
        if shift > tolerances.get(cache.get_fidelity(family), np.inf):
            shifts[family] = shift
    return shifts
