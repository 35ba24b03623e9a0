"""A test of whether the complete rows are a random sample of all rows.

If missingness depends on another column, listwise deletion truncates that column's distribution,
and a non-Gaussian prior mistakes the truncation for evidence of direction.
"""

import math
from typing import NamedTuple

import numpy as np

from dagscore.data.block import Block
from dagscore.data.subsample import RowSubsample

FAMILYWISE_ERROR_RATE = 0.01


class SelectionTest(NamedTuple):
    """Subsamples of the complete and of the incomplete rows."""

    complete: RowSubsample = RowSubsample()
    incomplete: RowSubsample = RowSubsample()

    def add_rows(self, complete: Block, incomplete: Block) -> SelectionTest:
        """Return a copy that includes these rows."""
        return SelectionTest(
            self.complete.add_rows(complete.values, complete.weights),
            self.incomplete.add_rows(incomplete.values, incomplete.weights),
        )

    def find_predictive_columns(self) -> list[int]:
        """Find the columns that differ between the subsamples, by Kolmogorov-Smirnov tests."""
        if not (self.complete.parts and self.incomplete.parts):
            return []
        from scipy.stats import ks_2samp

        complete, incomplete = (np.concatenate(subsample.parts).T for subsample in self)
        observed = {k: values[~np.isnan(values)] for k, values in enumerate(incomplete)}
        observed = {k: values for k, values in observed.items() if len(values) > 1}
        return [
            k
            for k, values in observed.items()
            if ks_2samp(complete[k], values, method="asymp").pvalue
            < FAMILYWISE_ERROR_RATE / len(observed)
        ]

    @property
    def max_bias(self) -> float:
        """An upper bound on the log evidence that listwise deletion costs the true model.

        Keeping a fraction s of the rows raises their density by a factor of at most 1/s.
        """
        complete_count = self.complete.total_row_count
        return complete_count * math.log1p(self.incomplete.total_row_count / complete_count)
