"""The cheapest approximation of the linear form: the entropy of least-squares residuals.

It only guides order search, which scores many more families than refinement does afterwards.
The entropy is that of a kernel density estimate on a grid, and so is continuous in the residuals.
"""

import math

import numpy as np
from numpy import float32

from dagscore.plugin import Floats, Ints, Kernel
from dagscore_plugins.dp.binned import BIN_COUNT, BIN_SCALE
from dagscore_plugins.dp.linalg import (
    copy_vector,
    factorize_cholesky,
    solve_cholesky,
    subtract_terms,
)
from dagscore_plugins.dp.simd import ONE, compile_entry_point, log

MARGIN = 5
SMOOTHING_WEIGHTS = np.exp(-0.5 * (np.arange(-MARGIN, MARGIN + 1) / 1.7) ** 2)


def build_entropy_kernel(standardized: Floats) -> Kernel:
    """`standardized` has a centered row for each variable. Scores omit a constant for each node."""
    gram = standardized @ standardized.T
    return Kernel(_score_family, standardized[:, None], gram.ravel())


@compile_entry_point
def _score_family(tables: Floats, numbers: Floats, node: int, parents: Ints) -> float:
    p, n, size = len(tables), tables.shape[2], len(parents)
    factor, beta, errors = np.empty((size, size)), np.empty(size), np.empty(n)
    for j in range(size):
        beta[j] = numbers[parents[j] * p + node]
        for m in range(j + 1):
            factor[j, m] = numbers[parents[j] * p + parents[m]]
    factorize_cholesky(factor)
    solve_cholesky(factor, beta)
    copy_vector(tables[node, 0], errors)
    for j in range(size):
        subtract_terms(beta[j : j + 1], tables[parents[j]], errors)
    scale = 1e-9
    for i in range(n):
        scale += abs(errors[i])
    scale *= math.sqrt(math.pi / 2) / n

    # The grid is uniform in e / (BIN_SCALE + |e|), so that it covers heavy tails.
    positions, log_jacobian = np.empty(n, float32), float32(0)
    for i in range(n):
        error = float32(errors[i]) * float32(1 / (BIN_SCALE * scale))
        shrinkage = ONE / (ONE + abs(error))
        positions[i] = (error * shrinkage + ONE) * float32(BIN_COUNT / 2) + float32(MARGIN)
        log_jacobian += log(shrinkage)
    counts = np.zeros(BIN_COUNT + 2 * MARGIN + 2)
    for i in range(n):
        index = np.uint32(positions[i])
        counts[index] += 1 + index - positions[i]
        counts[index + 1] += positions[i] - index
    total = 2.0 * log_jacobian - n * math.log(scale)
    for b in range(BIN_COUNT + 1):
        density = 1e-9
        for offset in range(2 * MARGIN + 1):
            density += SMOOTHING_WEIGHTS[offset] * counts[b + offset]
        total += counts[b + MARGIN] * log(density)
    for j in range(size):
        total -= math.log(max(factor[j, j] / scale, 1.0))  # Laplace's method for the slopes.
    return float(total)
