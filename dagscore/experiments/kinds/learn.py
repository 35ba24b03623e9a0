"""`kind: learn`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dagscore.experiments.formatting import format_mean
from dagscore.experiments.kinds.cell import (
    Cell,
    Outcome,
)
from dagscore.graphs.dags import Dag, build_dag, list_arcs, map_arcs_to_names
from dagscore.graphs.distance import compute_recovery_metrics, compute_shd
from dagscore.graphs.equivalence import PDAGEdges, compute_cpdag
from dagscore.methods.learn import LearnConfig
from dagscore.names import Name
from dagscore.results.learn import Learned
from dagscore.scoring.problem import Problem
from dagscore.simulation.model import Model


class GraphSpaceCell(Cell):
    """The study verdict that `learn` and `posterior` share."""

    def format_study_verdict(self, summary: dict[str, Any]) -> str:
        if "shd" not in summary:
            return f"{format_mean(summary, 'edges')} edges"
        titles = {"shd": "SHD", "precision": "precision", "recall": "recall"}
        means = {title: format_mean(summary, key) for key, title in titles.items()}
        parts = [f"{title} {mean}" for title, mean in means.items() if mean]
        if summary["shd"] != summary["shd_to_dag"]:
            parts[0] += f" ({format_mean(summary, 'shd_to_dag')} to the DAG)"
        return ", ".join(parts)


class LearnCell(GraphSpaceCell, LearnConfig):
    main_measures = ("shd", "shd_to_dag", "precision", "recall", "edges")

    def measure_result(self, result: Learned, model: Model | None) -> Outcome:
        values = {
            "method_used": result.method,
            "edges": len(list_arcs(result.parents)),
            "log_evidence": result.log_evidence,
        }
        metrics = (
            {} if model is None else compare_with_truth(result.cpdag_edges, result.problem, model)
        )
        if model is not None and model.max_lag:
            learned, true = (
                set(zip(edges["parent"], edges["child"], edges["lag"], strict=True))
                for edges in (result.lagged_edges, model.lagged_edges)
            )
            metrics |= {"false_lagged": len(learned - true), "missed_lagged": len(true - learned)}
        return Outcome(values | metrics)


def compare_with_truth(pdag: PDAGEdges, problem: Problem, model: Model) -> dict[str, float]:
    """Score `pdag` against the true DAG, or against its CPDAG if the prior cannot orient edges."""
    names, true_parents = problem.names, align_true_dag(model, problem.names)
    true_dag = PDAGEdges(frozenset(list_arcs(true_parents)), frozenset())
    if problem.local_score.traits.is_orientable:
        target = true_dag
    elif model.max_lag and problem.dataset.lags:
        target = true_dag  # Lagged parents orient the contemporaneous edges.
    else:
        is_fixed = ~problem.constraints.allowed.T | problem.dataset.identified
        is_fixed = np.pad(is_fixed, (0, len(true_parents) - len(names)))
        target = compute_cpdag(true_parents, lambda arc: is_fixed[arc])
    return {**compute_recovery_metrics(pdag, target), "shd_to_dag": compute_shd(pdag, true_dag)}


def align_true_dag(model: Model, names: Sequence[Name]) -> Dag:
    """Index the true DAG by `names`, then by the variables that the analysis left out.

    The edges of those variables, such as text columns under a Gaussian prior, count as missed.
    """
    indices = {name: index for index, name in enumerate(dict.fromkeys([*names, *model.names]))}
    edges = map_arcs_to_names(list_arcs(model.parents), model.names)
    return build_dag(len(indices), ((indices[a], indices[b]) for a, b in edges))
