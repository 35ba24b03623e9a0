"""Adapt the block proposal, each node's candidate parents and partners, to past draws."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from dagscore.graphs.dags import Dag
from dagscore.names import Bools, Floats, Ints
from dagscore.runtime.jit import compiled
from dagscore.runtime.threads import get_stop_flag, run_jobs
from dagscore.sampling.block_move import BlockProposal
from dagscore.sampling.state import TargetDensity, compute_log_weight
from dagscore.sampling.tables import build_parent_tables
from dagscore.scoring.evaluator import Evaluator

PARTNER_SLOTS = 256
UNCERTAINTY_WEIGHT = 12.0
"""How strongly blocks favor the most uncertain edges."""
PRUNING_MARGIN = 12.0
"""A set whose log weight is this far below one of its subsets' is not extended."""


def build_proposal(
    evaluator: Evaluator,
    target: TargetDensity,
    frequencies: Floats,
    errors: Floats,
    dags: Sequence[Dag],
    candidate_count: int,
    threads: int | None,
) -> BlockProposal:
    """Build a proposal from each edge's `frequencies` in [0, 1] and Monte Carlo `errors`.

    No subset of a family of `dags` is pruned: collinear parents may help only together.
    """
    p, adjacency = len(frequencies), np.maximum(frequencies, frequencies.T)
    # Reversing an edge gives each endpoint the other's parents.
    relevance = (
        frequencies
        + 0.2 * adjacency
        + 0.02 * np.minimum(frequencies @ frequencies.T + frequencies @ frequencies, 2)
    )
    relevance += 0.002 * np.minimum(adjacency @ adjacency, 2)
    is_optional = (target.edge_weights > -np.inf) & ~target.required
    ranked = np.argsort(np.where(is_optional, -relevance, 1.0).T, axis=1, kind="stable")[
        :, :candidate_count
    ]
    nodes = np.arange(p)[:, None]
    candidates = np.where(is_optional[ranked, nodes], ranked, -1)
    bits = np.zeros((p, p), np.int64)
    bits[nodes, ranked] = (candidates >= 0) << np.arange(candidate_count)
    log_weights = np.full((p, 1 << candidate_count), -np.inf)

    def fill_row(node: int) -> None:
        node_candidates, required = candidates[node], np.flatnonzero(target.required[:, node])
        parents = np.concatenate([required, node_candidates])
        row = log_weights[node, : 1 << int((node_candidates >= 0).sum())]
        subsets, is_kept = np.arange(len(row)), np.zeros(len(row), np.bool_)
        for family in {dag[node] for dag in dags}:
            is_kept |= subsets & ~bits[node, list(family)].sum() == 0
        _score_candidate_sets(
            evaluator, target, node, node_candidates, parents, is_kept, row, get_stop_flag()
        )

    run_jobs([partial(fill_row, node) for node in range(p)], threads)
    return BlockProposal(
        build_parent_tables(candidates, log_weights),
        bits,
        _build_partner_table(frequencies, errors),
    )


def _build_partner_table(frequencies: Floats, errors: Floats) -> Ints:
    """Favor partners across uncertain edges, while every pair keeps a positive weight."""
    p = len(frequencies)
    adjacency = np.maximum(frequencies, frequencies.T)
    variance = frequencies * (1 - frequencies)
    uncertainty = (2 * (variance + variance.T)) ** 2
    if errors.any():
        relative_errors = np.maximum(errors, errors.T) / errors.max()
        uncertainty = uncertainty / 2 + 2 * relative_errors**4
    affinity = np.sqrt(adjacency) * (adjacency > 0.02) + 0.1 / p + UNCERTAINTY_WEIGHT * uncertainty
    np.fill_diagonal(affinity, 1e-9)
    weights = np.vstack([affinity, 1 + UNCERTAINTY_WEIGHT * uncertainty.sum(axis=1)]).cumsum(axis=1)
    slot_count = max(PARTNER_SLOTS, 4 * p)
    quantiles = (np.arange(slot_count) + 0.5) / slot_count
    return np.array([np.searchsorted(row, quantiles * row[-1]) for row in weights])


@compiled
def _score_candidate_sets(
    evaluator: Evaluator,
    target: TargetDensity,
    node: int,
    candidates: Ints,
    parents: Ints,
    is_kept: Bools,
    log_weights: Floats,
    stop_flag: Ints,
) -> None:
    """Score each unpruned set of candidates. `parents` starts with the required parents."""
    best = np.empty(len(log_weights))  # The maximum over each set's subsets.
    for chosen in range(len(log_weights)):
        if stop_flag[0]:
            return
        count, is_promising, best[chosen] = len(parents) - len(candidates), is_kept[chosen], -np.inf
        for c in range(len(candidates)):
            if chosen >> c & 1:
                subset = chosen ^ 1 << c
                parents[count] = candidates[c]
                count += 1
                is_promising |= log_weights[subset] >= best[subset] - PRUNING_MARGIN
                best[chosen] = max(best[chosen], best[subset])
        if is_promising:
            log_weights[chosen] = compute_log_weight(evaluator, target, node, parents[:count])
            best[chosen] = max(best[chosen], log_weights[chosen])
