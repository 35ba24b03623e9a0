"""What the priors for tables of categories share: their traits, and missing values."""

from typing import TYPE_CHECKING, Literal

import numpy as np

from dagscore.plugin import Bools, Prior, Resolution, Sample, Traits

if TYPE_CHECKING:
    from dagscore_plugins.discrete.scorers import CategoricalKernel

type MissingValues = Literal["auto", "drop", "impute"]


class CategoricalPrior(Prior):
    """A score-equivalent prior on the conditional probability tables of categorical variables."""

    missing_values: MissingValues = "auto"
    """Drop incomplete rows, or impute them. "auto" imputes where dropping loses more."""

    def declared(self) -> Traits:
        return Traits(
            score_equivalent=True,
            variable_types=frozenset({"binary", "ordinal", "nominal"}),
            accepts_missing=self.missing_values == "impute",
            accepts_weights=self.missing_values != "impute",
            # Either treatment of missing values is valid, so `monitor` need not wait to choose.
            resolves_on_types=True,
        )

    def resolve(self, sample: Sample) -> Prior | Resolution:
        if self.missing_values != "auto" or sample.rows is None:
            return self
        is_missing = np.isnan(sample.rows)
        if not is_missing.any():
            return self
        complete, coverage = 1 - is_missing.any(axis=1).mean(), compute_coverage(is_missing)
        # Imputation attenuates an edge that its model lacks by the coverage, and so does the
        # temperature. Pairs that are observed more often outweigh that below a coverage of half.
        if complete >= coverage * max(coverage, 0.5):
            return self
        return Resolution(
            self.model_copy(update={"missing_values": "impute"}),
            f"Only {complete:.0%} of the rows are complete, so missing values are imputed, and log "
            f"evidence is scaled by {coverage:.2f}, the lowest share of rows that observe a pair.",
        )

    def build_kernel(
        self, sample: Sample, concentration: float, *, is_sparse: bool = False, penalty: float = 0.0
    ) -> CategoricalKernel:
        """Encode and, if need be, impute `sample`. The other arguments are those of `Model`."""
        from dagscore_plugins.discrete.rows import encode_rows, merge_identical_rows
        from dagscore_plugins.discrete.scorers import build_kernel

        assert sample.rows is not None
        rows, is_missing, temperature = encode_rows(sample), np.isnan(sample.rows), 1.0
        if is_missing.any():
            from dagscore_plugins.discrete.imputation import impute_rows

            order = np.argsort([str(name) for name in sample.names])
            rows = impute_rows(rows, is_missing.T, order, sample.seed)
            temperature = 1 / max(compute_coverage(is_missing), 1 / len(is_missing))
        else:
            rows = merge_identical_rows(rows)
        return build_kernel(rows, concentration, is_sparse, penalty, temperature)


def compute_coverage(is_missing: Bools) -> float:
    """Compute the smallest share of rows in which two variables are both observed."""
    is_observed = (~is_missing).astype(np.float32)
    return float((is_observed.T @ is_observed).min()) / len(is_missing)
