"""The result of `compare`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from dagscore.diagnostics.normality import suggest_non_gaussian_prior
from dagscore.diagnostics.orientation import ArcDecision
from dagscore.errors import format_names
from dagscore.graphs.dags import list_arcs, map_arcs_to_names
from dagscore.graphs.pgmpy_graphs import to_pgmpy_dag
from dagscore.names import Name
from dagscore.plotting.comparison_plots import plot_candidates, plot_prior_scale, plot_probabilities
from dagscore.priors.capabilities import SupportsScale
from dagscore.priors.interface import Evidence
from dagscore.results.base import Result, format_number, format_percent
from dagscore.results.check import build_finding_table, describe_violation, join_given
from dagscore.results.direction_reasons import format_reasons
from dagscore.results.disputes import PRINTED_COLUMNS, Disputes
from dagscore.scoring.candidate_set import CandidateScores, CandidateSet
from dagscore.scoring.graph_check import Finding

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pgmpy.base import DAG

MAX_LISTED_CANDIDATES = 10
MAX_DRAWN_CANDIDATES = 4
SCALE_FACTORS = tuple(2 ** (k / 2) for k in range(-8, 9))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Result):
    """The evidence and posterior probabilities of candidate graphs."""

    scores: CandidateScores
    threshold: float
    score_variant: Callable[[CandidateSet], CandidateScores | None]
    """Scores the same data under other priors. Deferred, because studies never need it."""
    find_violations: Callable[[int], list[Finding]]
    """Checks the independences that a candidate implies. Deferred for the same reason."""
    unoriented_arc: ArcDecision | None = None
    """An arc of the best candidate that fails the orientation rule against a competitor."""

    @classmethod
    def from_scores(
        cls,
        scores: CandidateScores,
        threshold: float,
        score_variant: Callable[[CandidateSet], CandidateScores | None],
        find_violations: Callable[[int], list[Finding]],
        unoriented_arc: ArcDecision | None = None,
    ) -> Self:
        citations = (each for prior in scores.candidates.priors for each in prior.citations)
        return cls(
            scores=scores,
            threshold=threshold,
            score_variant=score_variant,
            find_violations=find_violations,
            unoriented_arc=unoriented_arc,
            notes=(*scores.dataset.notes, *_describe_equivalence(scores.candidates)),
            types=scores.dataset.types,
            citations=tuple(dict.fromkeys(citations)),
        )

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row for each candidate. The Bayes factor is against the best."""
        log_evidence = self.scores.evidence.log_evidence
        table = pd.DataFrame(
            {
                "log_evidence": log_evidence,
                "se": self.scores.evidence.se,
                "log_bayes_factor": log_evidence - log_evidence[self.scores.best],
                "probability": self.scores.probability,
            },
            index=pd.Index(self._candidates.labels, name="graph", tupleize_cols=False),
        )
        return table if len(table) <= MAX_LISTED_CANDIDATES else table.iloc[self._ranking]

    @property
    def best(self) -> Name:
        """The most probable candidate's name, however slight its lead."""
        return self._candidates.labels[self.scores.best]

    @property
    def supported(self) -> tuple[Name, ...]:
        """The best candidate and its equivalents if they pass the threshold; otherwise empty."""
        candidates, best = self._candidates, self.scores.best
        if self.unoriented_arc or not self.scores.is_supported(best, self.threshold):
            return ()
        return tuple(candidates.labels[i] for i in candidates.list_equivalents(best))

    @cached_property
    def graphs(self) -> dict[Name, DAG]:
        """Each candidate as a pgmpy DAG."""
        dags = (to_pgmpy_dag(dag, self._candidates.names) for dag in self._candidates.dags)
        return dict(zip(self._candidates.labels, dags, strict=True))

    def log_bayes_factor(self, one: Name, other: Name) -> Evidence:
        """Return the evidence for one candidate over another, as `.log` and `.se`."""
        indices = map(self._candidates.get_index, (one, other))
        return self.scores.evidence.compute_log_bayes_factor(*indices)

    @cached_property
    def by_variable(self) -> pd.DataFrame:
        """Each variable's term of the best candidate's log Bayes factor over the runner-up."""
        candidates, evidence = self._candidates, self.scores.evidence
        best, runner_up = self.scores.best, self.scores.runner_up
        if runner_up is None:
            runner_up = next((i for i in self._ranking if i != best), best)
        differences, variances = evidence.decompose_by_node(best, runner_up)
        columns = {
            column: [
                ", ".join(str(candidates.names[parent]) for parent in parents)
                for parents in candidates.dags[index]
            ]
            for column, index in (("parents_in_best", best), ("parents_in_rival", runner_up))
        }
        table = pd.DataFrame(
            {**columns, "log_bayes_factor": differences, "se": np.sqrt(variances)},
            index=pd.Index(candidates.names, name="variable"),
        )
        return table.iloc[np.flatnonzero(evidence.indices[best] != evidence.indices[runner_up])]

    @cached_property
    def sensitivity(self) -> pd.DataFrame | None:
        """The best candidate's support under the alternatives that the prior names, if any."""
        best, runner_up = self.scores.best, self.scores.runner_up
        if runner_up is None or not (
            variants := self._score_all(self._candidates.build_variants())
        ):
            return None
        variants = {"as given": self.scores, **variants}
        rows = [
            (
                self._candidates.labels[scores.best],
                scores.compute_class_probability(best)[0],
                *scores.evidence.compute_log_bayes_factor(best, runner_up),
            )
            for scores in variants.values()
        ]
        columns = ["best", "probability", "log_bayes_factor", "se"]
        return pd.DataFrame(rows, columns=columns, index=pd.Index(variants, name="prior"))

    @cached_property
    def scale_sensitivity(self) -> pd.Series | None:
        """The best candidate's log Bayes factor over the runner-up, by the prior's scale factor."""
        candidates, best, runner_up = self._candidates, self.scores.best, self.scores.runner_up
        if runner_up is None or not any(isinstance(p, SupportsScale) for p in candidates.priors):
            return None
        variants = self._score_all({f: candidates.scale_priors(f) for f in SCALE_FACTORS})
        logs = [s.evidence.compute_log_bayes_factor(best, runner_up).log for s in variants.values()]
        if len(set(logs)) < 2:  # A wrapper has no scale if its base has none.
            return None
        return pd.Series(logs, pd.Index(variants, name="scale"), name="log_bayes_factor")

    @cached_property
    def disputed_edges(self) -> pd.DataFrame:
        """Each disputed edge's partial correlation, 95% interval and the sizes ruled out."""
        return self._disputes.build_table()

    @cached_property
    def required_n(self) -> int | None:
        """About how many rows in all would decide; None if decided, or if no number would."""
        if self.supported or self.unoriented_arc:
            return None
        return self._disputes.estimate_required_n()

    @cached_property
    def violations(self) -> pd.DataFrame:
        """The independences of the best candidate that the data violate, as edges to add."""
        return build_finding_table(self._violations, self._candidates.names).drop(columns="status")

    @property
    def verdict(self) -> str:
        return self.prepend_violation(self._describe_ranking(), self.scores.best)

    def prepend_violation(self, verdict: str, candidate: int) -> str:
        """Begin `verdict` with the strongest violation of `candidate`, if there is one."""
        is_best = candidate == self.scores.best
        if not (violations := self._violations if is_best else self.find_violations(candidate)):
            return verdict
        name, names = str(self._candidates.labels[candidate]), self._candidates.names
        return (
            f"The data contradict {name!r}: {describe_violation(violations, names)}\n"
            f"Among the candidates only: {verdict}"
        )

    @cached_property
    def _violations(self) -> list[Finding]:
        return self.find_violations(self.scores.best)

    def _describe_ranking(self) -> str:
        scores, labels = self.scores, self._candidates.labels
        if len(labels) == 1:
            return f"The knowledge allows only one graph: {self.best}."
        if scores.runner_up is None:
            tie = "Cannot tell: the candidates are equivalent, so no such data can separate them."
            return tie + self._suggest_prior()
        factor = scores.evidence.compute_log_bayes_factor(scores.best, scores.runner_up)
        best_class = self.format_class(scores.best)
        lead = (
            f"probability {self.format_probability(scores.best)}, Bayes factor "
            f"{format_bayes_factor(factor)} over {str(labels[scores.runner_up])!r}"
        )
        if self.supported:
            answer = f"The data support {best_class} ({lead})."
        elif scores.is_within_selection_bias(self.threshold):
            return (
                f"Cannot tell: {best_class} leads ({lead}), but leaving out the rows with missing "
                "cells could cause such a lead."
            )
        elif scores.passes_threshold(scores.best, self.threshold):
            return f"Cannot tell: {best_class} leads ({lead}). {self.describe_disputes()}"
        else:
            answer = (
                f"Cannot tell: {best_class} leads ({lead}), but does not clearly pass "
                f"{self.threshold * 100:g}%."
            )
        sentences = (answer, self._describe_sensitivity(), self.describe_disputes())
        return " ".join(filter(None, sentences)) + self._suggest_prior()

    @property
    def basis(self) -> str:
        candidates = self._candidates
        priors = " and ".join(dict.fromkeys(prior.label for prior in candidates.priors))
        odds = "the given" if np.ptp(candidates.log_odds) else "even"
        return (
            f"{len(candidates.labels):,} graphs on {len(candidates.names)} variables and "
            f"{self.scores.dataset.n:,} rows, under the prior {priors}, with {odds} prior odds"
        ) + (
            f" and a minimum effect of {candidates.min_effect:g}." if candidates.min_effect else "."
        )

    def describe_disputes(self) -> str:
        """Describe the least conclusive disputed edge, and the rows that would decide it."""
        if self.unoriented_arc:
            (prior, *_), names = self._candidates.priors, self._candidates.names
            return " ".join(format_reasons(self.unoriented_arc, names, prior.name).values())
        rows = f"About {self.required_n:,} rows in all would decide." if self.required_n else ""
        edges = self._disputes.describe_extra_edges(), self._disputes.describe_absent_edges()
        return " ".join(filter(None, (*edges, rows)))

    def format_class(self, candidate: int) -> str:
        """Format a candidate's name, with the equivalents that share its probability."""
        labels = self._candidates.labels
        others = [labels[i] for i in self._candidates.list_equivalents(candidate) if i != candidate]
        name = repr(str(labels[candidate]))
        if len(others) > 1:
            return f"{name} or one of its {len(others)} equivalents"
        return f"{name} or its equivalent {format_names(others)}" if others else name

    def format_probability(self, candidate: int) -> str:
        probability, se = self.scores.compute_class_probability(candidate)
        return format_percent(probability) + (f" ± {se:.1%}" if se >= 0.0005 else "")

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"graphs": self.table, "by_variable": self.by_variable}
        if len(self.disputed_edges):
            tables["disputed_edges"] = self.disputed_edges
        if self._violations:
            tables["violations"] = join_given(self.violations)
        return tables if self.sensitivity is None else {**tables, "sensitivity": self.sensitivity}

    def get_main_table(self) -> pd.DataFrame:
        return self._drop_zero_errors(self.table)

    def get_detail_tables(self) -> dict[str, pd.DataFrame]:
        tables = {"Where the best graph differs from the runner-up": self.by_variable}
        if (table := self.sensitivity) is not None:
            # A column that repeats one long name would only widen the table.
            shown = table.drop(columns="best") if table["best"].nunique() == 1 else table
            tables[f"Support for {str(self.best)!r} under other priors"] = shown
        tables = {title: self._drop_zero_errors(table) for title, table in tables.items()}
        return {**self.get_disputed_edge_tables(), **tables}

    def get_disputed_edge_tables(self) -> dict[str, pd.DataFrame]:
        """The printed columns of `disputed_edges` under their title, if there is such an edge."""
        table = self.disputed_edges[PRINTED_COLUMNS].dropna(axis=1, how="all")
        title = "Disputed edges (estimate: partial correlation, with its 95% interval)"
        return {title: table} if len(table) else {}

    def collect_fields(self) -> dict[str, Any]:
        names, dag = self._candidates.names, self._candidates.dags[self.scores.best]
        return {
            "best": self.best,
            "supported": self.supported,
            "is_contradicted": bool(self._violations),
            "n": self.scores.dataset.n,
            "min_effect": self._candidates.min_effect,
            "required_n": self.required_n,
            "variables": names,
            "best_edges": map_arcs_to_names(list_arcs(dag), names),
        }

    def plots(self) -> dict[str, Callable[[], Figure]]:
        candidates, shown = self._candidates, self._ranking[:MAX_LISTED_CANDIDATES]
        labels, probabilities = (
            [candidates.labels[i] for i in shown],
            self.scores.probability[shown],
        )
        captions = list(map(format_percent, probabilities))
        dags = [candidates.dags[i] for i in shown[:MAX_DRAWN_CANDIDATES]]
        plots: dict[str, Callable[[], Figure]] = {
            "probabilities": lambda: plot_probabilities(
                labels, probabilities, captions, self.threshold
            ),
            "candidates": lambda: plot_candidates(candidates.names, dags, labels, captions),
        }
        if (curve := self.scale_sensitivity) is not None and self.scores.runner_up is not None:
            pair = self.best, candidates.labels[self.scores.runner_up]
            plots["prior_scale"] = lambda: plot_prior_scale(curve, *pair, self.threshold)
        return plots

    @cached_property
    def _disputes(self) -> Disputes:
        return Disputes(self.scores, self.threshold)

    def _score_all[K](self, variants: dict[K, CandidateSet]) -> dict[K, CandidateScores]:
        return {key: s for key, each in variants.items() if (s := self.score_variant(each))}

    @property
    def _candidates(self) -> CandidateSet:
        return self.scores.candidates

    @cached_property
    def _ranking(self) -> list[int]:
        ranking: list[int] = np.argsort(-self.scores.log_posterior.round(8), kind="stable").tolist()
        return ranking

    def _drop_zero_errors(self, table: pd.DataFrame) -> pd.DataFrame:
        return table if self.scores.evidence.family_variances.any() else table.drop(columns="se")

    def _suggest_prior(self) -> str:
        """Check the residuals of the variables whose parents differ within the best class."""
        candidates, best = self._candidates, self.scores.best
        if not any(prior.declared().gaussian_errors for prior in candidates.priors):
            return ""
        by_node = zip(*(candidates.dags[i] for i in candidates.list_equivalents(best)), strict=True)
        nodes = [node for node, parent_sets in enumerate(by_node) if len(set(parent_sets)) > 1]
        return suggest_non_gaussian_prior(self.scores.dataset, candidates.dags[best], nodes)

    def _describe_sensitivity(self) -> str:
        if self.sensitivity is None:
            return ""
        probabilities = self.sensitivity["probability"]
        low, high = format_percent(probabilities.min()), format_percent(probabilities.max())
        if low == high:
            return "Other settings of the prior agree."
        return f"Other settings of the prior give it {low} to {high}."


def _describe_equivalence(candidates: CandidateSet) -> list[str]:
    """Return a note on the largest class, if it has several members."""
    members = candidates.list_equivalents(int(np.bincount(candidates.classes).argmax()))
    if len(members) == 1:
        return []
    subject = format_names(candidates.labels[i] for i in members)
    if len(candidates.labels) > MAX_LISTED_CANDIDATES:
        subject = "Many candidates"
    traits = [prior.declared() for prior in candidates.priors]
    if all(each.is_orientable for each in traits):
        return [f"{subject} are the same graph."]
    source = "Gaussian data" if any(each.gaussian_errors for each in traits) else "this prior"
    note = f"{subject} are Markov equivalent: {source} cannot distinguish them"
    if all(each.score_equivalent for each in traits):
        return [f"{note}."]
    return [f"{note}, and any difference between them comes from the prior alone."]


def format_bayes_factor(factor: Evidence) -> str:
    if factor.log == math.inf:
        return "infinite"
    exponent = factor.log / math.log(10)
    text = f"10^{exponent:.0f}" if abs(exponent) >= 6 else f"{float(f'{10**exponent:.3g}'):,g}"
    return f"{text} (its log ± {format_number(factor.se)})" if factor.se else text
