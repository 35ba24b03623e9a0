"""Regression adjustment with linear terms only, from a correlation matrix."""

from collections.abc import Sequence

import numpy as np

from dagscore.data.sample import Sample
from dagscore.effects.regression import RANK_TOLERANCE, Estimate
from dagscore.names import Bools, Floats
from dagscore.runtime.jit import compiled


def estimate_linear_effect(
    sample: Sample, exposure: int, outcome: int, covariates: Sequence[int]
) -> Estimate:
    """Return the slope of the outcome on the exposure, given `covariates`."""
    mask = np.isin(np.arange(len(sample.names)), covariates)
    return Estimate(*estimate_linear_effects(sample, sample.n, exposure, outcome, mask[None])[0])


def estimate_linear_effects(
    sample: Sample, size: float, exposure: int, outcome: int, sets: Bools
) -> Floats:
    """Return the fields of an `Estimate` for each covariate mask in `sets`, at `size` rows."""
    correlation, sets = np.ascontiguousarray(sample.correlation), np.ascontiguousarray(sets)
    estimates = _regress_outcome(correlation, float(size), exposure, outcome, sets)
    estimates[:, :2] *= sample.sds[outcome] / sample.sds[exposure]
    return estimates


@compiled
def _regress_outcome(
    correlation: Floats, row_count: float, exposure: int, outcome: int, sets: Bools
) -> Floats:
    """Read each slope and its error from the Cholesky factor of (covariates, exposure, outcome)."""
    p = len(correlation)
    estimates, factor, nodes = np.empty((len(sets), 3)), np.empty((p, p)), np.empty(p, np.int64)
    for index in range(len(sets)):
        count = 0
        for node in range(p):
            if sets[index, node]:
                nodes[count] = node
                count += 1
        nodes[count], nodes[count + 1] = exposure, outcome
        for i in range(count + 2):
            for j in range(i + 1):
                value = correlation[nodes[i], nodes[j]]
                for k in range(j):
                    value -= factor[i, k] * factor[j, k]
                if j == i:
                    factor[i, i] = np.sqrt(max(value, RANK_TOLERANCE**2))
                else:
                    factor[i, j] = value / factor[j, j] if factor[j, j] ** 2 > 1e-13 else 0.0
        dof = max(row_count - count - 2, 1.0)
        estimates[index, 0] = factor[count + 1, count] / factor[count, count]
        estimates[index, 1] = factor[count + 1, count + 1] / factor[count, count] / np.sqrt(dof)
        estimates[index, 2] = dof
    return estimates
