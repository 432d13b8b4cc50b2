"""The `townlab` command. Each command imports its work only when run, so help is instant."""

import sys

import click

from townlab.cli import cities, course, launch, models, pretraining, studies
from townlab.errors import InputError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="townlab")
def townlab() -> None:
    """Teach and analyse how learning agents shape a city.

    CITY is a folder with a city.toml, or a sample: montreal, san_francisco or toledo.
    """


for module in (models, studies, cities, launch, course, pretraining):
    for command in module.COMMANDS:
        townlab.add_command(command)


def main(arguments: list[str] | None = None) -> None:
    """Run a command. What a user can mend gets one message and no traceback."""
    try:
        townlab.main(arguments, "townlab", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except InputError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2)
    except click.Abort:
        click.echo("Interrupted. Nothing is half-written, and earlier results are safe.", err=True)
        sys.exit(130)
    except OSError as error:
        click.echo(f"Error: {error}. Earlier results are safe.", err=True)
        sys.exit(1)
