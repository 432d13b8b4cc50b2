"""`course`: the hand-out, the book, and the stored outputs, all from the same notebooks."""

from pathlib import Path

import click

import townlab as tl
from townlab.cli.options import overwrite_option
from townlab.errors import InputError

folder_argument = click.argument(
    "folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path)
)


@click.group()
def course() -> None:
    """Make a hand-out or a book from the course's notebooks."""


@course.command()
@folder_argument
def student(folder: Path) -> None:
    """Write the notebooks without their solutions."""
    click.echo(f"The course, without solutions, is in {tl.course.student_copy(folder)}")


@course.command()
@folder_argument
@overwrite_option
def book(folder: Path, overwrite: bool) -> None:
    """Build static HTML pages that can be read offline."""
    _need_extra("latex2mathml", "mdit_py_plugins", "pygments")
    click.echo(f"Open {tl.course.build_book(folder, overwrite=overwrite)}")


@course.command()
@click.argument(
    "notebooks",
    metavar="[NOTEBOOK]...",
    nargs=-1,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
)
def execute(notebooks: tuple[Path, ...]) -> None:
    """For maintainers: run notebooks, and save their outputs in place. The default is all."""
    _need_extra("nbclient", "ipykernel")
    for path in notebooks or tl.course.chapters():
        click.echo(f"{tl.course.execute(path).name}: {path.stat().st_size / 1e6:.2f} MB")


def _need_extra(*packages: str) -> None:
    from importlib.util import find_spec

    if not all(map(find_spec, packages)):
        raise InputError('This needs the course\'s packages: pip install "townlab[course]"')


COMMANDS = (course,)
