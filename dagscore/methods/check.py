"""A test of one graph against the data."""

from dataclasses import replace
from difflib import get_close_matches
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PlainSerializer, PlainValidator, ValidationInfo, WithJsonSchema

from dagscore.data.dataset import Data, Dataset, as_source
from dagscore.data.scan import scan_tables
from dagscore.data.subsample import MAX_RESERVOIR_ROWS
from dagscore.data.summary import Summary
from dagscore.data.table import Table
from dagscore.effects.identification import describe_unmeasured, mark_unmeasured
from dagscore.errors import InputError, format_names, locate_errors
from dagscore.graphs.causal import CausalGraph
from dagscore.graphs.labeled import LabeledGraph
from dagscore.graphs.parsing import Graph, format_mixed_graph, parse_graph_source
from dagscore.methods.base import MethodConfig, document_options
from dagscore.names import Name, NameIndex
from dagscore.priors.options import AnyPrior
from dagscore.priors.registry import PriorSpec, resolve_prior
from dagscore.results.check import GraphCheck
from dagscore.runtime.threads import resolve_thread_count
from dagscore.scoring.association import DEFAULT_MIN_EFFECT
from dagscore.scoring.graph_check import DEFAULT_THRESHOLD, GraphChecker
from dagscore.scoring.problem import build_problem

DEFAULT_CHECK_PRIOR = "moment"
MAX_CURVE_ROWS = 5000
"""Enough to rule out a curved effect of the default `min_effect`."""
CITATION = (
    "Textor, van der Zander, Gilthorpe, Liśkiewicz and Ellison (2016). Robust causal inference "
    "using directed acyclic graphs: the R package 'dagitty'. International Journal of "
    "Epidemiology 45."
)


def _validate_graph(value: Any, info: ValidationInfo) -> LabeledGraph:
    return parse_graph_source(value, info.context)


class CheckConfig(MethodConfig):
    positional_fields = ("graph",)
    command_help = (
        "GRAPH is a file, or text in quotes.\n\n\b\n"
        "  dagscore check cohort.csv study.dagitty\n"
        '  dagscore check data.csv "a -> b -> c"'
    )
    method_text = (
        "Each conditional independence that the graph implies was tested by the Bayes factor of "
        "the edge that would remove it, allowing for the number of tests."
    )

    graph: Annotated[
        Any,
        PlainValidator(_validate_graph),
        PlainSerializer(format_mixed_graph),
        WithJsonSchema({"type": ["string", "array"]}),
    ]
    """A DAG or PDAG, possibly with latent variables."""
    prior: AnyPrior = Field(default_factory=lambda: resolve_prior(DEFAULT_CHECK_PRIOR))
    """A prior's name, or a mapping with its `name` and options. By default, moment."""
    min_effect: float = Field(DEFAULT_MIN_EFFECT, ge=0, lt=1)
    """The smallest partial correlation that counts as an edge. An independence is confirmed only
    once that size is ruled out, and violated only by more than half of it."""
    threshold: float = Field(DEFAULT_THRESHOLD, ge=0.5, lt=1)
    """The posterior probability at which an independence is confirmed or violated."""

    def run_analysis(self, data: Data, threads: int | None) -> GraphCheck:
        checker, graph, absent = self._build_checker(as_source(data), threads)
        dataset = checker.dataset
        return GraphCheck(
            causal_graph=graph,
            findings=tuple(checker.test_independences()),
            edge_findings=tuple(checker.test_edges()),
            n=dataset.n,
            test_count=checker.test_count,
            prior_label=checker.prior.label,
            min_effect=self.min_effect,
            threshold=self.threshold,
            notes=(*dataset.notes, *describe_unmeasured(absent)),
            types=dataset.types,
            citations=(*checker.prior.citations, CITATION),
        )

    def validate_inputs(self, data: Data) -> None:
        with locate_errors("graph"):
            self._build_checker(as_source(data), 1)

    def _build_checker(
        self, source: Table | Summary, threads: int | None
    ) -> tuple[GraphChecker, CausalGraph, list[Name]]:
        """Return the checker, the graph in its order of nodes, and the unmeasured variables."""
        graph, absent = _mark_latents(CausalGraph.from_labeled(self.graph), source)
        observed = [name for node, name in enumerate(graph.names) if node not in graph.latents]
        local_score = build_problem(source, self.prior, names=observed, seed=self.seed).local_score
        dataset = local_score.dataset
        if graph.edges.links and dataset.identified.any():
            raise InputError(
                "With `interventions`, every edge of `graph` must be directed; "
                f"{len(graph.edges.links)} are undirected."
            )
        graph_index = NameIndex(graph.names, "the graph")
        order = [*(graph_index[name] for name in dataset.names), *sorted(graph.latents)]
        graph = graph.reorder_nodes(order)
        checker = GraphChecker(
            _enlarge_subsample(dataset, source, self.prior.declared().masks_outliers),
            local_score.prior,
            graph.dag,
            min_effect=self.min_effect,
            threshold=self.threshold,
            seed=self.seed,
            threads=resolve_thread_count(threads),
        )
        return checker, graph, absent


def _enlarge_subsample(dataset: Dataset, source: Table | Summary, masks_outliers: bool) -> Dataset:
    """Read more rows for the test of curves. In a longer table a prior finds weak curves itself."""
    is_thinned = len(dataset.row_subsample) < dataset.n <= MAX_RESERVOIR_ROWS
    if isinstance(source, Summary) or source.interventions or not is_thinned:
        return dataset
    if dataset.design.is_dependent:  # The source holds raw rows, not residuals.
        return dataset
    scan = scan_tables([source], dataset.names, masks_outliers=masks_outliers)
    rows = scan.build_sample().rows if dataset.is_typed else scan.rows
    if rows is None or scan.schema.names != dataset.names:
        return dataset
    rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), MAX_CURVE_ROWS)).astype(int)]
    return replace(dataset, row_subsample=rows, target_subsample=np.zeros(rows.shape, np.bool_))


def _mark_latents(graph: CausalGraph, source: Table | Summary) -> tuple[CausalGraph, list[Name]]:
    """Mark the variables that `source` lacks as latent, but refuse a probable misspelling."""
    columns = source.usable_names
    graph, absent = mark_unmeasured(graph, columns, ())
    used = set(map(str, graph.names))
    unused = {str(name).casefold(): name for name in columns if str(name) not in used}
    for name in absent:
        if matches := get_close_matches(str(name).casefold(), unused, n=1, cutoff=0.75):
            raise InputError(
                f"`graph` has the variable {str(name)!r}, which the data lack. Did you mean "
                f"{str(unused[matches[0]])!r}? If it is unmeasured, mark it as latent."
            )
    if (observed_count := len(graph.names) - len(graph.latents)) < 2:
        raise InputError(
            f"`graph` must have at least 2 observed variables; got {observed_count}. "
            f"The data have {format_names(columns)}."
        )
    return graph, absent


@document_options(CheckConfig)
def check_graph(
    data: Data, graph: Graph, prior: PriorSpec = None, *, threads: int | None = None, **options: Any
) -> GraphCheck:
    """Test whether each independence that `graph` implies is confirmed, violated or undecided.

    Only the graph's variables are used. The result also ranks the missing and unsupported edges.

    Parameters
    ----------
    data
        A DataFrame, a `Summary`, the result of `read`, or a file's path.
    {options}
    """
    config = CheckConfig.from_arguments(graph=graph, prior=prior, **options)
    return config.run_analysis(data, threads)
