"""Sparse contingency tables. Memory grows with the rows, never with the size of a table."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from dagscore.plugin import Ints, compile_inner_loop, compiled
from dagscore_plugins.discrete.layout import WORD_BITS, Codes, Table

type Keys = NDArray[np.uint32]

EMPTY_KEY = 2**32 - 1
MAX_BYTE = 255


class Cells(NamedTuple):
    """The occupied cells of a joint table.

    Attributes
    ----------
    counts, representatives
        Each cell's total weight, and the index of one of its rows.
    keys, indices
        Row i is in the cell `indices[keys[i]]`.
    """

    counts: Ints
    representatives: Ints
    keys: Keys
    indices: Ints


@compiled
def _renumber_keys(keys: Keys) -> int:
    """Replace `keys` by consecutive integers, using a hash table. Return their number."""
    bits = 2
    while 1 << bits < 2 * len(keys):
        bits += 1
    slots, key_count = np.empty((1 << bits, 2), np.uint32), 0
    for slot in range(len(slots)):
        slots[slot, 0] = EMPTY_KEY
    for row in range(len(keys)):
        slot = (int(np.int64(keys[row])) * 2654435761 & 0xFFFFFFFF) >> (32 - bits)
        while slots[slot, 0] != keys[row] and slots[slot, 0] != EMPTY_KEY:
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot, 0] == EMPTY_KEY:
            slots[slot, 0], slots[slot, 1] = keys[row], key_count
            key_count += 1
        keys[row] = slots[slot, 1]
    return key_count


@compiled
def tabulate_rows(codes: Codes, weights: Ints, level_counts: Ints, variables: Ints) -> Cells:
    """Group the rows by their levels of `variables`. Rows times levels must fit in 32 bits."""
    row_count, size = len(weights), 1
    keys = np.zeros(row_count, np.uint32)
    for v in variables:
        if size * level_counts[v] >= EMPTY_KEY:
            size = _renumber_keys(keys)
        column, stride = codes[v], np.uint32(size)
        for row in range(row_count if level_counts[v] > 1 else 0):
            keys[row] += stride * column[row]
        size *= level_counts[v]
    if size > 4 * row_count + 64:
        size = _renumber_keys(keys)
    buffer = np.zeros((3, size), np.int64)
    counts, representatives, indices = buffer[0], buffer[1], buffer[2]
    for row in range(row_count):
        key = keys[row]
        counts[key] += weights[row]
        representatives[key] = row
    end = 0
    for key in range(size):
        count = counts[key]
        counts[end], representatives[end], indices[key] = count, representatives[key], end
        end += count > 0
    return Cells(counts[:end], representatives[:end], keys, indices)


def _define_bit_addition(typing_context: Any, address: Any, word: Any, weight: Any) -> Any:
    """Add `weight` to those of the 32 bytes at `address` whose bit is set in `word`.

    numba vectorizes only long loops, and is several times slower on a row of indicators.
    """

    def emit_addition(context: Any, builder: Any, signature: Any, values: Any) -> None:
        bits, counts, mask = (ir.VectorType(ir.IntType(n), WORD_BITS) for n in (1, 8, 32))
        weights = builder.insert_element(counts(None), values[2], ir.IntType(32)(0))
        weights = builder.shuffle_vector(weights, weights, mask(None))
        addend = builder.select(builder.bitcast(values[1], bits), weights, counts(None))
        pointer = builder.inttoptr(values[0], counts.as_pointer())
        builder.store(builder.add(builder.load(pointer, align=1), addend), pointer, align=1)

    return types.void(types.intp, types.uint32, types.uint8), emit_addition


_add_bits = cast(Callable[[Any, Any, Any], None], intrinsic(_define_bit_addition))


@compile_inner_loop()
def _add_rows(
    table: Table,
    cells: Cells,
    rows: Keys,
    sums: NDArray[np.uint8],
    loads: Ints,
    totals: NDArray[np.int32],
) -> None:
    """Add `rows` to their cells' `sums`, which move to `totals` before they can overflow.

    `loads` holds the weight that each cell has in `sums`.
    """
    width, indicators, address = sums.shape[1], table.indicators, np.intp(sums.ctypes.data)
    for row in rows:
        cell, weight = np.uint64(cells.indices[cells.keys[row]]), table.weights[row]
        loads[cell] += weight
        if loads[cell] > MAX_BYTE:
            loads[cell] = weight
            for i in range(width):
                totals[cell, i] += sums[cell, i]
                sums[cell, i] = 0
            if weight > MAX_BYTE:
                for i in range(width):
                    bit = indicators[row, i // WORD_BITS] >> (i % WORD_BITS) & 1
                    totals[cell, i] += weight * np.int64(bit)
                continue
        target = address + width * np.intp(cell)
        for word in range(indicators.shape[1]):
            _add_bits(target + WORD_BITS * word, indicators[row, word], np.uint8(weight))


@compiled
def count_indicators_by_cell(table: Table, cells: Cells, margin: Cells) -> NDArray[np.int32]:
    """Sum the indicators in each of `cells`, and then in each cell of their table `margin`."""
    cell_count, width = len(cells.counts), WORD_BITS * table.indicators.shape[1]
    totals = np.zeros((cell_count + len(margin.counts), width), np.int32)
    sums = np.zeros((cell_count, width), np.uint8)
    # The largest cell is what the others leave, so its rows need no visit.
    largest, rows, end = int(cells.counts.argmax()), np.empty(len(cells.keys), np.uint32), 0
    largest_key = cells.keys[cells.representatives[largest]]
    for row in range(len(rows)):
        rows[np.uint64(end)] = row
        end += cells.keys[row] != largest_key
    _add_rows(table, cells, rows[:end], sums, np.zeros(cell_count, np.int64), totals)
    remainder = np.zeros(width, np.int32)
    for i in range(len(table.marginals)):
        remainder[i] = table.marginals[i]
    for cell in range(cell_count):
        source, target = totals[cell], totals[cell_count + margin.indices[margin.keys[cell]]]
        for i in range(width):
            source[i] += sums[cell, i]
            target[i] += source[i]
            remainder[i] -= source[i]
    for cell in (largest, int(cell_count + margin.indices[margin.keys[largest]])):
        for i in range(width):
            totals[cell, i] += remainder[i]
    return totals
