"""The BGe score with a prior scatter matrix that follows the residual variances."""

from dataclasses import dataclass, replace

import numpy as np

from dagscore.plugin import Prior, Sample, Scorer, Traits, hookimpl
from dagscore_plugins.bge import BGe
from dagscore_plugins.gaussian.scaling import ScalablePrior


@dataclass(frozen=True)
class LinearTuning:
    """Chosen on the tuning seeds of benchmarks/defaults.py."""

    weight_per_aspect_ratio: float = 8.0
    """The prior has the weight of 1 + this·p/n rows, and at most n."""
    min_scatter: float = 0.01
    """The lower bound on the diagonal of the prior scatter matrix, in standardized units.

    A near copy of a variable makes its residual variance tiny. Without this bound, the cost of the
    variable's other edges would grow without limit.
    """


TUNING = LinearTuning()


class Linear(ScalablePrior):
    """Linear effects and Gaussian errors, on a scale that suits any R² and few rows."""

    name = "linear"
    citations = BGe.citations
    traits = Traits(needs_rows=False, score_equivalent=True, gaussian_errors=True, proper=True)

    def bind(self, sample: Sample) -> Scorer:
        from dagscore_plugins.gaussian.residual_variances import estimate_residual_variances
        from dagscore_plugins.gaussian.scorers import LinearScorer, build_conjugate_scorer

        n, p = sample.n, len(sample.names)
        weight = min(1 + TUNING.weight_per_aspect_ratio * p / n, n)
        variances = estimate_residual_variances(sample.correlation, n)
        # In units of the residual sds the scatter matrix is usually a scalar, which is faster.
        residual_sds = np.sqrt(variances)
        covariance = sample.correlation / np.outer(residual_sds, residual_sds)
        deficit = TUNING.min_scatter - weight * variances.min()
        scatter = weight * np.eye(p) + deficit * covariance if deficit > 0 else weight
        return build_conjugate_scorer(
            replace(sample, sds=sample.sds * residual_sds, correlation=covariance),
            scatter=self.strength * scatter,
            means=sample.means,
            mean_weight=1.0,
            n0=(self.strength * weight + 3) / 2 + np.arange(p, dtype=np.float64),
            relative_slopes=True,
            scorer_type=LinearScorer,
        )


@hookimpl
def dagscore_priors() -> list[type[Prior]]:
    return [Linear]
