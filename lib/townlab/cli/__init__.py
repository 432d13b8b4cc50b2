"""The `townlab` command. Each command imports its work only when run, so help is quick.

models.py       shop, grow, site, access and whatif
studies.py      study
cities.py       new and check
launch.py       lab, app and offline
course.py       course
pretraining.py  pretrain
options.py      the options that they share
second_core.py  how they share work with a second process
"""

import atexit
import errno
import io
import os
import sys
import threading

import click

from townlab.cli import cities, course, launch, models, pretraining, studies
from townlab.cli.second_core import PROGRAM
from townlab.errors import InputError
from townlab.memory import rare_collections


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="townlab")
@click.pass_context
def townlab(context: click.Context) -> None:
    """Teach and analyse how learning agents shape a city.

    CITY is a folder with a city.toml, or a sample: montreal, coquimbo, san_francisco or toledo.
    """
    if context.invoked_subcommand not in ("app", "lab"):  # a server must free memory as it runs
        context.with_resource(rare_collections())


for module in (models, studies, cities, launch, course, pretraining):
    for command in module.COMMANDS:
        townlab.add_command(command)


def main(arguments: list[str] | None = None) -> None:
    """Run a command. A user's mistake gets one message and no traceback."""
    is_program = arguments is None
    if is_program and isinstance(sys.stdout, io.TextIOWrapper):
        # On Windows a pipe or a file has the local code page, which lacks most letters and signs.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        townlab.main(arguments, "townlab", standalone_mode=False, obj=is_program and PROGRAM)
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except InputError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2)
    except click.Abort:
        click.echo("Interrupted. No result is half-written.", err=True)
        if is_program and any(not thread.daemon for thread in threading.enumerate()[1:]):
            os._exit(130)  # Python would wait for a solver's thread, perhaps for minutes
        sys.exit(130)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        cause = "The disk is full. Free some space, or choose another folder" if full else error
        click.echo(f"Error: {cause}. No result is half-written.", err=True)
        sys.exit(1)


def program() -> None:
    """`main`, without the quarter of a second in which Python frees every object as it exits."""

    def exit_at_once() -> None:
        if succeeded:
            print(end="", flush=True)
            os._exit(0)

    succeeded = False
    atexit.register(exit_at_once)  # registered first, so it runs after the libraries' handlers
    main()
    succeeded = True
