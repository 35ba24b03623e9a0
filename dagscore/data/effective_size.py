"""The number of complete rows that would be as informative as rows with missing values.

docs/missing-values.md states the method.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, starmap

import numpy as np

from dagscore.data.association import sum_blocks
from dagscore.data.em import ObservedData
from dagscore.data.sample import Sample, get_block_offsets
from dagscore.names import Bools, Floats, Ints

JITTER = 1e-9
MIN_SIZE = 3
MIN_SIZE_FRACTION = 0.5
"""A pair below this fraction of the typical size is penalized instead of lowering `Sample.n`."""
MIN_PARENT_CHOICES = 20
"""Smaller tables keep the threshold of this many variables, which 1.4% of null pairs exceed."""
INDIRECT_FRACTION = 0.5
"""The share of a sparse pair's penalty that applies to an adjacent edge (benchmarks/data.py)."""


@dataclass(frozen=True, eq=False, kw_only=True)
class IncompleteSample(Sample):
    """EM's moments of rows with missing values.

    Attributes
    ----------
    pair_sizes
        The effective n of each pair of variables; on the diagonal, of each variable.
    penalties
        The symmetric log penalty of each pair, or None if no pair's size is below `n`.
    observed
        The data before EM, which are kept only if some pairs have far fewer rows than others.
    """

    pair_sizes: Floats
    penalties: Floats | None
    observed: ObservedData | None


def choose_sample_size(pair_sizes: Floats) -> int:
    """Return the smallest size of a pair, among those comparable with the typical size.

    That is the size that p - 1 pairs reach, enough to connect the variables, and at least 3 pairs.
    """
    p = len(pair_sizes)
    sizes = np.sort(pair_sizes[np.triu_indices(p, min(1, p - 1))])
    return round(float(sizes[sizes >= MIN_SIZE_FRACTION * sizes[-max(p - 1, 3) :][0]][0]))


def compute_pair_penalties(
    pair_sizes: Floats, n: int, correlation: Floats, offsets: Ints
) -> Floats | None:
    """Compute the penalties that offset the noise which scoring at `n` adds to a sparser pair.

    That pair's log likelihood ratio is n / size times too large. The largest among p null pairs is
    about log p (Foster and George 1994), plus 1 for each further coefficient of two blocks.
    """
    excess = np.maximum(n / np.rint(pair_sizes) - 1, 0)
    if not excess.any():
        return None
    coefficient_counts = np.outer(np.diff(offsets), np.diff(offsets))
    threshold = math.log(max(len(excess), MIN_PARENT_CHOICES))
    thresholds = threshold + coefficient_counts - 1
    penalties: Floats = excess * thresholds
    # An edge that bypasses a sparse variable would be penalized less than the path through it, so
    # its penalty is the gain of any path whose two links exceed their thresholds.
    squares = np.minimum(_compute_squared_partials(correlation, offsets), 1 - JITTER)
    squares[-pair_sizes / 2 * np.log1p(-squares) < thresholds] = 0
    np.fill_diagonal(squares, 0)
    for variable in np.flatnonzero(np.diag(excess)):
        odds = squares[variable] / (1 - squares[variable])
        limit = INDIRECT_FRACTION * excess[variable, variable] * threshold
        np.maximum(penalties, np.minimum(n / 2 * np.outer(odds, odds), limit), out=penalties)
    return penalties


def _compute_squared_partials(correlation: Floats, offsets: Ints) -> Floats:
    """Sum the squared canonical partial correlations of each pair of blocks, given all others."""
    precision = np.linalg.inv(correlation + JITTER * np.eye(len(correlation)))
    for block in starmap(slice, pairwise(offsets)):
        whitening = np.linalg.inv(np.linalg.cholesky(precision[block, block]))
        precision[block] = whitening @ precision[block]
        precision[:, block] = precision[:, block] @ whitening.T
    sums = sum_blocks(precision**2, offsets[:-1], offsets[:-1])
    squares: Floats = (sums + sums.T) / 2
    return squares


def get_penalties(sample: Sample) -> Floats | None:
    """Return the pair penalties of any sample, or None if it has none."""
    return sample.penalties if isinstance(sample, IncompleteSample) else None


def compute_edge_penalty(penalties: Floats, node: int, parent: int, others: Ints) -> float:
    """Compute the penalty of adding `parent` to the parents `others`, which may include it.

    It is the pair's own penalty plus, for each triple that it completes, a share of the largest of
    its three: a sparse covariate makes the partial correlation imprecise too. Both terms are
    symmetric, so a score-equivalent prior stays so. Compiled code calls this too.
    """
    own: float = penalties[node, parent]
    indirect = 0.0
    for other in others:
        if other != parent:
            indirect += max(own, penalties[node, other], penalties[parent, other])
    return own + INDIRECT_FRACTION * indirect


def compute_effective_size(sample: Sample, first: int, second: int, given: Sequence[int]) -> float:
    """Compute the effective n of the partial correlation of `first` and `second` given `given`.

    A covariate that is missing with odds g inflates the variance by g times the fraction of the
    pair's residual variance that it accounts for.
    """
    if not isinstance(sample, IncompleteSample):
        return sample.n
    sizes, pair = sample.pair_sizes, [first, second]
    size = float(sizes[first, second])
    if not len(given):
        return size
    joint_sizes = sizes[np.ix_(pair, given)]
    # The first ratio is exact for nested missingness patterns, the second for independent ones.
    ratios = size / joint_sizes.min(axis=0), (sizes[pair, pair][:, None] / joint_sizes).min(axis=0)
    odds = np.maximum(np.maximum(*ratios) - 1, 0)
    offsets = get_block_offsets(sample)
    order = np.argsort(-odds, kind="stable")
    blocks = [np.arange(offsets[v], offsets[v + 1]) for v in np.asarray(given)[order]]
    columns = np.concatenate([*blocks, offsets[pair]])
    jitter = JITTER * np.eye(len(columns))
    precision = np.linalg.inv(sample.correlation[np.ix_(columns, columns)] + jitter)
    scale = np.sqrt(np.diag(precision))
    precision /= np.outer(scale, scale)
    # Similar covariates each account for little given the others, but for much if all are missing.
    sequential = np.linalg.cholesky(precision + 1e3 * jitter)[-2:, :-2] ** 2
    fractions = np.maximum(precision[-2:, :-2] ** 2, sequential).sum(axis=0)
    starts = np.cumsum([0, *map(len, blocks[:-1])])
    # With few rows for each column, EM's ridge can hide this much of what a covariate accounts for.
    margins = len(sample.correlation) / joint_sizes.min(axis=0)[order]
    inflation = 1 + odds[order] @ np.minimum(np.add.reduceat(fractions, starts) + margins, 1)
    return max(size / float(inflation), MIN_SIZE)


def resize_sample(sample: Sample, size: float) -> Sample:
    """Return a sample with missing values at `size` rows, without penalties; others unchanged."""
    if not isinstance(sample, IncompleteSample):
        return sample
    return replace(sample, n=round(size), penalties=None)


def find_sparse_pairs(sample: Sample) -> Bools:
    """Return whether each pair of distinct variables has an effective size below `sample.n`."""
    is_pair = ~np.eye(len(sample.names), dtype=np.bool_)
    sizes = sample.pair_sizes if isinstance(sample, IncompleteSample) else sample.n
    is_sparse: Bools = is_pair & (np.rint(sizes) < sample.n)
    return is_sparse


def resize_for_sparse_pairs(sample: Sample) -> Sample:
    """Lower n to the size of the best-observed sparse pairs. Sparser ones remain penalized."""
    if not (isinstance(sample, IncompleteSample) and (mask := find_sparse_pairs(sample)).any()):
        return sample
    sizes = sample.pair_sizes[mask]
    n = round(float(sizes[sizes >= MIN_SIZE_FRACTION * sizes.max()].min()))
    offsets = get_block_offsets(sample)
    penalties = compute_pair_penalties(sample.pair_sizes, n, sample.correlation, offsets)
    return replace(sample, n=n, penalties=penalties)
