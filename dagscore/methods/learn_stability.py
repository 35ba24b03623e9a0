"""Learn the graph again on resamples. `Learned` calls `estimate_stability` on first use."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dagscore.data.dataset import Dataset
from dagscore.data.resampling import MomentResampler, RowResampler
from dagscore.diagnostics.stability import Stability
from dagscore.errors import InputError
from dagscore.graphs.dags import list_arcs
from dagscore.graphs.equivalence import PDAGEdges
from dagscore.methods.learn_lags import can_search_jointly, search_with_lags
from dagscore.priors.capabilities import SupportsEmbedding
from dagscore.runtime.progress import track_progress
from dagscore.runtime.threads import run_jobs
from dagscore.scoring.local_score import LocalScore
from dagscore.scoring.problem import Problem
from dagscore.screening.surrogate import SurrogateScoreCache, has_approximation
from dagscore.search.choice import AUTO_LIMITS, SearchBudget, SearchMethod, run_search
from dagscore.search.outcome import SearchResult


@dataclass(frozen=True)
class ResampleTuning:
    """The work spent on resamples, as measured by benchmarks/stability.py.

    A prior is slow if it is in plain Python or is screened, and costly if it is slow or reads rows.
    """

    count: int = 50
    restarts: int = 6
    """Without them, even six variables often end in a local optimum. A large graph gets none."""
    max_slow_restart_variables: int = 12
    reduced_count: int = 20
    """For a large graph or a costly prior."""
    min_large_variables: int = 40
    min_timed_count: int = 10
    """These run even after the timeout."""
    max_exact_variables: int = 10
    max_costly_exact_variables: int = 5


TUNING = ResampleTuning()


def estimate_stability(
    problem: Problem,
    method: str,
    count: int | None,
    seconds: float | None,
    threads: int,
    seed: int,
) -> Stability | None:
    """Search `count` resamples of a problem that `method` solved; None if `count` is 0.

    Each has its own random stream, and its search does not start from the full sample's graph.
    """
    if count == 0:
        return None
    score, p = problem.local_score, len(problem.names)
    is_slow = score.is_estimated or has_approximation(score) or not score.is_compiled
    is_costly = is_slow or score.traits.needs_rows
    is_large = p >= TUNING.min_large_variables
    count = count or (TUNING.reduced_count if is_costly or is_large else TUNING.count)
    restarts = (
        0 if is_large or (is_slow and p > TUNING.max_slow_restart_variables) else TUNING.restarts
    )
    resample, fraction = _build_resampler(score)
    resample_method = _select_method(p, method, is_costly)
    deadline = time.monotonic() + (seconds or math.inf)
    graphs: list[PDAGEdges | None] = []
    with track_progress("Resampling", count) as advance:

        def run_resample(index: int) -> None:
            if index >= TUNING.min_timed_count and time.monotonic() > deadline:
                return
            rng = np.random.default_rng([seed, index])
            try:
                graph = _learn_resample(problem, resample(rng), resample_method, restarts, rng)
            except InputError:  # Half of the rows can be too few, constant or collinear.
                graph = None
            graphs.append(graph)
            advance(1)

        # Python priors and very short searches would only contend for the GIL.
        is_long = is_large or score.traits.needs_rows
        is_parallel = (score.is_compiled and is_long) or score.is_estimated
        run_jobs([partial(run_resample, i) for i in range(count)], threads if is_parallel else 1)
    return Stability.from_graphs(graphs, fraction)


def _build_resampler(score: LocalScore) -> tuple[Callable[[np.random.Generator], Dataset], float]:
    """Return a function that draws a resample, and the fraction of the data that it holds."""
    if adjusted := score.dataset.adjusted:
        return partial(adjusted.resample, score.dataset), 0.5
    resampler = _build_independent_resampler(score)
    return resampler, resampler.fraction


def _build_independent_resampler(score: LocalScore) -> RowResampler | MomentResampler:
    dataset, prior = score.dataset, score.prior
    if dataset.samples[0].rows is not None:
        return RowResampler(dataset)
    is_embedded = dataset.samples[0].block_offsets is not None
    embed_rows = prior.embed if is_embedded and isinstance(prior, SupportsEmbedding) else None
    return MomentResampler(dataset, embed_rows)


def _select_method(p: int, method: str, is_costly: bool) -> SearchMethod:
    """Keep the full sample's `method`, which is compiled already, unless it is slow to repeat."""
    if method == "enumerate" and p <= AUTO_LIMITS.max_enumerated_variables:
        return "enumerate"
    limit = TUNING.max_costly_exact_variables if is_costly else TUNING.max_exact_variables
    return "exact" if method != "order" and p <= limit else "order"


def _learn_resample(
    problem: Problem,
    dataset: Dataset,
    method: SearchMethod,
    restarts: int,
    rng: np.random.Generator,
) -> PDAGEdges:
    """Return the CPDAG of the best graph, or the DAG itself if the prior can orient any edge."""
    seed = int(rng.integers(1 << 62))
    score = LocalScore(dataset, problem.local_score.prior, seed)
    if score.is_estimated or has_approximation(score):
        score = SurrogateScoreCache(score).surrogate
    problem = replace(problem, local_score=score)

    def search_orders(problem: Problem) -> SearchResult:
        from dagscore.search.order import run_short_search

        return SearchResult(run_short_search(problem, restarts, seed), "order")

    found = None
    if not can_search_jointly(problem):
        if method == "order":
            outcome = search_orders(problem)
        else:
            outcome = run_search(problem, method, SearchBudget(), 1, seed)
        if score.traits.is_orientable:
            return PDAGEdges(frozenset(list_arcs(outcome.dag)), frozenset())
        found = outcome, problem.compute_cpdag(outcome.dag)
        if dataset.lags is None:
            return found[1]
    lagged = search_with_lags(problem, search_orders, found)
    return problem.compute_cpdag(lagged.outcome.dag, lagged.oriented_arcs)
