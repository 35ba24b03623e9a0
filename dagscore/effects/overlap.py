"""A check of positivity: whether each exposure level occurs at all covariate values."""

from collections.abc import Sequence

import numpy as np

from dagscore.effects.observations import Observations
from dagscore.effects.regression import fit_additive_model

MIN_RELATIVE_PROPENSITY = 0.02
"""A level is absent at a row whose propensity is below this share of the level's frequency."""
MIN_REPORTED_SHARE = 0.05
MAX_CHECKED_LEVELS, MAX_CHECKED_ROWS = 6, 20_000


def describe_overlap(data: Observations, exposure: int, covariates: Sequence[int]) -> list[str]:
    """Return a note if the effect of a categorical exposure is extrapolated for many rows."""
    if not (covariates and 2 <= len(data.levels[exposure]) <= MAX_CHECKED_LEVELS):
        return []
    rows = np.flatnonzero(~np.isnan(data.values[:, [exposure, *covariates]]).any(axis=1))
    rows = rows[:: len(rows) // MAX_CHECKED_ROWS + 1]
    values, frequencies = data.values[rows], data.frequencies[rows]
    flags = [bool(data.levels[j]) for j in covariates]
    is_extrapolated = np.zeros(len(rows), np.bool_)
    for code in np.unique(values[:, exposure]):
        is_level = (values[:, exposure] == code).astype(np.float64)
        model = fit_additive_model(is_level, values[:, covariates], flags, True, frequencies)
        threshold = MIN_RELATIVE_PROPENSITY * np.average(is_level, weights=frequencies)
        is_extrapolated |= model.regression.fitted < threshold
    if (share := np.average(is_extrapolated, weights=frequencies)) < MIN_REPORTED_SHARE:
        return []
    return [
        f"Poor overlap: for {share:.0%} of the rows, a level of {data.names[exposure]} hardly "
        "occurs at similar covariate values, so the regression extrapolates their effect."
    ]
