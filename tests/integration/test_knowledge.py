"""Knowledge, graph priors and invalid input in `learn`."""

import json
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pgmpy.causal_discovery import ExpertKnowledge

import dagscore as ds
from common import generate_correlated_frame
from searching import get_edge_set

METHODS = ["enumerate", "exact", "order"]
KNOWLEDGE = {"required": [["d", "a"]], "forbidden": [["b", "c"]], "tiers": [["c"], ["a"]]}


@given(st.integers(0, 10_000), st.sampled_from([6, 9, 30]))
def test_random_knowledge_holds_in_the_dag_and_the_graph(seed, p):
    rng = np.random.default_rng(seed)
    data = ds.simulate(variables=p, degree=3, n=200, seed=seed)
    order = rng.permutation(data.columns).tolist()
    required = {(order[rng.integers(child)], order[child]) for child in rng.integers(1, p, 2)}
    forbidden = {tuple(rng.choice(order, 2, replace=False).tolist()) for _ in range(2 * p)}
    forbidden -= required
    tiers = [order[:2], order[-3:]]
    knowledge = {"required": sorted(required), "forbidden": sorted(forbidden), "tiers": tiers}
    excluded = forbidden | {(late, early) for early in tiers[0] for late in tiers[1]}
    for options in [{"restarts": 5}] + [{"method": "exact"}] * (p < 30):
        result = ds.learn(data, knowledge=knowledge, max_parents=2, **options)
        assert nx.is_directed_acyclic_graph(nx.DiGraph(list(get_edge_set(result))))
        assert required <= set(result.graph.directed_edges) <= get_edge_set(result)
        assert not excluded & set(result.graph.edges)  # An undirected edge is listed both ways.
        assert max(map(len, result.parents)) <= 2


def test_every_ranked_dag_follows_the_knowledge():
    data = generate_correlated_frame()
    all_dags = {frozenset(dag.edges) for dag in ds.learn(data).dags()}
    expected = {e for e in all_dags if ("d", "a") in e and not {("b", "c"), ("a", "c")} & e}
    assert {frozenset(dag.edges) for dag in ds.learn(data, knowledge=KNOWLEDGE).dags()} == expected


@pytest.mark.parametrize("method", METHODS)
def test_expert_knowledge_matches_the_mapping(method):
    expert = ExpertKnowledge(
        required_edges=[("d", "a")], forbidden_edges=[("b", "c")], temporal_order=[["c"], ["a"]]
    )
    data = ds.simulate("a -> c; b -> c; c -> d")
    from_expert, from_mapping, unconstrained = (
        ds.learn(data, method=method, knowledge=k) for k in (expert, KNOWLEDGE, None)
    )
    assert get_edge_set(from_expert) == get_edge_set(from_mapping) != get_edge_set(unconstrained)


def test_command_line_and_yaml_match_python(tmp_path):
    generate_correlated_frame().to_csv(tmp_path / "data.csv", index=False)
    expected = ds.learn(tmp_path / "data.csv", knowledge=KNOWLEDGE, max_parents=1)
    flags = ["--required", "d -> a", "--forbidden", "b -> c", "--tiers", "c; a", "--max-parents=1"]
    command = [sys.executable, "-m", "dagscore", "learn", "data.csv", *flags, "--json"]
    stdout = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    assert set(map(tuple, json.loads(stdout)["dag"])) == get_edge_set(expected)
    experiment = {"format": 1, "kind": "learn", "data": "data.csv", "max_parents": 1}
    (tmp_path / "study.yaml").write_text(json.dumps(experiment | {"knowledge": KNOWLEDGE}))
    ds.run(tmp_path / "study.yaml", tmp_path / "out", workers=1)
    stored = (tmp_path / "out" / "results.json").read_text()
    assert json.dumps(expected.to_dict()["dag"]) in json.dumps(json.loads(stored))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"knowledge": {"required": "a -> b", "forbidden": "a -> b"}}, "required and forbidden"),
        ({"knowledge": {"required": "a -> b", "tiers": [["b"], ["a"]]}}, "against the tiers"),
        ({"knowledge": {"required": [("a", "b"), ("b", "c"), ("c", "a")]}}, "cycle"),
        ({"knowledge": {"required": "a -> c; b -> c"}, "max_parents": 1}, "max_parents is 1"),
        ({"knowledge": {"required": "b -> a"}, "order": list("abcd")}, "against the order"),
        ({"knowledge": {"forbidden": "a -> z"}}, "'z'"),
        ({"order": ["a", "b"]}, "leaves out"),
        ({"order": "abcd"}, "list of every variable"),
        ({"method": "exakt"}, "'exact'"),
        ({"method": "exact", "restarts": 3}, "runs to its end"),
        ({"restarts": -1}, "restarts"),
        ({"seconds": 0}, "seconds"),
        ({"threads": 0}, "threads"),
        ({"graph_prior": {"name": "edges", "probability": 1}}, "probability"),
        ({"graph_prior": {"name": "edges", "edges": [["a", "z", 0.5]]}}, "'z'"),
    ],
)
def test_conflicts_and_invalid_options_are_refused(options, message):
    with pytest.raises(ds.InputError, match=message):
        ds.learn(generate_correlated_frame(), **options)


@pytest.mark.parametrize(
    ("graph_prior", "odds"),
    [
        ("uniform", 1),
        ("fair", 1 / 3),
        ({"name": "edges", "probability": 0.2}, 1 / 4),
        ({"name": "edges", "edges": [["a", "b", 0.9]]}, 9),
    ],
)
def test_graph_prior_sets_the_odds_of_one_edge(graph_prior, odds):
    result = ds.learn(generate_correlated_frame(), graph_prior=graph_prior)
    weights = result.ranking["log_score"] - result.ranking["log_evidence"]
    by_edges = dict(zip((tuple(dag.edges) for dag in result.dags()), weights, strict=True))
    assert by_edges[(("a", "b"),)] - by_edges[()] == pytest.approx(np.log(odds), abs=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_a_required_family_that_the_prior_rules_out_is_refused(method):
    with pytest.raises(ds.InputError, match="no DAG with any weight"):
        knowledge = {"required": "a -> d; b -> d; c -> d"}
        ds.learn(generate_correlated_frame(n=5), "bic", method=method, knowledge=knowledge)
