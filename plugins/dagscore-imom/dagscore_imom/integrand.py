"""The function of the tested slopes β whose integral gives the evidence.

Given the error precision γ, each slope has the density √(τ/πγ)·β⁻²·exp(−τ/γβ²). With Q and Q* the
base's prior and posterior quadratic forms, R = rate + (Q* − Q)/2 and T = τ·Σβ⁻², the integrand is

    ∏β⁻² · ∫ γ^(order − 1)·exp(−γR − T/γ) dγ

The inner integral is a Bessel function. The rest has a mode in each orthant, and is nearly
Gaussian there as a function of w = log|β|, the argument of the functions here.
"""

from typing import NamedTuple

import numpy as np

from dagscore.plugin import Floats, compiled

PRIOR, POSTERIOR = 0, 1


class Integrand(NamedTuple):
    """Parameters; `means` and `precisions` stack the tested slopes' base prior and posterior."""

    means: Floats
    precisions: Floats
    order: float
    rate: float
    tau: float


@compiled
def _compute_sums(integrand: Integrand, slopes: Floats) -> tuple[float, float]:
    """Return R and T."""
    means, precisions = integrand.means, integrand.precisions
    r, t = integrand.rate, 0.0
    for i in range(len(slopes)):
        t += integrand.tau / slopes[i] ** 2
        for stage in range(2):
            for j in range(len(slopes)):
                deviations = (slopes[i] - means[stage, i]) * (slopes[j] - means[stage, j])
                r += (stage - 0.5) * precisions[stage, i, j] * deviations
    return r, t


@compiled
def compute_log_integrand(integrand: Integrand, signs: Floats, w: Floats) -> tuple[float, float]:
    """Return the log integrand, with the Jacobian of w, as a leading term and a correction."""
    slopes, total = np.empty(len(w)), 0.0
    for i in range(len(w)):
        slopes[i] = signs[i] * np.exp(w[i])
        total += w[i]
    r, t = _compute_sums(integrand, slopes)
    # Debye's expansion of the Bessel function, whose error falls like the order to the power −4.
    root = np.sqrt(integrand.order**2 + 4 * r * t)
    s = (integrand.order / root) ** 2
    first = (3 - 5 * s) / 24
    second = (81 - 462 * s + 385 * s**2) / 1152
    third = (30375 - 369603 * s + 765765 * s**2 - 425425 * s**3) / 414720
    series = 1 - (first - (second - third / root) / root) / root
    leading_term = integrand.order * np.log((integrand.order + root) / (2 * r)) - root
    return leading_term - total, np.log(series * np.sqrt(2 * np.pi / root))


@compiled
def compute_derivatives(integrand: Integrand, signs: Floats, w: Floats) -> tuple[Floats, Floats]:
    """Return the gradient and negative Hessian of the leading term, for relative changes in β.

    At a mode they equal those for w. Elsewhere this parametrization keeps the ridges of collinear
    parents linear.
    """
    k, means, precisions = len(w), integrand.means, integrand.precisions
    slopes = np.empty(k)
    for i in range(k):
        slopes[i] = signs[i] * np.exp(w[i])
    r, t = _compute_sums(integrand, slopes)
    root = np.sqrt(integrand.order**2 + 4 * r * t)
    gamma = (integrand.order + root) / (2 * r)
    gradient, cross_derivatives, curvature = np.empty(k), np.empty(k), np.empty((k, k))
    for i in range(k):
        quadratic_term, inverse_term = 0.0, 2 * integrand.tau / (gamma * slopes[i] ** 2)
        for j in range(k):
            posterior, prior = precisions[POSTERIOR, i, j], precisions[PRIOR, i, j]
            posterior_term = posterior * (slopes[j] - means[POSTERIOR, j])
            quadratic_term += posterior_term - prior * (slopes[j] - means[PRIOR, j])
            curvature[i, j] = gamma * slopes[i] * slopes[j] * (posterior - prior)
        quadratic_term *= gamma * slopes[i]
        gradient[i], cross_derivatives[i] = (
            inverse_term - quadratic_term - 1,
            inverse_term + quadratic_term,
        )
        curvature[i, i] += 3 * inverse_term - 1
    for i in range(k):
        for j in range(k):
            curvature[i, j] -= cross_derivatives[i] * cross_derivatives[j] / root
    return gradient, curvature
