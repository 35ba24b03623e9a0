"""Every method treats files, missing values and interventions alike."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import dagscore as ds
from common import GAUSSIAN_PRIORS

GRAPHS = {"chain": "a -> b -> c", "collider": "a -> b; c -> b"}
LINEAR_DP = {"name": "dp", "forms": ["linear"]}


def simulate_chain(n=300, seed=0):
    """a -> b -> c, with b set at random in every other row that `arm` marks as treated."""
    rng = np.random.default_rng(seed)
    treated = np.arange(n) % 2 == 1
    a = rng.normal(size=n)
    b = np.where(treated, rng.normal(0, 2, n), a + rng.normal(size=n))
    return pd.DataFrame({"a": a, "b": b, "c": b + rng.normal(size=n), "arm": treated * 1})


EXPERIMENT = {"interventions": "arm", "targets": {1: "b"}}
OBSERVED = simulate_chain().query("arm == 0").drop(columns="arm").reset_index(drop=True)
METHODS = {
    "compare": (lambda data: ds.compare(data, GRAPHS), lambda r: np.diff(r.table.log_evidence)),
    "monitor": (lambda data: ds.monitor(data, GRAPHS), lambda r: np.diff(r.table.log_evidence)),
    "learn": (ds.learn, lambda result: np.sort(result.edges.log_bayes_factor)),
    "posterior": (ds.posterior, lambda result: result.edges.loc[[*"abc"], [*"abc"]]),
    "direction": (
        lambda data: ds.direction(data, "a", "b", given=["c"], prior=LINEAR_DP),
        lambda result: result.log_bayes_factor,
    ),
}


def format_result(result):
    return " ".join(str(result).split())


@pytest.mark.parametrize("method", METHODS)
def test_localized_file_matches_the_frame_and_notes_dropped_columns(method, tmp_path):
    run, get_values = METHODS[method]
    text = OBSERVED.assign(site="Köln").to_csv(sep=";", decimal=",", lineterminator="\r\n")
    (path := tmp_path / "untidy.csv").write_bytes(f"My study\r\n\r\n{text}".encode("cp1252"))
    result = run(path)
    np.testing.assert_allclose(get_values(result), get_values(run(OBSERVED)), rtol=1e-9)
    assert "'site' (text)" in format_result(result)


@pytest.mark.parametrize("method", METHODS)
def test_results_are_invariant_to_origin_units_and_order(method):
    run, get_values = METHODS[method]
    changed = OBSERVED.assign(a=OBSERVED.a + 1e9, b=OBSERVED.b * 1e-6)[["c", "a", "b"]]
    np.testing.assert_allclose(get_values(run(changed)), get_values(run(OBSERVED)), atol=1e-3)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (OBSERVED.assign(b=1.5), "Constant.*'b'"),
        (OBSERVED.assign(c=OBSERVED.a - OBSERVED.b), "collinear"),
        (OBSERVED.replace(OBSERVED.b[2], np.inf), "index 2, column 'b'.*infinite"),
        (OBSERVED.astype(object).replace(OBSERVED.b[2], "oops"), "index 2, column 'b'.*'oops'"),
        (OBSERVED.set_axis([*"aba"], axis=1), "more than once"),
        (OBSERVED.corr(), "`n`"),
    ],
)
def test_invalid_data_are_rejected(method, frame, message):
    with pytest.raises(ds.InputError, match=message):
        METHODS[method][0](frame)


@pytest.mark.parametrize("method", METHODS)
def test_results_report_the_treatment_of_missing_values(method):
    result = METHODS[method][0](OBSERVED.mask(np.eye(150, 3, dtype=bool)))
    expected = "only complete rows: 147 of 150" if method == "direction" else "missing at random"
    assert expected in format_result(result)


@pytest.mark.parametrize("method", ["compare", "learn", "posterior"])
def test_summary_matches_its_rows(method):
    run, get_values = METHODS[method]
    table = ds.read(OBSERVED.corr(), n=len(OBSERVED))
    np.testing.assert_allclose(get_values(run(table)), get_values(run(OBSERVED)), rtol=1e-8)


@pytest.mark.parametrize("method", ["enumerate", "exact", "order"])
@pytest.mark.parametrize("prior", GAUSSIAN_PRIORS)
def test_learn_orients_edges_that_interventions_identify(prior, method):
    assert not ds.learn(OBSERVED, prior, method=method).graph.directed_edges
    frame = simulate_chain()
    frame.loc[::7, "a"] = np.nan
    graph = ds.learn(ds.read(frame, **EXPERIMENT), prior, method=method).graph
    assert set(graph.directed_edges) == {("a", "b"), ("b", "c")}


def test_interventions_with_a_prior_that_needs_rows():
    table = ds.read(simulate_chain(160), **EXPERIMENT)
    assert set(ds.learn(table, LINEAR_DP).graph.directed_edges) == {("a", "b"), ("b", "c")}
    assert ds.direction(table, "c", "b", prior=LINEAR_DP).arrow == ("b", "c")


@pytest.mark.parametrize("method", ["exact", "mcmc"])
def test_posterior_on_layered_samples_equals_enumeration(method):
    frame = simulate_chain(40)
    frame.loc[14:, "c"] = np.nan
    table = ds.read(frame, **EXPERIMENT)
    score = ds.Score(table)
    dags = ds.learn(table, method="enumerate").dags(25)
    weights = np.exp(np.array([score.score(dag) for dag in dags]) - score.score(dags[0]))
    has_edge = [[[dag.has_edge(a, b) for b in "abc"] for a in "abc"] for dag in dags]
    actual = ds.posterior(table, method=method, graph_prior="uniform").edges
    tolerance = 1e-9 if method == "exact" else 0.05
    np.testing.assert_allclose(actual, np.average(has_edge, 0, weights), atol=tolerance)


def test_exogenous_covariate_has_no_parents():
    table = ds.read(OBSERVED.assign(sex=np.where(OBSERVED.c > 0, "F", "M")), exogenous="sex")
    assert ("sex", "c") in ds.learn(table).graph.directed_edges
    assert not ds.posterior(table).edges["sex"].any()
    with pytest.raises(ds.InputError, match="exogenous"):
        ds.compare(table, ["c -> sex", "sex -> c"])


def test_few_missing_values_add_no_false_edges():
    rng = np.random.default_rng(0)
    complete = ds.random_model(variables=30, degree=3, seed=4).sample(1000, 4)
    skeletons = [
        set(map(frozenset, ds.learn(frame).dag.edges()))
        for frame in (complete, complete.mask(rng.random(complete.shape) < 0.05))
    ]
    assert len(skeletons[0] ^ skeletons[1]) <= 3
    noise = pd.DataFrame(rng.normal(size=(500, 11)))
    assert not ds.learn(noise.mask(rng.random(noise.shape) < 0.3)).dag.edges()


def test_dataset_is_independent_of_the_hash_seed(tmp_path):
    frame = simulate_chain(60).assign(sex=["F", "M", "M"] * 20, arm=["", "b", "a;c", "c"] * 15)
    frame.mask(np.eye(60, 5, dtype=bool)).to_csv(path := tmp_path / "data.csv")
    program = (
        "import sys, dagscore as ds; from dagscore.data.dataset import build_dataset; "
        "print(build_dataset(ds.read(sys.argv[1], interventions='arm', exogenous='sex')))"
    )
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", program, path], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    }
    assert len(outputs) == 1
