"""Inverse probability weights for the complete rows, valid if values are missing at random."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dagscore.data.checks import find_independent_columns
from dagscore.effects.design import DESIGN, build_terms, compute_effective_size, encode_terms
from dagscore.effects.observations import Observations
from dagscore.effects.regression import RANK_TOLERANCE, Weighting, fit_regression
from dagscore.names import Bools, Floats


class CompleteRows(NamedTuple):
    """`weights` has an entry for each complete row; `scores` has the weight models' scores."""

    mask: Bools
    weights: Floats
    scores: Floats

    def correct_influence(self, influence: Floats, frequencies: Floats) -> Floats:
        """Extend `influence` to all rows, less the part that estimating the weights removes."""
        extended = np.zeros(len(self.mask))
        extended[self.mask] = influence
        if self.scores.size:
            roots = np.sqrt(frequencies)
            slopes = np.linalg.lstsq(self.scores * roots[:, None], extended * roots)[0]
            extended -= self.scores @ slopes
        return extended


def weight_complete_rows(
    data: Observations, columns: Sequence[int], auxiliary: Sequence[int] = ()
) -> CompleteRows:
    """Weight the rows that are complete in `columns` (Robins, Rotnitzky and Zhao 1995).

    Columns are taken in increasing order of missing values. The probability that each is observed
    is modeled on the earlier ones and on the complete `auxiliary` columns, among the rows that are
    still complete. It is constant unless a score test finds a dependence.
    """
    missing_counts = data.frequencies @ np.isnan(data.values)
    known = [j for j in auxiliary if j not in columns and not missing_counts[j]]
    mask, weights = np.ones(len(data.values), np.bool_), np.ones(len(data.values))
    scores = [np.zeros((len(mask), 0))]
    for column in sorted(columns, key=lambda j: (missing_counts[j], str(data.names[j]))):
        is_observed, frequencies = ~np.isnan(data.values[mask, column]), data.frequencies[mask]
        if known and is_observed.any() and not is_observed.all():
            response, predictors = is_observed.astype(np.float64), data.values[mask][:, known]
            size = compute_effective_size(response, True, frequencies)
            terms = build_terms(
                predictors, [bool(data.levels[j]) for j in known], frequencies, size
            )
            design = encode_terms(terms, predictors)
            if _compute_score_p_value(design, response, frequencies) < DESIGN.missing_p_value:
                model = fit_regression(design, response, True, Weighting(frequencies))
                weights[mask] /= np.where(is_observed, model.fitted, 1)
                scores.append(np.zeros((len(mask), len(model.columns))))
                scores[-1][mask] = model.design * (response - model.fitted)[:, None]
        mask[mask] = is_observed
        known.append(column)
    return CompleteRows(mask, weights[mask], np.hstack(scores))


def _compute_score_p_value(design: Floats, response: Floats, frequencies: Floats) -> float:
    """Test a logistic regression on `design` against its intercept, without fitting it."""
    from scipy.special import chdtrc

    gram, mean = (design.T * frequencies) @ design, np.average(response, weights=frequencies)
    columns = find_independent_columns(gram, RANK_TOLERANCE)
    score = (design.T @ (frequencies * (response - mean)))[columns]
    statistic = score @ np.linalg.solve(gram[np.ix_(columns, columns)], score) / (mean - mean**2)
    return float(chdtrc(len(columns) - 1, statistic)) if len(columns) > 1 else 1.0
