"""Compare x -> y with y -> x and with no edge."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from pydantic import Field, NonNegativeFloat

from dagscore.data.checks import DegenerateDataError
from dagscore.data.dataset import Data, as_source
from dagscore.data.indicators import expand_covariates
from dagscore.data.table import Table
from dagscore.diagnostics.orientation import (
    TUNING,
    Hypothesis,
    OrientationRule,
    add_evidence,
    compute_edge_factor,
)
from dagscore.errors import InputError, locate_errors
from dagscore.graphs.dags import Arc
from dagscore.io.options import Label, Labels
from dagscore.methods.base import MethodConfig, NameReferences, document_options
from dagscore.names import Name, NameIndex
from dagscore.plotting.direction_plots import build_plot_data
from dagscore.priors.capabilities import SupportsResolve
from dagscore.priors.interface import Evidence
from dagscore.priors.options import AnyPrior
from dagscore.priors.registry import resolve_prior
from dagscore.results.direction import DirectedModel, Direction
from dagscore.runtime.threads import resolve_thread_count
from dagscore.scoring.local_score import Family, LocalScore
from dagscore.scoring.problem import Problem, build_problem
from dagscore.scoring.target_error import ReplicatedScore, set_target_error


@dataclass(frozen=True)
class PrecisionTuning:
    """When sampling stops. Measured by benchmarks/direction.py and direction_pairs.py."""

    min_target_error: float = 0.75
    """Per family. It is small relative to the sampling sd of the log Bayes factor."""
    max_target_error: float = 15.0
    target_error_fraction: float = 0.15
    """Target error as a fraction of the distance between the pilot estimate and the threshold."""
    min_pilot_rows: int = 200
    """With fewer rows, full precision is too cheap for a pilot estimate to save time."""
    min_replicated_error: float = 0.5
    """A pilot estimate with a larger error has a rough posterior, so it is replicated."""
    replicate_count: int = 2


PRECISION = PrecisionTuning()
ROW_ORDER_NOTE = (
    "Consecutive rows are dependent, as in a series or a table sorted by another variable. So the "
    "edge is weighed given a trend and the preceding rows, and the direction on the rows as they "
    "are, with a margin for autocorrelation (time=False turns this off; `time` or `max_lag` "
    "declares a series)."
)


class DirectionConfig(MethodConfig):
    positional_fields = ("x", "y")
    method_text = (
        "The joint marginal likelihood of the two variables was computed for each direction of "
        "the path and for no path, with any covariates as parents of both. An arrow is given only "
        "where a lower confidence bound of the log Bayes factor passes the threshold, a Gaussian "
        "copula does not fit as well, and the winning model passes a check of its fit."
    )

    x: Label
    """One of the two variables."""
    y: Label
    """The other variable."""
    given: Labels = ()
    """Covariates, which are parents of both. They may be categorical."""
    prior: AnyPrior = Field(default_factory=lambda: resolve_prior("dp"))
    """A prior's name, or a mapping with its `name` and options."""
    threshold: NonNegativeFloat = TUNING.threshold
    """The log Bayes factor that an arrow needs."""
    confidence: float = Field(TUNING.confidence, ge=0.9, lt=1)
    """The one-sided confidence level, over samples of rows, at which it must pass `threshold`."""

    def run_analysis(self, data: Data, threads: int | None) -> Direction:
        threads = resolve_thread_count(threads)
        source = as_source(data)
        problem, innovations = self._build_problem(source), None
        if isinstance(source, Table) and _is_unlabeled_series(problem):
            # The order may be a sort by an unknown key, which regression on the preceding rows
            # would condition on. The joint distribution within a row is the same in any order.
            options = source.options.model_copy(update={"time": False})
            unordered = self._build_problem(replace(source, options=options))
            if not unordered.dataset.design.is_adjusted:
                problem, innovations = unordered, problem.local_score
        index = NameIndex(problem.names)
        rule = OrientationRule(self.threshold, self.confidence)
        return _compare_directions(
            problem, index[self.x], index[self.y], rule, threads, innovations
        )

    def iter_name_references(self) -> NameReferences:
        yield from ((("x",), [self.x]), (("y",), [self.y]), (("given",), self.given))

    def validate_inputs(self, data: Data) -> None:
        with locate_errors("prior"):
            self._build_problem(data)

    def _build_problem(self, data: Data) -> Problem:
        endpoints, covariates = (self.x, self.y), list[Name](dict.fromkeys(self.given))
        if self.x == self.y:
            raise InputError(f"x and y are both {self.x!r}. Name two different variables.")
        for name in endpoints:
            if name in covariates:
                raise InputError(f"{name!r} is x or y, so it cannot also be given as a covariate.")
        source, traits = as_source(data), self.prior.declared()
        takes_categories = traits.variable_types or isinstance(self.prior, SupportsResolve)
        if covariates and isinstance(source, Table) and not takes_categories:
            source, covariates = expand_covariates(source, covariates, endpoints)
        problem = build_problem(
            source,
            self.prior,
            # With a canonical column order, swapping x and y negates the result exactly.
            names=sorted([*endpoints, *covariates], key=str),
            untested_edges=[(covariate, name) for covariate in covariates for name in endpoints],
            seed=self.seed,
            masks_outliers=traits.is_orientable,
        )
        for name in endpoints:
            if problem.dataset.forbidden[:, NameIndex(problem.names)[name]].any():
                raise InputError(
                    f"{name!r} is exogenous, which already determines the direction. "
                    "To test whether the edge exists, use compare."
                )
        return problem


@document_options(DirectionConfig)
def direction(
    data: Data,
    x: Name,
    y: Name,
    given: Iterable[Name] | Name = (),
    *,
    threads: int | None = None,
    **options: Any,
) -> Direction:
    """Compare x -> y with y -> x and with no edge.

    The default prior is "dp". A prior with Gaussian errors can orient the edge only from
    interventions.

    Parameters
    ----------
    data
        A DataFrame, the result of `read`, or a file path.
    {options}

    Returns
    -------
    Direction
        Its `arrow` is None, with `reasons`, unless the evidence is clear and the best model fits.
    """
    if isinstance(given, str) or not isinstance(given, Iterable):
        given = [] if given is None else [given]
    # Any hashable can label a column, and is matched by its text. The config rejects the rest.
    x, y, *given = (str(name) if isinstance(name, Hashable) else name for name in (x, y, *given))
    config = DirectionConfig.from_arguments(x=x, y=y, given=given, **options)
    return config.run_analysis(data, threads)


def _is_unlabeled_series(problem: Problem) -> bool:
    """Whether a series was detected from the order of the rows alone, without a key column."""
    design = problem.dataset.design
    has_key = design.uses_index or design.time is not None or design.group is not None
    return design.is_detected and design.max_lag > 0 and not has_key


def _compare_directions(
    problem: Problem,
    x: int,
    y: int,
    rule: OrientationRule,
    threads: int,
    innovations: LocalScore | None,
) -> Direction:
    """Score both directions on `problem`, and the edge on `innovations` if that is given."""
    dataset, names, prior = problem.dataset, problem.names, problem.local_score.prior
    covariates = tuple(node for node in range(len(names)) if node not in (x, y))
    edges = ((x, y), (y, x))
    # The expensive families come first, to balance the load across threads.
    families = [(effect, tuple(sorted([*covariates, cause]))) for cause, effect in edges]
    families += [(cause, covariates) for cause, _ in edges]
    score = problem.local_score
    # A series has multimodal margins, on which full precision is expensive at any row count.
    if innovations is not None or dataset.n >= PRECISION.min_pilot_rows:
        score = _choose_target_error(score, families, rule.threshold, threads)
    evidence = score.score_families(families, threads)
    hypotheses = [
        Hypothesis(tuple(dict(own).get(node, ()) for node in range(len(names))), score)
        for own in (families[::2], families[1::2])
    ]
    models, passes_fit_check, plot_data = [], {}, {}
    for index, (cause, effect) in enumerate(edges):
        own, reverse = hypotheses[index], hypotheses[1 - index]
        model = DirectedModel(cause, effect, covariates, evidence[index + 2], evidence[index])
        if fitted := rule.fit_node(own, effect):
            cause_index = own.dag[effect].index(cause)
            passes_fit_check[cause] = bool(rule.check_fit((cause, effect), own, reverse))
            plot_data[cause] = build_plot_data(fitted, cause_index, dataset, (cause, effect))
            model = replace(model, dependence=fitted.dependence, shares=fitted.fit.shares)
        models.append(model)
    forward, backward = models
    if max(forward.evidence.log, backward.evidence.log) == -math.inf:
        raise DegenerateDataError(f"The prior rules out both directions on {dataset.n} rows.")
    # Rounding makes equal evidence tie, so that the same direction leads on any machine.
    best, other = sorted((0, 1), key=lambda i: (-round(models[i].evidence.log, 8), edges[i]))
    factor = add_evidence(models[best].evidence, models[other].evidence, sign=-1)
    no_edge_evidence = add_evidence(forward.cause_evidence, backward.cause_evidence)
    notes, innovation_factor = list(dataset.notes), None
    if innovations is not None:
        adjusted = hypotheses[best]._replace(score=innovations)
        innovation_factor = _estimate_edge_factor(adjusted, edges[best], rule.threshold)
        no_edge_evidence = add_evidence(models[best].evidence, innovation_factor, sign=-1)
        notes.append(ROW_ORDER_NOTE)
    decision = rule.decide_arc(
        edges[best], hypotheses[best], hypotheses[other], factor, innovation_factor
    )
    if models[best].dependence is None:
        notes.append("There are no residuals here, so the fit is neither checked nor drawn.")
    return Direction(
        names=names,
        row_count=dataset.n,
        prior=prior,
        forward=forward,
        backward=backward,
        no_edge_evidence=no_edge_evidence,
        decision=decision,
        passes_fit_check=passes_fit_check,
        plot_data=plot_data,
        notes=tuple(notes),
        types=dataset.types,
        citations=prior.citations,
    )


def _estimate_edge_factor(hypothesis: Hypothesis, arc: Arc, threshold: float) -> Evidence:
    """Estimate the log Bayes factor of `arc` over no edge; precisely only if near `threshold`."""
    pilot = set_target_error(hypothesis.score, PRECISION.max_target_error)
    factor = compute_edge_factor(hypothesis._replace(score=pilot), arc)
    if factor.se <= (error := _compute_target_error(factor.log - threshold)):
        return factor
    final = set_target_error(hypothesis.score, error)
    return compute_edge_factor(hypothesis._replace(score=final), arc)


def _compute_target_error(margin: float) -> float:
    return max(PRECISION.target_error_fraction * abs(margin), PRECISION.min_target_error)


def _choose_target_error(
    score: LocalScore, families: list[Family], threshold: float, threads: int
) -> LocalScore:
    """Set the target error from the distance between a pilot estimate and `threshold`."""
    pilot = set_target_error(score, PRECISION.max_target_error)
    if all(a is b for a, b in zip(pilot.scorers, score.scorers, strict=True)):
        return score
    estimates = pilot.score_families(families, threads)
    y_on_x, x_on_y, x_alone, y_alone = (estimate.log for estimate in estimates)
    edge_factors = (y_on_x - y_alone, x_on_y - x_alone)
    margin = min(abs(edge_factors[0] - edge_factors[1]), max(edge_factors)) - threshold
    error = _compute_target_error(margin)
    final = set_target_error(score, error) if error < PRECISION.max_target_error else pilot
    noisy_families = [
        family
        for family, estimate in zip(families, estimates, strict=True)
        if estimate.se > PRECISION.min_replicated_error
    ]
    return ReplicatedScore(
        final, noisy_families, PRECISION.replicate_count, PRECISION.max_target_error
    )
