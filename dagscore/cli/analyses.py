"""A command for each method, derived from its config. Each runs an experiment of one cell."""

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any, get_origin

import click

from dagscore.cli.options import (
    DataCommand,
    echo_result,
    parse_candidate_arguments,
    parse_mapping,
    pop_data_options,
    split_names,
)
from dagscore.errors import InputError
from dagscore.methods import METHOD_SUMMARIES, load_method_config

KNOWLEDGE_FLAGS = {
    "required": ("EDGES", "Edges that every graph has, such as 'a -> b; b -> c', or a file."),
    "forbidden": ("EDGES", "Edges that no graph has. a -> b still allows b -> a."),
    "tiers": ("TIERS", "Earliest first, as 'a, b; c; d, e', or a file of tiers."),
}


def _parse_tiers(texts: tuple[str, ...]) -> str | list[list[str]]:
    text = ";".join(texts)
    return [split_names([tier]) for tier in text.split(";")] if ";" in text else text


PARSERS: dict[str, Callable[[Any], Any]] = {
    "graphs": parse_candidate_arguments,
    "tiers": _parse_tiers,
    "required": list,
    "forbidden": list,
    "prior_odds": lambda text: split_names([text.replace(":", ",")]),
    "prior": partial(parse_mapping, flag="--prior"),
    "graph_prior": partial(parse_mapping, flag="--graph-prior"),
}
"""For the settings whose syntax on the command line differs from YAML's."""


class MethodCommand(DataCommand):
    """Builds its parameters on first use, so that `dagscore --help` imports no config."""

    def __init__(self, kind: str) -> None:
        summary = METHOD_SUMMARIES[kind]
        super().__init__(kind, callback=self._run_method, help=summary, short_help=summary)
        self._kind = kind

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        self.params = self._parameters
        return super().get_params(ctx)

    def format_help_text(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.help = f"{self.short_help}\n\n{load_method_config(self._kind).command_help}".strip()
        super().format_help_text(ctx, formatter)

    @cached_property
    def _parameters(self) -> list[click.Parameter]:
        config_class = load_method_config(self._kind)
        parameters: list[click.Parameter] = [
            click.Argument([key], nargs=-1 if key == "graphs" else 1, required=True)
            for key in ("file", *config_class.positional_fields)
        ]
        for key, field in config_class.model_fields.items():
            if key == "knowledge":
                parameters += [
                    click.Option([f"--{flag}"], multiple=True, metavar=metavar, help=text)
                    for flag, (metavar, text) in KNOWLEDGE_FLAGS.items()
                ]
                text = "A Tetrad knowledge file, in place of --tiers."
                parameters.append(click.Option(["--knowledge"], metavar="FILE", help=text))
            elif key not in config_class.positional_fields:
                parameters.append(_build_option(key, field))
        return [
            *parameters,
            click.Option(["--threads"], type=int, help="By default, every core."),
            click.Option(
                ["--out"],
                type=click.Path(path_type=Path),
                metavar="DIR",
                help="Write tables, plots, exports and report.html here.",
            ),
            click.Option(["--json", "as_json"], is_flag=True, help="Print only JSON."),
        ]

    def _run_method(
        self, file: str, out: Path | None, threads: int | None, as_json: bool, **flags: Any
    ) -> None:
        from dagscore.experiments.experiment import FORMAT
        from dagscore.experiments.run import run_single_analysis

        data = pop_data_options(file, flags)
        settings = {
            key: PARSERS[key](value) if key in PARSERS else value
            for key, value in flags.items()
            if value not in (None, (), [])
        }
        if "knowledge" in settings:
            if "tiers" in settings:
                raise InputError("Give either `knowledge` or `tiers`, not both.")
            settings["tiers"] = settings.pop("knowledge")  # `tiers` takes a whole knowledge file.
        if knowledge := {key: settings.pop(key) for key in KNOWLEDGE_FLAGS if key in settings}:
            settings["knowledge"] = knowledge
        title = f"{self._kind.capitalize()}: {Path(file).name}"
        content = {"format": FORMAT, "kind": self._kind, "title": title, "data": data, **settings}
        echo_result(run_single_analysis(content, out, threads), as_json, out)


def _build_option(key: str, field: Any) -> click.Option:
    """Derive a flag from a pydantic field. Values stay text, which the config validates."""
    flag, text, default = f"--{key.replace('_', '-')}", field.description, field.default
    if default == ():
        return click.Option(
            [flag], multiple=True, metavar="A,B", help=text, callback=lambda *a: split_names(a[2])
        )
    defaults = default if get_origin(field.annotation) is tuple else (default,)
    if isinstance(defaults[0], str | int | float):
        text += f"  [default: {' '.join(map(str, defaults))}]"
    metavar = " ".join(["PRIOR" if key.endswith("prior") else "VALUE"] * len(defaults))
    return click.Option([flag], nargs=len(defaults), metavar=metavar, help=text)


COMMANDS = [MethodCommand(kind) for kind in METHOD_SUMMARIES]
