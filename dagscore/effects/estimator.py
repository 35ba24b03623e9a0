"""The total effect given an adjustment set, by regression standardization (the g-formula)."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from dagscore.data.design.residuals import compute_group_means, find_group_level
from dagscore.effects.design import (
    DESIGN,
    Term,
    build_terms,
    compute_effective_size,
    multiply_columns,
)
from dagscore.effects.missing import weight_complete_rows
from dagscore.effects.observations import Observations
from dagscore.effects.regression import (
    Estimate,
    Regression,
    Weighting,
    compute_nested_p_value,
    fit_regression,
)
from dagscore.errors import InputError, format_names
from dagscore.names import Floats

MAX_CONTRASTS = 200
MAX_INDICATORS = 1000
PER_UNIT = "per unit"
UNDEFINED = Estimate(np.nan, np.nan, 1.0)


class InestimableError(InputError):
    """The rows do not determine the effect."""


class Adjusted(NamedTuple):
    """An estimate for each label of `list_contrasts`, and how the estimates were obtained."""

    estimates: list[Estimate]
    row_count: int
    is_reweighted: bool = False
    is_extended: bool = False


@dataclass(frozen=True, eq=False)
class _OutcomeDesign:
    """Columns of the covariates, then of the exposure, then of its products with `modifiers`."""

    covariates: Floats
    exposure: Term
    exposure_column_count: int
    modifiers: Floats

    def encode_values(self, values: Floats, derivative: int = 0) -> Floats:
        columns = self.exposure.encode_values(values, derivative)
        products = multiply_columns(columns[:, : self.exposure.linear_column_count], self.modifiers)
        covariates = np.zeros_like(self.covariates) if derivative else self.covariates
        return np.hstack([covariates, columns[:, : self.exposure_column_count], products])

    @property
    def column_count(self) -> int:
        product_count = self.exposure.linear_column_count * self.modifiers.shape[1]
        return int(self.covariates.shape[1] + self.exposure_column_count + product_count)


def list_contrasts(data: Observations, exposure: int, outcome: int) -> list[str]:
    """Label each exposure level against the first, for each risk of a categorical outcome."""
    levels, outcome_levels = data.levels[exposure], data.levels[outcome]
    labels = [f"{level} vs {levels[0]}" for level in levels[1:]] if levels else [PER_UNIT]
    if outcome_levels:
        events = [f"P({data.names[outcome]} = {level})" for level in outcome_levels]
        labels = [f"{event}, {label}" for event in events[len(events) == 2 :] for label in labels]
    return labels


def estimate_adjusted_effect(
    data: Observations,
    exposure: int,
    outcome: int,
    covariates: Collection[int],
    auxiliary: Sequence[int] = (),
) -> Adjusted:
    """Regress the outcome on the exposure and `covariates`, and average the effect over the rows.

    A categorical outcome has a logistic regression for each level. The errors are cluster-robust if
    `data.clusters` is set. `auxiliary` columns only predict which values are missing.
    """
    columns = [exposure, *sorted(covariates, key=lambda j: str(data.names[j]))]
    _check_level_counts(data, columns, outcome)
    complete = weight_complete_rows(data, [*columns, outcome], auxiliary)
    used = data.select_rows(complete.mask)
    _check_rows(used, columns, outcome)
    weighting = Weighting(used.frequencies, complete.weights, used.clusters)
    values, level_count = used.values[:, outcome], len(data.levels[outcome])
    responses = [values == code for code in range(level_count == 2, level_count)] or [values]
    estimates, is_extended = [], False
    for response in responses:
        design, regression, has_extension = _fit_outcome(
            used, columns, response.astype(np.float64), level_count > 0, weighting
        )
        is_extended |= has_extension
        for estimate, influence, extra_variance in _average_contrasts(
            design, regression, used.values[:, exposure], len(data.levels[exposure])
        ):
            influence = complete.correct_influence(influence, data.frequencies)
            variance = Weighting(data.frequencies, 1.0, data.clusters).compute_variance(influence)
            estimates.append(estimate._replace(se=(variance + extra_variance) ** 0.5))
    return Adjusted(estimates, used.row_count, bool(complete.scores.size), is_extended)


def _fit_outcome(
    data: Observations,
    columns: list[int],
    response: Floats,
    is_binary: bool,
    weighting: Weighting,
) -> tuple[_OutcomeDesign, Regression, bool]:
    """Fit the basic design, or the extended one if a test prefers it. Return which, too."""
    size = compute_effective_size(response, is_binary, data.frequencies)
    basic, extended = _build_designs(data, columns, size)
    values = data.values[:, columns[0]]
    regression = fit_regression(basic.encode_values(values), response, is_binary, weighting)
    start = basic.covariates.shape[1]
    if not np.isin(start + np.arange(basic.exposure_column_count), regression.columns).all():
        raise InestimableError(
            f"The adjustment set {format_names(data.names[j] for j in columns[1:])} determines "
            f"`exposure` {str(data.names[columns[0]])!r} or one of its levels, so the effect "
            "cannot be separated from theirs. Choose another `adjustment_set`, or merge levels."
        )
    if extended.column_count > basic.column_count:
        larger = fit_regression(extended.encode_values(values), response, is_binary, weighting)
        if compute_nested_p_value(regression, larger) < DESIGN.extension_p_value:
            return extended, larger, True
    return basic, regression, False


def _build_designs(
    data: Observations, columns: list[int], size: float
) -> tuple[_OutcomeDesign, _OutcomeDesign]:
    """Build the basic and the extended design, each with the terms that `size` rows support.

    A categorical exposure is modified linearly in the basic design, and by splines in the extended
    one. A numeric exposure is linear in the basic design, and curved and modified in the other.
    """
    predictors, flags = data.values[:, columns], [bool(data.levels[j]) for j in columns]
    _, *terms = build_terms(predictors, flags, data.frequencies, size, DESIGN.covariate_knot_factor)
    [exposure] = build_terms(predictors[:, :1], flags[:1], data.frequencies, size)
    blocks = [
        term.encode_values(values) for term, values in zip(terms, predictors.T[1:], strict=True)
    ]
    linear = [block[:, : t.linear_column_count] for t, block in zip(terms, blocks, strict=True)]
    intercept = np.ones((len(predictors), 1))
    covariates, pairs = [intercept, *blocks], list(combinations(linear, 2))
    covariates += [] if data.controls is None else [data.controls]
    if (groups := data.clusters) is not None and not find_group_level(predictors[:, :1], groups)[0]:
        # With the group means, the exposure's effect is the one within groups (Mundlak 1978).
        leading = exposure.encode_values(predictors[:, 0])[:, : exposure.linear_column_count]
        covariates.append(compute_group_means(np.hstack([leading, *linear]), groups)[groups])
    product_count = sum(a.shape[1] * b.shape[1] for a, b in pairs)
    if product_count <= min(size / DESIGN.rows_per_product, DESIGN.max_columns / 2):
        covariates += [multiply_columns(a, b) for a, b in pairs]

    if exposure.is_categorical:  # The smallest level must support its own coefficients.
        size *= (data.frequencies @ (predictors[:, :1] == exposure.points)).min() / data.row_count
    max_products = DESIGN.max_columns / 2 / exposure.linear_column_count
    max_count = min(size / DESIGN.rows_per_column, max_products)
    modifiers = [intercept[:, :0]]
    for candidate in (linear, blocks):
        is_supported = 0 < sum(block.shape[1] for block in candidate) <= max_count
        modifiers.append(np.hstack(candidate) if is_supported else modifiers[-1])
    index = int(exposure.is_categorical)
    basic = _OutcomeDesign(
        np.hstack(covariates), exposure, exposure.linear_column_count, modifiers[index]
    )
    return basic, replace(
        basic, exposure_column_count=exposure.column_count, modifiers=modifiers[index + 1]
    )


def _average_contrasts(
    design: _OutcomeDesign, regression: Regression, values: Floats, level_count: int
) -> list[tuple[Estimate, Floats, float]]:
    """Return each contrast's estimate, its influence, and a variance to add for sparse levels."""
    if not level_count:
        slopes = regression.predict_slopes(design.encode_values(values, derivative=1))
        return [(*regression.average_predictions(*slopes), 0.0)]

    def predict_level(code: int) -> tuple[Floats, Floats, float] | None:
        frequencies = regression.weighting.frequencies * (values == code)
        if (count := frequencies.sum()) < 2:
            return None
        extra_variance = 0.0
        if regression.is_binary:  # As Agresti and Caffo (2000): no events is not zero variance.
            events = frequencies @ regression.response
            risk, smoothed = events / count, (events + 1) / (count + 2)
            extra_variance = float(smoothed - smoothed**2 - risk + risk**2) / count
        return *regression.predict_means(
            design.encode_values(np.full(len(values), code))
        ), extra_variance

    reference, contrasts = predict_level(0), []
    for level in map(predict_level, range(1, level_count)):
        if reference is None or level is None:
            contrasts.append((UNDEFINED, np.zeros(len(values)), np.nan))
            continue
        average = regression.average_predictions(level[0] - reference[0], level[1] - reference[1])
        contrasts.append((*average, level[2] + reference[2]))
    return contrasts


def _check_level_counts(data: Observations, columns: list[int], outcome: int) -> None:
    counts = {
        "contrasts": (len(list_contrasts(data, columns[0], outcome)), MAX_CONTRASTS),
        "indicator columns": (sum(len(data.levels[j]) for j in columns), MAX_INDICATORS),
    }
    for subject, (count, limit) in counts.items():
        if count > limit:
            largest = max([*columns, outcome], key=lambda j: len(data.levels[j]))
            raise InestimableError(
                f"The effect needs {count:,} {subject}; the limit is {limit:,}. Merge levels of "
                f"{str(data.names[largest])!r}, or declare it continuous in `types`."
            )


def _check_rows(data: Observations, columns: list[int], outcome: int) -> None:
    distinct_counts = {j: len(np.unique(data.values[:, j])) for j in (*columns, outcome)}
    min_count = 3 + sum(distinct_counts[j] - 1 if data.levels[j] else 1 for j in columns)
    if data.row_count < max(min_count, 4):
        raise InestimableError(
            f"The effect needs at least {max(min_count, 4):,} rows that are complete in "
            f"{format_names(data.names[j] for j in distinct_counts)}; got {data.row_count:,}."
        )
    for role, column in {"exposure": columns[0], "outcome": outcome}.items():
        if distinct_counts[column] < 2:
            raise InestimableError(
                f"`{role}` {str(data.names[column])!r} is constant in the {data.row_count:,} "
                "usable rows, so no effect can be estimated."
            )
    if data.clusters is not None and len(np.unique(data.clusters)) < 2:
        raise InestimableError("Cluster-robust errors need at least 2 clusters; got 1.")
