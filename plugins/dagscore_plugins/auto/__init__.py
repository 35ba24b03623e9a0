"""The default prior, which chooses another one for each table."""

from collections.abc import Iterable

import numpy as np

from dagscore.plugin import Floats, Prior, Resolution, Sample, hookimpl
from dagscore_plugins.auto.linearity import find_departure
from dagscore_plugins.auto.ordinality import has_monotone_dependence
from dagscore_plugins.basis import Basis
from dagscore_plugins.discrete import Discrete
from dagscore_plugins.linear import Linear

MIN_ROWS = 20
"""Fewer rows cannot show a column's type or a departure from the linear model."""
MIN_SCALE_LEVELS = 4
MIN_BOUND_FRACTION, MIN_BOUND_COUNT = 0.05, 5
"""A column is bounded if its minimum or its maximum has this fraction, and count, of the rows."""
MAX_LISTED_NAMES = 3


class Auto(Prior):
    """Chooses `linear`, `basis` or `discrete` from the table's types and dependences."""

    name = "auto"
    traits = Basis.traits

    def resolve(self, sample: Sample) -> Resolution:
        """Choose the prior, and state the reason."""
        prior, reason = _choose_prior(sample)
        return Resolution(prior, f"The prior {prior.name!r} was chosen because {reason}.")


def _choose_prior(sample: Sample) -> tuple[Prior, str]:
    if sample.rows is None:
        return Linear(), "a summary holds only linear associations"
    rows = sample.rows
    if len(rows) < MIN_ROWS and all(sample.is_numeric):
        return Linear(), f"{len(rows)} rows are too few to fit anything but lines"
    categorical = [v for v, each in enumerate(sample.types) if each != "continuous"]
    if len(categorical) == len(sample.names):
        if sample.is_dependent:
            return Basis(), "counts of categories cannot allow for dependent rows"
        if _is_rating_table(sample, rows):
            return Basis(), "most variables are ordered scales with monotone associations"
        return Discrete(), "every variable is categorical"
    if categorical:
        return Basis(), f"the table has categorical variables ({_join_names(sample, categorical)})"
    if bounded := _find_bounded_columns(rows):
        return Basis(), f"many values of {_join_names(sample, bounded)} lie at a bound"
    if departure := find_departure(rows):
        return Basis(), departure.template.format(_join_names(sample, departure.variables))
    return Linear(), "every variable is continuous and no departure from linear effects was found"


def _is_rating_table(sample: Sample, rows: Floats) -> bool:
    """Return whether most columns are ordered scales, as opposed to codes of categories."""
    is_scale = np.array(
        [
            each == "ordinal" and len(levels) >= MIN_SCALE_LEVELS
            for each, levels in zip(sample.types, sample.levels, strict=True)
        ]
    )
    return is_scale.mean() > 0.5 and has_monotone_dependence(rows[:, is_scale])


def _find_bounded_columns(rows: Floats) -> list[int]:
    counts = np.maximum(
        (rows == np.fmin.reduce(rows)).sum(axis=0), (rows == np.fmax.reduce(rows)).sum(axis=0)
    )
    min_count = max(MIN_BOUND_COUNT, MIN_BOUND_FRACTION * len(rows))
    # A constant column is refused later, under any prior.
    indices: list[int] = np.flatnonzero((counts >= min_count) & (counts < len(rows))).tolist()
    return indices


def _join_names(sample: Sample, variables: Iterable[int]) -> str:
    names = sorted(repr(str(sample.names[v])) for v in variables)
    if len(names) > MAX_LISTED_NAMES:
        names[MAX_LISTED_NAMES:] = [f"{len(names) - MAX_LISTED_NAMES:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


@hookimpl
def dagscore_priors() -> list[type[Prior]]:
    return [Auto]
