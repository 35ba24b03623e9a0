"""The mechanisms that generate one variable from its parents and its noise."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from dagscore.names import Floats, Parents
from dagscore.simulation.distributions import Mixture


class Term(NamedTuple):
    parent: int
    coefficient: float
    power: int = 1
    lag: int = 0


class Levels(NamedTuple):
    """The levels of a categorical variable. `scores` are the distinct values that children use."""

    labels: tuple[Hashable, ...]
    scores: Floats
    is_ordered: bool = False

    def convert_scores(self, scores: Floats) -> pd.Categorical[str]:
        order = np.argsort(self.scores)
        codes = order[np.searchsorted(self.scores[order], scores)]
        categories = pd.Index(self.labels, tupleize_cols=False)
        return pd.Categorical.from_codes(codes, categories, self.is_ordered)


class Mechanism(NamedTuple):
    """A variable is its intercept, plus its terms, plus `scale` times an error.

    With `levels`, that sum is a latent value, and the variable is its interval among `thresholds`.
    `icc` is the share of the error's variance that lies between groups.
    """

    intercept: float
    terms: tuple[Term, ...]
    errors: Mixture
    scale: float
    levels: Levels | None = None
    thresholds: tuple[float, ...] = ()
    icc: float = 0.0

    @property
    def parents(self) -> Parents:
        """The contemporaneous parents. A term whose coefficient is 0 adds no edge."""
        return tuple(term.parent for term in self.terms if term.coefficient and not term.lag)

    def compute_noise(self, normals: Floats, uniforms: Floats) -> Floats:
        return self.scale * self.errors.sample_errors(normals, uniforms)

    def compute_values(self, rows: Floats, noise: Floats) -> Floats:
        """Compute the variable from its parents in `rows`. `noise` includes the lagged terms."""
        values = self.intercept + noise
        for parent, coefficient, power, lag in self.terms:
            if not lag:
                values += coefficient * rows[:, parent] ** power
        if self.levels is None:
            return values
        return self.levels.scores[np.searchsorted(self.thresholds, values)]


class TableMechanism(NamedTuple):
    """A conditional probability table, indexed by each parent's code and then by the level."""

    parents: Parents
    probabilities: Floats
    levels: Levels

    def compute_noise(self, normals: Floats, uniforms: Floats) -> Floats:
        return uniforms

    def compute_values(self, rows: Floats, noise: Floats) -> Floats:
        cumulative = self.probabilities.cumsum(axis=-1)
        bounds = cumulative[..., :-1] / cumulative[..., -1:]
        configurations = tuple(rows[:, self.parents].astype(np.intp).T)
        codes: Floats = (noise[:, None] >= bounds[configurations]).sum(axis=1, dtype=np.float64)
        return codes
