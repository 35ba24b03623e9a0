"""Stability in `learn`: which arrows stay, for every kind of input, and who pays for it."""

import pickle

import numpy as np
import pandas as pd
import pytest

import dagscore as ds
from dagscore.methods import learn_stability
from searching import PlainAic

ARROWS = {("a", "c"), ("b", "c"), ("c", "d")}
COLUMNS = ["stability", "direction_stability"]


class PlainBic(PlainAic):
    """A plain Python prior whose penalty grows with the row count."""

    def bind(self, sample):
        score = super().bind(sample)
        return lambda node, parents: (
            score(node, parents) - len(parents) * (np.log(sample.n) / 2 - 2)
        )


@pytest.fixture(scope="module")
def frame():
    equations = {"a": {}, "b": {}, "c": {"slopes": {"a": 1, "b": 1}}, "d": {"slopes": {"c": 1}}}
    return ds.simulate(equations=equations | {"e": {}, "f": {"slopes": {"e": 1}}}, n=800)


def generate_categories():
    uniform = np.random.default_rng(0).random((4, 2000))
    a, b = uniform[:2] < 0.5
    c = uniform[2] < 0.1 + 0.4 * a + 0.4 * b
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": uniform[3] < 0.2 + 0.6 * c})


@pytest.fixture(scope="module")
def weak_collider():
    """The collider a -> c <- b, whose second edge 400 rows detect and 200 mostly do not."""
    correlation = [[1, 0, 0.7], [0, 1, 0.125], [0.7, 0.125, 1]]
    return ds.Summary(400, list("abc"), correlation)


@pytest.mark.parametrize(
    "convert, prior",
    [
        (lambda frame: frame, None),
        (lambda frame: frame, "basis"),
        (lambda frame: frame, PlainBic()),
        (lambda frame: ds.Summary(len(frame), list(frame), frame.corr().to_numpy()), None),
        (lambda frame: frame.mask(np.random.default_rng(0).random(frame.shape) < 0.1), None),
        (lambda frame: generate_categories(), None),
        (
            lambda frame: ds.read(
                generate_categories().value_counts().reset_index(), weights="count"
            ),
            None,
        ),
    ],
)
def test_clear_arrows_stay(frame, convert, prior):
    result = ds.learn(convert(frame), prior)
    assert set(result.graph.directed_edges) == set(result.cpdag.directed_edges) == ARROWS
    edges = result.edges.set_index(["parent", "child"])
    assert (edges.loc[sorted(ARROWS), "stability"] > 0.9).all()


def test_an_undirected_edge_is_stable_but_has_no_direction(frame):
    edges = ds.learn(frame).edges
    assert edges.loc[~edges["directed"], COLUMNS].to_numpy().tolist() == [
        [1, pytest.approx(0, abs=0.1)]
    ]


def test_arrows_that_rest_on_a_weak_edge_are_dropped(weak_collider):
    result = ds.learn(weak_collider, bootstrap_count=100)
    assert set(result.cpdag.directed_edges) == {("a", "c"), ("b", "c")}
    assert not result.graph.directed_edges and len(result.graph.undirected_edges) == 2
    assert not result.edges["directed"].any() and "->" not in result.to_dagitty()
    assert "Its CPDAG directs 2 more" in result.verdict and "100 resamples" in result.basis
    fields = result.collect_fields()
    assert not fields["arrows"] and len(fields["cpdag_arrows"]) == 2
    assert "direction_stability" in result.to_graphml()


@pytest.mark.parametrize("knowledge", [{"required": "a -> c"}, {"tiers": [["a"], ["c"]]}])
def test_knowledge_keeps_its_arrows(weak_collider, knowledge):
    assert ("a", "c") in ds.learn(weak_collider, knowledge=knowledge).graph.directed_edges


def test_a_count_of_zero_gives_the_cpdag(weak_collider):
    result = ds.learn(weak_collider, bootstrap_count=0)
    assert set(result.graph.directed_edges) == {("a", "c"), ("b", "c")}
    assert not set(COLUMNS) & set(result.edges) and "Stability" not in result.basis


def test_a_negative_count_is_refused(frame):
    with pytest.raises(ds.InputError, match="bootstrap_count"):
        ds.learn(frame, bootstrap_count=-1)


def test_too_few_rows_support_no_arrow():
    result = ds.learn(pd.DataFrame({"a": [1, 2, 3, 4, 5.0], "b": [1.1, 2, 2.9, 4, 5.1]}), "linear")
    assert result.edges["stability"].tolist() == [0]
    assert "50 could not be scored" in result.basis


def test_stability_depends_on_the_seed_and_not_on_threads():
    data = ds.simulate(variables=40, degree=2, n=200)
    one, two, other = (
        ds.learn(data, "linear", restarts=2, bootstrap_count=8, threads=threads, seed=seed).edges
        for threads, seed in [(1, 0), (2, 0), (1, 1)]
    )
    pd.testing.assert_frame_equal(one, two)
    assert not one[COLUMNS].equals(other[COLUMNS])


def test_a_timeout_ends_the_resamples(frame):
    result = ds.learn(frame, seconds=1e-9, bootstrap_count=1000)
    assert result.collect_fields()["bootstrap_count"] == learn_stability.TUNING.min_timed_count


def test_a_pickled_result_can_still_resample(frame):
    result = ds.learn(frame, bootstrap_count=5)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(result)).edges, result.edges)


def test_users_of_the_class_run_no_resample(frame, monkeypatch, tmp_path):
    monkeypatch.delattr(learn_stability, "_build_resampler")
    assert set(ds.EvidenceSearch().fit(frame).causal_graph_.directed_edges) == ARROWS
    assert "c" in str(ds.estimate_effect(frame, ds.learn(frame), "c", "d"))
    study = {"format": 1, "kind": "learn", "simulate": {"graph": "a -> c; b -> c"}, "replicates": 2}
    assert "SHD" in str(ds.run(study, tmp_path, workers=1))
