"""False and missed edges of series with unit roots."""

import numpy as np
import pytest
from scipy.signal import lfilter

import dagscore as ds


def learn_edges(rows):
    """Return the contemporaneous edges, and the lagged edges other than own first lags."""
    result = ds.learn(rows, bootstrap_count=0, threads=1)
    lagged = result.lagged_edges.query("parent != child or lag > 1")[["parent", "child", "lag"]]
    return set(result.dag.edges), set(lagged.itertuples(index=False, name=None))


@pytest.mark.parametrize(("series_count", "row_count", "table_count"), [(6, 100, 20), (40, 80, 3)])
def test_unrelated_random_walks_get_few_lagged_edges(series_count, row_count, table_count):
    noise = np.random.default_rng(0).normal(size=(table_count, row_count, series_count))
    assert np.mean([len(learn_edges(walks)[1]) for walks in noise.cumsum(axis=1)]) <= 0.2


@pytest.mark.parametrize("seed", range(3))
def test_edges_between_integrated_series_are_kept(seed):
    noise = np.random.default_rng(seed).normal(size=(4, 300))
    walk = noise[0].cumsum()
    cointegrated = lfilter([1], [1, -0.7], noise[1] + 0.3 * np.append(0, walk[:-1]))
    follower = (noise[2] + 0.5 * np.append(0, noise[0, :-1])).cumsum()
    correlated = (noise[3] + 0.6 * noise[0]).cumsum()
    current, lagged = learn_edges(np.column_stack([walk, cointegrated, follower, correlated]))
    assert [set(edge) for edge in current] == [{0, 3}]
    assert {(0, 1, 1), (0, 2, 1), (0, 2, 2)} <= lagged


def test_lagged_differences_are_found_among_many_random_walks():
    noise = np.random.default_rng(0).normal(size=(400, 24))
    noise[1:, 1::2] += 0.5 * noise[:-1, ::2]
    expected = {(j, j + 1, lag) for j in range(0, 24, 2) for lag in (1, 2)}
    assert expected <= learn_edges(noise.cumsum(axis=0))[1]


@pytest.mark.parametrize(
    "add_dependence",
    [
        lambda noise: noise + 0.03 * np.arange(len(noise))[:, None],
        lambda noise: lfilter([1], [1, -1.2, 0.5], noise, axis=0),
        lambda noise: np.repeat(noise[:50], 4, axis=0),
    ],
    ids=["trends", "ar2", "repeated_rows"],
)
def test_direction_gives_no_arrow_between_unrelated_columns(add_dependence):
    noise = np.random.default_rng(0).exponential(size=(200, 2)) - 1
    assert ds.direction(add_dependence(noise), 0, 1).arrow is None
