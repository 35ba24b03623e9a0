"""A cheap, deterministic surrogate of the evidence, with which searches screen families.

Each form is fitted by robust ridge regression, and its errors are scored from a histogram. θ is
integrated out by Laplace's method. benchmarks/non_gaussian.py measures the resulting screening.
"""

import math
from collections.abc import Sequence

import numpy as np

from dagscore.plugin import Floats, Ints, Kernel
from dagscore_plugins.dp import DirichletProcess
from dagscore_plugins.dp.binned import BIN_COUNT, build_histogram, compute_binned_evidence
from dagscore_plugins.dp.columns import Column
from dagscore_plugins.dp.entropy import build_entropy_kernel
from dagscore_plugins.dp.forms import MIN_SCALE, Design
from dagscore_plugins.dp.linalg import (
    add_gram,
    copy_vector,
    dot,
    factorize_cholesky,
    solve_cholesky,
    solve_lower,
    solve_upper,
    subtract_terms,
)
from dagscore_plugins.dp.simd import (
    add_logs,
    compile_allocating,
    compile_entry_point,
    compile_simd,
    exp,
)

# `tables[variable]` holds its standardized values, then each form's terms. `numbers` holds the base
# measure, the number of forms, their log weights, and a record for each variable: its sd, its step,
# and the end of each block of rows in its table.
BASE_SIZE, FORMS_OFFSET = 4, 5
MIN_SPREAD_PASSES, MAX_PASSES = 3, 8
NEWTON_STEPS, NEWTON_TOLERANCE = 6, 2.0
OUTLIER_THRESHOLD = 3.0
"""An error beyond this many scales is downweighted in proportion to its size."""
WEIGHT_TOLERANCE = 0.2
"""Reweighting ends when the sum of squared relative changes of the weights is below this."""

type TermBlock = tuple[Floats, Floats, Floats]
"""The terms of the mean or of the log spread, their Gram matrix, and their coefficients."""


def build_surrogate_kernel(prior: DirichletProcess, columns: Sequence[Column]) -> Kernel:
    if not prior.standardize:
        # Options in the data's units do not apply on the standardized scale that is used here.
        prior = DirichletProcess(
            forms=prior.forms, parsimony=prior.parsimony, concentration=prior.concentration
        )
    n = len(columns[0].values)
    numbers = [prior.concentration, prior.kappa, prior.shape, prior.rate, len(prior.forms)]
    numbers += [prior.log_weight(form, n) for form in prior.forms]
    blocks = []
    for column in columns:
        block = [column.standardized[None]]
        for form in prior.forms:
            block += Design(prior, form, [column]).build_terms([column.values], n)
        numbers += [column.sd, column.step, *np.cumsum([len(terms) for terms in block])]
        blocks.append(np.vstack(block))
    tables = np.zeros((len(columns), max(map(len, blocks)), n))
    for table, terms in zip(tables, blocks, strict=True):
        table[: len(terms)] = terms - terms.mean(axis=1, keepdims=True)
    is_linear = prior.forms == ("linear",) and tables.shape[1] == 2
    return (LinearSurrogate if is_linear else Kernel)(_score_family, tables, np.array(numbers))


class LinearSurrogate(Kernel):
    """The surrogate of the linear form alone, which has a still cheaper approximation."""

    def approximation(self) -> Kernel:
        return build_entropy_kernel(self.tables[:, 0])


@compile_entry_point
def _score_family(tables: Floats, numbers: Floats, node: int, parents: Ints) -> float:
    form_count = int(numbers[BASE_SIZE])
    records = numbers[FORMS_OFFSET + form_count :].reshape((len(tables), 3 + 2 * form_count))
    sd, step = records[node, 0], records[node, 1]
    form_count, total = form_count if len(parents) else 1, -math.inf
    for form in range(form_count):
        terms = _gather_terms(tables, parents, records, 2 + 2 * form)
        spread_terms = _gather_terms(tables, parents, records, 3 + 2 * form)
        log = _score_form(tables[node, 0], terms, spread_terms, step**2 / 12, numbers[:BASE_SIZE])
        log += numbers[FORMS_OFFSET + form] if len(parents) else 0.0
        total = add_logs(total, log)
    return total - len(tables[node, 0]) * math.log(sd)


@compile_allocating
def _score_form(
    y: Floats, terms: Floats, spread_terms: Floats, noise: float, base: Floats
) -> float:
    """Return one form's log evidence. Overwrites `terms` with their row-weighted values."""
    n, noise = len(y), noise + MIN_SCALE**2
    beta, gamma = np.zeros(len(terms)), np.zeros(len(spread_terms))
    target, errors, work = y.copy(), np.zeros(n), np.zeros(n)
    # A row's weight is its robust weight, which is low for an outlier, divided by its spread.
    weights, robust_weights = np.ones(n), np.ones(n)
    spread_gram, variance = _compute_gram(spread_terms), 1.0
    for iteration in range(1, MAX_PASSES + 1):
        gram = _compute_gram(terms)
        for _ in range(3 if iteration == 1 else 1):  # The ridge's weight depends on the variance.
            _fit_ridge(terms, target, gram, 1 / variance, beta, errors)
            variance = dot(errors, errors) / max(n - len(beta), 1 + n / 4) + noise
        scale = math.sqrt(noise)
        for i in range(n):
            scale += abs(errors[i]) * math.sqrt(math.pi / 2) / n
            errors[i] /= robust_weights[i]
        change = 0.0
        for i in range(n):
            work[i] = min(OUTLIER_THRESHOLD * scale / abs(errors[i]), 1.0) / robust_weights[i]
            change += (work[i] - 1) ** 2
        may_stop = iteration >= MIN_SPREAD_PASSES or not len(gamma)
        if iteration == MAX_PASSES or (may_stop and change < WEIGHT_TOLERANCE):
            break
        for i in range(n):
            robust_weights[i] *= work[i]
        if len(gamma):
            _fit_spread(spread_terms, spread_gram, errors, variance, gamma, work)
        _reweight_rows(work, weights, target, terms)

    for i in range(n):
        errors[i] /= scale
    mean, spread = (terms, gram, beta), (spread_terms, spread_gram, gamma)
    log = _compute_laplace_evidence(errors, robust_weights, scale, noise, base, mean, spread)
    return log - n * math.log(scale)


@compile_allocating
def _compute_laplace_evidence(
    errors: Floats,
    robust_weights: Floats,
    scale: float,
    noise: float,
    base: Floats,
    mean: TermBlock,
    spread: TermBlock,
) -> float:
    """Return the log evidence of `errors`, in units of `scale`, after Newton steps on β.

    With skewed errors the mode can be far from least squares, so a large predicted gain counts only
    after the step is taken.
    """
    (terms, _, beta), gamma, n = mean, spread[2], len(errors)
    bin_indices, slopes = np.empty(n, np.int32), np.zeros(BIN_COUNT)
    gradients, work = np.empty(n), np.empty(n)
    best = -math.inf
    for _ in range(NEWTON_STEPS):
        bins = build_histogram(errors, noise / scale**2, bin_indices)
        log = compute_binned_evidence(bins, n, base, slopes)
        log -= (dot(beta, beta) + dot(gamma, gamma)) / 2
        for i in range(n):
            gradients[i] = slopes[np.uint32(bin_indices[i])]
            work[i] = gradients[i] * errors[i] - 1
        _, gain, log_volume = _compute_newton_step(spread, work, dot(work, work) / n, 1.0)
        log += gain + log_volume
        for i in range(n):
            work[i] = gradients[i] / robust_weights[i]
        information = dot(gradients, gradients) / n
        step, gain, log_volume = _compute_newton_step(mean, work, information, 1 / scale)
        best = max(best, log + min(gain, NEWTON_TOLERANCE) + log_volume)
        if gain < NEWTON_TOLERANCE:
            break
        for j in range(len(beta)):
            beta[j] += step[j]
            for i in range(n):
                errors[i] -= step[j] * terms[j, i] / (scale * robust_weights[i])
    return best


@compile_allocating
def _compute_newton_step(
    block: TermBlock, gradients: Floats, information: float, scale: float
) -> tuple[Floats, float, float]:
    """Return a step for θ, its predicted gain, and the log volume of the posterior.

    Row i's log density has the gradient scale·gradients[i]·terms[:, i].
    """
    terms, gram, theta = block
    factor = _factorize_ridge(gram, scale**2 * max(information, 0.5))
    step, log_volume = np.empty(len(theta)), 0.0
    for j in range(len(theta)):
        step[j] = scale * dot(terms[j], gradients) - theta[j]
        log_volume -= math.log(factor[j, j])
    solve_lower(factor, step)
    gain = dot(step, step) / 2
    solve_upper(factor, step)
    return step, gain, log_volume


@compile_allocating
def _fit_ridge(
    terms: Floats, target: Floats, gram: Floats, precision: float, beta: Floats, errors: Floats
) -> None:
    for j in range(len(beta)):
        beta[j] = precision * dot(terms[j], target)
    solve_cholesky(_factorize_ridge(gram, precision), beta)
    copy_vector(target, errors)
    subtract_terms(beta, terms, errors)


@compile_allocating
def _fit_spread(
    terms: Floats, gram: Floats, errors: Floats, variance: float, gamma: Floats, factors: Floats
) -> None:
    """Move γ by one step, and multiply `factors` by each row's change of inverse scale."""
    n, factor = len(errors), _factorize_ridge(gram, 2.0)
    work, step = np.empty(n), np.empty(len(gamma))
    for i in range(n):
        square = errors[i] ** 2 / variance
        work[i] = 9 * square / (7 + square) - 1  # Student's score, bounded for outliers.
    for j in range(len(gamma)):
        step[j] = dot(terms[j], work) - gamma[j]
    solve_cholesky(factor, step)
    for i in range(n):
        work[i] = 0.0
    for j in range(len(gamma)):
        gamma[j] += step[j]
    subtract_terms(step, terms, work)
    for i in range(n):
        factors[i] *= exp(work[i])


@compile_simd
def _reweight_rows(factors: Floats, weights: Floats, target: Floats, terms: Floats) -> None:
    """Rescale the rows, and project the intercept out of them again."""
    n = len(target)
    for i in range(n):
        weights[i] *= factors[i]
    squared_norm = dot(weights, weights)
    for j in range(len(terms) + 1):
        row = terms[j] if j < len(terms) else target
        for i in range(n):
            row[i] *= factors[i]
        projection = dot(row, weights) / squared_norm
        for i in range(n):
            row[i] -= projection * weights[i]


@compile_allocating
def _gather_terms(tables: Floats, parents: Ints, records: Floats, field: int) -> Floats:
    """Copy each parent's block of terms, whose bounds are at `field` and after it in `records`."""
    count = 0
    for parent in parents:
        count += int(records[parent, field + 1] - records[parent, field])
    terms, count = np.empty((count, tables.shape[2])), 0
    for parent in parents:
        for j in range(int(records[parent, field]), int(records[parent, field + 1])):
            copy_vector(tables[parent, j], terms[count])
            count += 1
    return terms


@compile_allocating
def _compute_gram(terms: Floats) -> Floats:
    gram = np.zeros((len(terms), len(terms)))
    add_gram(terms, gram)
    return gram


@compile_allocating
def _factorize_ridge(gram: Floats, weight: float) -> Floats:
    """Return the Cholesky factor of the identity plus weight · gram."""
    factor = np.zeros(gram.shape)
    for j in range(len(gram)):
        for m in range(j + 1):
            factor[j, m] = weight * gram[j, m] + (j == m)
    factorize_cholesky(factor)
    return factor
