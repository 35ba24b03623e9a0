import math
from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

import dagscore as ds
from dagscore.graphs.dags import list_arcs
from dagscore.graphs.enumeration import enumerate_dags
from dagscore.scoring.problem import build_problem
from dagscore.screening import neighbors
from dagscore.screening.neighbors import apply_changes, iter_neighbors
from dagscore.screening.tuning import TUNING
from surrogate_priors import (
    LaplacePrior,
    simulate_frame,
)


@given(st.integers(0, 1000))
def test_neighbors_are_allowed_dags_and_include_every_single_edge_change(seed):
    problem = build_problem(
        simulate_frame(4), knowledge={"required": "X1 -> X2", "forbidden": "X3 -> X4"}
    )
    dags = enumerate_dags(problem.constraints)
    incumbent = dags[seed % len(dags)]
    result = {apply_changes(incumbent, changes) for changes in iter_neighbors(problem, incumbent)}
    assert result <= set(dags) - {incumbent}
    for dag in dags:
        differing = set(list_arcs(dag)) ^ set(list_arcs(incumbent))
        assert dag in result or len({frozenset(arc) for arc in differing}) != 1


def test_a_class_too_large_to_enumerate_stays_undirected(monkeypatch):
    tuning = replace(TUNING, max_equivalent_dags=2, max_equivalent_deficit=math.inf)
    monkeypatch.setattr(neighbors, "TUNING", tuning)
    data = ds.simulate("a -> b -> c -> d", errors="heavy-tailed", weights=1, n=2000)
    assert not ds.learn(data, LaplacePrior()).pdag_edges.arrows
