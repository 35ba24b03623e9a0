"""Detect non-Gaussian residuals, from which another prior could orient more edges."""

import math
from collections.abc import Collection

import numpy as np

from dagscore.data.dataset import Dataset
from dagscore.errors import format_names
from dagscore.graphs.dags import Dag
from dagscore.names import Floats
from dagscore.priors.interface import Prior
from dagscore.priors.registry import get_registry

FAMILYWISE_ALPHA = 0.001
MIN_ROWS = 30
MIN_LEVELS = 15
"""Columns with fewer levels fail any normality test, but carry little evidence of direction."""
MIN_STATISTIC_PER_ROW = 0.004
"""Rounding a normal variable to `MIN_LEVELS` gives a smaller Anderson-Darling statistic."""
MAX_LISTED_NAMES = 5


def suggest_non_gaussian_prior(dataset: Dataset, dag: Dag, nodes: Collection[int]) -> str:
    """Return a line for a verdict if any of `nodes` has non-Gaussian residuals, otherwise ""."""
    names = sorted((dataset.names[v] for v in _find_non_gaussian(dataset, dag, nodes)), key=str)
    # Selection bias makes complete rows look non-Gaussian under any error distribution.
    if not names or dataset.selection.find_predictive_columns():
        return ""
    listed = format_names(names, MAX_LISTED_NAMES)
    priors = " or ".join(
        repr(name)
        for name, prior_class in sorted(get_registry().get_classes(Prior).items())
        if prior_class.traits.proper and prior_class.traits.is_orientable
    )
    advice = f"the prior {priors}" if priors else "a prior that allows for that"
    return (
        f"\nThe residuals of {listed} are clearly non-Gaussian, so {advice} could direct more "
        "edges."
    )


def _find_non_gaussian(dataset: Dataset, dag: Dag, nodes: Collection[int]) -> list[int]:
    """Find the nodes whose least-squares residuals on the row subsample are not normal."""
    # A prior that takes types does not model a linear regression on the level codes.
    if dataset.is_typed or not nodes or not dataset.subsample.parts:
        return []
    from dagscore.diagnostics.residuals import count_effective_levels

    # Under normality the p-value is approximately exp(1.29 − 5.65·statistic).
    critical_value = (1.29 - math.log(FAMILYWISE_ALPHA / len(nodes))) / 5.65
    rows, rejected = np.concatenate(dataset.subsample.parts), []
    for node in nodes:
        family, min_rows = rows[:, [node, *dag[node]]], MIN_ROWS + len(dag[node])
        if len(rows) < min_rows or count_effective_levels(family[:, 0]) < MIN_LEVELS:
            continue
        family = family - family.mean(axis=0)
        family /= np.where(family.any(axis=0), np.abs(family).max(axis=0), 1.0)
        response, parents = family[:, 0], family[:, 1:]
        statistic = compute_anderson_darling(
            response - parents @ np.linalg.lstsq(parents, response)[0]
        )
        if statistic > max(critical_value, MIN_STATISTIC_PER_ROW * len(rows)):
            rejected.append(node)
    return rejected


def compute_anderson_darling(residuals: Floats) -> float:
    """Compute the Anderson-Darling statistic for normality; 0 for constant `residuals`."""
    # Importing scipy.stats for its version would add about 30% to the time of `dagscore learn`.
    from scipy.special import log_ndtr

    n, sd = len(residuals), residuals.std(ddof=1)
    if not sd:
        return 0.0
    scores = np.sort(residuals - residuals.mean()) / sd
    return float(-n - np.arange(1, 2 * n, 2) @ (log_ndtr(scores) + log_ndtr(-scores[::-1])) / n)
