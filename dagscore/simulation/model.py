"""A fully specified structural model, and sampling from it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dagscore.config import validate_seed
from dagscore.data.sample import DEFAULT_SEED
from dagscore.errors import InputError
from dagscore.graphs.dags import Dag, build_dag, sort_topologically
from dagscore.graphs.pgmpy_graphs import to_pgmpy_dag
from dagscore.names import Floats, Name
from dagscore.simulation.mechanisms import Mechanism, TableMechanism

if TYPE_CHECKING:
    from pgmpy.base import DAG

MAX_CELLS = 500_000_000
GROUP_COLUMN = "site_id"
TIME_COLUMN = "date"
START_DATE = np.datetime64("2000-01-01", "s")
BURN_IN_STEPS = 200
CHUNK_ROWS = 1000
"""Dependent rows are drawn in chunks of a fixed size, so that batch sizes change no value."""


@dataclass(frozen=True, eq=False)
class Model:
    """One mechanism for each variable. `dag` and `lagged_edges` are the truth; `sample` draws rows.

    With `group_size`, consecutive rows share a group. With lagged terms, each group is one series.
    """

    names: tuple[Name, ...]
    mechanisms: tuple[Mechanism | TableMechanism, ...]
    group_size: int | None = None

    @cached_property
    def parents(self) -> Dag:
        """Each variable's contemporaneous parents, as indices into `names`."""
        families = enumerate(mechanism.parents for mechanism in self.mechanisms)
        arcs = ((parent, node) for node, parents in families for parent in parents)
        return build_dag(len(self.names), arcs)

    @property
    def dag(self) -> DAG:
        return to_pgmpy_dag(self.parents, self.names)

    @property
    def lagged_edges(self) -> pd.DataFrame:
        """The true lagged edges: `parent`, `child`, `lag` and `coefficient`."""
        rows = [
            (self.names[term.parent], name, term.lag, term.coefficient)
            for name, mechanism in zip(self.names, self.mechanisms, strict=True)
            if isinstance(mechanism, Mechanism)
            for term in mechanism.terms
            if term.lag and term.coefficient
        ]
        return pd.DataFrame(rows, columns=["parent", "child", "lag", "coefficient"])

    @cached_property
    def max_lag(self) -> int:
        term_lists = (each.terms for each in self.mechanisms if isinstance(each, Mechanism))
        return max((term.lag for terms in term_lists for term in terms), default=0)

    def sample(self, n: int, seed: int = DEFAULT_SEED) -> pd.DataFrame:
        """Draw `n` rows. A larger sample with the same seed begins with the same rows."""
        return next(self.batches([n], seed))

    def batches(self, sizes: Iterable[int], seed: int = DEFAULT_SEED) -> Iterator[pd.DataFrame]:
        """Draw the rows of `sample` lazily, in batches of the given `sizes`."""
        p, start = len(self.names), 0
        # Streams independent of `default_rng(seed)`, which may have drawn the model.
        rngs = np.random.default_rng(validate_seed(seed)).spawn(2)
        chunks, buffer = self._iter_dependent_chunks(rngs), np.empty((0, p))
        for n in sizes:
            if not isinstance(n, int | np.integer) or not 0 < n * p <= MAX_CELLS:
                raise InputError(f"n must be an integer from 1 to {MAX_CELLS // p:,}, not {n!r}.")
            if self.group_size or self.max_lag:
                parts, row_count = [buffer], len(buffer)
                while row_count < n:
                    parts.append(next(chunks))
                    row_count += len(parts[-1])
                rows, buffer = np.split(np.concatenate(parts), [n])
            else:
                rows = self._propagate_noise(self._draw_noise(n, rngs))
            yield self._build_frame(rows, start)
            start += n

    def __repr__(self) -> str:
        lagged = f", {len(self.lagged_edges)} lagged edges" if self.max_lag else ""
        return f"Model({len(self.names)} variables, {sum(map(len, self.parents))} edges{lagged})"

    @cached_property
    def _topological_order(self) -> list[int]:
        return sort_topologically(self.parents, self.names, "The model")

    def _draw_noise(self, n: int, rngs: Sequence[np.random.Generator]) -> Floats:
        shape = (n, len(self.names))
        normals, noise = rngs[0].standard_normal(shape), np.asfortranarray(rngs[1].random(shape))
        for node, mechanism in enumerate(self.mechanisms):
            noise[:, node] = mechanism.compute_noise(normals[:, node], noise[:, node])
        return noise

    def _propagate_noise(self, noise: Floats) -> Floats:
        """Overwrite `noise` with the variables' values, parents first."""
        for node in self._topological_order:
            noise[:, node] = self.mechanisms[node].compute_values(noise, noise[:, node])
        return noise

    def _iter_dependent_chunks(self, rngs: Sequence[np.random.Generator]) -> Iterator[Floats]:
        """Yield whole groups, or consecutive parts of a single series."""
        mechanisms = [each for each in self.mechanisms if isinstance(each, Mechanism)]
        p, length = len(self.names), self.group_size or CHUNK_ROWS
        series_count = -(-CHUNK_ROWS // length)
        iccs, sds = np.array([(each.icc, each.scale * each.errors.sd) for each in mechanisms]).T
        recursion = LagRecursion(self, mechanisms) if self.max_lag else None
        history = None
        while True:
            burn_in = BURN_IN_STEPS if recursion and history is None else 0
            noise = self._draw_noise((burn_in + length) * series_count, rngs)
            intercepts = np.sqrt(iccs) * sds * rngs[0].standard_normal((series_count, p))
            noise = np.sqrt(1 - iccs) * noise.reshape(-1, series_count, p) + intercepts
            if recursion:
                values = recursion.compute_series(noise, history)
                history = None if self.group_size else values[-self.max_lag :]
            else:
                values = self._propagate_noise(noise.reshape(-1, p)).reshape(noise.shape)
            yield values[-length:].swapaxes(0, 1).reshape(-1, p)

    def _build_frame(self, rows: Floats, start: int) -> pd.DataFrame:
        if self.max_lag and not np.isfinite(rows).all():
            raise InputError("The simulated series overflow. Reduce the coefficients in `lags`.")
        frame = pd.DataFrame(rows, columns=pd.Index(self.names), copy=False)
        if any(mechanism.levels for mechanism in self.mechanisms):
            columns = zip(self.names, self.mechanisms, rows.T, strict=True)
            frame = pd.DataFrame(
                {
                    name: mechanism.levels.convert_scores(values) if mechanism.levels else values
                    for name, mechanism, values in columns
                }
            )
        if not (self.group_size or self.max_lag):
            return frame
        design, steps = dict[str, Any](), np.arange(start, start + len(rows))
        if self.group_size:
            design[GROUP_COLUMN], steps = steps // self.group_size + 1, steps % self.group_size
        if self.max_lag:
            design[TIME_COLUMN] = START_DATE + steps * np.timedelta64(1, "D")
        return pd.concat([frame, pd.DataFrame(design)], axis=1)


class LagRecursion:
    """Computes a model's series one time step at a time."""

    def __init__(self, model: Model, mechanisms: Sequence[Mechanism]) -> None:
        coefficients = build_coefficient_matrices(mechanisms)
        self._lagged = coefficients[:0:-1]  # Oldest first, as in the history.
        self._propagate = model._propagate_noise
        terms = (term for each in mechanisms for term in each.terms)
        if all(term.power == 1 for term in terms) and not any(each.levels for each in mechanisms):
            # One product for each step replaces the loop over variables.
            mixing = np.linalg.inv(np.eye(len(mechanisms)) - coefficients[0])
            intercepts = np.array([each.intercept for each in mechanisms])
            self._propagate = lambda noise: (noise + intercepts) @ mixing

    def compute_series(self, noise: Floats, history: Floats | None) -> Floats:
        """Return `history`, by default zeros, and one step for each `noise[step, series, node]`."""
        max_lag = len(self._lagged)
        history = np.zeros((max_lag, *noise.shape[1:])) if history is None else history
        values = np.concatenate([history, noise])
        with np.errstate(over="ignore", invalid="ignore"):
            for step in range(max_lag, len(values)):
                lagged_terms = (values[step - max_lag : step] @ self._lagged).sum(axis=0)
                values[step] = self._propagate(values[step] + lagged_terms)
        return values


def build_coefficient_matrices(mechanisms: Sequence[Mechanism]) -> Floats:
    """Return the coefficients of the terms, indexed [lag, parent, child]."""
    max_lag = max((term.lag for each in mechanisms for term in each.terms), default=0)
    coefficients = np.zeros((max_lag + 1, len(mechanisms), len(mechanisms)))
    for node, mechanism in enumerate(mechanisms):
        for term in mechanism.terms:
            coefficients[term.lag, term.parent, node] += term.coefficient
    return coefficients
