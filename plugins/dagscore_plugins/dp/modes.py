"""The search for the modes of θ, each of which is integrated separately.

A chain seldom crosses between modes, and Chib's identity then counts only the one that it is in.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve

from dagscore.plugin import Bools, Floats
from dagscore_plugins.dp.chib import Region, Sampler
from dagscore_plugins.dp.forms import Model, Regression, compute_jittered_cholesky
from dagscore_plugins.dp.tuning import MODE_SEARCH


class Mode(NamedTuple):
    """A mode's θ, noisy log joint density, and Cholesky factor of the conditional precision."""

    theta: Floats
    log_joint: float
    factor: Floats

    @property
    def log_determinant(self) -> float:
        return float(np.log(self.factor.diagonal()).sum())

    @property
    def log_mass(self) -> float:
        return self.log_joint - self.log_determinant

    def is_near(self, other: Mode) -> bool:
        """Return whether the distance is within the sampling noise of the narrower mode."""
        factor = max(self, other, key=lambda mode: mode.log_determinant).factor
        return bool(np.sum(((other.theta - self.theta) @ factor) ** 2) < 25 + 6 * len(self.theta))


def find_regions(model: Model, sampler: Sampler) -> list[Region]:
    """Partition θ's space by mode. Any partition is valid: a redundant region only costs time."""
    if not len(model.pilot):
        return [Region.from_mode(model, model.pilot, np.empty((0, 1)), sampler)]
    found = [_find_mode(model, model.pilot, sampler)]
    candidates = _draw_candidates(model, sampler.rng)
    visited = [model.pilot, found[0].theta]
    for _ in range(MODE_SEARCH.max_restarts):
        candidates = candidates[_is_unvisited(model.regression, candidates, visited)]
        if not len(candidates):
            break
        found.append(_find_mode(model, candidates[0], sampler))
        visited = [candidates[0], found[-1].theta]
    if not len(model.regression.spread_terms):
        found.append(_find_gaussian_mode(model, sampler))
    if model.design.form != "linear":
        found.sort(key=lambda mode: -mode.log_mass)
        found[0] = _refine_mode(model, found[0], sampler)
    elif model.regression.step > 0:
        found.append(_build_zero_slope_mode(model, sampler))
    # The noise of `log_mass` grows with the row count.
    n = len(model.regression.target)
    min_log_mass = max(mode.log_mass for mode in found) - 10 - math.sqrt(n)
    modes: list[Mode] = []
    for mode in sorted(found, key=lambda mode: -mode.log_joint):
        if mode.log_mass >= min_log_mass and not any(map(mode.is_near, modes)):
            modes.append(mode)
    return [Region.from_mode(model, m.theta, _build_boundaries(m, modes), sampler) for m in modes]


def _find_mode(
    model: Model, start: Floats, sampler: Sampler, sweeps: int = MODE_SEARCH.sweeps
) -> Mode:
    particles = sampler.initial_particles // 2
    log_start, clusters = sampler.estimate_log_joint(model, start, particles)
    draws, _, factor = sampler.sample_chain(model, start, clusters, sweeps, None)
    theta = draws[sweeps // 3 :].mean(axis=0)
    log_joint, _ = sampler.estimate_log_joint(model, theta, particles)
    # With few rows a chain can leave the narrow mode that it started in.
    if log_start > log_joint:
        return Mode(start, log_start, factor)
    return Mode(theta, log_joint, factor)


def _refine_mode(model: Model, mode: Mode, sampler: Sampler) -> Mode:
    """Repeat the search until it converges, which is slow if a curve and narrow clusters couple."""
    for _ in range(MODE_SEARCH.max_refinements):
        previous, mode = mode, _find_mode(model, mode.theta, sampler, 2 * MODE_SEARCH.sweeps)
        threshold = previous.log_joint + MODE_SEARCH.log_joint_tolerance
        if mode.is_near(previous) and mode.log_joint < threshold:
            break
    return mode


def _find_gaussian_mode(model: Model, sampler: Sampler) -> Mode:
    """Return the single-cluster mode, which a chain started with several clusters may miss."""
    target, terms = model.regression.target, model.regression.terms
    terms = terms - terms.mean(axis=1, keepdims=True)
    errors, _ = model.regression.compute_errors(model.pilot)
    variance = errors.var() + sampler.mixture.rate / len(target)
    factor = compute_jittered_cholesky(terms @ terms.T / variance + np.eye(len(terms)))
    theta = cho_solve((factor, True), terms @ target / variance)
    log_joint, _ = sampler.estimate_log_joint(model, theta, sampler.initial_particles // 2)
    return Mode(theta, log_joint, factor)


def _build_zero_slope_mode(model: Model, sampler: Sampler) -> Mode:
    """Return the mode at θ = 0, where tied values stay tied and the mixture fits their counts."""
    theta = np.zeros_like(model.pilot)
    log_joint, clusters = sampler.estimate_log_joint(model, theta, sampler.initial_particles)
    return Mode(theta, log_joint, sampler.sample_chain(model, theta, clusters, 1, None)[2])


def _draw_candidates(model: Model, rng: np.random.Generator) -> Floats:
    """Fit hyperplanes through random rows, sorted by the entropy of their residuals."""
    target, terms = (
        model.regression.target,
        model.regression.terms[: model.design.primary_term_count],
    )
    rows = rng.integers(len(target), size=(MODE_SEARCH.candidate_count, len(terms) + 1))
    centered = terms.T[rows] - terms.T[rows].mean(axis=1, keepdims=True)
    gram = centered.mT @ centered + 1e-6 * np.diag(terms.var(axis=1) + 1e-12)
    slopes = np.linalg.solve(gram, centered.mT @ target[rows][..., None])[..., 0]
    subsample = rng.permutation(len(target))[: MODE_SEARCH.candidate_rows]
    residuals = np.sort(target[subsample] - slopes @ terms[:, subsample], axis=1)
    lag = max(1, math.isqrt(len(subsample)) - 1)
    spacings = residuals[:, lag:] - residuals[:, :-lag] + model.regression.step + 1e-12
    entropies = np.log(spacings).mean(axis=1)
    best = np.argsort(entropies, kind="stable")[: MODE_SEARCH.candidate_count // 3]
    return np.pad(slopes[best], ((0, 0), (0, len(model.pilot) - len(terms))))


def _is_unvisited(regression: Regression, candidates: Floats, visited: list[Floats]) -> Bools:
    """Mark the candidates whose fit differs from every visited fit by half its residual sd."""
    size = len(regression.terms)
    covariance = np.atleast_2d(np.cov(regression.terms, bias=True))
    is_unvisited = np.ones(len(candidates), np.bool_)
    for theta in visited:
        differences = candidates[:, :size] - theta[:size]
        residuals = regression.target - theta[:size] @ regression.terms
        is_unvisited &= np.sum(differences @ covariance * differences, axis=1) > residuals.var() / 4
    return is_unvisited


def _build_boundaries(mode: Mode, modes: list[Mode]) -> Floats:
    """Return the hyperplanes that bisect `mode` and each other mode, in the first one's metric."""
    precision = modes[0].factor @ modes[0].factor.T
    boundaries = []
    for other in modes:
        if other is not mode:
            normal = precision @ (other.theta - mode.theta)
            boundaries.append(np.append(normal, -normal @ (other.theta + mode.theta) / 2))
    return np.reshape(boundaries, (len(boundaries), len(mode.theta) + 1))
