"""Tie-breaking that all searches share."""

import numpy as np

from dagscore.names import Ints
from dagscore.scoring.problem import Problem


def compute_tie_tolerance(problem: Problem) -> float:
    """Compute the largest score difference that counts as rounding error."""
    return max(1e-7, 1e-11 * problem.dataset.n)


def sort_columns_by_name(problem: Problem) -> Ints:
    """Sort the column indices by name, so that ties do not depend on the column order."""
    return np.array(sorted(range(len(problem.names)), key=lambda v: str(problem.names[v])))
