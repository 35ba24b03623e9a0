"""Linear algebra on small matrices, in place. At this size LAPACK's overhead would dominate."""

import math

from dagscore.plugin import Floats
from dagscore_plugins.dp.simd import compile_simd


@compile_simd
def dot(a: Floats, b: Floats) -> float:
    """Return the inner product over the length of `a`."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@compile_simd
def add_gram(rows: Floats, out: Floats) -> None:
    """Add the Gram matrix of the first len(out) `rows` to the lower triangle of `out`.

    Blocks of 2 by 4 entries share their loads, which limit the speed of single inner products.
    """
    last = len(out) - 1
    for j in range(0, last + 1, 2):
        a, b = rows[j], rows[min(j + 1, last)]
        for m in range(0, j + 1, 4):
            w, x = rows[m], rows[min(m + 1, last)]
            y, z = rows[min(m + 2, last)], rows[min(m + 3, last)]
            aw = ax = ay = az = bw = bx = by = bz = 0.0
            for i in range(len(a)):
                aw, ax = aw + a[i] * w[i], ax + a[i] * x[i]
                ay, az = ay + a[i] * y[i], az + a[i] * z[i]
                bw, bx = bw + b[i] * w[i], bx + b[i] * x[i]
                by, bz = by + b[i] * y[i], bz + b[i] * z[i]
            products = (aw, ax, ay, az, bw, bx, by, bz)
            for index in range(8):
                row, column = j + index // 4, m + index % 4
                if column <= row <= last:
                    out[row, column] += products[index]


@compile_simd
def factorize_cholesky(precision: Floats) -> None:
    """Overwrite the lower triangle of the identity plus a Gram matrix with its Cholesky factor."""
    for j in range(len(precision)):
        for m in range(j + 1):
            entry = precision[j, m] - dot(precision[m][:m], precision[j])
            # A pivot is at least 1, except for rounding error.
            min_pivot = max(1.0, 1e-14 * precision[j, j])
            precision[j, m] = entry / precision[m, m] if m < j else math.sqrt(max(entry, min_pivot))


@compile_simd
def solve_lower(factor: Floats, vector: Floats) -> None:
    for j in range(len(factor)):
        for m in range(j):
            vector[j] -= factor[j, m] * vector[m]
        vector[j] /= factor[j, j]


@compile_simd
def solve_upper(factor: Floats, vector: Floats) -> None:
    """Solve with the transpose of the factor."""
    for j in range(len(factor) - 1, -1, -1):
        vector[j] /= factor[j, j]
        for m in range(j):
            vector[m] -= factor[j, m] * vector[j]


@compile_simd
def solve_cholesky(factor: Floats, vector: Floats) -> None:
    solve_lower(factor, vector)
    solve_upper(factor, vector)


@compile_simd
def subtract_terms(coefficients: Floats, terms: Floats, out: Floats) -> None:
    """Compute out -= coefficients @ terms."""
    for j in range(len(coefficients)):
        for i in range(len(out)):
            out[i] -= coefficients[j] * terms[j, i]


@compile_simd
def copy_vector(source: Floats, target: Floats) -> None:
    # Slice assignment takes numba seconds to compile.
    for i in range(len(source)):
        target[i] = source[i]
