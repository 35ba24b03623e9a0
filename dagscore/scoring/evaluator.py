"""Family scores for compiled searches and samplers, under any kind of prior.

Every `Evaluator` has the same numba type, so a function that takes one is compiled once for all
priors, and cached on disk.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple, cast
from weakref import WeakValueDictionary

import numba
import numpy as np
from numba import types

from dagscore.data.effective_size import compute_edge_penalty
from dagscore.errors import PluginError
from dagscore.names import Floats, Ints
from dagscore.priors.interface import Kernel
from dagscore.runtime.jit import (
    build_indirect_call,
    cast_to_pointer,
    compile_with,
    get_function_address,
    jit_allocating,
    jit_inline,
)
from dagscore.runtime.threads import check_stop
from dagscore.scoring.local_score import LocalScore


class Evaluator(NamedTuple):
    """A kernel's function addresses (0 if absent), and the location of each node's arrays.

    A row of `layouts` holds the address and shape of the kernel's `tables`, the address and length
    of its `numbers`, and the address of the p by p pair penalties (0 if none). It is all zeros for
    a node without a sample. Addresses let samples differ in shape and dtype, without a copy.
    """

    score: int
    changes: int
    layouts: Ints


class InvalidScoreError(Exception):
    """Raised with (node, parents) when a kernel returns NaN or +inf."""


@cache
def _build_signatures(table_dtype: type) -> tuple[Any, Any]:
    real, integer = types.float64, types.int64
    score = real(numba.from_dtype(table_dtype)[:, :, ::1], real[::1], integer, integer[::1])
    return score, real(*score.args, real, real[::1])


_TABLES, _NUMBERS, _PENALTIES, _LAYOUT_SIZE = 0, 4, 6, 7
# int64 and float64 arrays are passed identically, so these calls serve an `IntegerKernel` too.
_call_score, _call_changes = map(build_indirect_call, _build_signatures(np.float64))
_compute_edge_penalty = jit_allocating(compute_edge_penalty)


@jit_inline
def _get_kernel_arrays(layouts: Ints, node: int) -> tuple[Floats, Floats]:
    shape = (layouts[node, _TABLES + 1], layouts[node, _TABLES + 2], layouts[node, _TABLES + 3])
    tables = numba.carray(cast_to_pointer(layouts[node, _TABLES]), shape)
    numbers = numba.carray(cast_to_pointer(layouts[node, _NUMBERS]), layouts[node, _NUMBERS + 1])
    return tables, numbers


@jit_allocating
def _penalize_family(layouts: Ints, node: int, parents: Ints, gains: Floats) -> float:
    """Return the family's penalty, and subtract its change from each of `gains` (may be empty)."""
    p = len(layouts)
    penalties = numba.carray(cast_to_pointer(layouts[node, _PENALTIES]), (p, p))
    for v in range(len(gains)):
        if gains[v] > -np.inf:
            gains[v] -= _compute_edge_penalty(penalties, node, v, parents)
    total = 0.0
    for i, parent in enumerate(parents):
        total += _compute_edge_penalty(penalties, node, parent, parents[:i])
        if len(gains):  # A removal refunds the penalty; the first loop charged it instead.
            gains[parent] += 2 * _compute_edge_penalty(penalties, node, parent, parents)
    return total


@jit_allocating
def compute_family_score(evaluator: Evaluator, node: int, parents: Ints) -> float:
    """Compute one family's log evidence. `parents` is contiguous, in any order."""
    layouts = evaluator.layouts
    if not layouts[node, _TABLES]:
        return 0.0
    tables, numbers = _get_kernel_arrays(layouts, node)
    score = _call_score(evaluator.score, (tables, numbers, node, parents))
    if not score < np.inf:
        raise InvalidScoreError(node, parents.copy())
    if layouts[node, _PENALTIES]:
        score -= _penalize_family(layouts, node, parents, numbers[:0])
    return score


@jit_allocating
def compute_parent_changes(
    evaluator: Evaluator, node: int, parents: Ints, min_gain: float, gains: Floats
) -> float:
    """Return the log evidence, and write the gain of toggling each parent to `gains`.

    On entry, -inf in `gains` marks the entries to skip, including `node`; their output is
    unspecified. An addition that gains at most `min_gain` may be reported as -inf. If the family
    scores -inf, every change to a finite score gains +inf.
    """
    layouts = evaluator.layouts
    if evaluator.changes and layouts[node, _TABLES]:
        tables, numbers = _get_kernel_arrays(layouts, node)
        score = _call_changes(evaluator.changes, (tables, numbers, node, parents, min_gain, gains))
        if layouts[node, _PENALTIES]:
            score -= _penalize_family(layouts, node, parents, gains)
        is_invalid = not score < np.inf
        for v in range(len(gains)):
            is_invalid |= (v != node) & (not gains[v] < np.inf)
        if score > -np.inf and not is_invalid:
            return score
        # Score each neighbor separately, so that the error names the invalid family.
        for v in range(len(gains)):
            gains[v] = -np.inf if v == node else 0.0
    score = compute_family_score(evaluator, node, parents)
    neighbor = np.empty(len(parents) + 1, np.int64)
    for v in range(len(gains)):
        if gains[v] != -np.inf:
            k = 0
            for parent in parents:
                neighbor[k] = parent
                k += parent != v
            neighbor[k] = v
            new_score = compute_family_score(evaluator, node, neighbor[: k + (k == len(parents))])
            gains[v] = new_score - score if new_score > -np.inf else new_score
    return score


@contextmanager
def open_evaluator(families: LocalScore) -> Iterator[Evaluator]:
    """Yield an evaluator for the block, and translate its errors to `PluginError`.

    The evaluator holds raw addresses, so it must not be used after the block.
    """
    kernels = [scorer for scorer in families.scorers if isinstance(scorer, Kernel)]
    sample_indices, penalties = families.sample_indices, families.penalties
    functions = {(kernel.score, kernel.changes, kernel.table_dtype) for kernel in kernels}
    if not (families.is_compiled and len(functions) == 1):
        # `LocalScore` selects the sample and applies the penalties.
        kernels = [Kernel(_score_in_python, np.zeros((0, 0, 0)), np.array([float(id(families))]))]
        sample_indices, penalties = [0] * len(sample_indices), [None]
        _python_scores[id(families)] = families
    layouts = np.zeros((len(kernels) + 1, _LAYOUT_SIZE), np.int64)  # Index -1 selects zeros.
    for index, (kernel, matrix) in enumerate(zip(kernels, penalties, strict=True)):
        layouts[index] = (
            *(kernel.tables.ctypes.data, *kernel.tables.shape),
            *(kernel.numbers.ctypes.data, len(kernel.numbers)),
            0 if matrix is None else matrix.ctypes.data,
        )
    first = kernels[0]
    score_signature, changes_signature = _build_signatures(cast(type, first.table_dtype))
    try:
        score = get_function_address(first.score, score_signature)
        changes = get_function_address(first.changes, changes_signature) if first.changes else 0
    except Exception as error:
        raise PluginError(
            f"Compiled code cannot call the kernel of the prior {families.prior.name!r}: {error!r}."
        ) from error
    try:
        yield Evaluator(score, changes, layouts[sample_indices])
    except InvalidScoreError as error:
        node, parents = error.args
        # Repeating the call from Python raises the error with its full message.
        families.evidence(node, tuple(sorted(parents.tolist())))
        raise PluginError(
            f"The prior {families.prior.name!r} returned an invalid log evidence for "
            f"{families.format_family(node, parents)}."
        ) from None


_python_scores: WeakValueDictionary[int, LocalScore] = WeakValueDictionary()


def _call_python_prior(handle: float, node: int, parents: Ints) -> float:
    check_stop()
    try:
        return _python_scores[int(handle)].evidence(node, tuple(sorted(parents.tolist()))).log
    except Exception:
        return np.nan  # Becomes an InvalidScoreError, which unwinds compiled code.


@compile_with(nogil=False)
def _score_in_python(tables: Floats, numbers: Floats, node: int, parents: Ints) -> float:
    handle = numbers[0]
    with numba.objmode(score="float64"):
        score = _call_python_prior(handle, node, parents)
    return score
