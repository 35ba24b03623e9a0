"""Single-precision exp and log, and batched random draws, in loops that vectorize (SIMD).

numba calls libm for exp and log one value at a time, which prevents vectorization of the loops that
dominate the samplers. Constants are cast to float32, because a Python float would promote the
arithmetic to double precision.
"""

import math
from typing import Any

import numpy as np
from numpy import float32
from numpy.typing import NDArray

from dagscore.plugin import compile_inner_loop, compile_with

type Floats32 = NDArray[np.float32]
type Labels = NDArray[np.int32]

# Every fast-math flag but those that assume away NaN and infinity.
_FAST_MATH = {"contract", "reassoc", "arcp", "nsz"}
# Wrappers and reference counting take most of the compilation time, so few functions have them.
compile_simd = compile_inner_loop(fastmath=_FAST_MATH)
"""For a function that allocates nothing, and that Python never calls."""
compile_allocating = compile_with(
    fastmath=_FAST_MATH, _nrt=True, no_cpython_wrapper=True, no_cfunc_wrapper=True
)
"""For a function that allocates, and that Python never calls."""
compile_entry_point = compile_with(fastmath=_FAST_MATH, _nrt=True, no_cfunc_wrapper=True)
_compile_inline = compile_inner_loop(fastmath={"contract"}, forceinline=True)

ONE = float32(1)
MAX_EXPONENT = float32(80)
_LOG_2 = float32(np.log(2))
_MANTISSA_BITS = 23
_BIAS = 127
_ROUNDER = float32(1.5 * 2**_MANTISSA_BITS)  # Adding it leaves the nearest integer in the low bits.
_SQRT_HALF_BITS = int(float32(np.sqrt(0.5)).view(np.int32))


@_compile_inline
def exp(x: Any) -> Any:
    """Return e to the power x, with x clipped to ±80."""
    x = min(max(float32(x), -MAX_EXPONENT), MAX_EXPONENT)
    rounded = x * (ONE / _LOG_2) + _ROUNDER
    r = x - (rounded - _ROUNDER) * _LOG_2
    tail = float32(1 / 6) + r * (float32(1 / 24) + r * (float32(1 / 120) + r * float32(1 / 720)))
    series = ONE + r * (ONE + r * (float32(1 / 2) + r * tail))
    bits = (float32(rounded).view(np.int32) + _BIAS) << _MANTISSA_BITS
    return series * np.int32(bits).view(float32)


@_compile_inline
def log(x: Any) -> Any:
    """Return the natural logarithm of a positive x."""
    return _compute_log(float32(x), float32(x) - ONE)


@_compile_inline
def log1p(x: Any) -> Any:
    """Return log(1 + x), accurately for a small x."""
    return _compute_log(ONE + float32(x), float32(x))


@_compile_inline
def _compute_log(x: Any, x_minus_one: Any) -> Any:
    bits = float32(x).view(np.int32)
    exponent = np.int32(np.int32(bits - _SQRT_HALF_BITS) >> _MANTISSA_BITS)
    mantissa = np.int32(bits - (exponent << _MANTISSA_BITS)).view(float32)
    excess = x_minus_one if exponent == 0 else mantissa - ONE
    s = excess / (excess + float32(2))
    q = s * s
    series = float32(2) + q * (float32(2 / 3) + q * (float32(2 / 5) + q * float32(2 / 7)))
    return float32(exponent) * _LOG_2 + s * series


@compile_simd
def add_logs(a: float, b: float) -> float:
    """Return log(exp(a) + exp(b)), in double precision."""
    return max(a, b) + math.log1p(math.exp(-abs(a - b)))


@compile_simd
def fill_uniform(uniforms: Floats32, rng: np.random.Generator) -> None:
    """Hash a random counter with MurmurHash3's finalizer: faster than one `rng` call per value."""
    word = np.uint32
    start, stride = word(rng.random() * 2**32), word(word(rng.random() * 2**32) | word(1))
    for i in range(len(uniforms)):
        bits = word(start + word(i) * stride)
        bits = word(word(bits ^ (bits >> word(16))) * word(0x85EBCA6B))
        bits = word(word(bits ^ (bits >> word(13))) * word(0xC2B2AE35))
        bits = word(bits ^ (bits >> word(16)))
        uniforms[i] = (float32(np.int32(bits >> word(9))) + float32(0.5)) * float32(2**-23)


@compile_simd
def draw_categorical(
    cumulative: Floats32, category_count: int, uniforms: Floats32, chosen: Labels
) -> None:
    """Draw a category per column of `cumulative`, whose first row is 0. Overwrites `uniforms`."""
    for p in range(len(uniforms)):
        uniforms[p] *= cumulative[category_count, p]
        chosen[p] = 0
    for category in range(1, category_count):
        for p in range(len(uniforms)):
            chosen[p] += cumulative[category, p] < uniforms[p]
