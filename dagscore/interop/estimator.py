"""`learn` as an estimator in the style of `pgmpy.causal_discovery`."""

import warnings
from copy import copy
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pgmpy.causal_discovery._base import _BaseCausalDiscovery
from sklearn.utils.validation import check_is_fitted, validate_data

from dagscore.data.dataset import Data
from dagscore.data.sample import DEFAULT_SEED
from dagscore.data.summary import Summary
from dagscore.data.table import Table
from dagscore.errors import InputError, format_names, suggest_name
from dagscore.graphs.dags import list_arcs
from dagscore.graphs.knowledge import Knowledge
from dagscore.methods.learn import learn
from dagscore.names import NameIndex
from dagscore.priors.registry import GraphPriorSpec, PriorSpec

RETURN_TYPES = ("pdag", "dag")


class EvidenceSearch(_BaseCausalDiscovery):  # type: ignore[misc]
    """Find the most probable graph, as a replacement for pgmpy's `HillClimbSearch` or `GES`.

    Parameters
    ----------
    prior, graph_prior, method, restarts, seconds, threads, seed
        As for `learn`.
    expert_knowledge
        A pgmpy `ExpertKnowledge`, which is left unchanged, or a mapping as for `learn`.
    max_indegree
        The maximum number of parents of a variable. By default there is no limit.
    return_type
        "pdag" is the `cpdag` of `learn`: the best DAG's equivalence class. "dag" directs all edges.

    Attributes
    ----------
    causal_graph_
        A pgmpy `PDAG` or `DAG`.
    adjacency_matrix_
        Binary, in column order, row = parent. An undirected edge is 1 both ways.
    result_
        The result of `learn`, with each edge's evidence, plots and `to_network`.
    """

    def __init__(
        self,
        prior: PriorSpec = None,
        *,
        graph_prior: GraphPriorSpec = None,
        method: str = "auto",
        expert_knowledge: Knowledge = None,
        max_indegree: int | None = None,
        return_type: str = "pdag",
        restarts: int | None = None,
        seconds: float | None = None,
        threads: int | None = None,
        seed: int = DEFAULT_SEED,
    ) -> None:
        self.prior = prior
        self.graph_prior = graph_prior
        self.method = method
        self.expert_knowledge = expert_knowledge
        self.max_indegree = max_indegree
        self.return_type = return_type
        self.restarts = restarts
        self.seconds = seconds
        self.threads = threads
        self.seed = seed

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = False
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Data | ArrayLike, y: None = None) -> Self:
        """Search on a DataFrame, an array (columns x0, x1, ...) or anything `learn` takes."""
        return_type = str(self.return_type).lower()
        if return_type not in RETURN_TYPES:
            hint = suggest_name(return_type, RETURN_TYPES)
            raise InputError(f"Unknown return_type {self.return_type!r}. {hint}")
        data = self._validate_input(X)
        self.result_ = result = learn(
            data,
            self.prior,
            method=self.method,
            graph_prior=self.graph_prior,
            knowledge=self.expert_knowledge,
            max_parents=self.max_indegree,
            restarts=self.restarts,
            seconds=self.seconds,
            threads=self.threads,
            seed=self.seed,
        )
        names = list(result.names)
        if not isinstance(data, pd.DataFrame):
            validate_data(self, pd.DataFrame(columns=names), skip_check_array=True)
        elif excluded := [name for name in data.columns if name not in names]:
            # The result has this note too, but an estimator's result is rarely printed.
            notes = " ".join(result.problem.dataset.notes)
            warnings.warn(f"The graph lacks {format_names(excluded)}. {notes}", stacklevel=2)
        arcs = list_arcs(result.parents)
        if return_type == "pdag":
            directed, undirected = result.cpdag_edges
            arcs = [*directed, *undirected, *((b, a) for a, b in undirected)]
        adjacency = np.zeros((len(names), len(names)), np.int64)
        for arc in arcs:
            adjacency[arc] = 1
        self.causal_graph_ = result.cpdag if return_type == "pdag" else result.dag
        self.adjacency_matrix_ = pd.DataFrame(adjacency, names, names)
        return self

    def score(self, X: Any = None, true_graph: Any = None, metric: Any = None) -> Any:
        """Call pgmpy's `score`. Its metrics on `X` reject a PDAG, so they get the best DAG."""
        check_is_fitted(self, "causal_graph_")
        estimator = copy(self)
        if X is not None:
            estimator.causal_graph_ = self.result_.dag
        return _BaseCausalDiscovery.score(estimator, X, true_graph, metric)

    def _validate_input(self, X: Any) -> Data:
        """Replace pgmpy's check, which rejects missing values and loops over cells in Python."""
        if isinstance(X, Table | Summary | str | PathLike):
            return X
        if isinstance(X, pd.DataFrame):
            NameIndex(X.columns)  # Raises InputError for a duplicate name.
            validate_data(self, X, skip_check_array=True)
            return X
        is_text = (
            isinstance(X, np.ndarray)
            and X.dtype.kind in "OU"
            and any(isinstance(cell, str) for cell in X.flat)
        )
        values = validate_data(
            self,
            X,
            dtype=None if is_text else "numeric",
            ensure_all_finite="allow-nan",
            ensure_min_samples=2,
        )
        return pd.DataFrame(values).add_prefix("x")
