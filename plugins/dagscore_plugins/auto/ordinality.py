"""Distinguishes ordered scales from integer codes of unordered categories."""

import numpy as np

from dagscore.plugin import Floats
from dagscore_plugins.basis.blocks import build_numeric_block
from dagscore_plugins.basis.tails import compute_critical_value

MIN_MONOTONE_FRACTION = 0.5
SIGNIFICANCE_LEVEL = 0.01


def has_monotone_dependence(rows: Floats) -> bool:
    """Return whether monotone scores hold most of the pairwise dependence of coded `rows`.

    A pair's Pearson χ² is the sum of the squared correlations of its orthonormal functions, times
    n. Only the pairs whose χ² is significant count, so independent columns are monotone.
    """
    blocks = [build_numeric_block(column).embed_column(column) for column in rows.T]
    sizes = np.array([block.shape[1] for block in blocks])
    embedded, starts = np.nan_to_num(np.hstack(blocks), copy=False), np.cumsum(sizes) - sizes
    squares = (embedded.T @ embedded) ** 2 / len(rows)
    totals = np.add.reduceat(np.add.reduceat(squares, starts, axis=0), starts, axis=1)
    dof = np.outer(sizes, sizes)
    is_significant = np.triu(totals > compute_critical_value(dof, SIGNIFICANCE_LEVEL / dof.size), 1)
    monotone = squares[np.ix_(starts, starts)][is_significant].sum()
    return bool(monotone >= MIN_MONOTONE_FRACTION * (totals - dof)[is_significant].sum())
