"""The score J of one joint table. docs/discrete.md gives the formulas."""

import math
from typing import NamedTuple

import numpy as np

from dagscore.plugin import Floats, Ints, compile_inner_loop
from dagscore_plugins.discrete.layout import Model
from dagscore_plugins.gaussian.changes import apply_log

TABULATED_COUNTS = 64
MIN_STIRLING_ARGUMENT = 16
MAX_LOG_SIZE = 650.0
"""Keeps the size of a table finite."""


class Shape(NamedTuple):
    """The log of a table's number of cells, and the sum of its variables' saturation costs."""

    log_size: float
    saturation_cost: float


class CellPrior(NamedTuple):
    """The Dirichlet parameter of a cell, its log, which cannot underflow, and its log Γ."""

    mass: float
    log_mass: float
    log_gamma: float


@compile_inner_loop()
def compute_shape(model: Model, level_counts: Ints, variables: Ints) -> Shape:
    log_size = cost = 0.0
    for v in variables:
        if v < len(model.saturation_costs):  # The completion index is no variable.
            log_size += math.log(level_counts[v])
            cost += model.saturation_costs[v]
    return Shape(log_size, cost)


@compile_inner_loop()
def compute_cell_prior(model: Model, log_size: float) -> CellPrior:
    log_mass = math.log(model.concentration or 1.0) - (0.0 if model.is_sparse else log_size)
    mass = math.exp(log_mass)
    return CellPrior(mass, log_mass, math.lgamma(mass + 1) - log_mass)


@compile_inner_loop(forceinline=True)
def _compute_stirling_series(x: float) -> float:
    """Compute log Γ(x) − (x − ½)·log x + x."""
    y = 1 / x
    return 0.9189385332046728 + y * (
        1 / 12 - y * y * (1 / 360 - y * y * (1 / 1260 - y * y * (1 / 1680)))
    )


@compile_inner_loop(forceinline=True)
def compute_large_term(model: Model, x: float, log_x: float) -> float:
    """Compute log Γ(x) for x ≥ MIN_STIRLING_ARGUMENT, or x·log x for the likelihood."""
    if not model.concentration:
        return x * log_x
    return (x - 0.5) * log_x - x + _compute_stirling_series(x)


@compile_inner_loop(forceinline=True)
def compute_cell_term(model: Model, prior: CellPrior, count: int) -> float:
    """Compute log Γ(mass + count) − log Γ(mass), or count·log(count) for the likelihood."""
    if not model.concentration:
        return count * math.log(count)
    if count >= MIN_STIRLING_ARGUMENT:
        x = prior.mass + count
        return compute_large_term(model, x, math.log(x)) - prior.log_gamma
    product = 1.0
    for i in range(1, count):
        product *= prior.mass + i
    return prior.log_mass + math.log(product)


@compile_inner_loop()
def tabulate_cell_terms(model: Model, prior: CellPrior, terms: Floats) -> None:
    """Write the terms of the counts below `TABULATED_COUNTS`."""
    for count in range(TABULATED_COUNTS):
        terms[count] = max(prior.mass + (count - 1) if model.concentration else count, 1.0)
    apply_log(terms)
    terms[0], terms[1] = 0.0, prior.log_mass if model.concentration else 0.0
    for count in range(2, TABULATED_COUNTS):
        terms[count] += terms[count - 1] if model.concentration else (count - 1) * terms[count]


@compile_inner_loop()
def _compute_log_binomial(log_size: float, k: float) -> float:
    """Compute log C(size, k), without the cancellation of log Γ(size) in a huge table."""
    size = math.exp(min(log_size, MAX_LOG_SIZE))
    rest = max(size - k, 0.0)
    if rest < MIN_STIRLING_ARGUMENT:
        return math.lgamma(size + 1) - math.lgamma(rest + 1) - math.lgamma(k + 1)
    series = _compute_stirling_series(size) - _compute_stirling_series(rest)
    return k * (log_size - 1) - (rest + 0.5) * math.log1p(-k / size) + series - math.lgamma(k + 1)


@compile_inner_loop()
def compute_table_score(model: Model, shape: Shape, term_sum: float, cell_count: int) -> float:
    """Compute J from the sum of the terms of a table's `cell_count` occupied cells."""
    score, k = term_sum / model.completion_count, cell_count / model.completion_count
    if model.is_sparse:
        mass, n = k * model.concentration, model.row_count
        score += math.lgamma(mass) - math.lgamma(mass + n)
        score -= _compute_log_binomial(shape.log_size, k) + shape.saturation_cost * (k / n) ** 2
    return score / model.temperature


@compile_inner_loop()
def compute_parameter_penalty(model: Model, log_configurations: float, level_count: int) -> float:
    configurations = np.rint(math.exp(min(log_configurations, MAX_LOG_SIZE)))
    return float(model.parameter_penalty * configurations * (level_count - 1) / model.temperature)
