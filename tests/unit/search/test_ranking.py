"""Exhaustive search."""

import networkx as nx
import numpy as np
import pytest
from pgmpy.base import DAG

import dagscore as ds
from common import generate_correlated_frame


@pytest.mark.parametrize(("p", "count"), [(2, 3), (3, 25), (4, 543), (5, 29_281)])
def test_enumeration_lists_every_dag_once(p, count):
    ranking = ds.learn(generate_correlated_frame(p=p), method="enumerate").ranking
    assert len(ranking) == ranking["edges"].nunique() == count
    assert ranking["probability"].sum() == pytest.approx(1)
    assert (np.diff(ranking["log_score"]) < 1e-6).all()


def test_ranked_dags_are_pgmpy_graphs_with_their_own_scores():
    data = generate_correlated_frame(p=3)
    result, score = ds.learn(data), ds.Score(data)
    for dag, log in zip(result.dags(), result.ranking["log_evidence"], strict=True):
        assert isinstance(dag, DAG)
        assert nx.is_directed_acyclic_graph(dag) and set(dag) == set(data)
        assert score.score(dag) == pytest.approx(log)
    assert set(result.dags(1)[0].edges) == set(result.dag.edges)
