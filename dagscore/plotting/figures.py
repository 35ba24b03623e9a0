"""Shared figure helpers. matplotlib is imported on first use."""

from collections.abc import Iterable
from textwrap import fill
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The Okabe-Ito palette, which is safe for the common forms of color blindness.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")


def create_subplots(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (6.4, 4.0), **options: Any
) -> tuple[Figure, Any]:
    """Create a figure and a 2-D array of axes. `size` is per panel, in inches."""
    from matplotlib import pyplot

    inches = (size[0] * columns, size[1] * rows)
    figure, grid = pyplot.subplots(
        rows, columns, figsize=inches, squeeze=False, layout="constrained", **options
    )
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_prop_cycle(color=COLORS)
    return figure, grid


def escape_mathtext(name: object) -> str:
    """Escape user text so that matplotlib neither parses it as mathtext nor hides it in legends."""
    text = str(name).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def wrap_label(label: object, width: int) -> str:
    """Escape user text, and wrap it to at most three lines of `width` characters."""
    return escape_mathtext(fill(str(label), width, max_lines=3, placeholder="…"))


def mark_thresholds(axes: Any, thresholds: Iterable[float]) -> None:
    """Draw a dashed horizontal line at each probability in `thresholds`."""
    for threshold in thresholds:
        axes.axhline(threshold, color="grey", linestyle="--", linewidth=0.8, zorder=0)
    axes.set_ylim(-0.02, 1.02)
