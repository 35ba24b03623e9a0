"""The thresholds for detecting and modeling dependent rows."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DesignTuning:
    """benchmarks/dependence.py measures the error rates that these give."""

    error_rate: float = 0.002
    """The level of each search for dependence, over all columns together."""
    second_error_rate: float = 0.05
    """The level for a second column, once one is dependent. A false edge takes two."""
    min_inflation: float = 0.1
    """Dependence is ignored unless it adds this fraction to the variance of a correlation."""
    min_unlabeled_rows: float = 40.0
    """Without a time column, that fraction is at least this / n: short lists group similar rows."""
    min_autocorrelation: float = 0.2
    """Along a date column, one variable with this autocorrelation suffices."""
    min_monotone_fraction: float = 0.38
    """Of the triples of consecutive values: 1/3 for independent rows, 1/2 for a random walk."""
    min_rows: int = 15
    max_cells: int = 400_000
    """Detection reads the first rows, up to this many cells."""
    min_named_groups: int = 8
    min_unnamed_groups: int = 15
    min_panel_length: int = 5
    min_repeated_fraction: float = 0.02
    max_chance_repeats: float = 0.01
    """A repeat counts if independent columns would give fewer copies of that row than this."""

    lag_error_rate: float = 0.01
    """The level at which a further lag or power of time is admitted, over all coefficients."""
    lag_discovery_rate: float = 0.05
    """The false discovery rate of the lagged edges."""
    unit_root_variance: float = 1.0
    """Unit roots in a parent and its child add this to the null variance of the edge's z-score."""
    max_automatic_lag: int = 12
    max_searched_columns: int = 200
    max_searched_rows: int = 5_000
    rows_per_regressor: int = 3
    """With fewer rows for each lagged column, a variable is regressed on its own past only."""
    max_indicators: int = 5
    """The levels of a nominal variable whose past enters the regressions."""
    imputation_steps: int = 6


TUNING = DesignTuning()
