"""Resolve `method="auto"` for search, and dispatch to the three algorithms."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from dagscore.scoring.local_score import LocalScore
from dagscore.scoring.problem import Problem
from dagscore.search.outcome import SearchResult
from dagscore.search.ranking import rank_dags

type SearchMethod = Literal["enumerate", "exact", "order"]


@dataclass(frozen=True)
class AutoSearchLimits:
    """The largest problems that "auto" solves exactly.

    benchmarks/search.py times the methods, and benchmarks/non_gaussian.py the screened searches.
    """

    max_enumerated_variables: int = 4
    max_exact_variables: int = 16
    max_python_families: int = 30_000
    max_surrogate_families: int = 6000
    """Even a compiled surrogate is far slower than a Gaussian score."""
    max_monte_carlo_families: int = 200


AUTO_LIMITS = AutoSearchLimits()


class SearchBudget(NamedTuple):
    """The limits of order search. `LearnConfig` documents and validates the first two."""

    restarts: int | None = None
    seconds: float | None = None
    max_stagnant_restarts: int | None = None
    """Without `restarts` or `seconds`, the search stops this many restarts after its last gain."""

    @property
    def is_set(self) -> bool:
        return self.restarts is not None or self.seconds is not None


def resolve_search_method(
    problem: Problem,
    method: SearchMethod | Literal["auto"],
    budget: SearchBudget,
    surrogate: LocalScore | None = None,
) -> SearchMethod:
    """Replace "auto" by the most thorough method that is fast for this size and score.

    A screened search passes its `surrogate`, which then determines the cost of a family.
    """
    if method != "auto":
        return method
    p, score = len(problem.names), surrogate or problem.local_score
    if budget.is_set or p > AUTO_LIMITS.max_exact_variables:
        return "order"
    if p <= AUTO_LIMITS.max_enumerated_variables:
        return "enumerate"
    if score.is_estimated:
        max_families = AUTO_LIMITS.max_monte_carlo_families
    elif surrogate:
        max_families = AUTO_LIMITS.max_surrogate_families
    elif score.is_compiled:
        return "exact"
    else:
        max_families = AUTO_LIMITS.max_python_families
    from dagscore.scoring.subsets import count_families

    return "exact" if count_families(problem) <= max_families else "order"


def run_search(
    problem: Problem, method: SearchMethod, budget: SearchBudget, threads: int | None, seed: int
) -> SearchResult:
    """Find the DAG with the highest score. Imports are deferred because they load numba."""
    if method == "enumerate":
        ranking = rank_dags(problem, threads)
        return SearchResult(ranking.dags[0], method, ranking)
    if method == "exact":
        from dagscore.search.exact import find_best_dag

        return SearchResult(find_best_dag(problem, threads), method)
    from dagscore.search.order import search_orders

    restarts, seconds, max_stagnant_restarts = budget
    return search_orders(problem, restarts, seconds, threads, seed, max_stagnant_restarts)
