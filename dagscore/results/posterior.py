"""The result of `posterior`: edge probabilities and other averages over DAGs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pydantic import Field

from dagscore.config import Config, Count, validate_config
from dagscore.effects.posterior import PosteriorEffects
from dagscore.errors import InputError
from dagscore.graphs.dags import map_arcs_to_names
from dagscore.graphs.equivalence import PDAGEdges
from dagscore.graphs.pgmpy_graphs import to_pgmpy_dag, to_pgmpy_pdag
from dagscore.io import graph_writers
from dagscore.names import Floats, Name, NameIndex
from dagscore.plotting import posterior_plots
from dagscore.results.base import Result
from dagscore.sampling.averages import PosteriorAverages
from dagscore.sampling.estimate import PosteriorEstimate
from dagscore.scoring.problem import Problem
from dagscore.screening.orientation import suggest_orienting_prior

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pgmpy.base import DAG, PDAG

HIGH_PROBABILITY, LOW_PROBABILITY = 0.95, 0.05
MIN_LISTED_PROBABILITY = 0.01
MAX_EVIDENCE_ERROR = 0.1
MAX_NAMED_PAIRS = 3


class _QueryOptions(Config):
    count: Count = 1
    level: float = Field(0.95, gt=0, lt=1)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Posterior(Result):
    """The posterior over DAGs. In every matrix the row is the parent or cause."""

    averages: PosteriorAverages
    total_effects: PosteriorEffects

    @property
    def problem(self) -> Problem:
        return self.averages.problem

    @property
    def estimate(self) -> PosteriorEstimate:
        return self.averages.estimate

    @property
    def names(self) -> tuple[Name, ...]:
        return self.problem.names

    @property
    def method(self) -> str:
        return "mcmc" if self.estimate.mixing else "exact"

    @property
    def converged(self) -> bool:
        """Whether the chains converged and the error from estimated evidence is small."""
        return (
            not self.estimate.convergence_warning and self._max_evidence_error <= MAX_EVIDENCE_ERROR
        )

    @property
    def edges(self) -> pd.DataFrame:
        """The probability of each directed edge."""
        return self._to_frame(self.estimate.edges)

    @property
    def se(self) -> pd.DataFrame:
        """The Monte Carlo error of `edges`, from the chains and from a Monte Carlo prior."""
        return self._to_frame(self.averages.edges.se)

    @property
    def rhat(self) -> pd.DataFrame | None:
        """Each edge's split R-hat; None for exact sums."""
        return self._to_frame(mixing.rhat) if (mixing := self.estimate.mixing) else None

    @property
    def ess(self) -> pd.DataFrame | None:
        """Each edge's effective sample size, NaN if it never changed; None for exact sums."""
        return self._to_frame(mixing.ess) if (mixing := self.estimate.mixing) else None

    @property
    def adjacency(self) -> pd.DataFrame:
        """The probability that two variables are adjacent."""
        return self._to_frame(self.averages.adjacency.probability)

    @property
    def adjacency_se(self) -> pd.DataFrame:
        return self._to_frame(self.averages.adjacency.se)

    @property
    def arrows(self) -> pd.DataFrame:
        """`edges`, excluding edges whose direction is not identifiable under this prior."""
        return self._to_frame(self.averages.compelled_edges)

    @property
    def ancestors(self) -> pd.DataFrame:
        """The probability of a directed path from the row's variable to the column's."""
        return self._to_frame(self.averages.ancestors.probability, ("ancestor", "descendant"))

    @property
    def ancestors_se(self) -> pd.DataFrame:
        """The error of `ancestors` that comes from sampling graphs."""
        return self._to_frame(self.averages.ancestors.se, ("ancestor", "descendant"))

    @property
    def pdag_edges(self) -> PDAGEdges:
        """`graph`, as indices into `names`."""
        return self.averages.consensus_pdag

    @property
    def graph(self) -> PDAG:
        """The consensus PDAG: the adjacencies of probability above 1/2, directed where clear."""
        return to_pgmpy_pdag(*self.pdag_edges, self.names)

    @property
    def table(self) -> pd.DataFrame:
        """Each pair that has an adjacency probability of at least 1%, most probable first."""
        arrows, adjacency = self.averages.compelled_edges, self.averages.adjacency.probability
        first, second = np.nonzero(np.triu(adjacency >= MIN_LISTED_PROBABILITY))
        is_reversed = arrows[second, first] > arrows[first, second]
        a, b = np.where(is_reversed, second, first), np.where(is_reversed, first, second)
        columns = {
            "a": [self.names[each] for each in a],
            "b": [self.names[each] for each in b],
            "probability": adjacency[a, b],
            "se": self.averages.adjacency.se[a, b],
            "a -> b": arrows[a, b],
            "b -> a": arrows[b, a],
            "undirected": (adjacency - arrows - arrows.T).clip(0)[a, b],
        }
        order = np.argsort(-adjacency[a, b].round(9), kind="stable")
        return pd.DataFrame(columns).iloc[order].reset_index(drop=True)

    def dags(self, count: int = 100) -> list[DAG]:
        """Return `count` posterior draws, evenly spaced over the stored ones."""
        draws, count = (
            self.estimate.draws,
            validate_config(_QueryOptions, {"count": count}, "dags").count,
        )
        if count > len(draws):
            raise InputError(
                f"count must be at most {len(draws):,}, the number of stored draws; got {count:,}."
            )
        return [to_pgmpy_dag(draws[i * len(draws) // count], self.names) for i in range(count)]

    def top(self, count: int = 10) -> pd.DataFrame:
        """The most probable graphs found, best first. The column `dag` holds pgmpy DAGs.

        `log_score` is log evidence plus log graph prior. Under MCMC, `probability` divides the
        total frequency of these graphs in proportion to their scores; it is NaN if none was drawn.
        """
        table = self.averages.find_top_graphs(
            validate_config(_QueryOptions, {"count": count}, "top").count
        )
        dags = [to_pgmpy_dag(dag, self.names) for dag in table["dag"]]
        return table.assign(dag=pd.Series(dags, dtype=object))

    def effects(
        self, cause: Name | None = None, outcome: Name | None = None, level: float = 0.95
    ) -> pd.DataFrame:
        """Total causal effects in original units, by regression adjustment in each drawn graph.

        Parameters
        ----------
        cause, outcome
            By default, every variable. Unless both are given, pairs whose probability of a
            directed path is below 1% are omitted.
        level
            The mass of the central interval from `low` to `high`.

        Returns
        -------
        pandas.DataFrame
            `path` is the probability of a directed path. `effect` is the posterior mean, `se` its
            Monte Carlo error, and `if_path` the mean given a path. With categorical variables, a
            pair has a row for each `contrast`.
        """
        level = validate_config(_QueryOptions, {"level": level}, "effects").level
        return self.total_effects.compute_table(self._list_pairs(cause, outcome), level)

    @property
    def verdict(self) -> str:
        pairs = self.adjacency.to_numpy()[np.triu_indices(len(self.names), 1)]
        high_count, low_count = (pairs >= HIGH_PROBABILITY).sum(), (pairs <= LOW_PROBABILITY).sum()
        directed_count, undirected_count = map(len, self.pdag_edges)
        summary = (
            f"{self._format_uncertain_pairs()}\nAdjacent with probability {HIGH_PROBABILITY:.0%} "
            f"or more: {high_count:,} of the {len(pairs):,} pairs; with {LOW_PROBABILITY:.0%} or "
            f"less: {low_count:,}. Edges in the consensus graph: {directed_count:,} directed, "
            f"{undirected_count:,} undirected."
        ) + suggest_orienting_prior(self.problem, self.estimate.draws[-1], self.pdag_edges)
        if reason := self.estimate.convergence_warning:
            return (
                f"Not converged: {reason} Do not rely on these figures. Increase draws or "
                f"seconds, add knowledge, or use fewer variables.\n{summary}"
            )
        error = self._max_evidence_error
        effect = f"Monte Carlo error in the prior moves an edge's probability by up to {error:.2f}."
        if not self.converged:
            return (
                f"Not converged: {effect} Make the prior more precise, add knowledge, or use fewer "
                f"variables.\n{summary}"
            )
        return f"{summary}\n{effect}" if error >= MIN_LISTED_PROBABILITY else summary

    @property
    def basis(self) -> str:
        problem, mixing = self.problem, self.estimate.mixing
        text = "Exact sums over every DAG"
        if mixing:
            text = (
                f"{mixing.chains} Markov chains with {mixing.steps:,} draws in all (largest R-hat "
                f"{mixing.rhat.max():.3f}, largest error {mixing.se.max():.3f})"
            )
        return (
            f"{text} on {len(self.names)} variables and {problem.dataset.n:,} rows, under the "
            f"prior {problem.local_score.prior.label} and the graph prior "
            f"{problem.graph_prior.label}."
        )

    def get_main_table(self) -> pd.DataFrame:
        """The uncertain pairs, nearest to 1/2 first, with the probable ones before the unlikely."""
        table, uncertain = self.table, self._select_uncertain_pairs()
        is_plausible = uncertain["probability"] >= posterior_plots.MIN_PROBABILITY
        probable = table[table["probability"] >= HIGH_PROBABILITY]
        parts = [uncertain[is_plausible], probable, uncertain[~is_plausible]]
        table = pd.concat(parts, ignore_index=True).round(3)
        return table if self.averages.adjacency.se.any() else table.drop(columns="se")

    def tables(self) -> dict[str, pd.DataFrame]:
        matrices = {"probability": self.edges, "se": self.se, "rhat": self.rhat, "ess": self.ess}
        paths = {"probability": self.ancestors, "se": self.ancestors_se}
        tables = {
            "pairs": self.table,
            "edges": _stack_matrices(matrices),
            "ancestors": _stack_matrices(paths),
            "graphs": self.averages.find_top_graphs(10).drop(columns="dag"),
        }
        pair_count = sum(len(outcomes) for _, outcomes in self._list_pairs(None, None))
        if self.total_effects.is_affordable(pair_count):
            tables["effects"] = self.effects()
        return tables

    def collect_fields(self) -> dict[str, Any]:
        mixing = self.estimate.mixing
        return {
            "converged": self.converged,
            "method": self.method,
            "variables": self.names,
            "n": self.problem.dataset.n,
            "draws": mixing.steps if mixing else len(self.estimate.draws),
            "largest_se": self.averages.edges.se.max(),
            "largest_rhat": mixing.rhat.max() if mixing else None,
            "arrows": map_arcs_to_names(self.pdag_edges.arrows, self.names),
            "links": map_arcs_to_names(self.pdag_edges.links, self.names),
        }

    def build_exports(self) -> dict[str, str]:
        return {
            "consensus.dot": graph_writers.format_dot(self.names, self.pdag_edges),
            "consensus.dagitty": graph_writers.format_dagitty(self.names, self.pdag_edges),
        }

    def plots(self) -> dict[str, Callable[[], Figure]]:
        averages = self.averages
        arguments = (
            self.names,
            averages.adjacency.probability,
            averages.compelled_edges,
            self.converged,
        )
        return {
            "graph": partial(
                posterior_plots.plot_shaded_graph, *arguments, self.problem.constraints.tiers
            ),
            "heatmap": partial(posterior_plots.plot_heatmap, *arguments),
        }

    def _select_uncertain_pairs(self) -> pd.DataFrame:
        table = self.table
        table = table[table["probability"].between(LOW_PROBABILITY, HIGH_PROBABILITY, "neither")]
        return table.sort_values("probability", key=lambda p: (p - 0.5).abs(), kind="stable")

    def _format_uncertain_pairs(self) -> str:
        table = self._select_uncertain_pairs()
        if table.empty:
            return "No adjacency is uncertain."
        rows = table[["a", "b", "probability"]].head(MAX_NAMED_PAIRS).to_numpy(object)
        pairs = ", ".join(f"{a} -- {b} ({probability:.0%})" for a, b, probability in rows)
        count = "1 adjacency is" if len(table) == 1 else f"{len(table):,} adjacencies are"
        return f"{count} uncertain{', most of all' * (len(table) > len(rows))}: {pairs}."

    def _list_pairs(self, cause: Name | None, outcome: Name | None) -> list[tuple[int, list[int]]]:
        """List each cause with its outcomes."""
        name_index, all_nodes = NameIndex(self.names), range(len(self.names))
        causes = all_nodes if cause is None else [name_index[cause]]
        outcomes = all_nodes if outcome is None else [name_index[outcome]]
        min_probability = MIN_LISTED_PROBABILITY if cause is None or outcome is None else 0.0
        is_listed = self.averages.ancestors.probability >= min_probability
        return [(a, [b for b in outcomes if b != a and is_listed[a, b]]) for a in causes]

    def _to_frame(
        self, matrix: Floats, axes: tuple[str, str] = ("parent", "child")
    ) -> pd.DataFrame:
        index, columns = (pd.Index(self.names, name=axis, tupleize_cols=False) for axis in axes)
        return pd.DataFrame(matrix, index, columns, copy=True)

    @property
    def _max_evidence_error(self) -> float:
        return float(self.averages.evidence_errors[0].max())


def _stack_matrices(matrices: Mapping[str, pd.DataFrame | None]) -> pd.DataFrame:
    """Stack the matrices as columns of one table, omitting rows of negligible probability."""
    table = pd.DataFrame({key: each.stack() for key, each in matrices.items() if each is not None})
    return table[table["probability"] >= MIN_LISTED_PROBABILITY].reset_index()
