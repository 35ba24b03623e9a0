"""The size of an edge that a search on few rows can miss."""

import math
from statistics import NormalDist

MEDIUM_CORRELATION = 0.3
LARGE_CORRELATION = 0.5
"""Cohen's conventions. A verdict reports a detection limit of at least these sizes."""


def compute_detection_limit(n: int, pair_count: int) -> float:
    """Return the correlation that Fisher's z test detects with 80% power in `n` rows.

    The level is 5% over all `pair_count` pairs, by Bonferroni's correction.
    """
    quantile = NormalDist().inv_cdf
    z = quantile(1 - 0.025 / max(pair_count, 1)) + quantile(0.8)
    return math.tanh(z / math.sqrt(n - 3)) if n > 3 else 1.0


def describe_detection_limit(n: int, variable_count: int, edge_count: int) -> str:
    """Return a sentence on the edges that `n` rows can miss, if those include medium ones."""
    pair_count = math.comb(variable_count, 2)
    limit = compute_detection_limit(n, pair_count)
    if limit < MEDIUM_CORRELATION or edge_count == pair_count:
        return ""
    size = "of any strength" if limit > 0.95 else f"with a partial correlation up to {limit:.1f}"
    text = f" With only {n:,} rows, an absent edge does not show independence: "
    text += f"one {size} can be missed"
    is_unreliable = edge_count and limit >= LARGE_CORRELATION
    return text + (", and an edge shown may be due to chance." if is_unreliable else ".")
