"""Exhaustive search: score and rank every allowed DAG."""

from typing import NamedTuple

import numpy as np

from dagscore.graphs.dags import Dag
from dagscore.graphs.enumeration import enumerate_dags
from dagscore.names import Floats
from dagscore.scoring.problem import Problem
from dagscore.search.ties import compute_tie_tolerance, sort_columns_by_name


class Ranking(NamedTuple):
    """DAGs with their log evidence, its standard error, and their log graph prior."""

    dags: tuple[Dag, ...]
    log_evidence: Floats
    se: Floats
    log_prior: Floats


def rank_dags(problem: Problem, threads: int | None = None) -> Ranking:
    """Rank every allowed DAG by descending score, breaking ties by variable name."""
    dags = enumerate_dags(problem.constraints)
    family_ids: dict[tuple[int, tuple[int, ...]], int] = {}
    dag_families = np.array(
        [
            [family_ids.setdefault(family, len(family_ids)) for family in enumerate(dag)]
            for dag in dags
        ]
    )
    log_evidence, errors = np.array(problem.local_score.score_families(family_ids, threads)).T
    weights = np.array([problem.weights.compute_log_weight(*family) for family in family_ids])
    scores = (log_evidence + weights)[dag_families].sum(axis=1)
    descending = np.argsort(-scores)
    tie_groups = np.zeros(len(dags), np.int64)
    tie_groups[descending[1:]] = np.cumsum(
        scores[descending[1:]] < scores[descending[:-1]] - compute_tie_tolerance(problem)
    )
    name_order = sort_columns_by_name(problem)
    bits = (1 << np.argsort(name_order)).tolist()
    parent_masks = np.array([sum(bits[parent] for parent in parents) for _, parents in family_ids])
    order = np.lexsort((*parent_masks[dag_families[:, name_order[::-1]]].T, tie_groups))
    ranked = dag_families[order]
    return Ranking(
        tuple(dags[i] for i in order),
        log_evidence[ranked].sum(axis=1),
        np.sqrt((errors**2)[ranked].sum(axis=1)),
        weights[ranked].sum(axis=1),
    )
