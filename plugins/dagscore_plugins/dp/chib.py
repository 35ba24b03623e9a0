"""The evidence within one region of θ, by Chib's identity:

log m(y) = log p(y | θ*) + log p(θ*) − log p(θ* | y)
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from dagscore.plugin import Floats, InputError, get_stop_flag
from dagscore_plugins.dp.annealing import build_annealing, compute_annealed_ordinate
from dagscore_plugins.dp.forms import Model
from dagscore_plugins.dp.gibbs import Annealing, Chain, run_chain
from dagscore_plugins.dp.mixture import Mixture
from dagscore_plugins.dp.moves import schedule_moves
from dagscore_plugins.dp.particles import draw_balanced_order, run_particle_filter
from dagscore_plugins.dp.tuning import ESTIMATOR


@dataclass(frozen=True, eq=False)
class Sampler:
    """The particle filter and the Gibbs sampler of one family, with their random generator."""

    mixture: Mixture
    resample: bool
    rng: np.random.Generator
    advance_progress: Callable[[float], None]

    @property
    def effort_factor(self) -> int:
        """The run length multiplier for few rows, where runs are cheap and θ is multimodal."""
        return 1 << min(max(round(math.log2(256 / len(self.mixture.log_weights))), 0), 3)

    @property
    def initial_particles(self) -> int:
        return ESTIMATOR.particles * self.effort_factor

    def _get_particle_count(self, particles: int) -> int:
        """Assign one in three doublings of the cost to particles, and the others to moves.

        With few rows, all go to particles.
        """
        if self.effort_factor > 1 or particles <= ESTIMATOR.particles:
            return particles
        return ESTIMATOR.particles << math.ceil(math.log2(particles / ESTIMATOR.particles) / 3)

    def estimate_log_joint(
        self, model: Model, theta: Floats, particles: int
    ) -> tuple[float, Floats]:
        """Return log p(y | θ) + log p(θ) in the data's units, and clusters drawn given θ.

        `particles` sets the cost, which may be spent on fewer particles with Gibbs moves.
        """
        errors, inverse_scale = model.regression.compute_errors(theta)
        n, rng = len(errors), self.rng
        order = draw_balanced_order(errors, rng) if self.resample else rng.permutation(n)
        size = self._get_particle_count(particles)
        offsets, widths = (model.regression.intervals * inverse_scale)[:, order]
        log, clusters = run_particle_filter(
            errors[order] + offsets,
            np.ascontiguousarray(widths),
            self.mixture,
            size,
            schedule_moves(n, particles / size - 1),
            self.resample,
            rng,
            get_stop_flag(),
        )
        self.advance_progress(compute_cost(particles, 0))
        log_prior = -(theta @ theta + len(theta) * math.log(2 * math.pi)) / 2
        return float(log + log_prior + model.log_constant), clusters

    def sample_chain(
        self,
        model: Model,
        anchor: Floats,
        clusters: Floats,
        schedule: int | Annealing,
        boundaries: Floats | None,
    ) -> Chain:
        """Call `run_chain` within `boundaries`, or as a mode search if they are None."""
        chain = run_chain(
            model.regression, self.mixture, anchor, clusters, boundaries, schedule, self.rng
        )
        self.advance_progress(compute_cost(0, len(chain.draws)))
        return chain


class Run(NamedTuple):
    """One independent, unbiased estimate, with the posterior moments of its chain."""

    log_joint: float
    log_ordinate: float
    clusters: Floats
    theta_mean: Floats
    theta_scatter: Floats
    factor: Floats

    @property
    def log(self) -> float:
        return self.log_joint - self.log_ordinate


@dataclass(eq=False)
class Region:
    """The Voronoi cell of one mode of θ under one form, with the runs that estimate its mass."""

    model: Model
    anchor: Floats
    boundaries: Floats
    particles: int
    sweeps: int
    runs: tuple[Run, ...] = ()
    annealing: Annealing | None = None

    @classmethod
    def from_mode(
        cls, model: Model, anchor: Floats, boundaries: Floats, sampler: Sampler
    ) -> Region:
        # On few rows θ has narrow side modes, which short chains miss undetectably.
        sweeps = ESTIMATOR.sweeps * min(sampler.effort_factor**3, 16) if len(anchor) else 0
        return cls(model, anchor, boundaries, sampler.initial_particles, sweeps)

    @property
    def cost(self) -> float:
        """The cost of one run, in budget units."""
        return compute_cost(self.particles, self.sweeps)

    def compute_moments(self) -> tuple[Floats, Floats]:
        """Return θ's posterior mean, and its covariance over all runs."""
        means = np.array([run.theta_mean for run in self.runs])
        deviations = means - (mean := self.compute_run_weights() @ means)
        scatter = np.mean([run.theta_scatter for run in self.runs], axis=0)
        return mean, scatter + deviations.T @ deviations / len(means)

    def restart_runs(self, particles: int, sweeps: int) -> None:
        """Discard the runs, and move the anchor to their posterior mean."""
        self.anchor, covariance = self.compute_moments()
        is_large = len(self.anchor) >= ESTIMATOR.min_annealed_size
        if is_large and sweeps >= ESTIMATOR.min_annealed_sweeps:
            self.annealing = build_annealing([run.factor for run in self.runs], covariance, sweeps)
        self.particles, self.sweeps, self.runs = particles, sweeps, ()

    def add_run(self, sampler: Sampler) -> None:
        log_joint, clusters = sampler.estimate_log_joint(self.model, self.anchor, self.particles)
        draws, log_ordinate, factor = np.empty((1, 0)), 0.0, np.empty((0, 0))
        if log_joint == -math.inf:
            raise InputError(
                "the errors lie far outside the mixture's prior. Set `standardize`, or give "
                "`mean` and `rate` on the scale of the data."
            )
        if self.sweeps:
            draws, logs, factor = chain = sampler.sample_chain(
                self.model, self.anchor, clusters, self.annealing or self.sweeps, self.boundaries
            )
            log_ordinate = log_mean_exp(logs)
            if self.annealing:
                log_ordinate = compute_annealed_ordinate(chain, self.anchor, self.annealing)
                draws = draws[self.annealing.penalties == 0]
        mean = draws.mean(axis=0)
        scatter = (draws - mean).T @ (draws - mean) / len(draws)
        self.runs += (Run(log_joint, log_ordinate, clusters, mean, scatter, factor),)

    def estimate_evidence(self) -> tuple[float, float]:
        """Return the log evidence and its variance."""
        log, variance = _combine_runs(tuple(run.log for run in self.runs), self.sweeps)
        tail_variance = ESTIMATOR.annealed_tail_variance if self.annealing else 0.0
        return log, variance + tail_variance / len(self.runs)

    def compute_run_weights(self) -> Floats:
        """Return each run's fraction of the estimate."""
        logs = np.array([run.log for run in self.runs])
        return np.asarray(np.exp(logs - log_mean_exp(logs)) / len(logs))


@lru_cache(64)  # Every region is queried after each batch of runs in any region.
def _combine_runs(runs: tuple[float, ...], sweeps: int) -> tuple[float, float]:
    logs = np.array(runs)
    log, variance, count = log_mean_exp(logs), float(logs.var(ddof=1)), len(logs)
    # The delta method saturates once one run dominates, and the lognormal variance is too high
    # if a few runs are low outliers. Their geometric mean suits both cases.
    delta = float(np.exp(logs - log).var(ddof=1)) / count
    lognormal = variance + math.log((1 + (count - 1) * math.exp(-variance)) / count)
    # Allow for posterior mass that the chains are expected to visit less than once.
    unvisited = 1 / (count * sweeps) if sweeps else 0.0
    # The mean of a few high-variance runs is usually too low.
    sd = math.sqrt((variance + compute_semivariance(runs)) / 2)
    bias = ESTIMATOR.bias_per_sd * max(sd - math.sqrt(math.log(count)), 0.0)
    return log, math.sqrt(delta * max(lognormal, 0.0)) + unvisited + bias**2


def compute_semivariance(logs: Sequence[float]) -> float:
    """Return twice the upper semivariance, because low outliers barely affect `log_mean_exp`."""
    return 2 * float(np.mean((np.array(logs) - np.median(logs)).clip(0) ** 2))


def compute_cost(particles: int, sweeps: int) -> float:
    return (particles / ESTIMATOR.particles + sweeps / ESTIMATOR.sweeps) / 2


def log_mean_exp(logs: Floats) -> float:
    max_log = logs.max()
    return float(max_log + math.log(np.exp(logs - max_log).mean()))
