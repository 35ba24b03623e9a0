"""The plots of `direction`."""

from collections.abc import Sequence
from numbers import Real
from textwrap import fill
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from dagscore.data.dataset import Dataset
from dagscore.diagnostics.residuals import FittedFamily
from dagscore.graphs.dags import Arc
from dagscore.names import Floats
from dagscore.plotting.figures import COLORS, create_subplots, escape_mathtext, wrap_label

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LABEL_WIDTH = 36
MAX_POINTS = 3000
GRID_SIZE = 300
BAND_QUANTILES = (0.05, 0.95)


class FitPlotData(NamedTuple):
    """The plot data of one direction, as arrays, because a prior's functions may not pickle.

    Attributes
    ----------
    points
        Rows of causes, effects and residuals. Effects are adjusted to the median covariates.
    curve
        Rows of causes, the fitted mean, and the limits of the 90% prediction band.
    histogram
        Bar heights and bin edges of the residuals.
    density
        Rows of residuals and their fitted density.
    """

    cause: str
    effect: str
    is_adjusted: bool
    points: Floats
    curve: Floats | None
    histogram: tuple[Floats, Floats]
    density: Floats | None


def _decode_values(values: Floats, dataset: Dataset, node: int) -> Floats:
    """Convert the level codes of a typed dataset back to numbers, if the levels are numbers."""
    levels = dataset.schema.levels[node] if dataset.is_typed else ()
    if not levels or not all(isinstance(level, Real) for level in levels):
        return values
    return np.interp(values, np.arange(len(levels)), np.array(levels, np.float64))


def build_plot_data(
    fitted: FittedFamily, cause_index: int, dataset: Dataset, arc: Arc
) -> FitPlotData:
    """Evaluate a fit for plotting. `cause_index` is the cause's column in `fitted.parents`."""
    subset = slice(None, None, -(-len(fitted.values) // MAX_POINTS))
    causes, residuals = fitted.parents[:, cause_index], fitted.residuals
    effects = _decode_values(fitted.values, dataset, arc[1])
    points, curve = np.array([causes[subset], effects[subset], residuals[subset]]), None
    cause_grid = np.linspace(causes.min(), causes.max(), GRID_SIZE)
    if predict := fitted.fit.predict:
        # An observed value, since the midpoint of two level codes is no level.
        medians = np.quantile(fitted.parents, 0.5, axis=0, method="lower")
        parents = np.tile(medians, (GRID_SIZE + points.shape[1], 1))
        parents[:, cause_index] = np.append(cause_grid, points[0])
        mean, scale = predict(parents), fitted.predict_scale(parents)
        offsets = np.outer([0, *np.quantile(residuals, BAND_QUANTILES)], scale[:GRID_SIZE])
        curve = np.vstack([_decode_values(cause_grid, dataset, arc[0]), mean[:GRID_SIZE] + offsets])
        # Recomputed, since the residual of a rounded value is sampled within its interval.
        observed = fitted.parents[subset]
        scaled_residuals = (points[1] - predict(observed)) / fitted.predict_scale(observed)
        points[1] = mean[GRID_SIZE:] + scale[GRID_SIZE:] * scaled_residuals
    points[0] = _decode_values(points[0], dataset, arc[0])
    cause, effect = (dataset.names[node] for node in arc)

    # Exclude outliers from the range, or the other rows would fall into one bin.
    low, high = np.quantile(residuals, (0.01, 0.99))
    margin = (high - low) / 4 or 1.0
    bins = min(max(int(1.5 * len(residuals) ** 0.5), 8), 60)
    counts, edges = np.histogram(residuals, bins, (low - margin, high + margin))
    histogram, density = (counts / len(residuals) / np.diff(edges), edges), None
    if error_density := fitted.fit.error_density:
        errors = np.linspace(edges[0], edges[-1], GRID_SIZE)
        density = np.array([errors, error_density(errors)])
    is_adjusted = curve is not None and fitted.parents.shape[1] > 1
    return FitPlotData(str(cause), str(effect), is_adjusted, points, curve, histogram, density)


def plot_fits(directions: Sequence[tuple[FitPlotData, bool]], title: str) -> Figure:
    """Plot the fit, residuals and error density of each (plot data, passes check) pair."""
    figure, grid = create_subplots(len(directions), 3, (3.9, 3.1))
    for (left, middle, right), (data, passes_check), color in zip(
        grid, directions, COLORS, strict=False
    ):
        causes, effects, residuals = data.points
        scatter_style = {"s": 7, "color": "grey", "alpha": 0.5, "linewidths": 0}
        left.scatter(causes, effects, **scatter_style)
        if data.curve is not None:
            cause_grid, mean, low, high = data.curve
            left.plot(cause_grid, mean, color=color)
            # Freeze the limits: the band can be very wide where the data are sparse.
            left.set_ylim(left.get_ylim())
            left.fill_between(cause_grid, low, high, color=color, alpha=0.15, linewidth=0)
        left.set(
            xlabel=wrap_label(data.cause, LABEL_WIDTH),
            ylabel=wrap_label(data.effect, LABEL_WIDTH)
            + "\n(at median covariates)" * data.is_adjusted,
            title=wrap_label(f"{data.cause} → {data.effect}", LABEL_WIDTH),
        )

        middle.scatter(causes, residuals, **scatter_style)
        middle.axhline(0, color=color, linewidth=1)
        check = f"Residuals {'pass' if passes_check else 'fail'} the check"
        middle.set(xlabel=wrap_label(data.cause, LABEL_WIDTH), ylabel="Residual", title=check)

        right.stairs(*data.histogram, fill=True, color="lightgrey")
        if data.density is not None:
            right.plot(*data.density, color=color)
        right.set(xlabel="Residual", ylabel="Density", title="Error density")
    figure.suptitle(escape_mathtext(fill(title, 110)))
    return figure


def plot_evidence(table: pd.DataFrame) -> Figure:
    """Plot each graph's log Bayes factor with error bars of two standard errors."""
    figure, grid = create_subplots(size=(7.0, 2.4))
    finite = table[np.isfinite(table["log_bayes_factor"])]
    axes, positions = grid[0, 0], range(len(finite))
    axes.errorbar(finite["log_bayes_factor"], positions, xerr=2 * finite["se"], fmt="o")
    axes.set_yticks(positions, [wrap_label(label, LABEL_WIDTH) for label in finite.index])
    axes.set(xlabel="Log Bayes factor against the best", ylim=(len(finite) - 0.5, -0.5))
    return figure
