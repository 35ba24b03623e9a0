import numpy as np
import pytest
import yaml

import dagscore as ds
from common import generate_correlated_frame, load_reference_table
from dagscore.experiments.document import Document
from dagscore.experiments.experiment import check_experiment
from dagscore.experiments.monte_carlo import estimate_mean, estimate_quantile
from studies import EXAMPLES, NESTED_GRAPHS, build_settings


def test_the_hypertension_example_stops_for_the_true_null(tmp_path):
    results = ds.run(EXAMPLES / "hypertension.yaml", tmp_path)
    conjugate, moment = (each["facts"] for each in results.content["analyses"])
    assert conjugate["decision"] == moment["decision"] == "null"
    assert moment["n"] < conjugate["n"]
    assert results.settings[1]["prior"]["base"]["study"]["n"] == 98
    assert ds.load(tmp_path / "results.json").to_dict() == results.to_dict()
    assert not list(tmp_path.glob(".*"))


def test_the_learning_curves_agree_with_the_reference(tmp_path):
    content = yaml.safe_load((EXAMPLES / "learning-curves.yaml").read_text())
    sizes = [100, 500, 2000, 10000]
    overrides = {"curve": sizes, "max_n": 20, "replicates": 60}
    curve = ds.run(content | overrides, tmp_path, workers=1).tables()["curve"]
    merged = curve.merge(
        load_reference_table("learning_curves.csv"), on=["age_effect", "n", "prior"]
    )
    assert len(merged) == 16
    margin = 3 * merged["sd_p_null"] * np.sqrt(1 / 60 + 1 / 2000) + 1e-3
    assert ((merged["probability"] - merged["mean_p_null"]).abs() < margin).all()


def test_a_design_study_summarizes_its_replicates(tmp_path):
    settings = build_settings(
        "monitor",
        simulate={"graph": NESTED_GRAPHS["direct"], "study": generate_correlated_frame(n=40)},
        graphs=NESTED_GRAPHS,
        max_n=100,
        chance=0.5,
        replicates=40,
    )
    results = ds.run(settings, tmp_path, workers=1)
    runs, (summary,) = results.replicates, results.tables()["summary"].to_dict("records")
    assert summary["right"] == (runs["decision"] == "direct").mean()
    assert summary["wrong"] == (runs["decision"] == "null").mean()
    assert summary["undecided"] == runs["decision"].isna().mean()
    sizes = runs["n_at_stop"].where(runs["decision"].notna(), np.inf)
    assert summary["n_needed"] == sizes.sort_values().iloc[19]
    assert results.tables()["stopping"]["decided"].iloc[-1] == pytest.approx(
        1 - summary["undecided"]
    )


def test_a_search_study_measures_recovery(tmp_path):
    grid = {"simulate.n": [10, 300, 10_000]}
    simulate = {"graph": "a -> c <- b; c -> d", "weights": 0.4}
    summary = ds.run(
        build_settings("learn", simulate=simulate, grid=grid, replicates=8), tmp_path, workers=1
    )
    table = summary.tables()["summary"]
    assert table["shd"].iloc[0] > 2
    assert table[["shd", "precision", "recall", "arrow_recall"]].iloc[2].tolist() == [0, 1, 1, 1]


def test_a_posterior_study_measures_calibration(tmp_path):
    settings = build_settings(
        "posterior", simulate={"variables": 4, "n": 200}, draws=50, replicates=10
    )
    (cell,) = check_experiment(Document(settings)).cells
    table = ds.run(settings, tmp_path, workers=1).tables()["calibration"]
    assert table["edges"].sum() == 10 * 4 * 3
    models = [cell.generate_inputs(replicate)[1] for replicate in range(10)]
    true_edges = sum(model.dag.number_of_edges() for model in models)
    assert (table["edges"] * table["present"]).sum() == pytest.approx(true_edges)
    assert table["probability"].is_monotonic_increasing


def test_a_direction_study_counts_arrows(tmp_path):
    simulate = {"graph": "a -> b", "errors": "skewed", "weights": 1, "n": 300}
    prior = {"name": "dp", "forms": ["linear"]}
    settings = build_settings(
        "direction", simulate=simulate, x="b", y="a", prior=prior, replicates=3
    )
    results = ds.run(settings, tmp_path, workers=1)
    assert results.replicates["arrow"].tolist() == ["a -> b"] * 3
    assert results.tables()["summary"][["right", "wrong"]].iloc[0].tolist() == [1, 0]


def test_monte_carlo_errors_match_the_spread_over_seeds():
    samples = np.random.default_rng(0).exponential(size=(400, 200))
    for estimate in (
        estimate_mean,
        lambda x: estimate_mean(x < 1),
        lambda x: estimate_quantile(x, 0.8),
    ):
        estimates, errors = np.array([estimate(each) for each in samples]).T
        assert errors.mean() == pytest.approx(estimates.std(), rel=0.15)


@pytest.mark.parametrize(("slope", "is_small"), [(0.03, True), (0.55, False)])
def test_a_design_study_separates_stops_that_omit_an_effect_below_min_effect(
    tmp_path, slope, is_small
):
    equations = {"a": {}, "b": {"slopes": {"a": 1}}, "c": {"slopes": {"a": slope, "b": 1}}}
    # The partial correlation is 0.02 or 0.36. These thresholds stop for the null by chance too.
    options = {"min_effect": 0.35, "thresholds": [0.3, 0.55], "batch": 10, "max_n": 60}
    settings = build_settings(
        "monitor", simulate={"equations": equations}, graphs=NESTED_GRAPHS, replicates=20, **options
    )
    results = ds.run(settings | {"prior": "linear"}, tmp_path, workers=1)
    (summary,) = results.tables()["summary"].to_dict("records")
    assert summary["wrong"] > 0
    assert summary["wrong_below_min_effect"] == summary["wrong"] * is_small
    assert ("below min_effect" in results.verdict) == is_small
