"""The commands for experiment files."""

import json
from pathlib import Path
from typing import Any

import click

from dagscore.cli.options import (
    DataCommand,
    as_json,
    echo_result,
    parse_candidate_arguments,
    parse_mapping,
    pop_data_options,
    prior_option,
)
from dagscore.methods import METHOD_SUMMARIES

_PATH = click.Path(path_type=Path)
_example_option = click.option(
    "--example",
    metavar="NAME",
    help="In place of FILE: hypertension, learning-curves, path-direction or non-gaussian.",
)


@click.command("run")
@click.argument("file", type=_PATH, required=False)
@_example_option
@click.option("--out", type=_PATH, metavar="DIR", help="By default, results/<the file's name>.")
@click.option("--workers", type=int, help="By default, every core.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on the workers of a Dask scheduler.")
@as_json
def run_file(
    file: Path | None, example: str | None, out: Path | None, as_json: bool, **options: Any
) -> None:
    """Run an experiment file.

    Each finished run is saved, so the same command resumes after an interruption.
    """
    _require_file_or_example(file, example)
    from dagscore.experiments.run import run as run_experiment
    from dagscore.experiments.templates import find_example

    try:
        results = run_experiment(file or find_example(str(example)), out, **options)
    except KeyboardInterrupt:
        click.echo("\nFinished work is kept; the same command resumes.", err=True)
        raise
    echo_result(results, as_json, results.output_directory)


@click.command("init", cls=DataCommand)
@click.argument("file", required=False)
@click.argument("graphs", nargs=-1)
@_example_option
@click.option(
    "--kind",
    type=click.Choice([*METHOD_SUMMARIES, "plan"]),
    help="By default learn, or compare if graphs are typed.",
)
@prior_option
@click.option(
    "--min-effect",
    type=float,
    help="The smallest partial correlation of interest, for compare, monitor or plan.",
)
@click.option("--to", type=_PATH, metavar="FILE", help="By default, <kind>.yaml.")
def init_file(
    file: str | None,
    graphs: tuple[str, ...],
    example: str | None,
    kind: str | None,
    prior: str | None,
    min_effect: float | None,
    to: Path | None,
    **options: Any,
) -> None:
    """Write a commented experiment for a data file.

    GRAPHS are typed as for compare. The kind plan asks how many rows a follow-up study needs:

    \b
      dagscore init pilot.csv "null = a -> b; c" "direct = a -> b -> c" --kind plan
    """
    _require_file_or_example(file, example)
    from dagscore.experiments.templates import copy_example, write_template

    if file is None:
        path = copy_example(str(example), to)
    else:
        kind = kind or ("compare" if graphs else "learn")
        data, target = pop_data_options(file, options), to or Path(f"{kind}.yaml")
        prior_spec = None if prior is None else parse_mapping(prior, "--prior")
        candidates = parse_candidate_arguments(graphs)
        path = write_template(data, kind, candidates, prior_spec, target, min_effect)
    click.echo(f"Wrote {path}. Edit it, then: dagscore run {path}")


@click.command("schema")
def print_schema() -> None:
    """Print the JSON Schema of experiment files."""
    from dagscore.experiments.schema import build_experiment_schema

    click.echo(json.dumps(build_experiment_schema(), indent=1))


COMMANDS = (run_file, init_file, print_schema)


def _require_file_or_example(file: object, example: str | None) -> None:
    if (file is None) == (example is None):
        raise click.UsageError("Give a FILE, or an --example such as hypertension.")
