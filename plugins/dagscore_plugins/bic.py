"""The Bayesian information criterion, for comparison with other tools."""

import math

import numpy as np
from pydantic import Field, NonNegativeFloat

from dagscore.plugin import Prior, Resolution, Sample, Scorer, Traits, hookimpl
from dagscore_plugins.discrete.base import CategoricalPrior, MissingValues


class _InformationCriterion(Prior):
    name = "bic"
    citations = ("Schwarz (1978). Estimating the dimension of a model. Annals of Statistics 6.",)

    penalty: NonNegativeFloat = 1.0
    """1 is Schwarz's criterion; 2 is common in structure search."""


class BIC(_InformationCriterion):
    """The log likelihood minus penalty·(k/2)·log n, for k slopes or free probabilities."""

    traits = Traits(
        needs_rows=False, score_equivalent=True, gaussian_errors=True, resolves_on_types=True
    )

    def resolve(self, sample: Sample) -> Prior | Resolution:
        if any(sample.is_numeric) or not all(sample.levels):
            return self
        return Resolution(
            CategoricalBIC(penalty=self.penalty),
            "Every variable is categorical, so BIC uses the multinomial likelihood.",
        )

    def bind(self, sample: Sample) -> Scorer:
        from dagscore_plugins.gaussian.scorers import build_least_squares_scorer

        n, k = sample.n, np.arange(len(sample.names))
        constant = -n / 2 * (math.log(2 * math.pi / n) + 1) - self.penalty * k / 2 * math.log(n)
        return build_least_squares_scorer(sample, constant, n / 2)


class CategoricalBIC(_InformationCriterion, CategoricalPrior):
    """The form of `bic` for a table in which no column holds plain numbers."""

    # Not serialized, since `bic` has no such option.
    missing_values: MissingValues = Field("auto", exclude=True)

    def bind(self, sample: Sample) -> Scorer:
        penalty = self.penalty * math.log(sample.n) / 2
        return self.build_kernel(sample, 0.0, penalty=penalty)


@hookimpl
def dagscore_priors() -> list[type[Prior]]:
    return [BIC]
