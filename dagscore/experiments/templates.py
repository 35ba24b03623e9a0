"""Experiment templates: the bundled examples, and a file generated for the user's data."""

import json
import os
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from textwrap import indent
from typing import Any

import yaml

from dagscore.errors import InputError, format_names, suggest_name
from dagscore.experiments.document import Document, parse_document
from dagscore.experiments.experiment import FORMAT, check_experiment
from dagscore.experiments.kinds import KINDS
from dagscore.experiments.schema import build_experiment_schema
from dagscore.graphs.parsing import LabeledGraph, is_graph_path
from dagscore.io.output import write_atomically
from dagscore.scoring.association import DEFAULT_MIN_EFFECT

SCHEMA_FILE = "dagscore.schema.json"
_OMITTED_KEYS = ("data", "simulate", "published", "truth", "curve")
_PLAN_ONLY_KEYS = ("replicates", "growth", "chance")
_PLAN_DEFAULTS = {"replicates": 200, "batch": 20, "growth": 0.1, "max_n": 10_000, "chance": 0.8}


def find_example(name: str) -> Path:
    """Return the path of a bundled example."""
    paths = (Path(str(file)) for file in files("dagscore_examples").iterdir())
    examples = {path.stem: path for path in sorted(paths) if path.suffix == ".yaml"}
    if name.removesuffix(".yaml") not in examples:
        raise InputError(f"There is no example {name!r}. {suggest_name(name, examples)}")
    return examples[name.removesuffix(".yaml")]


def copy_example(name: str, target: Path | None) -> Path:
    source = find_example(name)
    return _create_file(target or Path(source.name), source.read_text(encoding="utf-8"))


def write_template(
    data: Mapping[str, Any],
    kind: str,
    graphs: Any,
    prior: Any,
    target: Path,
    min_effect: float | None = None,
) -> Path:
    """Write a runnable experiment file, with every optional setting as a comment.

    The kind "plan" is a design study of `monitor`, with the data as the earlier study.
    """
    source = check_experiment(Document({"format": FORMAT, "kind": "learn", "data": data}))
    table = source.cells[0].data
    # Numeric columns come first, because every method takes them.
    variables = dict.fromkeys([*getattr(table, "names", ()), *getattr(table, "types", ())])
    names = list(map(str, variables))
    if len(names) < 2:
        raise InputError(f"An experiment needs two variables, and {data['file']} has {len(names)}.")
    x, y = names[:2]
    is_plan, kind = kind == "plan", kind.replace("plan", "monitor")
    fields = KINDS[kind].model_fields
    if graphs and "graphs" not in fields:
        raise InputError(f"The kind {kind} takes no graphs. Add --kind compare, monitor or plan.")
    if min_effect is not None and "min_effect" not in fields:
        raise InputError(
            f"The kind {kind} takes no min_effect. Add --kind compare, monitor, plan or check."
        )
    if isinstance(graphs, Mapping):
        graphs = {
            label: _make_relative(text, target.parent) if is_graph_path(text, None) else text
            for label, text in graphs.items()
        }
    path = LabeledGraph((x, y), ((x, y),))
    graphs = graphs or {"no path": str(LabeledGraph(path.names, ())), "path": str(path)}
    active_settings = {"graphs": graphs, "x": x, "y": y, **(_PLAN_DEFAULTS if is_plan else {})}
    active_settings |= {"graph": str(path), "exposure": x, "outcome": y}
    # A plan simulates a linear Gaussian model, on which `auto` would only delay the first look.
    if prior := prior or ("linear" if is_plan else None):
        active_settings["prior"] = prior
    active_settings |= {} if min_effect is None else {"min_effect": min_effect}
    placeholders = {
        "knowledge": {"required": [], "forbidden": [[y, x]], "tiers": [[x], [y]]},
        "min_effect": DEFAULT_MIN_EFFECT,
    }
    data = _normalize_data_options(data, target.parent)
    lines = [
        f"# yaml-language-server: $schema={SCHEMA_FILE}",
        f"# Variables: {json.dumps(format_names(names, 40), ensure_ascii=False)[1:-1]}",
        _format_yaml({"format": FORMAT, "kind": kind, "title": Path(data["file"]).stem}),
        "\n# Paths are relative to this file's directory.",
        *(_format_plan(data, graphs) if is_plan else [_format_yaml({"data": data})]),
    ]
    omitted_keys = _OMITTED_KEYS if is_plan else (*_OMITTED_KEYS, *_PLAN_ONLY_KEYS)
    for key in sorted(fields, key=lambda key: key not in active_settings):
        if key not in omitted_keys:
            default = fields[key].get_default(call_default_factory=True)
            value = (placeholders | active_settings).get(key, getattr(default, "name", default))
            setting = _format_yaml({key: value})
            lines += ["", indent(fields[key].description or "", "# ")]
            lines += [setting if key in active_settings else indent(setting, "# ")]
    if "exposure" not in fields:  # An effect estimate depends on no prior.
        lines += ["\n# Several priors, each on the same data.", "# priors: [auto, moment]"]
    text = "\n".join(lines) + "\n"
    target.parent.mkdir(parents=True, exist_ok=True)
    check_experiment(parse_document(text, "", target.parent))
    _create_file(target, text)
    write_atomically(target.with_name(SCHEMA_FILE), json.dumps(build_experiment_schema(), indent=1))
    return target


def _normalize_data_options(data: Mapping[str, Any], directory: Path) -> dict[str, Any]:
    """Convert numeric flags to integers, and make paths relative to `directory`."""
    paths = {
        key: _make_relative(data[key], directory)
        for key in ("file", "targets")
        if isinstance(data.get(key), str | Path)
    }
    return {
        **data,
        **{key: int(data[key]) for key in ("n", "skip", "max_lag") if key in data},
        **paths,
    }


def _make_relative(path: str | Path, directory: Path) -> str:
    return Path(os.path.relpath(path, directory)).as_posix()


def _format_plan(data: Mapping[str, Any], graphs: Any) -> list[str]:
    if graphs == "all":
        raise InputError("--kind plan simulates each candidate: list the graphs instead of 'all'.")
    return [
        "# New studies are simulated with effects drawn from what these data leave plausible.",
        "# With `effects: fixed`, the data's estimates are taken as true.",
        "# The model is linear Gaussian. The sample sizes hold under this file's `prior` only.",
        _format_yaml({"simulate": {"study": data, "effects": "drawn"}}),
        "\n# Each candidate is true in turn.",
        _format_yaml({"grid": {"truth": list(graphs)}}),
    ]


def _create_file(target: Path, text: str) -> Path:
    if target.exists():
        raise InputError(f"{str(target)!r} exists, and is left as it is. Name another with --to.")
    return write_atomically(target, text)


class _Dumper(yaml.SafeDumper):
    """Writes mappings in block style and lists in flow style."""


def _represent_flow_sequence(dumper: _Dumper, items: Any) -> yaml.Node:
    return dumper.represent_sequence("tag:yaml.org,2002:seq", list(items), flow_style=True)


_Dumper.add_representer(list, _represent_flow_sequence)
_Dumper.add_representer(tuple, _represent_flow_sequence)


def _format_yaml(settings: Mapping[str, Any]) -> str:
    text = yaml.dump(settings, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=200)
    return text.rstrip()
