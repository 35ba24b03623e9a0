"""Distances between an estimated graph and the true graph."""

import math
from collections.abc import Set

from dagscore.graphs.dags import Arc
from dagscore.graphs.equivalence import PDAGEdges


def compute_shd(first: PDAGEdges, second: PDAGEdges) -> int:
    """Compute the structural Hamming distance: the number of pairs whose marks differ."""
    return len(_get_skeleton((first.arrows ^ second.arrows) | (first.links ^ second.links)))


def compute_recovery_metrics(estimated: PDAGEdges, true: PDAGEdges) -> dict[str, float]:
    """Compute SHD, and precision and recall of adjacencies and arrows. 0/0 is NaN."""
    skeleton, true_skeleton = (
        _get_skeleton(pdag.arrows | pdag.links) for pdag in (estimated, true)
    )
    return {
        "shd": compute_shd(estimated, true),
        "precision": _compute_overlap(skeleton, true_skeleton),
        "recall": _compute_overlap(true_skeleton, skeleton),
        "arrow_precision": _compute_overlap(estimated.arrows, true.arrows),
        "arrow_recall": _compute_overlap(true.arrows, estimated.arrows),
    }


def _get_skeleton(arcs: Set[Arc]) -> set[Arc]:
    return {(min(arc), max(arc)) for arc in arcs}


def _compute_overlap(arcs: Set[Arc], reference: Set[Arc]) -> float:
    return len(arcs & reference) / len(arcs) if arcs else math.nan
