"""Tests of the independences that one graph implies, and of the edges that it has."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from dagscore.data.dataset import Dataset
from dagscore.graphs.dags import Arc, Dag, sort_topologically
from dagscore.graphs.implications import Implications, list_edge_implications, list_implications
from dagscore.names import Parents
from dagscore.priors.interface import Evidence, Prior
from dagscore.scoring.association import Association
from dagscore.scoring.candidate_set import STANDARD_ERROR_MARGIN
from dagscore.scoring.curves import CurveTester
from dagscore.scoring.edge_evidence import EdgeScorer
from dagscore.scoring.independence import IndependenceTester

type Status = Literal["violated", "undecided", "confirmed"]

DEFAULT_THRESHOLD = 0.95
STATUSES: tuple[Status, ...] = ("violated", "undecided", "confirmed")


class Finding(NamedTuple):
    """The test of "`child` is independent of `parent` given `given`".

    `evidence` is the log Bayes factor of the edge from `parent` to `child`, against independence.
    `is_missing` is whether that edge is more probable than not, and may be added, and
    `is_reversible` whether the reverse edge is missing too.
    """

    parent: int
    child: int
    given: Parents
    evidence: Evidence
    association: Association
    status: Status
    is_missing: bool
    is_reversible: bool

    @property
    def arc(self) -> Arc:
        return self.parent, self.child


class _Statement(NamedTuple):
    """One direction of a pair. The fields are in the order in which they make it the one kept."""

    has_rows: bool
    is_violated: bool
    is_missing: bool
    preference: float
    child: int
    parent: int
    given: Parents
    evidence: Evidence
    is_reversible: bool = False


class GraphChecker:
    """Tests one DAG, whose first nodes are the dataset's variables and whose others are latent.

    Of m statements, each has prior odds of 1 to m of failing. It is violated if the posterior
    probability of that passes `threshold`, and the effect exceeds half of `min_effect` in a test at
    the level (1 - `threshold`) / m. That margin allows for the bias of an approximate model.
    It is confirmed if the probability that it holds passes `threshold`, the Bayes factor does not
    oppose it, and `min_effect` is ruled out.
    """

    def __init__(
        self,
        dataset: Dataset,
        prior: Prior,
        dag: Dag,
        *,
        min_effect: float,
        threshold: float,
        seed: int,
        threads: int | None,
    ) -> None:
        self.dataset, self.prior, self.dag = dataset, prior, dag
        self.min_effect, self.threshold, self._threads = min_effect, threshold, threads
        p, self._log_odds = len(dataset.names), math.log(threshold / (1 - threshold))
        self._latents = range(p, len(dag))
        self._targets = set(np.flatnonzero(dataset.target_subsample.any(axis=0)).tolist())
        observed_dag = tuple(tuple(v for v in parents if v < p) for parents in dag[:p])
        self._scorer = EdgeScorer(dataset, prior, observed_dag, seed)
        self._tester = IndependenceTester(dataset)
        self._implications = list_implications(dag, self._latents, self._targets)
        self.test_count = max(sum(len(each.others) for each in self._implications), 1)

    def test_independences(self) -> list[Finding]:
        """Test each pair that the graph separates. Violations come first, and then by evidence."""
        return self._test_statements(self._implications, self.test_count)

    def test_edges(self) -> list[Finding]:
        """Test what the removal of each edge would imply, from the weakest edge up."""
        implications = list_edge_implications(self.dag, self._latents, self._targets)
        return sorted(self._test_statements(implications, 1), key=lambda each: each.evidence.log)

    def find_violations(self) -> list[Finding]:
        """Find the violations, strongest first. The prior scores only large dependences."""
        candidates, count = [], self.test_count
        for child, given, others in self._implications:
            measured = ((v, self._measure_robustly(v, child, given)) for v in others)
            if large := tuple(v for v, each in measured if self._is_large(each, count)):
                candidates.append(Implications(child, given, large))
        return [f for f in self._test_statements(candidates, count) if f.status == "violated"]

    def _test_statements(self, implications: Sequence[Implications], count: int) -> list[Finding]:
        max_log = min(math.log(count) - self._log_odds, 0.0)
        families: dict[tuple[int, Parents], list[Finding]] = {}
        for each in self._select_directions(implications, count):
            edge, evidence = (each.parent, each.child, each.given), each.evidence
            association = self._tester.measure_association(*edge)
            status: Status = "violated" if each.is_violated else "undecided"
            if evidence.log + self._get_margin(evidence) < max_log and self._is_small(association):
                status = "confirmed"
            finding = Finding(
                *edge, evidence, association, status, each.is_missing, each.is_reversible
            )
            families.setdefault(edge[1:], []).append(finding)
        findings = (each for family in families.values() for each in self._test_curves(family))
        return sorted(findings, key=lambda f: (STATUSES.index(f.status), -round(f.evidence.log, 6)))

    def _select_directions(
        self, implications: Sequence[Implications], count: int
    ) -> list[_Statement]:
        """Keep one statement for each pair: of two, the one with more evidence against it."""
        best: dict[frozenset[int], _Statement] = {}
        scores, min_log = self._scorer.score_edges(implications, self._threads), math.log(count)
        for (child, given, others), evidences in zip(implications, scores, strict=True):
            has_rows = bool(self.dataset.sample_indices[child] >= 0)
            for parent, evidence in zip(others, evidences, strict=True):
                is_violated = is_missing = False
                if evidence.log > min_log:
                    association = self._measure_robustly(parent, child, given)
                    is_decisive = (
                        evidence.log - self._get_margin(evidence) > min_log + self._log_odds
                    )
                    is_violated = is_decisive and self._is_large(association, count)
                    is_missing = association.compute_p_value(0.0) < 1 - self.threshold
                    is_missing &= not self.dataset.forbidden[parent, child]
                # An edge against the graph's own order is suggested only if it is clearly better.
                is_backward = is_missing and self._depths[parent] > self._depths[child]
                preference = round(evidence.log - is_backward * (min_log + self._log_odds), 6)
                rank = (has_rows, is_violated, is_missing, preference)
                statement = _Statement(*rank, child, parent, given, evidence)
                pair = frozenset((parent, child))
                if (reverse := best.get(pair)) is not None:
                    statement = max(statement, reverse)
                    if is_missing and reverse.is_missing:
                        statement = statement._replace(is_reversible=True)
                best[pair] = statement
        return list(best.values())

    def _measure_robustly(self, parent: int, child: int, given: Parents) -> Association:
        """Measure a dependence that an additive adjustment for `given` cannot have caused.

        A curve of a sum is not additive in its terms. So given several variables, the child's
        curves depend on others even if the graph is true, and only its mean counts.
        """
        return self._tester.measure_association(parent, child, given, mean_only=len(given) > 1)

    def _get_margin(self, evidence: Evidence) -> float:
        """The allowance for Monte Carlo error, and for the bias from dropping incomplete rows."""
        return STANDARD_ERROR_MARGIN * evidence.se + self.dataset.selection_bias

    def _test_curves(self, group: list[Finding]) -> list[Finding]:
        """Withdraw the confirmations, in one family, that do not rule out a curved effect."""
        confirmed = [each for each in group if each.status == "confirmed"]
        if not (confirmed and self.min_effect):
            return group
        curves = self._curve_tester.measure_curves(
            group[0].child,
            group[0].given,
            [each.parent for each in confirmed],
            [each.association for each in confirmed],
        )
        return [each for each in group if each.status != "confirmed"] + [
            each if self._is_small(curve) else each._replace(status="undecided")
            for each, curve in zip(confirmed, curves, strict=True)
        ]

    @cached_property
    def _depths(self) -> list[int]:
        """The length of the longest directed path into each node."""
        depths = [0] * len(self.dag)
        for node in sort_topologically(self.dag, range(len(self.dag))):
            depths[node] = max((depths[parent] + 1 for parent in self.dag[node]), default=0)
        return depths

    @cached_property
    def _curve_tester(self) -> CurveTester:
        return CurveTester(self.dataset, self.prior)

    def _is_large(self, association: Association, count: int) -> bool:
        return association.compute_p_value(self.min_effect / 2) < (1 - self.threshold) / count

    def _is_small(self, association: Association) -> bool:
        if not self.min_effect:
            return association.information > 0
        return association.rejects_effect(self.min_effect, 1 - self.threshold)
