"""The small problem on which a prior is checked."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, cycle
from typing import Any

import numpy as np
import pandas as pd

from dagscore.data.dataset import Data, Dataset, as_source, build_dataset
from dagscore.data.sample import VariableType
from dagscore.graphs.dags import Dag
from dagscore.names import Name
from dagscore.priors.interface import Evidence, Prior
from dagscore.priors.resolution import resolve_priors
from dagscore.scoring.local_score import Family, LocalScore

ROW_COUNT = 200
CATEGORICAL_ROW_COUNT = 600
LEVELS: dict[VariableType, tuple[str, ...]] = {
    "binary": ("no", "yes"),
    "nominal": ("east", "north", "west"),
    "ordinal": ("low", "medium", "high"),
}
KNOWN_DAG: Dag = ((), (), (0, 1), (2,))
"""a -> c <- b and c -> d, which no other DAG is equivalent to."""
ROUNDING_TOLERANCE = 1e-6
MAX_STANDARD_ERRORS = 5


class CheckFailure(Exception):
    """A check failed; the message reports the observed values."""


class NotApplicable(Exception):
    """A check does not apply to this prior; the message gives the reason."""


def simulate_rows(p: int) -> pd.DataFrame:
    """Simulate linear Gaussian data from the first p variables of `KNOWN_DAG`, in unequal units."""
    a, b, c, d = np.random.default_rng(3).normal(size=(4, ROW_COUNT))
    c = a - 0.8 * b + c
    d = 0.7 * c + d
    return pd.DataFrame({"a": 40 * a + 7, "b": 0.5 * b, "c": 3 * c - 20, "d": d + 2}).iloc[:, :p]


def simulate_typed_rows(p: int, types: Collection[VariableType]) -> pd.DataFrame:
    """Simulate the first p variables of `KNOWN_DAG`, cycling through `types`."""
    noise = np.random.default_rng(3).normal(size=(p, CATEGORICAL_ROW_COUNT))
    order: tuple[VariableType, ...] = ("binary", "nominal", "continuous", "ordinal")
    ordered_types = [each for each in order if each in types]
    scores, columns = list[Any](), {}
    for node, variable_type in zip(range(p), cycle(ordered_types), strict=False):
        values = noise[node] + sum(scores[parent] for parent in KNOWN_DAG[node])
        column: Any = values
        if levels := LEVELS.get(variable_type):
            codes = pd.qcut(values, len(levels), labels=False)
            values = (codes - codes.mean()) / codes.std()
            column = pd.Categorical.from_codes(codes, pd.Index(levels), variable_type == "ordinal")
        scores.append(values)
        columns["abcd"[node]] = column
    return pd.DataFrame(columns)


def bind_prior(prior: Prior, data: Data, names: Sequence[Name] | None = None) -> LocalScore:
    """Resolve and bind `prior` as the methods do."""
    source = as_source(data)
    (resolved,), view = resolve_priors([prior], [source], names)
    if isinstance(data, pd.DataFrame) and not view.is_typed:
        view = replace(view, needs_rows=True)  # So that a comparison with the summary is a test.
    return LocalScore(build_dataset(source, names, view), resolved)


@dataclass(frozen=True, eq=False)
class CheckProblem:
    """An unresolved prior, and rows on so few variables that every family can be scored."""

    prior: Prior
    rows: pd.DataFrame
    is_simulated: bool

    @cached_property
    def local_score(self) -> LocalScore:
        return bind_prior(self.prior, self.rows)

    @property
    def dataset(self) -> Dataset:
        return self.local_score.dataset

    @property
    def categorical_names(self) -> list[Name]:
        return list(self.rows.select_dtypes("category"))

    @cached_property
    def all_families(self) -> list[Family]:
        p = self.rows.shape[1]
        return [
            (node, parents)
            for node in range(p)
            for count in range(p)
            for parents in combinations(sorted({*range(p)} - {node}), count)
        ]

    @cached_property
    def nested_families(self) -> list[Family]:
        """One family of each size, for checks too expensive to run on all."""
        last = self.rows.shape[1] - 1
        return [(last, tuple(range(count))) for count in range(last + 1)]

    @cached_property
    def evidence(self) -> dict[Family, Evidence]:
        return {family: self.local_score.evidence(*family) for family in self.all_families}

    def bind_to_data(self, data: Data) -> LocalScore:
        return bind_prior(self.prior, data)

    def bind_with_seed(self, seed: int) -> LocalScore:
        return LocalScore(self.dataset, self.local_score.prior, seed)

    def reverse_columns(self) -> CheckProblem:
        return replace(self, rows=self.rows.iloc[:, ::-1])

    def sum_evidence(self, families: Iterable[Family]) -> Evidence:
        terms = [self.evidence[family] for family in families]
        return Evidence(sum(term.log for term in terms), math.hypot(*(term.se for term in terms)))

    def assert_evidence(self, family: Family, actual: Evidence, condition: str) -> None:
        """Raise `CheckFailure` unless `actual` is the family's evidence within tolerance."""
        if not is_close(actual, expected := self.evidence[family]):
            raise CheckFailure(
                f"{self.local_score.format_family(*family)} scores {expected.log:.6f}, "
                f"but {actual.log:.6f} {condition}."
            )


def is_close(first: Evidence, second: Evidence) -> bool:
    tolerance = ROUNDING_TOLERANCE + MAX_STANDARD_ERRORS * math.hypot(first.se, second.se)
    return math.isclose(first.log, second.log, rel_tol=1e-11, abs_tol=tolerance)
