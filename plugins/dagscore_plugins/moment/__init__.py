"""Non-local moment priors, which have zero density at a tested slope of zero."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from pydantic import Field

from dagscore.plugin import (
    AnyPrior,
    Edge,
    Edges,
    Floats,
    Prior,
    Resolution,
    Sample,
    Scorer,
    SupportsEmbedding,
    SupportsResolve,
    SupportsVariants,
    Traits,
    hookimpl,
)
from dagscore_plugins.auto import Auto
from dagscore_plugins.conjugate import LA_ROCCA_CONSONNI
from dagscore_plugins.gaussian.scaling import ScalablePrior
from dagscore_plugins.linear import Linear

MAX_ORDER = 100


class Moment(Prior):
    """A base prior times each tested slope to the power 2h: faster evidence for a null."""

    name = "moment"
    citations = (
        LA_ROCCA_CONSONNI,
        "Johnson and Rossell (2010). On the use of non-local prior densities in Bayesian "
        "hypothesis tests. Journal of the Royal Statistical Society B 72.",
    )

    h: int = Field(1, ge=0, le=MAX_ORDER)
    """The order. 0 is the base prior."""
    base: AnyPrior = Field(default_factory=Auto)
    """auto, for variables of any type, or linear: both mix three effect sizes. Or a normal-gamma
    prior: bge or conjugate."""
    untested: Edges = ()
    """Edges that keep the base prior, besides those that are required or in every candidate."""

    def model_post_init(self, context: Any) -> None:
        # `resolve` costs a pass over the rows and delays `monitor`, so only this base has it.
        if isinstance(self.base, Auto):
            object.__setattr__(self, "__class__", TypedMoment)

    def declared(self) -> Traits:
        traits = self.base.declared()
        return replace(traits, score_equivalent=traits.score_equivalent and self.h == 0)

    def bind(self, sample: Sample) -> Scorer:
        from dagscore_plugins.moment.scorers import build_moment_scorer

        return build_moment_scorer(self.base, sample, self.h, self.untested)

    def with_untested(self, edges: Collection[Edge]) -> Prior:
        return self.model_copy(update={"untested": (*self.untested, *edges)})

    def with_scale(self, factor: float) -> Prior:
        """Return a copy with the prior sd of the slopes times `factor`, if `base` has a scale."""
        if not isinstance(self.base, ScalablePrior):
            return self
        return self.model_copy(update={"base": self.base.with_scale(factor)})

    def variants(self) -> Mapping[str, Prior]:
        bases = self.base.variants() if isinstance(self.base, SupportsVariants) else {}
        orders = (h for h in (self.h - 1, self.h + 1) if 0 <= h <= MAX_ORDER)
        return {
            **{label: self.model_copy(update={"base": base}) for label, base in bases.items()},
            **{f"h = {h}": self.model_copy(update={"h": h}) for h in orders},
        }


class TypedMoment(Moment):
    """`moment` over `auto`, and over the prior for blocks or tables that `auto` resolves to."""

    def resolve(self, sample: Sample) -> Prior | Resolution:
        result = self.base.resolve(sample) if isinstance(self.base, SupportsResolve) else self.base
        base, reason = result if isinstance(result, Resolution) else (result, "")
        if base is self.base:
            return self
        prior_type = Moment if isinstance(base, Linear) else TypedMoment
        prior = prior_type.model_construct(h=self.h, base=base, untested=self.untested)
        return Resolution(prior, reason)

    @property
    def block_sizes(self) -> tuple[int, ...]:
        return self.base.block_sizes if isinstance(self.base, SupportsEmbedding) else ()

    def embed(self, rows: Floats) -> Floats:
        assert isinstance(self.base, SupportsEmbedding)
        return self.base.embed(rows)

    def bind(self, sample: Sample) -> Scorer:
        from dagscore_plugins.moment.blocks import build_block_moment_scorer

        return build_block_moment_scorer(self.base, sample, self.h, self.untested)


@hookimpl
def dagscore_priors() -> list[type[Prior]]:
    return [Moment]
