"""`kind: posterior`."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dagscore.experiments.kinds.cell import Outcome
from dagscore.experiments.kinds.learn import GraphSpaceCell, align_true_dag, compare_with_truth
from dagscore.experiments.monte_carlo import estimate_ratio
from dagscore.experiments.plots import plot_calibration
from dagscore.methods.posterior import PosteriorConfig
from dagscore.names import Floats
from dagscore.results.posterior import Posterior
from dagscore.simulation.model import Model

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BIN_COUNT = 10


class PosteriorCell(GraphSpaceCell, PosteriorConfig):
    main_measures = ("shd", "brier", "precision", "recall", "converged")

    def measure_result(self, result: Posterior, model: Model | None) -> Outcome:
        edges = result.edges.to_numpy()
        values = {"method_used": result.method, "converged": result.converged, "edges": edges.sum()}
        if model is None:
            return Outcome(values)
        true_dag = align_true_dag(model, result.problem.names)
        edges = np.pad(edges, (0, len(true_dag) - len(edges)))
        true_edges = np.zeros(edges.shape)
        for child, parents in enumerate(true_dag):
            true_edges[list(parents), child] = 1
        off_diagonal = ~np.eye(len(edges), dtype=np.bool_)
        predicted, present = edges[off_diagonal], true_edges[off_diagonal]
        values["brier"] = np.mean((predicted - present) ** 2)
        bins = np.minimum(predicted * BIN_COUNT, BIN_COUNT - 1).astype(int)
        totals = [np.bincount(bins, weights, BIN_COUNT) for weights in (None, predicted, present)]
        metrics = compare_with_truth(result.pdag_edges, result.problem, model)
        return Outcome(values | metrics, np.concatenate(totals).tolist())

    def build_study_tables(self, values: pd.DataFrame, series: Floats) -> dict[str, pd.DataFrame]:
        if not series.size:
            return {}
        rows = [
            (int(count.sum()), predicted.sum() / count.sum(), *estimate_ratio(present, count))
            for count, predicted, present in series.reshape(-1, 3, BIN_COUNT).T
            if count.any()
        ]
        columns = ["edges", "probability", "present", "present_se"]
        return {"calibration": pd.DataFrame(rows, columns=columns)}

    def build_study_plots(
        self, tables: dict[str, pd.DataFrame], axes: list[str]
    ) -> dict[str, Figure]:
        if "calibration" not in tables:
            return {}
        return {"calibration": plot_calibration(tables["calibration"], axes)}
