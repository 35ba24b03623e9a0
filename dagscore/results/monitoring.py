"""The result of `monitor`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from dagscore.errors import format_count
from dagscore.names import Floats, Name
from dagscore.plotting.comparison_plots import plot_looks
from dagscore.results.base import Result
from dagscore.results.comparison import Comparison

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_PLOTTED_CANDIDATES = 6


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Monitoring(Result):
    """The probabilities at each look, and the decision of the stopping rule.

    Attributes
    ----------
    looks
        Each candidate's probability at each look, indexed by the number of rows.
    decision
        The candidate decided for, or None.
    comparison
        The last look in full.
    """

    looks: pd.DataFrame
    decision: Name | None
    comparison: Comparison
    thresholds: tuple[float, float]
    max_n: int | None

    @classmethod
    def from_looks(
        cls,
        comparison: Comparison,
        looks: Mapping[int, Floats],
        decision: int | None,
        thresholds: tuple[float, float],
        max_n: int | None,
        is_adapted: bool,
    ) -> Self:
        candidates, notes = comparison.scores.candidates, comparison.notes
        if is_adapted:
            notes += (f"The model was chosen at the first look, on {min(looks):,} rows, and kept.",)
        if not all(prior.declared().fixed_in_advance for prior in candidates.priors):
            notes += (
                "The prior takes its scale from the data, so it is rescaled at each look. One "
                "from an earlier study, or written out, stays fixed.",
            )
        return cls(
            looks=pd.DataFrame(
                np.array(list(looks.values())),
                index=pd.Index(looks, name="n"),
                columns=pd.Index(candidates.labels, tupleize_cols=False),
            ),
            decision=None if decision is None else candidates.labels[decision],
            comparison=comparison,
            thresholds=thresholds,
            max_n=max_n,
            notes=notes,
            types=comparison.types,
            citations=comparison.citations,
        )

    @property
    def n(self) -> int:
        """The number of rows at the last look."""
        return int(self.looks.index[-1])

    @property
    def stopped(self) -> bool:
        """Whether a threshold was passed."""
        return self.decision is not None

    @property
    def table(self) -> pd.DataFrame:
        """The last look's table."""
        return self.comparison.table

    @property
    def disputed_edges(self) -> pd.DataFrame:
        """The last look's disputed edges. Their intervals ignore the stopping rule."""
        return self.comparison.disputed_edges

    @property
    def verdict(self) -> str:
        comparison, scores = self.comparison, self.comparison.scores
        if scores.runner_up is None:
            return comparison.verdict
        candidate = scores.candidates.get_index(self.decision) if self.stopped else scores.best
        subject, probability = (
            comparison.format_class(candidate),
            comparison.format_probability(candidate),
        )
        limit = ", the largest n" if self.max_n and self.n >= self.max_n else ""
        if self.stopped:
            answer = f"Stop at {self.n:,} rows: the data support {subject}"
        else:
            answer = f"Cannot tell after {self.n:,} rows{limit}: {subject} leads"
        answer = f"{answer} (probability {probability}). {comparison.describe_disputes()}".strip()
        return comparison.prepend_violation(answer, candidate)

    @property
    def basis(self) -> str:
        lower, upper = self.thresholds
        looks = format_count(len(self.looks), "look")
        return f"{self.comparison.basis} Thresholds {lower:g} and {upper:g}; {looks}."

    def tables(self) -> dict[str, pd.DataFrame]:
        looks = self._select_leading_looks().rename(columns="P({})".format)
        return {**self.comparison.tables(), "looks": looks}

    def get_main_table(self) -> pd.DataFrame:
        return self.comparison.get_main_table()

    def get_detail_tables(self) -> dict[str, pd.DataFrame]:
        return self.comparison.get_disputed_edge_tables()

    def collect_fields(self) -> dict[str, Any]:
        return {**self.comparison.collect_fields(), "n": self.n, "decision": self.decision}

    def plots(self) -> dict[str, Callable[[], Figure]]:
        return {
            "looks": lambda: plot_looks(self._select_leading_looks(), self.thresholds),
            **{k: draw for k, draw in self.comparison.plots().items() if k != "probabilities"},
        }

    def _select_leading_looks(self) -> pd.DataFrame:
        leaders = np.argsort(-self.looks.to_numpy()[-1], kind="stable")[:MAX_PLOTTED_CANDIDATES]
        return self.looks.iloc[:, np.sort(leaders)]
