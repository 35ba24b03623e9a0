"""The arrays of a counting kernel, packed into the two that `IntegerKernel` holds."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dagscore.plugin import Floats, Ints, compile_with

type Codes = NDArray[np.uint16]
"""Level codes, as [variable, row]."""

MAX_INDICATOR_LEVELS = 32
"""A variable with more levels has no indicators: counting it separately is faster."""
WORD_BITS = 32


class Table(NamedTuple):
    """The distinct rows of one or more completions of a sample.

    Attributes
    ----------
    codes
        The p variables, and then the index of the row's completion.
    weights
        The frequency of each row.
    level_counts
        The number of levels of each row of `codes`.
    offsets
        Variable v has the indicators `offsets[v]:offsets[v + 1]`, one for each level.
    marginals
        The total weight of each indicator.
    indicators
        As [row, word]: one bit for each indicator, which is set if the row has that level.
    """

    codes: Codes
    weights: Ints
    level_counts: Ints
    offsets: Ints
    marginals: Ints
    indicators: NDArray[np.uint32]


class Model(NamedTuple):
    """The parameters of a score.

    Attributes
    ----------
    concentration
        The Dirichlet prior's total mass. 0 selects the maximized likelihood.
    is_sparse
        Whether `concentration` is instead the mass of each cell in an unknown support.
    parameter_penalty
        Subtracted for each free parameter of a family.
    temperature
        Divides the score.
    completion_count, row_count
        The number of completions, whose scores are averaged, and the total weight of each.
    saturation_costs
        Each variable's penalty in a table that has one row in each occupied cell.
    """

    concentration: float
    is_sparse: bool
    parameter_penalty: float
    temperature: float
    completion_count: float
    row_count: float
    saturation_costs: Floats


def count_indicators(level_counts: Ints) -> Ints:
    return np.where(level_counts <= MAX_INDICATOR_LEVELS, level_counts, 0)


def pack_table(codes: Codes, weights: Ints, level_counts: Ints) -> Ints:
    """Pack the fields of `Table`, in the order in which `unpack_table` reads them."""
    p, row_count = len(codes) - 1, len(weights)
    offsets = np.append(0, count_indicators(level_counts[:p]).cumsum())
    width = -(-offsets[-1] // WORD_BITS)
    variables = np.flatnonzero(np.diff(offsets))
    marginals = [np.bincount(codes[v], weights, level_counts[v]) for v in variables]
    head = np.concatenate([[p, row_count, width], level_counts, offsets, *marginals, weights])
    start = len(head) + (codes.size + 3) // 4
    words = np.zeros(start + (row_count * width + 1) // 2, np.int64)
    words[: len(head)] = head
    words[len(head) :].view(np.uint16)[: codes.size] = codes.ravel()
    indicators = words[start:].view(np.uint32)[: row_count * width].reshape(row_count, width)
    for v in variables:
        columns, bits = np.divmod(offsets[v] + codes[v], WORD_BITS)
        indicators[np.arange(row_count), columns] |= (1 << bits).astype(np.uint32)
    return words[None, None]


@compile_with(inline="always")
def unpack_table(tables: Ints) -> Table:
    p, row_count, width = tables[0, 0, 0], tables[0, 0, 1], tables[0, 0, 2]
    words = tables[0, 0, 3:]
    level_counts, words = words[: p + 1], words[p + 1 :]
    offsets, words = words[: p + 1], words[p + 1 :]
    marginals, words = words[: offsets[p]], words[offsets[p] :]
    weights, words = words[:row_count], words[row_count:]
    size = (p + 1) * row_count
    codes = words.view(np.uint16)[:size].reshape(p + 1, row_count)
    indicators = words[(size + 3) // 4 :].view(np.uint32)[: row_count * width]
    return Table(
        codes, weights, level_counts, offsets, marginals, indicators.reshape(row_count, width)
    )


def pack_model(model: Model) -> Floats:
    return np.append(model[:-1], model.saturation_costs)


@compile_with(inline="always")
def unpack_model(numbers: Floats) -> Model:
    return Model(
        numbers[0], numbers[1] > 0, numbers[2], numbers[3], numbers[4], numbers[5], numbers[6:]
    )
