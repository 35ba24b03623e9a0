"""Geiger and Heckerman's score, with Kuipers, Moffa and Heckerman's correction."""

import numpy as np
from pydantic import PositiveFloat

from dagscore.plugin import Floats, InputError, Prior, Sample, Scorer, Traits, hookimpl
from dagscore_plugins.gaussian.scaling import ScalablePrior


class BGe(ScalablePrior):
    """A conjugate prior that gives Markov-equivalent graphs equal evidence."""

    name = "bge"
    citations = (
        "Geiger and Heckerman (2002). Parameter priors for directed acyclic graphical models and "
        "the characterization of several probability distributions. Annals of Statistics 30.",
        "Kuipers, Moffa and Heckerman (2014). Addendum on the scoring of Gaussian directed "
        "acyclic graphical models. Annals of Statistics 42.",
    )

    alpha_mu: PositiveFloat = 1.0
    """The weight of the prior mean, in rows."""
    alpha_w: float | None = None
    """The Wishart's degrees of freedom, above p + 1 for p variables. By default p + 2."""
    mean: float | tuple[float, ...] | dict[str, float] | None = None
    """The prior mean in original units: a scalar, per column or by name. Default: sample means."""
    standardize: bool = True
    """Scale the prior by each column's sd. Without this the evidence depends on the units."""

    def declared(self) -> Traits:
        return Traits(
            needs_rows=False,
            score_equivalent=True,
            gaussian_errors=True,
            proper=True,
            fixed_in_advance=not self.standardize and self.mean is not None,
        )

    def bind(self, sample: Sample) -> Scorer:
        from dagscore_plugins.gaussian.scorers import build_conjugate_scorer

        p = len(sample.names)
        if not sample.has_units and (self.mean is not None or not self.standardize):
            raise InputError(
                "`mean` and `standardize: false` require `Summary.means` and `Summary.sds`; "
                "got None."
            )
        excess_dof = 1.0 if self.alpha_w is None else self.alpha_w - p - 1
        if excess_dof <= 0:
            raise InputError(
                f"alpha_w must be above {p + 1}, the variable count plus 1; got {self.alpha_w}."
            )
        t = self.strength * self.alpha_mu * excess_dof / (self.alpha_mu + 1)
        return build_conjugate_scorer(
            sample,
            scatter=t if self.standardize else np.diag(t / sample.sds**2),
            means=self._get_prior_means(sample),
            mean_weight=self.alpha_mu,
            n0=excess_dof + 2 + np.arange(p, dtype=np.float64),
            relative_slopes=True,
        )

    def _get_prior_means(self, sample: Sample) -> Floats:
        if self.mean is None:
            return sample.means
        if isinstance(self.mean, dict):
            if missing := [str(name) for name in sample.names if str(name) not in self.mean]:
                raise InputError(f"`mean` has no value for {missing[0]!r}.")
            return np.array([self.mean[str(name)] for name in sample.names])
        if isinstance(self.mean, tuple) and len(self.mean) != len(sample.names):
            raise InputError(
                f"`mean` needs {len(sample.names)} values, one per variable; got {len(self.mean)}."
            )
        return np.broadcast_to(self.mean, sample.means.shape)


@hookimpl
def dagscore_priors() -> list[type[Prior]]:
    return [BGe]
