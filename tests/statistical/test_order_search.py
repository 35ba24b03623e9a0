"""The accuracy of order search on simulated data."""

import numpy as np

import dagscore as ds
from dagscore.graphs.distance import compute_shd
from dagscore.graphs.equivalence import compute_cpdag


def test_order_search_finds_the_optimum_in_95_percent_of_cases():
    found = []
    for seed in range(108):
        p, degree, n = (9, 12, 15)[seed % 3], (2, 4, 6)[seed // 3 % 3], (100, 1000)[seed // 9 % 2]
        data = ds.simulate(variables=p, degree=degree, n=n, seed=seed)
        best, searched = (ds.learn(data, method=method).log_score for method in ("exact", "order"))
        assert searched < best + 1e-6
        found.append(searched > best - 1e-6)
    assert np.mean(found) >= 0.95


def test_order_search_recovers_a_large_graph():
    model = ds.random_model(variables=100, degree=4, seed=1)
    result = ds.learn(model.sample(5000, 1))
    assert compute_shd(result.cpdag_edges, compute_cpdag(model.parents)) <= 8
