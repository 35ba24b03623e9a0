"""Validation of a whole experiment before any computation."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from dagscore.config import Config, describe_validation_error
from dagscore.errors import ConfigError, suggest_name
from dagscore.experiments.document import Document
from dagscore.experiments.grid import GridPoint, expand_grid
from dagscore.experiments.kinds import KINDS
from dagscore.experiments.kinds.cell import Cell
from dagscore.experiments.provenance import compute_input_digest, compute_plugin_digest

FORMAT = 1
MAX_FULL_RESULTS = 24


class ExperimentConfig(Config):
    """The keys that belong to the whole experiment, not to its cells."""

    format: int
    """The version of the file format: 1."""
    kind: str = Field(description=f"The method: {', '.join(KINDS)}.")
    title: str = Field("", coerce_numbers_to_str=True)
    """The heading of the report."""
    priors: list[Any] | dict[str, Any] | None = None
    """Several priors, as a list or by name. Each is run on the same data."""
    grid: dict[str, Any] = Field(default_factory=dict)
    """Axes: a setting's dotted path with a list of values, or a name with labeled overrides."""


@dataclass(frozen=True, eq=False)
class Experiment:
    """Validated cells, their grid points, and the input files and plugins that they use."""

    title: str
    kind: str
    cells: tuple[Cell, ...]
    points: tuple[GridPoint, ...]
    content: Mapping[str, Any]
    inputs: tuple[Path, ...]
    plugins: tuple[type, ...]

    @cached_property
    def labels(self) -> list[dict[str, Any]]:
        return [point.labels for point in self.points]

    @property
    def is_study(self) -> bool:
        """Whether each run is stored as a row of measures instead of a full result."""
        return len(self.cells) > MAX_FULL_RESULTS or any(c.replicates > 1 for c in self.cells)

    def format_caption(self, cell_index: int) -> str:
        """Format a cell's labels as the start of a sentence; empty without a grid."""
        labels = ", ".join(f"{axis} = {label}" for axis, label in self.labels[cell_index].items())
        return labels and f"With {labels}"

    def compute_fingerprint(self) -> str:
        """Hash everything that a replicate's outcome depends on."""
        import joblib

        # Raising `replicates` extends a study, so it must not change the fingerprint.
        ignored = ("replicates", "published")
        settings = [
            [(key, point.settings[key]) for key in sorted(point.settings) if key not in ignored]
            for point in self.points
        ]
        digests = [
            *map(compute_input_digest, self.inputs),
            *map(compute_plugin_digest, self.plugins),
        ]
        parts = [version("dagscore"), self.kind, self.is_study, settings, digests]
        return hashlib.sha256(json.dumps(parts, default=joblib.hash).encode()).hexdigest()


def check_experiment(document: Document) -> Experiment:
    """Validate every cell of `document`, or raise `InputError` with the line of the error."""
    config = _validate_top_level(document)
    shared_settings = {
        key: value
        for key, value in document.content.items()
        if key not in ExperimentConfig.model_fields
    }
    points = list(expand_grid(document, shared_settings, config.priors, config.grid))
    context: dict[str, Any] = {
        "directory": document.directory,
        "inputs": [],
        "plugins": [],
        "sources": {},
    }
    cells = [_validate_cell(document, KINDS[config.kind], point, context) for point in points]
    # A single run raises its errors as early as a dry run would.
    needs_dry_run = sum(cell.replicates for cell in cells) > 1
    for point, cell in zip(points, cells, strict=True):
        try:
            cell.validate_cell(needs_dry_run)
        except ConfigError as error:
            # Without a file there is no line number to identify the setting.
            prefix = "" if document.source else f"{error.path[-1]}: "
            raise document.build_error(point.find_origin(error.path), f"{prefix}{error}") from None
    return Experiment(
        config.title or Path(document.source).stem or config.kind,
        config.kind,
        tuple(cells),
        tuple(points),
        document.content,
        tuple(dict.fromkeys(context["inputs"])),
        tuple(dict.fromkeys(context["plugins"])),
    )


def _validate_top_level(document: Document) -> ExperimentConfig:
    content, fields = document.content, ExperimentConfig.model_fields
    if not isinstance(content, Mapping):
        raise document.build_error(
            (),
            "an experiment is a mapping that begins with `format: 1`. `dagscore init` writes one.",
        )
    if "format" in content and str(content["format"]) != str(FORMAT):
        raise document.build_error(
            ("format",),
            f"this dagscore reads format {FORMAT}, not {content['format']!r}. "
            "A newer format needs a newer dagscore.",
        )
    kinds = [KINDS[kind] for kind in KINDS if kind == content.get("kind")] or KINDS.values()
    valid_keys = dict.fromkeys([*fields, *(key for kind in kinds for key in kind.model_fields)])
    for key in content:
        if key not in valid_keys:
            hint = suggest_name(key, valid_keys)
            raise document.build_error((key,), f"there is no key {key!r}. {hint}")
    try:
        config = ExperimentConfig.model_validate({k: v for k, v in content.items() if k in fields})
    except ValidationError as error:
        raise document.build_error(*describe_validation_error(error)) from None
    if config.kind not in KINDS:
        hint = suggest_name(config.kind, KINDS)
        raise document.build_error(("kind",), f"there is no kind {config.kind!r}. {hint}")
    return config


def _validate_cell(
    document: Document, kind: type[Cell], point: GridPoint, context: dict[str, Any]
) -> Cell:
    try:
        return kind.model_validate(point.settings, context=context)
    except ValidationError as error:
        path, message = describe_validation_error(error)
        raise document.build_error(point.find_origin(path), message) from None
