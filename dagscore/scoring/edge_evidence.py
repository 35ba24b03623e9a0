"""Bayes factors of single edges, each with the other parents taken as given."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dagscore.data.dataset import Dataset
from dagscore.data.effective_size import IncompleteSample, resize_sample
from dagscore.graphs.dags import Dag, map_arcs_to_names
from dagscore.graphs.implications import Implications
from dagscore.names import Parents
from dagscore.priors.interface import Evidence, Kernel, Prior
from dagscore.scoring.local_score import LocalScore
from dagscore.scoring.problem import mark_untested_edges
from dagscore.scoring.routing import select_test_sample

SIZES_PER_DOUBLING = 16
"""Effective sizes are rounded down to this grid, because each distinct one costs a `bind`."""


class EdgeScorer:
    """Scores edges that are in `dag` or added to it. A non-local prior tests only that edge."""

    def __init__(self, dataset: Dataset, prior: Prior, dag: Dag, seed: int) -> None:
        self._dataset, self._prior, self._dag, self._seed = dataset, prior, dag, seed
        self._is_complete = not any(isinstance(each, IncompleteSample) for each in dataset.samples)
        self._local_scores: dict[tuple[int, int], LocalScore] = {}

    def score_edges(
        self, implications: Sequence[Implications], threads: int | None
    ) -> list[list[Evidence]]:
        """Compute the log Bayes factor of each of `others` as a parent of `child`, besides `given`.

        It is 0 where the prior cannot score both families.
        """
        jobs: dict[LocalScore, list[tuple[int, int]]] = {}
        results = [[Evidence(0.0)] * len(each.others) for each in implications]
        for i, (child, given, others) in enumerate(implications):
            if len(others) > 1 and self._is_complete:
                local_score = self._select_local_score(child, given, others[0])
                if gains := _compute_gains(local_score, implications[i]):
                    results[i] = gains
                    continue
            for j, parent in enumerate(others):
                jobs.setdefault(self._select_local_score(child, given, parent), []).append((i, j))
        for local_score, indices in jobs.items():
            families = [
                (child, parents)
                for i, j in indices
                for child, given, others in [implications[i]]
                for parents in (tuple(sorted((*given, others[j]))), given)
            ]
            distinct = list(dict.fromkeys(families))
            scores = dict(zip(distinct, local_score.score_families(distinct, threads), strict=True))
            for (i, j), full, reduced in zip(indices, families[::2], families[1::2], strict=True):
                (log, se), (reduced_log, reduced_se) = scores[full], scores[reduced]
                if math.isfinite(log - reduced_log):
                    results[i][j] = Evidence(log - reduced_log, math.hypot(se, reduced_se))
        return results

    def _select_local_score(self, child: int, given: Parents, parent: int) -> LocalScore:
        """Bind at the edge's effective n, testing the edge at its index in every parent set."""
        dataset, size = self._dataset, 0
        if not self._is_complete and (test := select_test_sample(dataset, child, parent, given)):
            steps = math.floor(SIZES_PER_DOUBLING * math.log2(test[1] / dataset.n) + 1e-9)
            size = max(round(dataset.n * 2 ** (steps / SIZES_PER_DOUBLING)), 3)
        index = self._dag[child].index(parent) if parent in self._dag[child] else -1
        if (index, size) not in self._local_scores:
            untested = [
                (v, node)
                for node, parents in enumerate(self._dag)
                for i, v in enumerate(parents)
                if i != index
            ]
            prior = mark_untested_edges(self._prior, map_arcs_to_names(untested, dataset.names))
            if size:
                samples = tuple(resize_sample(each, size) for each in dataset.samples)
                dataset = replace(dataset, samples=samples)
            reused = self._local_scores.get((-1, size)) if prior is self._prior else None
            self._local_scores[index, size] = reused or LocalScore(dataset, prior, self._seed)
        return self._local_scores[index, size]


def _compute_gains(local_score: LocalScore, implications: Implications) -> list[Evidence]:
    """Score all additions in one call. The list is empty if the prior or the data rule that out."""
    child, given, others = implications
    scorer = local_score.scorers[0]
    if local_score.is_adjusted or not isinstance(scorer, Kernel) or scorer.changes is None:
        return []
    gains, parents = np.full(len(local_score.sample_indices), -np.inf), np.array(given, np.int64)
    gains[list(others)] = 0.0
    scorer.changes(scorer.tables, scorer.numbers, child, parents, -np.inf, gains)
    selected = gains[list(others)]
    return list(map(Evidence, selected.tolist())) if np.isfinite(selected).all() else []
