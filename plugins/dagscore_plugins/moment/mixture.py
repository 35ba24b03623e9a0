"""The compiled kernel of the moment prior over `linear`: a mixture over effect sizes.

Each tested edge has an equal mixture of three non-local priors on its partial correlation ρ. Two
are normal moment priors with small variances. The third is the base prior times ρ^(2h); that factor
is bounded, so the tails stay those of the base and suit any R². The evidence is the base's, times
each tested edge's ratio of Bayes factors given the other parents. That treats the posteriors of
several tested edges as independent.

A third table marks the tested edges as [parent, child]. `numbers` ends with n, h and the two
variances.
"""

import math

import numpy as np

from dagscore.plugin import Floats, Ints, compiled
from dagscore_plugins.gaussian import kernel as gaussian
from dagscore_plugins.gaussian.changes import compute_gains as compute_base_gains
from dagscore_plugins.moment.kernel import MAX_EXACT_VARIABLES, TESTED, toggle_parent

NARROW_VARIANCES = (0.005, 0.05)
"""At h = 1 the modes are at partial correlations of 0.1 and 0.32."""
EXACT_GAIN_MARGIN = 3.0
"""Past `MAX_EXACT_VARIABLES`, an addition this far below `floor` keeps the base's gain."""


@compiled
def score_family(tables: Floats, numbers: Floats, node: int, parents: Ints) -> float:
    """Return the log evidence of one family."""
    return gaussian.score_family(tables, numbers, node, parents) + _compute_log_ratio(
        tables, numbers, node, parents
    )


@compiled
def compute_gains(
    tables: Floats, numbers: Floats, node: int, parents: Ints, floor: float, out: Floats
) -> float:
    """Implement `Kernel.changes`: correct the base gains of the entries of `out` above -inf."""
    p, k = tables.shape[1], len(parents)
    gains, new_parents = np.empty(p), np.empty(k + 1, np.int64)
    log_score = compute_base_gains(tables, numbers, node, parents, floor, gains)
    log_ratio = _compute_log_ratio(tables, numbers, node, parents)
    min_exact_gain = floor - EXACT_GAIN_MARGIN if p > MAX_EXACT_VARIABLES else -np.inf
    for v in range(p):
        if v == node or out[v] == -np.inf:
            continue
        family = toggle_parent(parents, v, new_parents)
        out[v] = gains[v]
        if len(family) < k or gains[v] >= min_exact_gain:
            out[v] += _compute_log_ratio(tables, numbers, node, family) - log_ratio
    return log_score + log_ratio


@compiled
def _compute_log_ratio(tables: Floats, numbers: Floats, node: int, parents: Ints) -> float:
    """Return the family's log evidence minus its log evidence under the base."""
    p, k = tables.shape[1], len(parents)
    if k == 0:
        return 0.0
    row_count, h = max(numbers[-4] - k - 1, 1.0), int(numbers[-3])
    constant = numbers[gaussian.CONSTANT * p + k] - numbers[gaussian.CONSTANT * p + k - 1]
    shape = numbers[gaussian.POSTERIOR_SHAPE * p + k]
    terms = _compute_edge_terms(tables[gaussian.POSTERIOR], node, parents, shape)
    if numbers[gaussian.SETTINGS * p + gaussian.USES_PRIOR_TABLE]:
        prior_shape = numbers[gaussian.PRIOR_SHAPE * p + k]
        prior_terms = _compute_edge_terms(tables[gaussian.PRIOR], node, parents, prior_shape)
        for i in range(k):
            terms[0, i] -= prior_terms[0, i]
    log_ratio = 0.0
    for i in range(k):
        if not tables[TESTED, parents[i], node]:
            continue
        base_log_bf, odds = constant + terms[0, i], terms[1, i]
        # The posterior of ρ is about normal, with mean² r² and variance (1 − r²)² / (2·shape).
        variance = 1 / (2 * shape * (1 + odds) ** 2)
        log_moment = compute_log_moment_ratio(odds / (1 + odds) / variance, 1, h)
        for odd in range(1, 2 * h, 2):
            log_moment += math.log(odd * variance)
        total = min(log_moment, 0.0) + math.log(2 * h + 1)  # Uniform ρ has moment 1 / (2h + 1).
        z_squared = row_count * math.log1p(odds)
        for prior_variance in numbers[-2:]:
            inflation = 1 + row_count * prior_variance
            shrunk = z_squared * (1 - 1 / inflation)
            log_bf = shrunk / 2 - (h + 0.5) * math.log(inflation)
            log_bf += compute_log_moment_ratio(shrunk, 1, h)
            total = np.logaddexp(total, log_bf - base_log_bf)
        log_ratio += total - math.log(3.0)
    return log_ratio


@compiled
def _compute_edge_terms(table: Floats, node: int, parents: Ints, shape: float) -> Floats:
    """Return two rows: each edge's term of the base's log Bayes factor, and its r² / (1 − r²)."""
    lower = gaussian.compute_cholesky(table, node, parents)
    slopes, inverse, residual = gaussian.solve_regression(lower)
    terms = np.empty((2, len(parents)))
    for i in range(len(parents)):
        odds = terms[1, i] = slopes[i] ** 2 / (inverse[i, i] * residual)
        terms[0, i] = math.log(inverse[i, i] / residual) / 2 + (shape - 0.5) * math.log1p(odds)
    return terms


@compiled
def compute_log_moment_ratio(mean_squared: float, dof: int, h: int) -> float:
    """Return log E|Z + mean|^(2h) − log E|Z|^(2h), for a standard normal Z of `dof` coordinates."""
    log_total, last_share = 0.0, 1.0
    for r in range(h):
        increase = last_share * mean_squared * (h - r) / ((r + 1) * (2 * r + dof))
        log_total += math.log1p(increase)
        last_share = increase / (1 + increase)
    return log_total
