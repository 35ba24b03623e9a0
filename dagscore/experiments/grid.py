"""Expansion of an experiment's `grid` and `priors` into the settings of each cell."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple

from dagscore.errors import KeyPath
from dagscore.experiments.document import Document

MAX_CELLS = 10_000
_SHORT_FORMS = {"prior": "name", "base": "name", "graph_prior": "name", "data": "file"}
"""Keys whose value may be a string, with the mapping key that the string abbreviates."""


class Override(NamedTuple):
    """A value for the setting at the dotted path `target`, and its key path in the file."""

    target: str
    value: Any
    origin: KeyPath


class GridPoint(NamedTuple):
    """One cell: its label on each axis, its settings, and the key path of each override."""

    labels: dict[str, Any]
    settings: dict[str, Any]
    origins: dict[KeyPath, KeyPath]

    def find_origin(self, path: KeyPath) -> KeyPath:
        for target, origin in reversed(self.origins.items()):
            if path[: len(target)] == target:
                return (*origin, *path[len(target) :])
        return path


type Axis = list[tuple[Any, list[Override]]]


def expand_grid(
    document: Document, shared_settings: dict[str, Any], priors: Any, grid: Any
) -> Iterator[GridPoint]:
    """Yield the product of the axes, the last varying fastest. `priors` is the last axis."""
    axes = {name: _parse_axis(document, name, values) for name, values in grid.items()}
    if priors is not None:
        if "prior" in shared_settings or "prior" in axes:
            raise document.build_error(("priors",), "give `prior` or `priors`, not both.")
        axes["prior"] = _parse_values(document, "prior", priors, ("priors",))
    if (cell_count := math.prod(map(len, axes.values()))) > MAX_CELLS:
        raise document.build_error(
            ("grid",), f"the grid has {cell_count:,} cells; the limit is {MAX_CELLS:,}."
        )
    for combination in product(*axes.values()):
        settings, origins = shared_settings, {}
        overrides = [override for _, group in combination for override in group]
        # Shorter paths apply first: `prior`, and then `prior.h`.
        overrides.sort(key=lambda override: override.target.count("."))
        for target, value, origin in overrides:
            try:
                settings, path = _apply_override(settings, target, value)
            except LookupError:
                raise document.build_error(origin, f"there is no setting {target!r}.") from None
            origins[path] = origin
        labels = dict(zip(axes, (label for label, _ in combination), strict=True))
        yield GridPoint(labels, settings, origins)


def _parse_axis(document: Document, name: str, values: Any) -> Axis:
    """Parse a dotted path with a list of values, or a name with labeled sets of overrides."""
    origin = ("grid", name)
    if not isinstance(values, Mapping) or not values:
        return _parse_values(document, name, values, origin)
    axis: Axis = []
    for label, overrides in values.items():
        if not isinstance(overrides, Mapping):
            raise document.build_error(
                (*origin, label), "each case of a named axis must map dotted paths to values."
            )
        group = [Override(key, value, (*origin, label, key)) for key, value in overrides.items()]
        axis.append((_format_label(label), group))
    return axis


def _parse_values(document: Document, target: str, values: Any, origin: KeyPath) -> Axis:
    if isinstance(values, Mapping) and "name" not in values:
        items = [(key, key, value) for key, value in values.items()]
    elif isinstance(values, list | tuple):
        items = [(index, _format_label(value), value) for index, value in enumerate(values)]
    else:
        items = []
    if not items:
        raise document.build_error(origin, f"{origin[-1]} needs a list of values.")
    labels = [label for _, label, _ in items]
    for index, (key, label, _) in enumerate(items):
        if label in labels[:index]:
            raise document.build_error((*origin, key), f"{label!r} is repeated in {origin[-1]}.")
    return [(label, [Override(target, value, (*origin, key))]) for key, label, value in items]


def _format_label(value: Any) -> Any:
    """Format `value` for a table. Numerals become numbers, so that plots get a numeric axis."""
    if isinstance(value, Mapping):
        options = ", ".join(f"{k}={_format_label(v)}" for k, v in value.items() if k != "name")
        return f"{value.get('name', '')} ({options})".strip().removesuffix(" ()")
    if isinstance(value, list | tuple):
        return f"[{', '.join(str(_format_label(item)) for item in value)}]"
    if isinstance(value, str):
        with suppress(ValueError):
            if math.isfinite(number := float(value)):
                return int(number) if number.is_integer() else number
    return value if isinstance(value, str | int | float) else str(value)


def _apply_override(settings: Any, target: str, value: Any) -> tuple[dict[str, Any], KeyPath]:
    """Return a copy with `target` set, and its key path. A key may itself contain dots."""
    if not isinstance(settings, Mapping):
        raise LookupError(target)
    matching_keys = [key for key in settings if f"{target}.".startswith(f"{key}.")]
    key = max(matching_keys, key=len, default=target.partition(".")[0])
    if key == target:
        return {**settings, key: value}, (key,)
    inner = settings.get(key, {})
    if isinstance(inner, str) and key in _SHORT_FORMS:
        inner = {_SHORT_FORMS[key]: inner}
    inner, path = _apply_override(inner, target[len(key) + 1 :], value)
    return {**settings, key: inner}, (key, *path)
