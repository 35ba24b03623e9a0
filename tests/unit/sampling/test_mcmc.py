"""Reproducibility, budgets and convergence reports of the sampler."""

import pytest

import dagscore as ds
from common import generate_correlated_frame
from dagscore.sampling import chain, mcmc
from dagscore.sampling.estimate import SamplingBudget
from dagscore.scoring.problem import build_problem


def run_mcmc(data, prior=None, **options):
    return ds.posterior(data, prior, method="mcmc", threads=1, **options)


def set_schedule(monkeypatch, **changes):
    build_schedule = chain.MoveSchedule.from_problem
    monkeypatch.setattr(
        chain.MoveSchedule,
        "from_problem",
        lambda problem: build_schedule(problem)._replace(**changes),
    )


def test_the_seed_changes_the_draws_and_threads_do_not():
    data, options = generate_correlated_frame(p=8), {"method": "mcmc", "draws": 3000}
    one = ds.posterior(data, threads=1, **options)
    assert ds.posterior(data, threads=3, **options).estimate.draws == one.estimate.draws
    assert ds.posterior(data, seed=5, **options).estimate.draws != one.estimate.draws


@pytest.mark.parametrize("limit", [{"draws": 1}, {"draws": 300}, {"seconds": 1e-6}], ids=str)
def test_a_short_run_reports_nonconvergence_first(limit):
    result = run_mcmc(ds.simulate(variables=12, degree=3, n=100), **limit)
    assert not result.converged
    assert not result.to_dict()["converged"]
    assert repr(result).startswith("Not converged")
    for plot in result.plots().values():
        assert plot().get_suptitle().startswith("Not converged")


def test_chains_stuck_in_different_modes_have_not_converged(monkeypatch):
    set_schedule(monkeypatch, block_moves=0, edge_moves=0)
    problem, starts = build_problem(generate_correlated_frame(p=2)), [((), (0,)), ((1,), ())] * 2
    mixing = mcmc.run_chains(problem, starts, SamplingBudget(draws=4000), 1, 0).mixing
    assert "the chains disagree" in mixing.convergence_warning
    assert mixing.se[0, 1] > 0.25


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        ({"method": "mcmcc"}, "mcmc"),
        ({"draws": 0}, "draws"),
        ({"seconds": -1}, "seconds"),
        ({"target_error": -1}, "target_error"),
        ({"threads": 0}, "threads"),
        ({"method": "exact", "draws": 10**7}, "draws must be at most"),
    ],
    ids=str,
)
def test_bad_options_are_refused(options, expected_text):
    with pytest.raises(ds.InputError, match=expected_text):
        ds.posterior(generate_correlated_frame(), **options)


def test_too_many_variables_are_refused_naming_learn():
    with pytest.raises(ds.InputError, match="use learn"):
        ds.posterior(ds.simulate(variables=mcmc.MAX_MCMC_VARIABLES + 1, n=20))
