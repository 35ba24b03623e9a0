"""Bind a categorical score to a sample."""

import math
from dataclasses import dataclass, replace

import numpy as np

from dagscore.plugin import Fit, Floats, IntegerKernel, Ints, Parents
from dagscore_plugins.discrete.kernel import score_changes, score_family
from dagscore_plugins.discrete.layout import Model, pack_model, pack_table
from dagscore_plugins.discrete.rows import CodedRows


@dataclass(frozen=True, eq=False, kw_only=True)
class CategoricalKernel(IntegerKernel):
    """A counting kernel that also fits conditional probability tables."""

    rows: CodedRows
    model: Model

    def fit(self, node: int, parents: Parents) -> Fit:
        """Fit the counts plus the pseudocounts. A configuration with neither is uniform."""
        codes, weights, level_counts, recodings = self.rows
        pseudocounts = self._compute_pseudocounts(node, parents) * self.model.completion_count

        def compute_probabilities(values: Floats) -> Floats:
            query_count = len(values)
            indices = np.zeros(query_count + len(weights), np.int64)
            for i, v in enumerate(parents):
                levels = np.append(recodings[v][values[:, i].astype(np.int64)], codes[v])
                indices = np.unique(indices * level_counts[v] + levels, return_inverse=True)[1]
            # Each queried configuration gets a row; the last row takes all the others.
            queried = np.unique(indices[:query_count])
            lookup = np.full(len(indices), len(queried))
            lookup[queried] = np.arange(len(queried))
            table = np.tile(pseudocounts, (len(queried) + 1, 1))
            np.add.at(table, (lookup[indices[query_count:]], codes[node]), weights)
            table[~table.any(axis=1)] = 1.0
            table /= table.sum(axis=1, keepdims=True)
            return table[np.ix_(lookup[indices[:query_count]], recodings[node])]

        return Fit(probabilities=compute_probabilities)

    def compute_gains(self, node: int, parents: Ints) -> Floats:
        """Compute the gain from adding or removing each variable."""
        gains = np.zeros(len(self.rows.recodings))
        score_changes(self.tables, self.numbers, node, parents, -np.inf, gains)
        return gains

    def compute_saturation_gain(self, node: int) -> float:
        """Compute the gain from parents that give every row its own configuration.

        Such a family predicts each row by the prior alone, which is uniform. That beats the
        family without parents if the levels of `node` are about equally frequent.
        """
        score = -self.model.row_count * math.log(self.rows.level_counts[node])
        return score / self.model.temperature - self._score_parents(node, [])

    def prefers_uninformative_parents(self, node: int) -> bool:
        """Test whether all other variables beat any one parent, yet predict nothing."""
        others = [v for v in range(len(self.rows.recodings)) if v != node]
        gain = self._score_parents(node, others) - self._score_parents(node, [])
        best_gain = np.delete(self.compute_gains(node, np.zeros(0, np.int64)), node).max(initial=0)
        return bool(best_gain + 1e-6 < gain <= self.compute_saturation_gain(node) + 1e-6)

    def _score_parents(self, node: int, parents: list[int]) -> float:
        return self.score(self.tables, self.numbers, node, np.array(parents, np.int64))

    def _compute_pseudocounts(self, node: int, parents: Parents) -> Floats:
        codes, weights, level_counts, _ = self.rows
        if self.model.is_sparse:  # One row, distributed as the variable is.
            marginal = np.bincount(codes[node], weights, level_counts[node]) + 0.5
            return np.asarray(marginal / marginal.sum())
        log_size = np.log(level_counts[[node, *parents]]).sum()
        return np.full(level_counts[node], self.model.concentration * math.exp(-log_size))


def build_kernel(
    rows: CodedRows,
    concentration: float,
    is_sparse: bool = False,
    penalty: float = 0.0,
    temperature: float = 1.0,
) -> CategoricalKernel:
    """Build the kernel of a `Model`. `penalty` is that of each parameter."""
    codes, weights, level_counts, recodings = rows
    completion_count, costs = level_counts[-1], np.zeros(len(recodings))
    row_count = weights.sum() / completion_count
    model = Model(
        concentration, is_sparse, penalty, temperature, completion_count, row_count, costs
    )
    tables = pack_table(codes, weights, level_counts)
    return CategoricalKernel(
        score_family, tables, pack_model(model), score_changes, rows=rows, model=model
    )


def penalize_saturation(kernel: CategoricalKernel) -> CategoricalKernel:
    """Penalize a saturated family by at least the score that it would otherwise gain."""
    gains = [kernel.compute_saturation_gain(v) for v in range(len(kernel.rows.recodings))]
    costs = 2 * kernel.model.temperature * np.maximum(gains, 0)
    model = kernel.model._replace(saturation_costs=costs)
    return replace(kernel, model=model, numbers=pack_model(model))
