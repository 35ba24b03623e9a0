"""What a study of `monitor` measures: the operating characteristics of its stopping rule."""

import math
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeFloat, model_validator

from dagscore.config import Count
from dagscore.data.dataset import as_source, build_dataset
from dagscore.experiments.formatting import format_proportion
from dagscore.experiments.kinds.cell import Outcome
from dagscore.experiments.kinds.compare import CandidatesCell
from dagscore.experiments.monte_carlo import estimate_mean, estimate_quantile
from dagscore.experiments.plots import plot_bands
from dagscore.graphs.dags import list_arcs
from dagscore.methods.candidates import SequentialComparison
from dagscore.methods.monitor import MonitorConfig
from dagscore.names import Floats
from dagscore.results.monitoring import Monitoring
from dagscore.scoring.candidate_set import CandidateSet
from dagscore.scoring.independence import IndependenceTester
from dagscore.simulation.model import Model

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_LISTED_SIZES = 60
HIGH_ERROR_RATE = 0.1
POPULATION_ROWS, POPULATION_CELLS = 100_000, 2_000_000
"""The sample that measures a model's true partial correlations, to about 0.003."""


class MonitorCell(CandidatesCell, MonitorConfig):
    main_measures = ("right", "wrong", "undecided", "median_n", "n_needed")

    growth: NonNegativeFloat = 0.0
    """With `simulate`: each batch is at least this share of the rows so far."""
    curve: tuple[Count, ...] = ()
    """In a study: sizes at which to keep the first graph's probability, stopped or not."""
    chance: float = Field(0.8, gt=0, lt=1)
    """In a study: report the n that gives this chance of a decision."""

    @model_validator(mode="after")
    def _check_simulation(self) -> Self:
        if self.simulate is None and (self.growth or self.curve):
            raise ValueError("`growth` and `curve` need `simulate`.")
        return self

    @property
    def largest_n(self) -> int:
        assert self.simulate is not None
        return self.max_n or self.simulate.n

    def iter_look_sizes(self) -> Iterator[int]:
        """The sample sizes at which a simulated study looks."""
        n = 0
        while n < self.largest_n:
            step = max(self.batch, math.ceil(self.growth * n), self.min_n - n)
            n = min(n + step, self.largest_n)
            yield n

    def sample_data(self, model: Model, n: int, seed: int) -> Any:
        return model.batches((b - a for a, b in pairwise(chain([0], self.iter_look_sizes()))), seed)

    def run_analysis(self, data: Any, threads: int | None) -> Monitoring:
        config = self.model_copy(update={"max_n": self.largest_n}) if self.simulate else self
        return MonitorConfig.run_analysis(config, data, threads)

    def measure_result(self, result: Monitoring, model: Model | None) -> Outcome:
        candidates, is_decided = result.comparison.scores.candidates, result.stopped
        decision = str(result.decision) if is_decided else ""
        values = {"n_at_stop": result.n, "decision": decision, "undecided": not is_decided}
        if (truth := self.find_truth(candidates, model)) is not None:
            true_class = candidates.list_equivalents(truth)
            values["right"] = is_decided and candidates.get_index(decision) in true_class
            values["wrong"] = is_decided and not values["right"]
            if model is not None and candidates.min_effect:
                values["wrong_below_min_effect"] = values["wrong"] and _omits_only_small_effects(
                    candidates, candidates.get_index(decision), truth, model
                )
        return Outcome(values)

    def run_replicate(self, index: int, threads: int | None) -> Outcome:
        batches, model, seed = self.generate_inputs(index)
        config = self.model_copy(update={"seed": seed})
        outcome = self.measure_result(config.run_analysis(batches, threads), model)
        if model is None or not self.curve:
            return outcome
        # The same rows again, in the few batches that the curve needs.
        first_batches = [as_source(model.sample(self.resolve_n, seed))]
        comparison = SequentialComparison(config, self.build_candidates(), first_batches, threads)
        series = []
        for batch in model.batches(np.diff([0, *sorted(set(self.curve))]).tolist(), seed):
            comparison.add_batch(batch)
            scores = comparison.score_candidates()
            series.append(scores.compute_class_probability(0)[0])
            series.append(scores.evidence.compute_log_bayes_factor(0, 1).log)
        return outcome._replace(series=series)

    def summarize_replicates(self, values: pd.DataFrame) -> dict[str, float]:
        sizes = _get_stopping_sizes(values)
        summary = {}
        for name, level in (("median_n", 0.5), ("n_needed", self.chance)):
            summary[name], summary[f"{name}_se"] = estimate_quantile(sizes, level)
        return summary

    def build_study_tables(self, values: pd.DataFrame, series: Floats) -> dict[str, pd.DataFrame]:
        if self.simulate is None:
            return {}
        sizes, looks = _get_stopping_sizes(values), np.array(list(self.iter_look_sizes()))
        indices = np.geomspace(1, len(looks), MAX_LISTED_SIZES).round().astype(int) - 1
        rows = [(n, *estimate_mean(sizes <= n)) for n in looks[np.unique(indices)]]
        tables = {"stopping": pd.DataFrame(rows, columns=["n", "decided", "decided_se"])}
        if self.curve:
            curve = [
                (n, *estimate_mean(probabilities), *estimate_mean(factors))
                for n, probabilities, factors in zip(
                    sorted(set(self.curve)), series.T[::2], series.T[1::2], strict=True
                )
            ]
            measures = ["probability", "probability_se", "log_bayes_factor", "log_bayes_factor_se"]
            tables["curve"] = pd.DataFrame(curve, columns=["n", *measures])
        return tables

    def build_study_plots(
        self, tables: dict[str, pd.DataFrame], axes: list[str]
    ) -> dict[str, Figure]:
        first = next(iter(self.graphs or ["the first graph"]))
        plots = {
            "curve": ("probability", f"P({first})", (self.thresholds[0], 0.5, self.thresholds[1])),
            "stopping": ("decided", "Chance of a decision", (self.chance,)),
        }
        return {
            name: plot_bands(tables[name], axes, *arguments)
            for name, arguments in plots.items()
            if name in tables
        }

    def format_study_verdict(self, summary: dict[str, Any]) -> str:
        rates = ", ".join(
            f"{outcome} {format_proportion(summary, outcome)}"
            for outcome in ("right", "wrong", "undecided")
            if outcome in summary
        )
        if share := summary.get("wrong_below_min_effect", 0):
            rates += (
                f" ({share:.0%} of the studies stop wrongly only in omitting an effect that is "
                "below min_effect; lower min_effect to detect it)"
            )
        if summary.get("wrong", 0) - share > HIGH_ERROR_RATE:
            rates += (
                " (a smaller positive min_effect or stricter thresholds make wrong stops rarer)"
            )
        needed, error = summary["n_needed"], summary["n_needed_se"]
        if not math.isfinite(needed):
            return f"{rates}; the largest n does not give a decision {self.chance:.0%} of the time"
        spread = f" ± {error:,.0f}" * (error > 0) if math.isfinite(error) else " (or more)"
        return f"{rates}; {needed:,.0f}{spread} rows give a decision {self.chance:.0%} of the time"


def _omits_only_small_effects(
    candidates: CandidateSet, decision: int, truth: int, model: Model
) -> bool:
    """Whether `decision` is `truth` without edges whose true sizes are all below `min_effect`."""
    true_dag = candidates.dags[truth]
    true_arcs, arcs = set(list_arcs(true_dag)), set(list_arcs(candidates.dags[decision]))
    is_plain = not (model.group_size or model.max_lag or any(m.levels for m in model.mechanisms))
    if not (arcs < true_arcs and is_plain):
        return False
    n = min(POPULATION_ROWS, POPULATION_CELLS // len(model.names))
    tester = IndependenceTester(build_dataset(model.sample(n), candidates.names))
    associations = (
        tester.measure_association(a, b, tuple(v for v in true_dag[b] if v != a))
        for a, b in true_arcs - arcs
    )
    return all(abs(each.estimate) < candidates.min_effect for each in associations)


def _get_stopping_sizes(values: pd.DataFrame) -> Floats:
    """The n at which each run decided; infinite where it did not."""
    return np.where(values["undecided"], np.inf, values["n_at_stop"])
