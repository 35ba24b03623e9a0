"""Construction of pgmpy graphs. pgmpy is imported lazily, because its import takes seconds."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from dagscore.graphs.dags import Arc, Dag, list_arcs, map_arcs_to_names
from dagscore.graphs.labeled import LabeledGraph
from dagscore.names import Name

if TYPE_CHECKING:
    from pgmpy.base import DAG, PDAG


def to_pgmpy_dag(dag: Dag, names: Sequence[Name]) -> DAG:
    from pgmpy.base import DAG

    graph = DAG()
    graph.add_nodes_from(names)
    graph.add_edges_from(map_arcs_to_names(list_arcs(dag), names))
    return graph


def to_pgmpy_pdag(
    directed: Iterable[Arc], undirected: Iterable[Arc], names: Sequence[Name]
) -> PDAG:
    from pgmpy.base import PDAG

    graph = PDAG(map_arcs_to_names(directed, names), map_arcs_to_names(undirected, names))
    graph.add_nodes_from(names)
    return graph


def convert_to_pgmpy(graph: LabeledGraph) -> DAG | PDAG:
    """Convert an acyclic graph with its node roles. A bidirected edge becomes a latent parent."""
    graph = graph.expand_bidirected_edges()
    names, dag = graph.names, graph.to_dag(graph.names)
    indices = {name: index for index, name in enumerate(names)}
    undirected = [(indices[a], indices[b]) for a, b in graph.undirected_edges]
    result = (
        to_pgmpy_pdag(list_arcs(dag), undirected, names) if undirected else to_pgmpy_dag(dag, names)
    )
    result.latents = set(graph.latents)
    result.exposures, result.outcomes = set(graph.exposures), set(graph.outcomes)
    for name in graph.selections:
        result.nodes[name]["selection"] = True
    return result
