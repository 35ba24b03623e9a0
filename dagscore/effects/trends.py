"""The sign or shape of each parent's effect in an additive model of variables of any type.

Continuous variables enter as normal scores, so that no transform or outlier changes the result.
"""

from typing import NamedTuple

import numpy as np

from dagscore.data.levels import sort_by_frequency
from dagscore.data.sample import VariableType
from dagscore.data.transforms import compute_normal_scores
from dagscore.effects.design import DESIGN, build_term
from dagscore.names import Floats

MAX_SPLINE_COLUMNS = 5
MAX_LEVELS = 30
"""Rarer levels of a categorical variable are pooled, to bound time and memory."""
MIN_DEPARTURE_SHARE = 0.1
DEPARTURE_P_VALUE = 0.01
"""A trend is monotone unless the departure is significant and has this share of the effect."""
MIN_QUADRATIC_SHARE = 0.75


class MainEffect(NamedTuple):
    """A parent's trend, and its partial R² on `dof` of the `residual_dof` without it."""

    trend: str
    r_squared: float
    dof: int
    residual_dof: int


def format_sign(value: float) -> str:
    return "positive" if value > 0 else "negative"


def fit_main_effects(rows: Floats, types: list[VariableType]) -> list[MainEffect]:
    """Describe each parent given the others, from complete `rows` with the child first."""
    n, parents = len(rows), range(1, len(types))
    scores = np.column_stack([compute_normal_scores(column, offset=0.5) for column in rows.T])
    spline_count = int(np.clip(n / DESIGN.rows_per_column / len(parents), 1, MAX_SPLINE_COLUMNS))
    blocks = [_encode_column(scores[:, j], types[j] != "continuous", spline_count) for j in parents]
    design, response = np.hstack([np.ones((n, 1)), *blocks]), scores[:, 0]
    owners = np.repeat(np.arange(len(types)), [1, *(block.shape[1] for block in blocks)])
    coefficients, rss, rank = _fit_least_squares(design, response)
    effects = []
    for parent, block in zip(parents, blocks, strict=True):
        _, reduced_rss, reduced_rank = _fit_least_squares(design[:, owners != parent], response)
        effect = block @ coefficients[owners == parent]
        trend = _classify_trend(scores[:, parent], effect, rss / max(n - rank, 1), block.shape[1])
        r_squared = max(1 - rss / reduced_rss, 0.0) if reduced_rss else 0.0
        effects.append(MainEffect(trend, r_squared, rank - reduced_rank, n - reduced_rank))
    return effects


def _encode_column(scores: Floats, is_categorical: bool, spline_count: int) -> Floats:
    if not is_categorical:
        return build_term(scores, False, np.ones(len(scores)), spline_count).encode_values(scores)
    return np.equal.outer(scores, sort_by_frequency(scores)[:-1][:MAX_LEVELS]).astype(np.float64)


def _fit_least_squares(design: Floats, response: Floats) -> tuple[Floats, float, int]:
    """Return the coefficients, the residual sum of squares and the rank of `design`."""
    coefficients, _, rank, _ = np.linalg.lstsq(design.T @ design, design.T @ response, 1e-11)
    return coefficients, float(((response - design @ coefficients) ** 2).sum()), int(rank)


def _classify_trend(scores: Floats, effect: Floats, error_variance: float, dof: int) -> str:
    """Name the shape of `effect`, a fitted function of the parent's `scores`."""
    from scipy.optimize import isotonic_regression
    from scipy.special import chdtri

    order = np.argsort(scores)
    scores, effect = scores[order], effect[order] - effect.mean()
    rising, falling = (
        float(((effect - isotonic_regression(effect, increasing=flag).x) ** 2).sum())
        for flag in (True, False)
    )
    total = float(effect @ effect)
    noise = error_variance * float(chdtri(max(dof - 1, 1), DEPARTURE_P_VALUE))
    if min(rising, falling) <= max(MIN_DEPARTURE_SHARE * total, noise):
        return format_sign(falling - rising)
    coefficients, rss, _ = _fit_least_squares(np.vander(scores, 3), effect)
    if rss > (1 - MIN_QUADRATIC_SHARE) * total:
        return "non-monotonic"
    return "U-shaped" if coefficients[0] > 0 else "inverted U"
