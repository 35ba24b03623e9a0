"""The result of `direction`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dagscore.diagnostics.orientation import ArcDecision, add_evidence
from dagscore.diagnostics.residuals import Dependence
from dagscore.errors import format_names
from dagscore.graphs.dags import Arc, format_arc
from dagscore.names import Edge, Name, Parents
from dagscore.plotting.direction_plots import FitPlotData, plot_evidence, plot_fits
from dagscore.priors.interface import Evidence, Prior
from dagscore.results.base import Result
from dagscore.results.direction_reasons import format_evidence, format_reasons

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class DirectedModel:
    """The model cause -> effect, with the covariates as parents of both.

    `dependence` and `shares` describe the effect's fit, and are empty if it has no residuals.
    """

    cause: int
    effect: int
    covariates: Parents
    cause_evidence: Evidence
    effect_evidence: Evidence
    dependence: Dependence | None = None
    shares: Mapping[str, float] = field(default_factory=dict)

    @property
    def arc(self) -> Arc:
        return self.cause, self.effect

    @property
    def evidence(self) -> Evidence:
        return add_evidence(self.cause_evidence, self.effect_evidence)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Direction(Result):
    """The evidence for x -> y (`forward`), y -> x (`backward`) and no edge, and any arrow."""

    names: tuple[Name, ...]
    row_count: int
    prior: Prior
    forward: DirectedModel
    backward: DirectedModel
    no_edge_evidence: Evidence
    decision: ArcDecision
    passes_fit_check: dict[int, bool]
    plot_data: dict[int, FitPlotData]
    """Both are keyed by the cause of each model that has residuals."""

    @property
    def log_bayes_factor(self) -> float:
        """The log Bayes factor of x -> y over y -> x."""
        return self.forward.evidence.log - self.backward.evidence.log

    @property
    def se(self) -> float:
        """The Monte Carlo standard error of `log_bayes_factor`."""
        return self.decision.direction_factor.se

    @property
    def sampling_sd(self) -> float | None:
        """The sd of `log_bayes_factor` over samples of rows, or None if it is unavailable."""
        return self.decision.sampling_sd

    @property
    def required_log_bayes_factor(self) -> float:
        """The lead that an arrow needs on these data: `threshold` plus its margins."""
        return self.decision.required_factor

    @property
    def reasons(self) -> dict[str, str]:
        """Why there is no arrow: a sentence for each code, such as no_edge, weak or misfit."""
        return format_reasons(self.decision, self.names, self.prior.name)

    @property
    def arrow(self) -> Edge | None:
        """(cause, effect), or None if the data cannot tell."""
        names, (cause, effect) = self.names, self.decision.arc
        return None if self.decision.reason_codes else (names[cause], names[effect])

    @property
    def given(self) -> tuple[Name, ...]:
        return tuple(self.names[node] for node in self.forward.covariates)

    @cached_property
    def table(self) -> pd.DataFrame:
        """The evidence for the two variables given the covariates, at even prior odds."""
        forward, backward, no_edge = self.forward, self.backward, self.no_edge_evidence
        log_evidence, errors = np.array([forward.evidence, backward.evidence, no_edge]).T
        factors = log_evidence - log_evidence.max()
        labels = [*(format_arc(each.arc, self.names) for each in (forward, backward)), "no edge"]
        return pd.DataFrame(
            {
                "log_evidence": log_evidence,
                "se": errors,
                "log_bayes_factor": factors,
                "probability": np.exp(factors) / np.exp(factors).sum(),
            },
            index=pd.Index(labels, name="graph"),
        )

    @cached_property
    def fits(self) -> pd.DataFrame:
        """For each direction, the residual check and each functional form's posterior share."""
        rows = {
            format_arc(model.arc, self.names): {
                "fits": self.passes_fit_check[model.cause],
                "p_independent": model.dependence.p_value,
                "dependence": model.dependence.information,
                **{f"share_{form}": share for form, share in model.shares.items()},
            }
            for model in (self.forward, self.backward)
            if model.dependence
        }
        return pd.DataFrame(list(rows.values()), index=pd.Index(rows, name="graph"))

    @property
    def verdict(self) -> str:
        decision = self.decision
        if decision.reason_codes:
            return " ".join(["Cannot tell.", *self.reasons.values()])
        answer = (
            f"The data support {format_arc(decision.arc, self.names)}: its log Bayes factor is "
            f"{format_evidence(decision.direction_factor)} over the reverse and "
            f"{format_evidence(decision.edge_factor)} over no edge"
        )
        is_checked = decision.arc[0] in self.passes_fit_check
        check = "it passes the check of fit" if is_checked else "its fit is unchecked"
        if decision.is_identified:
            return f"{answer}, and {check}. Interventions identify this direction."
        return f"{answer}, and {check}. A direction that fits better is no proof of causation."

    @property
    def basis(self) -> str:
        given = f", given {format_names(self.given)}" if self.given else ""
        return (
            f"Both directions and no edge on {self.row_count:,} rows{given}, under the prior "
            f"{self.prior.label}, with even prior odds."
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"graphs": self.table, **({"fits": self.fits} if len(self.fits) else {})}

    def get_main_table(self) -> pd.DataFrame:
        return self.table if self.table["se"].any() else self.table.drop(columns="se")

    def get_detail_tables(self) -> dict[str, pd.DataFrame]:
        return {"How each direction fits": self.fits.round(3)} if len(self.fits) else {}

    def collect_fields(self) -> dict[str, Any]:
        return {
            "x": self.names[self.forward.cause],
            "y": self.names[self.forward.effect],
            "given": self.given,
            "n": self.row_count,
            "arrow": self.arrow,
            "log_bayes_factor": self.log_bayes_factor,
            "se": self.se,
            "sampling_sd": self.sampling_sd,
            "confidence": self.decision.confidence,
            "required_log_bayes_factor": self.required_log_bayes_factor,
            "reasons": self.reasons,
        }

    def plots(self) -> dict[str, Callable[[], Figure]]:
        evidence = {"evidence": partial(plot_evidence, self.table)}
        return {"fits": self._plot_fits, **evidence} if len(self.fits) else dict(evidence)

    def _plot_fits(self) -> Figure:
        decision = self.decision
        title = (
            f"{'Supported' if self.arrow else 'Cannot tell. Leading'}: "
            f"{format_arc(decision.arc, self.names)} "
            f"(log Bayes factor {format_evidence(decision.direction_factor)})"
        )
        panels = [(data, self.passes_fit_check[node]) for node, data in self.plot_data.items()]
        return plot_fits(panels, title)
