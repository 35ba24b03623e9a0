"""Covariate adjustment sets for a total effect.

A set is valid if it has no descendant of a mediator or of the outcome, and d-separates exposure and
outcome once the first edge of each causal path is removed (van der Zander, Liśkiewicz and Textor
2019). That criterion is complete, unlike the back-door criterion.
"""

from collections.abc import Collection, Iterator
from itertools import islice

from dagscore.config import Config, Count, validate_config
from dagscore.errors import InputError, format_names
from dagscore.graphs.causal import CausalGraph
from dagscore.graphs.dags import Dag
from dagscore.graphs.labeled import LabeledGraph
from dagscore.graphs.parsing import Graph, parse_graph_source
from dagscore.graphs.separation import (
    find_ancestors,
    find_descendants,
    is_d_separated,
    iter_minimal_separators,
)
from dagscore.names import Name, NameIndex

MAX_SET_COUNT = 100


class _Options(Config):
    max_count: Count


def find_adjustment_sets(
    graph: Graph,
    exposure: Name | None = None,
    outcome: Name | None = None,
    *,
    max_count: int = MAX_SET_COUNT,
) -> list[frozenset[Name]]:
    """List the minimal sets of observed variables that identify a total effect by adjustment.

    Parameters
    ----------
    graph
        Any input of `read_graph`. With undirected edges, a set must be valid in every DAG of the
        equivalence class.
    exposure, outcome
        By default, the variables that the graph marks as such.
    max_count
        The maximum number of sets to return. A graph can have exponentially many.

    Returns
    -------
    list of frozenset
        The first set gives the smallest asymptotic variance of all minimal sets (Smucler, Sapienza
        and Rotnitzky 2022). The list is empty if no set is valid, and holds the empty set if no
        adjustment is needed.

    Examples
    --------
    >>> find_adjustment_sets("x <- a -> b -> y; x -> y", "x", "y")
    [frozenset({'b'}), frozenset({'a'})]
    """
    max_count = validate_config(_Options, {"max_count": max_count}, "").max_count
    labeled = parse_graph_source(graph)
    causal = CausalGraph.from_labeled(labeled)
    x, y = resolve_roles(labeled, exposure, outcome)
    if {x, y} & causal.latents or find_ambiguous_neighbor(causal, x, y) is not None:
        return []
    sets = islice(iter_adjustment_sets(causal, x, y), max_count)
    return [frozenset(causal.names[node] for node in nodes) for nodes in sets]


def resolve_roles(
    graph: LabeledGraph, exposure: Name | None, outcome: Name | None
) -> tuple[int, int]:
    """Return the indices of `exposure` and `outcome`, which default to the graph's marks."""
    name_index, nodes = NameIndex(graph.names, "the graph"), []
    roles = {"exposure": (exposure, graph.exposures), "outcome": (outcome, graph.outcomes)}
    for role, (name, marked) in roles.items():
        if name is None and len(marked) != 1:
            raise InputError(
                f"`{role}` is required, unless the graph marks exactly one variable as {role}; "
                f"it marks {format_names(marked) or 'none'}."
            )
        if isinstance(name, list | set | frozenset | dict):
            raise InputError(f"`{role}` must be the name of one variable; got {name!r:.80}.")
        nodes.append(name_index[marked[0] if name is None else name])
    if nodes[0] == nodes[1]:
        raise InputError(
            f"`exposure` and `outcome` must differ; both are {str(graph.names[nodes[0]])!r}."
        )
    return nodes[0], nodes[1]


def find_ambiguous_neighbor(graph: CausalGraph, exposure: int, outcome: int) -> int | None:
    """Return a node whose undirected edge with `exposure` may start a causal path to `outcome`.

    Without one, all DAGs of the class have the same valid sets (Perković and others 2018).
    """
    neighbors = graph.list_undirected_neighbors(exposure)
    for node in sorted(neighbors, key=lambda node: node != outcome):
        if outcome in graph.orient_edge(exposure, node).find_possible_descendants(node):
            return node
    return None


def iter_unambiguous_classes(
    graph: CausalGraph, exposure: int, outcome: int
) -> Iterator[CausalGraph]:
    """Partition `graph` into classes that have one total effect each (Guo and Perković 2021)."""
    node = find_ambiguous_neighbor(graph, exposure, outcome)
    if node is None:
        yield graph
        return
    for arc in ((exposure, node), (node, exposure)):
        yield from iter_unambiguous_classes(graph.orient_edge(*arc), exposure, outcome)


def iter_adjustment_sets(
    graph: CausalGraph, exposure: int, outcome: int
) -> Iterator[frozenset[int]]:
    """Yield the minimal valid sets of `graph.dag`, most efficient first."""
    backdoor_dag, forbidden = _build_backdoor_graph(graph.dag, exposure, outcome)
    return iter_minimal_separators(backdoor_dag, exposure, outcome, forbidden | graph.latents)


def is_valid_adjustment(
    graph: CausalGraph, exposure: int, outcome: int, covariates: Collection[int]
) -> bool:
    """Test whether `covariates` identify the effect in `graph.dag`."""
    backdoor_dag, forbidden = _build_backdoor_graph(graph.dag, exposure, outcome)
    return (forbidden | graph.latents).isdisjoint(covariates) and is_d_separated(
        backdoor_dag, exposure, outcome, covariates
    )


def select_double_adjustment(
    graph: CausalGraph, exposure: int, outcome: int, later: Collection[int] = ()
) -> frozenset[int]:
    """Return the parents of the exposure, the outcome and the mediators, less possible descendants.

    A learned graph omits weak edges. This set keeps a confounder if either of its two edges was
    found, as in double selection (Belloni, Chernozhukov and Hansen 2014). Nodes that the knowledge
    puts `later` than the exposure count as descendants, because they may be weak mediators.
    """
    ancestors = find_ancestors(graph.directed_part, [exposure])
    descendants = graph.find_possible_descendants(exposure)
    descendants |= find_descendants(graph.directed_part, set(later) - ancestors) - ancestors
    children = {exposure, outcome} | (descendants & find_ancestors(graph.dag, [outcome]))
    parents = {parent for child in children for parent in graph.directed_part[child]}
    return frozenset(parents - descendants - {outcome})


def _build_backdoor_graph(dag: Dag, exposure: int, outcome: int) -> tuple[Dag, set[int]]:
    """Return the proper back-door graph, and the nodes that no valid set contains."""
    causal_nodes = (find_descendants(dag, [exposure]) & find_ancestors(dag, [outcome])) - {exposure}
    backdoor_dag = tuple(
        tuple(parent for parent in parents if parent != exposure or child not in causal_nodes)
        for child, parents in enumerate(dag)
    )
    return backdoor_dag, find_descendants(dag, causal_nodes) | {exposure, outcome}
