"""Rows in which a variable was set do not count for its family, and identify arrows."""

import numpy as np
import pandas as pd
import pytest

import dagscore as ds
from common import GAUSSIAN_PRIORS
from dagscore.data.dataset import build_dataset

TRUE_GRAPH = "a -> b -> c"
CANDIDATES = {"true": TRUE_GRAPH, "fork": "b -> a; b -> c", "backwards": "c -> b -> a"}


def simulate_experiment(labels=("", "b"), n=400, seed=0, intervention_sd=2.0):
    """a -> b -> c, in equal runs of rows with the labelled variables set."""
    rng = np.random.default_rng(seed)
    label = pd.Series(np.resize(labels, n))
    columns, value = {}, np.zeros(n)
    for name in "abc":
        natural = 0.8 * value + rng.normal(size=n)
        value = columns[name] = np.where(
            label.str.contains(name), rng.normal(1, intervention_sd, n), natural
        )
    return pd.DataFrame({**columns, "set": label})


def compute_evidence(data, graphs=CANDIDATES, prior=None):
    return ds.compare(data, graphs, prior).table.log_evidence[list(graphs)]


@pytest.mark.parametrize("prior", GAUSSIAN_PRIORS)
def test_family_is_scored_on_rows_where_its_node_was_not_set(prior):
    frame = simulate_experiment(["", "b", "a;b", "c"])
    score = ds.Score(ds.read(frame, interventions="set"), prior)
    for node, parents in [("a", []), ("b", ["a", "c"]), ("c", ["b"])]:
        subset_score = ds.Score(frame[~frame["set"].str.contains(node)], prior)
        assert score.local_score(node, parents) == pytest.approx(
            subset_score.local_score(node, parents)
        )


@pytest.mark.parametrize("missing_fraction", [0, 0.15])
@pytest.mark.parametrize("prior", GAUSSIAN_PRIORS)
def test_an_intervention_separates_equivalent_graphs(prior, missing_fraction):
    frame = simulate_experiment()
    frame[list("abc")] = frame[list("abc")].mask(
        np.random.default_rng(1).random((400, 3)) < missing_fraction
    )
    actual = compute_evidence(ds.read(frame, interventions="set"), prior=prior)
    assert actual["true"] > actual[["fork", "backwards"]].max() + 10


def test_edges_without_an_intervened_endpoint_stay_unidentified():
    table = ds.read(simulate_experiment(["", "c"]), interventions="set")
    actual = compute_evidence(table)
    assert actual["true"] == pytest.approx(actual["fork"])
    assert build_dataset(table).identified.tolist() == [[0, 0, 1], [0, 0, 1], [1, 1, 0]]
    together = build_dataset(ds.read(simulate_experiment(["", "a, b"]), interventions="set"))
    assert not together.identified[0, 1]


def test_conditions_with_targets_equal_named_variables(tmp_path):
    frame = simulate_experiment(["", "b", "a+b"])
    expected = compute_evidence(ds.read(frame, interventions="set"))
    frame.assign(set=frame["set"].map({"b": 1, "a+b": 2})).to_csv(path := tmp_path / "coded.csv")
    table = ds.read(path, interventions="set", targets={1: "b", "2": ["a", "b"]})
    np.testing.assert_allclose(compute_evidence(table), expected)
    assert "'a' in 133, 'b' in 266 of 400 rows" in build_dataset(table).notes[-1]


def test_variables_not_in_use_may_be_set():
    frame = simulate_experiment(["none", "a"])
    frame["set"] = frame["set"].replace("none", "Control")
    dataset = build_dataset(ds.read(frame, interventions="set"), ["b", "c"])
    assert [sample.n for sample in dataset.samples] == [400]
    assert not dataset.identified.any()


def test_knockouts_with_no_observed_rows():
    actual = compute_evidence(
        ds.read(simulate_experiment(["a", "b"], intervention_sd=0), interventions="set")
    )
    assert np.isfinite(actual).all()
    assert actual["true"] > actual["backwards"] + 5


def test_variable_set_in_every_row_scores_zero():
    table = ds.read(simulate_experiment(["b"]), interventions="set")
    assert ds.Score(table).local_score("b", ["a"]) == 0
    assert "say nothing of their causes: 'b'" in " ".join(build_dataset(table).notes)


def test_monitor_equals_compare():
    frame = simulate_experiment()
    result = ds.monitor(ds.read(frame, interventions="set"), CANDIDATES, "linear", batch=6)
    prefix = ds.read(frame[: result.n], interventions="set")
    assert result.n < len(frame)
    np.testing.assert_allclose(
        result.table.log_evidence[list(CANDIDATES)], compute_evidence(prefix)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"interventions": "arm"}, r"index 1, column 'arm'.*no variable 'drug'.*`targets`"),
        ({"interventions": "arm", "targets": {"drugs": "b"}}, "Did you mean 'drug'"),
        ({"interventions": "arm", "targets": {"drug": "B"}}, "Did you mean 'b'"),
        ({"targets": {"drug": "b"}}, "`targets` needs `interventions`"),
        ({"interventions": "set", "n": 50}, "need rows"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(ds.InputError, match=message):
        build_dataset(
            ds.read(simulate_experiment().assign(arm=["control", "drug"] * 200), **options)
        )


def test_too_few_unintervened_rows_are_rejected():
    with pytest.raises(ds.InputError, match="In the rows where 'b' was not set"):
        build_dataset(ds.read(simulate_experiment([""] + ["b"] * 399), interventions="set"))


def test_unlisted_conditions_are_noted_and_misspellings_rejected():
    rows = ds.simulate("a -> b", n=30).assign(arm=["drug", "Drug", "ctl"] * 10)
    with pytest.raises(ds.InputError, match="'Drug' beside 'drug'"):
        ds.read(rows, interventions="arm", targets={"drug": "b"})
    table = ds.read(rows, interventions="arm", targets={"drug": "b", "Drug": "b"})
    assert "set nothing: 'ctl'." in table.notes[-1]
