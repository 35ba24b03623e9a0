"""The result of `estimate_effect`."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from math import floor, isfinite, log10, nan
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from dagscore.effects.estimator import PER_UNIT
from dagscore.errors import format_names
from dagscore.names import Name
from dagscore.plotting.effect_plots import plot_effects
from dagscore.results.base import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

type SetOrigin = Literal["minimal", "requested", "learned", "posterior", "randomized"]

MAX_VERDICT_CONTRASTS = 6
_SET_ORIGINS = {
    "minimal": "the most efficient minimal adjustment set of the causal graph",
    "requested": "an adjustment set that is valid in the causal graph",
    "learned": "the causes of the exposure, the mediators and the outcome in a graph learned from "
    "data, other than possible consequences of the exposure",
    "posterior": "the earlier causes of the exposure, the mediators and the outcome in each graph "
    "drawn from the posterior",
    "randomized": "no covariate, since only rows in which the exposure was set were used",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Effect(Result):
    """The total effect of `exposure` on `outcome`.

    Attributes
    ----------
    table
        A row for each `contrast` and, if the graph allows several effects, each `orientation`.
    exposure_levels, outcome_levels
        The levels of a categorical variable, reference first; empty for a numeric one.
    n
        The number of rows that were available; the column `n` of `table` has those used.
    is_linear, is_extended, is_reweighted, is_clustered
        Whether the regression had linear terms only, or curved and modified exposure terms;
        whether complete rows were weighted; and whether the errors are cluster-robust.
    """

    exposure: Name
    outcome: Name
    table: pd.DataFrame
    level: float
    n: int
    set_origin: SetOrigin
    exposure_levels: tuple[Hashable, ...] = ()
    outcome_levels: tuple[Hashable, ...] = ()
    is_linear: bool = False
    is_extended: bool = False
    is_reweighted: bool = False
    is_clustered: bool = False

    @property
    def is_identified(self) -> bool:
        """Whether the graph gives one effect, rather than several possible ones."""
        return "orientation" not in self.table

    @property
    def estimate(self) -> float:
        """The estimate of the first contrast. NaN if the graph allows several effects."""
        return float(self.table["estimate"].iloc[0]) if self.is_identified else nan

    @property
    def se(self) -> float:
        """The standard error of `estimate`; for a posterior, its standard deviation."""
        return float(self.table["se"].iloc[0]) if self.is_identified else nan

    @property
    def low(self) -> float:
        """The lower limit for the first contrast, over all possible effects."""
        return float(self._group_contrasts()[0][1]["low"].min())

    @property
    def high(self) -> float:
        """The upper limit for the first contrast, over all possible effects."""
        return float(self._group_contrasts()[0][1]["high"].max())

    @property
    def adjustment_set(self) -> frozenset[Name] | None:
        """The covariates; for a posterior, the most probable set. None for several effects."""
        return self.table["adjustment_set"].iloc[0] if self.is_identified else None

    @property
    def verdict(self) -> str:
        subject = f"total effect of {self.exposure} on {self.outcome}"
        adjustment = []
        if not self.is_identified:
            heading = (
                f"Cannot tell the {subject}: undirected edges allow "
                f"{self.table['orientation'].nunique()} effects. As a {self._measure}, they span"
            )
        elif self.set_origin == "posterior":
            heading = f"Averaged over graphs, the {subject}, as a {self._measure}, is"
        else:
            covariates = sorted(map(str, self.adjustment_set or ()))
            adjustment = [
                f"Adjusted for {format_names(covariates)}."
                if covariates
                else "The graph requires no adjustment."
            ]
            heading = f"The {subject}, as a {self._measure}, is"
        lines = [
            f"{self._format_range(rows)}, for {self._describe_contrast(label)}."
            for label, rows in self._group_contrasts()
        ]
        if len(lines) == 1:
            return " ".join([heading, *lines, *adjustment])
        if (hidden_count := len(lines) - MAX_VERDICT_CONTRASTS) > 0:
            lines[MAX_VERDICT_CONTRASTS:] = [f"The table has {hidden_count} more contrasts."]
        return "\n".join([f"{heading}:", *lines, *adjustment])

    @property
    def basis(self) -> str:
        return (
            f"{self._model_name.capitalize()} regression on {self.table['n'].max():,} of "
            f"{self.n:,} rows, adjusted for {_SET_ORIGINS[self.set_origin]}."
        )

    @property
    def methods(self) -> str:
        """A paragraph that describes this analysis, for a paper."""
        scale = "contrasts of each level with the first" if self.exposure_levels else "a slope"
        sentences = [
            f"We estimated the total effect of {self.exposure} on {self.outcome}, as a "
            f"{self._measure}, by {self._model_name} regression on {self.table['n'].max():,} of "
            f"{self.n:,} observations.",
            f"We adjusted for {_SET_ORIGINS[self.set_origin]}"
            + (f": {_join_names(self.adjustment_set)}." if self._has_one_set else "."),
        ]
        if not self.is_identified:
            sentences.append(
                "The graph leaves edges at the exposure undirected, so we report the effect under "
                "each orientation."
            )
        if self.is_linear:
            sentences.append("All terms were linear, and errors assume a constant variance.")
        else:
            sentences += [
                "Numeric covariates entered as natural cubic splines and categorical ones as "
                "indicators, with as many knots and product terms as the sample supported.",
                "A test at the 1% level "
                + ("admitted" if self.is_extended else "did not admit")
                + " further terms for a curved or modified effect of the exposure.",
                f"Predictions were averaged over the sample (standardization) to give {scale}.",
                "Standard errors are sandwich estimates, robust to "
                + ("clustering" if self.is_clustered else "heteroskedasticity")
                + " and corrected for leverage.",
            ]
        if self.is_reweighted:
            sentences.append(
                "Complete observations were weighted by the inverse of their estimated probability "
                "of being complete, which assumes that values are missing at random."
            )
        sentences.append(
            f"The {self._percent} interval is that of the mixture over graphs, in which the effect "
            "is 0 wherever the outcome precedes the exposure."
            if self.set_origin == "posterior"
            else f"We report {self._percent} confidence intervals from the t distribution."
        )
        sentences.append(
            "A causal reading assumes that the adjustment removes all confounding, and that each "
            "exposure value is possible at all covariate values."
        )
        return " ".join(sentences)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "effects": self.table.assign(
                adjustment_set=self.table["adjustment_set"].map(_join_names)
            )
        }

    def get_main_table(self) -> pd.DataFrame:
        table = self.tables()["effects"]
        is_shared = self.is_identified and self.set_origin != "posterior"
        return table.drop(columns="adjustment_set") if is_shared else table

    def collect_fields(self) -> dict[str, Any]:
        keys = ("exposure", "outcome", "estimate", "se", "low", "high", "level", "n", "methods")
        covariates = self.adjustment_set
        return {key: getattr(self, key) for key in keys} | {
            "is_identified": self.is_identified,
            "adjustment_set": None if covariates is None else sorted(covariates, key=str),
        }

    def plots(self) -> dict[str, Callable[[], Figure]]:
        title = f"Total effect of {self.exposure} on {self.outcome}"
        axis_label = f"{self._measure.capitalize()} ({self._percent} interval)"
        return {"effects": partial(plot_effects, self.table, title, axis_label)}

    @property
    def _measure(self) -> str:
        return "risk difference" if self.outcome_levels else "mean difference"

    @property
    def _model_name(self) -> str:
        return "logistic" if self.outcome_levels else "least-squares"

    @property
    def _percent(self) -> str:
        return f"{100 * self.level:g}%"

    @property
    def _has_one_set(self) -> bool:
        return bool(self.adjustment_set) and self.set_origin != "posterior"

    def _group_contrasts(self) -> list[tuple[Any, pd.DataFrame]]:
        return list(self.table.groupby("contrast", sort=False))

    def _describe_contrast(self, contrast: str) -> str:
        if self.exposure_levels or not contrast.endswith(PER_UNIT):
            return contrast
        return f"{contrast.removesuffix(PER_UNIT)}one more unit of {self.exposure}"

    def _format_range(self, rows: pd.DataFrame) -> str:
        low, high = rows["low"].min(), rows["high"].max()
        if not isfinite(high - low):
            return "not estimable"
        # Two significant digits of the interval's width.
        width = max(high - low, 1e-9 * abs(high))
        decimals = max(0, 1 - floor(log10(width))) if width else 0
        style = f"z,.{decimals}f" if decimals < 9 else ".3g"
        values = " to ".join(
            dict.fromkeys(f"{v:{style}}" for v in rows["estimate"].agg(["min", "max"]))
        )
        return f"{values} ({self._percent} interval {low:{style}} to {high:{style}})"


def _join_names(names: frozenset[Name] | None) -> str:
    return ", ".join(sorted(map(str, names or ())))
