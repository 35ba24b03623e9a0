"""The data that a prior is bound to."""

import hashlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from dagscore.names import Floats, Ints, Name, Parents

DEFAULT_SEED = 0

type VariableType = Literal["continuous", "binary", "ordinal", "nominal"]


@dataclass(frozen=True, eq=False)
class Sample:
    """Validated data. Nodes and parents are indices into `names`.

    Attributes
    ----------
    n
        The number of rows; with missing values, the effective sample size.
    means, sds, correlation
        Centered statistics. The sds have divisor n - 1. For a prior that defines `embed`, they
        describe the embedded columns.
    rows
        The n by p values in their original units, for a prior that declares `needs_rows`.
        A column with `levels` holds 0-based level codes. NaN occurs only under `accepts_missing`.
    has_units
        False for a summary without means and sds, which are then 0 and 1.
    types, levels
        Each variable's type, and its labels in the order of their codes (none if continuous).
        For a prior that declares no `variable_types`, every variable is continuous.
    is_numeric
        For each variable, whether the source holds plain numbers. Its type is then inferred from
        the values, and its levels are those numbers in ascending order. It is False for text,
        booleans, labeled values and columns declared categorical.
    weights
        Each row's frequency, for a prior that declares `accepts_weights`. None means 1.
    block_offsets
        For a prior that defines `embed`: variable j has the embedded columns from
        `block_offsets[j]` up to `block_offsets[j + 1]`.
    is_dependent
        For `resolve`: the rows are grouped or a series. The resolved prior is then bound to
        residuals, so it must take numbers or define `embed`.
    """

    names: tuple[Name, ...]
    n: int
    means: Floats
    sds: Floats
    correlation: Floats
    rows: Floats | None = None
    has_units: bool = True
    seed: int = DEFAULT_SEED
    types: tuple[VariableType, ...] = ()
    levels: tuple[tuple[Hashable, ...], ...] = ()
    is_numeric: tuple[bool, ...] = ()
    weights: Ints | None = None
    block_offsets: Ints | None = None
    is_dependent: bool = False

    def __post_init__(self) -> None:
        for field, default in (("types", "continuous"), ("levels", ()), ("is_numeric", True)):
            if not getattr(self, field):
                object.__setattr__(self, field, (default,) * len(self.names))

    @cached_property
    def codes(self) -> Ints:
        """The level codes in `rows`, with -1 for a missing value or a continuous variable."""
        if self.rows is None:
            raise ValueError("Sample.codes requires the rows; declare needs_rows=True")
        codes = np.full(self.rows.shape, -1, np.int64)
        is_coded = ~np.isnan(self.rows) & np.array([bool(levels) for levels in self.levels])
        np.copyto(codes, self.rows, casting="unsafe", where=is_coded)
        return codes

    def rng(self, node: int, parents: Parents) -> np.random.Generator:
        """Return a generator that depends only on `seed` and the family's variable names."""
        family = [str(self.names[node]), *sorted(str(self.names[parent]) for parent in parents)]
        digest = hashlib.sha256(repr(family).encode()).digest()
        return np.random.default_rng([self.seed, int.from_bytes(digest)])


class AnnotatedSample(NamedTuple):
    """A sample, with the sentences that a result shows on how it was derived."""

    sample: Sample
    notes: Sequence[str] = ()


def get_block_offsets(sample: Sample) -> Ints:
    """Return `block_offsets`, or those of one column for each variable."""
    offsets = sample.block_offsets
    return np.arange(len(sample.names) + 1) if offsets is None else offsets
