"""The statistics that are kept for a prior that declares `variable_types`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np

from dagscore.data.block import Block
from dagscore.data.checks import check_row_count, check_variances, is_constant
from dagscore.data.em import ObservedData
from dagscore.data.missing import build_incomplete_sample
from dagscore.data.sample import AnnotatedSample, Sample
from dagscore.data.scan import build_typed_sample
from dagscore.data.schema import Schema
from dagscore.data.statistics import Accumulator, MomentAccumulator, RowAccumulator
from dagscore.data.summary import Summary
from dagscore.io.limits import compute_chunk_size
from dagscore.names import Ints, Name


class TypedRowAccumulator(Accumulator):
    """Parsed rows. They are encoded on request, since a later batch may add a level."""

    build_schema: ClassVar[Callable[[], Schema]]

    def __init__(self) -> None:
        self._blocks: list[Block] = []

    @classmethod
    def from_summary(cls, summary: Summary, names: Sequence[Name]) -> Self:
        raise RowAccumulator.build_summary_error()

    @classmethod
    def from_parts(cls, parts: Sequence[Self]) -> Self:
        merged = cls()
        merged._blocks = [block for part in parts for block in part._blocks]
        merged.row_count = sum(part.row_count for part in parts)
        merged.stored_value_count = sum(part.stored_value_count for part in parts)
        return merged

    def add_rows(self, complete: Block, incomplete: Block) -> None:
        for block in (complete, incomplete):
            if len(block.values):
                self._blocks.append(Block(block.values.copy(order="K"), weights=block.weights))
                self.row_count += block.row_count
                self.stored_value_count += block.values.size

    def build_sample(self, names: tuple[Name, ...], has_units: bool) -> AnnotatedSample:
        return self._build_checked_sample(np.arange(len(names)))

    def build_subset_sample(self, pooled: Sample, nodes: Ints) -> AnnotatedSample:
        return self._build_checked_sample(nodes)

    def _build_checked_sample(self, nodes: Ints) -> AnnotatedSample:
        check_row_count(self.row_count)
        schema = type(self).build_schema()
        blocks, p = self._blocks, len(schema.names)
        rows = np.empty((sum(len(block.values) for block in blocks), p))
        np.concatenate([block.values for block in blocks], out=rows)
        for start in range(0, len(rows), size := compute_chunk_size(p)):
            schema.encode_rows(rows[start : start + size])
        weights = None
        if any(block.weights is not None for block in blocks):
            weights = np.concatenate([block.get_weights() for block in blocks])
        sample = build_typed_sample(schema, rows, self.row_count, weights)
        checked = [node for node in nodes if not schema.variables[node].levels]
        check_variances(
            [schema.names[j] for j in checked], sample.means[checked], sample.sds[checked]
        )
        return AnnotatedSample(sample)


class EmbeddedAccumulator(MomentAccumulator):
    """Gaussian moments of embedded columns, which may be constant or collinear."""

    block_offsets: ClassVar[Ints]

    def build_sample(self, names: tuple[Name, ...], has_units: bool) -> AnnotatedSample:
        return self._build_checked_sample(names, np.arange(len(names)))

    def build_subset_sample(self, pooled: Sample, nodes: Ints) -> AnnotatedSample:
        return self._build_checked_sample(pooled.names, nodes)

    def _build_checked_sample(self, names: tuple[Name, ...], nodes: Ints) -> AnnotatedSample:
        moments, offsets = self._moments, self.block_offsets
        if self._incomplete_blocks:
            observed = ObservedData(moments, np.concatenate(self._incomplete_blocks))
            return AnnotatedSample(*build_incomplete_sample(names, observed, offsets))
        check_row_count(self.row_count)
        assert moments is not None
        # A constant column gets variance 1 and no covariance, so it explains nothing.
        is_varying = ~is_constant(moments.means, moments.sds)
        block_sds = np.maximum.reduceat(moments.sds * is_varying, offsets[:-1])[nodes]
        check_variances([names[node] for node in nodes], np.zeros(len(nodes)), block_sds)
        scatter = moments.scatter * np.outer(is_varying, is_varying)
        moments = replace(moments, scatter=scatter + np.diag((moments.n - 1.0) * ~is_varying))
        sample = Sample(names, moments.n, moments.means, moments.sds, moments.correlation)
        return AnnotatedSample(sample)


def bind_row_accumulator(
    build_schema: Callable[[], Schema], accepts_missing: bool
) -> type[Accumulator]:
    """Return a `TypedRowAccumulator` class for one dataset."""
    attributes = {"build_schema": build_schema, "accepts_missing_values": accepts_missing}
    return type("BoundRowAccumulator", (TypedRowAccumulator,), attributes)


def bind_embedded_accumulator(block_offsets: Ints) -> type[Accumulator]:
    """Return an `EmbeddedAccumulator` class for one dataset."""
    return type("BoundAccumulator", (EmbeddedAccumulator,), {"block_offsets": block_offsets})
