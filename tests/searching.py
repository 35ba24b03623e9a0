"""A Python prior and a brute-force search, for the tests of `learn`."""

from itertools import combinations, permutations

import numpy as np

import dagscore as ds
from dagscore.plugin import Prior


class PlainAic(Prior):
    """A Python prior that is independent of the Gaussian kernel."""

    name = "plain-aic"

    def log_evidence(self, sample, node, parents):
        design = np.column_stack([np.ones(sample.n), sample.rows[:, list(parents)]])
        target = sample.rows[:, node]
        residuals = target - design @ np.linalg.lstsq(design, target)[0]
        return -sample.n / 2 * np.log(residuals @ residuals) - 2 * len(parents)


def find_best_by_orders(data, prior, graph_prior):
    """Maximize the score over all orders, and over each variable's parent sets in each."""
    score = ds.Score(data, prior, graph_prior=graph_prior)

    def find_best_family(node, earlier):
        sizes = range(len(earlier) + 1)
        return max(
            score.local_score(node, list(c)) for k in sizes for c in combinations(earlier, k)
        )

    return max(
        sum(find_best_family(node, order[:i]) for i, node in enumerate(order))
        for order in permutations(data.columns)
    )


def get_edge_set(result):
    """Return the DAG's edges by name."""
    names = result.names
    return {(names[v], names[node]) for node, parents in enumerate(result.parents) for v in parents}
