"""The inverse moment prior, bound to a sample.

It differs from its base only in the tested slopes. So its evidence is the base's, times the mean,
under the base's posterior, of the ratio of the two priors of those slopes.
"""

import math
from collections.abc import Collection
from typing import Protocol, runtime_checkable

import numpy as np

from dagscore.plugin import (
    Edge,
    Evidence,
    Fit,
    InputError,
    Parents,
    Prior,
    Sample,
    SupportsFit,
    SupportsNormalGamma,
    build_edge_mask,
)
from dagscore_imom.integral import compute_log_integral
from dagscore_imom.integrand import Integrand


@runtime_checkable
class NormalGammaScorer(SupportsNormalGamma, Protocol):
    """A scorer with normal-gamma parameters."""

    def __call__(self, node: int, parents: Parents) -> float | Evidence: ...


class InverseMomentScorer:
    def __init__(self, base: Prior, sample: Sample, tau: float, untested: Collection[Edge]) -> None:
        scorer: object = base.bind(sample)
        if not isinstance(scorer, NormalGammaScorer):
            raise InputError(f"{base.name!r} has no normal-gamma parameters for `base`.")
        self._base = scorer
        self._tau = tau
        self._tested = ~build_edge_mask(untested, sample.names)

    def __call__(self, node: int, parents: Parents) -> Evidence:
        value = self._base(node, parents)
        log_evidence, se = value if isinstance(value, tuple) else Evidence(value)
        indices = np.flatnonzero(self._tested[list(parents), node])
        if not len(indices) or log_evidence == -math.inf:
            return Evidence(log_evidence, se)
        prior, posterior = self._base.normal_gamma(node, parents)
        # Sorting by z-score makes the quadrature error independent of the column order.
        z_scores = np.abs(posterior.mean) / np.sqrt(posterior.covariance.diagonal())
        indices = indices[np.argsort(z_scores[indices])]
        covariances = np.stack(
            [each.covariance[indices][:, indices] for each in (prior, posterior)]
        )
        log_det_prior, log_det_posterior = np.linalg.slogdet(covariances).logabsdet
        means = np.stack([prior.mean[indices], posterior.mean[indices]])
        k, shape, rate = len(indices), float(posterior.shape), float(posterior.rate)
        precisions = np.linalg.inv(covariances).astype(np.float64)
        integrand = Integrand(means, precisions, shape - k / 2, rate, self._tau)
        constant = (
            shape * math.log(rate)
            - math.lgamma(shape)
            + (log_det_prior - log_det_posterior + k * math.log(self._tau / math.pi)) / 2
        )
        return Evidence(log_evidence + constant + compute_log_integral(integrand), se)

    def fit(self, node: int, parents: Parents) -> Fit:
        """Return the base prior's fit, because a non-local prior would bias the estimate."""
        return self._base.fit(node, parents) if isinstance(self._base, SupportsFit) else Fit()
