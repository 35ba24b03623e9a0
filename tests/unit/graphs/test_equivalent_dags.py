from hypothesis import given
from hypothesis import strategies as st

import dagscore as ds
from dagscore.graphs.dags import list_arcs
from dagscore.graphs.enumeration import enumerate_dags
from dagscore.graphs.equivalence import compute_cpdag
from dagscore.graphs.equivalent_dags import iter_equivalent_dags
from dagscore.scoring.problem import build_problem

DAGS = list(enumerate_dags(build_problem(ds.simulate(variables=4), "bge").constraints))
CPDAGS = [compute_cpdag(dag) for dag in DAGS]


@given(st.sampled_from(DAGS), st.integers(0, 2))
def test_the_members_are_those_of_enumeration(dag, fixed_count):
    fixed, cpdag = set(list_arcs(dag)[-fixed_count:] if fixed_count else ()), compute_cpdag(dag)
    expected = [
        other
        for other, other_cpdag in zip(DAGS, CPDAGS, strict=True)
        if other_cpdag == cpdag and fixed <= set(list_arcs(other))
    ]
    members = list(iter_equivalent_dags(dag, compute_cpdag(dag, fixed.__contains__).links))
    assert members[0] == dag
    assert sorted(members) == sorted(expected)
