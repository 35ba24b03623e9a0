"""The validated data on the variables in use, built from one batch or from many."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike

import numpy as np
import pandas as pd

from dagscore.data.association import compute_association
from dagscore.data.block import Block
from dagscore.data.checks import DegenerateDataError
from dagscore.data.columns import Exclusion
from dagscore.data.design.adjusted import AdjustedRows, Lags, build_adjusted_rows
from dagscore.data.design.buffer import RowBuffer
from dagscore.data.design.design import Design, arrange_rows
from dagscore.data.outliers import describe_outliers
from dagscore.data.regimes import RegimeAccumulator
from dagscore.data.row_filter import RowFilter
from dagscore.data.sample import Sample, VariableType
from dagscore.data.schema import Schema
from dagscore.data.selection import SelectionTest
from dagscore.data.statistics import RowAccumulator
from dagscore.data.subsample import RowSubsample
from dagscore.data.summary import Summary
from dagscore.data.table import Table, read
from dagscore.data.transforms import Transforms, apply_rank_normal, get_transforms
from dagscore.data.view import DataView, ViewReader
from dagscore.errors import InputError, format_names
from dagscore.io.limits import MAX_STORED_CELLS, MAX_VARIABLES, check_limit, compute_chunk_size
from dagscore.names import Bools, Floats, Ints, Name
from dagscore.runtime.progress import track_progress

type Data = Table | Summary | pd.DataFrame | Floats | str | PathLike[str]

_STORED_VALUES = "Numbers to hold in memory"


@dataclass(frozen=True, eq=False)
class Dataset:
    """Validated data, reduced to the statistics that a prior declares.

    Attributes
    ----------
    n
        The number of rows used.
    samples
        One, unless interventions give families different rows.
    sample_indices
        The index of the sample that scores each node; -1 if the node was set in every row.
    forbidden
        The mask of edges into an exogenous covariate, indexed [parent, child].
    identified
        The symmetric mask of pairs whose direction an intervention identifies.
    notes
        Sentences for the result on what was used, dropped or approximated.
    subsample
        Complete observational rows for diagnostics, under any prior.
    row_subsample, target_subsample
        Rows of every regime, with NaN kept, and the mask of their cells that an intervention set.
    selection
        The test of whether the complete rows are a random sample.
    selection_bias
        An upper bound on the bias in log evidence from listwise deletion. It is 0 unless
        incomplete rows were deleted and `selection` rejects.
    scales
        The transform of each transformed variable: "log" or "rank_normal".
    schema
        The type and levels of each variable.
    is_typed
        Whether the prior declares `variable_types`, so that rows and subsamples hold level codes.
    design, adjusted
        The dependence among the rows and, for groups and series, the residuals behind `samples`.
    """

    names: tuple[Name, ...]
    n: int
    samples: tuple[Sample, ...]
    sample_indices: Ints
    forbidden: Bools
    identified: Bools
    notes: tuple[str, ...]
    subsample: RowSubsample
    selection: SelectionTest
    selection_bias: float
    scales: Mapping[Name, str]
    schema: Schema
    is_typed: bool
    row_subsample: Floats
    target_subsample: Bools
    design: Design
    adjusted: AdjustedRows | None

    @property
    def lags(self) -> Lags | None:
        """The lagged columns, if the rows are a series."""
        return self.adjusted.lags if self.adjusted else None

    @cached_property
    def group_level(self) -> frozenset[int]:
        """The variables that are constant within groups. The last sample holds the group means."""
        flags = self.adjusted.is_group_level if self.adjusted else np.zeros(0, np.bool_)
        return frozenset(np.flatnonzero(flags).tolist())

    @property
    def types(self) -> dict[Name, VariableType]:
        return self.schema.to_dict()

    @cached_property
    def association(self) -> Floats:
        """Each pair's association in [-1, 1]. For numbers, it is their correlation."""
        return compute_association(self.samples[0])


class DatasetBuilder:
    """Accumulates batches of the same variables, each in time proportional to its own size.

    `view` comes from `resolve_priors`. Without it, the numeric columns are read as numbers.

    Attributes
    ----------
    n
        The number of usable rows added so far.
    """

    def __init__(self, names: Sequence[Name] | None = None, view: DataView | None = None) -> None:
        self.n = 0
        self._requested_names = None if names is None else tuple(names)
        self._view = view or DataView()
        self._first_source: Table | Summary | None = None
        self._names: tuple[Name, ...] = ()
        self._transforms = Transforms()
        self._filter = RowFilter(keeps_incomplete_rows=True)
        self._unranked_blocks: list[Block] = []
        self._subsample = self._target_subsample = RowSubsample()
        self._source_notes: dict[str, None] = {}
        self._buffer = RowBuffer(self._view.design)

    def add_batch(self, data: Data, max_rows: int | None = None) -> None:
        """Add a batch, or only its first `max_rows` usable rows."""
        source, view = as_source(data), self._view
        if isinstance(source, Table):
            source = view.design.exclude_columns(source)
        if self._first_source is None:
            self._set_variables(source)
        elif not (_has_units(self._first_source) and _has_units(source)):
            raise InputError("A summary needs means and sds to be pooled with other batches.")
        elif get_transforms(source, self._names, view.is_typed) != self._transforms:
            raise InputError("Read every batch with the same `log` and `rank_normal`.")
        if isinstance(source, Summary):
            if view.is_typed:
                raise RowAccumulator.build_summary_error()
            if view.design.is_dependent:
                raise InputError(
                    "A summary cannot be pooled with dependent rows. Pass its rows, or read the "
                    f"other batches with {view.design.format_off_options()}."
                )
            self._regimes.accumulate_summary(source, self._names)
            self._subsample = self._target_subsample = RowSubsample()
            self.n += source.n
            notes = source.notes
        else:
            self._add_table(source, max_rows)
            # The first batch selects the columns, so later notes on dropped columns do not apply.
            notes = tuple(source.rows.notes)
            if source is self._first_source:
                notes = source.build_notes(
                    view.scan.exclusions if view.scan and view.is_typed else None
                )
            if (weights := source.options.weights) is not None:
                notes += (f"Each row counts as many times as its weight in {weights!r}.",)
        self._source_notes.update(dict.fromkeys(notes))

    def build_dataset(self) -> Dataset:
        """Validate all rows added so far, and derive their samples."""
        names, source, view = self._names, self._first_source, self._view
        adjusted, design_notes, n = None, list[str](), self.n
        if view.design.is_dependent:
            adjusted, design_notes, n = self._apply_design()
        self._filter.check_row_count(names, n)
        assert source is not None
        if (columns := self._transforms.rank_normal) and not view.design.is_dependent:
            self._regimes = RegimeAccumulator(self._accumulator_type)
            self._subsample = self._target_subsample = RowSubsample()
            for block in apply_rank_normal(self._unranked_blocks, columns):
                self._accumulate_block(block)
        schema = self._reader.build_schema()
        samples, sample_indices, identified, routing_notes = (
            adjusted.routing if adjusted else self._regimes.route_samples(names, _has_units(source))
        )
        subsample, rows, is_target = self._build_subsamples(schema)
        is_masked = view.scan is not None and view.scan.fences is not None
        notes = [
            *self._source_notes,
            *design_notes,
            *schema.format_notes(view.is_typed),
            *view.notes,
            *self._reader.format_notes(),
            *([] if is_masked or view.is_typed else describe_outliers(names, rows)),
            *self._transforms.format_notes(names),
            *self._filter.format_notes(names, n),
            *routing_notes,
        ]
        forbidden, covariates = np.zeros_like(identified), source.exogenous
        if exogenous := [k for k, name in enumerate(names) if name in covariates]:
            forbidden[:, exogenous] = True
            np.fill_diagonal(forbidden, False)
            notes.append(
                f"Nothing may cause {format_names(names[k] for k in exogenous)} (exogenous)."
            )
        selection_bias, selection_notes = self._filter.assess_selection_bias(names)
        return Dataset(
            names,
            n,
            self._reader.attach_schema(samples),
            sample_indices,
            forbidden,
            identified,
            (*notes, *selection_notes),
            subsample,
            self._filter.selection,
            selection_bias,
            self._transforms.to_dict(names),
            schema,
            view.is_typed,
            rows,
            is_target,
            view.design,
            adjusted,
        )

    def _apply_design(self) -> tuple[AdjustedRows | None, list[str], int]:
        """Accumulate the buffered rows anew. Return their residuals, notes and count."""
        view, names, schema = self._view, self._names, self._reader.build_schema()
        block, keys = self._buffer.collect_rows()
        if columns := self._transforms.rank_normal:
            block = next(apply_rank_normal([block], columns))
        keeps_incomplete = self._accumulator_type.accepts_missing_values
        self._filter = RowFilter(
            keeps_incomplete and not (view.needs_rows and view.design.is_adjusted)
        )
        self._regimes = RegimeAccumulator(self._accumulator_type)
        self._subsample = self._target_subsample = RowSubsample()
        is_categorical = np.array([view.is_typed and bool(each) for each in schema.levels])
        is_nominal = [view.is_typed and each == "nominal" for each in schema.types]
        if view.needs_rows and not view.design.max_lag:
            is_complete = ~np.isnan(block.values).any(axis=1)
            if view.design.is_adjusted and not is_complete.all():
                block = self._filter.filter_block(block, None)
                keys = keys._replace(groups=keys.groups[is_complete])
        arrangement = arrange_rows(view.design, block, keys, names, is_nominal)
        rows = arrangement.adjust_columns(block.values, ~is_categorical & arrangement.is_adjusted)
        used = self._filter.filter_block(
            block.select_rows(arrangement.rows)._replace(values=rows), None
        )
        if not arrangement.is_adjusted:
            self._accumulate_block(used)
            return None, list(arrangement.notes), used.row_count
        if not view.embedding and is_categorical.any():
            raise InputError(
                f"The prior {view.prior_name!r} scores categories as they are, so it cannot allow "
                f"for dependent rows. {' '.join(arrangement.notes)} Choose another prior, such as "
                f"the default, or pass {view.design.format_off_options()}."
            )
        self._subsample = RowSubsample().add_rows(used.values)
        self._target_subsample = RowSubsample().add_rows(is_target := used.build_target_mask())
        is_observational = ~(is_target | np.isnan(used.values)).any(axis=1)
        self._regimes.subsample = RowSubsample().add_rows(used.values[is_observational])
        adjusted = build_adjusted_rows(arrangement, block, rows, names, view)
        return adjusted, list(arrangement.notes), used.row_count

    def _set_variables(self, source: Table | Summary) -> None:
        """Fix the variables, their transforms and the statistics to keep, from the first batch."""
        requested, view = self._requested_names, self._view
        if view.scan and view.is_typed:
            names = view.scan.schema.names
        else:
            # A column in `columns` that the prior cannot take is refused, not dropped.
            if requested is None and isinstance(source, Table) and source.options.columns:
                requested = source.usable_names
            names = source.resolve_names(source.names if requested is None else requested)
        check_variables(source, names)
        self._first_source, self._names = source, names
        self._transforms = get_transforms(source, names, view.is_typed)
        self._reader = ViewReader(view, source, names)
        self._accumulator_type = self._reader.select_accumulator()
        self._regimes = RegimeAccumulator(self._accumulator_type)
        self._filter = RowFilter(self._accumulator_type.accepts_missing_values)

    def _add_table(self, table: Table, max_rows: int | None) -> None:
        if self._view.design.is_dependent:
            self._buffer.add_table(table, self._reader.iter_blocks(table), max_rows)
            self.n = self._buffer.row_count
            return
        limit = None if max_rows is None else self.n + max_rows
        with track_progress("Reading rows") as advance:
            for block in self._reader.iter_blocks(table):
                remaining = None if limit is None else limit - self.n
                self._add_block(self._filter.filter_block(block, remaining))
                advance(1)
                if self.n == limit:
                    break

    def _add_block(self, block: Block) -> None:
        self.n += block.row_count
        view = self._view
        hint = "Use fewer rows or columns, or complete rows under a Gaussian prior without ranks."
        is_ranked = bool(self._transforms.rank_normal)
        is_unweighted = is_ranked or (view.needs_rows and not view.accepts_weights)
        if is_unweighted:
            check_limit(self.n * len(self._names), MAX_STORED_CELLS, _STORED_VALUES, hint)
        for part in block.repeat_rows() if is_unweighted else [block]:
            if is_ranked:  # Every batch changes the ranks, so they are deferred.
                self._unranked_blocks.append(part._replace(values=part.values.copy()))
            else:
                self._accumulate_block(part)
        check_limit(self._regimes.stored_value_count, MAX_STORED_CELLS, _STORED_VALUES, hint)

    def _accumulate_block(self, block: Block) -> None:
        self._subsample = self._subsample.add_rows(block.values, block.weights)
        self._target_subsample = self._target_subsample.add_rows(
            block.build_target_mask(), block.weights
        )
        if (embedding := self._view.embedding) is None:
            self._regimes.accumulate_block(block)
            return
        size = compute_chunk_size(int(embedding.block_offsets[-1]))
        for start in range(0, len(block.values), size):
            part = block.select_rows(slice(start, start + size))
            self._regimes.accumulate_block(part._replace(values=embedding.embed_rows(part.values)))

    def _build_subsamples(self, schema: Schema) -> tuple[RowSubsample, Floats, Bools]:
        """Return the attributes `subsample`, `row_subsample` and `target_subsample`."""
        empty = np.empty((0, len(self._names)))
        rows = np.concatenate([empty, *self._subsample.parts])
        is_target = np.concatenate([empty.astype(np.bool_), *self._target_subsample.parts])
        if not self._view.is_typed:
            return self._regimes.subsample, rows, is_target
        if self._view.needs_rows:
            schema.encode_rows(rows)
        complete = rows[~(is_target | np.isnan(rows)).any(axis=1)]
        return RowSubsample().add_rows(complete), rows, is_target


def build_dataset(
    data: Data,
    names: Sequence[Name] | None = None,
    view: DataView | None = None,
    *,
    needs_rows: bool = False,
) -> Dataset:
    """Build the dataset of `names`, or of all variables. Other columns are not validated."""
    builder = DatasetBuilder(names, view or DataView(needs_rows))
    builder.add_batch(data)
    return builder.build_dataset()


def check_variables(
    source: Table | Summary, names: Sequence[Name], scanned: Mapping[Name, Exclusion] | None = None
) -> None:
    """Raise `InputError` for no variables, or too many. `scanned` is as in `Table.build_notes`."""
    check_limit(len(names), MAX_VARIABLES, "Variables", "Choose some with `columns`.")
    if names:
        return
    if isinstance(source, Summary):
        raise InputError("There are no columns of numbers in the summary.")
    if source.rows.head.empty:
        raise DegenerateDataError(f"There are no rows in {source.source}.")
    content = "numbers" if scanned is None else "numbers or categories"
    hint = "If it is a text table, try `separator`, `skip` or `encoding`."
    if scanned is None and source.usable_names:
        hint = f"For categories, choose a prior that takes them. {hint}"
    notes = source.build_notes(scanned)
    raise InputError(
        " ".join([f"There are no columns of {content} in {source.source}.", *notes, hint])
    )


def as_source(data: Data) -> Table | Summary:
    """Convert any `data` argument to a `Table` or a `Summary`."""
    return data if isinstance(data, Table | Summary) else read(data)


def _has_units(source: Table | Summary) -> bool:
    return not isinstance(source, Summary) or source.means is not None
