"""Alternate between search on corrected surrogate scores and refinement of the best DAG."""

from dataclasses import replace

from dagscore.graphs.enumeration import enumerate_dags
from dagscore.screening.neighbors import NeighborScore, list_changes, score_neighbor
from dagscore.screening.refinement import RefinementScheduler
from dagscore.screening.tuning import TUNING
from dagscore.search.choice import SearchBudget, SearchMethod, run_search
from dagscore.search.outcome import SearchResult
from dagscore.search.ranking import rank_dags
from dagscore.search.ties import compute_tie_tolerance


def search_and_refine(
    scheduler: RefinementScheduler, method: SearchMethod, budget: SearchBudget
) -> tuple[SearchResult, NeighborScore | None]:
    """Search and refine until refinement keeps the DAG. Return the result and the runner-up."""
    problem, threads, seed = scheduler.problem, scheduler.search_thread_count, scheduler.cache.seed
    # A user's budget asks for a thorough search, so it is spent on the surrogate itself.
    guide = (
        scheduler.cache.build_search_score() if method == "order" and not budget.is_set else None
    )
    if not budget.is_set:
        budget = SearchBudget(restarts=TUNING.restart_count)
    elif budget.seconds:
        budget = budget._replace(seconds=budget.seconds / 2)

    def search_graphs(repetition: int) -> SearchResult:
        if guide is None:
            return run_search(problem, method, budget, threads, seed)
        # The guide ignores the corrections, so only another seed can give another DAG.
        guided = replace(problem, local_score=guide)
        result = run_search(guided, method, budget, threads, seed + repetition)
        return replace(result, dag=scheduler.climb_surrogate(result.dag))

    result = search_graphs(0)
    all_dags = enumerate_dags(problem.constraints) if result.ranking else ()
    found = result.dag
    incumbent, runner_up = scheduler.find_local_optimum(found, all_dags)
    for repetition in range(1, TUNING.max_repeated_searches + 1):
        # With a timeout, the first search has used all the time allocated to searching.
        if incumbent == found or all_dags or budget.seconds or scheduler.is_exhausted:
            break
        found = search_graphs(repetition).dag
        deficit = score_neighbor(problem, incumbent, list_changes(incumbent, found)).deficit
        if deficit >= -compute_tie_tolerance(problem):
            break
        incumbent, runner_up = scheduler.find_local_optimum(found, [incumbent])
    ranking = rank_dags(problem) if all_dags else None
    return replace(result, dag=incumbent, ranking=ranking, is_screened=True), runner_up
