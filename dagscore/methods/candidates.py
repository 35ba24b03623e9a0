"""The parameters that `compare` and `monitor` share, and the scoring of their candidates."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Annotated, Any

import pandas as pd
from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    WithJsonSchema,
    field_serializer,
    field_validator,
)

from dagscore.config import Config
from dagscore.data.dataset import Data, Dataset, DatasetBuilder, as_source
from dagscore.data.summary import Summary
from dagscore.data.table import Table
from dagscore.errors import InputError, format_names, locate_errors
from dagscore.graphs.knowledge import Constraints, build_constraints
from dagscore.graphs.parsing import format_graph
from dagscore.methods.base import MethodConfig, NameReferences
from dagscore.methods.candidate_orientation import find_unoriented_arc
from dagscore.names import Bools
from dagscore.priors.interface import Prior
from dagscore.priors.options import AnyGraph, AnyKnowledge, AnyPrior
from dagscore.priors.resolution import resolve_priors
from dagscore.results.comparison import Comparison
from dagscore.runtime.threads import resolve_thread_count
from dagscore.scoring.association import DEFAULT_MIN_EFFECT
from dagscore.scoring.candidate_set import CandidateScores, CandidateSet, build_candidate_set
from dagscore.scoring.candidates import Candidates, index_priors
from dagscore.scoring.graph_check import DEFAULT_THRESHOLD, Finding, GraphChecker

MIN_EFFECT_TEXT = (
    "Where a minimum effect is stated, a graph that lacks a competitor's edge was supported only "
    "if the likelihood ratio of no effect against a partial correlation of that size also exceeded "
    "1 / (1 - threshold), which bounds the rate of wrong dismissals by Ville's inequality."
)
_TWO_GRAPHS_REQUIRED = (
    "give at least two graphs, as a list or by name, or the word 'all'. To test one graph, use "
    "`check_graph` or `dagscore check`."
)


class CandidateConfig(Config):
    """A graph with its own prior."""

    graph: AnyGraph
    prior: AnyPrior | None = None

    def format_label(self) -> str:
        suffix = "" if self.prior is None else f" [{self.prior.label}]"
        return (format_graph(self.graph.edges) or "no edges") + suffix


def _wrap_graph(value: Any) -> Any:
    is_wrapped = isinstance(value, Mapping | CandidateConfig)
    return value if is_wrapped else {"graph": "" if value is None else value}


class CandidatesConfig(MethodConfig):
    positional_fields = ("graphs",)

    graphs: Annotated[
        dict[Any, Annotated[CandidateConfig, BeforeValidator(_wrap_graph)]] | None,
        WithJsonSchema({"type": ["object", "array", "string"]}),
    ]
    """Graphs by name, a list of graphs, or all. Each may be a mapping with `graph` and `prior`."""
    prior_odds: dict[Any, PositiveFloat] | tuple[PositiveFloat, ...] | None = None
    """A weight for each graph, by name or in order. Equal by default."""
    knowledge: AnyKnowledge = None
    """Required edges, forbidden edges and tiers. A listed graph that violates them is refused."""
    max_parents: NonNegativeInt | None = None
    """The maximum number of parents of any variable."""
    min_effect: float | None = Field(None, ge=0, lt=1)
    """The smallest partial correlation that counts as an edge: a graph that lacks a competitor's
    edge is supported only once that size is ruled out. By default 0.1, or 0 (off) under a prior
    that is fixed in advance."""

    @field_validator("graphs", mode="before")
    @classmethod
    def _label_graphs(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, str) and value == "all":
            return None
        # Iterating over one table or graph object would yield its variables as one-node graphs.
        is_one_graph = isinstance(value, str | pd.DataFrame) or hasattr(value, "edges")
        if is_one_graph or not isinstance(value, Iterable):
            raise InputError(_TWO_GRAPHS_REQUIRED)
        if isinstance(value, Mapping):
            items = list(value.items())
        else:
            validate_entry = partial(CandidateConfig.model_validate, context=info.context)
            entries = [validate_entry(_wrap_graph(each)) for each in value]
            items = [(entry.format_label(), entry) for entry in entries]
        counts = Counter(str(label) for label, _ in items)
        if duplicates := [label for label, count in counts.items() if count > 1]:
            raise InputError(f"The candidate {format_names(duplicates)} is given more than once.")
        return dict(items)

    @field_validator("prior_odds", mode="before")
    @classmethod
    def _expand_odds(cls, value: Any) -> Any:
        return (value, 1.0) if isinstance(value, Real) else value

    @field_serializer("graphs", mode="wrap")
    def _serialize_graphs(self, graphs: Any, serialize: SerializerFunctionWrapHandler) -> Any:
        return "all" if graphs is None else serialize(graphs)

    def build_candidates(self) -> Candidates:
        if self.graphs is None:
            return Candidates(None, (self.prior,), (0,))
        graphs = {label: entry.graph for label, entry in self.graphs.items()}
        if len(graphs) < 2:
            raise InputError(f"graphs: {_TWO_GRAPHS_REQUIRED}")
        if not any(graph.names for graph in graphs.values()):
            raise InputError("The graphs name no variable.")
        priors = [entry.prior or self.prior for entry in self.graphs.values()]
        return index_priors(graphs, priors, is_resolved=False)

    def list_priors(self) -> list[Prior]:
        return list(self.build_candidates().priors)

    def iter_name_references(self) -> NameReferences:
        for label, entry in (self.graphs or {}).items():
            yield ("graphs", label), entry.graph.names
        yield from super().iter_name_references()

    def validate_inputs(self, data: Data) -> None:
        self.build_validated_candidates(data)

    def build_validated_candidates(self, data: Data) -> CandidateSet:
        candidates, source = self.build_candidates(), as_source(data)
        self.validate_priors(source, candidates.names)
        comparison = SequentialComparison(self, candidates, [source], 1)
        comparison.add_batch(source)
        dataset = comparison.builder.build_dataset()
        with locate_errors("knowledge"):
            constraints = comparison.build_constraints(dataset)
        with locate_errors("graphs"):
            return comparison.build_candidate_set(dataset, constraints)


class SequentialComparison:
    """Accumulates batches and scores the candidates on demand. `compare` scores once.

    The priors are resolved on the first `max_n` rows of `first_batches`, and then stay fixed.
    Those batches are not added; at most `max_n` rows are.
    """

    def __init__(
        self,
        config: CandidatesConfig,
        candidates: Candidates,
        first_batches: Sequence[Table | Summary],
        threads: int | None,
        max_n: int | None = None,
    ) -> None:
        names = candidates.names
        priors, view = resolve_priors(candidates.priors, first_batches, names, max_rows=max_n)
        self.builder = DatasetBuilder(names, view)
        self.is_adapted = candidates.adapts_to_rows
        self._candidates = candidates.replace_priors(priors)
        self._config, self._threads, self._max_n = config, resolve_thread_count(threads), max_n
        self._source_names = () if config.knowledge is None else first_batches[0].usable_names
        self._candidate_set: CandidateSet | None = None
        self._identified = b""

    def add_batch(self, data: Data) -> None:
        if self._max_n is None:
            self.builder.add_batch(data)
        elif self.builder.n < self._max_n:
            self.builder.add_batch(data, self._max_n - self.builder.n)

    def build_constraints(self, dataset: Dataset) -> Constraints:
        config = self._config
        return build_constraints(dataset, config.knowledge, config.max_parents, self._source_names)

    def build_candidate_set(self, dataset: Dataset, constraints: Constraints) -> CandidateSet:
        config, candidates = self._config, self._candidates
        if (min_effect := config.min_effect) is None:
            # A linear prior that is fixed in advance is the user's own statement of effect sizes.
            traits = (prior.declared() for prior in candidates.priors)
            is_stated = all(t.fixed_in_advance and t.variable_types is None for t in traits)
            min_effect = 0.0 if is_stated else DEFAULT_MIN_EFFECT
        return build_candidate_set(
            candidates, dataset, constraints, config.prior_odds, min_effect, self.is_adapted
        )

    def score_candidates(self) -> CandidateScores:
        """Score the candidates on all rows so far."""
        dataset, config = self.builder.build_dataset(), self._config
        # The interventions of a later batch can distinguish candidates that were equivalent.
        if self._candidate_set is None or self._identified != dataset.identified.tobytes():
            constraints = self.build_constraints(dataset)
            self._candidate_set = self.build_candidate_set(dataset, constraints)
            self._allowed = constraints.allowed
            self._identified = dataset.identified.tobytes()
        return self._candidate_set.score_candidates(dataset, config.seed, self._threads)

    def build_result(self, scores: CandidateScores, threshold: float) -> Comparison:
        rescore = partial(_score_variant, scores.dataset, self._config.seed, self._threads)
        check = partial(_find_violations, scores, self._allowed, self._config.seed, self._threads)
        unoriented_arc = find_unoriented_arc(scores, scores.best, threshold, self._config.seed)
        return Comparison.from_scores(scores, threshold, rescore, check, unoriented_arc)


def _find_violations(
    scores: CandidateScores, allowed: Bools, seed: int, threads: int, candidate: int
) -> list[Finding]:
    """Check one candidate as `check_graph` would, under its own prior."""
    candidates = scores.candidates
    families, indices = candidates.family_index
    checker = GraphChecker(
        replace(scores.dataset, forbidden=~allowed),
        candidates.priors[families[indices[candidate, 0]][0]],
        candidates.dags[candidate],
        min_effect=candidates.min_effect or DEFAULT_MIN_EFFECT,
        threshold=DEFAULT_THRESHOLD,
        seed=seed,
        threads=threads,
    )
    try:
        return checker.find_violations()
    except InputError:
        return []  # A prior that is written out for the candidates' families has no other.


def _score_variant(
    dataset: Dataset, seed: int, threads: int, candidates: CandidateSet
) -> CandidateScores | None:
    try:
        return candidates.score_candidates(dataset, seed, threads)
    except InputError:
        return None  # A variant, such as a higher h, need not exist for these data.
