"""The integral over the tested slopes, by quadrature around each orthant's mode."""

import heapq
import math
from functools import cache
from itertools import product

import numpy as np

from dagscore.plugin import Floats, compiled
from dagscore_imom.integrand import POSTERIOR, Integrand, compute_derivatives, compute_log_integrand

POINTS_PER_AXIS = {1: 40, 2: 24, 3: 8, 4: 5}
"""Gauss-Hermite nodes by slope count. More slopes use Sobol points. README.md gives the errors."""
SOBOL_PAIRS = 128
SOBOL_SCALE = 1.1
MAX_ORTHANTS = 256
NEGLIGIBLE_LOG_RATIO = 16.0
"""An orthant this many log units below the best gets Laplace's method and is not expanded."""
MAX_NEWTON_STEPS = 200
NEWTON_TOLERANCE = 1e-10
"""The squared distance from the mode, in standard deviations, at which Newton's method stops."""


def compute_log_integral(integrand: Integrand) -> float:
    """Sum the orthants' integrals by best-first search from the orthant of the posterior mean."""
    mean = integrand.means[POSTERIOR]
    # The approximate magnitude of the mode of a slope whose base posterior mean is zero.
    variance = integrand.rate / max(integrand.order, 1)
    min_magnitude = (
        2 * integrand.tau * variance**2 / integrand.precisions[POSTERIOR].diagonal()
    ) ** 0.25
    start = np.log(np.hypot(mean, min_magnitude))
    log_integrals: dict[tuple[float, ...], float] = {}
    queue = [(-math.inf, tuple(np.copysign(1.0, mean).tolist()))]
    best = -math.inf
    while (
        queue and len(log_integrals) < MAX_ORTHANTS and -queue[0][0] > best - NEGLIGIBLE_LOG_RATIO
    ):
        _, signs = heapq.heappop(queue)
        if signs not in log_integrals:
            floor = best - NEGLIGIBLE_LOG_RATIO
            log_integral = log_integrals[signs] = _integrate_orthant(
                integrand, np.array(signs), start, floor, *_build_quadrature_rule(len(mean))
            )
            best = max(best, log_integral)
            for i, sign in enumerate(signs):
                heapq.heappush(queue, (-log_integral, (*signs[:i], -sign, *signs[i + 1 :])))
    return best + math.log(
        math.fsum(math.exp(log_integral - best) for log_integral in log_integrals.values())
    )


@cache
def _build_quadrature_rule(k: int) -> tuple[Floats, Floats]:
    """Return nodes and log weights for an integrand that is close to the standard normal."""
    if k not in POINTS_PER_AXIS:
        from scipy.stats import norm, qmc

        # Antithetic pairs cancel the skew. The weights are scaled to be exact for the normal.
        half = SOBOL_SCALE * norm.ppf(qmc.Sobol(k, rng=0).random(SOBOL_PAIRS))
        points = np.concatenate([half, -half])
        squares = (points**2).sum(axis=1) / 2
        log_weights = squares / SOBOL_SCALE**2
        log_sum = np.logaddexp.reduce(log_weights - squares)
        return points, log_weights - log_sum + k / 2 * math.log(2 * math.pi)
    nodes, weights = np.polynomial.hermite_e.hermegauss(POINTS_PER_AXIS[k])
    index = np.array(list(product(range(len(nodes)), repeat=k)))
    return nodes[index], (np.log(weights) + nodes**2 / 2)[index].sum(axis=1)


@compiled
def _integrate_orthant(
    integrand: Integrand,
    signs: Floats,
    start: Floats,
    floor: float,
    nodes: Floats,
    log_weights: Floats,
) -> float:
    """Find the orthant's mode by Newton's method, and apply the quadrature rule around it."""
    k, w, proposal = len(start), start.copy(), np.empty(len(start))
    current, correction = compute_log_integrand(integrand, signs, w)
    for _ in range(MAX_NEWTON_STEPS):
        step, curvature = compute_derivatives(integrand, signs, w)
        lower, distance = _compute_cholesky(curvature), 0.0
        for i in range(k):
            for j in range(i):
                step[i] -= lower[i, j] * step[j]
            step[i] /= lower[i, i]
            distance += step[i] ** 2
        shift, size, proposed = _solve_upper(lower, step), 1.0, -np.inf
        while size**2 * distance > NEWTON_TOLERANCE and not proposed > current:
            for i in range(k):
                proposal[i] = w[i] + np.log1p(size * shift[i])  # A sign change gives NaN: rejected.
            proposed, proposed_correction = compute_log_integrand(integrand, signs, proposal)
            size /= 2
        if not proposed > current:
            break
        w, proposal, current, correction = proposal, w, proposed, proposed_correction
    log_volume = 0.0
    for i in range(k):
        log_volume -= math.log(lower[i, i])
    laplace = current + correction + log_volume + k / 2 * math.log(2 * math.pi)
    if laplace < floor:
        return laplace
    total = -math.inf
    for point in range(len(nodes)):
        shift = _solve_upper(lower, nodes[point])
        for i in range(k):
            proposal[i] = w[i] + shift[i]
        proposed, correction = compute_log_integrand(integrand, signs, proposal)
        total = np.logaddexp(total, log_weights[point] + proposed + correction)
    return log_volume + total


@compiled
def _compute_cholesky(curvature: Floats) -> Floats:
    """Return the Cholesky factor, with pivots of at least 1, the decay rate of the prior's tail."""
    k = len(curvature)
    lower = np.empty((k, k))
    for i in range(k):
        for j in range(i + 1):
            residual = curvature[i, j]
            for m in range(j):
                residual -= lower[i, m] * lower[j, m]
            lower[i, j] = residual / lower[j, j] if j < i else np.sqrt(max(abs(residual), 1.0))
    return lower


@compiled
def _solve_upper(lower: Floats, step: Floats) -> Floats:
    """Solve lowerᵀ·shift = step, which converts a step in standard deviations to a change in w."""
    shift = np.empty(len(step))
    for i in range(len(step) - 1, -1, -1):
        residual = step[i]
        for j in range(i + 1, len(step)):
            residual -= lower[j, i] * shift[j]
        shift[i] = residual / lower[i, i]
    return shift
