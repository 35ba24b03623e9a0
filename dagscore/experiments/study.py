"""Aggregation of the journal's records into tables, a verdict and plots."""

from array import array
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dagscore.errors import InputError
from dagscore.experiments.experiment import Experiment
from dagscore.experiments.formatting import format_mean
from dagscore.experiments.journal import Journal
from dagscore.experiments.monte_carlo import estimate_mean
from dagscore.experiments.plots import plot_summary
from dagscore.experiments.ranking import (
    MEASURES,
    compare_cells,
    format_comparisons,
    format_labels,
    select_measures,
)
from dagscore.io.output import format_csv
from dagscore.names import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_VERDICT_CELLS = 12
MAX_REPORTED_FAILURES = 5
CHUNK_ROWS = 2000


@dataclass(frozen=True, eq=False)
class CellSummary:
    """One cell's summary and tables, the names of its values, and its failures by message.

    `measures` holds the values that rank cells, by replicate.
    """

    statistics: dict[str, Any]
    tables: dict[str, pd.DataFrame]
    columns: list[str]
    failures: Counter[str]
    measures: dict[str, Floats] = field(default_factory=dict)


class Study:
    """The summaries of all cells. Of each cell's values, only those that rank cells are kept."""

    def __init__(self, experiment: Experiment, journal: Journal) -> None:
        self._experiment, self._journal = experiment, journal
        self._axes = list(experiment.labels[0])
        self._summaries = [self._summarize_cell(index) for index in range(len(experiment.cells))]
        self.failed_count = sum(cell_summary.failures.total() for cell_summary in self._summaries)
        if not any(cell_summary.statistics["replicates"] for cell_summary in self._summaries):
            raise InputError(next(iter(self._summaries[0].failures)))
        parts: dict[str, list[pd.DataFrame]] = {}
        for labels, cell_summary in zip(experiment.labels, self._summaries, strict=True):
            tables = {"summary": pd.DataFrame([cell_summary.statistics]), **cell_summary.tables}
            for name, table in tables.items():
                parts.setdefault(name, []).append(_prepend_labels(labels, table))
        self.tables = {name: pd.concat(group, ignore_index=True) for name, group in parts.items()}
        summary = self.tables["summary"]
        all_measures = [name for name in summary.columns if f"{name}_se" in summary]
        measures = experiment.cells[0].main_measures or all_measures
        self._measures = [name for name in measures if name in summary]
        values = [cell_summary.measures for cell_summary in self._summaries]
        self._comparisons = compare_cells(experiment.points, values)
        if rows := [row for comparison in self._comparisons for row in comparison]:
            table = pd.DataFrame(rows)
            self.tables["differences"] = table if any(table["setting"]) else table.iloc[:, 1:]

    def format_verdict(self) -> str:
        """Name the winners if cells compete, and otherwise the range of the main measure."""
        experiment = self._experiment
        if self._comparisons:
            return "\n".join(format_comparisons(self._comparisons))
        # A sample size plan has an answer for each cell.
        is_plan = "n_needed" in self._measures and len(experiment.cells) <= MAX_VERDICT_CELLS
        if len(experiment.cells) > 1 and not is_plan and (text := self._format_range()):
            return text
        if len(experiment.cells) > MAX_VERDICT_CELLS:
            return f"The summary table has a row for each of the {len(experiment.cells):,} cells."
        lines = []
        for index, cell in enumerate(experiment.cells):
            statistics = self._summaries[index].statistics
            text = cell.format_study_verdict(statistics) if statistics["replicates"] else "failed"
            line = ": ".join(filter(None, [experiment.format_caption(index), text]))
            lines.append(f"{line[0].upper()}{line[1:]}.")
        return "\n".join(lines)

    def format_failures(self) -> list[str]:
        notes = [
            f"{self._experiment.format_caption(index)}: {count:,} failed. {message}"
            for index, cell_summary in enumerate(self._summaries)
            for message, count in cell_summary.failures.most_common(MAX_REPORTED_FAILURES)
        ]
        return [note.removeprefix(": ") for note in notes[:MAX_REPORTED_FAILURES]]

    def get_main_table(self) -> pd.DataFrame:
        """Return the summary's main measures, each with its standard error."""
        summary = self.tables["summary"]
        rows = [
            {str(key): value for key, value in row.items()} for row in summary.to_dict("records")
        ]
        counts = [column for column in ("times_right", "published") if column in summary]
        means = {measure: [format_mean(row, measure) for row in rows] for measure in self._measures}
        return summary[[*self._axes, *counts]].assign(**means)

    def draw_plots(self) -> dict[str, Figure]:
        plots = self._experiment.cells[0].build_study_plots(self.tables, self._axes)
        if self._axes and self._measures:
            plots["summary"] = plot_summary(self.tables["summary"], self._axes, self._measures[:4])
        return plots

    def stream_replicates_csv(self) -> Iterator[str]:
        """Yield CSV with a row for each run, in chunks of `CHUNK_ROWS` rows."""
        names = dict.fromkeys(name for summary in self._summaries for name in summary.columns)
        columns = ["replicate", *names, *(["error"] if self.failed_count else [])]
        header = True
        for index, cell in enumerate(self._experiment.cells):
            records = self._journal.read_records(index, cell.replicates)
            while chunk := list(islice(records, CHUNK_ROWS)):
                rows = [{"replicate": i + 1, **record.get("values", record)} for i, record in chunk]
                table = pd.DataFrame(rows, columns=columns, dtype=object)
                yield format_csv(_prepend_labels(self._experiment.labels[index], table), header)
                header = False

    def _format_range(self) -> str:
        cells = {index: each for index, each in enumerate(self._summaries) if each.measures}
        measures = select_measures([each.measures for each in cells.values()]) if cells else []
        if not measures:
            return ""
        name, (title, sign) = measures[0], MEASURES[measures[0]]
        ranked = sorted(cells, key=lambda index: -sign * cells[index].statistics[name])
        best, worst = (cells[index].statistics for index in (ranked[0], ranked[-1]))
        title = title[0].upper() + title[1:]
        if best[name] == worst[name]:
            return f"{title} is {format_mean(best, name)} in every cell."
        first, last = (
            format_labels(self._experiment.labels[ranked[i]], self._axes) for i in (0, -1)
        )
        return (
            f"{title} is best with {first} ({format_mean(best, name)}), and worst with {last} "
            f"({format_mean(worst, name)})."
        )

    def _summarize_cell(self, index: int) -> CellSummary:
        cell = self._experiment.cells[index]
        numbers: dict[str, array[float]] = {}
        types: dict[str, type] = {}
        series, failures, count = array("d"), Counter[str](), 0
        completed = array("q")
        for replicate, record in self._journal.read_records(index, cell.replicates):
            if "error" in record:
                failures[record["error"]] += 1
                continue
            for name, value in record["values"].items():
                if types.setdefault(name, type(value)) is not str:
                    column = numbers.setdefault(name, array("d"))
                    column.extend([np.nan] * (count - len(column)) + [value])
            series.extend(record["series"])
            completed.append(replicate)
            count += 1
        summary: dict[str, Any] = {"replicates": count}
        summary |= {"failed": failures.total()} if failures else {}
        summary |= {} if cell.published is None else {"published": cell.published}
        if not count:
            return CellSummary(summary, {}, [], failures)
        values = pd.DataFrame({name: pd.Series(np.asarray(c)) for name, c in numbers.items()})
        for name in numbers:
            observed = values[name].dropna()
            summary[name], summary[f"{name}_se"] = estimate_mean(
                observed.astype(bool) if types[name] is bool else observed
            )
        tables = cell.build_study_tables(values, np.asarray(series).reshape(count, -1))
        summary |= cell.summarize_replicates(values)
        measures = {name: np.full(cell.replicates, np.nan) for name in MEASURES if name in values}
        for name, column_values in measures.items():
            column_values[completed] = values[name]
        return CellSummary(summary, tables, list(types), failures, measures)


def _prepend_labels(labels: dict[str, Any], table: pd.DataFrame) -> pd.DataFrame:
    """Prepend a column for each axis. A column of `table` with the same name gets a suffix."""
    table = table.rename(columns={axis: f"{axis}_" for axis in labels})
    return pd.concat([pd.DataFrame(labels, index=table.index), table], axis=1)
