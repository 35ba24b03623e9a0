"""Johnson and Rossell's inverse moment prior, as a dagscore plugin."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache

from pydantic import Field, PositiveFloat, TypeAdapter

from dagscore.plugin import AnyPrior, Edge, Edges, Prior, Sample, Scorer, Traits, hookimpl


@cache
def _build_default_base() -> Prior:
    return TypeAdapter[Prior](AnyPrior).validate_python("bge")


class InverseMoment(Prior):
    """A non-local prior under which evidence for a true null grows faster than any power of n."""

    name = "imom"
    citations = (
        "Johnson and Rossell (2010). On the use of non-local prior densities in Bayesian "
        "hypothesis tests. Journal of the Royal Statistical Society B 72.",
    )

    tau: PositiveFloat = 0.133
    """A slope's modes lie at ±√tau error sds. By default 1% of the prior lies within ±0.2."""
    base: AnyPrior = Field(default_factory=_build_default_base)
    """A normal-gamma prior for everything but the tested slopes: bge, linear or conjugate."""
    untested: Edges = ()
    """Edges that keep the base prior, besides those that are required or in every candidate."""

    def declared(self) -> Traits:
        # Slopes are per sd of the parent, which the data supply.
        return replace(self.base.declared(), score_equivalent=False, fixed_in_advance=False)

    def bind(self, sample: Sample) -> Scorer:
        # Imported lazily, so that listing the plugins does not import numba.
        from dagscore_imom.scorer import InverseMomentScorer

        return InverseMomentScorer(self.base, sample, self.tau, self.untested)

    def with_untested(self, edges: Collection[Edge]) -> Prior:
        return self.model_copy(update={"untested": (*self.untested, *edges)})

    def variants(self) -> Mapping[str, Prior]:
        return {
            "narrower slopes": self.model_copy(update={"tau": self.tau / 4}),
            "wider slopes": self.model_copy(update={"tau": self.tau * 4}),
        }


@hookimpl
def dagscore_priors() -> list[type[Prior]]:
    return [InverseMoment]
