"""Summaries of drawn graphs: the consensus graph, the best graphs and standard errors."""

import heapq
from collections.abc import Iterator, Sequence
from operator import itemgetter

import numpy as np

from dagscore.graphs.dags import Dag
from dagscore.graphs.equivalence import PDAGEdges
from dagscore.graphs.separation import list_ancestor_sets
from dagscore.names import Floats, Parents
from dagscore.sampling.paths import Arcs
from dagscore.scoring.problem import Problem

BATCH_COUNT = 16
CONSENSUS_ODDS = 3.0
"""A consensus arrow is at least this many times as probable as its reverse."""
EXTRA_EXPANSIONS = 100
"""`find_best_graphs` stops after `count` plus this many expansions without a new best score."""


def compute_mean_se(values: Floats) -> Floats:
    """Compute the batch-means standard error of a mean over autocorrelated draws."""
    if len(values) < 2:
        return np.full(values.shape[1:], np.nan)
    batches = np.array_split(values, min(BATCH_COUNT, len(values)))
    spread = np.std([batch.mean(axis=0) for batch in batches], axis=0, ddof=1)
    se: Floats = spread / np.sqrt(len(batches))
    return se


def build_consensus(adjacency: Floats, arrows: Floats) -> PDAGEdges:
    """Build the median probability graph, orienting the edges whose direction is confident.

    Edges are oriented in descending probability; one that would close a cycle stays undirected.
    """
    confident = np.argwhere((arrows > 0.5) & (arrows >= CONSENSUS_ODDS * arrows.T)).tolist()
    reaches, kept = np.eye(len(arrows), dtype=np.bool_), set()
    for tail, head in sorted(confident, key=lambda arc: -arrows[arc[0], arc[1]]):
        if not reaches[head, tail]:
            reaches[reaches[:, tail].copy()] |= reaches[head]
            kept.add((tail, head))
    pairs = np.argwhere(np.triu(adjacency > 0.5)).tolist()
    links = {(a, b) for a, b in pairs if (a, b) not in kept and (b, a) not in kept}
    return PDAGEdges(frozenset(kept), frozenset(links))


def compute_evidence_se(problem: Problem, arcs: Arcs) -> tuple[Floats, Floats]:
    """Propagate the standard errors of family evidence to edge and adjacency probabilities.

    A probability's derivative by a family's log evidence is the covariance of the two events.
    """
    count, p = arcs.shape
    present = np.zeros((count, p, p), np.bool_)
    present[arcs.draw, arcs.parent, arcs.child] = True
    family_draws = {family: arcs.draw[starts] for family, starts in arcs.families.items()}
    for node in range(p):
        if len(root_draws := np.flatnonzero(~present[:, :, node].any(axis=1))):
            family_draws[node, ()] = root_draws
    frequencies = present.mean(axis=0)
    edge_variance = np.zeros((p, p))
    pair_variance = np.zeros((p, p))
    for family, draws in family_draws.items():
        covariance = (present[draws].sum(axis=0) - len(draws) * frequencies) / count
        shift = covariance * problem.local_score.evidence(*family).se
        edge_variance += shift**2
        pair_variance += (shift + shift.T) ** 2
    return np.sqrt(edge_variance), np.sqrt(pair_variance)


def find_best_graphs(problem: Problem, draws: Sequence[Dag], count: int) -> list[tuple[float, Dag]]:
    """Find the `count` best DAGs by recombining drawn families, with their log scores.

    In a diffuse posterior the best graphs are rarely drawn, although each of their families is.
    """
    scores = [
        {
            parents: problem.local_score.evidence(node, parents).log
            + problem.weights.compute_log_weight(node, parents)
            for parents in dict.fromkeys(drawn)
        }
        for node, drawn in enumerate(zip(*draws, strict=True))
    ]

    def score_dag(dag: Dag) -> float:
        return sum(node_scores[parents] for node_scores, parents in zip(scores, dag, strict=True))

    seen = set(draws)
    frontier = sorted((-score_dag(dag), dag) for dag in seen)
    found: list[tuple[float, Dag]] = []
    best_score, remaining = -frontier[0][0], count + EXTRA_EXPANSIONS
    while frontier and remaining:
        cost, dag = heapq.heappop(frontier)
        found.append((-cost, dag))
        remaining -= 1
        if -cost > best_score + 1e-6:
            best_score, remaining = -cost, count + EXTRA_EXPANSIONS
        moves = _iter_changes(dag, scores)
        for gain, changes in heapq.nlargest(count + EXTRA_EXPANSIONS, moves, itemgetter(0)):
            other = tuple(changes.get(node, parents) for node, parents in enumerate(dag))
            if other not in seen:
                seen.add(other)
                heapq.heappush(frontier, (cost - gain, other))
    return heapq.nlargest(count, found)


type ScoredMove = tuple[float, dict[int, Parents]]


def _iter_changes(dag: Dag, scores: list[dict[Parents, float]]) -> Iterator[ScoredMove]:
    """Yield each acyclic family replacement or edge reversal among the scored families."""
    ancestors = list_ancestor_sets(dag)
    for node, current in enumerate(dag):
        node_scores = scores[node]
        descendants = {other for other, nodes in enumerate(ancestors) if node in nodes}
        for parents, score in node_scores.items():
            if descendants.isdisjoint(parents):
                yield score - node_scores[current], {node: parents}
        for parent in current:
            reduced = tuple(other for other in current if other != parent)
            extended = tuple(sorted((*dag[parent], node)))
            is_only_path = not any(parent in ancestors[other] for other in reduced)
            if is_only_path and reduced in node_scores and extended in scores[parent]:
                gain = node_scores[reduced] - node_scores[current] + scores[parent][extended]
                gain -= scores[parent][dag[parent]]
                yield gain, {node: reduced, parent: extended}
