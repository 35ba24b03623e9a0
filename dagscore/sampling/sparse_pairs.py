"""Edge probabilities at the pairs that few rows observe. docs/missing-values.md has the method."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from dagscore.data.effective_size import find_sparse_pairs, resize_for_sparse_pairs
from dagscore.graphs.dags import Dag, list_arcs
from dagscore.names import Bools, Floats
from dagscore.sampling.estimate import PosteriorEstimate
from dagscore.scoring.problem import Problem, bind_problem


def correct_sparse_pairs(
    problem: Problem, estimate: PosteriorEstimate, run: Callable[[Problem], PosteriorEstimate]
) -> PosteriorEstimate:
    """Take the sparse pairs' probabilities from a posterior at their own effective size.

    `estimate` cannot distinguish an edge from a path through a sparse pair, so the second
    posterior, which `run` computes, also divides each edge's probability between the two.
    """
    dataset, score = problem.dataset, problem.local_score
    is_sparse = np.any([find_sparse_pairs(sample) for sample in dataset.samples], axis=0)
    if not is_sparse.any():
        return estimate
    dataset = replace(dataset, samples=tuple(map(resize_for_sparse_pairs, dataset.samples)))
    resized = bind_problem(
        dataset, score.prior, problem.constraints, problem.graph_prior, score.seed
    )
    local = correct_sparse_pairs(resized, run(resized), run)
    direct, indirect = local.edges + local.edges.T, _estimate_indirect_paths(local.draws, is_sparse)
    share = np.divide(direct, direct + indirect, out=np.ones_like(direct), where=indirect > 0)
    edges = np.where(is_sparse, local.edges, share * estimate.edges)
    mixing = estimate.mixing or local.mixing
    if estimate.mixing and local.mixing:
        mixing = estimate.mixing._replace(
            se=np.maximum(estimate.mixing.se, local.mixing.se),
            adjacency_se=np.maximum(estimate.mixing.adjacency_se, local.mixing.adjacency_se),
            convergence_warning=estimate.convergence_warning or local.convergence_warning,
        )
    return replace(estimate, edges=edges, mixing=mixing)


def _estimate_indirect_paths(draws: Sequence[Dag], is_sparse: Bools) -> Floats:
    """Estimate the probability that two variables are not adjacent, but joined by an open path.

    The path has two edges, of which at least one is at a sparse pair.
    """
    counts, nodes = np.zeros(is_sparse.shape), np.flatnonzero(is_sparse.any(axis=0)).tolist()
    for dag in draws:
        children: list[list[int]] = [[] for _ in dag]
        for parent, child in list_arcs(dag):
            children[parent].append(child)
        pairs = {
            (min(a, b), max(a, b))
            for node in nodes
            for a, b in combinations((*dag[node], *children[node]), 2)
            if b not in dag[node] and (is_sparse[node, a] or is_sparse[node, b])
        }
        for a, b in pairs:
            counts[a, b] += a not in dag[b] and b not in dag[a]
    return (counts + counts.T) / len(draws)
