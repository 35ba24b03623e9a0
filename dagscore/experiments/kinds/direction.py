"""`kind: direction`."""

from typing import Any

from dagscore.experiments.formatting import format_proportion
from dagscore.experiments.kinds.cell import Cell, Outcome
from dagscore.methods.direction import DirectionConfig
from dagscore.names import NameIndex
from dagscore.results.direction import Direction
from dagscore.simulation.model import Model


# pydantic takes an inherited field from the first base, and Cell has another default prior.
class DirectionCell(DirectionConfig, Cell):
    main_measures = ("right", "wrong", "has_arrow", "log_bayes_factor")

    def measure_result(self, result: Direction, model: Model | None) -> Outcome:
        values: dict[str, Any] = {
            "arrow": " -> ".join(map(str, result.arrow or ())),
            "has_arrow": result.arrow is not None,
            "log_bayes_factor": result.log_bayes_factor,
        }
        if model is not None:
            index, is_wrong = NameIndex(model.names), False
            if result.arrow is not None:
                cause, effect = (index[name] for name in result.arrow)
                is_wrong = cause not in model.parents[effect]
            values |= {"right": values["has_arrow"] and not is_wrong, "wrong": is_wrong}
        return Outcome(values)

    def format_study_verdict(self, summary: dict[str, Any]) -> str:
        if "right" not in summary:
            return "an arrow" if summary["has_arrow"] else "cannot tell"
        right_rate, wrong_rate = (format_proportion(summary, key) for key in ("right", "wrong"))
        return f"the right arrow in {right_rate} of the data sets, and a wrong one in {wrong_rate}"
