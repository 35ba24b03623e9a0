"""Optional protocols of a prior, or of the scorer that its `bind` returns."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, runtime_checkable

from dagscore.data.sample import Sample
from dagscore.names import Edge, Floats, Parents
from dagscore.priors.interface import Prior, Resolution, Scorer


@dataclass(frozen=True, eq=False)
class LinearFit:
    """A linear regression in original units.

    The slopes, one for each parent in the order given, have a Student t posterior with location
    `slopes`, scale matrix `scale` and `dof` degrees of freedom.
    """

    intercept: float
    slopes: Floats
    scale: Floats
    dof: float
    error_sd: float


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted family. Every attribute is optional.

    Attributes
    ----------
    line
        The coefficients, where the family is linear.
    predict
        The node's mean for each row of parents' values.
    residuals
        One for each row, on the scale on which the model assumes them identically distributed.
    error_density
        The fitted density of those residuals.
    shares
        The posterior probability of each functional form.
    spread
        The multiplier of the residual scale for each row of parents' values; None means 1.
    log_densities
        Each row's log density, where it is not that of its residual, as for rounded values.
    probabilities
        For a categorical node, the probability of each level (columns) for each row of parents'
        values, in which categorical parents are level codes.
    """

    line: LinearFit | None = None
    predict: Callable[[Floats], Floats] | None = None
    residuals: Floats | None = None
    error_density: Callable[[Floats], Floats] | None = None
    shares: Mapping[str, float] = field(default_factory=dict)
    spread: Callable[[Floats], Floats] | None = None
    log_densities: Floats | None = None
    probabilities: Callable[[Floats], Floats] | None = None


class NormalGamma(NamedTuple):
    """Slopes β | γ ~ N(mean, covariance / γ), with error precision γ ~ Gamma(shape, rate)."""

    mean: Floats
    covariance: Floats
    shape: float
    rate: float


@runtime_checkable
class SupportsResolve(Protocol):
    """A prior that depends on the table."""

    def resolve(self, sample: Sample) -> Prior | Resolution:
        """Choose the prior for a table, from a uniform subsample of its typed rows.

        `sample.rows` keeps NaN, and is None for a summary. `sample.n` is the table's row count.
        It is called again on the result, until that has no `resolve` or returns itself.
        """


@runtime_checkable
class SupportsEmbedding(Protocol):
    """A prior that is bound to the moments of a fixed block of columns for each variable."""

    @property
    def block_sizes(self) -> tuple[int, ...]:
        """The number of embedded columns of each variable."""

    def embed(self, rows: Floats) -> Floats:
        """Map typed rows to embedded rows. A missing value gives NaN across its block."""


@runtime_checkable
class SupportsFit(Protocol):
    """A scorer that can fit a family, for intervals, effects, plots and residual diagnostics."""

    def fit(self, node: int, parents: Parents) -> Fit: ...


@runtime_checkable
class SupportsNormalGamma(Protocol):
    """A scorer that can serve as the base of a non-local prior."""

    @property
    def relative_slopes(self) -> bool:
        """Whether a non-local prior should weigh β√γ, the slope in error sds, instead of β."""

    def normal_gamma(self, node: int, parents: Parents) -> tuple[NormalGamma, NormalGamma]:
        """Return the family's prior and posterior parameters, in the prior's working units."""


@runtime_checkable
class SupportsApproximation(Protocol):
    """An expensive scorer with a cheap surrogate, which searches use for screening."""

    def approximation(self) -> Scorer: ...


@runtime_checkable
class SupportsTargetError(Protocol):
    """A Monte Carlo scorer that can stop at a target standard error."""

    def within(self, error: float) -> Scorer:
        """Return a scorer that stops once a family's standard error is at most `error`."""


@runtime_checkable
class SupportsUntestedEdges(Protocol):
    """A non-local prior, which treats the edges under test differently from the rest."""

    def with_untested(self, edges: Collection[Edge]) -> Prior:
        """Return a copy with `edges` added to its untested edges."""


@runtime_checkable
class SupportsScale(Protocol):
    """A prior whose scale can be varied, for the plot of the Bayes factor against it."""

    def with_scale(self, factor: float) -> Prior:
        """Return a copy whose prior sd of the effects is `factor` times this one's."""


@runtime_checkable
class SupportsVariants(Protocol):
    """A prior that lists alternative settings, for the sensitivity table."""

    def variants(self) -> Mapping[str, Prior]: ...
