import pickle

import numpy as np
import pandas as pd
import pytest
from pgmpy.factors.continuous import LinearGaussianCPD
from pgmpy.models import LinearGaussianBayesianNetwork

import dagscore as ds
from common import GAUSSIAN_PRIORS
from dagscore.plugin import Prior, Traits

COLUMNS = ["d", "c", "b", "a", "e"]
UNITS = {"plain": [1, 1, 1, 1, 1], "tiny": [1e-6] * 5, "mixed": [1e-6, 1e6, 1e-5, 1e4, 1e-7]}


def generate_frame(units=1.0, n=5000):
    """a -> c <- b, c -> d, and e isolated."""
    a, b, c, d, e = np.random.default_rng(0).normal(size=(5, n))
    a, b = 2 * a + 10, b - 3
    c = 1 + 0.5 * a - 2 * b + 3 * c
    return pd.DataFrame({"d": 4 - 0.7 * c + 2 * d, "c": c, "b": b, "a": a, "e": e + 1}) * units


def assert_same_distribution(simulated, data):
    simulated = simulated[data.columns]
    np.testing.assert_allclose((simulated.mean() - data.mean()) / data.std(), 0, atol=0.04)
    np.testing.assert_allclose(simulated.std() / data.std(), 1, atol=0.03)
    np.testing.assert_allclose(simulated.corr(), data.corr(), atol=0.05)


@pytest.mark.parametrize("prior", GAUSSIAN_PRIORS)
def test_the_cpds_agree_with_pgmpys_own_fit(prior):
    data = generate_frame()
    network = ds.learn(data, prior).to_network()
    assert isinstance(network, LinearGaussianBayesianNetwork)
    assert network.check_model()
    assert set(network.edges()) == {("a", "c"), ("b", "c"), ("c", "d")}
    reference = LinearGaussianBayesianNetwork(network.edges())
    reference.add_node("e")
    for cpd in reference.fit(data).cpds:
        actual = network.get_cpds(cpd.variable)
        expected = dict(zip([None, *cpd.evidence], cpd.beta, strict=True))
        assert dict(zip([None, *actual.evidence], actual.beta, strict=True)) == pytest.approx(
            expected, rel=5e-3
        )
        assert actual.std == pytest.approx(cpd.std, rel=5e-3)


@pytest.mark.parametrize("units", UNITS)
def test_network_simulates_and_predicts_in_any_units(units):
    data = generate_frame(UNITS[units])
    network = ds.learn(data).to_network()
    assert_same_distribution(network.simulate(20_000, seed=0), data)
    design = np.column_stack([np.ones(len(data)), generate_frame()[["a", "b", "d"]]])
    least_squares = design @ np.linalg.lstsq(design, data["c"])[0]
    predicted = network.predict(data.drop(columns="c"))["c"]
    assert np.abs(predicted - least_squares).mean() < 0.02 * data["c"].std()


@pytest.mark.parametrize("units", UNITS)
def test_interventions_and_evidence_hold_in_any_units(units):
    unit = pd.Series(UNITS[units], COLUMNS)
    network = ds.learn(generate_frame(unit)).to_network()

    def simulate_means(**options):
        return network.simulate(20_000, seed=0, **options).mean() / unit

    assignment = {"c": 20 * unit["c"]}
    assert (network.simulate(5, do=assignment)["c"] == assignment["c"]).all()
    assert simulate_means(do=assignment)[["a", "d"]].tolist() == pytest.approx([10, -10], abs=0.15)
    # cov(a, c) = 2, var(c) = 14 and mean(c) = 12.
    assert simulate_means(evidence=assignment)["a"] == pytest.approx(10 + 2 / 14 * 8, abs=0.15)
    soft = LinearGaussianCPD("c", [20 * unit["c"]], unit["c"])
    assert simulate_means(virtual_intervention=[soft])["d"] == pytest.approx(-10, abs=0.15)


def test_network_is_a_graph_and_a_source_for_simulate():
    data = generate_frame()
    result = ds.learn(data)
    network = result.to_network()
    assert_same_distribution(ds.simulate(network, n=20_000), data)
    table = ds.compare(data, {"network": network, "none": "a; b"}).table
    assert table.loc["network", "log_evidence"] == pytest.approx(result.log_evidence)
    assert ds.Score(data).score(network) == pytest.approx(result.log_evidence)


def test_network_round_trips_through_copy_pickle_and_json(tmp_path):
    network = ds.learn(generate_frame()).to_network()
    network.save(tmp_path / "network.json")
    loaded = LinearGaussianBayesianNetwork.load(tmp_path / "network.json")
    for other in (network.copy(), pickle.loads(pickle.dumps(network)), loaded):
        assert other == network


def test_a_summary_gives_the_network_of_its_rows():
    data = generate_frame()
    summary = ds.Summary(len(data), COLUMNS, data.corr(), data.mean(), data.std())
    assert ds.learn(summary).to_network() == ds.learn(data).to_network()


@pytest.mark.parametrize(
    ("is_gaussian", "message"), [(False, "does not declare Gaussian"), (True, "no fitted line")]
)
def test_a_prior_with_no_gaussian_fit_is_refused(is_gaussian, message):
    class StubPrior(Prior):
        name = "plain"
        traits = Traits(gaussian_errors=is_gaussian)

        def log_evidence(self, sample, node, parents):
            return -len(parents)

    with pytest.raises(ds.InputError, match=message):
        ds.learn(generate_frame(n=20), StubPrior).to_network()


def test_a_transformed_variable_requires_its_transformed_name():
    rows = ds.simulate("a -> b", n=200, weights=1)
    network = ds.learn(ds.read(rows.assign(a=np.exp(rows["a"])), log="a")).to_network()
    assert set(network.nodes()) == {"log(a)", "b"}
    predicted = network.predict(rows[["a"]].rename(columns={"a": "log(a)"}))
    assert np.corrcoef(predicted["b"], rows["b"])[0, 1] > 0.5
    with pytest.raises(ds.InputError, match=r"log\(a\)"):
        network.predict(rows[["a"]])
