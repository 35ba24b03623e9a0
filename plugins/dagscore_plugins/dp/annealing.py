"""The posterior ordinate of θ by annealed importance sampling (Neal 2001).

Given the labels, θ can be far more concentrated than its posterior. The variance of Chib's average
then grows exponentially with the number of coefficients. Annealing instead restricts θ to the
anchor by a quadratic penalty, and relaxes that gradually, at a cost that grows linearly.
"""

from collections.abc import Sequence

import numpy as np

from dagscore.plugin import Floats
from dagscore_plugins.dp.forms import compute_jittered_cholesky
from dagscore_plugins.dp.gibbs import Annealing, Chain
from dagscore_plugins.dp.tuning import ESTIMATOR


def build_annealing(factors: Sequence[Floats], covariance: Floats, sweeps: int) -> Annealing:
    """Space the penalties so that each sweep adds the same variance to the log weight.

    `factors` are Cholesky factors of θ's conditional precision, whose mean is the penalty's metric,
    and `covariance` is θ's posterior covariance. Both come from earlier runs.
    """
    factor = compute_jittered_cholesky(np.mean([each @ each.T for each in factors], axis=0))
    # In the metric, a direction of posterior variance v has variance 1 / (penalty + 1 / v), and
    # the chain's autocorrelation time is about 1 plus that.
    variances = np.linalg.eigvalsh(factor.T @ covariance @ factor).clip(1.0)
    grid = np.geomspace(ESTIMATOR.max_annealing_penalty, 0.01 / variances.max(), 200)
    grid = np.append(grid, 0.0)
    annealed = 1 / (grid[:, None] + 1 / variances)
    speeds = np.sqrt(np.sum(annealed**2 * (1 + annealed), axis=1))
    lengths = np.append(0.0, np.cumsum(-np.diff(grid) * speeds[1:]))
    steps = np.linspace(0, lengths[-1] / (1 - ESTIMATOR.unannealed_fraction), sweeps)
    return Annealing(np.interp(steps, lengths, grid), factor)


def compute_annealed_ordinate(chain: Chain, anchor: Floats, annealing: Annealing) -> float:
    """Return the log of an ordinate whose reciprocal is unbiased."""
    distances = np.sum(((chain.draws[:-1] - anchor) @ annealing.factor) ** 2, axis=1)
    return float(chain.ordinates[0] + np.diff(annealing.penalties) @ distances / 2)
