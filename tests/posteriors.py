"""The posterior by brute force, and draws from the prior, for the tests of `posterior`."""

from functools import cache

import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import softmax

import dagscore as ds
from dagscore.graphs.dags import list_arcs
from dagscore.graphs.enumeration import enumerate_dags

GRAPH_PRIORS = [
    "uniform",
    "fair",
    {"name": "edges", "probability": 0.2, "edges": [["a", "b", 0.9], ["d", "b", 0.01]]},
]
KNOWLEDGE = {"required": [("c", "b")], "forbidden": [("a", "d")], "tiers": [["a"], ["b"]]}


def enumerate_posterior(problem):
    """Compute each allowed DAG's posterior probability."""

    @cache
    def score_family(node, parents):
        evidence = problem.local_score.evidence(node, parents)
        return evidence.log + problem.weights.compute_log_weight(node, parents)

    dags = enumerate_dags(problem.constraints)
    log_scores = [sum(score_family(*family) for family in enumerate(dag)) for dag in dags]
    return dict(zip(dags, softmax(log_scores), strict=True))


def compute_edge_probabilities(weights):
    """Compute the weighted frequency of each edge."""
    p = len(next(iter(weights)))
    frequencies = np.zeros((p, p))
    for dag, weight in weights.items():
        for arc in list_arcs(dag):
            frequencies[arc] += weight
    return frequencies / sum(weights.values())


def simulate_from_prior(p, probability, n, rng):
    """Draw a DAG with edge `probability` by rejecting cycles, and `n` rows from BGe."""
    while True:
        edges = (rng.random((p, p)) < probability) & ~np.eye(p, dtype=bool)
        if nx.is_directed_acyclic_graph(graph := nx.DiGraph(edges)):
            break
    rows = np.zeros((n, p))
    for node in nx.topological_sort(graph):
        parents = np.flatnonzero(edges[:, node])
        sd = np.sqrt(0.5 / rng.chisquare(3 + len(parents)))
        slopes = rng.normal(0, sd * np.sqrt(2), len(parents))
        rows[:, node] = rng.normal(0, sd) + rows[:, parents] @ slopes + rng.normal(0, sd, n)
    return edges, pd.DataFrame(rows).add_prefix("v")


def build_calibration_table(method, p, count, seed):
    """Tabulate edge frequency by predicted probability, with errors clustered by data set."""
    rng, probability, bounds = np.random.default_rng(seed), 1.2 / p, [0.05, 0.2, 0.4, 0.6, 0.8]
    options = {
        "prior": {"name": "bge", "standardize": False, "mean": 0.0},
        "graph_prior": {"name": "edges", "probability": probability},
        "draws": 1 if method == "exact" else 2000,
    }
    totals, pairs = [], ~np.eye(p, dtype=bool)
    for _ in range(count):
        edges, data = simulate_from_prior(p, probability, 200, rng)
        predicted = ds.posterior(data, method=method, threads=1, **options).edges.to_numpy()[pairs]
        bins = np.digitize(predicted, bounds)
        totals.append(
            [np.bincount(bins, w, len(bounds) + 1) for w in (None, predicted, edges[pairs])]
        )
    cases, predicted, present = np.swapaxes(totals, 0, 1)
    total = cases.sum(axis=0)
    return pd.DataFrame(
        {
            "edges": total.astype(int),
            "stated": predicted.sum(axis=0) / total,
            "present": present.sum(axis=0) / total,
            "se": (present - predicted).std(axis=0, ddof=1) * np.sqrt(count) / total,
        }
    )
