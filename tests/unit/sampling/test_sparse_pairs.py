"""Edge probabilities beside columns that few rows observe."""

import numpy as np
import pandas as pd
import pytest

import dagscore as ds


def simulate_chain(seed, observed_count):
    """Return a -> b -> c with b observed on its first rows, and a complete pair x -> y."""
    noise = np.random.default_rng(seed).normal(size=(1000, 5))
    columns = np.hstack([noise[:, :3].cumsum(axis=1), noise[:, 3:].cumsum(axis=1)])
    frame = pd.DataFrame(columns, columns=list("abcxy"))
    frame.loc[observed_count:, "b"] = np.nan
    return frame


@pytest.mark.parametrize(("observed_count", "max_errors"), [(10, 2), (30, 1), (100, 1)])
def test_a_sparse_mediator_gives_no_confident_direct_edge(observed_count, max_errors):
    frames = [simulate_chain(seed, observed_count) for seed in range(20)]
    results = [ds.posterior(frame, "linear", draws=500).adjacency for frame in frames]
    assert sum(adjacency.loc["a", "c"] > 0.95 for adjacency in results) <= max_errors
    assert min(adjacency.loc["x", "y"] for adjacency in results) > 0.8


@pytest.mark.parametrize("method", ["exact", "mcmc"])
def test_each_sparse_column_is_about_as_certain_as_its_own_rows(method):
    complete = pd.DataFrame(np.random.default_rng(1).normal(size=(2000, 6))).add_prefix("v")
    complete["v4"] += 0.45 * complete["v0"]
    complete["v5"] += 0.2 * complete["v1"]
    sizes = {"v4": 40, "v5": 300}
    frame = complete.assign(**{name: complete[name][:size] for name, size in sizes.items()})
    adjacency = ds.posterior(frame, "linear", method=method).adjacency
    for name, size in sizes.items():
        expected = ds.posterior(complete[:size], "linear").adjacency
        assert np.allclose(adjacency[name][:4], expected[name][:4], atol=0.15)
