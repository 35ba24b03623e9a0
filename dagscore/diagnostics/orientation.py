"""The orientation rule: whether the evidence between two equivalent DAGs justifies an arrow.

`direction`, `learn`, `posterior`, `compare` and `monitor` all apply it.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from dagscore.graphs.dags import Arc, Dag, list_arcs
from dagscore.names import Floats
from dagscore.priors.interface import Evidence
from dagscore.scoring.candidate_set import STANDARD_ERROR_MARGIN
from dagscore.scoring.local_score import Family, LocalScore

if TYPE_CHECKING:
    from dagscore.diagnostics.residuals import FittedFamily

type ReasonCode = Literal["no_edge", "prior", "weak", "scales", "misfit"]


@dataclass(frozen=True)
class OrientationTuning:
    """Measured by benchmarks/direction.py and direction_pairs.py."""

    threshold: float = 3.0
    confidence: float = 0.9
    min_levels: int = 8
    """With fewer effective levels, the cut points determine the shape of the errors."""
    copula_alpha: float = 0.05
    misfit_alpha: float = 0.01
    max_dependence: float = 0.008
    """In nats per row: what that test detects in 1,000 rows. With more, any real data fail it."""
    fit_target_error: float = 15.0
    """A fit needs a family's mode, and no precise evidence."""


TUNING = OrientationTuning()


class Hypothesis(NamedTuple):
    """A DAG, and the score that fits its families."""

    dag: Dag
    score: LocalScore


@dataclass(frozen=True)
class ArcDecision:
    """The outcome of the rule for one arc.

    Attributes
    ----------
    direction_factor, edge_factor
        The log Bayes factors of the arc over its reverse, and over no edge.
    sampling_sd
        The sd of `direction_factor` over samples of rows. None if interventions identify the
        direction, or the prior cannot orient it.
    required_factor
        What `direction_factor` must exceed: the threshold, the margin and `selection_bias`.
    selection_bias
        The margin for rows that listwise deletion did not drop at random.
    coarse_nodes
        The endpoints that are nominal, or have fewer than `min_levels` effective levels.
    reason_codes
        The reasons to withhold the arrow, the most fundamental first.
    """

    arc: Arc
    direction_factor: Evidence
    edge_factor: Evidence
    sampling_sd: float | None
    confidence: float
    selection_bias: float
    required_factor: float
    is_identified: bool
    coarse_nodes: tuple[int, ...]
    reason_codes: tuple[ReasonCode, ...]


@dataclass(frozen=True, eq=False)
class OrientationRule:
    """Gives an arrow if its evidence is clear, no scale explains it, and its model fits.

    Evidence is clear if the one-sided lower bound of the log Bayes factor at the level `confidence`
    exceeds `threshold`, after allowing for selected rows. Fits are cached between arcs.
    """

    threshold: float = TUNING.threshold
    confidence: float = TUNING.confidence
    _fits: dict[tuple[LocalScore, Family], FittedFamily | None] = field(default_factory=dict)

    def decide_arc(
        self,
        arc: Arc,
        best: Hypothesis,
        reverse: Hypothesis,
        factor: Evidence,
        innovation_factor: Evidence | None = None,
    ) -> ArcDecision:
        """Check `arc` of `best`. `factor` is its log Bayes factor over `reverse`.

        If the hypotheses score the unadjusted rows of a series, `innovation_factor` is the log
        Bayes factor of the arc over no edge given the past. It then decides whether there is an
        edge, and the margin allows for autocorrelation.
        """
        score, dataset = best.score, best.score.dataset
        is_identified = bool(dataset.identified[arc])
        row_factor = compute_edge_factor(best, arc)
        edge_factor, is_serial = innovation_factor or row_factor, innovation_factor is not None
        uses_shape = score.traits.is_orientable and not is_identified
        sd = self._estimate_sampling_sd(best, reverse, factor, is_serial) if uses_shape else None
        margin = NormalDist().inv_cdf(self.confidence) * math.hypot(factor.se, sd or 0.0)
        required = self.threshold + dataset.selection_bias + margin
        coarse_nodes = tuple(_iter_coarse_nodes(score, arc)) if uses_shape else ()
        failures: dict[ReasonCode, bool]
        if not edge_factor.log - STANDARD_ERROR_MARGIN * edge_factor.se > self.threshold:
            failures = {"no_edge": True}
        elif not (is_identified or uses_shape):
            failures = {"prior": True}
        else:
            failures = {"weak": not factor.log > required, "scales": bool(coarse_nodes)}
            if factor.log > self.threshold:  # Otherwise there is no lead to explain.
                if uses_shape and not coarse_nodes:
                    failures["scales"] = _is_explained_by_copula(best, arc, row_factor)
                failures["misfit"] = self.check_fit(arc, best, reverse) is False
        codes = tuple(code for code, has_failed in failures.items() if has_failed)
        return ArcDecision(
            arc=arc,
            direction_factor=factor,
            edge_factor=edge_factor,
            sampling_sd=sd,
            confidence=self.confidence,
            selection_bias=dataset.selection_bias,
            required_factor=required,
            is_identified=is_identified,
            coarse_nodes=coarse_nodes,
            reason_codes=codes,
        )

    def fit_node(self, hypothesis: Hypothesis, node: int) -> FittedFamily | None:
        from dagscore.diagnostics.residuals import fit_family  # Imports scipy.

        key = (hypothesis.score, (node, hypothesis.dag[node]))
        if key not in self._fits:
            self._fits[key] = fit_family(hypothesis.score, *key[1])
        return self._fits[key]

    def check_fit(self, arc: Arc, best: Hypothesis, reverse: Hypothesis) -> bool | None:
        """Accept residuals that are independent, or barely dependent and no worse than reversed.

        Return None if the effect has no residuals.
        """
        if (own := self.fit_node(best, arc[1])) is None:
            return None
        other = self.fit_node(reverse, arc[0])
        tolerance = min(TUNING.max_dependence, other.dependence.information if other else math.inf)
        p_value, information = own.dependence
        return p_value >= TUNING.misfit_alpha or information <= tolerance

    def _estimate_sampling_sd(
        self, best: Hypothesis, reverse: Hypothesis, factor: Evidence, is_serial: bool
    ) -> float:
        from dagscore.diagnostics.residuals import compute_sampling_sd

        if math.isinf(factor.log):
            return 0.0
        nodes_by_sample: dict[int, list[int]] = {}
        for node, index in enumerate(best.score.sample_indices):
            if best.dag[node] != reverse.dag[node]:
                nodes_by_sample.setdefault(index, []).append(node)
        sds = [
            compute_sampling_sd(
                *([self.fit_node(h, v) for v in nodes] for h in (best, reverse)),
                is_serial=is_serial,
            )
            for nodes in nodes_by_sample.values()
        ]
        if None in sds:
            # Under a true model, a log likelihood ratio with mean μ has a variance of about 2μ.
            return math.sqrt(2 * abs(factor.log))
        return math.hypot(*(sd or 0.0 for sd in sds))


def find_closest_reversals(
    dag: Dag, alternatives: Iterable[tuple[Hypothesis, Evidence]]
) -> dict[Arc, tuple[Hypothesis, Evidence]]:
    """For each arc of `dag`, select the alternative that reverses it and is least clearly worse.

    Each alternative comes with the log Bayes factor of `dag` over it.
    """
    closest: dict[Arc, tuple[Hypothesis, Evidence]] = {}
    arcs = list_arcs(dag)
    for other, factor in sorted(
        alternatives, key=lambda each: each[1].log - STANDARD_ERROR_MARGIN * each[1].se
    ):
        for parent, child in arcs:
            if child in other.dag[parent]:
                closest.setdefault((parent, child), (other, factor))
    return closest


def compute_edge_factor(hypothesis: Hypothesis, arc: Arc) -> Evidence:
    """Compute the log Bayes factor of `hypothesis` over the same DAG without `arc`."""
    (cause, effect), score, parents = arc, hypothesis.score, hypothesis.dag[arc[1]]
    other_parents = tuple(parent for parent in parents if parent != cause)
    return add_evidence(
        score.evidence(effect, parents), score.evidence(effect, other_parents), sign=-1
    )


def add_evidence(first: Evidence, second: Evidence, sign: int = 1) -> Evidence:
    """Add two independent estimates, or subtract them with `sign=-1`."""
    return Evidence(first.log + sign * second.log, math.hypot(first.se, second.se))


def _select_complete_rows(score: LocalScore, effect: int, columns: list[int]) -> Floats | None:
    """Return `columns` of the rows on which `effect` is scored; None if there are no rows."""
    rows = score.dataset.samples[score.sample_indices[effect]].rows
    return None if rows is None else rows[:, columns][~np.isnan(rows[:, columns]).any(axis=1)]


def _is_nominal(score: LocalScore, node: int) -> bool:
    return score.dataset.is_typed and score.dataset.schema.types[node] == "nominal"


def _iter_coarse_nodes(score: LocalScore, arc: Arc) -> Iterator[int]:
    from dagscore.diagnostics.residuals import count_effective_levels

    for node in sorted(arc):
        rows = _select_complete_rows(score, arc[1], [node])
        is_coarse = rows is not None and count_effective_levels(rows) < TUNING.min_levels
        if is_coarse or _is_nominal(score, node):
            yield node


def _is_explained_by_copula(best: Hypothesis, arc: Arc, edge_factor: Evidence) -> bool:
    from dagscore.diagnostics.copula import fit_copula

    cause, effect = arc
    covariates = [parent for parent in best.dag[effect] if parent != cause]
    if (rows := _select_complete_rows(best.score, effect, [*arc, *covariates])) is None:
        return False
    blocks = [
        column[:, None] == np.unique(column)[1:]
        if _is_nominal(best.score, node)
        else column[:, None]
        for node, column in zip(covariates, rows[:, 2:].T, strict=True)
    ]
    copula = fit_copula(rows[:, :2], np.hstack([rows[:, :0], *blocks]))
    # Log likelihoods of two misspecified models differ by O(√n) through sampling variation alone.
    penalty = 0.0 if copula.p_value >= TUNING.copula_alpha else math.sqrt(len(rows))
    return copula.log_likelihood_ratio - penalty >= edge_factor.log
