"""Normal-gamma priors with explicit hyperparameters for each family."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import ConfigDict, PositiveFloat, model_validator

from dagscore.plugin import (
    Config,
    Evidence,
    Fit,
    Floats,
    InputError,
    NameIndex,
    NormalGamma,
    Parents,
    Sample,
)

if TYPE_CHECKING:
    from dagscore_plugins.gaussian.scorers import ConjugateScorer


class FamilyPrior(Config):
    """One family's η | γ ~ N(e, (γE)⁻¹), γ ~ Gamma(n0/2, rate s/2), in original units."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    node: str
    parents: tuple[str, ...] = ()
    e: tuple[float, ...]
    """The prior mean of the intercept, and then of each parent's slope."""
    E: tuple[tuple[float, ...], ...]
    """The precision matrix of `e`, relative to the error's."""
    s: PositiveFloat
    n0: PositiveFloat

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        size = len(self.parents) + 1
        if len(self.e) != size or [len(row) for row in self.E] != [size] * size:
            raise ValueError(f"e needs {size} values and E {size} by {size}, the intercept first.")
        precision = np.array(self.E)
        if not np.allclose(precision, precision.T) or np.linalg.eigvalsh(precision)[0] <= 0:
            raise ValueError("E must be symmetric and positive definite.")
        return self


@dataclass(frozen=True, eq=False)
class ExplicitScorer:
    """Converts each `FamilyPrior` to a scatter matrix of its variables, for the shared kernel."""

    sample: Sample
    priors: tuple[FamilyPrior, ...]
    strength: float
    relative_slopes = False

    def __call__(self, node: int, parents: Parents) -> float | Evidence:
        scorer, family = self._build_scorer(node, parents)
        return scorer(*family)

    def normal_gamma(self, node: int, parents: Parents) -> tuple[NormalGamma, NormalGamma]:
        scorer, family = self._build_scorer(node, parents)
        return scorer.normal_gamma(*family)

    def fit(self, node: int, parents: Parents) -> Fit:
        scorer, family = self._build_scorer(node, parents)
        return scorer.fit(*family)

    def _build_scorer(
        self, node: int, parents: Parents
    ) -> tuple[ConjugateScorer, tuple[int, Parents]]:
        from dagscore_plugins.gaussian.scorers import build_conjugate_scorer

        prior, order = self._find_prior(node, parents)
        e, precision = np.array(prior.e)[order], np.array(prior.E)[np.ix_(order, order)]
        # E is Z'Z of pseudo-observations: it encodes their count, means and scatter matrix.
        weight, k = precision[0, 0], len(parents)
        means = precision[0, 1:] / weight
        block = self.strength * (precision[1:, 1:] - weight * np.outer(means, means))
        loadings = np.column_stack([np.eye(k), e[1:]])
        scatter: Floats = loadings.T @ block @ loadings
        scatter[k, k] += prior.s
        indices, sample = [*parents, node], self.sample
        family_sample = Sample(
            tuple(sample.names[v] for v in indices),
            sample.n,
            sample.means[indices],
            sample.sds[indices],
            sample.correlation[np.ix_(indices, indices)],
            None if sample.rows is None else sample.rows[:, indices],
        )
        scorer = build_conjugate_scorer(
            family_sample,
            scatter=scatter / np.outer(family_sample.sds, family_sample.sds),
            means=np.append(means, e[0] + math.fsum(means * e[1:])),
            mean_weight=weight,
            n0=np.full(k + 1, prior.n0),
            relative_slopes=False,
        )
        return scorer, (k, tuple(range(k)))

    def _find_prior(self, node: int, parents: Parents) -> tuple[FamilyPrior, list[int]]:
        names = [str(self.sample.names[parent]) for parent in parents]
        for prior in self.priors:
            if prior.node == str(self.sample.names[node]) and set(prior.parents) == set(names):
                return prior, [0, *(1 + NameIndex(prior.parents)[name] for name in names)]
        raise InputError("`families` has no entry for this family. Add one.")
