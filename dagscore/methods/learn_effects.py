"""The trend, strength and curve of each learned edge, in the user's units under any prior."""

import math
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from dagscore.data.dataset import Dataset
from dagscore.data.schema import Schema
from dagscore.effects.curves import POINT_COUNT, EffectCurve, Variable, estimate_curve
from dagscore.effects.regression import compute_t_quantile
from dagscore.effects.trends import fit_main_effects, format_sign
from dagscore.graphs.dags import Arc, Dag, list_arcs
from dagscore.names import Floats, Parents
from dagscore.scoring.association import Association
from dagscore.scoring.independence import MAX_CORRELATION, IndependenceTester
from dagscore.scoring.local_score import LocalScore

CREDIBLE_LEVEL = 0.95
MIN_MAIN_EFFECT_SHARE = 0.1
"""An edge has no main effect if the child's mean carries less than this share of its R²."""
MIN_MONOTONE_SHARE = 0.5
"""Without rows, a trend has a sign if the parent's monotone column carries this share of it."""


class EdgeEffect(NamedTuple):
    """The columns of `Learned.edges` that describe an edge under any prior."""

    trend: str | None
    strength: float
    strength_low: float
    strength_high: float


class FamilyRows(NamedTuple):
    """The rows in which a family is observed, the child first. Categories are level codes."""

    rows: Floats
    variables: list[Variable]


def get_variable_label(score: LocalScore, node: int) -> Hashable:
    """Return the name, or `log(name)` for a transformed variable."""
    name, scales = score.dataset.names[node], score.dataset.scales
    return f"{scales[name]}({name})" if name in scales else name


def describe_edges(score: LocalScore, dag: Dag) -> list[EdgeEffect]:
    """Return each arc's trend and strength given the child's other parents, as in `list_arcs`."""
    tester, is_linear = IndependenceTester(score.dataset), _is_linear(score)
    effects: list[EdgeEffect] = []
    for node, parents in enumerate(dag):
        associations = [
            tester.measure_association(parent, node, tuple(v for v in parents if v != parent))
            for parent in parents
        ]
        trends = [format_sign(each.sign) if each.sign else None for each in associations]
        if parents and not is_linear:
            measured = associations.copy()
            _apply_main_effects(_collect_family_rows(score, node, parents), associations, trends)
            for index, parent in enumerate(parents):
                if not _has_comparable_rows(score.dataset, (parent, node)):
                    associations[index] = measured[index]
                    trends[index] = _classify_from_moments(tester, parent, node, parents)
        effects += map(_build_edge_effect, trends, associations, strict=True)
    return effects


def compute_shared_variances(score: LocalScore, dag: Dag) -> dict[Arc, float]:
    """Return each arc's marginal R², which unlike its strength depends on no orientation."""
    tester = IndependenceTester(score.dataset)
    estimates = {arc: tester.measure_association(*arc, ()).estimate for arc in list_arcs(dag)}
    return {arc: 0.0 if math.isnan(value) else value**2 for arc, value in estimates.items()}


def _has_comparable_rows(dataset: Dataset, arc: Arc) -> bool:
    """Whether `row_subsample` holds both ends of `arc` as they were scored.

    For dependent rows it holds residuals, but raw categories and raw group-level variables.
    """
    is_categorical = dataset.is_typed and any(dataset.schema.levels[node] for node in arc)
    return dataset.adjusted is None or (dataset.group_level.isdisjoint(arc) and not is_categorical)


def _classify_from_moments(
    tester: IndependenceTester, parent: int, node: int, parents: Parents
) -> str:
    """Name an edge's trend from the moments on which it was scored."""
    given, types = tuple(v for v in parents if v != parent), tester.dataset.schema.types
    if "nominal" in (types[parent], types[node]):
        return "by level"
    total = tester.measure_association(parent, node, given).estimate ** 2
    main = tester.measure_association(parent, node, given, mean_only=True).estimate ** 2
    if main < MIN_MAIN_EFFECT_SHARE * total:
        return "no main effect"
    monotone = tester.measure_monotone_association(parent, node, given).estimate
    return format_sign(monotone) if monotone**2 >= MIN_MONOTONE_SHARE * main else "non-monotonic"


def _apply_main_effects(
    family: FamilyRows, associations: list[Association], trends: list[str | None]
) -> None:
    """Update `trends`, and any linear association that misses a curve, from an additive model."""
    types = [variable.type for variable in family.variables]
    if len(family.rows) < len(types) + 2:
        return
    for index, effect in enumerate(fit_main_effects(family.rows, types)):
        association, information = associations[index], effect.residual_dof - effect.dof - 1
        if "nominal" in (types[0], types[index + 1]):
            trends[index] = "by level"
        elif effect.r_squared < MIN_MAIN_EFFECT_SHARE * association.estimate**2:
            trends[index] = "no main effect"
        else:
            trends[index] = effect.trend
        if association.sign and effect.dof > 1 and information > 0:
            z = math.atanh(min(math.sqrt(effect.r_squared), MAX_CORRELATION))
            associations[index] = Association(
                information * z**2, effect.dof, len(family.rows), information
            )


def _build_edge_effect(trend: str | None, association: Association) -> EdgeEffect:
    sign = association.sign or 1
    low, high = sorted(sign * bound for bound in association.compute_interval(CREDIBLE_LEVEL))
    strength = abs(association.estimate)
    return EdgeEffect(None if math.isnan(strength) else trend, strength, max(low, 0.0), high)


def compute_effect_curve(score: LocalScore, dag: Dag, arc: Arc) -> EffectCurve | None:
    """Return the child's mean against the parent, or None without a fit or comparable rows."""
    parent, node = arc
    index = dag[node].index(parent)
    rows, variables = _collect_family_rows(score, node, dag[node])
    fit = score.fit(node, dag[node]) if _is_linear(score) else None
    is_continuous = variables[0].type == variables[index + 1].type == "continuous"
    if fit is None or fit.line is None or (len(rows) and not is_continuous):
        if not _has_comparable_rows(score.dataset, arc):
            return None
        return estimate_curve(rows, variables, index, CREDIBLE_LEVEL)
    line, sample = fit.line, score.dataset.samples[score.sample_indices[node]]
    center = sample.means[parent]
    if len(rows):
        bounds = np.quantile(rows[:, index + 1], [0.025, 0.975])
    else:
        bounds = center + sample.sds[parent] * np.array([-2, 2])
    points = np.linspace(bounds[0], bounds[1], POINT_COUNT)
    means = line.intercept + line.slopes @ sample.means[list(dag[node])]
    means = means + line.slopes[index] * (points - center)
    variances = line.scale[index, index] * (points - center) ** 2 + line.error_sd**2 / sample.n
    margins = compute_t_quantile(line.dof, CREDIBLE_LEVEL) * np.sqrt(variances)
    band = np.array([means, means - margins, means + margins])
    return EffectCurve(variables[index + 1], variables[0], points, {None: band})


def _is_linear(score: LocalScore) -> bool:
    """Whether the prior is linear in the columns, or the data are a summary."""
    sample = score.dataset.samples[0]
    if sample.block_offsets is not None or any(sample.levels):
        return False
    return score.traits.gaussian_errors or not len(score.dataset.row_subsample)


def _collect_family_rows(score: LocalScore, node: int, parents: Parents) -> FamilyRows:
    dataset, family = score.dataset, [node, *parents]
    rows = dataset.row_subsample[:, family]
    rows = rows[~(np.isnan(rows).any(axis=1) | dataset.target_subsample[:, node])]
    variables = []
    for column, index in enumerate(family):
        label, entry = get_variable_label(score, index), dataset.schema.variables[index]
        if dataset.is_typed:
            variables.append(Variable(label, entry.type, entry.levels))
        elif entry.type in ("binary", "nominal"):
            Schema((label,), (entry,)).encode_rows(rows[:, column : column + 1])
            variables.append(Variable(label, entry.type, entry.levels))
        else:  # The prior scores an ordinal variable as numbers.
            variables.append(Variable(label, "continuous", ()))
    return FamilyRows(rows, variables)
