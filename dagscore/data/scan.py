"""The pass that fixes the schema and draws a uniform subsample, before any rows are reduced."""

import pickle
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile

import numpy as np

from dagscore.data.block import Block
from dagscore.data.checks import check_numeric_collinearity
from dagscore.data.columns import Exclusion, build_exclusion_error
from dagscore.data.levels import LevelCollector, build_level_limit_error
from dagscore.data.moments import compute_pairwise_statistics
from dagscore.data.outliers import Fences, compute_fences
from dagscore.data.sample import Sample
from dagscore.data.schema import Schema
from dagscore.data.subsample import RowReservoir
from dagscore.data.table import Table
from dagscore.data.transforms import apply_rank_normal, get_transforms
from dagscore.io.limits import MAX_CACHE_BYTES, MAX_VARIABLES, check_limit, compute_chunk_size
from dagscore.names import Floats, Ints, Name
from dagscore.runtime.progress import track_progress

MIN_FREE_TEXT_ROWS = 20
"""In fewer rows, a requested column can consist of distinct labels by chance."""
_MAX_CACHE_BYTES_IN_MEMORY = 1 << 26


class BlockCache:
    """The parsed blocks of one table, in a temporary file if they are large."""

    def __init__(self) -> None:
        self.is_valid, self._block_count = True, 0
        self._file = SpooledTemporaryFile(_MAX_CACHE_BYTES_IN_MEMORY)  # noqa: SIM115
        self._close_file = weakref.finalize(self, self._file.close)

    def add_block(self, block: Block) -> None:
        """Store `block`. Without the disk space, become invalid, so the table is parsed again."""
        if not self.is_valid:
            return
        self._block_count += 1
        try:
            pickle.dump(block, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
            self.is_valid = self._file.tell() <= MAX_CACHE_BYTES
        except OSError:
            self.is_valid = False
        if not self.is_valid:
            self._close_file()

    def iter_blocks(self) -> Iterator[Block]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._block_count))


@dataclass(frozen=True, eq=False)
class Scan:
    """What one pass over the first batches found.

    Attributes
    ----------
    schema
        The usable columns, among `scanned_names`.
    exclusions
        The text columns that the pass showed to be no variables.
    rows
        A uniform subsample of the parsed values of the variables, with NaN for masked outliers.
    fences
        For each of `scanned_names`, if outliers are masked.
    caches
        An entry for each table that was scanned to its end.
    """

    schema: Schema
    scanned_names: tuple[Name, ...]
    exclusions: dict[Name, Exclusion]
    collector: LevelCollector
    rows: Floats
    fences: Fences | None
    caches: dict[Table, BlockCache | None]

    def build_sample(self) -> Sample:
        """Build the argument of `resolve`."""
        schema, rows = self.schema, self.rows.copy()
        schema.encode_rows(rows)
        return build_typed_sample(schema, rows, self.collector.row_count)

    def check_collinearity(self) -> None:
        """Refuse an exact linear dependence that involves a continuous variable."""
        schema = self.schema
        is_continuous = np.array(schema.types) == "continuous"
        if is_continuous.any():
            columns = np.flatnonzero(schema.is_numeric)
            names = [schema.names[j] for j in columns]
            check_numeric_collinearity(names, self.rows[:, columns], is_continuous[columns])

    def get_fences(self, names: Sequence[Name]) -> Fences | None:
        if self.fences is None:
            return None
        columns = self._find_columns(names)
        return Fences(self.fences.low[columns], self.fences.high[columns])

    def iter_cached_blocks(self, table: Table, names: Sequence[Name]) -> Iterator[Block] | None:
        """Return the blocks of `names` without parsing `table` again, if they were stored."""
        if (cache := self.caches.get(table)) is None or not cache.is_valid:
            return None
        columns = self._find_columns(names)
        return (block.select_columns(columns) for block in cache.iter_blocks())

    def _find_columns(self, names: Sequence[Name]) -> list[int]:
        indices = {name: j for j, name in enumerate(self.scanned_names)}
        return [indices[name] for name in names]


def build_typed_sample(
    schema: Schema, rows: Floats, row_count: int, weights: Ints | None = None
) -> Sample:
    """Build a sample from rows of values and level codes, which may be incomplete."""
    return Sample(
        schema.names,
        row_count,
        *compute_pairwise_statistics(rows, weights),
        rows,
        types=schema.types,
        levels=schema.levels,
        is_numeric=schema.is_numeric,
        weights=weights,
    )


def scan_tables(
    tables: Sequence[Table],
    names: Sequence[Name] | None = None,
    *,
    max_rows: int | None = None,
    prefers_categories: bool = False,
    masks_outliers: bool = False,
) -> Scan:
    """Scan the columns `names`, or all usable ones, in the first `max_rows` rows of `tables`."""
    first = tables[0]
    scanned = first.resolve_names(first.usable_names if names is None else names, is_typed=True)
    check_limit(len(scanned), MAX_VARIABLES, "Variables", "Choose some with `columns`.")
    collector = LevelCollector(first.build_metadata(scanned, is_typed=True), prefers_categories)
    reservoir, caches = RowReservoir(len(scanned)), dict[Table, BlockCache | None]()
    with track_progress("Reading rows") as advance:
        for table in tables:
            # A frame of several chunks is faster to convert again than to write to disk.
            is_small = len(table.rows.head) <= compute_chunk_size(len(table.rows.header))
            cache = BlockCache() if table.rows.stream or is_small else None
            for block in table.iter_blocks(scanned, {}, collector.encoders):
                remaining = None if max_rows is None else max_rows - collector.row_count
                part = block.select_first_rows(remaining)
                collector.add_block(scanned, part)
                reservoir.add_rows(part.values, part.weights)
                advance(1)
                if part.row_count < block.row_count:
                    break
                if cache:
                    cache.add_block(block)
            else:
                caches[table] = cache

    rows, fences = reservoir.get_rows(), None
    if masks_outliers and len(rows):
        fences = _compute_variable_fences(scanned, rows, collector, first)
        rows[fences.find_outliers(rows)] = np.nan
    exclusions = _find_unusable_text(first, scanned, collector, names is not None)
    columns = [j for j, name in enumerate(scanned) if name not in exclusions]
    schema = collector.build_schema([scanned[j] for j in columns])
    rows = rows.take(columns, axis=1)
    if ranked := get_transforms(first, schema.names, is_typed=True).rank_normal:
        rows = next(apply_rank_normal([Block(rows)], ranked)).values
    return Scan(schema, scanned, exclusions, collector, rows, fences, caches)


def _compute_variable_fences(
    names: Sequence[Name], rows: Floats, collector: LevelCollector, table: Table
) -> Fences:
    """Compute fences for the columns of plain numbers, and remove outliers from their levels."""
    fences = compute_fences(rows, collector.row_count)
    for j, name in enumerate(names):
        metadata = collector.metadata[name]
        is_labeled = (
            metadata.value_labels
            and np.isin(rows[:, j], [*metadata.value_labels])[~np.isnan(rows[:, j])].all()
        )
        if metadata.is_category or is_labeled or str(name) in table.options.types:
            fences.low[j] = fences.high[j] = np.nan
        elif not np.isnan(fences.low[j]):
            collector.discard_values_outside(name, fences.low[j], fences.high[j])
    return fences


def _find_unusable_text(
    table: Table, names: Sequence[Name], collector: LevelCollector, is_requested: bool
) -> dict[Name, Exclusion]:
    """Find the text columns that are no categories. Raise `InputError` if one was requested."""
    options, row_count, exclusions = table.options, collector.row_count, {}
    has_numbers = len(collector.encoders) < len(names)
    for name in names:
        if name not in collector.encoders:
            continue
        count = collector.count_levels(name)
        is_required = is_requested or str(name) in (*options.columns, *options.exogenous)
        if count is None:
            if is_required or str(name) in options.types:
                raise build_level_limit_error(name)
            is_free_text = table.has_mostly_distinct_cells(name)
            exclusions[name] = Exclusion.FREE_TEXT if is_free_text else Exclusion.TOO_MANY_LEVELS
        elif str(name) in options.types:
            continue
        elif count > max(2, row_count / 2):
            if not is_required:
                exclusions[name] = Exclusion.FREE_TEXT
            elif row_count >= MIN_FREE_TEXT_ROWS:
                raise build_exclusion_error(name, Exclusion.FREE_TEXT, table.source)
        # A table of categories keeps a constant column, as samples of a network often have one.
        elif not is_required and count < (2 if has_numbers else 1):
            exclusions[name] = Exclusion.CONSTANT_TEXT if count else Exclusion.EMPTY
    return exclusions
