"""Loading of an experiment's stored results."""

import base64
import io
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from dagscore.errors import InputError
from dagscore.experiments.journal import JOURNAL_FILE
from dagscore.experiments.plots import plot_dots
from dagscore.plotting.figures import create_subplots
from dagscore.report.analysis import deserialize_table
from dagscore.results.base import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RESULTS_FILE = "results.json"
RESULTS_FORMAT = 1


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ExperimentResults(Result):
    """An experiment's verdict, tables and plots.

    Attributes
    ----------
    output_directory
        The directory of results.json.
    content
        The content of results.json, except `images`.
    images
        The plots that results.json embeds, as base64 PNG by file name.
    """

    output_directory: Path
    content: dict[str, Any]
    images: dict[str, str]

    @property
    def verdict(self) -> str:
        return str(self.content["verdict"])

    @property
    def basis(self) -> str:
        return "\n".join(dict.fromkeys(analysis["basis"] for analysis in self.content["analyses"]))

    @property
    def settings(self) -> list[dict[str, Any]]:
        """Each cell's settings, with every default filled in."""
        return list(self.content["settings"])

    @property
    def replicates(self) -> pd.DataFrame:
        """A study's row for each run."""
        path = self.output_directory / "replicates.csv"
        if not path.is_file():
            raise InputError(
                f"There is no {str(path)!r}. Only a study writes it, beside {RESULTS_FILE}."
            )
        return pd.read_csv(path, keep_default_na=False, na_values=[""])

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return each table, concatenated over the cells that have it."""
        analyses = self.content["analyses"]
        names = dict.fromkeys(name for analysis in analyses for name in analysis["tables"])
        return {
            name: _concat_cells(
                {a["label"]: a["tables"][name] for a in analyses if name in a["tables"]}
            )
            for name in names
        }

    def get_main_table(self) -> pd.DataFrame:
        return _concat_cells({a["label"]: a["headline"] for a in self.content["analyses"]})

    def plots(self) -> dict[str, Callable[[], Figure]]:
        """Return the stored plots; if there are no images, a plot of the main table's values."""
        plots: dict[str, Callable[[], Figure]] = {}
        for analysis in self.content["analyses"]:
            for name in analysis["plots"].values():
                path = self.output_directory / Path(name).name
                if name in self.images:
                    plots[path.stem] = partial(_draw_image, base64.b64decode(self.images[name]))
                elif path.is_file():  # `images` is optional in format 1.
                    plots[path.stem] = partial(_draw_image, path.read_bytes())
        return plots or {"table": self._plot_main_table}

    def to_dict(self) -> dict[str, Any]:
        return self.content

    def _plot_main_table(self) -> Figure:
        # A study's main table is formatted text; its first table has the same columns as numbers.
        table, main_columns = next(iter(self.tables().values())), self.get_main_table().columns
        axes = [axis for axis in self.settings[0]["cell"] if axis in table and not table.index.name]
        columns = [name for name in main_columns if name in table and name not in axes]
        measures = [name for name in columns if table[name].dtype.kind == "f" and name != "se"]
        labels = [name for name in columns if table[name].dtype.kind == "O"]
        if table.index.name:
            table, axes = table.reset_index(), ["cell"]
        return plot_dots(table, [*axes, *labels], measures[-4:] or columns[-1:])


def load(path: str | PathLike[str]) -> ExperimentResults:
    """Load stored results.

    Parameters
    ----------
    path
        An output directory, or a results.json, which needs no other file.
    """
    path = Path(path) / RESULTS_FILE if Path(path).is_dir() else Path(path)
    if not path.exists() and path.with_name(JOURNAL_FILE).exists():
        raise InputError(f"The experiment in {str(path.parent)!r} is unfinished. Run it again.")
    try:
        content = json.loads(path.read_bytes())
        if (stored_format := content["format"]) == RESULTS_FORMAT:
            notes = (note for analysis in content["analyses"] for note in analysis["notes"])
            return ExperimentResults(
                output_directory=path.parent,
                images=content.pop("images", {}),
                content=content,
                notes=tuple(dict.fromkeys(notes)),
                citations=tuple(content["citations"]),
            )
    except OSError as error:
        raise InputError(f"Could not read {str(path)!r}: {error.strerror}.") from None
    except ValueError, LookupError, TypeError:
        raise InputError(f"{str(path)!r} is not a dagscore results file.") from None
    raise InputError(f"{str(path)!r} has format {stored_format}, which needs a newer dagscore.")


def _concat_cells(tables_by_label: dict[str, Any]) -> pd.DataFrame:
    tables = {
        label.removeprefix("With "): deserialize_table(table)
        for label, table in tables_by_label.items()
    }
    if list(tables) == [""]:
        return tables[""]
    return pd.concat(tables, names=["cell", None]).droplevel(1)


def _draw_image(png: bytes) -> Figure:
    from matplotlib.image import imread

    image = imread(io.BytesIO(png))
    figure, grid = create_subplots(size=(image.shape[1] / 120, image.shape[0] / 120))
    grid[0, 0].imshow(image)
    grid[0, 0].set_axis_off()
    return figure
