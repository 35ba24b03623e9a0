"""One score-equivalent prior for mixed, nonlinear and skewed variables."""

from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import PrivateAttr

from dagscore.plugin import Floats, InputError, Prior, Sample, Traits, hookimpl
from dagscore_plugins.basis.blocks import build_nominal_block, build_numeric_block
from dagscore_plugins.basis.embedding import Embedding, fit_embedding
from dagscore_plugins.basis.latent import remove_noise
from dagscore_plugins.basis.tuning import TUNING
from dagscore_plugins.bge import BGe
from dagscore_plugins.gaussian.scaling import ScalablePrior

if TYPE_CHECKING:
    from dagscore_plugins.basis.scorer import BlockScorer


class Basis(ScalablePrior):
    """Additive effects of any shape among variables of any type, on ranks and splines."""

    name = "basis"
    citations = BGe.citations
    traits = Traits(
        needs_rows=False,
        score_equivalent=True,
        variable_types=frozenset({"continuous", "binary", "ordinal", "nominal"}),
        masks_outliers=True,
    )

    def resolve(self, sample: Sample) -> FittedBasis:
        """Choose and freeze each variable's knots and columns."""
        if sample.rows is None:
            raise InputError(
                "prior='basis' requires the rows; got a summary. Use prior='linear' for a summary."
            )
        rows, is_nominal = sample.rows, [each == "nominal" for each in sample.types]
        candidates = [
            build_nominal_block(column, len(levels)) if nominal else build_numeric_block(column)
            for column, levels, nominal in zip(rows.T, sample.levels, is_nominal, strict=True)
        ]
        prior = FittedBasis(strength=self.strength)
        prior._embedding = fit_embedding(rows, candidates, is_nominal)
        return prior


class FittedBasis(Basis):
    """`basis` with the embedding of one table."""

    _embedding: Embedding = PrivateAttr()

    @property
    def embedding(self) -> Embedding:
        return self._embedding

    @property
    def block_sizes(self) -> tuple[int, ...]:
        return self._embedding.block_sizes

    def resolve(self, sample: Sample) -> Self:
        return self

    def embed(self, rows: Floats) -> Floats:
        return self._embedding.embed_rows(rows)

    def bind(self, sample: Sample) -> BlockScorer:
        from dagscore_plugins.basis.scorer import build_block_scorer

        embedding, correlation, n = self._embedding, sample.correlation, sample.n
        if embedding.noise.any():
            correlation, n = remove_noise(correlation, embedding.noise, n)
        extra_rows = TUNING.count_extra_rows(len(self.block_sizes), n)
        prior_scatter = self.strength * embedding.compute_prior_scatter(correlation, n, extra_rows)
        prior_weight = self.strength * (TUNING.prior_weight + extra_rows)
        block_offsets = np.cumsum([0, *self.block_sizes])
        return build_block_scorer(
            correlation, n, block_offsets, prior_scatter, prior_weight, embedding.shapes
        )


@hookimpl
def dagscore_priors() -> list[type[Prior]]:
    return [Basis]
