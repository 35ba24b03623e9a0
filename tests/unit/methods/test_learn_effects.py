"""Trends, strengths and curves of learned edges, and networks of categorical variables."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import signal, stats
from scipy.special import expit

import dagscore as ds


def learn_family(prior, **columns):
    """Learn with every other column required as a parent of `y`."""
    required = [(name, "y") for name in columns if name != "y"]
    data = pd.DataFrame(columns)
    return ds.learn(data, prior, knowledge={"required": required}, order=list(data))


def get_curve(result, parent):
    return result.compute_effect_curve((result.names.index(parent), result.names.index("y")))


def test_linear_strength_is_the_partial_correlation_also_from_a_summary():
    data = ds.simulate("a -> y; b -> y; a -> b", seed=3)[["a", "b", "y"]] * [1e3, 1, 1e-3]
    residuals = [data[v] - np.polyval(np.polyfit(data["b"], data[v], 1), data["b"]) for v in "ay"]
    expected = stats.pearsonr(*residuals).statistic
    summary = ds.Summary(len(data), list(data), data.corr(), data.mean(), data.std())
    for source in (data, summary):
        result = ds.learn(source, "linear", order=list(data))
        edge = result.edges.set_index(["parent", "child"]).loc["a", "y"]
        assert edge["strength_low"] < edge["strength"] == pytest.approx(abs(expected))
        assert edge["trend"] == ("positive" if expected > 0 else "negative")
        curve = get_curve(result, "a")
        assert np.polyfit(curve.points, curve.bands[None][0], 1)[0] == pytest.approx(
            edge["coefficient"]
        )


@pytest.mark.parametrize(
    ("function", "trend"),
    [
        (np.tanh, "positive"),
        (lambda x: -np.maximum(x, 0), "negative"),
        (np.abs, "U-shaped"),
        (lambda x: -x * x, "inverted U"),
        (lambda x: np.sin(2.5 * x), "non-monotonic"),
    ],
)
def test_trend_names_the_shape_and_the_curve_follows_it(function, trend):
    x, other, noise = np.random.default_rng(0).normal(size=(3, 1500))
    result = learn_family(
        "basis", x=50 + 10 * x, z=other, y=100 * (function(x) + other + noise / 2)
    )
    assert result.edges.set_index("parent").loc["x", "trend"] == trend
    curve = get_curve(result, "x")
    expected = 100 * (function((curve.points - 50) / 10) + other.mean())
    np.testing.assert_allclose(curve.bands[None][0], expected, atol=22)


def test_risks_stay_between_0_and_1_and_their_intervals_cover():
    covered = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=400)
        curve = get_curve(
            learn_family("linear", x=x, y=1.0 * (rng.random(400) < expit(2 * x - 2))), "x"
        )
        _, low, high = curve.bands[1]
        assert low.min() >= 0 and high.max() <= 1
        covered.append((low < expit(2 * curve.points - 2)) & (expit(2 * curve.points - 2) < high))
    assert np.mean(covered) > 0.88


def test_group_means_have_the_labels_and_skip_missing_values():
    rng = np.random.default_rng(0)
    region = rng.choice(["$east^$", "north", "west"], 900)
    y = pd.Series(5.0 * (region == "north") + rng.normal(size=900)).mask(rng.random(900) < 0.2)
    result = learn_family("basis", region=region, y=y)
    curve = get_curve(result, "region")
    assert curve.parent.levels == ("$east^$", "north", "west")
    np.testing.assert_allclose(curve.bands[None][0], y.groupby(region).mean())
    assert result.edges["trend"].tolist() == ["by level"] and "coefficient" not in result.edges
    result.plot("effects").savefig(io.BytesIO())
    pyplot.close("all")


def test_exclusive_or_is_strong_without_a_main_effect():
    a, b, flip = np.random.default_rng(0).random((3, 2000)) < [[0.5], [0.5], [0.05]]
    edges = learn_family("bdeu", a=a, b=b, y=a ^ b ^ flip).edges
    assert set(edges["trend"]) == {"no main effect"}
    np.testing.assert_allclose(edges["strength"], 0.9, atol=0.03)


def test_result_gives_the_types_and_the_reason_for_the_prior():
    result = ds.learn(ds.simulate("a -> b", types={"a": "nominal"}), "auto")
    assert result.types == {"a": "nominal", "b": "continuous"}
    assert "was chosen because" in repr(result)


@pytest.mark.parametrize("prior", ["bdeu", "bic", "discrete"])
def test_discrete_network_has_the_labels_and_the_frequencies(prior):
    from pgmpy.inference import VariableElimination
    from pgmpy.readwrite import BIFReader, BIFWriter

    types = {"a": "binary", "b": "nominal", "c": ["low", "mid", "high"], "d": "ordinal"}
    data = ds.simulate("a -> c; b -> c; d", types=types, weights=0.6, n=20_000)
    network = ds.learn(data, prior).to_network()
    assert network.check_model() and set(network.edges) == {("a", "c"), ("b", "c")}
    assert network.states["c"] == ["low", "mid", "high"] and network.states["d"] == [1, 2, 3, 4, 5]
    expected = data.query("a == 'yes' and b == 'c'")["c"].value_counts(True, sort=False)
    for each in (network, BIFReader(string=str(BIFWriter(network))).get_model()):
        answer = VariableElimination(each).query(["c"], {"a": "yes", "b": "c"})
        np.testing.assert_allclose(answer.values, expected, atol=0.01)
    assert list(ds.simulate(network, n=5)["c"].cat.categories) == ["low", "mid", "high"]


def test_linear_network_of_a_risk_is_refused_unless_declared_continuous():
    data = ds.simulate("age -> death", types={"death": "binary"}, weights=1)
    data["death"] = data["death"].cat.codes
    for prior in ("linear", "basis"):
        with pytest.raises(ds.InputError, match=r"'death'.*negative risks"):
            ds.learn(data, prior).to_network()
    for options in ({"types": {"death": "continuous"}}, {"exogenous": "death"}):
        assert len(ds.learn(ds.read(data, **options), "linear").to_network().edges) == 1


def test_network_of_curved_effects_is_refused():
    with pytest.raises(ds.InputError, match="prior='linear' for a linear approximation"):
        ds.learn(ds.simulate("a -> b", form="cubic"), "basis").to_network()


@pytest.mark.parametrize(("sign", "trend"), [(1, "positive"), (-1, "negative")])
def test_group_level_edges_have_the_trend_of_the_group_means(sign, trend):
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(120), 8)
    budget, is_private = rng.normal(size=120)[group], (rng.random(120) < 0.5)[group]
    y = sign * (budget + 2 * is_private) + rng.normal(size=len(group))
    columns = {"budget": budget, "sector": np.where(is_private, "yes", "no"), "y": y}
    data = ds.read(pd.DataFrame(columns).assign(school=group), group="school")
    result = ds.learn(data, order=list(columns), bootstrap_count=0)
    assert result.edges["trend"].tolist() == [trend, trend]
    # The residuals within groups would give a flat curve.
    assert get_curve(result, "budget") is None


def test_persistent_binary_parent_of_a_series_has_a_sign():
    rng = np.random.default_rng(0)
    is_on = np.cumsum(rng.random(600) < 0.015) % 2
    y = signal.lfilter([1], [1, -0.7], rng.normal(size=600) - 4 * is_on)
    frame = pd.DataFrame({"law": np.where(is_on, "on", "off"), "y": y, "month": range(600)})
    result = ds.learn(ds.read(frame, time="month"), order=["law", "y"], bootstrap_count=0)
    assert result.edges["trend"].tolist() == ["negative"]
    assert "Lagged edges:\nparent" in str(result)


def test_printed_signs_name_the_level_of_a_binary_variable():
    rng = np.random.default_rng(0)
    sex = rng.choice(["male", "female"], 300)
    result = learn_family(None, sex=sex, y=rng.normal(-2.0 * (sex == "male")))
    row = result.get_main_table().iloc[0]
    assert (row["edge"], row["trend"]) == ("sex=male -> y", "negative")
    assert max(map(len, str(result).splitlines())) <= 100
    figure = result.plot()
    assert "Signs are for sex=male." in figure.get_supxlabel()
    pyplot.close(figure)
