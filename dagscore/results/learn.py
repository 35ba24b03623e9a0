"""The result of `learn`: the best DAG and the evidence for each of its edges."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dagscore.data.design.adjusted import format_lagged_name
from dagscore.diagnostics.detection_limit import describe_detection_limit
from dagscore.diagnostics.sparse_paths import SparsePath, describe_unresolved_edges
from dagscore.diagnostics.stability import Stability
from dagscore.effects.curves import EffectCurve
from dagscore.errors import InputError, format_count, format_names
from dagscore.graphs.dags import Arc, Dag, list_arcs, map_arcs_to_names
from dagscore.graphs.equivalence import PDAGEdges
from dagscore.graphs.parsing import format_graph
from dagscore.graphs.pgmpy_graphs import to_pgmpy_dag, to_pgmpy_pdag
from dagscore.io import graph_writers
from dagscore.io.output import format_csv, write_atomically
from dagscore.names import Floats, Name
from dagscore.plotting import effect_curves, lag_plots, learn_plots
from dagscore.results.base import Result, format_number, format_percent
from dagscore.scoring.problem import Problem
from dagscore.screening.orientation import suggest_orienting_prior
from dagscore.search.outcome import SearchResult
from dagscore.search.ranking import Ranking

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pgmpy.base import DAG, PDAG
    from pgmpy.models import DiscreteBayesianNetwork, LinearGaussianBayesianNetwork


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Learned(Result):
    """The result of `learn`.

    Attributes
    ----------
    log_evidence, se
        The DAG's log evidence, without the graph prior, and its Monte Carlo standard error.
    log_score
        The log evidence plus the log graph prior, which the search maximized.
    oriented_arcs
        The arcs that the evidence orients within the equivalence class.
    compute_stability
        The searches on resamples, deferred because `dag` and `cpdag` do not need them.
    find_unresolved_edges
        The edges that a path through a sparsely observed variable may explain; deferred too.
    compute_edge_table, compute_lagged_edges, compute_effect_curve, compute_shared_variances
        Deferred computations of `learn`, for `edges`, `lagged_edges` and the plots.
    fit_network
        The same for `to_network`.
    """

    problem: Problem
    outcome: SearchResult
    log_evidence: float
    se: float
    log_score: float
    oriented_arcs: frozenset[Arc]
    compute_stability: Callable[[], Stability | None]
    find_unresolved_edges: Callable[[], dict[Arc, SparsePath]]
    compute_edge_table: Callable[[PDAGEdges, Stability | None, dict[Arc, SparsePath]], pd.DataFrame]
    compute_lagged_edges: Callable[[], pd.DataFrame]
    compute_effect_curve: Callable[[Arc], EffectCurve | None]
    compute_shared_variances: Callable[[], dict[Arc, float]]
    fit_network: Callable[[], LinearGaussianBayesianNetwork | DiscreteBayesianNetwork]

    @property
    def method(self) -> str:
        """The method that ran: "enumerate", "exact" or "order"."""
        return self.outcome.method

    @property
    def names(self) -> tuple[Name, ...]:
        return self.problem.names

    @property
    def parents(self) -> Dag:
        """Each variable's parents, as indices into `names`."""
        return self.outcome.dag

    @cached_property
    def cpdag_edges(self) -> PDAGEdges:
        """`cpdag`, as indices into `names`."""
        return self.problem.compute_cpdag(self.parents, self.oriented_arcs)

    @cached_property
    def pdag_edges(self) -> PDAGEdges:
        """`graph`, as indices into `names`."""
        pdag = self.cpdag_edges
        if self._stability:
            pdag = self._stability.keep_stable_arrows(pdag, self.problem.constraints.allowed)
        omitted = {*self._unresolved, *(arc[::-1] for arc in self._unresolved)}
        return PDAGEdges(pdag.arrows - omitted, pdag.links - omitted)

    @cached_property
    def dag(self) -> DAG:
        """The best DAG. Where `cpdag` has undirected edges, it is one of several."""
        return to_pgmpy_dag(self.parents, self.names)

    @cached_property
    def cpdag(self) -> PDAG:
        """The DAG's equivalence class, given the knowledge, the interventions and the prior."""
        return to_pgmpy_pdag(*self.cpdag_edges, self.names)

    @cached_property
    def graph(self) -> PDAG:
        """`cpdag`, with an arrow only where resamples repeat it or the knowledge fixes it.

        It omits an edge that the data cannot tell from a path through a sparsely observed variable.
        """
        return to_pgmpy_pdag(*self.pdag_edges, self.names)

    @property
    def edges(self) -> pd.DataFrame:
        """The DAG's edges, in descending order of Bayes factor.

        `directed` is whether `graph` orients the edge. `coefficient` is in original units,
        with its 95% interval from `low` to `high`. `log_bayes_factor` is that of the DAG against
        the same DAG without the edge. `trend` is the edge's sign or shape, and `strength` the root
        of its partial R² given the child's other parents, from `strength_low` to `strength_high`.
        `stability` is the fraction of resamples that join the pair, and `direction_stability` the
        fraction of those that direct it from `parent` to `child`. An edge that `graph` omits has no
        stability, and its `log_bayes_factor` is at most its log odds against the indirect path.
        """
        return self._edge_table.reset_index(drop=True)

    @property
    def lagged_edges(self) -> pd.DataFrame:
        """The effects of `parent` on `child` `lag` steps later; none unless the rows are a series.

        The other columns are as in `edges`. `dag` and `graph` hold the contemporaneous edges.
        """
        return self._lagged_table.copy()

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """From "enumerate": every allowed DAG, best first. `dags` gives them as graphs."""
        ranking = self._get_ranking()
        edge_lists = [
            format_graph(map_arcs_to_names(list_arcs(dag), self.names)) for dag in ranking.dags
        ]
        columns = {
            "probability": self._dag_probabilities,
            "log_evidence": ranking.log_evidence,
            "se": ranking.se,
            "log_score": ranking.log_evidence + ranking.log_prior,
            "edges": edge_lists,
        }
        return pd.DataFrame(columns, pd.RangeIndex(1, len(edge_lists) + 1, name="rank"))

    def dags(self, count: int | None = None) -> list[DAG]:
        """From "enumerate": the `count` best DAGs, or all, in the order of `ranking`."""
        if count is not None and (not isinstance(count, int | np.integer) or count < 1):
            raise InputError(f"count must be an integer of at least 1, not {count!r}.")
        return [to_pgmpy_dag(dag, self.names) for dag in self._get_ranking().dags[:count]]

    def to_network(self) -> LinearGaussianBayesianNetwork | DiscreteBayesianNetwork:
        """Return the fitted DAG, for simulation and prediction in pgmpy.

        Raises `InputError` unless the model is linear Gaussian or discrete.
        """
        return self.fit_network()

    def to_dot(self) -> str:
        """Format `graph` for Graphviz."""
        return graph_writers.format_dot(*self._add_lagged_nodes())

    def to_dagitty(self) -> str:
        """Format `graph` for DAGitty."""
        return graph_writers.format_dagitty(*self._add_lagged_nodes())

    def to_graphml(self) -> str:
        """Format the DAG as GraphML, with each edge's row of `edges` as its attributes."""
        values = self._edge_table.drop(columns=["parent", "child"])
        rows: Any = dict(zip(values.index, values.to_dict("records"), strict=True))
        names, arcs = self._lagged_arcs
        lagged = self._lagged_table.drop(columns=["parent", "child"]).assign(directed=True)
        rows |= zip(arcs, lagged.to_dict("records"), strict=True)
        return graph_writers.format_graphml(names, rows)

    def save(self, path: str | PathLike[str]) -> Path:
        """Write .dot or .gv, .graphml, .dagitty, or the table of edges as .csv."""
        writers: dict[str, Callable[[], str]] = {
            ".dot": self.to_dot,
            ".gv": self.to_dot,
            ".graphml": self.to_graphml,
            ".dagitty": self.to_dagitty,
            ".csv": lambda: format_csv(self._join_edge_tables()),
        }
        target = Path(path)
        if target.suffix.lower() not in writers:
            raise InputError(
                f"path must end in one of {format_names(writers)}; got {target.name!r}."
            )
        return write_atomically(target, writers[target.suffix.lower()]())

    @property
    def verdict(self) -> str:
        directed_count, undirected_count = map(len, self.pdag_edges)
        count = directed_count + undirected_count
        is_optimal = self.method != "order" and not self.outcome.is_screened
        text = "The best graph has " if is_optimal else "The best graph found has "
        text += {0: "no edges", 1: "1 edge"}.get(count, f"{count:,} edges")
        text += f": {directed_count:,} directed, {undirected_count:,} undirected." if count else "."
        if (
            unstable_count := len(self.cpdag_edges.arrows.difference(self._unresolved))
            - directed_count
        ):
            text += (
                f" Its CPDAG directs {unstable_count:,} more, but resamples do not repeat "
                f"{'that arrow' if unstable_count == 1 else 'those arrows'}."
            )
        text += describe_unresolved_edges(self._unresolved, self.names)
        if self.problem.dataset.lags:
            text += f" Lagged edges: {len(self._lagged_table):,}."
        if self.outcome.ranking:
            text += f" Its DAGs hold {format_percent(self._class_probability)} of the posterior."
        text += describe_detection_limit(self.problem.dataset.n, len(self.names), count)
        return text + suggest_orienting_prior(self.problem, self.parents, self.cpdag_edges)

    @property
    def basis(self) -> str:
        problem, outcome = self.problem, self.outcome
        if outcome.ranking:
            text = f"All {len(outcome.ranking.dags):,} allowed DAGs were ranked"
        elif outcome.is_screened:
            text = (
                f"{self.method.capitalize()} search screened the graphs and the best were refined"
            )
        elif self.method != "order":
            text = "Exact search found the highest score"
        elif outcome.is_known_order:
            text = "Parents were chosen stepwise in the known order"
        else:
            text = f"Order search ran {format_count(outcome.restarts, 'restart')}"
        error = f" ± {format_number(self.se)}" if self.se else ""
        resamples = f" {self._stability.describe_resamples()}" if self._stability else ""
        return (
            f"{text}, on {len(self.names):,} variables and {problem.dataset.n:,} rows, under the "
            f"prior {problem.local_score.prior.label} and the graph prior "
            f"{problem.graph_prior.label}. Log evidence {format_number(self.log_evidence)}{error}."
            f"{resamples}"
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "edges": self.edges,
            **({"lagged_edges": self.lagged_edges} if self.problem.dataset.lags else {}),
            **({"ranking": self.ranking} if self.outcome.ranking else {}),
        }

    def get_main_table(self) -> pd.DataFrame:
        """The edges, with one interval each: the coefficient's if every edge has one."""
        edges = self.edges
        if "coefficient" in edges and edges["coefficient"].notna().all():
            sizes = edges[["coefficient", "low", "high", "strength"]]
        else:
            sizes = edges[["trend", "strength", "strength_low", "strength_high"]]
            sizes = sizes.rename(columns={"strength_low": "low", "strength_high": "high"})
        table = sizes.join(edges.filter(["log_bayes_factor", "se", "stability"]))
        labels = []
        columns = self._edge_table[["parent", "child", "directed", "trend"]]
        for arc, parent, child, directed, trend in columns.itertuples():
            levels = self._signed_levels if trend in learn_plots.SIGN_COLORS else {}
            ends = (levels.get(name, str(name)) for name in (parent, child))
            suffix = " (may be indirect)" if arc in self._unresolved else ""
            labels.append((" -> " if directed else " -- ").join(ends) + suffix)
        table.insert(0, "edge", labels)
        return table

    def get_detail_tables(self) -> dict[str, pd.DataFrame]:
        return {"Lagged edges": self.lagged_edges} if self.problem.dataset.lags else {}

    def collect_fields(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "variables": self.names,
            "n": self.problem.dataset.n,
            "log_evidence": self.log_evidence,
            "se": self.se,
            "log_score": self.log_score,
            "restarts": self.outcome.restarts if self.method == "order" else None,
            "dag": map_arcs_to_names(list_arcs(self.parents), self.names),
            "arrows": map_arcs_to_names(self.pdag_edges.arrows, self.names),
            "links": map_arcs_to_names(self.pdag_edges.links, self.names),
            "cpdag_arrows": map_arcs_to_names(self.cpdag_edges.arrows, self.names),
            "bootstrap_count": self._stability.resample_count if self._stability else 0,
        }

    def build_exports(self) -> dict[str, str]:
        return {
            "graph.dot": self.to_dot(),
            "graph.graphml": self.to_graphml(),
            "graph.dagitty": self.to_dagitty(),
        }

    def plots(self) -> dict[str, Callable[[], Figure]]:
        return {
            "graph": lambda: learn_plots.plot_learned_graph(
                self.names,
                self.pdag_edges,
                self._edge_table[~self._edge_table.index.isin(self._unresolved)],
                self.problem.constraints.tiers,
                self.compute_shared_variances(),
                self._signed_levels,
            ),
            "edges": lambda: learn_plots.plot_weakest_edges(self._edge_table),
            "effects": self._plot_effects,
            **({"lags": self._plot_lags} if self.problem.dataset.lags else {}),
        }

    def _plot_lags(self) -> Figure:
        return lag_plots.plot_lagged_edges(self.names, self._lagged_table)

    @cached_property
    def _signed_levels(self) -> dict[Name, str]:
        """`name=level` for each binary variable with text labels: the level that counts as 1."""
        return {
            name: f"{name}={levels[1]}"
            for name, levels in zip(self.names, self.problem.dataset.schema.levels, strict=True)
            if len(levels) == 2 and isinstance(levels[1], str)
        }

    @cached_property
    def _lagged_table(self) -> pd.DataFrame:
        return self.compute_lagged_edges()

    @cached_property
    def _lagged_arcs(self) -> tuple[list[Name], list[Arc]]:
        """`names` and a node for each lagged parent, and the lagged edges as arcs among them."""
        indices, arcs = {name: index for index, name in enumerate(self.names)}, []
        for parent, child, lag, *_ in self._lagged_table.itertuples(index=False):
            index = indices.setdefault(format_lagged_name(parent, lag), len(indices))
            arcs.append((index, indices[child]))
        return list(indices), arcs

    def _add_lagged_nodes(self) -> tuple[list[Name], PDAGEdges]:
        (names, arcs), (arrows, links) = self._lagged_arcs, self.pdag_edges
        return names, PDAGEdges(arrows.union(arcs), links)

    def _join_edge_tables(self) -> pd.DataFrame:
        """`edges` and, for a series, `lagged_edges` below them."""
        edges = self.edges
        if not self.problem.dataset.lags:
            return edges
        edges.insert(2, "lag", 0)
        return pd.concat([edges, self._lagged_table.assign(directed=True)], ignore_index=True)

    def _plot_effects(self) -> Figure:
        arcs = self._edge_table.index
        curves = {
            arc: curve
            for arc in arcs[: effect_curves.MAX_PANELS]
            if (curve := self.compute_effect_curve(arc))
        }
        return effect_curves.plot_effect_curves(curves, self.pdag_edges.arrows, len(arcs))

    @cached_property
    def _stability(self) -> Stability | None:
        return self.compute_stability()

    @cached_property
    def _unresolved(self) -> dict[Arc, SparsePath]:
        return self.find_unresolved_edges()

    @cached_property
    def _edge_table(self) -> pd.DataFrame:
        return self.compute_edge_table(self.pdag_edges, self._stability, self._unresolved)

    def _get_ranking(self) -> Ranking:
        if self.outcome.ranking is None:
            raise InputError(
                f"A ranking of all DAGs requires method='enumerate'; got {self.method!r}. For the "
                "most probable graphs of a larger problem, use posterior."
            )
        return self.outcome.ranking

    @property
    def _dag_probabilities(self) -> Floats:
        scores = self._get_ranking().log_evidence + self._get_ranking().log_prior
        probabilities: Floats = np.exp(scores - np.logaddexp.reduce(scores))
        return probabilities

    @property
    def _class_probability(self) -> float:
        """The total probability of the DAGs that `cpdag` represents."""
        directed, undirected = self.cpdag_edges
        is_member = [
            sum(map(len, dag)) == len(directed) + len(undirected)
            and all(a in dag[b] for a, b in directed)
            and all(a in dag[b] or b in dag[a] for a, b in undirected)
            and self.problem.compute_cpdag(dag, self.oriented_arcs).links >= undirected
            for dag in self._get_ranking().dags
        ]
        return float(self._dag_probabilities[is_member].sum())
