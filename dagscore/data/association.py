"""The pairwise association of typed variables, from which a search takes its initial order."""

import numpy as np
import pandas as pd

from dagscore.data.sample import Sample
from dagscore.data.subsample import RowSubsample
from dagscore.names import Floats, Ints

MAX_ROWS, MAX_LEVELS = 1_000, 8
_BATCH_SIZE = 256


def compute_association(sample: Sample) -> Floats:
    """Return the correlations, or for blocks and categories a generalized Cramér's V.

    The latter does not depend on the labels or on the order of the levels.
    """
    if (offsets := sample.block_offsets) is not None:
        squares = sum_blocks(sample.correlation**2, offsets[:-1], offsets[:-1])
    elif sample.rows is None or not any(sample.levels):
        return sample.correlation
    else:
        (rows,) = RowSubsample().add_rows(sample.rows, sample.weights).parts
        columns = rows[:: 1 + (len(rows) - 1) // MAX_ROWS].T
        blocks = [
            _build_indicators(column) if levels else (column[None] - mean) / sd
            for column, levels, mean, sd in zip(
                columns, sample.levels, sample.means, sample.sds, strict=True
            )
        ]
        offsets = np.cumsum([0, *map(len, blocks)])
        features = np.nan_to_num(np.concatenate(blocks, dtype=np.float32))
        parts = []
        for start in range(0, len(blocks), _BATCH_SIZE):
            bounds = offsets[start : start + _BATCH_SIZE + 1]
            products = features[bounds[0] : bounds[-1]] @ features.T / columns.shape[1]
            parts.append(sum_blocks(products**2, bounds[:-1] - bounds[0], offsets[:-1]))
        squares = np.concatenate(parts, dtype=np.float64)
    ranks = np.maximum(np.diag(squares), 1.0)
    association: Floats = np.sqrt((squares / np.minimum.outer(ranks, ranks)).clip(max=1.0))
    np.fill_diagonal(association, 1.0)
    return association


def _build_indicators(codes: Floats) -> Floats:
    """Build centered indicators of the most frequent levels, scaled as in the χ² statistic."""
    indices = pd.factorize(codes)[0]
    counts = np.bincount(indices[indices >= 0], minlength=1)
    levels = np.argsort(-counts, kind="stable")[:MAX_LEVELS, None]
    frequencies = counts[levels].clip(min=1) / max(counts.sum(), 1)
    indicators: Floats = ((indices == levels) - frequencies) / np.sqrt(frequencies) * (indices >= 0)
    return indicators


def sum_blocks(matrix: Floats, row_starts: Ints, column_starts: Ints) -> Floats:
    return np.add.reduceat(np.add.reduceat(matrix, column_starts, axis=1), row_starts, axis=0)
