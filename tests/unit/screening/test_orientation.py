from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dagscore as ds
from dagscore.graphs.dags import list_arcs
from dagscore.graphs.enumeration import enumerate_dags
from dagscore.graphs.equivalence import compute_cpdag
from surrogate_priors import (
    LaplacePrior,
    compute_exact_score,
    simulate_frame,
)

CHAIN = "a -> b -> c"
# The lead at which L - 1.2816·√(2L) = 3, the bound under a prior that gives no densities.
MIN_LEAD = 8.185
ADVICE = "clearly non-Gaussian, so the prior 'dp' could"


def compare_chains(data):
    return ds.compare(data, [CHAIN, "c -> b -> a"])


@given(st.integers(0, 1000))
def test_directed_edges_are_those_shared_by_every_close_equivalent_dag(seed):
    data = simulate_frame(4, seed, n=60)
    with patch("dagscore.diagnostics.orientation._is_explained_by_copula", return_value=False):
        result = ds.learn(data, LaplacePrior(), bootstrap_count=0)
    cpdag = compute_cpdag(result.parents)
    close = [
        set(list_arcs(dag))
        for dag in enumerate_dags(result.problem.constraints)
        if compute_cpdag(dag) == cpdag
        and compute_exact_score(data, dag) >= result.log_score - MIN_LEAD
    ]
    assert result.cpdag_edges.arrows == set.intersection(*close)


def test_orientation_does_not_modify_the_problem():
    data = ds.simulate(CHAIN, errors="heavy-tailed", weights=1, n=2000)
    result = ds.learn(data, LaplacePrior())
    assert len(result.pdag_edges.arrows) == 2
    assert result.problem.compute_cpdag(result.parents) == compute_cpdag(result.parents)


@pytest.mark.parametrize("errors", ["bimodal", "heavy-tailed", "skewed"])
@pytest.mark.parametrize("method", [ds.learn, ds.posterior, compare_chains])
def test_non_gaussian_residuals_are_reported(method, errors):
    assert ADVICE in method(ds.simulate(CHAIN, n=500, errors=errors)).verdict


@pytest.mark.parametrize("n", [20, 200, 5000])
def test_gaussian_data_give_no_false_positive(n):
    for seed in range(20):
        assert "Gaussian" not in ds.learn(ds.simulate(CHAIN, n=n, seed=seed)).verdict


@pytest.mark.parametrize("step", [0.1, 0.3, 0.5, 2])
def test_rounding_gives_no_false_positive(step):
    data = ds.simulate(CHAIN, n=2000)
    assert "Gaussian" not in ds.learn((data / data.std() / step).round()).verdict


def test_sorted_rows_give_no_false_positive():
    assert "Gaussian" not in ds.learn(ds.simulate(CHAIN, n=50_000).sort_values("a")).verdict


def test_no_advice_is_given_if_every_edge_is_directed():
    data = ds.simulate("a -> c <- b", errors="skewed")
    assert "Gaussian" not in ds.learn(data).verdict
    assert "Gaussian" not in ds.compare(data, ["a -> c <- b", "a -> c -> b"]).verdict


def test_advice_is_invariant_to_units_and_missing_values():
    data = ds.simulate(CHAIN, errors="skewed") * [1e-9, 1, 1e6] + [0, 1e9, 0]
    data.iloc[::7, 1] = np.nan
    assert ADVICE in ds.learn(data).verdict


def test_a_summary_has_no_residuals_to_check():
    data = ds.simulate(CHAIN, errors="skewed")
    summary = ds.Summary(n=len(data), names=list(data), correlation=data.corr().to_numpy())
    assert "Gaussian" not in ds.learn(summary).verdict
