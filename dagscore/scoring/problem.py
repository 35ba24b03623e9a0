"""Data, a prior, a graph prior and constraints, validated together before any long work."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dagscore.data.dataset import Data, Dataset, as_source, build_dataset
from dagscore.data.sample import DEFAULT_SEED
from dagscore.errors import InputError, PluginError
from dagscore.graphs.dags import Arc, Dag, map_arcs_to_names
from dagscore.graphs.equivalence import PDAGEdges, compute_cpdag
from dagscore.graphs.knowledge import Constraints, Knowledge, build_constraints
from dagscore.names import Bools, Edge, Floats, Name
from dagscore.priors.capabilities import SupportsUntestedEdges
from dagscore.priors.interface import GraphPrior, GraphWeights, Prior
from dagscore.priors.registry import GraphPriorSpec, PriorSpec, resolve_graph_prior, resolve_prior
from dagscore.priors.resolution import resolve_priors
from dagscore.scoring.local_score import LocalScore


@dataclass(frozen=True, eq=False)
class Problem:
    """The input of every method, search and sampler."""

    local_score: LocalScore
    constraints: Constraints
    graph_prior: GraphPrior
    weights: GraphWeights
    initial_edges: Bools | None = None
    """Allowed edges, as [parent, child], from which order search starts. They may form cycles."""

    @property
    def dataset(self) -> Dataset:
        return self.local_score.dataset

    @property
    def names(self) -> tuple[Name, ...]:
        return self.dataset.names

    @cached_property
    def edge_log_weights(self) -> Floats:
        """The graph prior's weight of each [parent, child]; -inf where it is not allowed."""
        by_edge = self.weights.by_edge
        return np.where(self.constraints.allowed, 0.0 if by_edge is None else by_edge, -np.inf)

    @cached_property
    def count_log_weights(self) -> Floats:
        """The graph prior's weight of each parent count; -inf above `max_parents`."""
        is_allowed = np.arange(len(self.names)) <= self.constraints.max_parents
        return np.where(is_allowed, self.weights.by_count, -np.inf)

    def compute_cpdag(self, dag: Dag, oriented_arcs: Collection[Arc] = ()) -> PDAGEdges:
        """Compute the CPDAG of `dag`, given the constraints, interventions and `oriented_arcs`."""
        allowed, identified = self.constraints.allowed, self.dataset.identified
        return compute_cpdag(
            dag,
            lambda arc: not allowed[arc[::-1]] or identified[arc] or arc in oriented_arcs,
        )


def build_problem(
    data: Data,
    prior: PriorSpec = None,
    *,
    names: Sequence[Name] | None = None,
    graph_prior: GraphPriorSpec = None,
    knowledge: Knowledge = None,
    max_parents: int | None = None,
    untested_edges: Collection[Edge] = (),
    seed: int = DEFAULT_SEED,
    masks_outliers: bool = False,
) -> Problem:
    """Read the variables `names` of `data`, validate the knowledge and bind the prior.

    A non-local prior tests neither `untested_edges` nor the required edges. `masks_outliers`
    overrides the prior's trait of that name.
    """
    prior, graph_prior = resolve_prior(prior), resolve_graph_prior(graph_prior)
    source = as_source(data)
    (prior,), view = resolve_priors([prior], [source], names, masks_outliers=masks_outliers)
    dataset = build_dataset(source, names, view)
    other_names = () if names is None else source.usable_names
    constraints = build_constraints(dataset, knowledge, max_parents, other_names)
    required = map_arcs_to_names(map(tuple, np.argwhere(constraints.required)), dataset.names)
    prior = mark_untested_edges(prior, [*required, *untested_edges])
    return bind_problem(dataset, prior, constraints, graph_prior, seed)


def bind_problem(
    dataset: Dataset, prior: Prior, constraints: Constraints, graph_prior: GraphPrior, seed: int
) -> Problem:
    """Bind `prior` and `graph_prior` to a dataset that is already built."""
    local_score = LocalScore(dataset, prior, seed)
    weights = _compute_graph_weights(graph_prior, dataset.names)
    return Problem(local_score, constraints, graph_prior, weights)


def mark_untested_edges(prior: Prior, edges: Collection[Edge]) -> Prior:
    """Return `prior` with `edges` taken as given, if it makes that distinction."""
    if edges and isinstance(prior, SupportsUntestedEdges):
        return prior.with_untested(edges)
    return prior


def build_orientability_test(dataset: Dataset, prior: Prior) -> Callable[[int, int], bool]:
    """Return `is_orientable(parent, child)`: whether data can distinguish an edge's directions."""
    identified = (dataset.identified | prior.declared().is_orientable).tolist()
    return lambda parent, child: identified[parent][child]


def _compute_graph_weights(graph_prior: GraphPrior, names: tuple[Name, ...]) -> GraphWeights:
    """Validate a graph prior's weights, and convert them to the layout of compiled code."""
    p = len(names)
    try:
        by_count, by_edge = graph_prior.weights(names)
    except InputError:
        raise
    except Exception as error:
        raise PluginError(f"The graph prior {graph_prior.name!r} failed: {error!r}.") from error
    for array, shape in ((by_count, (p,)), (by_edge, (p, p))):
        if array is not None and (np.shape(array) != shape or not np.less(array, np.inf).all()):
            raise PluginError(
                f"The graph prior {graph_prior.name!r} must return arrays of shapes ({p},) and "
                f"({p}, {p}) that hold finite numbers or -inf."
            )
    return GraphWeights(
        np.array(by_count, np.float64),
        None if by_edge is None else np.array(by_edge, np.float64, order="C"),
    )
