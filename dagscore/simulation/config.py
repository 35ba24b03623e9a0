"""The simulation config, shared by Python and YAML."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    field_validator,
    model_validator,
)

from dagscore.config import Config, Count, validate_seed
from dagscore.data.dataset import build_dataset
from dagscore.data.sample import Sample
from dagscore.errors import InputError
from dagscore.graphs.dags import sort_topologically
from dagscore.names import Name, NameIndex
from dagscore.priors.options import Study
from dagscore.simulation import sources
from dagscore.simulation.distributions import GAUSSIAN, Distribution
from dagscore.simulation.mechanisms import Mechanism, Term
from dagscore.simulation.model import GROUP_COLUMN, TIME_COLUMN, Model
from dagscore.simulation.networks import GraphOrNetwork, NetworkGraph
from dagscore.simulation.variable_types import (
    DEFAULT_LABELS,
    TypeSpec,
    discretize_equation,
    sample_mixed_types,
)

MAX_VARIABLES = 5000
MAX_GROUP_CELLS = 50_000_000
MAX_LAG = 100
MAX_LAGGED_COLUMNS = 1000
"""The limit on variables times lags, which keeps the test of stationarity within seconds."""
SOURCES = ("equations", "graph", "variables")
_CONTINUOUS_KEYS = {"errors", "group_size", "icc"}
_RANDOM_KEYS = {"weights", "form", "types", "max_lag", "lagged_degree", *_CONTINUOUS_KEYS}
APPLICABLE_KEYS = {
    "`equations`": {"equations", "types", *_CONTINUOUS_KEYS},
    "`graph`": {"graph", *_RANDOM_KEYS},
    "`study`": {"graph", "study", "effects", *_CONTINUOUS_KEYS},
    "`variables`": {"variables", "degree", "shape", *_RANDOM_KEYS},
    "a linear Gaussian network": {"graph", *_CONTINUOUS_KEYS},
    "a discrete network": {"graph"},
}

Share = Annotated[float, Field(ge=0, le=1)]
Lag = Annotated[int, Field(ge=1, le=MAX_LAG)]


def _expand_bounds(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else (value, value)


class Equation(Config):
    """One variable: intercept + Σ slope·parent + Σ cubic·parent³ + error."""

    intercept: float = 0.0
    slopes: dict[Any, float] = Field(default_factory=dict)
    """Each parent's coefficient."""
    cubic: dict[Any, float] = Field(default_factory=dict)
    """The coefficient of each parent's cube."""
    errors: Distribution | None = None
    """This variable's error distribution, if it differs from the default."""
    sd: PositiveFloat | None = None
    """Scales the error to this standard deviation."""
    lags: dict[Lag, dict[Any, float]] = Field(default_factory=dict)
    """For each lag, the coefficients of the variables' earlier values."""
    icc: Share | None = None
    """This variable's `icc`. With 1, and no parent that varies, it is constant within groups."""


class SimulationConfig(Config):
    """Give `equations`; or a `graph`, with or without a `study`; or a number of `variables`."""

    n: Count = 1000
    """The number of rows."""
    equations: dict[Any, Equation] | None = None
    """Each variable's equation."""
    graph: GraphOrNetwork | None = None
    """The true graph, with random weights unless `study` is given; or a network or BIF file."""
    study: Study | None = None
    """Earlier data that determine the graph's effects."""
    effects: Literal["drawn", "fixed"] = "drawn"
    """With a study: draw each replicate's effects from its posterior, or fix its estimates."""
    variables: Count | None = Field(None, le=MAX_VARIABLES)
    """The number of nodes of a random graph."""
    degree: NonNegativeFloat = 2.0
    """A random graph's mean degree."""
    shape: Literal["erdos-renyi", "scale-free"] = "erdos-renyi"
    """A random graph has equal edge probabilities, or preferential attachment."""
    weights: Annotated[
        tuple[NonNegativeFloat, NonNegativeFloat],
        BeforeValidator(_expand_bounds, json_schema_input_type=float | tuple[float, float]),
    ] = (0.25, 1.0)
    """The magnitude of random weights, or its bounds. Their signs are random."""
    form: Literal["linear", "cubic"] = "linear"
    """Whether random weights multiply parents or their standardized cubes."""
    errors: Distribution = GAUSSIAN
    """gaussian, bimodal, heavy-tailed, skewed, or a mixture's weights, means and variances."""
    types: Literal["mixed", "binary", "ordinal", "nominal"] | dict[Any, Any] = Field(
        default_factory=dict
    )
    """binary, ordinal or nominal, for all variables; mixed, which draws the types; or by variable,
    a type or a list of ordered levels."""
    group_size: Count | None = None
    """The number of consecutive rows that share a `site_id` and its random intercepts."""
    icc: Share = 0.5
    """With `group_size`: the share of each error's variance that lies between groups."""
    max_lag: Lag | None = None
    """Adds a `date`, each variable's own first lag, and random effects up to this lag."""
    lagged_degree: NonNegativeFloat = 1.0
    """With `max_lag`: the mean number of other variables among a variable's lagged parents."""

    @field_validator("types")
    @classmethod
    def _check_types(cls, types: Any) -> Any:
        for name, spec in types.items() if isinstance(types, Mapping) else ():
            is_label_list = (
                isinstance(spec, list | tuple)
                and all(isinstance(label, str | int | float) for label in spec)
                and len(set(spec)) == len(spec) > 1
            )
            if not is_label_list and spec not in ("continuous", *DEFAULT_LABELS):
                raise InputError(
                    f"{name!r} must be continuous, binary, ordinal, nominal or a list of at least "
                    f"2 distinct levels, not {spec!r:.60}."
                )
        return types

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        given_sources = [key for key in SOURCES if getattr(self, key)]
        if len(given_sources) != 1:
            raise ValueError("give exactly one of equations, graph and variables.")
        if self.graph and len(self.names) == 1 and re.search(r"[./\\]", str(self.names[0])):
            raise ValueError(f"`graph` is not a file and has no edge: {self.names[0]!r}.")
        source = "`study`" if self.study is not None and self.graph else f"`{given_sources[0]}`"
        if isinstance(self.graph, NetworkGraph):
            source = f"a {'discrete' if self.graph.is_discrete else 'linear Gaussian'} network"
        for key in self._list_changed_keys():
            if key != "n" and key not in APPLICABLE_KEYS[source]:
                raise ValueError(f"`{key}` has no effect beside {source}. Remove one.")
        if self.weights[0] > self.weights[1]:
            raise ValueError(f"`weights` must be (lower, upper), not {self.weights}.")
        self._check_design()
        self._resolve_types(np.random.default_rng(0))
        if not self.variables:
            model = self.model(0)
            sort_topologically(model.parents, model.names, "The model")
        return self

    def _list_changed_keys(self) -> list[str]:
        return [
            key
            for key, field in type(self).model_fields.items()
            if getattr(self, key) != field.get_default(call_default_factory=True)
        ]

    def _check_design(self) -> None:
        equations, p = (self.equations or {}).values(), len(self.names)
        changed_keys = self._list_changed_keys()
        if not self.group_size and ("icc" in changed_keys or any(each.icc for each in equations)):
            raise ValueError("`icc` needs `group_size`.")
        if not self.max_lag and "lagged_degree" in changed_keys:
            raise ValueError("`lagged_degree` needs `max_lag`.")
        if self.max_lag and self.form == "cubic":
            raise ValueError("`max_lag` needs form='linear', since cubic feedback diverges.")
        if self.equations and self.types == "mixed":
            raise ValueError("with `equations`, `types` must give each type by variable.")
        if (self.group_size or 0) * p > MAX_GROUP_CELLS:
            raise ValueError(
                f"`group_size` must be at most {MAX_GROUP_CELLS // p:,}, not {self.group_size:,}."
            )
        max_lag = self.max_lag or max((lag for each in equations for lag in each.lags), default=0)
        if p * max_lag > MAX_LAGGED_COLUMNS:
            raise ValueError(
                f"variables times lags must be at most {MAX_LAGGED_COLUMNS:,}, not {p * max_lag:,}."
            )
        for column, is_added in ((GROUP_COLUMN, self.group_size), (TIME_COLUMN, max_lag)):
            if is_added and column in self.names:
                raise ValueError(f"the simulation adds a column {column!r}. Rename that variable.")

    @property
    def names(self) -> tuple[Name, ...]:
        if self.variables:
            return tuple(f"X{index + 1}" for index in range(self.variables))
        return self.graph.names if self.graph else tuple(self.equations or ())

    def model(self, seed: int) -> Model:
        """Build the model, drawing its random graph and coefficients from `seed`."""
        rng, graph = np.random.default_rng(validate_seed(seed)), self.graph
        if isinstance(graph, NetworkGraph) and graph.is_discrete:
            return Model(self.names, graph.build_table_mechanisms())
        mechanisms = self._build_mechanisms(rng)
        if self.group_size:
            iccs = [each.icc for each in (self.equations or {}).values()] or [None] * len(
                mechanisms
            )
            mechanisms = [
                mechanism._replace(icc=self.icc if icc is None else icc)
                for mechanism, icc in zip(mechanisms, iccs, strict=True)
            ]
        return Model(self.names, tuple(mechanisms), self.group_size)

    def _build_mechanisms(self, rng: np.random.Generator) -> list[Mechanism]:
        if self.equations:
            types = self._resolve_types(rng)
            return list(map(discretize_equation, self._equation_mechanisms, types, strict=True))
        if isinstance(self.graph, NetworkGraph):
            return list(self.graph.build_linear_mechanisms(self.errors))
        if self.graph:
            dag = self.graph.to_dag(self.names)
        else:
            dag = sources.sample_dag(len(self.names), self.degree, self.shape == "scale-free", rng)
        if self.study is not None:
            return sources.fit_study_mechanisms(
                dag, self._study_sample, self.errors, rng if self.effects == "drawn" else None
            )
        mechanisms = sources.sample_mechanisms(dag, self.weights, self.errors, rng)
        if self.types or self.form == "cubic":
            types = self._resolve_types(rng)
            sources.calibrate_mechanisms(mechanisms, self.form == "cubic", types, rng)
        if self.max_lag:
            sources.add_lagged_terms(mechanisms, self.max_lag, self.lagged_degree, rng)
        return mechanisms

    def _resolve_types(self, rng: np.random.Generator) -> list[TypeSpec]:
        if self.types == "mixed":
            return sample_mixed_types(len(self.names), rng)
        if isinstance(self.types, str):
            return [self.types] * len(self.names)
        types: list[TypeSpec] = ["continuous"] * len(self.names)
        name_index = NameIndex(self.names, "the model")
        for name, spec in self.types.items():
            types[name_index[name]] = tuple(spec) if isinstance(spec, list) else spec
        return types

    @cached_property
    def _study_sample(self) -> Sample:
        assert self.study is not None
        return min(build_dataset(self.study, self.names).samples, key=lambda sample: sample.n)

    @cached_property
    def _equation_mechanisms(self) -> list[Mechanism]:
        name_index = NameIndex(self.names, "the equations")
        mechanisms = []
        for equation in (self.equations or {}).values():
            term_groups = [(equation.slopes, 1, 0), (equation.cubic, 3, 0)]
            term_groups += [(slopes, 1, lag) for lag, slopes in equation.lags.items()]
            terms = tuple(
                Term(name_index[parent], coefficient, power, lag)
                for coefficients, power, lag in term_groups
                for parent, coefficient in coefficients.items()
            )
            errors = equation.errors or self.errors
            scale = equation.sd / errors.sd if equation.sd else 1.0
            mechanisms.append(Mechanism(equation.intercept, terms, errors, scale))
        return mechanisms
