"""The command line. It only gathers settings and prints results, and imports the rest late."""

import io
import sys

import click

from dagscore.cli import analyses, experiments, plugins
from dagscore.errors import InputError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="dagscore")
def dagscore() -> None:
    """How strongly do your data support one causal graph over another?

    \b
    Try:  dagscore run --example hypertension
          dagscore compare data.csv "a -> b -> c" "a -> b -> c; a -> c"
          dagscore learn data.csv --out results/first
    """


for command in (*analyses.COMMANDS, *experiments.COMMANDS, plugins.plugins):
    dagscore.add_command(command)


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Names may not fit the terminal's code.
    try:
        sys.exit(dagscore.main(arguments, "dagscore", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except InputError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2)
    except click.Abort:
        click.echo("Stopped.", err=True)
        sys.exit(130)
