"""The base classes of plugins: a prior on parameters, or a prior on graphs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
from pydantic import SerializerFunctionWrapHandler, model_serializer

from dagscore.config import Config
from dagscore.data.sample import Sample, VariableType
from dagscore.names import Floats, Ints, Name, Parents


class Evidence(NamedTuple):
    """A natural-log marginal likelihood and its standard error, which is 0 when exact."""

    log: float
    se: float = 0.0


type Scorer = Callable[[int, Parents], float | Evidence]
"""A prior bound to data: the log evidence of a node given its parents; -inf excludes the family."""


@dataclass(frozen=True)
class Traits:
    """The properties that a prior declares under its options. The defaults assume nothing.

    Attributes
    ----------
    needs_rows
        It reads `Sample.rows`, so a summary is rejected and incomplete rows are dropped.
        Otherwise only the moments are kept, with EM for missing values.
    score_equivalent
        Markov-equivalent graphs get equal evidence.
    gaussian_errors
        The model is linear with Gaussian errors, so equivalent graphs are not identifiable.
    proper
        The evidence is a density of the rows in their units, comparable with other priors'.
    monte_carlo
        The evidence is a seeded estimate with a standard error.
    fixed_in_advance
        No hyperparameter depends on the data, not even on their scale.
    variable_types
        The types that it takes. It gets every usable column, with level codes for categories, and
        a table with another type is refused. With None it gets the numeric columns, as numbers.
    accepts_missing
        With `needs_rows`, incomplete rows are kept, with NaN. It must score all graphs on the same
        information.
    accepts_weights
        With `needs_rows`, it reads `Sample.weights`. Otherwise weighted rows are repeated.
    masks_outliers
        Gross outliers, such as 999 on a scale of 1 to 7, are treated as missing values. It is read
        from the prior that the user names, and holds for any prior that this resolves to.
    resolves_on_types
        `resolve` reads only the types of the columns, so `monitor` calls it on the first batch
        instead of waiting for `resolve_n` rows.
    """

    needs_rows: bool = True
    score_equivalent: bool = False
    gaussian_errors: bool = False
    proper: bool = False
    monte_carlo: bool = False
    fixed_in_advance: bool = False
    variable_types: frozenset[VariableType] | None = None
    accepts_missing: bool = False
    accepts_weights: bool = False
    masks_outliers: bool = False
    resolves_on_types: bool = False

    @property
    def is_orientable(self) -> bool:
        """Whether a score difference between equivalent graphs is evidence of direction."""
        return not (self.gaussian_errors or self.score_equivalent)


class Plugin(Config):
    """A named, frozen set of options. The docstring's first line describes it to users."""

    name: ClassVar[str]
    citations: ClassVar[tuple[str, ...]] = ()
    """References for the methods paragraph of a report."""

    @model_serializer(mode="wrap")
    def _serialize_with_name(self, handler: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {"name": self.name, **handler(self)}

    @property
    def label(self) -> str:
        """The name with the scalar options that differ from their defaults: "moment (h=2)"."""
        changed = [
            f"{key}={value.label if isinstance(value, Plugin) else value}"
            for key, value in self
            if isinstance(value, str | int | float | Plugin)
            and value != type(self).model_fields[key].get_default(call_default_factory=True)
        ]
        return f"{self.name} ({', '.join(changed)})" if changed else self.name


class Prior(Plugin):
    """Computes the log evidence of families. Fields are its options.

    Override `log_evidence`; or override `bind`, to prepare once or to return a `Kernel`.
    """

    traits: ClassVar[Traits] = Traits()

    def declared(self) -> Traits:
        """Return the traits. Override this method if they depend on the options."""
        return self.traits

    def log_evidence(self, sample: Sample, node: int, parents: Parents) -> float | Evidence:
        """Compute the log evidence of one family, in the data's original units."""
        raise NotImplementedError("a prior must define log_evidence or bind")

    def bind(self, sample: Sample) -> Scorer:
        """Return the scorer of this sample's families, which must be thread-safe."""
        return partial(self.log_evidence, sample)


class Resolution(NamedTuple):
    """The prior that `resolve` chose for a table, with one sentence that the result shows."""

    prior: Prior
    reason: str


@dataclass(frozen=True, eq=False)
class Kernel:
    """A scorer that searches call without leaving compiled code.

    Attributes
    ----------
    score
        Compiled `score(tables, numbers, node, parents) -> float`. `parents` is an int64 array in
        any order.
    tables, numbers
        The data that the functions read: a 3-D and a 1-D array of floats.
    changes
        Optional compiled `changes(tables, numbers, node, parents, floor, out) -> float`. It
        returns the family's score and sets `out[v]` to the gain from adding v, or from removing it
        if it is a parent. An addition that gains no more than `floor` may be given as -inf.
        Under a finite floor gains only guide a search, so on more than eight variables an expensive
        kernel may estimate those that are far from the floor.
    """

    score: Callable[[Floats, Floats, int, Ints], float]
    tables: Floats
    numbers: Floats
    changes: Callable[[Floats, Floats, int, Ints, float, Floats], float] | None = None

    table_dtype: ClassVar[type[np.generic]] = np.float64

    def __post_init__(self) -> None:
        # Read-only or Fortran-order arrays are distinct types in numba.
        for field, dimensions, dtype in (
            ("tables", 3, self.table_dtype),
            ("numbers", 1, np.float64),
        ):
            array = np.require(getattr(self, field), dtype, ["C", "W"])
            if array.ndim != dimensions:
                raise ValueError(
                    f"Kernel.{field} must be a {dimensions}-D array; got {array.ndim}-D"
                )
            object.__setattr__(self, field, array)

    def __call__(self, node: int, parents: Parents) -> float | Evidence:
        return self.score(self.tables, self.numbers, node, np.array(parents, np.int64))


@dataclass(frozen=True, eq=False)
class IntegerKernel(Kernel):
    """A `Kernel` whose `tables` is a 3-D int64 array, for codes, counts or bitsets."""

    score: Callable[[Any, Floats, int, Ints], float]
    tables: Any
    changes: Callable[[Any, Floats, int, Ints, float, Floats], float] | None = None

    table_dtype: ClassVar[type[np.generic]] = np.int64


class GraphWeights(NamedTuple):
    """A log prior over DAGs, up to a constant, that decomposes over families.

    A family with k parents adds `by_count[k]`, and `by_edge[parent, child]` for each parent.
    """

    by_count: Floats
    by_edge: Floats | None = None

    def compute_log_weight(self, node: int, parents: Parents) -> float:
        edges = 0.0 if self.by_edge is None else self.by_edge[list(parents), node].sum()
        return float(self.by_count[len(parents)] + edges)


class GraphPrior(Plugin):
    """Assigns a prior probability to each DAG. Fields are its options."""

    def weights(self, names: tuple[Name, ...]) -> GraphWeights:
        """Return the log weights of graphs on these variables."""
        raise NotImplementedError("a graph prior must define weights")
