"""The moment prior on blocks of coefficients, over `basis` or a prior for categories.

A family's tested edges have an equal mixture of three non-local priors, as over `linear`. Each is a
local prior times, for every tested edge, its partial R² to the power h. Two of the local priors are
narrow spherical normals, under which the evidence depends on the data only through χ² statistics.
The third is the base prior.

The mixture is over the whole family. A table's dimension is a product over the parents, so
corrections for single edges would not add up.
"""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from dagscore.plugin import (
    Bools,
    Edge,
    Fit,
    Ints,
    Kernel,
    Parents,
    Prior,
    Sample,
    Scorer,
    SupportsFit,
    build_edge_mask,
)
from dagscore_plugins.basis import Basis
from dagscore_plugins.basis.scorer import BlockScorer
from dagscore_plugins.discrete.layout import Codes
from dagscore_plugins.discrete.scorers import CategoricalKernel
from dagscore_plugins.moment.mixture import NARROW_VARIANCES, compute_log_moment_ratio

RIDGE = 1e-9


class BlockStatistic(NamedTuple):
    """A χ² statistic that is at most twice the log likelihood ratio, with its effective rows."""

    value: float
    dof: int
    n: float


type BlockTest = Callable[[int, Parents, Parents], BlockStatistic]
"""Tests `(node, tested parents, other parents)`."""


def build_block_moment_scorer(
    base: Prior, sample: Sample, h: int, untested: Collection[Edge]
) -> Scorer:
    """Bind the moment prior over a `base` that `auto` chose."""
    scorer, tested = base.bind(sample), ~build_edge_mask(untested, sample.names)
    if h == 0:
        return scorer
    strength = base.strength if isinstance(base, Basis) else 1.0
    variances = tuple(variance / strength for variance in NARROW_VARIANCES)
    if isinstance(scorer, BlockScorer):
        return BlockMomentScorer(scorer, partial(measure_columns, scorer), h, tested, variances)
    assert isinstance(scorer, CategoricalKernel)
    return BlockMomentScorer(scorer, partial(measure_table, scorer), h, tested, variances)


@dataclass(frozen=True, eq=False)
class BlockMomentScorer:
    base: Kernel
    measure: BlockTest
    h: int
    tested: Bools
    variances: tuple[float, ...]

    def __call__(self, node: int, parents: Parents) -> float:
        tested = tuple(v for v in parents if self.tested[v, node])
        full = self._score_base(node, parents)
        if not tested:
            return full
        untested = tuple(v for v in parents if v not in tested)
        edges = [self.measure(node, (v,), tuple(w for w in parents if w != v)) for v in tested]
        joint = edges[0] if len(edges) == 1 else self.measure(node, tested, untested)
        reduced = self._score_base(node, untested)
        logs = [reduced + compute_narrow_log_bf(joint, edges, v, self.h) for v in self.variances]
        logs.append(full + sum(_compute_log_weight(edge, self.h) for edge in edges))
        top = max(logs)
        return top + math.log(sum(math.exp(each - top) for each in logs) / len(logs))

    def approximation(self) -> Scorer:
        return self.base

    def fit(self, node: int, parents: Parents) -> Fit:
        """Return the base prior's fit, because a non-local prior would bias the estimate."""
        return self.base.fit(node, parents) if isinstance(self.base, SupportsFit) else Fit()

    def _score_base(self, node: int, parents: Parents) -> float:
        base = self.base
        return base.score(base.tables, base.numbers, node, np.array(parents, np.int64))


def compute_narrow_log_bf(
    joint: BlockStatistic, edges: list[BlockStatistic], variance: float, h: int
) -> float:
    """Compute the log Bayes factor of `edges` under a normal moment prior on their coefficients.

    `variance` is that of a single coefficient. A block's is smaller, so that the prior mean of an
    edge's partial R² is (2h + 1)·`variance` whatever its dimension.
    """
    g = joint.n * variance * (2 * h + 1) / (2 * h + joint.dof / len(edges))
    shrinkage, log_inflation = g / (1 + g), math.log1p(g)
    log_bf = (shrinkage * joint.value - joint.dof * log_inflation) / 2
    for value, dof, _ in edges:
        if dof:
            log_bf += compute_log_moment_ratio(shrinkage * value, dof, h) - h * log_inflation
    return log_bf


def _compute_log_weight(edge: BlockStatistic, h: int) -> float:
    """Compute the log posterior mean of (partial R²)^h, over its mean if its root is uniform."""
    value, dof, n = edge
    if not dof:
        return 0.0
    log_moment = compute_log_moment_ratio(-n * math.expm1(-value / n), dof, h)
    log_moment += sum(math.log((dof + 2 * r) / n) for r in range(h))
    return min(log_moment, 0.0) + math.log(2 * h + 1)


def measure_columns(
    scorer: BlockScorer, node: int, tested: Parents, given: Parents
) -> BlockStatistic:
    """Compute Bartlett's statistic of two blocks of columns, less the base's tail penalty."""
    offsets = scorer.block_offsets
    columns = scorer.list_columns((*given, *tested, node))
    node_count = int(offsets[node + 1] - offsets[node])
    tested_count = sum(int(offsets[v + 1] - offsets[v]) for v in tested)
    given_count, pair_count = len(columns) - node_count - tested_count, node_count + tested_count
    n = scorer.n - given_count - (pair_count + 3) / 2
    if scorer.n <= len(columns) + 1:
        return BlockStatistic(0.0, 0, 1.0)
    matrix = scorer.correlation.take(columns, 0).take(columns, 1)
    matrix.flat[:: len(columns) + 1] += RIDGE
    # The node's rows of the factor hold its covariance given `given`, and given `tested` too.
    factor = np.linalg.cholesky(matrix)[-node_count:, given_count:]
    log_ratio = np.linalg.slogdet(factor @ factor.T)[1]
    log_ratio -= 2 * np.log(factor.diagonal(tested_count)).sum()
    p = len(offsets) - 1
    penalties = scorer.numbers[-p * p :].reshape(p, p)  # The last part of `kernel.pack_arrays`.
    value = n * float(log_ratio) - 2 * sum(float(penalties[node, v]) for v in tested)
    return BlockStatistic(max(value, 0.0), node_count * tested_count, n)


def measure_table(
    scorer: CategoricalKernel, node: int, tested: Parents, given: Parents
) -> BlockStatistic:
    """Compute the smaller of G² and Pearson's χ², on the occupied margins of each stratum.

    G² is too large in sparse tables, and Pearson's χ² under strong effects.
    """
    codes, weights, _, _ = scorer.rows
    completion_count, temperature = scorer.model.completion_count, scorer.model.temperature
    strata = _refine_groups(np.zeros(len(weights), np.int64), codes[[-1, *given]])
    left, right = _refine_groups(strata, codes[list(tested)]), _refine_groups(strata, codes[[node]])
    groups = strata, left, right, _refine_groups(left, codes[[node]])
    sizes, left_counts, right_counts, counts = (np.bincount(g, weights)[g] for g in groups)
    ratios = counts * sizes / (left_counts * right_counts)
    pearson = float(weights @ ((ratios - 1) * (1 - 1 / sizes)))
    value = min(2 * float(weights @ np.log(ratios)), pearson) / completion_count
    left_dofs, right_dofs = (
        np.rint(np.bincount(strata, weights / each)) - 1 for each in (left_counts, right_counts)
    )
    dof = round(float(left_dofs @ right_dofs) / completion_count)
    value = dof + (value - dof) / temperature if dof else 0.0
    return BlockStatistic(max(value, 0.0), dof, scorer.model.row_count / temperature)


def _refine_groups(groups: Ints, columns: Codes) -> Ints:
    """Number the distinct combinations of `groups` and the codes in `columns` from 0."""
    for column in columns:
        groups = np.unique(groups * (int(column.max()) + 1) + column, return_inverse=True)[1]
    return groups
