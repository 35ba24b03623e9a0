"""The compiled BGe score of variables that are blocks of columns.

`tables[0]` is the posterior scatter matrix A, scaled so that the prior's is the identity. A set S
of variables with d columns has the log marginal likelihood

    m(S) = constant[d] − (shape + d / 2)·log|A[S]|

and a family scores offset[node] + m(parents and node) − m(parents) − Σ penalty[node, parent].
`penalty` is symmetric, so Markov-equivalent graphs score equally.

Variables are ranked by decreasing block size, and column k of the variable of rank r has the index
plane_starts[k] + r. A loop over one plane therefore vectorizes (SIMD) across variables.
"""

import math

import numpy as np

from dagscore.plugin import Floats, Ints, compile_inner_loop, compile_with, compiled
from dagscore_plugins.gaussian.changes import apply_log
from dagscore_plugins.gaussian.kernel import compute_cholesky

VARIABLE_COUNT, MAX_BLOCK_SIZE, SHAPE, HEADER_SIZE = range(4)
"""The header of `numbers`. `pack_arrays` gives the layout of the rest."""
MIN_PIVOT = 1.0
"""A is the identity plus a Gram matrix, so a smaller Schur complement is rounding error."""

_inner_loop = compile_inner_loop(fastmath={"contract"})


def pack_arrays(
    scatter: Floats,
    block_offsets: Ints,
    shape: float,
    constants: Floats,
    offsets: Floats,
    penalties: Floats,
) -> tuple[Floats, Floats]:
    """Return the kernel's `tables` and `numbers`. `scatter` has each block's columns adjacent."""
    sizes = np.diff(block_offsets)
    order = np.argsort(-sizes, kind="stable")
    planes = [block_offsets[order[sizes[order] > k]] + k for k in range(sizes.max())]
    plane_starts = np.cumsum([0, *map(len, planes)])
    columns = np.concatenate(planes)
    header = np.array([len(sizes), len(planes), shape])
    numbers: list[Floats | Ints] = [
        header,
        np.argsort(order),
        sizes,
        offsets,
        plane_starts,
        constants,
        penalties.ravel(),
    ]
    return scatter[np.ix_(columns, columns)][None], np.concatenate(numbers, dtype=np.float64)


@compile_with(inline="always")
def _unpack_numbers(numbers: Floats, node: int) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """Return views of the ranks, block sizes, plane starts, constants and `node`'s penalties."""
    p, planes_start = int(numbers[VARIABLE_COUNT]), HEADER_SIZE + 3 * int(numbers[VARIABLE_COUNT])
    constants_start = planes_start + int(numbers[MAX_BLOCK_SIZE]) + 1
    penalties_start = len(numbers) - (p - node) * p
    return (
        numbers[HEADER_SIZE : HEADER_SIZE + p],
        numbers[HEADER_SIZE + p : HEADER_SIZE + 2 * p],
        numbers[planes_start:constants_start],
        numbers[constants_start:],
        numbers[penalties_start : penalties_start + p],
    )


@compiled
def _list_columns(numbers: Floats, node: int, parents: Ints) -> tuple[Ints, int, float]:
    """Return the family's columns (the node's last), the parents' column count and the offset."""
    ranks, sizes, plane_starts, _, penalties = _unpack_numbers(numbers, node)
    parent_column_count, offset = 0, numbers[HEADER_SIZE + 2 * len(ranks) + node]
    for parent in parents:
        parent_column_count += int(sizes[parent])
        offset -= penalties[parent]
    columns, index = np.empty(parent_column_count + int(sizes[node]), np.int64), 0
    for i in range(len(parents) + 1):
        v = parents[i] if i < len(parents) else node
        for k in range(int(sizes[v])):
            columns[index] = int(plane_starts[k] + ranks[v])
            index += 1
    return columns, parent_column_count, offset


@compiled
def score_family(tables: Floats, numbers: Floats, node: int, parents: Ints) -> float:
    """Return the log evidence of one family."""
    columns, parent_count, log_score = _list_columns(numbers, node, parents)
    constants, count = _unpack_numbers(numbers, node)[3], len(columns)
    lower = compute_cholesky(tables[0], columns[-1], columns[:-1])
    log_score += constants[count] - constants[parent_count]
    for i in range(count):
        exponent = count - parent_count if i < parent_count else 2 * numbers[SHAPE] + count
        log_score -= exponent * math.log(max(lower[i, i], MIN_PIVOT))
    return float(log_score)


@compiled
def compute_gains(
    tables: Floats, numbers: Floats, node: int, parents: Ints, floor: float, out: Floats
) -> float:
    """Implement `Kernel.changes`. It ignores `floor`.

    Adding v multiplies |A[S]| by the determinant of v's Schur complement, and removing v by that of
    v's block of A[S]⁻¹. Both are the determinants of a Gram matrix of `_eliminate_columns`'s rows.
    """
    table, p, shape = tables[0], len(out), numbers[SHAPE]
    ranks, sizes, plane_starts, constants, penalties = _unpack_numbers(numbers, node)
    columns, parent_count, log_score = _list_columns(numbers, node, parents)
    count, plane_count = len(columns), len(plane_starts) - 1
    rows = np.empty((count, len(table)))
    schur = np.empty((2, plane_count, len(table)))
    factors, signs = np.empty(p), np.ones(p)
    for parent in parents:
        signs[int(ranks[parent])] = -1.0
    signs[int(ranks[node])] = -1.0
    pivots = np.empty(count)
    _eliminate_columns(table, columns, rows, pivots)
    _copy_diagonal_blocks(table, plane_starts, signs, schur[0])
    log_determinant, start = 0.0, 0
    for v in range(p):
        out[v] = -signs[int(ranks[v])] * penalties[v]
    for stop, sign in ((parent_count, -1.0), (count, 1.0)):
        for i in range(start, stop):
            log_determinant += 2 * math.log(pivots[i])
        _subtract_products(rows[start:stop], plane_starts, signs, schur[0])
        _compute_log_determinants(schur[0], plane_starts, schur[1], factors)
        current = constants[stop] - (shape + stop / 2) * log_determinant
        log_score += sign * current
        for v in range(p):
            rank = int(ranks[v])
            size = max(stop + int(signs[rank] * sizes[v]), 0)
            changed = constants[size] - (shape + size / 2) * (log_determinant + factors[rank])
            out[v] += sign * (changed - current)
        start = stop
    return log_score


@_inner_loop
def _eliminate_columns(table: Floats, columns: Ints, rows: Floats, pivots: Floats) -> None:
    """Set `rows` to L⁻¹·table[columns], but to L⁻¹ at `columns`, for their Cholesky factor L."""
    count, width = len(columns), len(table)
    for i in range(count):
        row, column = rows[i], columns[i]
        source = table[column]
        for v in range(width):
            row[v] = source[v]
        for m in range(i):
            row[columns[m]] = 0.0
        for m in range(0, i - 1, 2):
            a, b = rows[m], rows[m + 1]
            weight_a, weight_b = a[column], b[column]
            a[column] = b[column] = 0.0
            for v in range(width):
                row[v] = row[v] - weight_a * a[v] - weight_b * b[v]
            row[column] -= weight_a * weight_a + weight_b * weight_b
        if i % 2:
            a = rows[i - 1]
            weight_a, a[column] = a[column], 0.0
            for v in range(width):
                row[v] -= weight_a * a[v]
            row[column] -= weight_a * weight_a
        pivots[i] = math.sqrt(max(row[column], MIN_PIVOT))
        row[column], scale = 1.0, 1 / pivots[i]
        for v in range(width):
            row[v] *= scale


@_inner_loop
def _copy_diagonal_blocks(table: Floats, plane_starts: Floats, signs: Floats, out: Floats) -> None:
    """Set out[b, plane a] to each variable's entry (a, b) for b ≤ a, or to 0 in the family."""
    for a in range(len(plane_starts) - 1):
        start = int(plane_starts[a])
        for b in range(a + 1):
            other = int(plane_starts[b])
            for rank in range(int(plane_starts[a + 1]) - start):
                value = table[start + rank, other + rank]
                out[b, start + rank] = value if signs[rank] > 0 else 0.0


@_inner_loop
def _subtract_products(rows: Floats, plane_starts: Floats, signs: Floats, blocks: Floats) -> None:
    """Subtract each variable's Gram matrix of `rows`, times its sign, from `blocks`."""
    for a in range(len(plane_starts) - 1):
        start, stop = int(plane_starts[a]), int(plane_starts[a + 1])
        for b in range(a + 1):
            target, other = blocks[b, start:stop], int(plane_starts[b])
            for i in range(len(rows)):
                left, right = rows[i, start:stop], rows[i, other:]
                for rank in range(len(target)):
                    target[rank] -= signs[rank] * left[rank] * right[rank]


@_inner_loop
def _compute_log_determinants(
    blocks: Floats, plane_starts: Floats, work: Floats, out: Floats
) -> None:
    """Write the log determinant of each variable's block to `out`, by LDL' decomposition."""
    width = blocks.shape[1]
    for rank in range(len(out)):
        out[rank] = 0.0
    for a in range(len(plane_starts) - 1):
        start, stop = int(plane_starts[a]), int(plane_starts[a + 1])
        for b in range(a + 1):
            target, source, other = work[b, start:stop], blocks[b, start:], int(plane_starts[b])
            for rank in range(len(target)):
                target[rank] = source[rank]
            for m in range(b):
                left, right = work[m, start:stop], work[m, other:width]
                pivots = work[m, int(plane_starts[m]) : width]
                for rank in range(len(target)):
                    target[rank] -= left[rank] * right[rank] / pivots[rank]
    for a in range(len(plane_starts) - 1):
        diagonal = work[a, int(plane_starts[a]) : int(plane_starts[a + 1])]
        for rank in range(len(diagonal)):
            # The node's own block is 0 until its columns are eliminated.
            diagonal[rank] = diagonal[rank] if diagonal[rank] > 1e-300 else 1.0
        apply_log(diagonal)
        for rank in range(len(diagonal)):
            out[rank] += diagonal[rank]
