"""A child's adjusted mean, or its level probabilities, against one of its parents."""

import math
from collections.abc import Hashable
from numbers import Real
from typing import NamedTuple

import numpy as np

from dagscore.data.levels import sort_by_frequency
from dagscore.data.sample import VariableType
from dagscore.effects.design import (
    DESIGN,
    Term,
    build_term,
    build_terms,
    compute_effective_size,
    encode_terms,
)
from dagscore.effects.regression import AdditiveModel, Estimate, Weighting, fit_regression
from dagscore.names import Floats

POINT_COUNT = 25
SPLINE_COLUMN_COUNTS = (3, 4, 6, 8, 12)
MAX_CHILD_LEVELS = 5
MAX_PARENT_LEVELS = 12
"""Only the most frequent levels are estimated."""


class Variable(NamedTuple):
    label: Hashable
    type: VariableType
    levels: tuple[Hashable, ...]


class EffectCurve(NamedTuple):
    """The curve of one edge.

    Attributes
    ----------
    points
        The parent's values, or its level codes.
    bands
        The estimate, lower bound and upper bound (rows) at each point. The key is the code of the
        child's level whose probability is estimated, or None for the child's mean.
    """

    parent: Variable
    child: Variable
    points: Floats
    bands: dict[int | None, Floats]


def estimate_curve(
    rows: Floats, variables: list[Variable], index: int, level: float
) -> EffectCurve | None:
    """Estimate the curve of parent `index`, averaged over the other parents, at `level` confidence.

    `rows` are complete and `variables` describes their columns, the child first. Return None if
    there are too few rows.
    """
    if len(rows) < len(variables) + 2:
        return None
    child, *parents = variables
    response, predictors = rows[:, 0], rows[:, 1:]
    if parents[index].levels:
        points = _list_frequent_codes(predictors[:, index], MAX_PARENT_LEVELS)
    else:
        low, high = np.quantile(predictors[:, index], [0.025, 0.975])
        if low == high:
            low, high = predictors[:, index].min(), predictors[:, index].max()
        points = np.linspace(low, high, POINT_COUNT)
    responses: dict[int | None, Floats]
    if not child.levels:
        responses = {None: response}
    elif child.type == "ordinal" and all(isinstance(each, Real) for each in child.levels):
        responses = {None: np.array(child.levels, np.float64)[response.astype(np.intp)]}
    else:
        codes = [1] if len(child.levels) == 2 else _list_frequent_codes(response, MAX_CHILD_LEVELS)
        responses = {int(code): np.equal(response, code).astype(np.float64) for code in codes}
    is_categorical = [bool(parent.levels) for parent in parents]
    bands = {}
    for code, values in responses.items():
        model = _fit_model(values, predictors, is_categorical, code is not None, index)
        estimates = model.estimate_means(index, points)
        bands[code] = np.transpose(
            [_compute_band(each, level, code is not None) for each in estimates]
        )
    return EffectCurve(parents[index], child, points, bands)


def _fit_model(
    response: Floats, predictors: Floats, is_categorical: list[bool], is_binary: bool, index: int
) -> AdditiveModel:
    """Fit an additive model, with the knots of predictor `index` chosen by least-squares AIC."""
    n, weights = len(response), np.ones(len(response))
    effective_size = compute_effective_size(response, is_binary, weights)
    terms = build_terms(predictors, is_categorical, weights, effective_size)

    def compute_aic(term: Term) -> float:
        design = encode_terms([*terms[:index], term, *terms[index + 1 :]], predictors)
        residuals = response - design @ np.linalg.lstsq(design, response)[0]
        return n * math.log(residuals @ residuals or 1e-300) + 2 * term.column_count

    if not is_categorical[index]:
        max_count = effective_size / DESIGN.rows_per_column
        counts = [count for count in SPLINE_COLUMN_COUNTS if count <= max_count]
        splines = [build_term(predictors[:, index], False, weights, count) for count in counts]
        terms[index] = min(splines, key=compute_aic, default=terms[index])
    design = encode_terms(terms, predictors)
    return AdditiveModel(
        terms, predictors, fit_regression(design, response, is_binary, Weighting(weights))
    )


def _list_frequent_codes(codes: Floats, max_count: int) -> Floats:
    return np.sort(sort_by_frequency(codes)[:max_count])


def _compute_band(estimate: Estimate, level: float, is_probability: bool) -> Floats:
    """Return the estimate and its bounds. A probability's are computed on the logit scale."""
    from scipy.special import expit, logit

    if not is_probability:
        return np.array([estimate.value, *estimate.compute_interval(level)])
    value = float(np.clip(estimate.value, 1e-12, 1 - 1e-12))
    on_logit_scale = Estimate(
        float(logit(value)), estimate.se / (value * (1 - value)), estimate.dof
    )
    band: Floats = expit([on_logit_scale.value, *on_logit_scale.compute_interval(level)])
    return band
