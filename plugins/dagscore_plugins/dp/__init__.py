"""The `dp` prior: regression with errors from a Dirichlet process mixture of normals."""

import math
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, ClassVar, Literal, get_args

from pydantic import Field, field_validator

from dagscore.plugin import Prior, Sample, Scorer, Traits, VariableType, hookimpl

type Form = Literal["linear", "cubic", "spline", "spread"]
FORM_PENALTIES: Mapping[Form, int] = {"linear": 0, "cubic": 0, "spline": 2, "spread": 3}


class DirichletProcess(Prior):
    """Errors of any shape, from a Dirichlet process mixture. Can tell x -> y from y -> x."""

    name: ClassVar[str] = "dp"
    traits: ClassVar[Traits] = Traits(
        proper=True, monte_carlo=True, masks_outliers=True, resolves_on_types=True
    )
    citations: ClassVar[tuple[str, ...]] = (
        "Miyazaki, Hoshino and Shigemasu. Determining the direction of the path using a "
        "Bayesian semiparametric model.",
    )

    forms: tuple[Form, ...] = Field(("linear", "spline", "spread"), min_length=1)
    """The functional forms to average over: linear, cubic, spline, spread."""
    parsimony: float = Field(0.2, ge=0)
    """Log prior weights, in units of parsimony·√n: spline -2, spread -3. With 0 all are equal."""
    concentration: float = Field(1.0, gt=0, le=100)
    """The Dirichlet process's concentration. Larger values give more clusters."""
    mean: float = 0.0
    """The prior mean of a cluster's mean."""
    kappa: float = Field(0.02, gt=0)
    """A cluster's mean has the cluster's variance divided by this."""
    shape: float = Field(0.5, gt=0)
    """The shape of the inverse gamma prior on a cluster's variance."""
    rate: float = Field(0.01, gt=0)
    """The rate of the inverse gamma prior on a cluster's variance."""
    slope_sd: float = Field(1.0, gt=0)
    """The prior standard deviation of a slope."""
    standardize: bool = True
    """Measure slopes in sds of the columns, and the mixture in the scale of the residuals."""
    truncation: int | None = Field(None, ge=2, le=10_000)
    """The Gibbs sampler's maximum component count. By default set from concentration and n."""
    resample: bool = True
    """Resample particles and balance the order of rows. False is the published algorithm."""
    target_error: float | None = Field(None, ge=0)
    """The standard error at which a family's estimate stops. By default 0.009 √n."""
    budget: int | None = Field(None, ge=4)
    """A family's maximum cost, in runs of 64 particles and 32 sweeps. By default 100 to 5,000."""

    @field_validator("forms", mode="before", json_schema_input_type=Form | tuple[Form, ...])
    @classmethod
    def _wrap_single_form(cls, forms: Any) -> Any:
        return (forms,) if isinstance(forms, str) else forms

    @field_validator("forms")
    @classmethod
    def _sort_forms(cls, forms: tuple[Form, ...]) -> tuple[Form, ...]:
        return tuple(form for form in get_args(Form.__value__) if form in forms)

    @property
    def label(self) -> str:
        if self.forms == type(self).model_fields["forms"].default:
            return super().label
        return f"{super().label} [{', '.join(self.forms)}]"

    def declared(self) -> Traits:
        # Splines take their knots from the data.
        fixed = not self.standardize and set(self.forms) <= {"linear", "cubic"}
        return replace(self.traits, fixed_in_advance=fixed)

    def log_weight(self, form: Form, n: int) -> float:
        """Return the log prior probability of `form`.

        A curve or a varying spread can imitate a reversed linear model, exactly so with exponential
        or uniform errors. Two such fits differ by chance on the order of √n, so the more flexible
        form is penalized on that order. A real departure gains O(n), and exceeds the penalty.
        """
        logs = {each: -self.parsimony * math.sqrt(n) * FORM_PENALTIES[each] for each in self.forms}
        max_log = max(logs.values())
        return (
            logs[form] - max_log - math.log(sum(math.exp(log - max_log) for log in logs.values()))
        )

    def resolve(self, sample: Sample) -> Prior:
        """Request level codes if a column has labels. Otherwise every column is read as numbers."""
        is_numeric = all(isinstance(level, Real) for levels in sample.levels for level in levels)
        if self.traits.variable_types or (is_numeric and "nominal" not in sample.types):
            return self
        return TypedDirichletProcess(**{key: getattr(self, key) for key in self.model_fields_set})

    def bind(self, sample: Sample) -> Scorer:
        from dagscore_plugins.dp.scorer import MixtureScorer

        return MixtureScorer(self, sample)

    def variants(self) -> Mapping[str, Prior]:
        changes = {
            "narrower slopes": {"slope_sd": self.slope_sd / 2},
            "wider slopes": {"slope_sd": self.slope_sd * 2},
            "fewer clusters": {"concentration": self.concentration / 3},
            "more clusters": {"concentration": self.concentration * 3},
        }
        return {label: self.model_copy(update=change) for label, change in changes.items()}


class TypedDirichletProcess(DirichletProcess):
    """Errors of any shape, from a Dirichlet process mixture, on a table with categories."""

    traits: ClassVar[Traits] = replace(
        DirichletProcess.traits, variable_types=frozenset(get_args(VariableType.__value__))
    )


@hookimpl
def dagscore_priors() -> list[type[Prior]]:
    return [DirichletProcess]
