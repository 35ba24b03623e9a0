"""The cell class of each experiment kind: a method's config, plus what a study measures."""

from pydantic import create_model

from dagscore.experiments.kinds.cell import Cell
from dagscore.experiments.kinds.compare import CompareCell
from dagscore.experiments.kinds.direction import DirectionCell
from dagscore.experiments.kinds.learn import LearnCell
from dagscore.experiments.kinds.monitor import MonitorCell
from dagscore.experiments.kinds.posterior import PosteriorCell
from dagscore.methods import METHOD_SUMMARIES, load_method_config


def _build_cell_class(kind: str) -> type[Cell]:
    """Return the class for `kind` that this module imports, or derive one from the config."""
    name = f"{kind.capitalize()}Cell"
    if name not in globals():
        # A module attribute, so that cells can be pickled for workers.
        bases = (Cell, load_method_config(kind))
        globals()[name] = create_model(name, __base__=bases, __module__=__name__)
    cell_class: type[Cell] = globals()[name]
    return cell_class


KINDS = {kind: _build_cell_class(kind) for kind in METHOD_SUMMARIES}

__all__ = ["KINDS", "CompareCell", "DirectionCell", "LearnCell", "MonitorCell", "PosteriorCell"]
