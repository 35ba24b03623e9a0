"""The tuning values of `basis`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class BasisTuning:
    """Chosen on the workloads of benchmarks/realistic.py, with seeds from 100."""

    false_selection_rate: float = 0.03
    """The nominal probability that a table of independent variables keeps any curve."""
    max_primary_contrasts: int = 7
    """A nominal variable always keeps this many contrasts, those of its most frequent levels."""
    max_selected_columns: int = 12
    min_excess_statistic: float = 8.0
    """The χ² by which a second curve must exceed the largest that noise would give."""
    prior_weight: float = 4.0
    """The prior's degrees of freedom beyond the minimum. It and the scatters minimize the log loss
    of adjacency probabilities: wider slopes penalize weak edges too much."""
    score_scatter: float = 2.0
    """The prior scatter of a monotone score, relative to its residual variance."""
    curve_scatter: float = 18.0
    """The prior scatter of a curve, whose slopes are typically small, or 0 for most neighbors."""
    contrast_scatter: float = 8.0
    """The prior scatter of a contrast. A larger one joins independent variables of many levels."""
    extra_rows_per_aspect_ratio: float = 8.0
    """Pseudo-rows, times variables per row, shrink the large chance correlations of few rows."""
    max_padded_rows: int = 40
    """They pad a table to at most this size. Among more rows they would shrink little, and only
    lower the cost of an edge."""

    def count_extra_rows(self, p: int, n: int) -> float:
        """Count the uncorrelated pseudo-rows that the prior adds for `p` variables and `n` rows."""
        return max(min(self.extra_rows_per_aspect_ratio * p / n, n, self.max_padded_rows - n), 0)


TUNING = BasisTuning()
