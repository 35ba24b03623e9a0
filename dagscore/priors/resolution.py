"""Resolution of priors that depend on the table, and the view of the data that they need."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dagscore.data.checks import check_overflow, check_row_count
from dagscore.data.columns import Exclusion
from dagscore.data.dataset import check_variables
from dagscore.data.design.design import Design
from dagscore.data.design.detection import DesignDetector
from dagscore.data.design.samples import build_resolve_samples
from dagscore.data.group_labels import declare_group_labels
from dagscore.data.levels import build_level_limit_error
from dagscore.data.sample import Sample
from dagscore.data.scan import Scan, scan_tables
from dagscore.data.statistics import RowAccumulator
from dagscore.data.summary import Summary
from dagscore.data.table import Table
from dagscore.data.view import DataView, Embedding
from dagscore.errors import InputError, PluginError, format_names
from dagscore.io.limits import MAX_EMBEDDED_COLUMNS, check_limit
from dagscore.names import Floats, Name
from dagscore.priors.capabilities import SupportsEmbedding, SupportsResolve
from dagscore.priors.interface import Prior, Resolution

MAX_RESOLUTION_DEPTH = 10


class ResolvedPriors(NamedTuple):
    """The priors to bind, in the order given, and the argument of `DatasetBuilder`."""

    priors: tuple[Prior, ...]
    view: DataView


def resolve_priors(
    priors: Sequence[Prior],
    batches: Sequence[Table | Summary],
    names: Sequence[Name] | None = None,
    *,
    max_rows: int | None = None,
    masks_outliers: bool = False,
) -> ResolvedPriors:
    """Resolve each prior on the variables `names`, in the first `max_rows` rows of `batches`.

    This also fixes the design, by tests on the first rows. Priors with no `resolve`,
    `variable_types` or `masks_outliers` cost no pass over all rows.
    """
    traits = [prior.declared() for prior in priors]
    has_resolve = any(isinstance(prior, SupportsResolve) for prior in priors)
    accepted_types = [each.variable_types for each in traits if each.variable_types is not None]
    masks_outliers = masks_outliers or all(each.masks_outliers for each in traits)
    prefers_categories = any("continuous" not in types for types in accepted_types)
    tables = [batch for batch in batches if isinstance(batch, Table)]
    has_rows = len(tables) == len(batches)

    def scan_variables(tables: Sequence[Table]) -> Scan | None:
        if not (has_rows and (has_resolve or accepted_types or masks_outliers)):
            return None
        scanned = names
        if not (has_resolve or accepted_types):
            scanned = tables[0].resolve_names(tables[0].names if names is None else names)
        scan = scan_tables(
            tables,
            scanned,
            max_rows=max_rows,
            prefers_categories=prefers_categories,
            masks_outliers=masks_outliers,
        )
        check_variables(tables[0], scan.schema.names, scan.exclusions)
        for name, reason in scan.exclusions.items():
            if reason == Exclusion.TOO_MANY_LEVELS and prefers_categories:
                raise build_level_limit_error(name)
        return scan

    scan = scan_variables(tables)
    is_typed_request = names is not None and (has_resolve or accepted_types)
    if scan and is_typed_request and (labeled := declare_group_labels(tables, scan)):
        tables, scan = labeled, scan_variables(labeled)
    detector = DesignDetector(tables, names, scan, max_rows) if has_rows else None
    design = detector.detect_design() if detector else Design()
    if scan and design.excludes_any(scan.scanned_names):
        scan = scan_variables([design.exclude_columns(table) for table in tables])
    notes: list[str] = []
    resolved = list(priors)
    if has_resolve:
        samples = [_build_scan_sample(scan) if scan else _build_summary_sample(batches, names)]
        if scan and detector and design.is_dependent:
            samples = build_resolve_samples(samples[0], scan, detector, design)
        # A second sample holds the values that an embedding gets, if those differ from the first.
        for sample in samples:
            notes = []
            resolved = [resolve_on_sample(prior, sample, notes) for prior in priors]
            if not any(map(_has_embedding, resolved)):
                break
    view = replace(_build_view(resolved, scan), notes=tuple(dict.fromkeys(notes)), design=design)
    return ResolvedPriors(tuple(resolved), view)


def _build_scan_sample(scan: Scan) -> Sample:
    check_row_count(len(scan.rows))
    sample = scan.build_sample()
    check_overflow(sample.names, sample.sds)
    return sample


def _build_summary_sample(
    batches: Sequence[Table | Summary], names: Sequence[Name] | None
) -> Sample:
    summary = next(batch for batch in batches if isinstance(batch, Summary))
    names = summary.resolve_names(batches[0].names if names is None else names)
    check_variables(summary, names)
    moments, has_units = summary.build_moments(names), summary.means is not None
    return Sample(
        names, moments.n, moments.means, moments.sds, moments.correlation, None, has_units
    )


def resolve_on_sample(prior: Prior, sample: Sample, reasons: list[str]) -> Prior:
    """Call `resolve` until the prior is final, and append the reasons that it gives."""
    for _ in range(MAX_RESOLUTION_DEPTH):
        if not isinstance(prior, SupportsResolve):
            return prior
        with _wrap_plugin_errors(prior.name, "resolve"):
            result = prior.resolve(sample)
            resolved, reason = result if isinstance(result, Resolution) else (result, "")
            if not isinstance(resolved, Prior):
                raise TypeError(f"it must return a Prior or a Resolution; got {result!r:.60}")
        reasons += [reason] if reason else []
        if resolved is prior:
            return resolved
        prior = resolved
    raise PluginError(
        f"`resolve` of the prior {prior.name!r} still returns a new prior after "
        f"{MAX_RESOLUTION_DEPTH} calls. A resolved prior must return itself."
    )


def _build_view(priors: Sequence[Prior], scan: Scan | None) -> DataView:
    first, traits = priors[0], [prior.declared() for prior in priors]
    embedded = [prior for prior in priors if _has_embedding(prior)]
    accepted_types = [each.variable_types for each in traits if each.variable_types is not None]
    has_categories = scan is not None and any(scan.schema.levels)
    if (embedded and len(priors) > 1) or (has_categories and 0 < len(accepted_types) < len(priors)):
        raise InputError(
            f"The priors {format_names(prior.name for prior in priors)} score different "
            "representations of the data, so their evidence is not comparable. Use one prior."
        )
    view = DataView(
        needs_rows=any(each.needs_rows for each in traits),
        accepts_weights=all(each.accepts_weights for each in traits),
        accepts_missing=all(each.accepts_missing for each in traits),
        variable_types=frozenset.intersection(*map(frozenset, accepted_types))
        if accepted_types
        else None,
        scan=scan,
        prior_name=first.name,
    )
    if scan is None:
        if embedded or any("continuous" not in types for types in accepted_types):
            raise RowAccumulator.build_summary_error()
        return view
    if view.variable_types is not None:
        scan.schema.check_types(view.variable_types, first.name)
        scan.check_collinearity()
    if not (embedded and isinstance(first, SupportsEmbedding)):
        return view
    sizes = first.block_sizes
    if view.variable_types is None or len(sizes) != len(scan.schema.names) or min(sizes) < 1:
        raise PluginError(
            f"The prior {first.name!r} defines `embed`, so it must declare `variable_types`, and "
            f"`block_sizes` must be {len(scan.schema.names)} positive integers; got {sizes!r:.60}."
        )
    check_limit(sum(sizes), MAX_EMBEDDED_COLUMNS, "Embedded columns", "Choose fewer `columns`.")
    embed_rows = partial(_embed_rows, first, first.name, sum(sizes))
    return replace(view, embedding=Embedding(embed_rows, np.cumsum([0, *sizes])))


def _has_embedding(prior: Prior) -> bool:
    return (
        isinstance(prior, SupportsEmbedding)
        and bool(prior.block_sizes)
        and not prior.declared().needs_rows
    )


def _embed_rows(prior: SupportsEmbedding, name: str, column_count: int, rows: Floats) -> Floats:
    with _wrap_plugin_errors(name, "embed"):
        embedded = np.asarray(prior.embed(np.array(rows, order="F")), np.float64)
        if embedded.shape != (len(rows), column_count):
            raise ValueError(f"expected shape {(len(rows), column_count)}; got {embedded.shape}")
    return embedded


@contextmanager
def _wrap_plugin_errors(prior_name: str, method: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise PluginError(f"The prior {prior_name!r} failed in `{method}`: {error!r}.") from error
