"""Effects averaged over drawn graphs, by adjusting in each.

A drawn graph omits weak edges, so a product of its coefficients would be falsely precise. Each draw
is therefore completed to a causal order, in which any earlier variable may affect any later one.
The effect is 0 if the outcome precedes the cause, and is estimated by regression otherwise.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dagscore.effects.estimator import Adjusted
from dagscore.graphs.dags import Dag, convert_matrix_to_dag
from dagscore.graphs.separation import find_descendants
from dagscore.names import Bools, Floats, Ints
from dagscore.runtime.jit import compiled
from dagscore.sampling.paths import Arcs
from dagscore.sampling.summaries import compute_mean_se

MAX_DRAWS = 1000
MAX_DRAWN_NODES = 50_000
"""Bounds draws times variables."""
DEVIATE_COUNT = 4000
MIN_FITS, MAX_FITS = 4, 32
FITTED_ROW_BUDGET = 300_000
"""Bounds regressions times rows, unless that leaves a pair fewer than `MIN_FITS`."""
MIN_ROW_COST = 1000
"""A regression on fewer rows takes about as long as one on this many."""


class DrawnSets(NamedTuple):
    """For one pair, by draw: the covariate mask, and whether an effect is possible or drawn."""

    sets: Bools
    is_possible: Bools
    has_path: Bools


class Average(NamedTuple):
    """A posterior mean with its Monte Carlo error, an interval, and the mean given a path."""

    effect: float
    se: float
    low: float
    high: float
    if_path: float
    sd: float


@dataclass(frozen=True, eq=False)
class DrawnOrders:
    """Posterior `draws`, each with a random causal order. `allowed` is the mask of legal edges."""

    draws: Sequence[Dag]
    allowed: Bools
    seed: int

    def iter_sets(self, cause: int, outcomes: Sequence[int]) -> Iterator[DrawnSets]:
        """Yield the adjustment sets for each of `outcomes`.

        A set holds the parents of the cause, and the earlier parents of the outcome and of its
        later ancestors. So it keeps a confounder if the draw has either of its two edges.
        """
        if not outcomes:
            return
        arcs, is_later = self._arcs, self._positions > self._positions[:, [cause]]
        sets = _collect_earlier_parents(arcs.draw, arcs.parent, arcs.child, is_later, cause)
        has_path, reachable = arcs.compute_reachability(cause) > 0, self._find_reachable(cause)
        for outcome in outcomes:
            is_possible = is_later[:, outcome] & (outcome in reachable)
            yield DrawnSets(sets[:, outcome] | sets[:, cause], is_possible, has_path[:, outcome])

    def average_estimates(
        self, drawn: DrawnSets, estimates: Floats, level: float, extra_se: float = 0.0
    ) -> Average:
        """Summarize the mixture of `estimates`, which has a row for each possible draw."""
        from scipy.special import ndtri, stdtrit

        values, scales = np.zeros((2, len(drawn.sets)))
        dofs, dof_indices = np.unique(estimates[:, 2], return_inverse=True)
        upper = (1 + level) / 2
        # Each t distribution is replaced by the normal one with the same interval.
        values[drawn.is_possible] = estimates[:, 0]
        scales[drawn.is_possible] = (
            estimates[:, 1] * (stdtrit(dofs, upper) / ndtri(upper))[dof_indices]
        )
        mixture = values + scales * self._deviates
        low, high = np.quantile(mixture, [1 - upper, upper])
        se = np.hypot(compute_mean_se(values), extra_se)
        if_path = values[drawn.has_path].mean() if drawn.has_path.any() else np.nan
        return Average(*map(float, (values.mean(), se, low, high, if_path, mixture.std())))

    def _find_reachable(self, cause: int) -> set[int]:
        if self.allowed[cause].sum() == len(self.allowed) - 1:
            return set(range(len(self.allowed)))
        return find_descendants(self._allowed_parents, [cause])

    @cached_property
    def _allowed_parents(self) -> Dag:
        return convert_matrix_to_dag(self.allowed)

    @cached_property
    def _arcs(self) -> Arcs:
        count = min(len(self.draws), MAX_DRAWS, MAX_DRAWN_NODES // len(self.allowed))
        return Arcs.from_draws([self.draws[i * len(self.draws) // count] for i in range(count)])

    @cached_property
    def _deviates(self) -> Floats:
        """Evenly spaced normal quantiles, shuffled, as [repeat, draw]."""
        from scipy.special import ndtri

        draw_count = self._arcs.shape[0]
        count = DEVIATE_COUNT // draw_count * draw_count
        ranks = np.random.default_rng([self.seed, 2]).permutation(count)
        deviates: Floats = ndtri((ranks + 0.5) / count).reshape(-1, draw_count)
        return deviates

    @cached_property
    def _positions(self) -> Ints:
        """Each node's position in each draw's order, which follows one-way knowledge if it can."""
        arcs, one_way = self._arcs, self.allowed & ~self.allowed.T
        (draw_count, p), draws = arcs.shape, np.arange(arcs.shape[0])
        adjacency = np.zeros((draw_count, p, p), np.bool_)
        adjacency[arcs.draw, arcs.parent, arcs.child] = True
        # The next node has no unplaced parent, and the fewest unplaced one-way predecessors.
        keys = np.random.default_rng([self.seed, 1]).random((draw_count, p))
        keys += one_way.sum(axis=0) + p * adjacency.sum(axis=1)
        positions = np.empty((draw_count, p), np.int64)
        for position in range(p):
            nodes = keys.argmin(axis=1)
            positions[draws, nodes], keys[draws, nodes] = position, np.inf
            keys -= one_way[nodes] + p * adjacency[draws, nodes]
        return positions


def count_fits(row_count: int, pair_count: int) -> int:
    """Return the number of adjustment sets to fit for each of `pair_count` pairs."""
    affordable = FITTED_ROW_BUDGET // (max(row_count, MIN_ROW_COST) * max(pair_count, 1))
    return min(max(affordable, MIN_FITS), MAX_FITS)


def fit_drawn_sets(
    drawn: DrawnSets, estimate_effect: Callable[[list[int]], Adjusted], max_fits: int
) -> tuple[list[Adjusted], Floats, Floats]:
    """Fit the distinct sets of the possible draws, or a systematic sample of `max_fits` of them.

    Returns
    -------
    The fits; their estimates as [possible draw, contrast, field]; and for each contrast an upper
    bound on the error of the average that comes from sampling the sets.
    """
    keys = np.column_stack([drawn.has_path, drawn.sets])[drawn.is_possible]
    distinct, indices = np.unique(keys, axis=0, return_inverse=True)
    is_sampled = len(distinct) > max_fits
    if is_sampled:  # Sorting makes similar sets adjacent. Each stratum takes its middle one.
        for stratum in np.array_split(np.argsort(indices, kind="stable"), max_fits):
            indices[stratum] = indices[stratum[len(stratum) // 2]]
    chosen, indices = np.unique(indices, return_inverse=True)
    fits = [estimate_effect(np.flatnonzero(distinct[index, 1:]).tolist()) for index in chosen]
    estimates = np.array([fit.estimates for fit in fits])[indices]
    errors = estimates[:, :, 0].std(axis=0) / np.sqrt(max_fits) * drawn.is_possible.mean()
    return fits, estimates, errors * is_sampled


@compiled
def _collect_earlier_parents(
    draw: Ints, parent: Ints, child: Ints, is_later: Bools, cause: int
) -> Bools:
    """Mark, as [draw, node, covariate], the earlier nodes with a path through later ones only."""
    draw_count, p = is_later.shape
    sets = np.zeros((draw_count, p, p), np.bool_)
    for arc in range(len(draw)):
        if is_later[draw[arc], parent[arc]]:
            source, target = sets[draw[arc], parent[arc]], sets[draw[arc], child[arc]]
            for node in range(p):
                target[node] |= source[node]
        elif parent[arc] != cause:
            sets[draw[arc], child[arc], parent[arc]] = True
    return sets
