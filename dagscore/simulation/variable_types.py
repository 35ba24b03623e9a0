"""Categorical variables for simulation, as intervals of a latent value."""

from collections.abc import Hashable
from statistics import NormalDist
from typing import Literal

import numpy as np

from dagscore.names import Floats
from dagscore.simulation.mechanisms import Levels, Mechanism

type TypeSpec = Literal["continuous", "binary", "ordinal", "nominal"] | tuple[Hashable, ...]
"""A type, or the ordered labels of a variable's levels."""

DEFAULT_LABELS: dict[str, tuple[Hashable, ...]] = {
    "binary": ("no", "yes"),
    "ordinal": (1, 2, 3, 4, 5),
    "nominal": ("a", "b", "c", "d"),
}
MIXED_TYPES: tuple[TypeSpec, ...] = ("continuous", "binary", "nominal", "continuous", "ordinal")
LEVEL_CONCENTRATION = 8.0
"""The Dirichlet parameter of random level frequencies: unequal, and none rare."""


def sample_mixed_types(p: int, rng: np.random.Generator) -> list[TypeSpec]:
    """Return `p` types in the proportions of `MIXED_TYPES`, in random order."""
    return [MIXED_TYPES[index % len(MIXED_TYPES)] for index in rng.permutation(p)]


def discretize_equation(mechanism: Mechanism, spec: TypeSpec) -> Mechanism:
    """Cut at equally spaced standard normal quantiles. Children use the 0-based level code."""
    if spec == "continuous":
        return mechanism
    levels = _build_levels(spec)
    count = len(levels.labels)
    thresholds = tuple(NormalDist().inv_cdf(index / count) for index in range(1, count))
    return mechanism._replace(levels=levels, thresholds=thresholds)


def discretize_randomly(
    mechanism: Mechanism, spec: TypeSpec, pilot_values: Floats, rng: np.random.Generator
) -> Mechanism:
    """Cut at random quantiles of `pilot_values`. Children use the standardized level code.

    A nominal variable's codes are permuted, so that its effects are not monotone in its causes.
    """
    if spec == "continuous":
        return mechanism
    levels = _build_levels(spec)
    frequencies = rng.dirichlet(np.full(len(levels.labels), LEVEL_CONCENTRATION))
    scores = levels.scores
    if spec == "nominal":
        scores = rng.permutation(scores)
        labels = tuple(levels.labels[index] for index in rng.permutation(len(scores)))
        levels = levels._replace(labels=labels)
    scores = scores - frequencies @ scores
    levels = levels._replace(scores=scores / np.sqrt(frequencies @ scores**2))
    thresholds = np.quantile(pilot_values, frequencies.cumsum()[:-1])
    return mechanism._replace(levels=levels, thresholds=tuple(thresholds.tolist()))


def _build_levels(spec: TypeSpec) -> Levels:
    labels = DEFAULT_LABELS[spec] if isinstance(spec, str) else spec
    return Levels(
        labels, np.arange(len(labels), dtype=np.float64), spec not in ("binary", "nominal")
    )
