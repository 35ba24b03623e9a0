"""The evidence of a list of DAGs, in which each distinct family is scored once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dagscore.graphs.dags import Dag
from dagscore.names import Floats, Ints, Parents
from dagscore.priors.interface import Evidence
from dagscore.scoring.local_score import LocalScore


class FamilyIndex(NamedTuple):
    """The distinct (prior index, node, parents), and for each DAG and node its family's index."""

    families: tuple[tuple[int, int, Parents], ...]
    indices: Ints


def build_family_index(dags: Sequence[Dag], prior_indices: Sequence[int]) -> FamilyIndex:
    """Index the families of `dags`, each of which is scored under its own prior."""
    families: dict[tuple[int, int, Parents], int] = {}
    indices = [
        [families.setdefault((prior, *family), len(families)) for family in enumerate(dag)]
        for prior, dag in zip(prior_indices, dags, strict=True)
    ]
    return FamilyIndex(tuple(families), np.array(indices))


@dataclass(frozen=True, eq=False)
class DagScores:
    """The log evidence and Monte Carlo variance of each family of a `FamilyIndex`."""

    indices: Ints
    family_logs: Floats
    family_variances: Floats

    @cached_property
    def log_evidence(self) -> Floats:
        total: Floats = self.family_logs[self.indices].sum(axis=1)
        return total

    @property
    def se(self) -> Floats:
        se: Floats = np.sqrt(self.family_variances[self.indices].sum(axis=1))
        return se

    def decompose_by_node(self, first: int, second: int) -> tuple[Floats, Floats]:
        """Return each node's term of a log Bayes factor, and its variance."""
        left, right = self.indices[[first, second]]
        with np.errstate(invalid="ignore"):
            differences = self.family_logs[left] - self.family_logs[right]
        variances = self.family_variances[left] + self.family_variances[right]
        return np.where(left == right, 0.0, differences), np.where(left == right, 0.0, variances)

    def compute_log_bayes_factor(self, first: int, second: int) -> Evidence:
        differences, variances = self.decompose_by_node(first, second)
        return Evidence(float(differences.sum()), math.sqrt(variances.sum()))


def score_dags(
    local_scores: Sequence[LocalScore], index: FamilyIndex, threads: int | None
) -> DagScores:
    """Score every family of `index` under its prior's local score."""
    values = np.empty((len(index.families), 2))
    for position, local_score in enumerate(local_scores):
        own = {i: family[1:] for i, family in enumerate(index.families) if family[0] == position}
        values[list(own)] = local_score.score_families(own.values(), threads)
    return DagScores(index.indices, values[:, 0], values[:, 1] ** 2)
