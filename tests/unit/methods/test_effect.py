"""`estimate_effect`: known effects, invariances, each kind of graph, and invalid input."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from matplotlib import pyplot
from scipy.special import expit

import dagscore as ds
from dagscore.effects.estimator import estimate_adjusted_effect
from dagscore.effects.observations import read_observations

GRAPH = "x <- z -> y; x -> y"
TIERS = {"tiers": [["z"], ["x"], ["y"]]}


def generate_table(n=1000, seed=0):
    z, x_noise, y_noise = np.random.default_rng(seed).normal(size=(3, n))
    return pd.DataFrame({"z": z, "x": z + x_noise, "y": 2 * (z + x_noise) + 3 * z + y_noise})


def estimate_effect(data, graph=GRAPH, **options):
    return ds.estimate_effect(data, graph, "x", "y", **options)


def assert_close(effect, expected, max_se):
    assert abs(effect.estimate - expected) < 3.5 * effect.se < 3.5 * max_se
    assert effect.low < effect.estimate < effect.high


def test_the_total_effect_includes_mediated_paths_and_follows_the_units():
    data = generate_table()
    data["w"] = data.y + data.x + np.random.default_rng(1).normal(size=1000)
    graph = f"{GRAPH}; y -> w <- x"
    effect = ds.estimate_effect(data, graph, "x", "w")
    assert effect.adjustment_set == {"z"}
    assert_close(effect, 3, 0.06)
    scaled = ds.estimate_effect(data * [1e-7, 1e6, 1, 1e-3] + [0, 1e9, 0, 0], graph, "x", "w")
    assert (scaled.low, scaled.high) == pytest.approx(
        (effect.low / 1e9, effect.high / 1e9), 1e-6, 0
    )


def test_text_levels_give_contrasts_and_risk_differences():
    rng = np.random.default_rng(2)
    z = rng.normal(size=4000)
    codes, shifts = np.digitize(z + rng.logistic(size=4000), [-1, 1]), np.array([0, 1, -1])
    y = np.where(rng.random(4000) < expit(shifts[codes] + z), "yes", "no")
    effect = estimate_effect(pd.DataFrame({"z": z, "x": np.array(list("abc"))[codes], "y": y}))
    table = effect.table
    assert list(table.contrast) == ["P(y = yes), b vs a", "P(y = yes), c vs a"]
    expected = [np.mean(expit(shift + z) - expit(z)) for shift in shifts[1:]]
    assert (np.abs(table.estimate - expected) < 3.5 * table.se).all()
    assert "risk difference" in effect.verdict
    assert effect.estimate == table.estimate[0]


def test_a_numeric_scale_gives_a_slope_and_contrasts():
    data = generate_table()
    data["x"] = np.digitize(data.x, [-1, 1])
    table = estimate_effect(data).table
    assert list(table.contrast) == ["per unit", "1 vs 0", "2 vs 0"]


def test_an_arm_without_events_has_a_wide_interval_and_a_single_row_has_none():
    x = np.repeat(["a", "b", "c"], [500, 20, 1])
    y = np.r_[np.arange(500) % 20 == 0, np.zeros(21)]
    effect = estimate_effect(pd.DataFrame({"x": x, "y": y}), "x -> y")
    assert effect.estimate == pytest.approx(-0.05, abs=0.002)
    assert effect.high > 0
    assert np.isnan(effect.table.estimate[1])
    json.dumps(effect.to_dict(), allow_nan=False)


@pytest.mark.parametrize("options", [{}, {"rank_normal": ["x"]}])
def test_frequency_weights_equal_repeated_rows(options):
    data = generate_table(200).assign(count=np.arange(200) % 4)
    data.loc[(data.y > 1) & (data.index % 3 == 0), "z"] = np.nan
    weighted = estimate_effect(ds.read(data, weights="count", **options))
    rows = data.loc[data.index.repeat(data["count"])].reset_index(drop=True)
    repeated = estimate_effect(ds.read(rows, group=False, time=False, **options))
    pd.testing.assert_frame_equal(weighted.table, repeated.table, rtol=1e-4)


def test_missingness_that_depends_on_the_outcome_is_corrected():
    rng = np.random.default_rng(3)
    z, x = rng.normal(size=20_000), rng.integers(2, size=20_000)
    y = x + rng.normal(size=20_000)
    data = pd.DataFrame(
        {"z": np.where(rng.random(20_000) < expit(y - 1), np.nan, z), "x": x, "y": y}
    )
    assert estimate_effect(data.dropna()).high < 0.92
    assert_close(estimate_effect(data), 1, 0.03)


def test_a_gross_outlier_is_treated_as_missing():
    data = generate_table()
    data.loc[0, "x"] = 9999
    assert_close(estimate_effect(data), 2, 0.04)


def test_a_long_table_is_sampled(monkeypatch):
    monkeypatch.setattr("dagscore.effects.observations.MAX_ROWS", 500)
    effect = estimate_effect(generate_table(3000).sort_values("y"))
    assert 350 < effect.n <= 500
    assert_close(effect, 2, 0.06)
    assert any("random sample" in note for note in effect.notes)


def test_interventions_on_the_outcome_are_dropped_and_on_the_exposure_identify():
    observed, randomized, clamped = (generate_table(seed=seed) for seed in range(3))
    randomized["x"] = generate_table(seed=3).z
    randomized["y"] = 2 * randomized.x + 3 * randomized.z + observed.z
    clamped["y"] = randomized.z
    parts = [observed.assign(set="none"), randomized.assign(set="x"), clamped.assign(set="y")]
    table = ds.read(pd.concat(parts, ignore_index=True), interventions="set")
    assert_close(effect := estimate_effect(table), 2, 0.03)
    assert effect.table.n[0] == 2000
    assert_close(effect := estimate_effect(table, "dag { x -> y x <-> y }"), 2, 0.12)
    assert effect.table.n[0] == 1000


def test_clustered_errors_reflect_the_number_of_clusters():
    rng, clusters = np.random.default_rng(4), np.repeat(np.arange(30), 20)
    x, y = rng.normal(size=(2, 30))
    frame = pd.DataFrame({"x": x[clusters] > 0, "y": y[clusters] + rng.normal(size=600) / 5})
    data = replace(read_observations(ds.read(frame), ["x", "y"], 0), clusters=clusters)
    [estimate] = estimate_adjusted_effect(data, 0, 1, []).estimates
    means = frame.groupby(clusters).mean()
    expected = sm.OLS(means.y, sm.add_constant(means.x)).fit(cov_type="HC2")
    assert estimate[:2] == pytest.approx((expected.params["x"], expected.bse["x"]))


def test_a_summary_gives_least_squares():
    data = generate_table(60)
    summary = ds.Summary(
        n=60, names=list(data), correlation=data.corr(), means=data.mean(), sds=data.std()
    )
    expected = sm.OLS(data.y, sm.add_constant(data[["x", "z"]])).fit().conf_int(0.1).loc["x"]
    effect = estimate_effect(summary, level=0.9)
    assert [effect.low, effect.high] == pytest.approx(list(expected))


def test_a_pdag_gives_each_possible_effect():
    effect = estimate_effect(generate_table(), "x -- z -- y -- x")
    assert sorted(effect.table.estimate) == pytest.approx([0, 2, 3.5], abs=0.25)
    assert np.isnan(effect.estimate)
    assert effect.adjustment_set is None
    assert (effect.low, effect.high) == (0, effect.table.high.max())
    assert effect.verdict.startswith("Cannot tell")


@pytest.mark.parametrize("method", ["learn", "posterior"])
def test_a_result_or_a_method_name_serves_as_the_graph(method):
    data = generate_table()
    expected = estimate_effect(data)
    result = getattr(ds, method)(data, "bge", knowledge=TIERS)
    for effect in (
        estimate_effect(data, result),
        estimate_effect(data, method, prior="bge", knowledge=TIERS),
    ):
        assert effect.adjustment_set == {"z"}
        assert (effect.low, effect.high) == pytest.approx((expected.low, expected.high), abs=0.005)


def test_a_learned_graph_does_not_adjust_for_a_later_tier():
    data = generate_table()
    data["m"] = generate_table(seed=5).z
    data["y"] += data.m
    learned = ds.learn(data, "linear", knowledge={"tiers": [["z"], ["x"], ["m"], ["y"]]})
    assert list(learned.dag.predecessors("m")) == []
    assert estimate_effect(data, learned).adjustment_set == {"z"}


def test_an_unmeasured_variable_is_replaced_by_another_set():
    effect = estimate_effect(generate_table(), "x <- z -> u -> y; x -> y")
    assert effect.adjustment_set == {"z"}
    assert any("unmeasured: 'u'" in note for note in effect.notes)


def test_the_effect_on_an_ancestor_is_zero():
    effect = ds.estimate_effect(generate_table(), GRAPH, "y", "x")
    assert (effect.low, effect.estimate, effect.high) == (0, 0, 0)


def test_poor_overlap_is_reported():
    data = generate_table()
    for x, expected in ((data.z > 0, True), (data.x - data.z > 0, False)):
        assert (
            any("overlap" in note for note in estimate_effect(data.assign(x=x)).notes) == expected
        )


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"graph": "x <- u -> y; x -> y"}, "No set of measured variables.*'u'"),
        ({}, {"graph": "dag { x [latent] x -> y }"}, "'x' as latent"),
        ({}, {"graph": "x -> z -> y", "adjustment_set": ["z"]}, "does not identify"),
        ({}, {"prior": "bge"}, "`prior` applies only"),
        ({}, {"level": 95}, "level"),
        ({"x": 1.0}, {}, "'x' is constant"),
        ({"x": lambda data: 2 * data.z}, {}, "determines `exposure`"),
        ({"z": np.nan}, {}, "No set of measured variables|at least"),
    ],
)
def test_invalid_input_is_refused(changes, options, message):
    with pytest.raises(ds.InputError, match=message):
        estimate_effect(generate_table(100).assign(**changes), **options)


def test_an_experiment_reads_the_roles_from_a_dagitty_file(tmp_path):
    data = generate_table(200)
    data.assign(x=np.where(data.x > 0, "<b>", "$a$")).to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "g.dagitty").write_text("dag { x [exposure] y [outcome] z -> {x y} x -> y }")
    (tmp_path / "e.yaml").write_text(
        "format: 1\nkind: effect\ndata: data.csv\ngraph: g.dagitty\nexposure: x\n"
    )
    content = ds.run(tmp_path / "e.yaml", tmp_path / "out", workers=1).content
    expected = estimate_effect(tmp_path / "data.csv")
    assert content["analyses"][0]["facts"]["estimate"] == pytest.approx(expected.estimate)
    assert ds.read_graph(content["settings"][0]["graph"]).outcomes == {"y"}
    page = (tmp_path / "out" / "report.html").read_text()
    assert "We estimated the total effect of x on y" in page
    assert "<b>" not in page
    pyplot.close("all")
