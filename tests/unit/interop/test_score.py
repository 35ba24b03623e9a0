import copy
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from pgmpy import causal_discovery, metrics
from pgmpy.base import DAG, PDAG
from pgmpy.structure_score import BICGauss
from sklearn.base import clone

import dagscore as ds
from common import GAUSSIAN_PRIORS, generate_correlated_frame
from dagscore.plugin import GraphPrior, GraphWeights, Prior

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

COLLIDER = {("a", "c"), ("b", "c")}


def simulate_collider(n=400, seed=1):
    a, b, error = np.random.default_rng(seed).normal(size=(3, n))
    return pd.DataFrame({"a": a, "b": b, "c": a - b + error})


def import_legacy_estimators():
    from pgmpy import estimators

    return estimators


def find_best_by_metric(data, score):
    dags = [
        DAG(graph) for graph in import_legacy_estimators().ExhaustiveSearch(data, score).all_dags()
    ]
    return max(dags, key=lambda dag: metrics.StructureScore(score).evaluate(data, dag))


def run_hill_climbing(data, score, **options):
    search = causal_discovery.HillClimbSearch(
        score, return_type="dag", show_progress=False, **options
    )
    return search.fit(data).causal_graph_


CONSUMERS = {
    "hill climbing": run_hill_climbing,
    "GES": lambda data, score: causal_discovery.GES(score).fit(data).causal_graph_,
    "metric": find_best_by_metric,
    "exhaustive": lambda data, score: (
        import_legacy_estimators().ExhaustiveSearch(data, score).estimate()
    ),
    "exhaustive, no cache": lambda data, score: (
        import_legacy_estimators().ExhaustiveSearch(data, score, use_cache=False).estimate()
    ),
    "legacy hill climbing": lambda data, score: (
        import_legacy_estimators().HillClimbSearch(data).estimate(score, show_progress=False)
    ),
    "legacy GES": lambda data, score: import_legacy_estimators().GES(data).estimate(score),
}


class SparseGraphPrior(GraphPrior):
    name = "sparse"

    def weights(self, names):
        return GraphWeights(-1e4 * np.arange(len(names)))


class ClosurePrior(Prior):
    name = "closure"

    def bind(self, sample):
        return lambda node, parents: sample.rows[:, [node, *parents]].sum()


@pytest.mark.parametrize("consumer", CONSUMERS)
def test_each_consumer_finds_the_collider(consumer):
    data = simulate_collider()
    # Hill climbing breaks ties by the hash seed, so a slight preference makes it deterministic.
    tie_breaker = {"name": "edges", "edges": [["a", "c", 0.51], ["b", "c", 0.51]]}
    score = ds.Score(data, graph_prior=tie_breaker if "climbing" in consumer else "uniform")
    assert set(CONSUMERS[consumer](data, score).edges()) == COLLIDER


@pytest.mark.parametrize("consumer", CONSUMERS)
def test_each_consumer_applies_the_graph_prior(consumer):
    data = simulate_collider()
    assert not CONSUMERS[consumer](data, ds.Score(data, graph_prior=SparseGraphPrior())).edges()


def test_the_graph_prior_counts_once_and_never_in_the_evidence():
    data, dag = simulate_collider(), DAG(sorted(COLLIDER))
    plain, sparse = ds.Score(data), ds.Score(data, graph_prior=SparseGraphPrior())
    assert metrics.StructureScore(sparse)(data, dag) == pytest.approx(plain.score(dag) - 2e4)
    assert sparse.evidence("c", ["a", "b"]) == plain.evidence("c", ["b", "a"])


@pytest.mark.parametrize("prior", [*GAUSSIAN_PRIORS, ClosurePrior()])
@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, clone, ds.Score.clone, lambda it: pickle.loads(pickle.dumps(it))]
)
def test_a_copy_is_equal_and_independent(prior, duplicate):
    score = ds.Score(generate_correlated_frame(), prior, "fair")
    expected = score.local_score("a", ("b", "c"))
    copied = duplicate(score)
    score.set_params(data=generate_correlated_frame(seed=1))
    assert copied.local_score("a", ["c", "b"]) == expected != score.local_score("a", ("b", "c"))


def test_a_pickle_does_not_read_the_file_again(tmp_path):
    simulate_collider().to_csv(tmp_path / "rows.csv", index=False)
    score = ds.Score(tmp_path / "rows.csv")
    stored = pickle.dumps(score)
    (tmp_path / "rows.csv").unlink()
    assert pickle.loads(stored).score("a -> c") == score.score("a -> c")


def test_set_params_reaches_the_score_inside_a_cloned_search():
    data = simulate_collider()
    search = clone(causal_discovery.GES(ds.Score(data)))
    assert set(search.fit(data).causal_graph_.edges()) == COLLIDER
    search.set_params(scoring_method__prior={"name": "bic", "penalty": 1e4})
    assert not search.fit(data).causal_graph_.edges()
    assert "Score(bic (penalty=10000.0) on 400 rows of 3 variables)" in repr(search)


def test_a_summary_drives_a_search_through_a_frame_of_names():
    data = simulate_collider()
    score = ds.Score(ds.Summary(len(data), list(data), data.corr().to_numpy()))
    assert set(CONSUMERS["GES"](data.head(2), score).edges()) == COLLIDER


def test_bic_differs_from_pgmpys_by_log_n_per_family():
    data = generate_correlated_frame()
    for parents in [(), ("b",), ("b", "c", "d")]:
        actual = ds.Score(data, "bic").local_score("a", parents)
        assert actual - math.log(len(data)) == pytest.approx(
            BICGauss(data).local_score("a", parents)
        )


def test_names_are_not_parsed_as_formulas():
    data = generate_correlated_frame()
    renamed = data.set_axis(["a", "a-b", "p44/42", 7], axis=1)
    assert ds.Score(renamed).local_score(7, ["a-b", "p44/42"]) == pytest.approx(
        ds.Score(data).local_score("d", ["b", "c"])
    )


def test_pdags_and_cycles_are_rejected_and_isolated_nodes_count():
    score = ds.Score(simulate_collider())
    with pytest.raises(ds.InputError, match="undirected"):
        score.score(PDAG(undirected_ebunch=[("a", "c")]))
    cyclic = DAG([("a", "c")])
    cyclic.add_edge("c", "a")
    with pytest.raises(ds.InputError, match="cycle"):
        score.score(cyclic)
    # A graph rebuilt from its edges has lost b, whose score must still count.
    assert score.score(DAG([("a", "c")])) == score.score("a -> c; b")


class RootGraphPrior(GraphPrior):
    name = "none-into-a"

    def weights(self, names):
        by_edge = np.zeros((len(names), len(names)))
        by_edge[:, names.index("a")] = -np.inf
        return GraphWeights(np.zeros(len(names)), by_edge)


def test_a_search_avoids_a_family_that_is_ruled_out_and_cannot_start_from_one():
    data = simulate_collider()
    score = ds.Score(data, graph_prior=RootGraphPrior())
    assert score.local_score("a", ["c"]) == score.score("c -> a") == -math.inf
    assert not run_hill_climbing(data, score).get_parents("a")
    with pytest.raises(ds.InputError, match="rules out"):
        run_hill_climbing(data, score, start_dag=DAG([("c", "a"), ("b", "c")]))


def test_no_search_adds_an_edge_into_an_exogenous_variable():
    data = simulate_collider()
    score = pickle.loads(pickle.dumps(ds.Score(ds.read(data, exogenous=["c"]))))
    assert not run_hill_climbing(data, score).get_parents("c")
    assert not import_legacy_estimators().ExhaustiveSearch(data, score).estimate().get_parents("c")


def test_missing_values_do_not_favor_an_independent_parent():
    data = simulate_collider()
    data.loc[::5, "a"] = np.nan
    score = ds.Score(data)
    assert score.local_score("b", ["a"]) < score.local_score("b", [])


def test_ges_stops_where_it_would_subtract_infinities():
    data = simulate_collider()[["a", "c"]]
    with pytest.raises(ds.InputError, match="GES"):
        CONSUMERS["GES"](data, ds.Score(data, graph_prior=RootGraphPrior()))
