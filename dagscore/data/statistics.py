"""The statistics that are kept of numeric rows.

`ViewReader.select_accumulator` maps a prior's declaration to statistics. The rest of the data
layer uses the `Accumulator` interface, so a new statistic is one subclass.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import ClassVar, Self

import numpy as np

from dagscore.data.block import Block
from dagscore.data.checks import DegenerateDataError, check_columns, check_variances, is_constant
from dagscore.data.em import ObservedData, compress_rows
from dagscore.data.missing import build_incomplete_sample
from dagscore.data.moments import Moments, compute_moments
from dagscore.data.sample import AnnotatedSample, Sample
from dagscore.data.summary import Summary
from dagscore.errors import InputError
from dagscore.names import Floats, Ints, Name

MIN_VALUES_TO_COMPRESS = 2_000_000


class Accumulator(ABC):
    """Mergeable statistics of a set of rows, from which samples are derived on request."""

    accepts_missing_values: ClassVar[bool]
    """If False, incomplete rows are deleted listwise before `add_rows`."""
    row_count: int = 0
    stored_value_count: int = 0
    """The number of stored values that grows with the rows, for the memory limit."""

    @classmethod
    @abstractmethod
    def from_summary(cls, summary: Summary, names: Sequence[Name]) -> Self:
        """Build the statistics of `names` from a summary, or raise `InputError`."""

    @classmethod
    @abstractmethod
    def from_parts(cls, parts: Sequence[Self]) -> Self:
        """Merge the statistics of disjoint sets of rows."""

    @abstractmethod
    def add_rows(self, complete: Block, incomplete: Block) -> None:
        """Add complete rows, and rows with both observed values and NaN. Either may be empty."""

    @abstractmethod
    def build_sample(self, names: tuple[Name, ...], has_units: bool) -> AnnotatedSample:
        """Validate the columns and derive the sample that a prior is bound to."""

    @abstractmethod
    def build_subset_sample(self, pooled: Sample, nodes: Ints) -> AnnotatedSample:
        """Derive the sample that scores `nodes` on a subset of the rows of `pooled`.

        An intervention may hold any other variable constant in the subset.
        """


class MomentAccumulator(Accumulator):
    """Gaussian moments of the complete rows, and compressed incomplete rows for EM."""

    accepts_missing_values = True

    def __init__(self, moments: Moments | None = None) -> None:
        self.row_count = moments.n if moments else 0
        self._moments = moments
        self._incomplete_blocks: list[Floats] = []
        self._compression_threshold = MIN_VALUES_TO_COMPRESS

    @classmethod
    def from_summary(cls, summary: Summary, names: Sequence[Name]) -> Self:
        return cls(summary.build_moments(names))

    @classmethod
    def from_parts(cls, parts: Sequence[Self]) -> Self:
        moments = [part._moments for part in parts if part._moments]
        merged = cls(reduce(Moments.merge_with, moments) if moments else None)
        merged.row_count = sum(part.row_count for part in parts)
        merged.stored_value_count = sum(part.stored_value_count for part in parts)
        merged._incomplete_blocks = [block for part in parts for block in part._incomplete_blocks]
        return merged

    def add_rows(self, complete: Block, incomplete: Block) -> None:
        self.row_count += complete.row_count + incomplete.row_count
        if len(complete.values):
            with np.errstate(over="ignore", invalid="ignore"):  # `check_variances` reports it.
                moments = compute_moments(complete.values, complete.weights)
                self._moments = self._moments.merge_with(moments) if self._moments else moments
        if len(incomplete.values):
            blocks = self._incomplete_blocks
            roots = np.sqrt(incomplete.get_weights())[:, None]
            blocks.append(np.hstack([roots, roots * incomplete.values]))
            self.stored_value_count += blocks[-1].size
            if self.stored_value_count > self._compression_threshold:
                rows = np.concatenate(blocks)
                blocks.clear()
                blocks.append(compress_rows(rows))
                self.stored_value_count = blocks[0].size
                self._compression_threshold = max(MIN_VALUES_TO_COMPRESS, 2 * blocks[0].size)

    def build_sample(self, names: tuple[Name, ...], has_units: bool) -> AnnotatedSample:
        moments = self._moments
        if self._incomplete_blocks:
            incomplete = np.concatenate(self._incomplete_blocks)
            return AnnotatedSample(
                *build_incomplete_sample(names, ObservedData(moments, incomplete))
            )
        if moments is None:
            raise DegenerateDataError("The data have no rows.")
        check_columns(names, moments)
        sample = Sample(
            names, moments.n, moments.means, moments.sds, moments.correlation, has_units=has_units
        )
        return AnnotatedSample(sample)

    def build_subset_sample(self, pooled: Sample, nodes: Ints) -> AnnotatedSample:
        moments = self._moments
        if self._incomplete_blocks or moments is None or moments.n < 2:
            return self.build_sample(pooled.names, True)
        node_names = [pooled.names[node] for node in nodes]
        check_variances(node_names, moments.means[nodes], moments.sds[nodes])
        # A constant column gets its pooled variance and no covariance, so it explains nothing.
        constant = np.flatnonzero(is_constant(moments.means, moments.sds))
        scatter = moments.scatter.copy()
        scatter[constant, :] = scatter[:, constant] = 0
        scatter[constant, constant] = (moments.n - 1) * pooled.sds[constant] ** 2
        return MomentAccumulator(replace(moments, scatter=scatter)).build_sample(pooled.names, True)


class RowAccumulator(Accumulator):
    """The complete, unweighted rows. Their moments are computed when a sample is requested."""

    accepts_missing_values = False

    def __init__(self) -> None:
        self._blocks: list[Floats] = []
        self._moments = MomentAccumulator()
        self._reduced_block_count = 0

    @classmethod
    def from_summary(cls, summary: Summary, names: Sequence[Name]) -> Self:
        raise cls.build_summary_error()

    @staticmethod
    def build_summary_error() -> InputError:
        return InputError(
            "This prior needs the rows (needs_rows=True), but `data` is a summary, whose means and "
            "correlations do not determine the error distribution. Pass the rows, or choose a "
            "prior that accepts a summary, such as the default."
        )

    @classmethod
    def from_parts(cls, parts: Sequence[Self]) -> Self:
        merged = cls()
        for part in parts:
            merged._blocks += part._blocks
            merged.row_count += part.row_count
            merged.stored_value_count += part.stored_value_count
        merged._moments = MomentAccumulator.from_parts([part._update_moments() for part in parts])
        merged._reduced_block_count = len(merged._blocks)
        return merged

    def add_rows(self, complete: Block, incomplete: Block) -> None:
        self._blocks.append(np.array(complete.values))
        self.row_count += len(complete.values)
        self.stored_value_count += complete.values.size

    def build_sample(self, names: tuple[Name, ...], has_units: bool) -> AnnotatedSample:
        return self._attach_rows(self._update_moments().build_sample(names, has_units))

    def build_subset_sample(self, pooled: Sample, nodes: Ints) -> AnnotatedSample:
        return self._attach_rows(self._update_moments().build_subset_sample(pooled, nodes))

    def _update_moments(self) -> MomentAccumulator:
        for block in self._blocks[self._reduced_block_count :]:
            self._moments.add_rows(Block(block), Block(block[:0]))
        self._reduced_block_count = len(self._blocks)
        return self._moments

    def _attach_rows(self, annotated: AnnotatedSample) -> AnnotatedSample:
        sample = annotated.sample
        # `out` gives C order, which compiled kernels expect, whatever the order of the blocks.
        rows = np.concatenate(self._blocks, out=np.empty((sample.n, len(sample.names))))
        return annotated._replace(sample=replace(sample, rows=rows))


def select_accumulator(*, needs_rows: bool) -> type[Accumulator]:
    """Return the statistics to keep for a prior, given the traits that it declares."""
    return RowAccumulator if needs_rows else MomentAccumulator
