"""Statistics by intervention regime, and the assignment of samples to families."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dagscore.data.block import Block
from dagscore.data.checks import DegenerateDataError
from dagscore.data.sample import Sample
from dagscore.data.statistics import Accumulator
from dagscore.data.subsample import RowSubsample
from dagscore.data.summary import Summary
from dagscore.errors import format_names
from dagscore.io.limits import MAX_STORED_CELLS, check_limit
from dagscore.names import Bools, Ints, Name

type Regime = frozenset[int]
"""The indices of the variables that an intervention set."""
OBSERVATIONAL: Regime = frozenset()
MAX_LISTED_TARGETS = 12


class Routing(NamedTuple):
    """The attributes of `Dataset` with the same names."""

    samples: tuple[Sample, ...]
    sample_indices: Ints
    identified: Bools
    notes: list[str]


class RegimeAccumulator:
    """One `Accumulator` for each regime, and a subsample of the complete observational rows."""

    def __init__(self, accumulator_type: type[Accumulator]) -> None:
        self.subsample = RowSubsample()
        self.stored_value_count = 0
        self._type = accumulator_type
        self._by_regime: dict[Regime, Accumulator] = {}

    def accumulate_block(self, block: Block) -> None:
        """Add rows that each have at least one observed value."""
        for regime, part in block.group_by_regime():
            if regime not in self._by_regime:
                self._by_regime[regime] = self._type()
                self.stored_value_count += part.values.shape[1] ** 2
            complete, incomplete = part.split_by_completeness()
            accumulator = self._by_regime[regime]
            self.stored_value_count -= accumulator.stored_value_count
            accumulator.add_rows(complete, incomplete)
            self.stored_value_count += accumulator.stored_value_count
            if regime == OBSERVATIONAL:
                self.subsample = self.subsample.add_rows(complete.values, complete.weights)

    def accumulate_summary(self, summary: Summary, names: Sequence[Name]) -> None:
        """Add a summary of observational rows."""
        added = self._type.from_summary(summary, names)
        previous = self._by_regime.get(OBSERVATIONAL, self._type())
        self._by_regime[OBSERVATIONAL] = self._type.from_parts([previous, added])
        self.subsample = RowSubsample()  # It would no longer represent all the rows.

    def route_samples(self, names: tuple[Name, ...], has_units: bool) -> Routing:
        """Score each variable on the rows in which it was not set (Cooper and Yoo 1999)."""
        p, parts = len(names), list(self._by_regime.values())
        with np.errstate(over="ignore", invalid="ignore"):  # `check_variances` reports it.
            merged = self._type.from_parts(parts)
            pooled, pooled_notes = merged.build_sample(names, has_units)
        notes = list(pooled_notes)
        if not any(self._by_regime):
            return Routing((pooled,), np.zeros(p, np.int64), np.zeros((p, p), np.bool_), notes)

        is_target = np.array([[node in regime for regime in self._by_regime] for node in range(p)])
        # Variables set in the same regimes share samples, so an edge between them stays undirected.
        patterns, pattern_indices = np.unique(is_target, axis=0, return_inverse=True)
        rows = pooled.rows
        value_count = len(patterns) * (p * p + (0 if rows is None else rows.size))
        check_limit(
            value_count, MAX_STORED_CELLS, "Numbers to hold in memory", "Choose fewer `columns`."
        )
        samples: list[Sample] = []
        sample_indices = np.full(p, -1, np.int64)
        for index, is_set in enumerate(patterns):
            nodes = np.flatnonzero(pattern_indices == index)
            node_names = format_names(names[node] for node in nodes)
            if is_set.all():
                notes.append(
                    f"Set in every row, so the data say nothing of their causes: {node_names}."
                )
                continue
            sample = pooled
            if is_set.any():
                subset = self._type.from_parts([parts[k] for k in np.flatnonzero(~is_set)])
                try:
                    sample = subset.build_subset_sample(pooled, nodes).sample
                except DegenerateDataError as error:
                    raise DegenerateDataError(
                        f"In the rows where {node_names} was not set: {error}"
                    ) from None
            sample_indices[nodes] = len(samples)
            samples.append(sample)
        row_counts = is_target @ [part.row_count for part in parts]
        notes.append(_describe_targets(names, row_counts, merged.row_count))
        identified = pattern_indices[:, None] != pattern_indices
        return Routing(tuple(samples or [pooled]), sample_indices, identified, notes)


def _describe_targets(names: tuple[Name, ...], row_counts: Ints, total: int) -> str:
    items = [f"{str(names[node])!r} in {row_counts[node]:,}" for node in np.flatnonzero(row_counts)]
    listed = ", ".join(items[:MAX_LISTED_TARGETS])
    suffix = " and others" if len(items) > MAX_LISTED_TARGETS else ""
    return (
        "Rows in which a variable was set do not count for its family, and identify the arrows at "
        f"it: {listed}{suffix} of {total:,} rows."
    )
