"""Options that several commands share, and parsers for their values."""

import csv
import json
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dagscore.errors import InputError

if TYPE_CHECKING:
    from dagscore.results.base import Result

as_json = click.option("--json", "as_json", is_flag=True, help="Print only JSON.")
prior_option = click.option(
    "--prior", metavar="PRIOR", help="A name, or options too: '{name: moment, h: 2}'."
)
_METAVARS = {
    **dict.fromkeys(["interventions", "weights", "group", "time"], "COLUMN"),
    **dict.fromkeys(["targets", "types"], "MAP"),
    "n": "ROWS",
    "skip": "LINES",
    "max_lag": "STEPS",
}
_SPECIAL_HELP = {
    "log": "Columns to replace by their natural logarithms, or 'all'.",
    "rank_normal": "Columns to replace by the normal scores of their ranks, or 'all'.",
    "types": "A column's type, as COLUMN=TYPE with continuous, binary, ordinal or nominal; or its "
    "levels in order, as COLUMN=A,B,C. Repeat it for each column.",
    "targets": "The variables set under a value of the interventions column, as VALUE=A,B; or a "
    "file of those values with a column 'target'.",
}


class DataCommand(click.Command):
    """A command with a flag for each option of `read`, built only when the command is used."""

    def invoke(self, ctx: click.Context) -> Any:
        """Replace the setting names in an error message by their flags."""
        try:
            return super().invoke(ctx)
        except InputError as error:
            message = str(error).removeprefix("data: ")
            for flag in self.get_params(ctx):
                if isinstance(flag, click.Option):
                    spelling = "/".join([*flag.opts, *flag.secondary_opts])
                    message = message.replace(f"`{flag.name}`", spelling)
            message = re.sub(r"`?\b(group|time)=False`?", r"--\1 false", message)
            raise InputError(message) from None

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*super().get_params(ctx), *_build_read_flags()]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        own = [flag for flag in super().get_params(ctx) if isinstance(flag, click.Option)]
        groups = {"Options": own, "Reading the file": _build_read_flags()}
        for title, flags in groups.items():
            with formatter.section(title):
                formatter.write_dl([row for flag in flags if (row := flag.get_help_record(ctx))])


@cache
def _build_read_flags() -> list[click.Option]:
    from dagscore.io.options import ReadOptions

    flags: list[click.Option] = []
    for key, field in ReadOptions.model_fields.items():
        flag = f"--{key.replace('_', '-')}"
        text = _SPECIAL_HELP.get(key) or re.sub(r"`(\w+)`", r"--\1", field.description or "")
        if key == "header":
            flags.append(click.Option(["--header/--no-header"], default=None, help=text))
        elif field.default is None:
            flags.append(click.Option([flag], metavar=_METAVARS.get(key, "TEXT"), help=text))
        else:
            metavar = _METAVARS.get(key, "A,B")
            flags.append(click.Option([flag], multiple=True, metavar=metavar, help=text))
    return flags


def pop_data_options(file: str, flags: dict[str, Any]) -> dict[str, Any]:
    """Remove the options of `read` from `flags`, and return them as a `data` block."""
    data: dict[str, Any] = {"file": file}
    for flag in _build_read_flags():
        key = str(flag.name)
        value = flags.pop(key)
        if key == "targets" and value:
            data[key] = _parse_targets(value)
        elif key == "types" and value:
            data[key] = dict(map(_parse_type, value))
        elif key in ("group", "time") and str(value).lower() == "false":
            data[key] = False
        elif value == ("all",) and key in _SPECIAL_HELP:
            data[key] = True
        elif value not in (None, ()):
            data[key] = split_names(value) if isinstance(value, tuple) else value
    return data


def split_names(texts: Iterable[str]) -> list[str]:
    """Split at commas. A name that contains one is written in double quotes."""
    rows = csv.reader(texts, skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name.strip()]


def parse_candidate_arguments(texts: tuple[str, ...]) -> str | dict[str, str]:
    """Map each `name = graph` argument by name. Without a name, the text is the name."""
    from dagscore.graphs.parsing import split_named_graph

    if texts == ("all",):
        return "all"
    graphs = {}
    for text in texts:
        label, graph = split_named_graph(text)
        if label in graphs:
            raise InputError(f"The candidate {label!r} is given more than once.")
        graphs[label] = graph
    return graphs


def parse_mapping(text: str, flag: str) -> Any:
    """Parse a name, or a mapping in YAML syntax."""
    from dagscore.experiments.document import parse_document

    return parse_document(text, flag).content


def echo_result(result: Result, as_json: bool, output_directory: Path | None) -> None:
    click.echo(json.dumps(result.to_dict(), indent=1, allow_nan=False) if as_json else result)
    if output_directory is not None:
        click.echo(f"\nTables, plots and report.html are in {output_directory}", err=as_json)


def _parse_targets(texts: tuple[str, ...]) -> str | dict[str, list[str]]:
    if len(texts) == 1 and "=" not in texts[0]:
        return texts[0]
    targets: dict[str, list[str]] = {}
    for text in texts:
        value, equals, variables = text.rpartition("=")
        if not equals:
            raise InputError(f"--targets takes VALUE=A,B or one file, not {text!r}.")
        targets.setdefault(value.strip(), []).extend(split_names([variables]))
    return targets


def _parse_type(text: str) -> tuple[str, str | list[str]]:
    name, equals, entry = text.partition("=")
    values = split_names([entry])
    if not (equals and values):
        raise InputError(f"--types takes COLUMN=TYPE or COLUMN=A,B,C; got {text!r}.")
    return name.strip(), values[0] if len(values) == 1 else values
