"""The result of `check_graph`."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from dagscore.errors import format_count
from dagscore.graphs.causal import CausalGraph
from dagscore.graphs.dags import format_arc
from dagscore.names import Name
from dagscore.plotting.check_plots import plot_checked_graph
from dagscore.results.base import Result
from dagscore.results.disputes import format_estimate
from dagscore.scoring.association import compute_min_n
from dagscore.scoring.graph_check import STATUSES, Finding

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GraphCheck(Result):
    """The tests of one graph. Every log Bayes factor is for the edge, against independence.

    Attributes
    ----------
    findings, edge_findings
        The tests of the implied independences, and of the graph's edges.
    test_count
        The number of tests allowed for. A pair has two if neither is the other's ancestor.
    """

    causal_graph: CausalGraph
    findings: tuple[Finding, ...]
    edge_findings: tuple[Finding, ...]
    n: int
    test_count: int
    prior_label: str
    min_effect: float
    threshold: float

    @cached_property
    def independencies(self) -> pd.DataFrame:
        """One row for each pair that the graph separates: violated, undecided, then confirmed."""
        return build_finding_table(self.findings, self.causal_graph.names).rename(
            columns={"parent": "a", "child": "b"}
        )

    @property
    def is_consistent(self) -> bool | None:
        """False if any independence is violated, True if all are confirmed, otherwise None.

        It is None too for a graph that implies none, which no data could contradict.
        """
        if self._counts["violated"]:
            return False
        return True if self.findings and not self._counts["undecided"] else None

    @cached_property
    def missing_edges(self) -> pd.DataFrame:
        """The absent edges that are more probable than not, strongest first."""
        return build_finding_table(self._missing, self.causal_graph.names)

    @cached_property
    def unsupported_edges(self) -> pd.DataFrame:
        """The graph's edges that the Bayes factor opposes, most opposed first."""
        table = build_finding_table(self._unsupported, self.causal_graph.names)
        is_ruled_out = table["status"] == "confirmed"
        return table.drop(columns="status").assign(is_ruled_out=is_ruled_out)

    @property
    def verdict(self) -> str:
        total, counts = len(self.findings), self._counts
        tally = f"Of {format_count(total, 'implied independence')}: " + ", ".join(
            f"{counts[status]:,} {status}" for status in STATUSES if counts[status]
        )
        if not total:
            answer = "Cannot tell: the graph implies no independence among the observed variables."
        elif counts["violated"]:
            violation = describe_violation(self.findings, self.causal_graph.names)
            answer = f"The data contradict the graph: {violation} {tally}."
        elif not counts["undecided"]:
            answer = f"The data are consistent with the graph. {tally}."
        else:
            answer = (
                f"The data do not contradict the graph, but cannot confirm all of it. {tally}. "
                + self._describe_undecided()
            )
        if self._unsupported:
            edge = format_arc(self._unsupported[0].arc, self.causal_graph.names)
            others = len(self._unsupported) - 1
            rest = f" and {format_count(others, 'other')}" if others else ""
            answer = f"{answer.strip()} The data do not support the edge {edge}{rest}."
        return answer.strip()

    @property
    def basis(self) -> str:
        latent_count = len(self.causal_graph.latents)
        observed_count = len(self.causal_graph.names) - latent_count
        latents = f" and {latent_count:,} latent" if latent_count else ""
        return (
            f"A graph of {observed_count:,} observed{latents} variables on {self.n:,} rows, under "
            f"the prior {self.prior_label}, with a minimum effect of {self.min_effect:g}."
        )

    @property
    def methods(self) -> str:
        """A paragraph that describes this analysis, for a paper."""
        counts, effect, alpha = self._counts, self.min_effect, f"{1 - self.threshold:.3g}"
        confirmation = (
            f", and if the likelihood ratio against a partial correlation of {effect:g} (for "
            f"curves or categories, a root partial R²) exceeded {1 / (1 - self.threshold):.3g}"
        )
        return (
            f"We tested the causal graph against {self.n:,} observations. By d-separation it "
            f"implies a conditional independence for {format_count(len(self.findings), 'pair')} of "
            "observed variables. Each variable was tested against its non-descendants given its "
            "parents or, if a parent is latent, a minimal separating set, by the Bayes factor of "
            f"the added edge under the prior {self.prior_label}. To allow for the "
            f"{format_count(self.test_count, 'test')}, each independence had prior odds of "
            f"{self.test_count:,} to 1. It counted as violated if its posterior probability was "
            f"below {alpha} and the partial correlation exceeded {effect / 2:g} at a "
            f"Bonferroni-corrected level of {alpha}. It counted as confirmed if that probability "
            f"exceeded {self.threshold:g} and the Bayes factor favored it"
            f"{confirmation if effect else ''}. In all, {counts['confirmed']:,} were confirmed, "
            f"{counts['violated']:,} violated and {counts['undecided']:,} undecided. These tests "
            "cannot distinguish graphs that imply the same independences."
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "independencies": join_given(self.independencies),
            "missing_edges": join_given(self.missing_edges),
            "unsupported_edges": join_given(self.unsupported_edges),
        }

    def get_main_table(self) -> pd.DataFrame:
        return self._select_printed(self.independencies)

    def get_detail_tables(self) -> dict[str, pd.DataFrame]:
        tables = {"Missing edges": self.missing_edges, "Unsupported edges": self.unsupported_edges}
        return {
            title: self._select_printed(table).drop(columns="given")
            for title, table in tables.items()
            if len(table)
        }

    def collect_fields(self) -> dict[str, Any]:
        keys = ("is_consistent", "n", "min_effect", "threshold", "methods")
        counts = {f"{status}_count": self._counts[status] for status in STATUSES}
        return {key: getattr(self, key) for key in keys} | counts

    def plots(self) -> dict[str, Callable[[], Figure]]:
        missing = {each.arc: each.status for each in self._missing}
        unsupported = [each.arc for each in self._unsupported]
        tested = [each.arc for each in self.edge_findings]
        caption = ", ".join(f"{self._counts[status]:,} {status}" for status in STATUSES)
        return {
            "graph": lambda: plot_checked_graph(
                self.causal_graph, tested, unsupported, missing, f"Independences: {caption}."
            )
        }

    @cached_property
    def _counts(self) -> Counter[str]:
        return Counter(each.status for each in self.findings)

    @cached_property
    def _missing(self) -> list[Finding]:
        missing = (each for each in self.findings if each.is_missing)
        return sorted(missing, key=lambda each: -round(each.evidence.log, 6))

    @cached_property
    def _unsupported(self) -> list[Finding]:
        return [each for each in self.edge_findings if each.evidence.log < 0]

    def _select_printed(self, table: pd.DataFrame) -> pd.DataFrame:
        hidden = ["dof", "effective_n", *([] if table["se"].any() else ["se"])]
        # `given` can be long, so it is last.
        return join_given(table[[*table.columns.drop([*hidden, "given"]), "given"]])

    def _describe_undecided(self) -> str:
        if self._missing:
            finding = self._missing[0]
            edge = format_arc(finding.arc, self.causal_graph.names)
            return f"The likeliest missing edge is {edge} ({format_estimate(finding.association)})."
        min_n = compute_min_n(self.min_effect, 1 - self.threshold) if self.min_effect else 0
        if self.n < min_n:
            return f"Confirming an independence takes at least {math.ceil(min_n):,} rows."
        return ""


def build_finding_table(findings: Sequence[Finding], names: Sequence[Name]) -> pd.DataFrame:
    """Tabulate tests. `estimate` is a partial correlation, or a root partial R² if `dof` > 1."""
    rows = [
        (
            *(names[parent], names[child], tuple(names[v] for v in given), evidence.log, status),
            *(association.estimate, evidence.se, association.dof, round(association.n)),
        )
        for parent, child, given, evidence, association, status, *_ in findings
    ]
    columns = ["parent", "child", "given", "log_bayes_factor", "status"]
    return pd.DataFrame(rows, columns=[*columns, "estimate", "se", "dof", "effective_n"])


def describe_violation(findings: Sequence[Finding], names: Sequence[Name]) -> str:
    """State the first of the sorted `findings`, which is violated, and the edge to add."""
    finding = findings[0]
    condition = f" given {', '.join(str(names[v]) for v in finding.given)}" if finding.given else ""
    edge = format_arc(finding.arc, names) + ", or its reverse" * finding.is_reversible
    advice = f" The edge to add is {edge}." if finding.is_missing else ""
    return (
        f"{names[finding.parent]} and {names[finding.child]} are dependent{condition} "
        f"({format_estimate(finding.association)}).{advice}"
    )


def join_given(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(given=[", ".join(map(str, given)) for given in table["given"]])
