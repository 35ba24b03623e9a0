"""The evidence of a nominal child, which has no errors to model.

Its levels are taken from the most frequent down. Each is compared with all later ones by a logistic
regression on the linear form's terms, whose coefficients are integrated out by Laplace's method.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dagscore.plugin import Floats
from dagscore_plugins.dp import DirichletProcess
from dagscore_plugins.dp.columns import Column
from dagscore_plugins.dp.forms import Design
from dagscore_plugins.dp.tuning import MODEL


class SequentialLogit(NamedTuple):
    """`coefficients` has a row for each of `codes` but the last."""

    design: Design
    codes: Floats
    coefficients: Floats
    log_evidence: float

    def predict_probabilities(self, rows: Floats, level_count: int) -> Floats:
        """Return each level's probability (columns) for each row of parents."""
        rows = np.asarray(rows, np.float64)
        terms = _build_terms(self.design, self.design.decode_parents(rows), len(rows))
        hazards = np.vstack([_compute_sigmoid(self.coefficients @ terms), np.ones(len(rows))])
        hazards[1:] *= np.cumprod(1 - hazards[:-1], axis=0)
        probabilities = np.zeros((len(rows), level_count))
        probabilities[:, self.codes.astype(np.int64)] = hazards.T
        return probabilities


def fit_sequential_logit(
    prior: DirichletProcess, node: Column, parents: Sequence[Column]
) -> SequentialLogit:
    design, codes = Design(prior, "linear", parents), node.level_counts[0]
    terms = _build_terms(design, [parent.values for parent in parents], len(node.values))
    coefficients, log_evidence = np.zeros((len(codes) - 1, len(terms))), 0.0
    values = node.values
    for index, code in enumerate(codes[:-1]):
        is_level = values == code
        coefficients[index], log = _fit_logit(np.where(is_level, terms, -terms))
        log_evidence += log
        terms, values = terms[:, ~is_level], values[~is_level]
    return SequentialLogit(design, codes, coefficients, log_evidence)


def _build_terms(design: Design, values: Sequence[Floats], row_count: int) -> Floats:
    intercept = np.full(row_count, MODEL.logit_intercept_sd)
    return np.vstack([intercept, design.build_terms(values, row_count)[0]])


def _fit_logit(signed_terms: Floats) -> tuple[Floats, float]:
    """Return the mode of standard normal coefficients, by Newton's method, and the log evidence."""

    def compute_log_joint(theta: Floats) -> float:
        return float(-np.logaddexp(0, -theta @ signed_terms).sum() - theta @ theta / 2)

    theta, identity = np.zeros(len(signed_terms)), np.eye(len(signed_terms))
    log_joint = compute_log_joint(theta)
    for _ in range(MODEL.max_logit_steps):
        misses = _compute_sigmoid(-theta @ signed_terms)
        gradient = signed_terms @ misses - theta
        precision = (signed_terms * (misses * (1 - misses))) @ signed_terms.T + identity
        step = np.linalg.solve(precision, gradient)
        if step @ gradient < 1e-10:
            break
        while (candidate := compute_log_joint(theta + step)) < log_joint:
            step /= 2
        theta, log_joint = theta + step, candidate
    return theta, log_joint - float(np.linalg.slogdet(precision).logabsdet) / 2


def _compute_sigmoid(logits: Floats) -> Floats:
    return np.asarray((1 + np.tanh(logits / 2)) / 2)
