"""Incomplete rows are used at their effective sample size."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

import dagscore as ds
from common import GAUSSIAN_PRIORS, generate_correlated_frame
from dagscore.data import statistics
from dagscore.data.dataset import DatasetBuilder, build_dataset
from dagscore.data.em import ObservedData, estimate_moments
from dagscore.data.missing import build_incomplete_sample


def mask_values(frame, fraction, seed=0):
    return frame.mask(np.random.default_rng([seed, 1]).random(frame.shape) < fraction)


def compute_log_bayes_factor(data, first, second, prior=None):
    evidence = ds.compare(data, {"first": first, "second": second}, prior).table.log_evidence
    return evidence["first"] - evidence["second"]


def simulate_chain(n, seed=0):
    x, m, y = np.random.default_rng(seed).normal(size=(3, n)).cumsum(axis=0)
    return pd.DataFrame({"x": x, "m": m, "y": y})


def test_em_maximizes_the_observed_likelihood(monkeypatch):
    monkeypatch.setattr("dagscore.data.em.TOLERANCE", 1e-5)
    values = mask_values(generate_correlated_frame(n=80, p=3), 0.25).dropna(how="all").to_numpy()
    is_observed = ~np.isnan(values)

    def unpack_parameters(vector):
        factor = np.zeros((3, 3))
        factor[np.tril_indices(3)] = vector[3:]
        return vector[:3], factor @ factor.T

    def compute_loss(vector):
        means, covariance = unpack_parameters(vector)
        return -sum(
            stats.multivariate_normal(means[pattern], covariance[np.ix_(pattern, pattern)])
            .logpdf(values[(is_observed == pattern).all(axis=1)][:, pattern])
            .sum()
            for pattern in np.unique(is_observed, axis=0)
        )

    start = np.r_[np.nanmean(values, 0), np.diag(np.nanstd(values, 0))[np.tril_indices(3)]]
    means, covariance = unpack_parameters(optimize.minimize(compute_loss, start).x)
    moments, converged = estimate_moments(
        ObservedData(None, np.c_[np.ones(len(values)), values]), ridge=0
    )
    assert converged
    np.testing.assert_allclose(moments.means, means, rtol=1e-4)
    np.testing.assert_allclose(moments.scatter / moments.n, covariance, rtol=1e-4)


def test_row_compression_preserves_the_estimate(monkeypatch):
    frame = mask_values(generate_correlated_frame(n=3000), 0.2) + 1e6
    expected = build_dataset(frame).samples[0]
    monkeypatch.setattr(statistics, "MIN_VALUES_TO_COMPRESS", 500)
    monkeypatch.setattr("dagscore.data.dataset.MAX_STORED_CELLS", 3000)
    builder = DatasetBuilder()
    for batch in ds.read(frame).batches(200):
        builder.add_batch(batch)
    actual = builder.build_dataset().samples[0]
    assert actual.n == expected.n
    np.testing.assert_allclose(actual.correlation, expected.correlation, atol=1e-7)


@pytest.mark.parametrize("fraction", [0.1, 0.5, 0.9])
def test_evidence_matches_the_jointly_observed_rows(fraction):
    frame = simulate_chain(2000)[["x", "y"]]
    frame["y"] = mask_values(frame.y, fraction)
    used, dropped = (
        compute_log_bayes_factor(data, "x -> y", "x; y") for data in (frame, frame.dropna())
    )
    assert used == pytest.approx(dropped, rel=0.15)


@pytest.mark.parametrize("prior", ["bge", "fractional", "bic"])
def test_score_equivalence_holds_under_penalties(prior):
    noise = np.random.default_rng(8).normal(size=(2, 2000))
    frame = mask_values(simulate_chain(2000), 0.05).assign(u=noise[0], v=noise[1])
    frame.loc[400:, "u"] = frame.loc[100:, "v"] = np.nan
    score = ds.Score(frame, prior)
    assert build_dataset(frame).samples[0].penalties is not None
    totals = [
        sum(score.local_score(node, order[:i]) for i, node in enumerate(order))
        for order in (list("xuvmy"), list("ymvux"), list("vyxmu"))
    ]
    np.testing.assert_allclose(totals, totals[0], rtol=0, atol=1e-6)


@given(st.integers(0, 1000), st.permutations("abcd"))
def test_evidence_is_invariant_to_units_origin_and_order(seed, order):
    frame = mask_values(generate_correlated_frame(n=100, seed=seed), 0.2, seed)
    changed = frame.assign(a=frame.a + 1e9, b=frame.b * 1e-6)[order][::-1]
    graphs = ("a -> b -> c -> d", "a -> c; b -> c; a -> d")
    expected = compute_log_bayes_factor(frame, *graphs)
    assert compute_log_bayes_factor(changed, *graphs) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("fraction", [0, 0.1])
def test_sparse_column_does_not_change_other_evidence(fraction):
    frame = mask_values(simulate_chain(1000), fraction)
    noise = np.random.default_rng(5).normal(size=1000)
    extended = frame.assign(rare=(frame.y + noise).where(frame.index < 50))
    expected = compute_log_bayes_factor(frame, "x -> m -> y", "x -> m; y")
    actual = compute_log_bayes_factor(extended, "x -> m -> y -> rare", "x -> m; y -> rare")
    assert actual == pytest.approx(expected, rel=0.05)
    assert "few rows: 'rare'" in " ".join(build_dataset(extended).notes)


@pytest.mark.parametrize("fraction", [0.05, 0.4, 0.7, 0.95])
@pytest.mark.parametrize("seed", range(3))
def test_incomplete_mediator_gives_no_direct_edge(fraction, seed):
    frame = simulate_chain(2000, seed)
    frame["m"] = mask_values(frame.m, fraction, seed)
    assert compute_log_bayes_factor(frame, "x -> m -> y", "x -> m -> y; x -> y") > 0


@pytest.mark.parametrize("prior", GAUSSIAN_PRIORS)
def test_true_graph_wins_when_values_are_missing_at_random(prior):
    x, z, noise = np.random.default_rng(3).normal(size=(3, 1000))
    frame = pd.DataFrame({"x": x, "z": z, "y": np.where(x + z > 0.4, np.nan, x + z + noise)})
    graphs = ("x -> y; z -> y", "x -> y; z -> y; x -> z")
    assert compute_log_bayes_factor(frame, *graphs, prior) > 1
    assert compute_log_bayes_factor(frame.dropna(), *graphs, prior) < -10


@pytest.mark.parametrize("prior", GAUSSIAN_PRIORS)
def test_wide_or_nearly_deterministic_data_have_finite_scores(prior):
    deterministic = simulate_chain(300).assign(y=lambda frame: frame.x + frame.m + 1e-5 * frame.y)
    wide = generate_correlated_frame(n=15, p=26).rename(columns={"a": "unused"})
    for frame in (deterministic, wide, mask_values(deterministic, 0.1), mask_values(wide, 0.05)):
        score = ds.Score(frame, prior)
        assert np.isfinite(score.local_score("y", ["x", "m"]))


def test_notes_report_row_and_missing_value_counts():
    frame = simulate_chain(100)
    frame.loc[:9, "x"] = frame.loc[5:19, "y"] = frame.loc[99] = np.nan
    gaussian, by_rows = build_dataset(frame), build_dataset(frame, needs_rows=True)
    assert (gaussian.n, by_rows.n) == (99, 79)
    assert 70 < gaussian.samples[0].n <= 79
    notes = " ".join(gaussian.notes)
    for part in ("any variable: 1.", "All 99 rows", "15 in 'y', 10 in 'x'", "approximate"):
        assert part in notes
    assert "only complete rows: 79 of 99" in by_rows.notes[-1]
    np.testing.assert_array_equal(by_rows.samples[0].rows, frame.dropna())
    assert build_dataset(frame, ["m"], needs_rows=True).n == 99


def test_too_few_observed_values_are_rejected():
    frame = simulate_chain(100)
    frame.loc[:49, "x"] = frame.loc[50:, "y"] = np.nan
    with pytest.raises(ds.InputError, match="have both 'x' and 'y'"):
        build_dataset(frame)
    with pytest.raises(ds.InputError, match="needs complete rows, and there are 0"):
        build_dataset(frame, needs_rows=True)
    frame.loc[:97, "x"] = np.nan
    with pytest.raises(ds.InputError, match="have a value of 'x'"):
        build_dataset(frame)


def test_em_recovers_a_sparse_column_with_a_small_residual_variance():
    x, noise = np.random.default_rng(0).normal(size=(2, 100_000))
    frame = pd.DataFrame({"x": x, "y": (x + 1e-2 * noise)[:40].tolist() + [np.nan] * 99_960})
    sample = build_dataset(frame).samples[0]
    residual_sd = sample.sds[1] * np.sqrt(1 - sample.correlation[0, 1] ** 2)
    # With nested patterns, the maximum likelihood regression is that of the complete rows.
    residuals = frame.y[:40] - np.polyval(np.polyfit(x[:40], frame.y[:40], 1), x[:40])
    assert residual_sd == pytest.approx(residuals.std(ddof=0), rel=0.05)


def test_embedded_blocks_may_hold_constant_and_duplicate_columns():
    values = mask_values(simulate_chain(500), 0.1).dropna(how="all").to_numpy()
    embedded = np.c_[values[:, [0, 0, 1]], 0 * values[:, 1] + 1, values[:, 2]]
    plain, blocks = (
        build_incomplete_sample(tuple("xmy"), ObservedData(None, np.c_[np.ones(len(x)), x]), ends)
        for x, ends in ((values, None), (embedded, np.array([0, 2, 4, 5])))
    )
    assert blocks[1] == plain[1]
    correlation = blocks[0].correlation
    np.testing.assert_allclose(correlation[::2, ::2], plain[0].correlation, atol=1e-3)
    assert correlation[0, 1] == pytest.approx(1, abs=1e-4)
    np.testing.assert_array_equal(correlation[3], np.eye(5)[3])
