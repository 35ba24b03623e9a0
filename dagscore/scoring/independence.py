"""The test statistic of one conditional independence, from moments or from rows."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from dagscore.data.dataset import Dataset
from dagscore.data.sample import Sample
from dagscore.names import Floats, Ints, Parents
from dagscore.scoring.association import Association
from dagscore.scoring.routing import select_test_sample

RANK_TOLERANCE = 1e-13
"""A residual variance of a standardized column below this is rounding error."""
MAX_CORRELATION = 1 - 1e-15
MAX_KNOTS, ROWS_PER_KNOT = 3, 200


class IndependenceTester:
    """Measures partial associations in one dataset, whatever the prior that it was built for."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self._has_interventions = bool(dataset.identified.any())

    def measure_association(
        self, parent: int, child: int, given: Parents, *, mean_only: bool = False
    ) -> Association:
        """Measure the dependence of `child` on `parent` given `given`, where `child` is not set.

        With `mean_only`, the curves of an embedded `child` are left out.
        """
        if (selected := select_test_sample(self.dataset, child, parent, given)) is None:
            return Association()
        sample, n = selected
        variables = [*given, parent, child]
        if sample.rows is not None:
            association = _measure_rows(sample, variables)
        else:
            blocks = _list_blocks(sample, variables)
            if mean_only and self.dataset.schema.types[child] != "nominal":
                blocks[-1] = blocks[-1][:1]
            # A parent that an intervention holds constant is stored as uncorrelated with all else.
            if self._has_interventions and _is_isolated(sample.correlation, blocks[-2]):
                return Association()
            has_slope = sample.block_offsets is None and sample.has_units
            sd_ratio = sample.sds[child] / sample.sds[parent] if has_slope else math.nan
            association = _measure_moments(sample.correlation, blocks, n, sd_ratio)
        skewness = self._skewnesses[parent] * self._skewnesses[child]
        return replace(association, skewness=skewness) if skewness else association

    def measure_monotone_association(self, parent: int, child: int, given: Parents) -> Association:
        """Measure the signed association of the first, monotone columns of `parent` and `child`."""
        if (selected := select_test_sample(self.dataset, child, parent, given)) is None:
            return Association()
        sample, n = selected
        blocks = _list_blocks(sample, [*given, parent, child])
        blocks[-2:] = [block[:1] for block in blocks[-2:]]
        return _measure_moments(sample.correlation, blocks, n)

    @cached_property
    def _skewnesses(self) -> list[float]:
        """The skewness of the indicator of a value that fills most of a column; otherwise 0."""
        if not len(rows := self.dataset.row_subsample):
            return [0.0] * len(self.dataset.names)
        counts = np.count_nonzero(~np.isnan(rows), axis=0)
        medians = np.sort(rows, axis=0)[counts // 2, np.arange(len(counts))]  # NaN sorts last.
        shares = np.maximum((rows == medians).sum(axis=0) / (counts + 1), 0.5)
        skewnesses: list[float] = ((2 * shares - 1) / np.sqrt(shares * (1 - shares))).tolist()
        return skewnesses


def _list_blocks(sample: Sample, variables: list[int]) -> list[range]:
    if (offsets := sample.block_offsets) is None:
        return [range(j, j + 1) for j in variables]
    return [range(offsets[j], offsets[j + 1]) for j in variables]


def _is_isolated(correlation: Floats, block: range) -> bool:
    return bool(np.count_nonzero(correlation[block]) <= len(block))


def _measure_moments(
    correlation: Floats, blocks: list[range], n: float, sd_ratio: float = math.nan
) -> Association:
    """Measure the partial canonical correlations of the last two blocks given the others."""
    columns = [column for block in blocks for column in block]
    matrix = correlation.take(columns, 0).take(columns, 1)
    parent_width, child_width = len(blocks[-2]), len(blocks[-1])
    given_width = len(columns) - parent_width - child_width
    residual, given_rank = _compute_partial_covariance(matrix, given_width)
    if parent_width == child_width == 1:
        (parent_variance, covariance), (_, child_variance) = residual.tolist()
        information = n - given_rank - 3
        if information <= 0 or min(parent_variance, child_variance) < RANK_TOLERANCE:
            return Association(dof=1, n=n, sign=1.0)
        r = min(abs(covariance) / math.sqrt(parent_variance * child_variance), MAX_CORRELATION)
        slope_variance = child_variance / parent_variance * (1 - r * r) / (information + 1)
        return Association(
            information * math.atanh(r) ** 2,
            1,
            n,
            information,
            math.copysign(1, covariance),
            slope=sd_ratio * covariance / parent_variance,
            slope_se=sd_ratio * math.sqrt(slope_variance),
        )
    left = _compute_whitening(residual[:parent_width, :parent_width])
    right = _compute_whitening(residual[parent_width:, parent_width:])
    cross = left.T @ residual[:parent_width, parent_width:] @ right
    information = n - given_rank - sum(cross.shape) - 1
    if information <= 0 or not cross.size:
        return Association(dof=cross.size, n=n)
    canonical = np.linalg.svd(cross, compute_uv=False).clip(max=MAX_CORRELATION)
    statistic = information * float((np.arctanh(canonical) ** 2).sum())
    return Association(statistic, cross.size, n, information)


def _compute_partial_covariance(matrix: Floats, count: int) -> tuple[Floats, int]:
    """Return the covariance of the other columns given the first `count`, and the rank of those."""
    try:
        factor = np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        pass
    else:
        if factor.diagonal().min() ** 2 > RANK_TOLERANCE:
            return factor[count:, count:] @ factor[count:, count:].T, count
    explained = matrix[count:, :count] @ _compute_whitening(matrix[:count, :count])
    return matrix[count:, count:] - explained @ explained.T, explained.shape[1]


def _compute_whitening(covariance: Floats) -> Floats:
    """Compute W with W'·covariance·W = I, which has one column for each dimension of its range."""
    values, vectors = np.linalg.eigh(covariance)
    is_kept = values > RANK_TOLERANCE * len(values)
    whitening: Floats = vectors[:, is_kept] / np.sqrt(values[is_kept])
    return whitening


def _measure_rows(sample: Sample, variables: list[int]) -> Association:
    """Measure the last two of `variables` given the others, on the rows that observe them all."""
    assert sample.rows is not None
    rows = sample.rows[:, variables]
    weights = np.ones(len(rows)) if sample.weights is None else sample.weights.astype(float)
    is_used = ~np.isnan(rows).any(axis=1) & (weights > 0)
    rows, weights = rows[is_used], weights[is_used]
    level_counts = [len(sample.levels[j]) for j in variables]
    if not len(rows):
        return Association()
    if all(level_counts):
        return _measure_counts(rows.astype(np.int64), weights)
    knot_count = min(MAX_KNOTS, int(weights.sum()) // ROWS_PER_KNOT)
    parts = [
        column[:, None] == np.arange(1, count) if count else column[:, None]
        for column, count in zip(rows.T, level_counts, strict=True)
    ]
    # A prior that reads rows may fit curves, which a linear adjustment would leave as dependence.
    for j, count in enumerate(level_counts[:-2]):
        parts[j] = parts[j] if count else _build_cubic_spline(rows[:, j], knot_count)
    design = np.hstack(parts, dtype=float)
    design -= design[0]  # A constant column then centers to exactly 0.
    design -= np.average(design, axis=0, weights=weights)
    scatter = design.T * weights @ design
    scales = np.sqrt(np.where(scatter.diagonal() > 0, scatter.diagonal(), 1.0))
    ends = np.cumsum([part.shape[1] for part in parts]).tolist()
    blocks = list(map(range, [0, *ends], ends, strict=False))
    return _measure_moments(scatter / np.outer(scales, scales), blocks, float(weights.sum()))


def _build_cubic_spline(values: Floats, knot_count: int) -> Floats:
    """Build the truncated power basis, with knots at quantiles."""
    z = (values - values.mean())[:, None] / (values.std() or 1.0)
    knots = np.quantile(z, np.linspace(0, 1, knot_count + 2)[1:-1])
    return np.hstack([z, z**2, z**3, np.maximum(z - knots, 0) ** 3])


def _measure_counts(codes: Ints, weights: Floats) -> Association:
    """Sum Pearson's χ² of the last two columns over the strata of the others.

    Each stratum's term is scaled by (n - 1) / n, which makes its permutation mean equal its
    degrees of freedom however sparse the table. Only occupied cells are stored.
    """
    strata = np.zeros(len(codes), np.int64)
    for column in codes.T[:-2]:
        strata = _refine_groups(strata, column)
    margins = [_refine_groups(strata, column) for column in codes.T[-2:]]
    cells = _refine_groups(margins[0], codes[:, -1])
    cell_counts, left, right = (np.bincount(g, weights)[g] for g in (cells, *margins))
    phi_squares = np.bincount(strata, weights * cell_counts / (left * right)) - 1
    left_dofs, right_dofs = (
        np.rint(np.bincount(strata, weights / counts)) - 1 for counts in (left, right)
    )
    sizes, dof = np.bincount(strata, weights), int(left_dofs @ right_dofs)
    n, information = float(sizes.sum()), float((sizes - 1).sum())
    if not dof:
        return Association(n=n)
    pearson = max(float((sizes - 1) @ phi_squares), 0.0)
    # Move the excess over `dof` to Fisher's scale, spread evenly over the canonical correlations.
    scale = information * min(left_dofs.max(), right_dofs.max())
    phi = min(math.sqrt(max(pearson - dof, 0) / scale), MAX_CORRELATION)
    return Association(pearson + scale * (math.atanh(phi) ** 2 - phi**2), dof, n, information)


def _refine_groups(groups: Ints, codes: Ints) -> Ints:
    """Number the distinct pairs of a group and a code from 0."""
    keys = groups * (codes.max() + 1) + codes
    if keys.max() > 16 * len(keys):  # A table of every key would cost more than a sort.
        return np.unique(keys, return_inverse=True)[1]
    refined: Ints = (np.cumsum(np.bincount(keys) > 0) - 1)[keys]
    return refined
