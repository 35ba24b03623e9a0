"""Effect sizes of the edges on which the best graph and its competitors disagree."""

import math
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from dagscore.graphs.dags import format_arc
from dagscore.scoring.association import Association
from dagscore.scoring.candidate_set import CandidateScores
from dagscore.scoring.disputed_edges import EdgeTest, iter_extra_edges

PRINTED_COLUMNS = [
    *("parent", "child", "in_best", "estimate", "low", "high"),
    *("ruled_out_above", "slope", "slope_se"),
]
COLUMNS = [*PRINTED_COLUMNS, "given", "dof", "effective_n"]


@dataclass(frozen=True, eq=False)
class Disputes:
    """The pairs that only a competitor joins, and the best graph's edges beyond the runner-up."""

    scores: CandidateScores
    threshold: float

    def build_table(self) -> pd.DataFrame:
        names = self.scores.candidates.names
        rows = [
            (
                *(names[edge.parent], names[edge.child], edge in self._extra_edges),
                *(each.estimate, *each.compute_interval(), each.find_effect_bound(self._alpha)),
                *(each.slope, each.slope_se, ", ".join(str(names[j]) for j in edge.given)),
                *(each.dof, round(each.n)),
            )
            for edge, each in (self._absent_edges | self._extra_edges).items()
        ]
        return pd.DataFrame(rows, columns=COLUMNS)

    def describe_absent_edges(self) -> str:
        """Describe the edge that the best graph lacks and that is furthest from being ruled out."""
        if not self._absent_edges:
            return ""
        edge, association = next(iter(self._absent_edges.items()))
        candidates, bound = self.scores.candidates, association.find_effect_bound(self._alpha)
        name, estimate = self._format_edge(edge), format_estimate(association)
        if not association.information:
            return f"These rows say nothing of the size of {name}."
        if association.exceeds_effect(candidates.min_effect / 2, self._alpha):
            return f"It lacks {name}, which the data show ({estimate})."
        if curved := self._curved_edge:
            return f"It lacks {self._format_edge(curved)}, and the data suggest a curved effect."
        # Rounding up keeps the statement true.
        limit = f"{math.ceil(bound * 1000) / 1000:g}"
        if candidates.min_effect and not association.rejects_effect(
            candidates.min_effect, self._alpha
        ):
            ruled_out = "no size is" if bound > 0.999 else f"only sizes above {limit} are"
            return (
                f"The data do not rule out an effect of {candidates.min_effect:g} for {name} "
                f"({estimate}): {ruled_out} ruled out."
            )
        subject = name if len(self._absent_edges) == 1 else "every disputed edge that it lacks"
        return f"Effects above {limit} are ruled out for {subject}." if bound <= 0.999 else ""

    def describe_extra_edges(self) -> str:
        """Return a sentence if the rows are too few to establish the best graph's extra edges."""
        scores = self.scores
        if not scores.candidates.min_effect or not scores.passes_threshold(
            scores.best, self.threshold
        ):
            return ""
        if scores.rejects_nested_graph(scores.best, self.threshold):
            return ""
        edge, association = max(self._extra_edges.items(), key=lambda item: item[1].log_e_value)
        estimate = f" ({format_estimate(association)})" if association.information else ""
        return f"The rows are too few to establish {self._format_edge(edge)}{estimate}."

    def estimate_required_n(self) -> int | None:
        """Estimate the rows that would decide if the estimates hold, to two significant figures."""
        scores, alpha, n = self.scores, self._alpha, self.scores.dataset.n
        if scores.runner_up is None or alpha <= 0 or scores.is_within_selection_bias(1 - alpha):
            return None
        if self._curved_edge:
            return None
        min_effect = scores.candidates.min_effect
        if not scores.candidates.has_supergraph(scores.best) and scores.is_contradicted(
            scores.best, self.threshold
        ):
            return None
        ratio = self._estimate_growth(min_effect) if min_effect else 1.0
        if ratio <= 1:  # No edge's size is in doubt, so extrapolate the log Bayes factor.
            needed = math.log(self.threshold / alpha)
            log_odds = scores.candidates.log_odds
            needed -= log_odds[scores.best] - log_odds[scores.runner_up]
            lead = scores.evidence.compute_log_bayes_factor(scores.best, scores.runner_up).log
            # The evidence for an absent edge grows with log n, so it cannot be extrapolated.
            can_extrapolate = lead > 0 and (self._extra_edges or not self._absent_edges)
            ratio = needed / lead if can_extrapolate else self._estimate_growth(0.0)
        if not 1 < ratio < math.inf:
            return None
        unit: int = 10 ** max(int(math.log10(n * ratio)) - 1, 0)
        return math.ceil(n * ratio / unit) * unit

    def _estimate_growth(self, effect: float) -> float:
        """Estimate the multiple of the rows at which every disputed edge's test decides."""
        ratios = (
            each.estimate_required_n(effect, self._alpha) / each.n if each.n else math.inf
            for each in (self._absent_edges | self._extra_edges).values()
        )
        return max(ratios, default=1.0)

    def _format_edge(self, edge: EdgeTest) -> str:
        return format_arc(edge[:2], self.scores.candidates.names)

    @property
    def _alpha(self) -> float:
        return 1 - self.threshold

    @cached_property
    def _curved_edge(self) -> EdgeTest | None:
        return self.scores.find_curved_edge(self.scores.best, self.threshold)

    @cached_property
    def _absent_edges(self) -> dict[EdgeTest, Association]:
        """Each pair's least conclusive test, in descending order of the sizes that remain."""
        edges = self.scores.candidates.list_absent_edges(self.scores.best)
        measured = [(edge, self.scores.tester.measure_association(*edge)) for edge in edges]
        measured.sort(key=lambda item: -item[1].find_effect_bound(self._alpha))
        by_pair: dict[frozenset[int], tuple[EdgeTest, Association]] = {}
        for item in measured:
            by_pair.setdefault(frozenset(item[0][:2]), item)
        return dict(by_pair.values())

    @cached_property
    def _extra_edges(self) -> dict[EdgeTest, Association]:
        scores, dags = self.scores, self.scores.candidates.dags
        if scores.runner_up is None:
            return {}
        edges = iter_extra_edges(dags[scores.best], dags[scores.runner_up])
        return {edge: scores.tester.measure_association(*edge) for edge in edges}


def format_estimate(association: Association) -> str:
    measure = "root partial R²" if association.sign is None else "partial correlation"
    low, high = association.compute_interval()
    return f"{measure} {association.estimate:.2f}, 95% interval {low:.2f} to {high:.2f}"
