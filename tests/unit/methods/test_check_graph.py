import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import dagscore as ds
from dagscore.cli import dagscore as command

CHAIN = "a -> b -> c -> d"


def generate_chain(n=20_000, direct=0.0, seed=0):
    """The chain a -> b -> c -> d, with the slope `direct` from a to d."""
    a, b, c, d = np.random.default_rng(seed).normal(size=(4, n))
    b += 0.8 * a
    c += 0.8 * b
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": d + 0.8 * c + direct * a})


def get_first_edge(table):
    return tuple(table.iloc[0][["parent", "child"]])


def summarize_frame(frame):
    return ds.Summary(len(frame), list(frame), frame.corr().to_numpy())


def mask_cells(frame):
    return frame.mask(np.random.default_rng(1).random(frame.shape) < 0.15)


def test_a_true_graph_is_confirmed():
    check = ds.check_graph(generate_chain(), CHAIN)
    table = check.independencies
    assert list(table)[:5] == ["a", "b", "given", "log_bayes_factor", "status"]
    statements = set(zip(table["a"], table["b"], table["given"], strict=True))
    assert statements == {("a", "c", ("b",)), ("a", "d", ("c",)), ("b", "d", ("c",))}
    assert check.is_consistent is True
    assert check.missing_edges.empty
    assert check.unsupported_edges.empty


def test_few_rows_decide_nothing():
    check = ds.check_graph(generate_chain(100), CHAIN)
    assert check.is_consistent is None
    assert set(check.independencies["status"]) == {"undecided"}


@pytest.mark.parametrize("convert", [pd.DataFrame, summarize_frame, mask_cells])
@pytest.mark.parametrize("prior", [None, "bge"])
def test_the_omitted_edge_and_the_spurious_edge_come_first(convert, prior):
    check = ds.check_graph(convert(generate_chain(3000, 0.4)), f"{CHAIN}; a -> c", prior)
    assert check.is_consistent is False
    assert get_first_edge(check.missing_edges) == ("a", "d")
    assert get_first_edge(check.unsupported_edges) == ("a", "c")
    assert "The edge to add is a -> d." in check.verdict


@pytest.mark.parametrize("kind", ["linear", "mixed", "categorical"])
def test_bayes_factors_are_those_of_compare(kind):
    frame = generate_chain(500, 0.2)
    for name in {"linear": "", "mixed": "b", "categorical": "abcd"}[kind]:
        frame[name] = np.where(frame[name] > 0, "high", "low")
    graph = f"{CHAIN}; a -> c"
    check = ds.check_graph(frame, graph)
    expected = {
        (row.a, row.b): ({"with": f"{graph}; {row.a} -> {row.b}", "without": graph}, row)
        for row in check.independencies.itertuples()
    }
    assert len(expected) == 2
    for graphs, row in expected.values():
        factor = ds.compare(frame, graphs, "moment").log_bayes_factor("with", "without")
        assert row.log_bayes_factor == pytest.approx(factor.log)
    factor = ds.compare(frame, {"with": graph, "without": CHAIN}, "moment")
    assert check.edge_findings[0].evidence.log == pytest.approx(
        factor.log_bayes_factor("with", "without").log
    )


def test_a_tiny_dependence_is_neither_violated_nor_confirmed():
    summary = ds.Summary(1_000_000, ["a", "b"], [[1], [0.02, 1]])
    assert ds.check_graph(summary, "a; b").is_consistent is None
    assert ds.check_graph(summary, "a; b", min_effect=0.01).is_consistent is False


def test_a_weak_curve_is_rarely_confirmed():
    confirmed_count = 0
    for seed in range(40):
        x, error = np.random.default_rng(seed).normal(size=(2, 1200))
        frame = pd.DataFrame({"x": x, "y": 0.1 * (x**2 - 1) / np.sqrt(2) + error})
        confirmed_count += ds.check_graph(frame, "x; y").is_consistent is True
    assert confirmed_count <= 2


def test_curves_of_a_sum_do_not_violate_a_true_graph():
    u, v, *errors = np.random.default_rng(0).normal(size=(6, 3000))
    x, y = u + v + errors[0], u - v + errors[1]
    frame = pd.DataFrame({"u": u, "v": v, "x": x, "y": y})
    frame["s"], frame["t"] = np.abs(x) + errors[2], np.abs(y) + errors[3]
    graph = "u -> x; v -> x; u -> y; v -> y; x -> s; y -> t"
    assert ds.check_graph(frame, graph).is_consistent is not False


@pytest.mark.parametrize(
    "confounding", ["b <-> d", "hidden [latent] hidden -> {b d}", "b <- hidden -> d"]
)
def test_a_latent_common_cause_removes_statements(confounding):
    frame, hidden = generate_chain(5000), np.random.default_rng(1).normal(size=5000)
    frame += np.outer(hidden, [0, 1, 0.8, 1.64])
    assert ds.check_graph(frame, CHAIN).is_consistent is False
    check = ds.check_graph(frame, f"dag {{ {CHAIN}; {confounding} }}")
    assert check.is_consistent is not False
    assert check.independencies[["a", "b", "given"]].to_numpy().tolist() == [["a", "c", ("b",)]]


def test_rows_in_which_a_variable_was_set_do_not_test_it():
    frame = generate_chain(6000)
    frame["set"] = np.where(np.arange(6000) % 2, "c", "")
    is_set = frame["set"] == "c"
    change = np.random.default_rng(1).normal(size=6000) + frame["a"] - frame["c"]
    frame["c"] += is_set * change
    frame["d"] += is_set * 0.8 * change
    assert ds.check_graph(frame[list("abcd")], CHAIN).is_consistent is False
    table = ds.read(frame, interventions="set")
    assert ds.check_graph(table, CHAIN).is_consistent is not False
    with pytest.raises(ds.InputError, match="must be directed"):
        ds.check_graph(table, "a -- b -- c")


def test_the_order_of_columns_and_edges_is_irrelevant():
    frame = generate_chain(2000, 0.3)
    first = ds.check_graph(frame, "a -> b; c -> d").independencies
    second = ds.check_graph(frame[list("dcba")], "c -> d; a -> b").independencies
    assert first["log_bayes_factor"].tolist() == pytest.approx(second["log_bayes_factor"].tolist())


def test_a_complete_graph_cannot_be_checked():
    check = ds.check_graph(generate_chain(200), "a -> b")
    assert check.is_consistent is None
    assert "implies no independence" in repr(check)


@pytest.mark.parametrize(
    ("graph", "message"),
    [("weight -> b -> c", "Did you mean 'weights'"), ("x -> b", "at least 2"), ("b -> b", "b")],
)
def test_bad_graphs_are_refused(graph, message):
    with pytest.raises(ds.InputError, match=message):
        ds.check_graph(generate_chain(50).rename(columns={"a": "weights"}), graph)


def test_the_command_writes_a_report(tmp_path):
    generate_chain(1000, 0.5).to_csv(tmp_path / "data.csv", index=False)
    arguments = ["check", str(tmp_path / "data.csv"), CHAIN, "--json", "--out", str(tmp_path / "o")]
    content = json.loads(CliRunner().invoke(command, arguments, catch_exceptions=False).stdout)
    assert content["is_consistent"] is False
    assert "We tested the causal graph" in (tmp_path / "o" / "report.html").read_text()


@pytest.mark.parametrize("method", [ds.compare, ds.monitor])
def test_a_contradicted_winner_is_reported_first(method):
    graphs = {"chain": CHAIN, "broken": "a -> b; c -> d"}
    verdict = method(generate_chain(1000, 0.5), graphs).verdict
    assert verdict.startswith("The data contradict 'chain'")
    assert "The edge to add is a -> d." in verdict
    assert "contradict" not in method(generate_chain(1000), graphs).verdict


def test_a_forbidden_edge_is_not_suggested():
    graphs, knowledge = [CHAIN, "a -> b; c -> d"], {"forbidden": [("a", "d")]}
    verdict = ds.compare(generate_chain(1000, 0.5), graphs, knowledge=knowledge).verdict
    assert verdict.startswith("The data contradict")
    assert "add is a -> d" not in verdict


@pytest.mark.parametrize("graphs", [CHAIN, [CHAIN], {"only": CHAIN}])
def test_compare_refers_a_single_graph_to_check_graph(graphs):
    with pytest.raises(ds.InputError, match="check_graph"):
        ds.compare(generate_chain(50), graphs)


def test_monitor_does_not_dismiss_a_curve_that_its_first_rows_missed():
    x, error = np.random.default_rng(0).normal(size=(2, 2000))
    frame = pd.DataFrame({"x": x, "y": 0.2 * (x**2 - 1) / np.sqrt(2) + error})
    graphs = {"null": "x; y", "edge": "x -> y"}
    result = ds.monitor(frame, graphs, "moment", resolve_n=50, batch=250)
    assert "base=linear" in result.basis
    assert result.decision is None
    assert "curved effect" in result.verdict
