"""Any prior as a pgmpy structure score."""

import math
import warnings
from collections.abc import Iterable
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
from pgmpy.structure_score import BaseStructureScore

from dagscore.data.dataset import Data
from dagscore.data.sample import DEFAULT_SEED
from dagscore.errors import InputError
from dagscore.graphs.parsing import Graph, parse_graph
from dagscore.names import Name, NameIndex, Parents
from dagscore.priors.interface import Evidence, GraphWeights, Kernel
from dagscore.priors.registry import GraphPriorSpec, PriorSpec
from dagscore.scoring.local_score import LocalScore
from dagscore.scoring.problem import build_problem

# ExhaustiveSearch accepts only the older base class, whose module warns as it is imported.
with warnings.catch_warnings(action="ignore", category=FutureWarning):
    from pgmpy.estimators import StructureScore


class NegativeInfinity(float):
    """A score of -inf that raises `InputError` when it is subtracted.

    pgmpy's searches subtract the current family's score from a neighbor's. Subtracting -inf gives
    +inf or NaN, either of which they would select as the best move.
    """

    def __add__(self, other: float) -> Self:
        return self

    __radd__ = __add__

    def __sub__(self, other: float) -> Self:
        return self.__rsub__(other) if other == -math.inf else self

    def __rsub__(self, other: float) -> NoReturn:
        raise InputError(
            "Cannot compute a score difference from a family that the prior, the graph prior or an "
            "exogenous variable rules out. pgmpy's GES visits such families, as does hill climbing "
            "that starts at one. Start from an allowed graph, or use dagscore.EvidenceSearch."
        )


class Score(BaseStructureScore, StructureScore):  # type: ignore[misc]
    """Log evidence plus log graph prior, family by family. Higher is better.

    It scores the data given here. pgmpy's `fit(X)` takes only the column names from `X`.

    Parameters
    ----------
    data
        A DataFrame, a `Summary`, what `read` returns, or a file's path.
    prior
        A name, or a mapping with a `name` and options.
    graph_prior
        Added in `local_score`, since pgmpy's searches ignore it anywhere else.
    seed
        For a prior whose evidence is a Monte Carlo estimate.
    """

    _tags: ClassVar[dict[str, Any]] = {"name": "dagscore", "supported_datatype": "mixed"}

    # pgmpy's constructors are skipped: they sort every column and make the score unpicklable.
    def __init__(
        self,
        data: Data,
        prior: PriorSpec = None,
        graph_prior: GraphPriorSpec = "uniform",
        seed: int = DEFAULT_SEED,
    ) -> None:
        self.data = data
        self.prior = prior
        self.graph_prior = graph_prior
        self.seed = seed
        problem = build_problem(data, prior, graph_prior=graph_prior, seed=seed)
        self.variables = list(problem.names)
        self._name_index = NameIndex(problem.names)
        by_count, by_edge = problem.count_log_weights, problem.edge_log_weights
        has_edge_weights = by_edge[~np.eye(len(by_edge), dtype=np.bool_)].any()
        self._weights = GraphWeights(by_count, by_edge if has_edge_weights else None)
        self._is_uniform = not (has_edge_weights or by_count.any())
        self._set_score(problem.local_score)

    def evidence(self, variable: Name, parents: Iterable[Name] = ()) -> Evidence:
        """Return one family's log evidence and standard error, without the graph prior."""
        return self._score.evidence(*self._resolve_family(variable, parents))

    def local_score(self, variable: Name, parents: Iterable[Name] = ()) -> float:
        """Return one family's log evidence plus its term of the log graph prior."""
        node, indices = self._resolve_family(variable, parents)
        kernel, log = self._kernel, math.nan
        if kernel is not None:
            try:  # noqa: SIM105 (`suppress` would cost as much as the kernel)
                log = kernel.score(kernel.tables, kernel.numbers, node, np.array(indices, "i8"))
            except Exception:
                pass  # `evidence` repeats the call below and raises a descriptive error.
        if not log < math.inf:
            log = self._score.evidence(node, indices).log
        if not self._is_uniform:
            log += self._weights.compute_log_weight(node, indices)
        return log if log > -math.inf else NegativeInfinity(log)

    _local_score = local_score

    def score(self, model: Graph) -> float:
        """Return a DAG's score. Variables that `model` omits count as isolated nodes."""
        names = self.variables
        return math.fsum(
            self.local_score(names[node], [names[parent] for parent in parents])
            for node, parents in enumerate(parse_graph(model).to_dag(names))
        )

    def __repr__(self) -> str:
        score = self._score
        return (
            f"Score({score.prior.label} on {score.dataset.n:,} rows of "
            f"{len(self.variables)} variables)"
        )

    # A bound prior may hold closures or locks, and a file may change: copies keep the validated
    # data and the resolved prior, and bind again.
    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_kernel": None, "_score": (self._score.dataset, self._score.prior)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        dataset, prior = state["_score"]
        self._set_score(LocalScore(dataset, prior, self.seed))

    def _set_score(self, score: LocalScore) -> None:
        self._score = score
        scorer = score.scorers[0]
        is_direct = not (score.is_adjusted or score.is_estimated)
        self._kernel = scorer if is_direct and isinstance(scorer, Kernel) else None

    def _resolve_family(self, variable: Name, parents: Iterable[Name]) -> tuple[int, Parents]:
        index = self._name_index
        node = index[variable]
        indices = {index[name] for name in ([parents] if isinstance(parents, str) else parents)}
        if node in indices:
            raise InputError(f"{str(variable)!r} cannot be its own parent.")
        return node, tuple(sorted(indices))
