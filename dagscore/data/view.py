"""The form in which a prior gets the data, and the conversion of parsed rows to that form."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from dagscore.data.block import Block
from dagscore.data.design.design import Design
from dagscore.data.levels import LevelCollector
from dagscore.data.outliers import OutlierLog
from dagscore.data.sample import Sample, VariableType
from dagscore.data.scan import Scan
from dagscore.data.schema import Schema, Variable
from dagscore.data.statistics import Accumulator, select_accumulator
from dagscore.data.summary import Summary
from dagscore.data.table import Levels, Table
from dagscore.data.typed_statistics import bind_embedded_accumulator, bind_row_accumulator
from dagscore.errors import InputError, format_names
from dagscore.names import Floats, Ints, Name

MAX_UNKNOWN_FRACTION, MIN_UNKNOWN_COUNT = 0.1, 20
"""More cells than both of these, outside the fixed levels, mean that the population changed."""


class Embedding(NamedTuple):
    """A prior's `embed`, and the first embedded column of each variable."""

    embed_rows: Callable[[Floats], Floats]
    block_offsets: Ints


@dataclass(frozen=True, eq=False)
class DataView:
    """What resolved priors need of the data. The default is the moments of the numeric columns.

    Attributes
    ----------
    scan
        The pass over the first batches, which a prior with `variable_types` requires.
    notes
        The reasons that `resolve` gave.
    design
        The dependence among the rows, as declared or detected.
    """

    needs_rows: bool = False
    accepts_missing: bool = False
    accepts_weights: bool = False
    variable_types: frozenset[VariableType] | None = None
    embedding: Embedding | None = None
    scan: Scan | None = None
    prior_name: str = ""
    notes: tuple[str, ...] = ()
    design: Design = field(default_factory=Design)

    @property
    def is_typed(self) -> bool:
        return self.variable_types is not None and self.scan is not None


class ViewReader:
    """Reads the batches of one dataset under one view, and tracks their levels and outliers."""

    def __init__(self, view: DataView, source: Table | Summary, names: tuple[Name, ...]) -> None:
        self.binary_levels: Levels = {}
        self._view, self._names, scan = view, names, view.scan
        if scan and view.is_typed:
            self._collector = deepcopy(scan.collector)
        else:
            metadata = source.build_metadata(names) if isinstance(source, Table) else {}
            self._collector = LevelCollector(metadata, prefers_categories=False)
        # Moments cannot be recoded, so they fix the levels. Stored rows admit new ones.
        self._fixed_schema = scan.schema if scan and view.is_typed and not view.needs_rows else None
        self._fences = scan.get_fences(names) if scan else None
        self._outliers = OutlierLog()
        self._unknown_counts = np.zeros(len(names), np.int64)
        self._row_count = 0

    def select_accumulator(self) -> type[Accumulator]:
        view = self._view
        if view.embedding:
            return bind_embedded_accumulator(view.embedding.block_offsets)
        if view.needs_rows and (view.is_typed or view.accepts_missing or view.accepts_weights):
            return bind_row_accumulator(self._build_sample_schema, view.accepts_missing)
        return select_accumulator(needs_rows=view.needs_rows)

    def iter_blocks(self, table: Table) -> Iterator[Block]:
        """Yield the rows of `table`, with outliers masked, and encoded if the levels are fixed."""
        view, names, scan = self._view, self._names, self._view.scan
        blocks = None
        # Without types, a text covariate has other codes than in the scan.
        if scan and (view.is_typed or scan.collector.encoders.keys().isdisjoint(names)):
            blocks = scan.iter_cached_blocks(table, names)
        is_collected = view.is_typed and scan and (self._fixed_schema or table in scan.caches)
        encoders = self._collector.encoders if view.is_typed else None
        for block in blocks or table.iter_blocks(names, self.binary_levels, encoders):
            values = block.values
            if self._fences and (is_outlier := self._fences.find_outliers(values)).any():
                self._outliers.add_cells(values, is_outlier)
                values = np.where(is_outlier, np.nan, values)
            if not is_collected and self._collector.metadata:
                self._collector.add_block(names, block._replace(values=values))
            if self._fixed_schema and any(self._fixed_schema.levels):
                values = self._encode_rows(self._fixed_schema, values)
            yield block._replace(values=values)

    def build_schema(self) -> Schema:
        """Infer the schema from all rows so far, unless it is fixed."""
        view, names = self._view, self._names
        if self._fixed_schema:
            return self._fixed_schema
        if not self._collector.metadata:
            return Schema(names, (Variable(),) * len(names))
        schema = self._collector.build_schema(names)
        if view.is_typed and view.variable_types is not None:
            schema.check_types(view.variable_types, view.prior_name)
        variables = (
            Variable("binary", tuple(levels), (0.0, 1.0), is_numeric=False)
            if (levels := self.binary_levels.get(str(name)))
            else variable
            for name, variable in zip(names, schema.variables, strict=True)
        )
        return Schema(names, tuple(variables))

    def attach_schema(self, samples: Sequence[Sample]) -> tuple[Sample, ...]:
        """Add the fixed schema, and the location of the blocks, to samples of moments."""
        if (schema := self._fixed_schema) is None:
            return tuple(samples)
        embedding = self._view.embedding
        return tuple(
            replace(
                sample,
                names=schema.names,
                types=schema.types,
                levels=schema.levels,
                is_numeric=schema.is_numeric,
                block_offsets=embedding.block_offsets if embedding else None,
            )
            for sample in samples
        )

    def format_notes(self) -> list[str]:
        names = self._names
        notes = [
            f"{name!r} is coded 0 for {levels[0]!r} and 1 for {levels[1]!r}."
            for name, levels in self.binary_levels.items()
            if len(levels) == 2
        ]
        if (columns := np.flatnonzero(self._unknown_counts)).size:
            notes.append(
                f"Cells with a level that first appeared after the prior was fixed: "
                f"{self._unknown_counts.sum():,} in {format_names(names[j] for j in columns)}. A "
                "new label counts as missing, and a new number as an adjacent level."
            )
        return (
            notes + self._collector.format_notes(names) + self._outliers.format_notes(names, True)
        )

    def _build_sample_schema(self) -> Schema:
        names = self._names
        return (
            self.build_schema()
            if self._view.is_typed
            else Schema(names, (Variable(),) * len(names))
        )

    def _encode_rows(self, schema: Schema, values: Floats) -> Floats:
        values = values.copy(order="F")
        self._unknown_counts += schema.encode_rows(values)
        self._row_count += len(values)
        limit = max(MIN_UNKNOWN_COUNT, MAX_UNKNOWN_FRACTION * self._row_count)
        for j in np.flatnonzero(self._unknown_counts > limit):
            raise InputError(
                f"{self._unknown_counts[j]:,} of {self._row_count:,} rows have a level of "
                f"{str(self._names[j])!r} that was absent when the prior {self._view.prior_name!r} "
                f"was fixed, on {format_names(schema.levels[j], 6)}. Start again with a first "
                "batch that has every level, or declare the column in `types`."
            )
        return values
