"""Consonni and La Rocca's objective score."""

import math

import numpy as np

from dagscore.plugin import Prior, Sample, Scorer, Traits, hookimpl


class Fractional(Prior):
    """No options to choose: a minimal fraction of the data serves as the prior."""

    name = "fractional"
    citations = (
        "Consonni and La Rocca (2012). Objective Bayes factors for Gaussian directed acyclic "
        "graphical models. Scandinavian Journal of Statistics 39.",
    )
    traits = Traits(needs_rows=False, score_equivalent=True, gaussian_errors=True)

    def bind(self, sample: Sample) -> Scorer:
        from dagscore_plugins.gaussian.scorers import build_least_squares_scorer, log_gamma

        m, k = sample.n - 1, np.arange(len(sample.names), dtype=np.float64)
        exponent = (m - 1) / 2
        constant = log_gamma((m + k) / 2) - log_gamma((k + 1) / 2) - (k + 0.5) * math.log(m)
        return build_least_squares_scorer(sample, constant - exponent * math.log(math.pi), exponent)


@hookimpl
def dagscore_priors() -> list[type[Prior]]:
    return [Fractional]
