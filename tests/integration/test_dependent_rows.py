"""Groups and series through experiment files, the command line and a plain Python prior."""

import json

import numpy as np
import pytest
import yaml

import dagscore as ds
from dagscore.cli import main
from dagscore.plugin import Prior, Traits

GRAPH = "a -> b; c"
CANDIDATES = {"true": "a -> b; c", "extra": "a -> b -> c"}


class MomentPrior(Prior):
    """The BIC, from the summary statistics."""

    name = "test_moments"
    traits = Traits(needs_rows=False, gaussian_errors=True)

    def log_evidence(self, sample, node, parents):
        with_node = sample.correlation[list(parents), node]
        slopes = np.linalg.solve(sample.correlation[np.ix_(parents, parents)], with_node)
        return -(sample.n * np.log(1 - slopes @ with_node) + len(parents) * np.log(sample.n)) / 2


class RowPrior(Prior):
    """The BIC, from the rows."""

    name = "test_rows"
    traits = Traits(gaussian_errors=True)

    def log_evidence(self, sample, node, parents):
        rows = sample.rows - sample.rows.mean(axis=0)
        regressors, response = rows[:, list(parents)], rows[:, node]
        residuals = response - regressors @ np.linalg.lstsq(regressors, response)[0]
        return -(len(rows) * np.log(residuals.var()) + len(parents) * np.log(len(rows))) / 2


def simulate_table(design):
    """Return shuffled rows whose key columns have names that detection does not recognize."""
    options = {"group_size": 20, "icc": 0.8} if design == "group" else {"max_lag": 1}
    frame = ds.simulate(GRAPH, n=400, **options)
    if design == "group":
        return frame.rename(columns={"site_id": "key"}).sample(frac=1, random_state=0)
    return frame.drop(columns="date").assign(key=range(400)).sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    "options",
    [
        {"group": "key"},
        {"time": "key"},
        {"time": "key", "max_lag": 3},
        {"time": False, "group": False},
    ],
    ids=str,
)
def test_file_and_flags_give_the_python_result(options, tmp_path, capsys):
    path = tmp_path / "data.csv"
    simulate_table(next(iter(options))).to_csv(path, index=False)
    expected = ds.learn(ds.read(path, **options), bootstrap_count=4)
    design = expected.problem.dataset.design
    assert design.group == (options.get("group") or None)
    assert design.max_lag == options.get("max_lag", bool(options.get("time")))

    flags = [f"--{key.replace('_', '-')}={str(value).lower()}" for key, value in options.items()]
    with pytest.raises(SystemExit) as exit_info:
        main(["learn", str(path), *flags, "--bootstrap-count=4", "--json"])
    assert not exit_info.value.code
    assert json.loads(capsys.readouterr().out) == expected.to_dict()

    data = {"file": "data.csv", **options}
    experiment = {"format": 1, "kind": "learn", "data": data, "bootstrap_count": 4}
    (tmp_path / "learn.yaml").write_text(yaml.safe_dump(experiment))
    ds.run(tmp_path / "learn.yaml", out=tmp_path / "output")
    tables = ds.load(tmp_path / "output").tables()
    for name, table in expected.tables().items():
        actual, numeric = tables[name], table.select_dtypes("number")
        np.testing.assert_allclose(actual[numeric.columns].astype(float), numeric, rtol=1e-6)


def test_study_scores_lagged_edges(tmp_path):
    # The coefficient of a[t-1] -> c is too small to detect, so each replicate misses it.
    equations = {
        "a": {"lags": {1: {"a": 0.6}}},
        "b": {"lags": {1: {"b": 0.5}, 2: {"a": 0.5}}},
        "c": {"lags": {1: {"c": 0.5, "a": 0.001}}},
    }
    model = {"equations": equations, "n": 500}
    study = {"format": 1, "kind": "learn", "simulate": model, "replicates": 3}
    ds.run(study, out=tmp_path / "output", workers=1)
    summary = ds.load(tmp_path / "output").tables()["summary"]
    assert summary[["false_lagged", "missed_lagged"]].to_numpy().tolist() == [[0, 1]]


@pytest.mark.parametrize("design", ["group", "time"])
@pytest.mark.parametrize("prior", [MomentPrior(), RowPrior()], ids=["moments", "rows"])
def test_plain_python_prior_takes_the_design(prior, design):
    table = ds.read(simulate_table(design), **{design: "key"})
    result = ds.learn(table, prior, bootstrap_count=3)
    assert [set(edge) for edge in result.dag.edges] == [{"a", "b"}]
    assert len(result.lagged_edges) >= 3 if design == "time" else result.lagged_edges.empty
    adjacency = ds.posterior(table, prior).adjacency
    assert adjacency.loc["a", "b"] > 0.95 > 0.5 > adjacency["c"].max()
    assert ds.compare(table, CANDIDATES, prior).best == "true"
    assert ds.monitor(table, CANDIDATES, prior, min_n=300).comparison.best == "true"
