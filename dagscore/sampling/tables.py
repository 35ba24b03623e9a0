"""Each node's weight for every subset of its candidate parents, and their subset sums.

Weights span thousands of log units and are later subtracted, so a sum is stored as a mantissa and
a base-2 exponent. That keeps all 16 digits, which a large logarithm would not.
"""

import math
from typing import NamedTuple

import numpy as np

from dagscore.names import Floats, Ints
from dagscore.runtime.jit import compile_inner_loop

MANTISSA, EXPONENT = 0, 1
ZERO_EXPONENT = -1e15
"""The exponent of zero. It is finite, so that a difference of two exponents is never NaN."""
MIN_EXPONENT = ZERO_EXPONENT / 10
"""Exponents below this represent zero."""
_NEGATIVE_POWERS = np.append(0.5 ** np.arange(400), 0.0)


class ParentTables(NamedTuple):
    """Tables indexed by [node, bitmask]. Bit c is `candidates[node, c]`, padded with -1.

    `log_weights` holds each family's log weight, and `sums` the total weight of its subsets.
    """

    candidates: Ints
    log_weights: Floats
    sums: Floats

    def compute_log_sums(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.sums[..., MANTISSA]) + math.log(2) * self.sums[..., EXPONENT]


def build_parent_tables(candidates: Ints, log_weights: Floats) -> ParentTables:
    sums = np.empty((*log_weights.shape, 2))
    for node in range(len(log_weights)):
        _sum_subsets(log_weights[node], sums[node])
    return ParentTables(candidates, log_weights, sums)


@compile_inner_loop()
def compute_exp2(exponent: float) -> float:
    """Compute 2^`exponent` by table lookup, for an integer `exponent` of at most 0."""
    value: float = _NEGATIVE_POWERS[
        np.uint64(min(max(-exponent, 0.0), len(_NEGATIVE_POWERS) - 1.0))
    ]
    return value


@compile_inner_loop(python_callable=True)
def _sum_subsets(log_weights: Floats, sums: Floats) -> None:
    for chosen in range(len(log_weights)):
        bits = log_weights[chosen] / math.log(2)
        exponent = np.floor(bits)
        sums[chosen, MANTISSA] = 2 ** (bits - exponent) if bits > MIN_EXPONENT else 0.0
        sums[chosen, EXPONENT] = exponent if bits > MIN_EXPONENT else ZERO_EXPONENT
    bit = 1
    while bit < len(log_weights):
        for start in range(0, len(log_weights), 2 * bit):
            for subset in range(start, start + bit):
                superset = subset + bit
                max_exponent = max(sums[superset, EXPONENT], sums[subset, EXPONENT])
                total = sums[superset, MANTISSA] * compute_exp2(
                    sums[superset, EXPONENT] - max_exponent
                )
                total += sums[subset, MANTISSA] * compute_exp2(
                    sums[subset, EXPONENT] - max_exponent
                )
                has_carry = total >= 2
                sums[superset, MANTISSA] = total / 2 if has_carry else total
                sums[superset, EXPONENT] = max_exponent + has_carry
        bit *= 2


@compile_inner_loop()
def draw_parents(
    log_weights: Floats, sums: Floats, allowed: int, excluded: int, uniform: float
) -> int:
    """Draw by weight a subset of `allowed` that is no subset of `excluded` (-1 excludes none).

    This is inverse transform sampling. Deciding the candidates outside `excluded` first puts the
    excluded sets at the start of the distribution function, where they are skipped.
    """
    base_exponent = sums[allowed, EXPONENT]
    skipped = (
        0.0
        if excluded < 0
        else sums[excluded, MANTISSA] * compute_exp2(sums[excluded, EXPONENT] - base_exponent)
    )
    remaining = skipped + (1 - uniform) * (sums[allowed, MANTISSA] - skipped)
    chosen, undecided = 0, allowed
    while undecided:
        first = undecided & ~excluded or undecided
        bit = first & -first
        undecided ^= bit
        weight_without = _sum_weights_between(log_weights, sums, chosen, undecided, base_exponent)
        if remaining > weight_without:
            remaining -= weight_without
            chosen |= bit
    return chosen


@compile_inner_loop()
def _sum_weights_between(
    log_weights: Floats, sums: Floats, chosen: int, optional: int, base_exponent: float
) -> float:
    """Sum the weights of the sets with all of `chosen` and any of `optional`, in fewer terms."""
    is_direct = count_bits(optional) < count_bits(chosen)
    varied = optional if is_direct else chosen
    total, part = 0.0, varied
    while True:
        if is_direct:
            total += math.exp(log_weights[chosen | part] - base_exponent * math.log(2))
        else:
            index = optional | (chosen ^ part)
            term = sums[index, MANTISSA] * compute_exp2(sums[index, EXPONENT] - base_exponent)
            total += -term if count_bits(part) & 1 else term
        if not part:
            return total
        part = (part - 1) & varied


@compile_inner_loop()
def count_bits(bits: int) -> int:
    count = 0
    while bits:
        bits &= bits - 1
        count += 1
    return count
