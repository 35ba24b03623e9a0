"""The Bayesian Dirichlet equivalent uniform score."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from dagscore.plugin import InputError, Prior, Sample, Scorer, Traits, hookimpl
from dagscore_plugins.discrete.base import CategoricalPrior

MAX_UNCHECKED_LEVELS = 32


class BDeu(CategoricalPrior):
    """For categories: a uniform Dirichlet prior on the joint distribution, as in pgmpy."""

    name = "bdeu"
    citations = (
        "Heckerman, Geiger and Chickering (1995). Learning Bayesian networks: the combination of "
        "knowledge and statistical data. Machine Learning 20.",
    )

    equivalent_sample_size: Annotated[float, Field(ge=1e-6, le=1e6)] = 1.0
    """The weight of the prior, in rows. bnlearn's default is 1, and pgmpy's is 10."""

    def declared(self) -> Traits:
        return replace(super().declared(), proper=self.missing_values != "impute")

    def bind(self, sample: Sample) -> Scorer:
        kernel = self.build_kernel(sample, self.equivalent_sample_size)
        for v, (name, levels) in enumerate(zip(sample.names, sample.levels, strict=True)):
            if len(levels) > MAX_UNCHECKED_LEVELS and kernel.prefers_uninformative_parents(v):
                raise InputError(
                    f"{str(name)!r} has too many levels ({len(levels)}) for prior='bdeu' on "
                    f"{sample.n:,} rows: parents that predict nothing would raise its score. "
                    "Use prior='discrete', or merge its levels."
                )
        return kernel

    def variants(self) -> Mapping[str, Prior]:
        size = self.equivalent_sample_size
        return {
            "sharper probabilities": self.model_copy(update={"equivalent_sample_size": size / 4}),
            "flatter probabilities": self.model_copy(update={"equivalent_sample_size": size * 4}),
        }


@hookimpl
def dagscore_priors() -> list[type[Prior]]:
    return [BDeu]
