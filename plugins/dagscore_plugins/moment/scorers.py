"""The moment prior, bound to a sample."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from dagscore.plugin import (
    Bools,
    Edge,
    Evidence,
    Fit,
    InputError,
    Kernel,
    Parents,
    Prior,
    Sample,
    Scorer,
    SupportsFit,
    SupportsNormalGamma,
    build_edge_mask,
)
from dagscore_plugins.gaussian.scorers import ConjugateScorer
from dagscore_plugins.linear import Linear
from dagscore_plugins.moment import kernel, mixture
from dagscore_plugins.moment.product import log_product_moment

UNDEFINED_PRIOR_MESSAGE = (
    "Over this base a moment prior exists only while 2h times the number of tested edges is below "
    "n0. Lower h, test fewer edges, or use the base 'bge'."
)


def build_moment_scorer(base: Prior, sample: Sample, h: int, untested: Collection[Edge]) -> Scorer:
    """Return a compiled scorer for a built-in Gaussian `base`, and a Python one for any other."""
    scorer = base.bind(sample)
    if not isinstance(scorer, SupportsNormalGamma):
        raise InputError(f"{base.name!r} has no normal-gamma parameters, so it cannot be `base`.")
    tested = ~build_edge_mask(untested, sample.names)
    if h == 0:
        return scorer
    if isinstance(scorer, ConjugateScorer):
        tables = np.concatenate([scorer.tables, tested[None]])
        if isinstance(base, Linear):
            variances = np.array(mixture.NARROW_VARIANCES) / base.strength
            numbers = np.concatenate([scorer.numbers, [sample.n, h], variances])
            return MomentKernel(
                mixture.score_family, tables, numbers, mixture.compute_gains, base=scorer
            )
        numbers = np.append(scorer.numbers, [h, scorer.relative_slopes])
        return MomentKernel(kernel.score_family, tables, numbers, kernel.compute_gains, base=scorer)
    return MomentScorer(scorer, h, tested)


@dataclass(frozen=True, eq=False, kw_only=True)
class MomentKernel(Kernel):
    base: ConjugateScorer

    def __call__(self, node: int, parents: Parents) -> float | Evidence:
        log_evidence = super().__call__(node, parents)
        if isinstance(log_evidence, float) and math.isnan(log_evidence):
            raise InputError(UNDEFINED_PRIOR_MESSAGE)
        return log_evidence

    def fit(self, node: int, parents: Parents) -> Fit:
        """Return the base prior's fit, because a non-local prior would bias the estimate."""
        return self.base.fit(node, parents)


@dataclass(frozen=True, eq=False)
class MomentScorer:
    base: Scorer
    h: int
    tested: Bools

    def __call__(self, node: int, parents: Parents) -> float | Evidence:
        assert isinstance(self.base, SupportsNormalGamma)
        tested_indices = np.flatnonzero(self.tested[list(parents), node])
        log_prior_moment, log_posterior_moment = (
            log_product_moment(
                parameters.mean[tested_indices],
                np.ascontiguousarray(parameters.covariance[np.ix_(tested_indices, tested_indices)]),
                float(parameters.shape),
                float(parameters.rate),
                self.h,
                self.base.relative_slopes,
            )
            for parameters in self.base.normal_gamma(node, parents)
        )
        if log_prior_moment == math.inf:
            raise InputError(UNDEFINED_PRIOR_MESSAGE)
        value = self.base(node, parents)
        log_evidence, se = value if isinstance(value, tuple) else Evidence(value)
        return Evidence(log_evidence + log_posterior_moment - log_prior_moment, se)

    def fit(self, node: int, parents: Parents) -> Fit:
        return self.base.fit(node, parents) if isinstance(self.base, SupportsFit) else Fit()
