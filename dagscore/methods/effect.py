"""The total effect of an exposure on an outcome, given a graph."""

from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import (
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)

from dagscore.data.dataset import Data, as_source
from dagscore.errors import InputError, locate_errors
from dagscore.graphs.adjustment import resolve_roles
from dagscore.graphs.causal import CausalGraph
from dagscore.graphs.labeled import LabeledGraph
from dagscore.graphs.parsing import Graph, format_mixed_graph, parse_graph_source
from dagscore.io.options import Label, Labels
from dagscore.methods import load_method_config
from dagscore.methods.base import NameReferences, document_options
from dagscore.methods.effect_tables import estimate_in_graph, estimate_in_posterior
from dagscore.methods.graph_space import GraphSpaceConfig
from dagscore.names import Name, NameIndex
from dagscore.priors.interface import Prior
from dagscore.results.effect import Effect
from dagscore.results.learn import Learned
from dagscore.results.posterior import Posterior

GRAPH_METHODS = ("learn", "posterior")
_GRAPH_METHOD_KEYS = GraphSpaceConfig.model_fields.keys() - {"seed"}


def _validate_graph(value: Any, info: ValidationInfo) -> Any:
    if isinstance(value, Learned | Posterior) or (
        isinstance(value, str) and value in GRAPH_METHODS
    ):
        return value
    return parse_graph_source(value, info.context)


def _serialize_graph(graph: Any) -> str:
    if isinstance(graph, Learned | Posterior):
        return f"<{graph.basis} {graph.verdict}>"
    return format_mixed_graph(graph) if isinstance(graph, LabeledGraph) else str(graph)


class EffectConfig(GraphSpaceConfig):
    positional_fields = ("graph",)
    command_help = (
        "GRAPH is a file, text in quotes, or the word learn or posterior to estimate the graph "
        "first. Only those two use the priors and the knowledge.\n\n\b\n"
        "  dagscore effect cohort.csv study.dagitty\n"
        '  dagscore effect data.csv "x <- z -> y; x -> y" --exposure x --outcome y'
    )
    method_text = (
        "The total effect was estimated by regressing the outcome on the exposure and an "
        "adjustment set of the causal graph, and averaging the predictions over the sample."
    )

    graph: Annotated[
        Any,
        PlainValidator(_validate_graph),
        PlainSerializer(_serialize_graph),
        WithJsonSchema({"type": ["string", "array"]}),
    ]
    """A DAG or PDAG, possibly with latent variables; a result of `learn` or `posterior`; or the
    name of either method, to run it first with the priors and knowledge given here."""
    exposure: Label | None = None
    """The cause. By default, the variable that the graph marks as the exposure."""
    outcome: Label | None = None
    """By default, the variable that the graph marks as the outcome."""
    adjustment_set: Labels = ()
    """A valid set of covariates to use in place of the most efficient minimal one."""
    level: float = Field(0.95, gt=0, lt=1)
    """The coverage of the interval."""

    @model_validator(mode="after")
    def _check_unused_options(self) -> Self:
        if not isinstance(self.graph, str):
            for key in sorted(self.model_fields_set & _GRAPH_METHOD_KEYS):
                raise ValueError(f"`{key}` applies only if `graph` is 'learn' or 'posterior'.")
        if self.adjustment_set and (self.graph == "posterior" or isinstance(self.graph, Posterior)):
            raise ValueError(
                "`adjustment_set` needs one graph; a posterior has a set for each draw."
            )
        return self

    def run_analysis(self, data: Data, threads: int | None) -> Effect:
        source, graph = as_source(data), self.graph
        exposure, outcome = self._resolve_roles()
        if isinstance(graph, str):
            options = {key: getattr(self, key) for key in GraphSpaceConfig.model_fields}
            graph = (
                load_method_config(graph).model_construct(**options).run_analysis(source, threads)
            )
        if isinstance(graph, LabeledGraph):
            causal = CausalGraph.from_labeled(graph)
        else:
            name_index = NameIndex(graph.names, "the graph")
            exposure, outcome = (graph.names[name_index[name]] for name in (exposure, outcome))
            if isinstance(graph, Posterior):
                return estimate_in_posterior(source, graph, exposure, outcome, self.level)
            causal = CausalGraph(graph.names, graph.parents, graph.cpdag_edges)
        effect = estimate_in_graph(
            source,
            causal,
            exposure,
            outcome,
            allowed=graph.problem.constraints.allowed if isinstance(graph, Learned) else None,
            requested=self.adjustment_set,
            level=self.level,
            seed=self.seed,
        )
        if isinstance(graph, Learned):
            note = "The interval takes the learned graph as known; one from `posterior` does not."
            return replace(effect, notes=(*effect.notes, note))
        return effect

    def list_priors(self) -> list[Prior]:
        return [self.prior] if isinstance(self.graph, str) else []

    def iter_name_references(self) -> NameReferences:
        yield from super().iter_name_references()
        yield ("adjustment_set",), self.adjustment_set
        for key in ("exposure", "outcome"):
            yield from [((key,), [name])] if (name := getattr(self, key)) is not None else []

    def validate_inputs(self, data: Data) -> None:
        with locate_errors("graph"):
            if not isinstance(self.graph, str):
                self.run_analysis(data, 1)
                return
            self._resolve_roles()
        with locate_errors("knowledge"):
            self.build_problem(data)

    def _resolve_roles(self) -> tuple[Name, Name]:
        graph = self.graph
        if isinstance(graph, str):
            given = [name for name in (self.exposure, self.outcome) if name is not None]
            graph = LabeledGraph(tuple(dict.fromkeys(given)), ())
        elif not isinstance(graph, LabeledGraph):
            graph = LabeledGraph(graph.names, ())
        exposure, outcome = resolve_roles(graph, self.exposure, self.outcome)
        for name in {graph.names[exposure], graph.names[outcome]} & set(graph.latents):
            raise InputError(
                f"`graph` marks {str(name)!r} as latent, but the exposure and the outcome must be "
                "observed."
            )
        return graph.names[exposure], graph.names[outcome]


@document_options(EffectConfig)
def estimate_effect(
    data: Data,
    graph: Graph,
    exposure: Name | None = None,
    outcome: Name | None = None,
    *,
    threads: int | None = None,
    **options: Any,
) -> Effect:
    """Estimate the total effect of `exposure` on `outcome`, by adjusting as `graph` requires.

    The effect is a mean difference in the outcome's units, or a risk difference for a categorical
    outcome. It is per unit of a numeric exposure, or between the levels of a categorical one.

    Parameters
    ----------
    data
        A DataFrame, a `Summary`, the result of `read`, or a file's path.
    {options}

    Raises
    ------
    InputError
        If no set of the variables in `data` identifies the effect.
    """
    config = EffectConfig.from_arguments(graph=graph, exposure=exposure, outcome=outcome, **options)
    return config.run_analysis(data, threads)
