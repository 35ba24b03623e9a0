"""Tuning values of screening. Errors, margins and differences are in natural-log units."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ScreeningTuning:
    """Measured by benchmarks/non_gaussian.py; rerun it after changing a value."""

    # The surrogate and its corrections.
    coarse_target_error: float = 0.5
    """At 1, sampling stops so early that some estimates are too low by many standard errors."""
    rough_target_error: float = 5.0
    rough_bias: float = 3.0
    """Added in quadrature to a rough estimate's error, since such estimates can be too low."""
    log_units_per_parent: float = 10.0
    """The difference in surrogate score that adds as much distance as one differing parent."""
    max_distance: float = 16.0
    min_drift: float = 0.7
    drift_prior_weight: int = 3

    # Refinement.
    coarse_estimates_per_variable: int = 25
    full_estimates_per_variable: int = 4
    min_estimate_budget: int = 40
    """For each fidelity. It covers all 32 families of four variables."""
    min_batch_size: int = 8
    surrogate_se_margin: float = 3.0
    """In standard errors. A surrogate's error has heavier tails than an estimate's."""
    edge_check_margin: float = 10.0

    # Search.
    restart_count: int = 20
    max_repeated_searches: int = 4
    max_search_threads: int = 4

    # Orientation within an equivalence class.
    max_equivalent_deficit: float = 20.0
    max_equivalent_dags: int = 1000

    # The posterior.
    pilot_draw_count: int = 2000
    max_pilot_runs: int = 3
    """On upper bounds, and as many again on the corrected scores."""
    pilot_batch_per_variable: int = 5
    surrogate_tolerance: float = 0.008
    """The largest shift in a probability that a family's error may cause without refinement."""
    coarse_tolerance: float = 0.02
    chain_start_restart_count: int = 5


TUNING = ScreeningTuning()
