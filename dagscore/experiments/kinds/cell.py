"""The experiment settings that every method shares. A cell is one point of the grid."""

from collections.abc import Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from dagscore.config import Count
from dagscore.data.dataset import as_source
from dagscore.errors import locate_errors
from dagscore.methods.base import MethodConfig
from dagscore.names import Floats
from dagscore.priors.options import Study
from dagscore.results.base import Result
from dagscore.simulation.config import SimulationConfig
from dagscore.simulation.model import Model

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_REPLICATES = 10_000_000
VALIDATION_ROW_COUNT = 1000


class Outcome(NamedTuple):
    """What a study keeps of one run: named values, and a series for the kind's own table."""

    values: dict[str, Any]
    series: Sequence[float] = ()


class Cell(MethodConfig):
    """A mixin for a method's config. A subclass defines what a study measures."""

    main_measures: ClassVar[tuple[str, ...]] = ()
    """The measures that a study prints and plots, if present."""

    data: Study | None = None
    """A file; a mapping with `file` and options for reading it; or a published summary."""
    simulate: SimulationConfig | None = None
    """A model to draw data from, in place of `data`."""
    replicates: Count = Field(1, le=MAX_REPLICATES)
    """The number of simulated data sets for each cell."""
    published: float | None = None
    """A figure from the literature, to print beside this cell's."""

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if (self.data is None) == (self.simulate is None):
            raise ValueError("give either `data` or `simulate`.")
        if self.replicates > 1 and self.simulate is None:
            raise ValueError("`replicates` needs `simulate`: the same data give the same result.")
        return self

    def run_method(self, data: Any, seed: int, threads: int | None) -> Result:
        return self.model_copy(update={"seed": seed}).run_analysis(data, threads)

    def measure_result(self, result: Any, model: Model | None) -> Outcome:
        """Reduce `result` to a few values, scored against the true `model` if there is one."""
        fields = result.collect_fields()
        return Outcome({key: value for key, value in fields.items() if isinstance(value, Real)})

    def run_replicate(self, index: int, threads: int | None) -> Outcome:
        """Run one replicate of a study."""
        data, model, seed = self.generate_inputs(index)
        return self.measure_result(self.run_method(data, seed, threads), model)

    def generate_inputs(self, replicate: int) -> tuple[Any, Model | None, int]:
        """Return a replicate's data, true model and seed."""
        if self.simulate is None:
            return self.data, None, self.seed
        state = np.random.SeedSequence([self.seed, replicate]).generate_state(1, np.uint64)
        seed = int(state[0] >> 1)
        model = self.simulate.model(seed)
        return self.sample_data(model, self.simulate.n, seed), model, seed

    def sample_data(self, model: Model, n: int, seed: int) -> Any:
        return model.sample(n, seed)

    def summarize_replicates(self, values: pd.DataFrame) -> dict[str, float]:
        """Compute the summaries of this cell other than the means of its measures."""
        return {}

    def build_study_tables(self, values: pd.DataFrame, series: Floats) -> dict[str, pd.DataFrame]:
        """Build tables of this cell's replicates, which the study concatenates over its cells."""
        return {}

    def build_study_plots(
        self, tables: dict[str, pd.DataFrame], axes: list[str]
    ) -> dict[str, Figure]:
        """Plot the concatenated tables."""
        return {}

    def format_study_verdict(self, summary: dict[str, Any]) -> str:
        """Describe this cell's row of the summary."""
        return f"{summary['replicates']:,} data sets are summarized in the table"

    def validate_cell(self, is_dry_run: bool) -> None:
        """Raise `ConfigError` for a name that the data lack; if `is_dry_run`, for any input."""
        data = self.data
        if self.simulate is not None:
            with locate_errors("simulate"):
                data = self.simulate.model(self.seed).sample(VALIDATION_ROW_COUNT, self.seed)
        assert data is not None
        source = as_source(data)
        for path, names in self.iter_name_references():
            with locate_errors(*path):
                source.resolve_names(list(dict.fromkeys(names)), is_typed=True)
        if is_dry_run:
            self.validate_inputs(source)
