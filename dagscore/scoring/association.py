"""Inference on one partial association: its interval, and which effect sizes the data rule out.

On Fisher's scale an effect ρ shifts a standard normal vector of `dof` coordinates by
atanh(ρ)·√`information`. Everything here follows from that approximation, whatever the prior.
"""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

DEFAULT_MIN_EFFECT = 0.1
EFFECT_SD = 0.3
"""The root mean square of the effects that `log_e_value` averages over. Any value is valid."""
MAX_PROJECTED_INFORMATION = 1e9


@dataclass(frozen=True, slots=True)
class Association:
    """The dependence of two variables given others. The default holds no information.

    Attributes
    ----------
    statistic
        Distributed as χ² on `dof` degrees of freedom under independence.
    n
        The effective number of rows.
    information
        `n` less the degrees of freedom that the estimation uses.
    sign
        The sign of a partial correlation; None for a root partial R².
    skewness
        The product of the variables' skewnesses that is due to one value filling most rows. Under
        an effect ρ the variance of the estimate is about 1 + ρ·`skewness` times that under none.
    slope, slope_se
        The regression coefficient in original units, where there is one.
    """

    statistic: float = 0.0
    dof: int = 0
    n: float = 0.0
    information: float = 0.0
    sign: float | None = None
    skewness: float = 0.0
    slope: float = math.nan
    slope_se: float = math.nan

    @property
    def estimate(self) -> float:
        """The partial correlation, or the root partial R² corrected for its bias."""
        if not self.information:
            return math.nan
        if self.sign is None:
            return self._to_effect(math.sqrt(max(self.statistic - self.dof, 0)))
        return self.sign * self._to_effect(math.sqrt(self.statistic))

    def compute_interval(self, level: float = 0.95) -> tuple[float, float]:
        """Compute the confidence interval of `estimate` at a fixed sample size."""
        if not self.information:
            return (0.0 if self.sign is None else -1.0), 1.0
        upper_tail = (1 + level) / 2
        if self.sign is not None:
            z, margin = self.sign * math.sqrt(self.statistic), NormalDist().inv_cdf(upper_tail)
            return self._to_effect(z - margin), self._to_effect(z + margin)
        return self._invert_distribution(upper_tail), self._invert_distribution(1 - upper_tail)

    def compute_log_likelihood_ratio(self, effect: float) -> float:
        """Compute the log likelihood ratio of independence against an effect of size `effect`.

        Under that effect or a larger one the ratio is a supermartingale, so by Ville's inequality
        the probability that it ever exceeds 1/α is at most α.
        """
        shift = math.atanh(effect) * math.sqrt(self.information)
        if self.dof <= 1:  # Against the likelier of the two signs.
            log_fit = shift * math.sqrt(self.statistic)
        else:  # The ratio of a noncentral to a central χ² density.
            log_fit = _compute_log_hyp0f1(self.dof / 2, shift**2 * self.statistic / 4)
        return (shift**2 / 2 - log_fit) / (1 + effect * self.skewness)

    def rejects_effect(self, effect: float, alpha: float) -> bool:
        """Whether effects of `effect` or more are rejected at level `alpha`, at any look."""
        return alpha > 0 and self.compute_log_likelihood_ratio(effect) > -math.log(alpha)

    def find_effect_bound(self, alpha: float) -> float:
        """Find the smallest effect size that `rejects_effect` rejects; 1 if there is none."""
        low, high = 0.0, 1.0
        for _ in range(24):
            middle = (low + high) / 2
            low, high = (low, middle) if self.rejects_effect(middle, alpha) else (middle, high)
        return high

    @property
    def log_e_value(self) -> float:
        """The log likelihood ratio of normally distributed effects against independence.

        Under independence the ratio is a martingale, so Ville's inequality bounds it too.
        """
        if not self.information:
            return 0.0
        g = EFFECT_SD**2 * self.information / self.dof
        return (self.statistic * g / (1 + g) - self.dof * math.log1p(g)) / 2

    def is_dependent(self, alpha: float) -> bool:
        """Whether independence is rejected at level `alpha`, at any look."""
        return alpha > 0 and self.log_e_value > -math.log(alpha)

    def exceeds_effect(self, effect: float, alpha: float) -> bool:
        """Whether the dependence is established, and its interval lies beyond `effect`."""
        return self.is_dependent(alpha) and min(map(abs, self.compute_interval())) > effect

    def compute_p_value(self, effect: float) -> float:
        """Compute the p-value of "the effect is at most `effect`", at a fixed sample size."""
        from scipy import special

        if not self.information:
            return 1.0
        inflation = 1 + effect * self.skewness
        noncentrality = math.atanh(effect) ** 2 * self.information / inflation
        return 1 - float(special.chndtr(self.statistic / inflation, self.dof, noncentrality))

    def estimate_required_n(self, effect: float, alpha: float) -> float:
        """Estimate the effective n at which `rejects_effect` or `is_dependent` is expected to hold.

        The true effect is taken to be the bias-corrected estimate. An `effect` of 0 asks only
        for `is_dependent`. Returns inf if no n is expected to decide.
        """
        if not self.dof:
            return math.inf
        growth = max(self.statistic - self.dof, 0) / self.information if self.information else 0
        projected = self
        while not (projected.rejects_effect(effect, alpha) or projected.is_dependent(alpha)):
            information = max(1.1 * projected.information, projected.information + 1)
            if information > MAX_PROJECTED_INFORMATION:
                return math.inf
            statistic = self.dof + growth * information
            projected = replace(self, statistic=statistic, information=information)
        return self.n + projected.information - self.information

    def _to_effect(self, shift: float) -> float:
        return math.tanh(shift / math.sqrt(self.information))

    def _invert_distribution(self, probability: float) -> float:
        """Find the effect at which `statistic` is the `probability` quantile, or 0."""
        from scipy import special

        if special.chdtr(self.dof, self.statistic) <= probability:
            return 0.0
        return self._to_effect(math.sqrt(special.chndtrinc(self.statistic, self.dof, probability)))


def compute_min_n(effect: float, alpha: float) -> float:
    """Compute a lower bound on the rows that can rule out `effect`, whatever the data."""
    return -2 * math.log(alpha) / math.atanh(effect) ** 2 if alpha > 0 else math.inf


def _compute_log_hyp0f1(b: float, y: float) -> float:
    """Compute log ₀F₁(; b; y) from its largest terms. scipy's overflows on large tables."""
    from scipy.special import gammaln

    if y <= 0:
        return 0.0
    mode = (math.sqrt(b * b + 4 * y) - b) / 2
    half_width = 8 * math.sqrt(mode) + 12
    # The terms are nearly Gaussian in j, with sd above √(mode / 2), so a coarser grid suffices.
    step = max(1, int(math.sqrt(mode) / 4))
    j = np.arange(max(0, int(mode - half_width)), mode + half_width, step)
    terms = j * math.log(y) - gammaln(j + 1) - gammaln(j + b)
    return float(np.logaddexp.reduce(terms)) + math.log(step) + math.lgamma(b)
