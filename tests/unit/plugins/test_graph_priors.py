import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import dagscore as ds
from dagscore_plugins.graph_priors import Multiplicity


@given(st.integers(1, 300))
def test_multiplicity_weights_are_reciprocal_binomial_coefficients(p):
    expected = [-math.log(math.comb(p - 1 + k, k)) for k in range(p)]
    np.testing.assert_allclose(
        Multiplicity().weights(tuple(range(p))).by_count, expected, atol=1e-9
    )


def test_multiplicity_keeps_parent_counts_small_on_few_rows():
    for seed in range(10):
        data = ds.simulate(variables=11, degree=2, n=32, seed=seed)
        assert max(map(len, ds.learn(data, "linear", graph_prior="multiplicity").parents)) <= 5
