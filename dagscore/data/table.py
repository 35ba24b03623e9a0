"""`read`, and the `Table` that it returns for rows of data."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dagscore.config import validate_config
from dagscore.data.block import Block, reindex_targets
from dagscore.data.columns import ColumnSelection, Exclusion, build_exclusion_error, select_columns
from dagscore.data.contingency import detect_count_column
from dagscore.data.interventions import InterventionParser
from dagscore.data.labels import LabelEncoder
from dagscore.data.levels import ColumnMetadata, build_column_metadata
from dagscore.data.sample import VariableType
from dagscore.data.summary import Summary, parse_summary
from dagscore.errors import InputError, format_names
from dagscore.io.cells import describe_ambiguous_number, is_number, is_real_dtype, to_text
from dagscore.io.correlation_tables import (
    MAX_EXTRA_LINES,
    check_lines_are_data,
    check_rows_are_data,
)
from dagscore.io.formats import open_file
from dagscore.io.limits import MAX_TOTAL_WEIGHT, MAX_VARIABLES, check_limit
from dagscore.io.options import ReadOptions
from dagscore.io.rows import CellGrid, Rows
from dagscore.io.tetrad import infer_tetrad_options
from dagscore.names import Floats, Name

type Levels = dict[str, list[str]]
"""The levels of each binary text column, in the order of their codes."""

_DEFAULT_OPTIONS = ReadOptions()


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Rows of data with their read options. A column's cells are validated when it is used."""

    rows: Rows
    columns: ColumnSelection
    options: ReadOptions
    interventions: InterventionParser | None = None

    @property
    def source(self) -> str:
        """The file name, as messages show it."""
        return self.rows.source

    @property
    def names(self) -> tuple[Name, ...]:
        """The numeric columns, which are the variables of a prior without `variable_types`."""
        return self.columns.list_variables(is_typed=False)

    @property
    def usable_names(self) -> tuple[Name, ...]:
        """The numeric columns, and the text columns that may be categories."""
        return self.columns.list_variables(is_typed=True)

    @cached_property
    def types(self) -> dict[Name, VariableType]:
        """The type of each variable. The first use reads all rows."""
        from dagscore.data.scan import scan_tables

        return scan_tables([self]).schema.to_dict()

    @property
    def exogenous(self) -> tuple[Name, ...]:
        """The covariates that no variable may cause."""
        return self.resolve_names(self.options.exogenous)

    @property
    def notes(self) -> tuple[str, ...]:
        """Which lines and columns were excluded, and why."""
        return self.build_notes()

    def build_notes(self, scanned: Mapping[Name, Exclusion] | None = None) -> tuple[str, ...]:
        """Return `notes`, or their form for a typed prior whose scan excluded `scanned`."""
        intervention_notes = self.interventions.notes if self.interventions else ()
        return (*self.rows.notes, *self.columns.describe_exclusions(scanned), *intervention_notes)

    def resolve_names(self, names: Sequence[Name], is_typed: bool = False) -> tuple[Name, ...]:
        """Return the table's labels for `names`. Unknown and excluded columns are rejected."""
        columns = [self.columns.indices[name] for name in names]
        exclusions = self.columns.get_exclusions(is_typed)
        for j in columns:
            reason = exclusions.get(j)
            if reason and reason != Exclusion.EMPTY:
                raise build_exclusion_error(self.columns.names[j], reason, self.source)
        return tuple(self.columns.names[j] for j in columns)

    def find_transformed_columns(
        self, option: str, names: Sequence[Name], is_typed: bool = False
    ) -> list[int]:
        """Return the indices in `names` to which `option`, "log" or "rank_normal", applies."""
        value, options = getattr(self.options, option), self.options
        if not value:
            return []
        columns = self.columns
        return [
            k
            for k, name in enumerate(names)
            if (str(name) not in options.exogenous if value is True else str(name) in value)
            and options.types.get(str(name), "continuous") == "continuous"
            and not (is_typed and columns.indices[name] in columns.text_columns)
        ]

    def build_metadata(
        self, names: Sequence[Name], is_typed: bool = False
    ) -> dict[Name, ColumnMetadata]:
        """Collect what the options, the dtypes and the file's labels state about `names`."""
        transformed = {
            k
            for option in ("log", "rank_normal")
            for k in self.find_transformed_columns(option, names, is_typed)
        }
        dtypes, result = self.rows.head.dtypes.tolist(), {}
        for k, name in enumerate(names):
            j = self.columns.indices[name]
            is_text = j in self.columns.text_columns
            if k in transformed or (is_text and not is_typed):
                result[name] = ColumnMetadata("continuous")
            else:
                declared = self.options.types.get(str(name))
                result[name] = build_column_metadata(self.rows, j, dtypes[j], declared, is_text)
        return result

    def has_mostly_distinct_cells(self, name: Name) -> bool:
        cells = self.rows.sample_column(self.columns.indices[name])
        return 2 * len(self.rows.number_format.factorize_cells(cells)[1]) > len(cells)

    def iter_blocks(
        self,
        names: Sequence[Name],
        levels: Levels,
        encoders: Mapping[Name, LabelEncoder] | None = None,
    ) -> Iterator[Block]:
        """Yield the validated values of `names` in chunks, without the rows of weight 0.

        New labels are added to `encoders` under a prior with `variable_types`, else to `levels`.
        """
        columns = [self.columns.indices[name] for name in names]
        log_indices = self.find_transformed_columns("log", names, encoders is not None)
        column_encoders = {
            j: encoders[name]
            for j, name in zip(columns, names, strict=True)
            if encoders and name in encoders
        }
        total_weight = 0
        for chunk in self.rows.iter_chunks():
            values = self._parse_chunk(chunk, columns, levels, column_encoders)
            if log_indices:
                values = self._apply_log(chunk, values, names, log_indices)
            block = Block(values)
            if self.interventions:
                regimes, targets = self.interventions.parse_regimes(chunk)
                block = Block(values, regimes, reindex_targets(targets, columns))
            if self.options.weights is not None:
                weights = self.parse_weights(chunk)
                total_weight += int(weights.sum())
                hint = "Frequency weights count observations; check the column."
                check_limit(total_weight, MAX_TOTAL_WEIGHT, "The sum of `weights`", hint)
                block = block._replace(weights=weights.astype(np.int64)).select_rows(weights > 0)
            yield block

    def batches(self, size: int) -> Iterator[Table]:
        """Yield consecutive tables of `size` rows with the same options; the last may be short."""
        if not isinstance(size, int | np.integer) or size < 1:
            raise InputError(f"The batch size must be an integer of at least 1; got {size!r}.")
        return (
            replace(self, rows=replace(self.rows, head=chunk, stream=None))
            for chunk in _resize_chunks(self.rows.iter_chunks(), size)
        )

    def __repr__(self) -> str:
        title = f"Table of {self.source}, with variables {format_names(self.usable_names)}."
        return "\n".join([title, *self.build_notes({})])

    def _parse_chunk(
        self,
        chunk: pd.DataFrame,
        columns: list[int],
        levels: Levels,
        encoders: dict[int, LabelEncoder],
    ) -> Floats:
        dtypes = chunk.dtypes.tolist()
        needs_recoding = (
            self.rows.number_format.missing_codes
            or encoders
            or self.columns.binary_covariates.intersection(columns)
        )
        if not needs_recoding and all(is_real_dtype(dtypes[j]) for j in columns):
            selected = chunk if columns == list(range(len(dtypes))) else chunk.iloc[:, columns]
            values = selected.to_numpy(np.float64)
        else:
            values = np.empty((len(chunk), len(columns)), order="F")
            for k, j in enumerate(columns):
                values[:, k] = (
                    encoders[j].encode_column(chunk.iloc[:, j], self.rows.number_format)
                    if j in encoders
                    else self._parse_column(chunk, j, levels)
                )
        if np.isinf(values).any():
            row, k = np.argwhere(np.isinf(values))[0]
            message = "the value is infinite. Correct it, or leave the cell empty if it is unknown."
            raise self.rows.build_error(chunk, row, self.columns.names[columns[k]], message)
        return values

    def _parse_column(self, chunk: pd.DataFrame, j: int, levels: Levels) -> Floats:
        cells, name = chunk.iloc[:, j], self.columns.names[j]
        if j in self.columns.binary_covariates:
            return self._encode_binary(chunk, j, levels.setdefault(str(name), []))
        values, is_invalid = self.rows.number_format.parse_column(cells)
        if not is_invalid.any():
            return values
        row = int(is_invalid.argmax())
        text = to_text(cells.iloc[row])
        if is_number(text):
            raise self.rows.build_error(chunk, row, name, describe_ambiguous_number(text))
        message = (
            f"{text[:60]!r} is not a number. Correct it, list it in `missing`, declare the "
            "column's categories in `types`, or list the column in `exclude`."
        )
        raise self.rows.build_error(chunk, row, name, message)

    def parse_weights(self, chunk: pd.DataFrame) -> Floats:
        j = self.columns.indices[self.options.weights]
        weights = self._parse_column(chunk, j, {})
        is_count = np.isfinite(weights) & (weights >= 0) & (weights == np.round(weights))
        for row in np.flatnonzero(~is_count).tolist():
            message = (
                f"`weights` must be frequencies, which are non-negative integers; got "
                f"{weights[row]:g}. Sampling weights are not supported."
            )
            raise self.rows.build_error(chunk, row, self.columns.names[j], message)
        return weights

    def _encode_binary(self, chunk: pd.DataFrame, j: int, levels: list[str]) -> Floats:
        codes, uniques = self.rows.number_format.factorize_column(chunk.iloc[:, j])
        seen = dict.fromkeys([*levels, *(cell for cell in uniques if cell is not None)])
        if len(seen) > 2:
            message = (
                f"a text covariate must have two levels; got {format_names(seen, 6)}. Correct the "
                "spelling, or add a 0/1 indicator column for each further level."
            )
            row = int(np.argmax(codes == uniques.index(list(seen)[2])))
            raise self.rows.build_error(chunk, row, self.columns.names[j], message)
        levels += sorted(seen.keys() - levels)
        encoded = [np.nan if cell is None else levels.index(cell) for cell in uniques]
        return np.array(encoded, np.float64)[codes]

    def _apply_log(
        self, chunk: pd.DataFrame, values: Floats, names: Sequence[Name], indices: list[int]
    ) -> Floats:
        for row, k in np.argwhere(values[:, indices] <= 0):
            value = values[row, indices[k]]
            message = f"`log` needs values above 0; got {value:g}. Try `rank_normal`."
            raise self.rows.build_error(chunk, row, names[indices[k]], message)
        values = values.copy()
        values[:, indices] = np.log(values[:, indices])
        return values


def _resize_chunks(chunks: Iterator[pd.DataFrame], size: int) -> Iterator[pd.DataFrame]:
    remainder = None
    for chunk in chunks:
        if remainder is not None and len(remainder):
            chunk = pd.concat([remainder, chunk])
        end = len(chunk) - len(chunk) % size
        yield from (chunk.iloc[start : start + size] for start in range(0, end, size))
        remainder = chunk.iloc[end:]
    if remainder is not None and len(remainder):
        yield remainder


def read(source: str | PathLike[str] | pd.DataFrame | Floats, **options: Any) -> Table | Summary:
    """Read rows of data, or a correlation or covariance table, from a file or a DataFrame.

    Parameters
    ----------
    source
        A DataFrame; a matrix, whose columns are named 0, 1 and so on; or the path of a delimited
        text, xlsx, parquet, SPSS, Stata or Tetrad covariance file, or of a parquet directory.
    **options
        The fields of `ReadOptions`: `columns`, `exclude`, `types`, `weights`, `log`, `rank_normal`,
        `group`, `time`, `max_lag`, `exogenous`, `interventions`, `targets`, `n`, `diagonal` and
        `missing`; and for an ambiguous file `separator`, `decimal`, `thousands`, `header`, `skip`,
        `names`, `encoding`, `sheet` and `hidden`.

    Returns
    -------
    A `Table`, or a `Summary` for a table with a sample size. Every `data` parameter accepts either.

    Examples
    --------
    >>> read("trial.csv", exclude=["site"], log=["income"], exogenous=["sex"])  # doctest: +SKIP
    """
    config = validate_config(ReadOptions, options, "Read options") if options else _DEFAULT_OPTIONS
    reader = _open_source(source, config)
    if not isinstance(reader, Rows) and (
        tetrad_options := infer_tetrad_options(reader.head_lines, config, reader.source)
    ):
        config = validate_config(ReadOptions, options | tetrad_options, reader.source)
    has_labels = isinstance(source, pd.DataFrame) and not isinstance(source.index, pd.RangeIndex)
    if config.n:
        if isinstance(reader, Rows):
            lines = reader.to_lines(has_labels)
        else:
            lines = reader.read_lines(MAX_VARIABLES + MAX_EXTRA_LINES)
        return parse_summary(lines, reader.number_format, config, reader.source)
    if isinstance(reader, Rows):
        rows = reader
    else:
        check_lines_are_data(reader.head_lines[config.skip :], reader.number_format, reader.source)
        rows = reader.read_rows()
    check_rows_are_data(rows, has_labels)
    if count_column := detect_count_column(rows, config):
        config = config.model_copy(update={"weights": count_column})
    columns = select_columns(rows, config)
    if config.interventions is None:
        return Table(rows, columns, config)
    return Table(rows, columns, config, InterventionParser(rows, columns, config))


def _open_source(source: object, options: ReadOptions) -> Rows | CellGrid:
    if isinstance(source, np.ndarray) and source.ndim == 2:
        source = pd.DataFrame(source)
    if isinstance(source, pd.DataFrame):
        template = "the row with index {row}"
        return Rows.from_frame(source, "the data", options, location_template=template)
    if isinstance(source, str | PathLike):
        return open_file(Path(source).expanduser(), options)
    raise InputError(
        f"Data must be a DataFrame, a matrix, a Summary or a path, not {type(source).__name__}."
    )
