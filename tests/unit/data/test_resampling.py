"""Halves of a dataset: their size, their variability, and the rows that samples share."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dagscore as ds
from dagscore.data import resampling
from dagscore.data.dataset import build_dataset
from dagscore.data.resampling import MomentResampler, RowResampler
from dagscore.scoring.problem import build_problem

CORRELATION = 0.6


def generate_frame(n, seed=0):
    covariance = [[1, CORRELATION, 0], [CORRELATION, 1, 0], [0, 0, 1]]
    rows = np.random.default_rng(seed).multivariate_normal([5, 0, 0], covariance, n)
    return pd.DataFrame(rows, columns=list("abc"))


def draw_datasets(resampler, count=400):
    return [resampler(np.random.default_rng(seed)) for seed in range(count)]


@pytest.mark.parametrize(
    "kind, n", [("rows", 600), ("rows", 50_000), ("summary", 600), ("weights", 60_000)]
)
def test_moments_vary_as_the_estimate_of_the_full_sample_does(kind, n):
    data = generate_frame(600 if kind == "weights" else n)
    if kind == "summary":
        data = ds.Summary(n, list(data), data.corr().to_numpy())
    elif kind == "weights":
        data = ds.read(data.assign(count=100), weights="count")
    dataset = build_dataset(data)
    halves = [each.samples[0] for each in draw_datasets(MomentResampler(dataset, None))]
    assert [half.n for half in halves] == pytest.approx([n / 2] * len(halves), rel=0.002)
    z = np.arctanh([half.correlation[0, 1] for half in halves])
    # Fisher's z has the variance 1 / n.
    assert z.std() == pytest.approx(n**-0.5, rel=0.15)
    assert z.mean() == pytest.approx(
        np.arctanh(dataset.samples[0].correlation[0, 1]), abs=z.std() / 4
    )


def test_missing_values_vary_at_their_effective_size():
    frame = generate_frame(1000)
    frame.loc[:399, "c"] = np.nan
    dataset = build_dataset(frame)
    halves = [each.samples[0] for each in draw_datasets(MomentResampler(dataset, None))]
    assert halves[0].n == pytest.approx(300, rel=0.05)
    assert np.std([half.correlation[0, 2] for half in halves]) == pytest.approx(600**-0.5, rel=0.25)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(6, 40), st.integers(0, 1000))
def test_a_small_table_gives_the_exact_moments_of_half_its_rows(n, seed):
    frame = generate_frame(n, seed)
    half = MomentResampler(build_dataset(frame), None)(np.random.default_rng(seed)).samples[0]
    rows = frame[np.random.default_rng(seed).permutation(n) < n // 2]
    assert half.n == len(rows)
    np.testing.assert_allclose(half.correlation, rows.corr(), atol=1e-10)
    np.testing.assert_allclose([half.means, half.sds], [rows.mean(), rows.std()], atol=1e-10)


def test_a_wishart_draw_is_independent_of_the_column_order():
    correlation = generate_frame(50).corr()
    forward, backward = (
        MomentResampler(build_dataset(ds.Summary(50, list(matrix), matrix.to_numpy())), None)(
            np.random.default_rng(0)
        )
        for matrix in (correlation, correlation.iloc[::-1, ::-1])
    )
    expected = backward.samples[0].correlation[::-1, ::-1]
    np.testing.assert_allclose(forward.samples[0].correlation, expected, atol=1e-12)


def read_experiment():
    frame = generate_frame(400).assign(arm=np.repeat(["control", "clamp"], [360, 40]))
    return ds.read(frame, interventions="arm", targets={"clamp": "c"})


def test_samples_of_moments_share_their_rows():
    datasets = draw_datasets(MomentResampler(build_dataset(read_experiment()), None), 100)
    correlations = [[sample.correlation[0, 1] for sample in each.samples] for each in datasets]
    assert np.corrcoef(np.transpose(correlations))[0, 1] > 0.85


def test_samples_of_rows_share_their_rows():
    dataset = build_dataset(read_experiment(), needs_rows=True)
    half = RowResampler(dataset)(np.random.default_rng(0))
    everything, observational = (half.samples[half.sample_indices[v]].rows[:, 0] for v in (0, 2))
    assert len(set(everything)) == len(everything) == pytest.approx(200, abs=30)
    assert set(observational) == set(everything) & set(generate_frame(400)["a"][:360])


def test_weighted_rows_are_thinned_one_count_at_a_time():
    frame = pd.DataFrame({"a": list("xxyy"), "b": list("uvuv"), "count": [4000, 100, 100, 4000]})
    dataset = build_problem(ds.read(frame, weights="count"), "bdeu").dataset
    halves = [each.samples[0] for each in draw_datasets(RowResampler(dataset), 200)]
    weights = np.array([half.weights for half in halves])
    assert [half.n for half in halves] == weights.sum(axis=1).tolist()
    np.testing.assert_allclose(weights.mean(axis=0), frame["count"] / 2, rtol=0.03)
    np.testing.assert_allclose(weights.std(axis=0), np.sqrt(frame["count"] / 4), rtol=0.2)


def test_a_tall_table_of_rows_gives_a_bounded_fraction(monkeypatch):
    monkeypatch.setattr(resampling, "MAX_ROWS", 100)
    resampler = RowResampler(build_dataset(generate_frame(1000), needs_rows=True))
    assert resampler.fraction == 0.1
    assert resampler(np.random.default_rng(0)).samples[0].n == pytest.approx(100, abs=30)
