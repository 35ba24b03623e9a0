"""Discrete networks, mixed types, groups and lags."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pgmpy.factors.discrete import TabularCPD
from pgmpy.models import DiscreteBayesianNetwork
from pgmpy.readwrite import BIFWriter
from scipy import stats
from statsmodels.regression.linear_model import OLS

import dagscore as ds

STATES = {"rain": ["dry", "wet"], "road": ["fast", "slow", "shut"], "late": ["no", "yes"]}
LATE = np.array([[0.0, 0.4, 0.9], [0.2, 0.6, 1.0]])


def build_network(rain_order=(0, 1)):
    network = DiscreteBayesianNetwork([("rain", "late"), ("road", "late")])
    late = LATE[list(rain_order)].ravel()
    states = STATES | {"rain": [STATES["rain"][index] for index in rain_order]}
    network.add_cpds(
        TabularCPD("rain", 2, [[0.7], [0.3]], state_names={"rain": STATES["rain"]}),
        TabularCPD("road", 3, [[0.5], [0.3], [0.2]], state_names={"road": STATES["road"]}),
        TabularCPD("late", 2, [1 - late, late], ["rain", "road"], [2, 3], states),
    )
    return network


@pytest.mark.parametrize("rain_order", [(0, 1), (1, 0)])
def test_discrete_network_gives_its_probabilities_and_labels(rain_order):
    data = ds.simulate(build_network(rain_order), n=50_000)
    assert {name: list(data[name].cat.categories) for name in data} == STATES
    frequencies = (data["late"] == "yes").groupby([data["rain"], data["road"]]).mean().unstack()
    np.testing.assert_allclose(frequencies, LATE, atol=0.025)
    assert (frequencies.iloc[0, 0], frequencies.iloc[1, 2]) == (0, 1)
    assert (data["rain"] == "wet").mean() == pytest.approx(0.3, abs=0.01)


def test_bif_file_gives_the_network(tmp_path):
    path = tmp_path / "roads.bif"
    path.write_text(str(BIFWriter(build_network())))
    model = ds.random_model(str(path))
    assert set(model.dag.edges) == {("rain", "late"), ("road", "late")}
    data = model.sample(2000)
    assert set(data.query("rain == 'wet' and road == 'shut'")["late"]) == {"yes"}
    path.write_text("not a network")
    with pytest.raises(ds.InputError, match="BIF"):
        ds.simulate(path)


def test_incomplete_network_and_unused_options_are_refused():
    network = build_network()
    with pytest.raises(ds.InputError, match="`errors` has no effect beside a discrete network"):
        ds.simulate(network, errors="skewed")
    network.remove_cpds("road")
    with pytest.raises(ds.InputError, match="'road' needs a TabularCPD"):
        ds.simulate(network)


def test_binary_equation_is_a_probit_whose_children_use_the_code():
    equations = {"t": {"intercept": -0.5}, "y": {"slopes": {"t": 2}}}
    data = ds.simulate(equations=equations, types={"t": ["placebo", "drug"]}, n=20_000)
    assert (data["t"] == "drug").mean() == pytest.approx(stats.norm.cdf(-0.5), abs=0.01)
    assert data.groupby("t")["y"].mean().tolist() == pytest.approx([0, 2], abs=0.05)


@pytest.mark.parametrize("variable_type", ["binary", "ordinal", "nominal"])
def test_categorical_mediator_separates_its_parent_and_child(variable_type):
    data = ds.simulate("a -> b -> c", types={"b": variable_type}, weights=1, n=20_000)
    residuals = data[["a", "c"]] - data.groupby("b")[["a", "c"]].transform("mean")
    assert abs(residuals["a"].corr(residuals["c"])) < 0.025
    assert (residuals.var() < 0.9 * data[["a", "c"]].var()).all()


def test_mixed_types_cover_every_type_and_keep_the_graph():
    model = ds.random_model(variables=10, types="mixed", seed=2)
    assert model.parents == ds.random_model(variables=10, seed=2).parents
    assert set(model.sample(500).nunique()) == {2, 4, 5, 500}


def test_groups_have_the_intraclass_correlation():
    equations = {"x": {"sd": 2}, "size": {"icc": 1}}
    data = ds.simulate(equations=equations, group_size=5, icc=0.3, n=20_000)
    groups = data.groupby("site_id")
    assert set(groups.size()) == {5} and set(groups["size"].nunique()) == {1}
    assert (data["x"].var(), groups["x"].var().mean()) == pytest.approx((4, 2.8), rel=0.05)


@pytest.mark.parametrize("options", [{}, {"group_size": 10, "icc": 0}, {"types": {"X1": "binary"}}])
def test_regression_recovers_the_lagged_edges(options):
    model = ds.random_model(variables=4, max_lag=2, lagged_degree=2, seed=1, **options)
    data, names = model.sample(6000), list(model.names)
    if "types" in options:
        data["X1"] = model.mechanisms[0].levels.scores[data["X1"].cat.codes]
    series = data.groupby(data.get("site_id", np.zeros(len(data))))
    assert set(series["date"].diff().dropna()) == {pd.Timedelta(days=1)}
    lagged = pd.concat({lag: series[names].shift(lag) for lag in (1, 2)}, axis=1).dropna()
    assert set(model.lagged_edges["lag"]) == {1, 2}
    for child, edges in model.lagged_edges.query("child != 'X1'").groupby("child"):
        current = data.loc[lagged.index]
        design = np.column_stack([lagged, current[list(model.dag.pred[child])]])
        true_slopes = edges.set_index(["lag", "parent"])["coefficient"]
        expected = true_slopes.reindex(lagged.columns, fill_value=0)
        fit = OLS(current[child].to_numpy(), design).fit()
        assert (abs(fit.params[:8] - expected) < 4 * fit.bse[:8]).all()


def test_equations_give_a_random_walk_across_chunks():
    steps = ds.simulate(equations={"x": {"lags": {1: {"x": 1}}}}, n=5000)["x"].diff().dropna()
    assert stats.kstest(steps, "norm").pvalue > 0.01 and steps.abs().max() < 5


@settings(max_examples=10, deadline=None, derandomize=True)
@given(
    st.integers(0, 1000),
    st.sampled_from([None, 7, 1200]),
    st.sampled_from([None, 1, 3]),
    st.lists(st.integers(1, 700), min_size=1, max_size=3),
)
def test_batches_equal_one_sample_and_series_are_stationary(seed, group_size, max_lag, sizes):
    model = ds.random_model(variables=6, group_size=group_size, max_lag=max_lag, seed=seed)
    data = model.sample(sum(sizes), seed)
    assert data.equals(pd.concat(model.batches(sizes, seed), ignore_index=True))
    assert data[list(model.names)].abs().max(axis=None) < 200


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"types": {"X1": "count"}}, "'X1' must be continuous"),
        ({"types": {"X1": ["a", "a"]}}, "distinct levels"),
        ({"types": {"X9": "binary"}}, "no variable 'X9'"),
        ({"icc": 0.2}, "`icc` needs `group_size`"),
        ({"max_lag": 1, "form": "cubic"}, "needs form='linear'"),
        ({"variables": None, "graph": "date -> b", "max_lag": 1}, "adds a column 'date'"),
        ({"variables": None, "equations": {"x": {"lags": {1: {"x": 9}}}}}, "overflow"),
    ],
)
def test_invalid_designs_are_refused(options, message):
    with pytest.raises(ds.InputError, match=message):
        ds.simulate(**{"variables": 3} | options)


def test_studies_take_a_bif_file_and_count_unused_variables_as_missed(tmp_path):
    (tmp_path / "roads.bif").write_text(str(BIFWriter(build_network())))
    blocks = {
        "simulate: {graph: roads.bif}\nprior: bdeu": 0,
        "simulate: {graph: a -> b; c -> d, weights: 1, types: {a: nominal}}\nprior: bge": 1,
    }
    for block, shd in blocks.items():
        (tmp_path / "study.yaml").write_text(f"format: 1\nkind: learn\n{block}\nreplicates: 2\n")
        ds.run(tmp_path / "study.yaml", tmp_path / str(shd), workers=1)
        assert pd.read_csv(tmp_path / str(shd) / "summary.csv")["shd"].tolist() == [shd]


@pytest.mark.parametrize(("variable_type", "level_count"), [("binary", 2), ("nominal", 4)])
def test_one_type_applies_to_all_variables(variable_type, level_count):
    data = ds.simulate(variables=5, types=variable_type)
    assert data.nunique().tolist() == [level_count] * 5
