"""Order search."""

import networkx as nx
import numpy as np
import pytest

import dagscore as ds
from common import generate_correlated_frame
from dagscore.graphs.dags import sort_topologically
from dagscore.scoring.problem import build_problem
from dagscore.search import local_search
from dagscore.search.order import compute_initial_order
from dagscore.search.restarts import RestartPolicy
from searching import get_edge_set


@pytest.mark.parametrize("restarts", [None, 13])
def test_threads_do_not_change_the_result(restarts):
    data = ds.simulate(variables=60, degree=4, n=100, seed=2)
    runs = [ds.learn(data, restarts=restarts, threads=threads).outcome for threads in (1, 2, 5)]
    assert len({(run.dag, run.restarts, run.last_gain) for run in runs}) == 1
    assert runs[0].last_gain > 0


def test_the_seed_changes_the_restarts():
    data = ds.simulate(variables=60, degree=4, n=100, seed=2)
    assert len({ds.learn(data, restarts=2, seed=seed).parents for seed in range(4)}) > 1


def test_cache_eviction_does_not_change_the_result(monkeypatch):
    data = ds.simulate(variables=40, degree=6, n=300, seed=4)
    expected = ds.learn(data, restarts=10)
    monkeypatch.setattr(local_search, "MAX_SLOTS", 16)
    assert ds.learn(data, restarts=10).parents == expected.parents


def test_restarts_raise_the_score():
    data = ds.simulate(variables=50, degree=6, n=100, seed=5)
    none, many = (ds.learn(data, restarts=restarts) for restarts in (0, 40))
    assert many.log_score > none.log_score
    assert (none.outcome.restarts, many.outcome.restarts) == (0, 40)


def test_a_larger_sample_needs_fewer_restarts():
    model = ds.random_model(variables=20, degree=3, seed=6)
    large_sample, small_sample = (ds.learn(model.sample(n, 6)).outcome.restarts for n in (2000, 50))
    assert large_sample < 50 < small_sample


@pytest.mark.parametrize("prior", ["bge", "bic", "fractional", "moment"])
def test_more_variables_than_rows(prior):
    data = ds.simulate(variables=60, degree=2, n=30, seed=1)
    result = ds.learn(data, prior, restarts=3, max_parents=None if prior == "bge" else 6)
    assert nx.is_directed_acyclic_graph(result.dag)
    assert result.log_evidence > ds.Score(data, prior).score("; ".join(data))
    assert np.isfinite(result.edges["log_bayes_factor"]).all()


@pytest.mark.parametrize("prior", ["bge", "moment"])
def test_a_known_order_gives_the_exact_parents(prior):
    model = ds.random_model(variables=14, degree=4, seed=8)
    data = model.sample(500, 8)
    order = [model.names[v] for v in sort_topologically(model.parents, model.names)]
    exact, stepwise = (ds.learn(data, prior, order=order, method=m) for m in ("exact", "order"))
    assert stepwise.outcome.is_known_order and not stepwise.cpdag_edges.links
    assert get_edge_set(stepwise) == get_edge_set(exact)
    assert all(order.index(parent) < order.index(child) for parent, child in get_edge_set(exact))


@pytest.mark.parametrize("h", [1, 2])
def test_the_moment_priors_estimated_gains_are_near_the_exact_ones(h):
    data = ds.simulate(variables=20, degree=4, n=500, seed=9)
    [kernel] = build_problem(data, {"name": "moment", "h": h, "base": "bge"}).local_score.scorers
    errors = []
    for node, parents in enumerate(ds.learn(data).parents):
        exact, approximate = np.zeros((2, 20))
        for min_gain, gains in ((-np.inf, exact), (3.0, approximate)):
            given = np.array(parents, np.int64)
            log = kernel.changes(kernel.tables, kernel.numbers, node, given, min_gain, gains)
            assert log == pytest.approx(kernel(node, parents))
        errors += list(np.delete(abs(exact - approximate), node)[np.delete(exact, node) > 0])
        assert np.array_equal(exact > 3, approximate > 3)
    assert 0 < np.mean(errors) < 0.3


def test_the_timeout_ends_the_search():
    result = ds.learn(ds.simulate(variables=30, degree=4), seconds=0.2)
    assert result.method == "order" and nx.is_directed_acyclic_graph(result.dag)
    timed_out = ds.learn(ds.simulate(variables=400, degree=6), seconds=1e-4)
    assert any("Time ran out" in note for note in timed_out.notes)


def test_the_initial_order_sorts_by_total_squared_association():
    association = np.array([[1, -0.8, 0.3], [-0.8, 1, 0], [0.3, 0, 1]])
    problem = build_problem(generate_correlated_frame(p=3))
    assert compute_initial_order(problem, association).tolist() == [2, 1, 0]


@pytest.mark.parametrize(
    ("fixed_limit", "max_stagnant_restarts", "stagnant_count", "expected"),
    [
        (None, 40, 40, True),
        (None, 40, 39, False),
        (None, None, 99, False),
        (200, 40, 99, False),
    ],
)
def test_stagnation_stops_only_a_default_search_with_a_limit(
    fixed_limit, max_stagnant_restarts, stagnant_count, expected
):
    policy = RestartPolicy(60, 5000, False, fixed_limit, max_stagnant_restarts)
    assert policy.should_stop(70, 0, stagnant_count) == expected
