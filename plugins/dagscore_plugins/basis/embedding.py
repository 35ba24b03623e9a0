"""The frozen map from one table's variables to blocks of columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dagscore.plugin import Bools, Floats
from dagscore_plugins.basis.blocks import Block, compute_block_shapes, embed_variables
from dagscore_plugins.basis.latent import prefers_latent_scale
from dagscore_plugins.basis.selection import ColumnSelector
from dagscore_plugins.basis.tails import ColumnShapes
from dagscore_plugins.basis.tuning import TUNING
from dagscore_plugins.gaussian.residual_variances import estimate_residual_variances


@dataclass(frozen=True, eq=False)
class Embedding:
    """One block for each variable, and the properties of all their columns in that order."""

    blocks: tuple[Block, ...]
    is_score: Bools
    """Whether a column is a variable's monotone score, not a curve or one of several contrasts."""
    is_contrast: Bools
    """Whether a column belongs to a nominal variable."""
    shapes: ColumnShapes
    noise: Floats
    """The variance to remove from each column. It is 0 unless ordinal variables are latent."""

    @property
    def block_sizes(self) -> tuple[int, ...]:
        return tuple(block.size for block in self.blocks)

    def embed_rows(self, rows: Floats) -> Floats:
        """Replace each variable of `rows` by its block of columns."""
        return embed_variables(self.blocks, rows)

    def compute_prior_scatter(self, correlation: Floats, n: int, extra_rows: float) -> Floats:
        """Compute the diagonal of the prior scatter matrix from the columns' `correlation`.

        A score's entry follows its residual variance, or it would outweigh the residuals when R² is
        near 1. A nominal variable's entries are equal, so its choice of contrasts is irrelevant.
        """
        scatter = np.where(self.is_contrast, TUNING.contrast_scatter, TUNING.curve_scatter)
        scatter += extra_rows
        if self.is_score.any():
            scores = correlation[np.ix_(self.is_score, self.is_score)]
            variances = estimate_residual_variances(scores, n)
            scatter[self.is_score] = (TUNING.score_scatter + extra_rows) * np.maximum(
                variances, 1 / n
            )
        return scatter


def fit_embedding(
    rows: Floats, candidates: Sequence[Block], is_nominal: Sequence[bool]
) -> Embedding:
    """Reduce each block of orthonormal `candidates` to the columns that `rows` support."""
    primary_counts = [
        min(block.size, TUNING.max_primary_contrasts) if nominal else 1
        for block, nominal in zip(candidates, is_nominal, strict=True)
    ]
    selector = ColumnSelector(rows, candidates, primary_counts)
    blocks = selector.select_blocks()
    is_score = [
        k == 0 and count == 1
        for block, count in zip(blocks, primary_counts, strict=True)
        for k in range(block.size)
    ]
    noise = np.array([block.noise * (k == 0) for block in blocks for k in range(block.size)])
    if noise.any():
        correlation, n = selector.compute_primary_correlation()
        primary_noise = np.repeat([block.noise for block in blocks], primary_counts)
        noise *= prefers_latent_scale(correlation, primary_noise, n)
    is_contrast = np.repeat(is_nominal, [block.size for block in blocks])
    shapes = compute_block_shapes(rows, blocks)
    return Embedding(tuple(blocks), np.array(is_score), is_contrast, shapes, noise)
