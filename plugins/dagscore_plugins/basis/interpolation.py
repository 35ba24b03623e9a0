"""Compiled linear interpolation of several functions that share their knots."""

import numpy as np
from numpy.typing import NDArray

from dagscore.plugin import Floats, compile_with, compiled

BATCH_SIZE = 512
GRID_SIZE = 512
"""A uniform grid narrows the binary search, to one step if the knots are evenly spaced."""


@compiled
def interpolate_column(knots: Floats, values: Floats, column: Floats, out: Floats) -> None:
    """Set out[k, i] to function k at column[i]. It is constant beyond the knots, and NaN at NaN.

    `values[j, k]` is function k at `knots[j]`, of which there are at least 2.
    """
    count, low, high = len(knots), knots[0], knots[-1]
    scale = (GRID_SIZE - 1) / (high - low)
    starts, span = _build_grid(knots, scale)
    padded, slopes = np.empty(2 * count), np.zeros((len(out), count))
    for j in range(2 * count):
        padded[j] = knots[j] if j < count else np.inf
    for j in range(count - 1):
        for k in range(len(out)):
            slopes[k, j] = (values[j + 1, k] - values[j, k]) / (knots[j + 1] - knots[j])
    indices, distances = np.empty(BATCH_SIZE, np.uint64), np.empty(BATCH_SIZE)
    for start in range(0, len(column), BATCH_SIZE):
        batch = column[start : start + BATCH_SIZE]
        for i in range(len(batch)):
            value = low if batch[i] < low else batch[i]
            distances[i] = high if value > high else value
        for i in range(len(batch)):
            indices[i] = starts[_find_cell(distances[i], low, scale)]
        # Each step of the binary search covers the whole batch, so it needs no branch.
        remaining = span
        while remaining > 1:
            half = np.uint64(remaining // 2)
            for i in range(len(batch)):
                indices[i] += half * np.uint64(distances[i] >= padded[indices[i] + half])
            remaining -= remaining // 2
        for i in range(len(batch)):
            distances[i] -= padded[indices[i]]
        for k in range(len(out)):
            target, intercepts, gradients = out[k, start:], values[:, k], slopes[k]
            for i in range(len(batch)):
                target[i] = intercepts[indices[i]] + distances[i] * gradients[indices[i]]


@compile_with(inline="always")
def _find_cell(value: float, low: float, scale: float) -> np.uint32:
    """Return the grid cell of `value`, which is monotone in it; 0 for NaN."""
    position = (value - low) * scale
    position = position if position > 0 else 0.0
    return np.uint32(position if position < GRID_SIZE - 1 else GRID_SIZE - 1.0)


@compile_with(inline="always")
def _build_grid(knots: Floats, scale: float) -> tuple[NDArray[np.uint64], int]:
    """Return the first interval that overlaps each cell, and the most intervals in any cell."""
    starts, span, end = np.empty(GRID_SIZE, np.uint64), 1, 1
    for cell in range(GRID_SIZE):
        starts[cell] = first = end - 1
        while end < len(knots) and _find_cell(knots[end], knots[0], scale) <= cell:
            end += 1
        span = max(span, end - first)
    return starts, span
