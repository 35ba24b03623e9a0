"""The scores of one joint table extended by each further variable.

The loops run over all levels of all variables at once, and do not branch on a count: counts vary at
random, so mispredicted branches would cost more than the arithmetic.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dagscore.plugin import Floats, Ints, compile_inner_loop, compiled
from dagscore_plugins.discrete.layout import MAX_INDICATOR_LEVELS, Model, Table
from dagscore_plugins.discrete.terms import (
    TABULATED_COUNTS,
    Shape,
    compute_cell_prior,
    compute_large_term,
    compute_table_score,
    tabulate_cell_terms,
)
from dagscore_plugins.gaussian.changes import apply_log

type Counts = NDArray[np.int32]


class Levels(NamedTuple):
    """One entry for each indicator.

    Attributes
    ----------
    starts
        Where the tabulated terms of the indicator's cells start.
    term_sums, occupied_counts
        The sum of the indicator's cell terms, and the number of its occupied cells.
    large_entries, arguments, large_terms
        Scratch space for the indicators whose counts in one cell are not tabulated, for those
        counts plus the prior's mass, and for their terms.
    """

    starts: NDArray[np.uint32]
    term_sums: Floats
    occupied_counts: Counts
    large_entries: NDArray[np.uint32]
    arguments: Floats
    large_terms: Floats


@compile_inner_loop()
def _add_cells(
    model: Model, totals: Ints, sums: Counts, terms: Floats, priors: Floats, levels: Levels
) -> None:
    """Accumulate the terms of all cells in `levels`. It overwrites `sums`."""
    starts, term_sums, size = levels.starts, levels.term_sums, len(levels.starts)
    for cell in range(len(totals)):
        counts = sums[cell]
        for i in range(size if model.is_sparse else 0):
            levels.occupied_counts[i] += counts[i] > 0
        if totals[cell] >= TABULATED_COUNTS:
            end = 0
            for i in range(size):
                levels.large_entries[np.uint64(end)] = i
                end += counts[i] >= TABULATED_COUNTS
            entries, large_terms = levels.large_entries[:end], levels.large_terms[:end]
            for j in range(end):
                i = entries[j]
                group = starts[i] // TABULATED_COUNTS
                levels.arguments[j] = large_terms[j] = priors[group, 0] + counts[i]
                term_sums[i] -= priors[group, 1]
                counts[i] = 0
            apply_log(large_terms)
            for j in range(end):
                large_terms[j] = compute_large_term(model, levels.arguments[j], large_terms[j])
            for j in range(end):
                term_sums[entries[j]] += large_terms[j]
        for i in range(size):
            counts[i] += starts[i]
    # Two cells at a time halve the loads and stores of `term_sums`.
    for cell in range(1, len(totals), 2):
        first, second = sums[cell - 1], sums[cell]
        for i in range(size):
            term_sums[i] += terms[np.uint32(first[i])] + terms[np.uint32(second[i])]
    for i in range(size * (len(totals) % 2)):
        term_sums[i] += terms[np.uint32(sums[-1, i])]


@compiled
def score_extended_tables(
    table: Table, model: Model, shape: Shape, totals: Ints, sums: Counts
) -> Floats:
    """Compute J with each variable added, given the cells' `totals` and indicator `sums`.

    The result is 0 for a variable that has no indicators.
    """
    p, offsets = len(table.codes) - 1, table.offsets
    size, group_count = offsets[p], MAX_INDICATOR_LEVELS + 1
    indices = np.empty((2, size), np.uint32)
    reals = np.zeros((3, size))
    levels = Levels(indices[0], reals[0], np.zeros(size, np.int32), indices[1], reals[1], reals[2])
    terms, priors = np.empty((group_count, TABULATED_COUNTS)), np.zeros((group_count, 2))
    # All cells have one prior, unless a fixed mass is divided among them.
    is_divided, tabulated_groups = model.concentration > 0 and not model.is_sparse, 0
    for v in range(p):
        group = max(offsets[v + 1] - offsets[v], 1) if is_divided else 1
        for i in range(offsets[v], offsets[v + 1]):
            levels.starts[i] = group * TABULATED_COUNTS
        if not tabulated_groups >> group & 1:
            prior = compute_cell_prior(model, shape.log_size + math.log(group))
            if model.concentration:
                priors[group, 0], priors[group, 1] = prior.mass, prior.log_gamma
            tabulate_cell_terms(model, prior, terms[group])
            tabulated_groups |= 1 << group
    _add_cells(model, totals, sums, terms.reshape(-1), priors, levels)
    scores = np.zeros(p)
    for v in range(p):
        term_sum, occupied = 0.0, 0
        for i in range(offsets[v], offsets[v + 1]):
            term_sum += levels.term_sums[i]
            occupied += levels.occupied_counts[i]
        if offsets[v] < offsets[v + 1]:
            log_size = shape.log_size + (math.log(table.level_counts[v]) if model.is_sparse else 0)
            extended = Shape(log_size, shape.saturation_cost + model.saturation_costs[v])
            scores[v] = compute_table_score(model, extended, term_sum, int(np.int64(occupied)))
    return scores
