"""The `dagscore plugins` commands."""

import json
from dataclasses import asdict
from inspect import getdoc
from itertools import chain
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Any

import click

from dagscore.cli.options import as_json, parse_mapping

if TYPE_CHECKING:
    from dagscore.priors.interface import Plugin


@click.group(invoke_without_command=True)
@as_json
@click.pass_context
def plugins(context: click.Context, as_json: bool) -> None:
    """List the installed priors, or create or check a plugin."""
    if context.invoked_subcommand:
        return
    from dagscore.priors.interface import GraphPrior, Prior
    from dagscore.priors.registry import get_registry

    registry = get_registry()
    listed = {
        title: [_describe_plugin(each) for each in chain(*registry.classes[kind].values())]
        for title, kind in (("priors", Prior), ("graph_priors", GraphPrior))
    }
    if as_json:
        click.echo(json.dumps({**listed, "faults": registry.load_errors}, indent=1))
        return
    for title, descriptions in listed.items():
        click.secho(title.replace("_", " ").capitalize(), bold=True)
        for description in descriptions:
            _print_plugin(description)
        click.echo()
    for message in registry.load_errors:
        click.echo(message, err=True)


@plugins.command()
@click.argument("name")
@click.option(
    "--folder",
    "directory",
    type=click.Path(path_type=Path),
    default=".",
    help="The parent directory.",
)
@click.option("--discrete", is_flag=True, help="A prior for categorical variables.")
def new(name: str, directory: Path, discrete: bool) -> None:
    """Write an installable package with a working prior."""
    from dagscore.authoring.scaffold import new_plugin

    path = new_plugin(name, directory, discrete=discrete)
    click.echo(f"Wrote {path}. Next:\n  pip install -e {path}\n  dagscore plugins check {name}")


@plugins.command()
@click.argument("prior")
@click.option("--data", metavar="FILE", help="Data for the checks, if the options name variables.")
@as_json
def check(prior: str, data: str | None, as_json: bool) -> None:
    """Check a prior against its declared traits. Exits with 1 if a check fails.

    PRIOR is a name, or a mapping with options: '{name: moment, h: 2}'.
    """
    from dagscore.authoring.check import check_prior

    report = check_prior(parse_mapping(prior, "the prior"), data)
    click.echo(json.dumps(report.to_dict(), indent=1) if as_json else report)
    raise click.exceptions.Exit(0 if report.passed else 1)


def _describe_plugin(plugin_class: type[Plugin]) -> dict[str, Any]:
    from pydantic_core import to_jsonable_python

    options = {
        key: {
            "default": "required"
            if field.is_required()
            else to_jsonable_python(field.get_default(call_default_factory=True), fallback=str),
            "about": field.description or "",
        }
        for key, field in plugin_class.model_fields.items()
    }
    about = (getdoc(plugin_class) or "").partition("\n")[0] if plugin_class.__doc__ else ""
    description = {"name": plugin_class.name, "about": about, "options": options}
    if hasattr(plugin_class, "declared") and not any(
        f.is_required() for f in plugin_class.model_fields.values()
    ):
        traits = asdict(plugin_class.declared(plugin_class()))
        description["traits"] = traits | {"variable_types": sorted(traits["variable_types"] or ())}
    return description


def _print_plugin(description: dict[str, Any]) -> None:
    click.echo(f"\n  {click.style(description['name'], bold=True)}: {description['about']}")
    if traits := [
        f"takes {' or '.join(value)}" if isinstance(value, list) else key.replace("_", " ")
        for key, value in description.get("traits", {}).items()
        if value
    ]:
        click.echo(f"    ({', '.join(traits)})")
    for key, option in description["options"].items():
        default = option["default"]
        default = default.get("name", default) if isinstance(default, dict) else default
        suffix = "" if default in (None, []) else f" = {json.dumps(default).replace(chr(34), '')}"
        line = f"{key}{suffix}: {option['about']}".removesuffix(": ")
        click.echo(fill(line, 100, initial_indent="    ", subsequent_indent="        "))
