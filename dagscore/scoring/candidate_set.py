"""Candidate graphs on a dataset's variables, and their posterior probabilities."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from dagscore.data.checks import DegenerateDataError
from dagscore.data.dataset import Dataset
from dagscore.errors import InputError, format_names, suggest_name
from dagscore.graphs.dags import Dag, list_arcs, map_arcs_to_names
from dagscore.graphs.enumeration import enumerate_dags
from dagscore.graphs.equivalence import compute_class_key
from dagscore.graphs.knowledge import Constraints
from dagscore.graphs.parsing import format_graph
from dagscore.names import Floats, Ints, Name
from dagscore.priors.capabilities import SupportsScale, SupportsVariants
from dagscore.priors.interface import Prior
from dagscore.scoring.association import Association, compute_min_n
from dagscore.scoring.candidates import Candidates
from dagscore.scoring.curves import CurveTester
from dagscore.scoring.dag_scores import DagScores, FamilyIndex, build_family_index, score_dags
from dagscore.scoring.disputed_edges import EdgeTest, list_absent_edges, list_nested_tests
from dagscore.scoring.independence import IndependenceTester
from dagscore.scoring.local_score import LocalScore
from dagscore.scoring.problem import build_orientability_test, mark_untested_edges
from dagscore.scoring.routing import resize_for_candidates

STANDARD_ERROR_MARGIN = 2.0
"""A Monte Carlo estimate must exceed a threshold by this many standard errors."""

type PriorOdds = Mapping[Name, float] | Sequence[float] | None


@dataclass(frozen=True, eq=False)
class CandidateSet:
    """Validated candidates.

    Attributes
    ----------
    priors
        The distinct priors.
    classes
        For each candidate, the index of the first one that the data cannot distinguish from it.
    is_explicit
        False if the candidates are all the DAGs that the constraints allow.
    min_effect
        A candidate is supported only if effects of this size are ruled out for the pairs that a
        competitor joins and it does not. 0 turns that off.
    tests_curves
        Whether those pairs must also show no curve, because the priors chose their form from rows.
    """

    names: tuple[Name, ...]
    labels: tuple[Name, ...]
    dags: tuple[Dag, ...]
    priors: tuple[Prior, ...]
    family_index: FamilyIndex
    classes: Ints
    log_odds: Floats
    is_explicit: bool
    min_effect: float
    tests_curves: bool
    _absent_edges: dict[int, list[EdgeTest]] = field(default_factory=dict)
    _has_supergraph: dict[int, bool] = field(default_factory=dict)

    def get_index(self, label: Name) -> int:
        return _find_label(label, self.labels)

    def list_equivalents(self, candidate: int) -> list[int]:
        """List the candidates in the class of `candidate`, itself included."""
        members: list[int] = np.flatnonzero(self.classes == self.classes[candidate]).tolist()
        return members

    def list_absent_edges(self, candidate: int) -> list[EdgeTest]:
        """List the tests of the pairs that a competitor joins and `candidate` does not."""
        if candidate not in self._absent_edges:
            families = (family[1:] for family in self.family_index.families)
            self._absent_edges[candidate] = list_absent_edges(self.dags[candidate], families)
        return self._absent_edges[candidate]

    def has_supergraph(self, candidate: int) -> bool:
        """Whether a competitor joins every pair that `candidate` joins, and another."""
        if candidate not in self._has_supergraph:
            own = _collect_pairs(self.dags[candidate])
            self._has_supergraph[candidate] = any(own < _collect_pairs(dag) for dag in self.dags)
        return self._has_supergraph[candidate]

    def scale_priors(self, factor: float) -> Self:
        """Return this set with the prior sd of the effects multiplied by `factor`."""
        priors = (p.with_scale(factor) if isinstance(p, SupportsScale) else p for p in self.priors)
        return replace(self, priors=tuple(priors))

    def build_variants(self) -> dict[str, Self]:
        """Return this set under each alternative that its priors name."""
        variants = [p.variants() if isinstance(p, SupportsVariants) else {} for p in self.priors]
        pairs = list(zip(variants, self.priors, strict=True))
        return {
            label: replace(self, priors=tuple(own.get(label, prior) for own, prior in pairs))
            for label in dict.fromkeys(label for own in variants for label in own)
        }

    def score_candidates(self, dataset: Dataset, seed: int, threads: int | None) -> CandidateScores:
        resized = resize_for_candidates(dataset, self.dags)
        local_scores = [LocalScore(resized, prior, seed) for prior in self.priors]
        evidence = score_dags(local_scores, self.family_index, threads)
        # A graph with too many parameters for these rows has not been refuted by them.
        unscored = np.flatnonzero(evidence.log_evidence == -math.inf)
        if len(unscored) >= (1 if self.is_explicit else len(self.labels)):
            raise DegenerateDataError(
                f"The prior cannot score {format_names(self.labels[i] for i in unscored)} on "
                f"{dataset.n:,} rows. Give more rows, or choose another prior."
            )
        return CandidateScores(self, dataset, evidence)


def build_candidate_set(
    candidates: Candidates,
    dataset: Dataset,
    constraints: Constraints,
    prior_odds: PriorOdds,
    min_effect: float,
    tests_curves: bool = False,
) -> CandidateSet:
    """Map the candidates to the variables of `dataset`, and group the equivalent ones."""
    names = dataset.names
    labels: list[Name]
    if candidates.graphs is None:
        dags = enumerate_dags(constraints)
        labels = [format_graph(map_arcs_to_names(list_arcs(d), names)) or "no edges" for d in dags]
        prior_indices = [0] * len(dags)
    else:
        labels, prior_indices = list(candidates.graphs), list(candidates.prior_indices)
        dags = [
            graph.to_dag(names, f"The graph {str(k)!r}") for k, graph in candidates.graphs.items()
        ]
        for label, dag in zip(labels, dags, strict=True):
            if violation := constraints.find_violation(dag, names):
                raise InputError(f"The graph {str(label)!r} {violation}.")
    common = map_arcs_to_names(set.intersection(*(set(list_arcs(dag)) for dag in dags)), names)
    priors = tuple(mark_untested_edges(prior, common) for prior in candidates.priors)
    is_orientable = [build_orientability_test(dataset, prior) for prior in priors]
    first_members: dict[Hashable, int] = {}
    classes = [
        first_members.setdefault((prior, compute_class_key(dag, is_orientable[prior])), index)
        for index, (prior, dag) in enumerate(zip(prior_indices, dags, strict=True))
    ]
    return CandidateSet(
        names,
        tuple(labels),
        tuple(dags),
        priors,
        build_family_index(dags, prior_indices),
        np.array(classes),
        _compute_log_odds(prior_odds, labels),
        is_explicit=candidates.graphs is not None,
        min_effect=min_effect,
        tests_curves=tests_curves and min_effect > 0,
    )


@dataclass(frozen=True, eq=False)
class CandidateScores:
    """The evidence of each candidate on one dataset, and the probabilities that follow."""

    candidates: CandidateSet
    dataset: Dataset
    evidence: DagScores

    @cached_property
    def log_posterior(self) -> Floats:
        """Unnormalized."""
        return self.evidence.log_evidence + self.candidates.log_odds

    @cached_property
    def probability(self) -> Floats:
        weights = np.exp(self.log_posterior - self.log_posterior.max())
        probability: Floats = weights / weights.sum()
        return probability

    @cached_property
    def best(self) -> int:
        """The most probable candidate of the most probable class."""
        classes = self.candidates.classes
        is_leading = classes == np.bincount(classes, self.probability).argmax()
        # Rounding makes equal evidence tie, so that the first listed is chosen on any machine.
        return int(np.where(is_leading, self.probability.round(9), -1).argmax())

    @property
    def runner_up(self) -> int | None:
        """The most probable candidate outside the class of the best."""
        others = np.flatnonzero(self.candidates.classes != self.candidates.classes[self.best])
        return int(others[self.log_posterior[others].argmax()]) if others.size else None

    def compute_class_probability(self, candidate: int) -> tuple[float, float]:
        """Return the probability of a candidate's class, and its delta-method standard error."""
        is_member = self.candidates.classes == self.candidates.classes[candidate]
        probability = float(self.probability[is_member].sum())
        indices, variances = self.evidence.indices, self.evidence.family_variances
        if not variances.any():
            return probability, 0.0
        by_dag = np.repeat(self.probability * (is_member - probability), indices.shape[1])
        gradient = np.bincount(indices.ravel(), by_dag, len(variances))
        return probability, math.sqrt(gradient**2 @ variances)

    @cached_property
    def tester(self) -> IndependenceTester:
        return IndependenceTester(self.dataset)

    def is_supported(self, candidate: int, threshold: float) -> bool:
        """Whether the candidate passes `threshold`, and its disputed edges pass their tests."""
        if not self.passes_threshold(candidate, threshold):
            return False
        if not (min_effect := self.candidates.min_effect):
            return True
        if self.dataset.n < compute_min_n(min_effect, 1 - threshold):
            is_open = bool(self.candidates.list_absent_edges(candidate))
        else:
            is_open = any(self.iter_open_edges(candidate, threshold))
        return (
            not is_open
            and self.rejects_nested_graph(candidate, threshold)
            and self.find_curved_edge(candidate, threshold) is None
        )

    def find_curved_edge(self, candidate: int, threshold: float) -> EdgeTest | None:
        """Find a disputed edge that `candidate` lacks, and whose curve the priors missed."""
        candidates = self.candidates
        edges = candidates.list_absent_edges(candidate) if candidates.tests_curves else []
        for edge in edges:
            linear = self.tester.measure_association(*edge)
            (curve,) = self._curve_tester.measure_curves(*edge[1:], [edge.parent], [linear])
            limit = min((1 - threshold) / len(edges), linear.compute_p_value(0.0))
            if curve.compute_p_value(0.0) < limit:
                return edge
        return None

    @cached_property
    def _curve_tester(self) -> CurveTester:
        return CurveTester(self.dataset, self.candidates.priors[0])

    def rejects_nested_graph(self, candidate: int, threshold: float) -> bool:
        """Whether a prior-free test rejects the closest competitor; True unless that is a subgraph.

        A prior that takes its scale from the data can favor an extra edge by far when the rows
        barely outnumber the parents. The test detects only linear effects, so it applies only under
        Gaussian errors.
        """
        candidates = self.candidates
        competitor = self.runner_up if candidate == self.best else self.best
        if competitor is None or not all(p.declared().gaussian_errors for p in candidates.priors):
            return True
        edges = list_nested_tests(candidates.dags[competitor], candidates.dags[candidate])
        logs = [self.tester.measure_association(*edge).log_e_value for edge in edges]
        # The mean of e-values is an e-value.
        return not logs or bool(np.logaddexp.reduce(logs) > math.log(len(logs) / (1 - threshold)))

    def iter_open_edges(
        self, candidate: int, threshold: float
    ) -> Iterator[tuple[EdgeTest, Association]]:
        """Yield the disputed edges that `candidate` lacks whose effect may reach `min_effect`."""
        if min_effect := self.candidates.min_effect:
            for edge in self.candidates.list_absent_edges(candidate):
                association = self.tester.measure_association(*edge)
                if not association.rejects_effect(min_effect, 1 - threshold):
                    yield edge, association

    def is_contradicted(self, candidate: int, threshold: float) -> bool:
        """Whether an edge that `candidate` lacks is too strong for any n to rule it out."""
        return any(
            association.exceeds_effect(self.candidates.min_effect / 2, 1 - threshold)
            for _, association in self.iter_open_edges(candidate, threshold)
        )

    def passes_threshold(self, candidate: int, threshold: float) -> bool:
        """Whether the candidate's class has a competitor, and exceeds `threshold` beyond error."""
        probability, se = self.compute_class_probability(candidate)
        is_above = probability - STANDARD_ERROR_MARGIN * se > threshold
        has_competitor = bool(self.candidates.classes.any())
        return has_competitor and is_above and not self.is_within_selection_bias(threshold)

    def is_within_selection_bias(self, threshold: float) -> bool:
        """Whether dropping incomplete rows could have carried the best past `threshold`."""
        if not self.dataset.selection_bias or (runner_up := self.runner_up) is None:
            return False
        lead = self.log_posterior[self.best] - self.log_posterior[runner_up]
        with np.errstate(divide="ignore"):
            log_odds = np.log(threshold) - np.log1p(-threshold)
        return bool(lead < log_odds + self.dataset.selection_bias)


def _collect_pairs(dag: Dag) -> set[frozenset[int]]:
    return set(map(frozenset, list_arcs(dag)))


def _find_label(label: Name, labels: Sequence[Name]) -> int:
    texts = [str(each) for each in labels]
    if str(label) not in texts:
        raise InputError(f"There is no candidate {str(label)!r}. {suggest_name(label, texts)}")
    return texts.index(str(label))


def _compute_log_odds(prior_odds: PriorOdds, labels: Sequence[Name]) -> Floats:
    odds = np.ones(len(labels))
    if isinstance(prior_odds, Mapping):
        for label, value in prior_odds.items():
            odds[_find_label(label, labels)] = value
    elif prior_odds is not None:
        if len(prior_odds) != len(labels):
            raise InputError(
                f"prior_odds has {len(prior_odds)} values for {len(labels):,} candidates. Give one "
                "for each, or a mapping from names, in which those left out count as 1."
            )
        odds[:] = prior_odds
    return np.log(odds)
