"""What a study of `compare` measures."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from pydantic import ValidationInfo, field_validator

from dagscore.data.dataset import Data
from dagscore.errors import InputError, locate_errors, suggest_name
from dagscore.experiments.formatting import format_proportion
from dagscore.experiments.kinds.cell import Cell, Outcome
from dagscore.graphs.dags import Dag, list_arcs, map_arcs_to_names
from dagscore.graphs.parsing import LabeledGraph
from dagscore.io.options import Label
from dagscore.methods.candidates import CandidatesConfig
from dagscore.methods.compare import CompareConfig
from dagscore.names import Name
from dagscore.results.comparison import Comparison
from dagscore.scoring.candidate_set import CandidateSet
from dagscore.simulation.config import SOURCES
from dagscore.simulation.model import Model


class TruthConfig(CandidatesConfig):
    """A base class of its own, so that pydantic validates `truth` before `simulate`."""

    truth: Label = ""
    """The true candidate; by default, the simulated one. It can give `simulate` its graph."""


class CandidatesCell(Cell, TruthConfig):
    """The base of the cells of `compare` and `monitor`."""

    @field_validator("simulate", mode="before")
    @classmethod
    def _add_true_graph(cls, value: Any, info: ValidationInfo) -> Any:
        graphs, truth = info.data.get("graphs"), info.data.get("truth")
        if not (graphs and truth and isinstance(value, dict)) or value.keys() & SOURCES:
            return value
        if truth not in graphs:
            raise InputError(
                f"`truth` names no candidate: {truth!r}. {suggest_name(truth, graphs)}"
            )
        names = dict.fromkeys(name for each in graphs.values() for name in each.graph.names)
        return {**value, "graph": LabeledGraph(tuple(names), graphs[truth].graph.edges)}

    def validate_cell(self, is_dry_run: bool) -> None:
        for label, candidate in (self.graphs or {}).items():
            with locate_errors("graphs", label):
                candidate.graph.to_dag(candidate.graph.names, f"The graph {label!r}")
        with locate_errors("graphs"):
            self.build_candidates()
        super().validate_cell(is_dry_run)

    def validate_inputs(self, data: Data) -> None:
        candidates = self.build_validated_candidates(data)
        with locate_errors("truth"):
            self.find_truth(candidates, self.simulate.model(self.seed) if self.simulate else None)

    def find_truth(self, candidates: CandidateSet, model: Model | None) -> int | None:
        """Return the index of the true candidate, if it is stated or simulated."""
        stated = candidates.get_index(self.truth) if self.truth else None
        if model is None:
            return stated
        # A cause outside the variables in use leaves no candidate exactly right.
        used_names = set(map(str, candidates.names))
        true_edges = {e for e in _collect_edges(model.parents, model.names) if e[1] in used_names}
        matches = [
            index
            for index, dag in enumerate(candidates.dags)
            if _collect_edges(dag, candidates.names) == true_edges
        ]
        if stated is None:
            return matches[0] if len(matches) == 1 else None
        if matches and stated not in matches:
            raise InputError(
                f"`truth` is {self.truth!r}, but the simulated graph is that of "
                f"{str(candidates.labels[matches[0]])!r}. Leave out one of the two."
            )
        return stated


def _collect_edges(dag: Dag, names: Sequence[Name]) -> set[tuple[str, str]]:
    return {(str(parent), str(child)) for parent, child in map_arcs_to_names(list_arcs(dag), names)}


class CompareCell(CandidatesCell, CompareConfig):
    main_measures = ("right", "probability_of_truth", "decided", "log_bayes_factor")

    def measure_result(self, result: Comparison, model: Model | None) -> Outcome:
        scores, candidates = result.scores, result.scores.candidates
        values: dict[str, Any] = {"best": str(result.best), "decided": bool(result.supported)}
        if len(candidates.labels) == 2:
            values["log_bayes_factor"] = scores.evidence.compute_log_bayes_factor(0, 1).log
        if (truth := self.find_truth(candidates, model)) is not None:
            is_true_class = scores.best in candidates.list_equivalents(truth)
            values["right"] = scores.runner_up is not None and is_true_class
            values["probability_of_truth"] = scores.compute_class_probability(truth)[0]
        return Outcome(values)

    def summarize_replicates(self, values: pd.DataFrame) -> dict[str, float]:
        return {"times_right": int(values["right"].sum())} if "right" in values else {}

    def format_study_verdict(self, summary: dict[str, Any]) -> str:
        decided = f"a graph passes the threshold in {format_proportion(summary, 'decided')}"
        if "times_right" not in summary:
            return f"{decided} of the data sets"
        count = f"{summary['times_right']:,} of {summary['replicates']:,}"
        return f"the right graph leads in {count} data sets; {decided}"
