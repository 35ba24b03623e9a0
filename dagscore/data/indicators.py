"""Indicator columns in place of categorical covariates, for a prior that takes only numbers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from dagscore.data.columns import select_columns
from dagscore.data.labels import LabelEncoder
from dagscore.data.scan import scan_tables
from dagscore.data.table import Table
from dagscore.io.cells import NumberFormat
from dagscore.io.limits import MAX_INDICATOR_COLUMNS, check_limit
from dagscore.names import Name


def expand_covariates(
    table: Table, covariates: Sequence[Name], others: Sequence[Name]
) -> tuple[Table, list[Name]]:
    """Add a 0/1 column for each level of each text or nominal covariate, except its first.

    Only levels that occur in rows with all of `covariates` and `others` count. Return the new
    table, and `covariates` with each such name replaced by those of its indicators.
    """
    names = table.resolve_names([*covariates, *others], is_typed=True)
    metadata = table.build_metadata(names[: len(covariates)], is_typed=True)
    if not any(each.is_category or each.value_labels for each in metadata.values()):
        return table, list(covariates)
    scan = scan_tables([table], names)
    complete = scan.rows[~np.isnan(scan.rows).any(axis=1)]
    parsers: list[Callable[[pd.DataFrame], pd.DataFrame]] = []
    expanded: list[Name] = []
    added: list[str] = []
    for k, name in enumerate(metadata):
        variable, j = scan.schema.variables[k], table.columns.indices[name]
        levels = dict(zip(variable.values, variable.levels, strict=True))
        used = [value for value in levels if value in complete[:, k]][1:]
        is_coded = j in table.columns.binary_covariates and variable.type == "binary"
        if is_coded or not (metadata[name].is_text or variable.type == "nominal"):
            expanded.append(name)
            continue
        indicator_names = [f"{name}={levels[value]}" for value in used]
        added += indicator_names
        expanded += indicator_names
        encoder = scan.collector.encoders.get(name)
        parsers.append(partial(_parse_indicators, j, used, encoder, table.rows.number_format))
    check_limit(len(added), MAX_INDICATOR_COLUMNS, "Indicators for `given`", "Merge some levels.")
    if not parsers:
        return table, expanded

    def append_indicators(chunk: pd.DataFrame) -> pd.DataFrame:
        return pd.concat([chunk, *(parse(chunk) for parse in parsers)], axis=1)

    def iter_chunks() -> Iterator[pd.DataFrame]:
        return map(append_indicators, table.rows.iter_chunks())

    rows = replace(
        table.rows,
        header=(*table.rows.header, *added),
        head=append_indicators(table.rows.head),
        stream=iter_chunks if table.rows.stream else None,
    )
    options = table.options
    update = {
        "columns": (*options.columns, *added) if options.columns else (),
        "exogenous": (*options.exogenous, *added),
    }
    options = options.model_copy(update=update)
    columns = select_columns(rows, options)
    # The covariates are in use, so the notes must not list them as excluded.
    replaced = {table.columns.indices[name] for name in metadata if name not in expanded}
    columns = replace(
        columns,
        candidates=[j for j in columns.candidates if j not in replaced],
        exclusions={j: reason for j, reason in columns.exclusions.items() if j not in replaced},
    )
    return Table(rows, columns, options, table.interventions), expanded


def _parse_indicators(
    j: int,
    level_values: list[float],
    encoder: LabelEncoder | None,
    number_format: NumberFormat,
    chunk: pd.DataFrame,
) -> pd.DataFrame:
    cells = chunk.iloc[:, j]
    if encoder:
        values = encoder.encode_column(cells, number_format)[:, None]
    else:
        values = number_format.parse_column(cells)[0][:, None]
    return pd.DataFrame(np.where(np.isnan(values), np.nan, values == level_values), chunk.index)
