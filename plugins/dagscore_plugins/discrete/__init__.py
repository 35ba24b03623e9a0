"""The default prior for tables of categories, and the counting kernel that it shares."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import Field

from dagscore.plugin import Prior, Sample, Scorer, hookimpl
from dagscore_plugins.discrete.base import CategoricalPrior


class Discrete(CategoricalPrior):
    """For categories: a Dirichlet prior on an unknown subset of each joint table's cells."""

    name = "discrete"
    citations = (
        "Friedman and Singer (1999). Efficient Bayesian parameter estimation in large discrete "
        "domains. Advances in Neural Information Processing Systems 11.",
    )

    pseudocount: Annotated[float, Field(ge=1e-6, le=1e6)] = 0.25
    """The Dirichlet parameter of each possible cell. The default is from benchmarks/discrete.py."""

    def bind(self, sample: Sample) -> Scorer:
        from dagscore_plugins.discrete.scorers import penalize_saturation

        return penalize_saturation(self.build_kernel(sample, self.pseudocount, is_sparse=True))

    def variants(self) -> Mapping[str, Prior]:
        return {
            "sharper probabilities": self.model_copy(update={"pseudocount": self.pseudocount / 2}),
            "flatter probabilities": self.model_copy(update={"pseudocount": self.pseudocount * 2}),
        }


@hookimpl
def dagscore_priors() -> list[type[Prior]]:
    return [Discrete]
