"""Bayesian model averages over DAGs, by variable index. Each is computed on first use."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from dagscore.graphs.dags import Arc, Dag, list_arcs, map_arcs_to_names
from dagscore.graphs.equivalence import PDAGEdges
from dagscore.graphs.parsing import format_graph
from dagscore.names import Floats
from dagscore.sampling import summaries
from dagscore.sampling.estimate import PosteriorEstimate
from dagscore.sampling.paths import Arcs
from dagscore.scoring.problem import Problem

MAX_CPDAG_DRAWS = 2000


class ProbabilityMatrix(NamedTuple):
    probability: Floats
    se: Floats


@dataclass(frozen=True, eq=False)
class PosteriorAverages:
    """The values that `Posterior` presents. The evidence orients `oriented_arcs` in any DAG."""

    problem: Problem
    estimate: PosteriorEstimate
    oriented_arcs: frozenset[Arc] = frozenset()
    unpooled_draws: tuple[Dag, ...] | None = None
    """The draws as the evidence weighs them, if `estimate` pools equivalent DAGs."""

    @cached_property
    def edges(self) -> ProbabilityMatrix:
        mixing = self.estimate.mixing
        se = np.hypot(mixing.se if mixing else 0, self.evidence_errors[0])
        return ProbabilityMatrix(self.estimate.edges, se)

    @cached_property
    def adjacency(self) -> ProbabilityMatrix:
        edges, mixing = self.estimate.edges, self.estimate.mixing
        se = np.hypot(mixing.adjacency_se if mixing else 0, self.evidence_errors[1])
        return ProbabilityMatrix(np.minimum(edges + edges.T, 1.0), se)

    @cached_property
    def evidence_errors(self) -> tuple[Floats, Floats]:
        """The standard errors of `edges` and of `adjacency` that estimated evidence causes."""
        if self.problem.local_score.is_estimated:
            arcs = Arcs.from_draws(self.unpooled_draws) if self.unpooled_draws else self._arcs
            return summaries.compute_evidence_se(self.problem, arcs)
        return np.zeros_like(self.estimate.edges), np.zeros_like(self.estimate.edges)

    @cached_property
    def compelled_edges(self) -> Floats:
        """The probability that an edge is present, and directed in the drawn DAG's CPDAG."""
        draws, edges = self.estimate.draws, self.estimate.edges
        present, compelled = np.zeros_like(edges), np.zeros_like(edges)
        for dag, count in Counter(draws[:: -(-len(draws) // MAX_CPDAG_DRAWS)]).items():
            for arc in list_arcs(dag):
                present[arc] += count
            for arc in self.problem.compute_cpdag(dag, self.oriented_arcs).arrows:
                compelled[arc] += count
        return edges * compelled / np.maximum(present, 1)

    @cached_property
    def consensus_pdag(self) -> PDAGEdges:
        return summaries.build_consensus(self.adjacency.probability, self.compelled_edges)

    @cached_property
    def ancestors(self) -> ProbabilityMatrix:
        if (exact := self.estimate.ancestors) is not None:
            return ProbabilityMatrix(exact, np.zeros_like(exact))
        indicators = map(self._arcs.compute_reachability, range(len(self.problem.names)))
        rows = np.array(
            [(each.mean(axis=0), summaries.compute_mean_se(each)) for each in indicators]
        )
        return ProbabilityMatrix(rows[:, 0], rows[:, 1])

    def find_top_graphs(self, count: int) -> pd.DataFrame:
        draws, log_total = self.estimate.draws, self.estimate.log_total
        logs, dags = zip(*summaries.find_best_graphs(self.problem, draws, count), strict=True)
        if log_total is None:
            top_dags = set(dags)
            is_top = np.array([dag in top_dags for dag in draws])
            weights = np.exp(logs - np.logaddexp.reduce(logs)) if is_top.any() else np.nan
            probability, se = weights * is_top.mean(), weights * summaries.compute_mean_se(is_top)
        else:
            probability, se = np.exp(np.subtract(logs, log_total)), 0.0
        edges = [format_graph(map_arcs_to_names(list_arcs(d), self.problem.names)) for d in dags]
        columns = {"probability": probability, "se": se, "log_score": logs, "edges": edges}
        return pd.DataFrame({**columns, "dag": pd.Series(dags, dtype=object)})

    @cached_property
    def _arcs(self) -> Arcs:
        return Arcs.from_draws(self.estimate.draws)
