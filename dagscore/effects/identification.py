"""The adjustment that each possible effect in a graph needs."""

from collections.abc import Collection
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from dagscore.errors import InputError, format_names
from dagscore.graphs.adjustment import (
    is_valid_adjustment,
    iter_adjustment_sets,
    iter_unambiguous_classes,
    select_double_adjustment,
)
from dagscore.graphs.causal import CausalGraph
from dagscore.graphs.dags import map_arcs_to_names
from dagscore.graphs.parsing import format_graph
from dagscore.graphs.separation import find_ancestors
from dagscore.names import Bools, Name

MAX_POSSIBLE_EFFECTS = 64


class Identification(NamedTuple):
    """One possible effect.

    Attributes
    ----------
    covariates
        The adjustment set; None if no set is valid.
    orientation
        The directions, of undirected edges at the exposure, under which this is the effect.
    is_zero
        Whether the outcome is an ancestor of the exposure, which rules out any effect.
    has_path
        Whether a directed path may lead from the exposure to the outcome.
    """

    covariates: frozenset[int] | None
    orientation: str
    is_zero: bool
    has_path: bool


def mark_unmeasured(
    graph: CausalGraph, columns: Collection[Name], roles: Collection[int]
) -> tuple[CausalGraph, list[Name]]:
    """Mark as latent the variables, other than `roles`, that `columns` lacks. List them too."""
    texts = set(map(str, columns))
    absent = [
        node
        for node, name in enumerate(graph.names)
        if str(name) not in texts and node not in graph.latents and node not in roles
    ]
    return replace(graph, latents=graph.latents.union(absent)), [graph.names[j] for j in absent]


def describe_unmeasured(absent: Collection[Name]) -> list[str]:
    """Return a note on the variables that `mark_unmeasured` listed, if there are any."""
    return [f"Not in the data, so treated as unmeasured: {format_names(absent)}."] if absent else []


def identify_effects(
    graph: CausalGraph,
    exposure: int,
    outcome: int,
    allowed: Bools | None = None,
    requested: Collection[int] = (),
) -> list[Identification]:
    """Choose a set for each possible effect: `requested`, or else the most efficient minimal one.

    For a learned graph, `allowed` masks the legal edges, and the set guards against weak ones that
    the graph omits.
    """
    limit = MAX_POSSIBLE_EFFECTS
    classes = list(islice(iter_unambiguous_classes(graph, exposure, outcome), limit + 1))
    if len(classes) > limit:
        raise InputError(
            f"`graph` allows more than {limit} effects. Direct some of the undirected edges at "
            f"{str(graph.names[exposure])!r}."
        )
    identifications = []
    for each in classes:
        is_zero = outcome in find_ancestors(each.directed_part, [exposure])
        if is_zero:
            covariates: frozenset[int] | None = frozenset()
        elif requested:
            covariates = frozenset(requested)
            if not is_valid_adjustment(each, exposure, outcome, covariates):
                raise InputError(
                    f"`adjustment_set` {format_names(graph.names[j] for j in requested)} does not "
                    "identify the effect in `graph`. `find_adjustment_sets` lists sets that do."
                )
        elif allowed is not None:
            later = (allowed[exposure] & ~allowed[:, exposure]).nonzero()[0].tolist()
            covariates = select_double_adjustment(each, exposure, outcome, later)
        else:
            covariates = next(iter_adjustment_sets(each, exposure, outcome), None)
        arcs = [arc for arc in each.edges.arrows - graph.edges.arrows if exposure in arc]
        orientation = format_graph(map_arcs_to_names(arcs, graph.names))
        has_path = outcome in each.find_possible_descendants(exposure)
        identifications.append(Identification(covariates, orientation, is_zero, has_path))
    return identifications


def find_disturbing_targets(graph: CausalGraph, exposure: int, outcome: int) -> set[int]:
    """Return the nodes at which an intervention may change the effect, or its population.

    They are the possible ancestors of the outcome, other than through the exposure.
    """
    possible_parents = tuple(
        () if node == exposure else (*parents, *graph.list_undirected_neighbors(node))
        for node, parents in enumerate(graph.directed_part)
    )
    return find_ancestors(possible_parents, [outcome]) - {exposure}
