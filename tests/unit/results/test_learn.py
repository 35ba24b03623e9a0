"""The result of `learn`: orientation, the edge table, exports and plots."""

import io
import json
from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import stats

import dagscore as ds
from dagscore.diagnostics.detection_limit import compute_detection_limit
from searching import PlainAic, get_edge_set

SPECIAL_NAMES = ['say "no"', "<b>&amp;</b>", "$x^$", "back\\"]


@pytest.fixture(scope="module")
def data():
    return ds.simulate("a -> c; b -> c; c -> d; e -> f; g", n=2000, seed=1)[list("abcdefg")]


@pytest.fixture(scope="module")
def result(data):
    return ds.learn(data)


@pytest.fixture(scope="module")
def special_result(data):
    return ds.learn(data[list("abcd")].set_axis(SPECIAL_NAMES, axis=1))


@pytest.mark.parametrize("prior", ["bge", "moment"])
def test_only_identifiable_edges_are_directed(data, prior):
    result = ds.learn(data, prior)
    assert set(result.graph.directed_edges) == {("a", "c"), ("b", "c"), ("c", "d")}
    assert {frozenset(edge) for edge in result.graph.undirected_edges} == {frozenset("ef")}
    assert set(result.dag) == set(result.graph) == set(data)


def test_knowledge_orients_an_edge_and_propagates():
    data = ds.simulate("a -> b -> c", n=2000)
    assert not ds.learn(data).graph.directed_edges
    result = ds.learn(data, knowledge={"forbidden": "b -> a"})
    assert set(result.graph.directed_edges) == {("a", "b"), ("b", "c")}


def test_coefficients_and_intervals_are_those_of_least_squares(data):
    data = data * np.arange(1, 8) + 100
    edges = ds.learn(data, "bic").edges.set_index(["parent", "child"])
    design = np.column_stack([data[["a", "b"]], np.ones(len(data))])
    slopes, [residual], *_ = np.linalg.lstsq(design, data["c"])
    dof = len(data) - 3
    margin = stats.t.ppf(0.975, dof) * np.sqrt(
        residual / dof * np.linalg.inv(design.T @ design)[1, 1]
    )
    expected = [slopes[1], slopes[1] - margin, slopes[1] + margin]
    assert list(edges.loc[("b", "c"), ["coefficient", "low", "high"]]) == pytest.approx(expected)


def test_bayes_factors_compare_the_dag_with_and_without_each_edge(data, result):
    score = ds.Score(data)
    assert result.log_evidence == pytest.approx(score.score(result.dag))
    assert result.edges["log_bayes_factor"].is_monotonic_decreasing
    for edge in result.edges.itertuples():
        reduced = result.dag.copy()
        reduced.remove_edge(edge.parent, edge.child)
        assert edge.log_bayes_factor == pytest.approx(result.log_evidence - score.score(reduced))


def test_a_prior_without_fit_gives_a_note_and_no_coefficients(data):
    result = ds.learn(data[list("abc")], PlainAic())
    assert "coefficient" not in result.edges and "log_bayes_factor" in result.edges
    assert any("cannot fit" in note for note in result.notes)


def test_repr_and_json_export(result):
    assert "4 edges: 3 directed, 1 undirected" in repr(result)
    assert set(map(tuple, json.loads(json.dumps(result.to_dict()))["dag"])) == get_edge_set(result)
    with pytest.raises(ds.InputError, match="enumerate"):
        result.dags()


def test_dot_and_dagitty_mark_undirected_edges(result):
    dot, dagitty = result.to_dot(), result.to_dagitty()
    assert '"a" -> "c";' in dot and '"e" -> "f" [dir=none];' in dot and '"g";' in dot
    assert dagitty.startswith("pdag {") and '"a" -> "c"' in dagitty and '"e" -- "f"' in dagitty


def test_special_characters_in_names_are_escaped(special_result):
    assert r'"say \"no\"" -> "$x^$"' in special_result.to_dot()
    assert r'"$x^$" -> "back\_"' in special_result.to_dagitty()  # dagitty has no escape.
    assert "<b>" not in special_result._repr_html_()
    graph = nx.parse_graphml(special_result.to_graphml())
    assert list(graph) == SPECIAL_NAMES
    for edge in special_result.edges.itertuples():
        stored = graph.edges[edge.parent, edge.child]
        assert (stored["directed"], stored["coefficient"]) == (True, edge.coefficient)


def test_save_selects_the_format_by_suffix(result, tmp_path):
    assert result.save(tmp_path / "graph.dot").read_text() == result.to_dot()
    assert set(nx.read_graphml(result.save(tmp_path / "graph.graphml")).edges) == get_edge_set(
        result
    )
    saved = pd.read_csv(result.save(tmp_path / "edges.csv"))
    pd.testing.assert_frame_equal(saved, result.edges, check_dtype=False)
    with pytest.raises(ds.InputError, match="graphml"):
        result.save(tmp_path / "graph.xyz")


def test_node_labels_do_not_overlap(result, special_result, data):
    empty = ds.learn(data[["a", "g"]])
    assert empty.edges.empty
    for each in (result, special_result, empty, ds.learn(ds.simulate(variables=20, degree=3))):
        each.plot("edges").savefig(io.BytesIO())
        figure = each.plot()
        figure.savefig(io.BytesIO())
        boxes = [text.get_window_extent() for text in figure.axes[0].texts[: len(each.names)]]
        assert len(boxes) == len(each.names)
        assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    pyplot.close("all")


@pytest.mark.parametrize(
    ("n", "expected"),
    [(6, "one of any strength can be missed"), (40, "up to 0.5 can be missed"), (200, None)],
)
def test_verdict_states_what_few_rows_cannot_show(n, expected):
    result = ds.learn(np.random.default_rng(0).normal(size=(n, 4)), "linear")
    assert expected in result.verdict if expected else "rows" not in result.verdict
    assert "proved" not in repr(result)


def test_detection_limit_has_its_stated_power():
    limit, n = compute_detection_limit(30, 10), 30
    x, noise = np.random.default_rng(0).normal(size=(2, 4000, n))
    p_values = stats.pearsonr(x, limit * x + (1 - limit**2) ** 0.5 * noise, axis=1).pvalue
    assert np.mean(p_values < 0.05 / 10) == pytest.approx(0.8, abs=0.04)
