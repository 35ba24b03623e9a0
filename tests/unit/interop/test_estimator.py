import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from pgmpy.base import DAG, PDAG
from pgmpy.causal_discovery import ExpertKnowledge
from pgmpy.metrics import StructureScore
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import dagscore as ds

CHAIN = ds.simulate("a -> b -> c; d", n=500, seed=2, weights=(0.8, 1))[["c", "d", "a", "b"]]
# pgmpy's `score` takes a true graph in place of y, so its own estimators fail these two as well.
EXPECTED_FAILURES = dict.fromkeys(
    ["check_fit_score_takes_y", "check_n_features_in_after_fitting"], "score takes no y"
)


@pytest.mark.filterwarnings("ignore:The graph lacks")
@parametrize_with_checks([ds.EvidenceSearch()], expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def list_matrix_edges(matrix):
    return {pair for pair, value in matrix.stack().items() if value}


@pytest.mark.parametrize(
    ("return_type", "graph_class", "edge_count"), [("pdag", PDAG, 4), ("dag", DAG, 2)]
)
def test_the_adjacency_matrix_matches_the_graph_in_column_order(
    return_type, graph_class, edge_count
):
    search = ds.EvidenceSearch(return_type=return_type).fit(CHAIN)
    graph, matrix = search.causal_graph_, search.adjacency_matrix_
    assert type(graph) is graph_class
    assert set(graph.nodes()) == set(CHAIN)
    assert list(matrix.index) == list(matrix.columns) == list(search.feature_names_in_)
    assert list(matrix.index) == list(CHAIN)
    assert list_matrix_edges(matrix) == set(graph.edges())
    assert len(graph.edges()) == edge_count


def test_expert_knowledge_orients_edges_and_is_not_modified():
    knowledge = ExpertKnowledge(temporal_order=[["a"], ["b", "c"]], required_edges=[("d", "c")])
    before = copy.deepcopy(vars(knowledge))
    graph = ds.EvidenceSearch(expert_knowledge=knowledge).fit(CHAIN).causal_graph_
    assert set(graph.edges()) == {("a", "b"), ("b", "c"), ("d", "c")}
    assert vars(knowledge) == before


def test_each_parameter_is_passed_to_learn():
    search = ds.EvidenceSearch("bic", graph_prior="uniform", method="order", restarts=3, seed=5)
    result = search.fit(CHAIN).result_
    assert (result.method, result.outcome.restarts, result.problem.local_score.seed) == (
        "order",
        3,
        5,
    )
    assert "prior bic and the graph prior uniform" in result.basis
    assert not search.set_params(max_indegree=0).fit(CHAIN).causal_graph_.edges()


def test_each_fit_uses_its_own_data():
    search = ds.EvidenceSearch().fit(CHAIN)
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=CHAIN.shape), columns=CHAIN.columns)
    assert not clone(search).fit(noise).causal_graph_.edges()
    assert not search.fit(noise).causal_graph_.edges()


def test_fit_accepts_arrays_summaries_files_and_missing_values(tmp_path):
    expected = ds.EvidenceSearch().fit(CHAIN).adjacency_matrix_.to_numpy()
    CHAIN.to_csv(tmp_path / "chain.csv", index=False)
    incomplete = CHAIN.mask(np.random.default_rng(0).random(CHAIN.shape) < 0.05)
    summary = ds.Summary(len(CHAIN), list(CHAIN), CHAIN.corr())
    for data in (summary, tmp_path / "chain.csv", incomplete, CHAIN.to_numpy()):
        search = ds.EvidenceSearch().fit(data)
        assert search.n_features_in_ == 4
        np.testing.assert_array_equal(search.adjacency_matrix_, expected)
    assert list(search.adjacency_matrix_) == ["x0", "x1", "x2", "x3"]


def test_an_excluded_column_raises_a_warning():
    with pytest.warns(UserWarning, match="lacks 'site'"):
        ds.EvidenceSearch("bge").fit(CHAIN.assign(site=["north", "south", "east", "west"] * 125))


def test_pgmpys_metrics_accept_the_result():
    search, score = ds.EvidenceSearch().fit(CHAIN), ds.Score(CHAIN)
    assert search.score(CHAIN, metric=StructureScore(score)) == pytest.approx(
        score.score("a -> b -> c")
    )
    assert type(search.causal_graph_) is PDAG
    data = ds.simulate("a -> c; b -> c", seed=1)
    true_graph = DAG([("a", "c"), ("b", "c")])
    assert ds.EvidenceSearch(return_type="dag").fit(data).score(true_graph=true_graph) == 0


@pytest.mark.parametrize("prior", ["bge", "moment"])
def test_a_fitted_estimator_can_be_pickled(prior):
    search = ds.EvidenceSearch(prior).fit(CHAIN)
    restored = pickle.loads(pickle.dumps(search))
    assert restored.causal_graph_.undirected_edges == search.causal_graph_.undirected_edges
    pd.testing.assert_frame_equal(restored.result_.edges, search.result_.edges)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"return_type": "cpdag"}, "Did you mean 'pdag'"),
        ({"expert_knowledge": ExpertKnowledge(forbidden_edges=[("a", "z")])}, "no variable 'z'"),
        (
            {"expert_knowledge": ExpertKnowledge([("a", "b")], [("a", "b")])},
            "both required and forbidden",
        ),
    ],
)
def test_invalid_parameters_raise_input_error(options, message):
    with pytest.raises(ds.InputError, match=message):
        ds.EvidenceSearch(**options).fit(CHAIN)


def test_array_of_labels_is_categorical():
    labels = np.array([["yes", "high"], ["no", "low"]] * 20)
    assert ds.EvidenceSearch("bdeu").fit(labels).adjacency_matrix_.loc["x0", "x1"] == 1
