"""Paired comparisons of the cells that answer the same question on the same data sets."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dagscore.experiments.formatting import format_mean
from dagscore.experiments.grid import GridPoint
from dagscore.names import Floats

QUESTION_KEYS = ("simulate", "data", "seed", "graphs", "truth", "x", "y", "given")
"""Cells that differ in any of these settings are not compared."""
SIGNIFICANCE_LEVEL = 0.05
MAX_LISTED_COMPARISONS = 6


class Measure(NamedTuple):
    """A measure's name in a sentence, and +1 if higher values are better or -1 if lower ones."""

    title: str
    sign: int


MEASURES = {
    "shd": Measure("SHD", -1),
    "shd_to_dag": Measure("SHD to the DAG", -1),
    "brier": Measure("the Brier score", -1),
    "right": Measure("the rate of right answers", 1),
    "probability_of_truth": Measure("the probability of the true graph", 1),
    "n_at_stop": Measure("the rows until stopping", -1),
}


class Difference(NamedTuple):
    """The mean of `best` minus that of `other`, over the replicates that both completed."""

    setting: str
    measure: str
    best: str
    other: str
    difference: float
    difference_se: float
    replicates: int
    significant: bool


def compare_cells(
    points: Sequence[GridPoint], values: Sequence[Mapping[str, Floats]]
) -> list[list[Difference]]:
    """For each question and measure, compare the best cell with the others, the closest first.

    `values` holds each cell's `MEASURES` by replicate, with NaN where a run failed.
    """
    groups: dict[str, list[int]] = {}
    for index, point in enumerate(points):
        if values[index]:
            question = repr([point.settings.get(key) for key in QUESTION_KEYS])
            groups.setdefault(question, []).append(index)
    comparisons = []
    for group in (group for group in groups.values() if len(group) > 1):
        labels = [points[index].labels for index in group]
        varied = [axis for axis in labels[0] if any(x[axis] != labels[0][axis] for x in labels)]
        setting = format_labels(labels[0], [axis for axis in labels[0] if axis not in varied])
        for measure in select_measures([values[index] for index in group]):
            columns = {format_labels(points[i].labels, varied): values[i][measure] for i in group}
            comparisons.append(_compare_with_best(setting, measure, columns))
    return [comparison for comparison in comparisons if comparison]


def select_measures(values: Sequence[Mapping[str, Floats]]) -> list[str]:
    """List the measures that all cells have, with one SHD whose target is the same in all."""
    names = [name for name in MEASURES if all(name in cell for cell in values)]
    if "shd" in names:
        # `shd` is measured to the DAG under a prior that orients edges, and otherwise to the CPDAG.
        targets = {np.array_equal(x["shd"], x["shd_to_dag"], equal_nan=True) for x in values}
        names.remove("shd" if len(targets) > 1 else "shd_to_dag")
    return names


def format_labels(labels: Mapping[str, Any], axes: Sequence[str]) -> str:
    return ", ".join(f"{axis} = {labels[axis]}" for axis in axes)


def format_comparisons(comparisons: Sequence[Sequence[Difference]]) -> list[str]:
    """Name the winner of each comparison, or count the wins if there are many."""
    closest = [comparison[0] for comparison in comparisons]
    if len(closest) <= MAX_LISTED_COMPARISONS:
        return [_format_comparison(comparison) for comparison in comparisons]
    lines = []
    for measure in dict.fromkeys(row.measure for row in closest):
        rows = [row for row in closest if row.measure == measure]
        wins = Counter(row.best for row in rows if row.significant)
        parts = [f"{label} wins in {count:,}" for label, count in wins.most_common()]
        if tie_count := len(rows) - wins.total():
            parts.append(f"there is no clear winner in {tie_count:,}")
        title = MEASURES[measure].title
        lines.append(f"On {title}, of {len(rows):,} settings, {'; '.join(parts)}.")
    return [*lines, "The differences table has each paired difference and its standard error."]


def _format_comparison(comparison: Sequence[Difference]) -> str:
    row, title = comparison[0], MEASURES[comparison[0].measure].title
    margin = format_mean(row._asdict() | {"difference": abs(row.difference)}, "difference")
    runner_up = f"{row.other}{' (the closest)' * (len(comparison) > 1)}"
    if row.significant:
        text = f"{row.best} wins on {title}, by {margin} over {runner_up}."
    elif row.difference:
        text = f"no clear winner on {title}: {row.best} leads {runner_up} by {margin}."
    else:
        text = f"{row.best} and {row.other} are tied on {title}."
    return f"With {row.setting}, {text}" if row.setting else f"On the same data sets, {text}"


def _compare_with_best(
    setting: str, measure: str, columns: Mapping[str, Floats]
) -> list[Difference]:
    from scipy.special import stdtrit

    length = min(map(len, columns.values()))
    table = np.array([column[:length] for column in columns.values()])
    table = table[:, np.isfinite(table).all(axis=0)]
    if (count := table.shape[1]) < 2:
        return []
    labels, best = list(columns), int(np.argmax(MEASURES[measure].sign * table.mean(axis=1)))
    # Any of the cells could have come first, so the one-sided level is divided among them.
    critical_value = stdtrit(count - 1, 1 - SIGNIFICANCE_LEVEL / len(labels))
    # For counts and rates, differences of +1 and -1 are added (Bonett and Price 2012). Otherwise a
    # few replicates with equal differences would give an error of 0.
    padding = [1.0, -1.0] if (table == np.rint(table)).all() else []
    rows = []
    for index, label in enumerate(labels):
        if index != best:
            differences = table[best] - table[index]
            mean = float(differences.mean())
            se = float(np.append(differences, padding).std(ddof=1)) / math.sqrt(count)
            is_significant = bool(abs(mean) > critical_value * se)
            rows.append(
                Difference(setting, measure, labels[best], label, mean, se, count, is_significant)
            )
    return sorted(rows, key=lambda row: abs(row.difference) / (row.difference_se or 1.0))
