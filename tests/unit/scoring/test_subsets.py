"""The table of family scores by parent subset."""

import numpy as np
import pytest

from common import generate_correlated_frame
from dagscore.scoring.problem import build_problem
from dagscore.scoring.subsets import tabulate_subset_scores


@pytest.mark.parametrize("prior", ["bge", "fractional", "moment"])
@pytest.mark.parametrize("has_missing", [False, True])
def test_the_table_of_subsets_holds_each_familys_own_score(prior, has_missing):
    data = generate_correlated_frame(n=200, p=9)
    if has_missing:
        data.loc[:120, "b"] = data.loc[150:, "g"] = np.nan
    problem = build_problem(data, prior, graph_prior="uniform")
    assert problem.local_score.is_adjusted == has_missing
    table = tabulate_subset_scores(problem)
    for node in (0, 1, 6):
        others = [v for v in range(9) if v != node]
        families = [tuple(v for i, v in enumerate(others) if s >> i & 1) for s in range(256)]
        expected = [problem.local_score.evidence(node, parents).log for parents in families]
        np.testing.assert_allclose(table[node], expected, rtol=0, atol=1e-7)


@pytest.mark.parametrize("prior", ["linear", "basis"])
@pytest.mark.parametrize("max_parents", [2, None])
def test_python_and_compiled_loops_give_the_same_table(prior, max_parents, monkeypatch):
    data = generate_correlated_frame(n=200, p=5)
    data.loc[:50, "b"] = np.nan
    knowledge = {"required": [("a", "c")], "forbidden": [("d", "e")]}
    graph_prior = {"name": "edges", "probability": 0.2, "edges": [("b", "d", 0.7)]}
    problem = build_problem(
        data, prior, graph_prior=graph_prior, knowledge=knowledge, max_parents=max_parents
    )
    actual = tabulate_subset_scores(problem)
    monkeypatch.setattr("dagscore.scoring.subsets.MAX_INTERPRETED_VARIABLES", 0)
    np.testing.assert_allclose(actual, tabulate_subset_scores(problem), rtol=0, atol=1e-7)
