"""Estimation of an effect in one graph or in a posterior, and the assembly of its result."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dagscore.data.dataset import build_dataset
from dagscore.data.sample import Sample
from dagscore.data.summary import Summary
from dagscore.data.table import Table
from dagscore.effects.averaging import count_fits
from dagscore.effects.estimator import (
    PER_UNIT,
    Adjusted,
    estimate_adjusted_effect,
    list_contrasts,
)
from dagscore.effects.identification import (
    Identification,
    describe_unmeasured,
    find_disturbing_targets,
    identify_effects,
    mark_unmeasured,
)
from dagscore.effects.linear import estimate_linear_effect
from dagscore.effects.observations import Observations, read_observations
from dagscore.effects.overlap import describe_overlap
from dagscore.effects.regression import Estimate
from dagscore.errors import InputError, format_names
from dagscore.graphs.causal import CausalGraph
from dagscore.names import Bools, Name, NameIndex
from dagscore.results.base import format_percent
from dagscore.results.effect import Effect, SetOrigin
from dagscore.results.posterior import Posterior

CITATIONS = (
    "Robins (1986). A new approach to causal inference in mortality studies with a sustained "
    "exposure period. Mathematical Modelling 7.",
    "van der Zander, Liśkiewicz and Textor (2019). Separators and adjustment sets in causal "
    "graphs. Artificial Intelligence 270.",
)
ZERO = Estimate(0.0, 0.0, 1.0)


def estimate_in_graph(
    source: Table | Summary,
    graph: CausalGraph,
    exposure: Name,
    outcome: Name,
    *,
    allowed: Bools | None,
    requested: Collection[Name],
    level: float,
    seed: int,
) -> Effect:
    """Estimate each effect that `graph` allows. Variables that `source` lacks count as latent.

    `allowed` is None for a stated graph, and the mask of legal edges for a learned one.
    """
    index = NameIndex(graph.names, "the graph")
    x, y = index[exposure], index[outcome]
    graph, absent = mark_unmeasured(graph, source.usable_names, (x, y))
    notes = describe_unmeasured(absent)
    effects = identify_effects(graph, x, y, allowed, [index[name] for name in requested])
    origin: SetOrigin = "requested" if requested else "minimal" if allowed is None else "learned"
    needed = {x, y}.union(*(effect.covariates or () for effect in effects))
    # The causes of these variables may predict which of their values are missing.
    predictors = {parent for node in needed for parent in graph.dag[node]} - graph.latents
    targets = set[int]()
    if isinstance(source, Table) and source.interventions:
        targets = find_disturbing_targets(graph, x, y) - graph.latents
    nodes = [x, y, *sorted((needed | predictors | targets) - {x, y})]
    data = _read_data(source, [graph.names[node] for node in nodes], seed)
    available_count = _count_rows(data)
    if isinstance(data, Observations):
        notes += data.notes
        data = data.exclude_targets([nodes.index(node) for node in targets])
        if any(effect.covariates is None for effect in effects) and data.is_target[:, 0].any():
            data, origin = data.select_rows(data.is_target[:, 0]), "randomized"
            effects = [Identification(frozenset(), "", False, True)]
        if data.row_count < available_count:
            notes.append(_describe_interventions(available_count - data.row_count, origin))

    rows, fits = [], []
    for effect in effects:
        if effect.covariates is None:
            raise InputError(
                f"No set of measured variables identifies the effect of {str(exposure)!r} on "
                f"{str(outcome)!r} by adjustment: `graph` has a confounding path that none can "
                f"block. Unmeasured: {format_names(graph.names[j] for j in sorted(graph.latents))}."
            )
        columns = [nodes.index(node) for node in effect.covariates]
        shared = {"adjustment_set": frozenset(data.names[j] for j in columns)}
        orientation = {"orientation": effect.orientation} if len(effects) > 1 else {}
        for view in _list_views(data):
            unadjusted = _estimate_effect(view, [])
            fit = unadjusted._replace(estimates=[ZERO] * len(unadjusted.estimates))
            if not effect.is_zero:
                fits.append(fit := _estimate_effect(view, columns))
            summaries = [(e.value, e.se, *e.compute_interval(level)) for e in fit.estimates]
            built = _build_rows(view, summaries, unadjusted, fit.row_count)
            rows += [orientation | row | shared for row in built]
        if isinstance(data, Observations):
            notes += describe_overlap(data, 0, columns)
    if all(effect.is_zero for effect in effects):
        notes.append(f"In the graph, {outcome} causes {exposure}, so the effect is exactly 0.")
    elif not any(effect.has_path for effect in effects):
        notes.append(
            f"The graph has no directed path from {exposure} to {outcome}, so it implies an effect "
            "of 0. The estimate allows for a path that the graph omits."
        )
    return _build_effect(data, rows, fits, level, available_count, origin, notes)


def estimate_in_posterior(
    source: Table | Summary, posterior: Posterior, exposure: Name, outcome: Name, level: float
) -> Effect:
    """Average the effect in `source` over the graphs that `posterior` drew."""
    effects, names = posterior.total_effects, posterior.names
    x, y = names.index(exposure), names.index(outcome)
    data = _read_data(source, names, effects.orders.seed)
    [drawn] = effects.orders.iter_sets(x, [y])
    counts = Counter(tuple(np.flatnonzero(mask)) for mask in drawn.sets[drawn.is_possible])
    modal_set = frozenset(names[j] for j in counts.most_common(1)[0][0]) if counts else frozenset()
    rows, all_fits = [], []
    for view in _list_views(data, x):
        if isinstance(view, Sample):
            averages, fits = [effects.average_moments(view, x, y, drawn, level)], list[Adjusted]()
        else:
            max_fits = count_fits(len(view.values), 1)
            averages, fits = effects.average_rows(view, x, y, drawn, level, max_fits)
        summaries = [(each.effect, each.sd, each.low, each.high) for each in averages]
        row_count = max((fit.row_count for fit in fits), default=_count_rows(view))
        built = _build_rows(view, summaries, _estimate_effect(view, [], x, y), row_count, x, y)
        rows += [row | {"adjustment_set": modal_set} for row in built]
        all_fits += fits
    notes = [
        *([] if posterior.converged else ["The posterior has not converged. Do not rely on this."]),
        "The probability of a directed path is "
        f"{format_percent(effects.averages.ancestors.probability[x, y])}. Adjustment sets drawn: "
        f"{len(counts):,}, of which the table shows the most frequent.",
        *(data.notes if isinstance(data, Observations) else ()),
    ]
    if zero_share := 1 - float(drawn.is_possible.mean()):
        notes.append(
            f"The effect is exactly 0 in {format_percent(zero_share)} of the draws, where the "
            "causal order or the knowledge rules it out."
        )
    return _build_effect(data, rows, all_fits, level, _count_rows(data), "posterior", notes, x, y)


def _read_data(source: Table | Summary, names: Sequence[Name], seed: int) -> Observations | Sample:
    if isinstance(source, Summary):
        return build_dataset(source, names).samples[0]
    return read_observations(source, names, seed)


def _count_rows(data: Observations | Sample) -> int:
    return data.n if isinstance(data, Sample) else data.row_count


def _list_views(data: Observations | Sample, exposure: int = 0) -> list[Observations | Sample]:
    """An exposure with few distinct numbers gets a slope, and then contrasts too."""
    if (
        isinstance(data, Observations)
        and data.types[exposure] == "ordinal"
        and not data.levels[exposure]
    ):
        return [data, data.convert_to_categories(exposure)]
    return [data]


def _estimate_effect(
    data: Observations | Sample, covariates: list[int], exposure: int = 0, outcome: int = 1
) -> Adjusted:
    if isinstance(data, Sample):
        return Adjusted([estimate_linear_effect(data, exposure, outcome, covariates)], data.n)
    return estimate_adjusted_effect(data, exposure, outcome, covariates, range(len(data.names)))


def _build_rows(
    data: Observations | Sample,
    summaries: Sequence[tuple[float, ...]],
    unadjusted: Adjusted,
    row_count: int,
    exposure: int = 0,
    outcome: int = 1,
) -> list[dict[str, Any]]:
    labels = [PER_UNIT] if isinstance(data, Sample) else list_contrasts(data, exposure, outcome)
    keys = ("contrast", "estimate", "se", "low", "high", "unadjusted", "n")
    return [
        dict(zip(keys, (label, *summary, association.value, row_count), strict=True))
        for label, summary, association in zip(labels, summaries, unadjusted.estimates, strict=True)
    ]


def _describe_interventions(dropped_count: int, origin: SetOrigin) -> str:
    reason = "an intervention set the outcome or another of its causes"
    if origin == "randomized":
        reason += ", or the exposure was not set and is confounded"
    return f"Dropped {dropped_count:,} rows in which {reason}."


def _build_effect(
    data: Observations | Sample,
    rows: list[dict[str, Any]],
    fits: Sequence[Adjusted],
    level: float,
    row_count: int,
    origin: SetOrigin,
    notes: list[str],
    exposure: int = 0,
    outcome: int = 1,
) -> Effect:
    table = pd.DataFrame(rows)
    is_extended = any(fit.is_extended for fit in fits)
    is_reweighted = any(fit.is_reweighted for fit in fits)
    if (incomplete_count := _count_rows(data) - table["n"].min()) and origin != "posterior":
        notes.append(
            f"{incomplete_count:,} rows have a missing value that the regression needs. "
            + (
                "The complete rows are weighted to represent them."
                if is_reweighted
                else "No observed variable predicts that, so the complete rows count equally."
            )
        )
    if is_extended:
        notes.append("The effect varies with the exposure or the covariates; this is its average.")
    if table["estimate"].isna().any():
        notes.append("A level with fewer than 2 usable rows has no estimate.")
    if isinstance(data, Sample) and not data.has_units:
        notes.append("The summary has no sds, so the effect is in standard deviations.")
    return Effect(
        exposure=data.names[exposure],
        outcome=data.names[outcome],
        table=table,
        level=level,
        n=row_count,
        set_origin=origin,
        exposure_levels=data.levels[exposure],
        outcome_levels=data.levels[outcome],
        is_linear=isinstance(data, Sample),
        is_extended=is_extended,
        is_reweighted=is_reweighted,
        is_clustered=isinstance(data, Observations) and data.clusters is not None,
        types=dict(zip(data.names, data.types, strict=True)),
        notes=tuple(dict.fromkeys(notes)),
        citations=CITATIONS,
    )
