"""Text formatting of a study's estimates with their standard errors."""

import math
from collections.abc import Mapping
from typing import Any


def format_proportion(summary: Mapping[str, Any], measure: str) -> str:
    return f"{summary[measure]:.0%} ± {summary[f'{measure}_se']:.0%}".replace("± 0%", "± <1%")


def format_mean(summary: Mapping[str, Any], measure: str) -> str:
    """Format a mean, rounded to the second significant digit of its standard error."""
    mean, error = summary[measure], summary.get(f"{measure}_se")
    if not math.isfinite(mean):
        return "" if math.isnan(mean) else "not reached"
    if not error or not math.isfinite(error):
        return f"{mean:.6g}"
    decimals = max(0, 1 - math.floor(math.log10(error)))
    return f"{mean:.{decimals}f} ± {error:.{decimals}f}" if decimals < 7 else f"{mean:.6g}"
