"""Tuning values of the `dp` prior. Those that compiled code reads are constants beside it."""

from typing import NamedTuple


class EstimatorConfig(NamedTuple):
    """Run lengths and stopping. benchmarks/dp_evidence.py measures their error and time."""

    particles: int = 64
    sweeps: int = 32
    """A run with this many particles and sweeps costs one unit of the budget."""
    initial_runs: int = 2
    batch_runs: int = 6
    min_runs: int = 12
    """With fewer runs the standard error is noisy, and sampling would stop on an underestimate."""
    max_log_variance: float = 0.8
    """Above this variance of the runs' logs, longer runs are more efficient than more runs."""
    max_tail_distance: float = 2.0
    """A region whose mean is within this many sds of a boundary has no mode of its own."""
    max_cost_growth: int = 8
    max_particles: int = 2**15
    min_annealed_size: int = 6
    min_annealed_sweeps: int = 256
    """With fewer coefficients or sweeps, Chib's average has a lower variance than annealing."""
    max_annealing_penalty: float = 16.0
    unannealed_fraction: float = 0.15
    """The last sweeps of an annealed chain, which give the posterior moments."""
    annealed_tail_variance: float = 0.5
    """Added to an annealed run's variance for rare large weights, fitted to the sd over seeds."""
    negligible_log_ratio: float = 4.0
    """A region this far below the best in log evidence gets only its initial runs."""
    max_initial_bias: float = 25.0
    """Where chains mix slowly, an initial log estimate can be nearly this much too low."""
    bias_per_sd: float = 1.5
    """The downward bias for each unit of excess sd between runs, fitted against long runs."""
    error_per_sqrt_row: float = 0.009
    reduced_budget: int = 100
    """The default budget when the caller loosens the target error."""


class ModeSearchConfig(NamedTuple):
    """The search for modes of θ. benchmarks/dp_evidence.py measures the resulting error."""

    max_restarts: int = 3
    sweeps: int = 20
    max_refinements: int = 5
    log_joint_tolerance: float = 2.0
    candidate_count: int = 64
    candidate_rows: int = 128


class ModelConfig(NamedTuple):
    """Splines, heaping and the pilot fit. benchmarks/direction.py measures their accuracy."""

    curve_sd: float = 0.7
    log_spread_sd: float = 1.0
    min_heap_ratio: int = 2
    """A heaped value is more than this many times as frequent as both of its neighbors."""
    min_heap_count: int = 5
    min_distinct_values: int = 10
    """Heaping is not detected in a column with fewer distinct values."""
    min_open_ended_values: int = 3
    end_extension: float = 4.0
    """In sds, for a column with fewer than `min_distinct_values`."""
    logit_intercept_sd: float = 2.5
    max_logit_steps: int = 50
    pilot_dof: int = 4
    pilot_steps: int = 8


ESTIMATOR, MODE_SEARCH, MODEL = EstimatorConfig(), ModeSearchConfig(), ModelConfig()
