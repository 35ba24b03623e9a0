"""The parts of the `dp` prior's samplers, against sums over partitions and normal probabilities."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit
from scipy import stats
from scipy.special import gammaln, logsumexp

from dagscore_plugins.dp import DirichletProcess, simd, sweep
from dagscore_plugins.dp.mixture import Mixture
from dagscore_plugins.dp.moves import OVERHEAD_ROWS, ROW_COST, schedule_moves
from dagscore_plugins.dp.particles import run_particle_filter
from dagscore_plugins.dp.sweep import BLOCK_SIZE, SCRATCH_ROWS

PRIOR = DirichletProcess(concentration=1.5)
# The samplers' inner functions have no wrapper for Python.
draw_rows = njit(sweep.draw_rows.py_func)
fill_uniform = njit(simd.fill_uniform.py_func)


def generate_partitions(rows):
    if not rows:
        yield []
        return
    for rest in generate_partitions(rows[1:]):
        yield [[rows[0]], *rest]
        for index, block in enumerate(rest):
            yield [*rest[:index], [rows[0], *block], *rest[index + 1 :]]


def compute_log_cluster_weight(values):
    """A cluster's weight in the urn times its marginal density, for each row of values."""
    size, mean_weight = values.shape[1], PRIOR.kappa + values.shape[1]
    rate = PRIOR.rate + ((values**2).sum(axis=1) - values.sum(axis=1) ** 2 / mean_weight) / 2
    shape = PRIOR.shape + size / 2
    log = gammaln(shape) - shape * np.log(rate) - size * math.log(2 * math.pi) / 2
    log += PRIOR.shape * math.log(PRIOR.rate) - gammaln(PRIOR.shape)
    return (
        log + math.log(PRIOR.concentration * math.sqrt(PRIOR.kappa / mean_weight)) + gammaln(size)
    )


@pytest.mark.parametrize("sweeps", [0, 3])
@pytest.mark.parametrize("width", [0.0, 0.05, 0.4, 1.5])
def test_the_filter_is_unbiased_with_moves_and_intervals(width, sweeps):
    errors, rng = np.array([0.0, 1.5, 0.0, -1.5, 1.5, 0.1]), np.random.default_rng(0)
    n = len(errors)
    inside = errors + width * (stats.qmc.Sobol(n, seed=0).random(2**15) - 0.5)
    logs = [
        sum(compute_log_cluster_weight(inside[:, b]) for b in blocks)
        for blocks in generate_partitions(list(range(n)))
    ]
    urn = gammaln(PRIOR.concentration) - gammaln(PRIOR.concentration + n)
    expected = logsumexp(logs) - math.log(len(inside)) + urn
    arguments = (
        errors,
        np.full(n, width),
        Mixture.from_prior(PRIOR, n),
        64,
        np.full(n, sweeps),
        True,
    )
    runs = [run_particle_filter(*arguments, rng, np.zeros(1, np.int64))[0] for _ in range(400)]
    ratios = np.exp(np.array(runs) - expected)
    assert abs(ratios.mean() - 1) < 3 * stats.sem(ratios) + 0.005


@pytest.mark.parametrize(("low", "high"), [(-0.1, 0.1), (0.3, 1.2), (-3.0, 0.25), (2.0, 2.5)])
def test_a_rounded_row_is_drawn_from_the_mixture_within_its_interval(low, high):
    weights, centers, sds = np.array([[0.6, 0.3, 0.1], [0.0, 0.28, 1.0], [1.0, 0.03, 0.2]])
    components, n = np.c_[np.log(weights / sds), centers, sds**-2.0], 5000
    labels, errors = np.empty(n, np.int32), np.empty(n)
    rows = np.full((2, n), [[(low + high) / 2], [high - low]])
    work = np.empty((4 + SCRATCH_ROWS, BLOCK_SIZE), np.float32)
    draw_rows(*rows, components, work, labels, errors, np.random.default_rng(0))

    def compute_masses(upper):
        return weights * (stats.norm.cdf(upper, centers, sds) - stats.norm.cdf(low, centers, sds))

    total = compute_masses(high).sum()
    assert (
        stats.kstest(compute_masses(errors[:, None]).sum(axis=1) / total, "uniform").pvalue > 0.01
    )
    np.testing.assert_allclose(
        np.bincount(labels, None, 3) / n, compute_masses(high) / total, atol=0.02
    )


def test_fill_uniform_is_uniform_and_independent():
    blocks, rng = np.empty((400, BLOCK_SIZE), np.float32), np.random.default_rng(0)
    for block in blocks:
        fill_uniform(block, rng)
    assert 0 < blocks.min() < blocks.max() < 1
    pairs = np.histogram2d(blocks[:, ::2].ravel(), blocks[:, 1::2].ravel(), 16, [(0, 1)] * 2)[0]
    assert stats.chisquare(pairs.ravel()).pvalue > 0.01
    assert (
        stats.kstest(blocks.mean(axis=1), stats.norm(0.5, (12 * BLOCK_SIZE) ** -0.5).cdf).pvalue
        > 0.01
    )


@given(st.integers(180, 200_000), st.sampled_from([7, 15, 63]))
def test_scheduled_moves_match_the_requested_cost(n, work):
    spent = schedule_moves(n, work) @ (np.arange(n) + OVERHEAD_ROWS) * ROW_COST / n
    assert spent == pytest.approx(work, rel=0.1)
