"""The compiled scores of categorical families.

Each is J(parents and child) − J(parents) for a function J of a joint table. Every score of that
form gives Markov-equivalent graphs equal values.
"""

import numpy as np

from dagscore.plugin import Floats, Ints, compile_inner_loop, compiled
from dagscore_plugins.discrete.counting import Cells, count_indicators_by_cell, tabulate_rows
from dagscore_plugins.discrete.extension import score_extended_tables
from dagscore_plugins.discrete.layout import (
    MAX_INDICATOR_LEVELS,
    Codes,
    Model,
    Table,
    unpack_model,
    unpack_table,
)
from dagscore_plugins.discrete.terms import (
    Shape,
    compute_cell_prior,
    compute_cell_term,
    compute_parameter_penalty,
    compute_shape,
    compute_table_score,
)

MAX_BATCH_COUNTS = 1 << 23
"""Above this number of cells times indicators, added parents are counted one at a time."""


@compiled
def _list_family(p: int, node: int, parents: Ints, toggled: int) -> Ints:
    """List the completion index p, the parents with `toggled` added or removed, and `node`."""
    family = np.empty(len(parents) + 3, np.int64)
    family[0], k = p, 1
    for v in parents:
        family[k] = v
        k += v != toggled
    family[k] = toggled
    k += toggled != node and k > len(parents)
    family[k] = node
    return family[: k + 1]


@compiled
def _merge_rows(codes: Codes, variables: Ints, cells: Cells) -> Codes:
    """Return one row for each cell. Only the codes of `variables` are set."""
    merged = np.empty((len(codes), len(cells.counts)), np.uint16)
    for v in variables:
        for cell in range(len(cells.counts)):
            merged[v, cell] = codes[v, cells.representatives[cell]]
    return merged


@compile_inner_loop()
def _score_table(model: Model, shape: Shape, counts: Ints) -> float:
    prior, total = compute_cell_prior(model, shape.log_size), 0.0
    for count in counts:
        total += compute_cell_term(model, prior, count)
    return compute_table_score(model, shape, total, len(counts))


@compiled
def _score_rows(
    model: Model, codes: Codes, weights: Ints, level_counts: Ints, family: Ints
) -> float:
    cells = tabulate_rows(codes, weights, level_counts, family)
    margin = tabulate_rows(
        _merge_rows(codes, family, cells), cells.counts, level_counts, family[:-1]
    )
    margin_shape = compute_shape(model, level_counts, family[:-1])
    return (
        _score_table(model, compute_shape(model, level_counts, family), cells.counts)
        - _score_table(model, margin_shape, margin.counts)
        - compute_parameter_penalty(model, margin_shape.log_size, level_counts[family[-1]])
    )


@compiled
def score_family(tables: Ints, numbers: Floats, node: int, parents: Ints) -> float:
    """Compute one family's score."""
    table = unpack_table(tables)
    family = _list_family(len(table.codes) - 1, node, parents, node)
    model = unpack_model(numbers)
    return _score_rows(model, table.codes, table.weights, table.level_counts, family)


@compiled
def _score_additions(
    table: Table, model: Model, family: Ints, cells: Cells, merged: Codes
) -> Floats:
    """Score the family with each variable that has indicators as a further parent."""
    level_counts, end = table.level_counts, len(cells.counts)
    margin = tabulate_rows(merged, cells.counts, level_counts, family[:-1])
    sums = count_indicators_by_cell(table, cells, margin)
    shape = compute_shape(model, level_counts, family)
    margin_shape = compute_shape(model, level_counts, family[:-1])
    scores = score_extended_tables(table, model, shape, cells.counts, sums[:end])
    margin_scores = score_extended_tables(table, model, margin_shape, margin.counts, sums[end:])
    penalty = compute_parameter_penalty(model, margin_shape.log_size, level_counts[family[-1]])
    for v in range(len(scores)):
        scores[v] -= margin_scores[v] + penalty * level_counts[v]
    return scores


@compiled
def score_changes(
    tables: Ints, numbers: Floats, node: int, parents: Ints, floor: float, out: Floats
) -> float:
    """Compute a family's score and the exact gain of toggling each parent, in one pass."""
    table, model = unpack_table(tables), unpack_model(numbers)
    p, level_counts = len(table.codes) - 1, table.level_counts
    family = _list_family(p, node, parents, node)
    cells = tabulate_rows(table.codes, table.weights, level_counts, family)
    merged = _merge_rows(table.codes, family, cells)
    score = _score_rows(model, merged, cells.counts, level_counts, family)
    is_batched = len(cells.counts) * table.offsets[p] <= MAX_BATCH_COUNTS
    scores = _score_additions(table, model, family, cells, merged) if is_batched else np.zeros(p)
    for v in range(p):
        if v != node and not (is_batched and level_counts[v] <= MAX_INDICATOR_LEVELS):
            neighbor = _list_family(p, node, parents, v)
            scores[v] = _score_rows(model, table.codes, table.weights, level_counts, neighbor)
    for v in parents:
        neighbor = _list_family(p, node, parents, v)
        scores[v] = _score_rows(model, merged, cells.counts, level_counts, neighbor)
    for v in range(p):
        out[v] = scores[v] - score
    return score
