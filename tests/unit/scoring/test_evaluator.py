"""Kernels that compiled searches call by address."""

import numba
import numpy as np
import pytest

import dagscore as ds
from common import generate_correlated_frame
from dagscore.plugin import IntegerKernel, Kernel, Prior
from dagscore.scoring.evaluator import compute_family_score, open_evaluator
from dagscore.scoring.problem import build_problem
from searching import get_edge_set


def compute_integer_score(tables, numbers, node, parents):
    return 10 * int(node == 1 and len(parents) == 1 and parents[0] == 2) - 5 * len(parents)


def build_kernel_prior(function):
    class KernelPrior(Prior):
        name = "given"

        def bind(self, sample):
            return Kernel(function, np.zeros((0, 0, 0)), np.zeros(0))

    return KernelPrior()


@pytest.mark.parametrize(
    "signature", [None, "int64(float64[:, :, :], float64[:], int64, int64[:])"]
)
def test_a_kernel_of_other_types_is_converted(signature):
    function = numba.njit(signature)(compute_integer_score)
    function(np.zeros((0, 0, 0)), np.zeros(0), 0, np.zeros(0, np.int64))
    assert get_edge_set(
        ds.learn(generate_correlated_frame(), build_kernel_prior(function), method="order")
    ) == {("c", "b")}


def test_a_kernel_that_is_not_compiled_is_named():
    with pytest.raises(ds.PluginError, match="'given'"):
        ds.learn(
            generate_correlated_frame(), build_kernel_prior(compute_integer_score), method="order"
        )


@numba.njit
def sum_table_entries(tables, numbers, node, parents):
    total = numbers[-1] * tables.shape[2]
    for parent in parents:
        total += np.sum(tables[0, node] * tables[0, parent] % 7)
    return total


class CodesPrior(Prior):
    name = "codes"

    def bind(self, sample):
        codes = np.rint(10 * sample.rows.T[None]).astype(np.int64)
        return IntegerKernel(sum_table_entries, codes, np.arange(sample.n))


def test_integer_kernels_of_different_shapes_stay_in_compiled_code(monkeypatch):
    frame = generate_correlated_frame(n=60).assign(set=["d"] * 30 + ["a;d"] * 20 + ["b;d"] * 10)
    problem = build_problem(ds.read(frame, interventions="set"), CodesPrior())
    score, parents = problem.local_score, [(1, 2), (0, 3), (0, 1, 3), (0,)]
    assert len({scorer.tables.shape for scorer in score.scorers}) == 3
    expected = [score.evidence(*family).log for family in enumerate(parents)]
    assert expected[3] == 0
    monkeypatch.setattr(score, "evidence", None)
    with open_evaluator(score) as evaluator:
        actual = [compute_family_score(evaluator, v, np.array(parents[v])) for v in range(4)]
    assert actual == expected
