"""La Rocca and Consonni's conjugate prior."""

from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import model_validator

from dagscore.plugin import (
    InputError,
    Name,
    Prior,
    Sample,
    Scorer,
    Study,
    Traits,
    build_study_sample,
    hookimpl,
)
from dagscore_plugins.bge import BGe
from dagscore_plugins.gaussian.explicit import ExplicitScorer, FamilyPrior
from dagscore_plugins.gaussian.scaling import ScalablePrior

LA_ROCCA_CONSONNI = (
    "La Rocca and Consonni. Non local alternative priors for Gaussian directed acyclic graphical "
    "models."
)


class Conjugate(ScalablePrior):
    """A normal-gamma prior from an earlier study, or explicit values. With neither, as bge."""

    name = "conjugate"
    citations = (LA_ROCCA_CONSONNI,)

    study: Study | None = None
    """Earlier rows or their summary. Each family's prior is its least-squares fit there."""
    families: tuple[FamilyPrior, ...] = ()
    """Explicit hyperparameters: node, parents, e, E, s and n0 for each family to be scored."""

    @model_validator(mode="after")
    def _check_single_source(self) -> Self:
        if self.study is not None and self.families:
            raise ValueError("give `study` or `families`, not both.")
        return self

    def declared(self) -> Traits:
        traits = BGe().declared()
        if self.study is None and not self.families:
            return traits
        return replace(traits, score_equivalent=False, fixed_in_advance=True)

    def bind(self, sample: Sample) -> Scorer:
        from dagscore_plugins.gaussian.scorers import build_conjugate_scorer

        if self.study is None and not self.families:
            return BGe(strength=self.strength).bind(sample)
        if not sample.has_units:
            raise InputError(
                "prior='conjugate' with `study` or `families` requires `Summary.means` and "
                "`Summary.sds`; got None."
            )
        if self.study is None:
            return ExplicitScorer(sample, self.families, self.strength)
        if sample.names not in self._study_cache:
            self._study_cache[sample.names] = build_study_sample(self.study, sample.names)
        study, p = self._study_cache[sample.names], len(sample.names)
        if study.n <= p + 1:
            raise InputError(
                f"`study` needs more than {p + 1} rows for {p} variables; got {study.n}."
            )
        sd_ratios = study.sds / sample.sds
        # Scaling n0 with the scatter matrix keeps the prior error variance equal to the study's.
        return build_conjugate_scorer(
            sample,
            scatter=self.strength
            * (study.n - 1)
            * study.correlation
            * np.outer(sd_ratios, sd_ratios),
            means=study.means,
            mean_weight=study.n,
            n0=np.full(p, self.strength * study.n),
            relative_slopes=False,
        )

    @cached_property
    def _study_cache(self) -> dict[tuple[Name, ...], Sample]:
        """Study samples by variable names, because `monitor` binds the prior for every batch."""
        return {}


@hookimpl
def dagscore_priors() -> list[type[Prior]]:
    return [Conjugate]
