"""`new` and `check`: from a folder of files to a city that the models can use."""

from pathlib import Path

import click

import townlab as tl
from townlab.cli.options import out_folder, out_option, overwrite_option
from townlab.cli.second_core import second_process, start
from townlab.files import recorded

PICTURE = "layers.png"
DRAW = "townlab.city.drawing.layers_png"  # a second process imports it while the city is read


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--osm", metavar="PLACE", help="Also get this place's layers from OpenStreetMap.")
@click.option("--streets", is_flag=True, help="With --osm: get every street, to walk or drive on.")
@overwrite_option
def new(folder: Path, osm: str | None, streets: bool, overwrite: bool) -> None:
    """Draft a city.toml from the files in a folder."""
    click.echo(tl.city.new_city(folder, osm=osm, streets=streets, overwrite=overwrite))


@click.command()
@click.argument("city")
@out_option
@overwrite_option
def check(city: str, out: Path | None, overwrite: bool) -> None:
    """Check a city's files, and draw each layer."""
    second = second_process(DRAW)
    loaded = tl.load_city(city)
    loaded.check_log()
    click.echo(tl.city.describe(loaded))
    picture = start(second, DRAW, loaded)()
    with (
        out_folder(out, f"{loaded.name} check") as folder,
        recorded(folder, "check", overwrite=overwrite, unlisted=_unlisted_picture) as scratch,
    ):
        (scratch / PICTURE).write_bytes(picture)
    click.echo(f"\nEach layer is drawn in {folder / PICTURE}")


def _unlisted_picture(folder: Path) -> list[str]:
    """Find a picture from version 0.1.0, which kept no list of files and wrote no other."""
    is_alone = [file.name for file in folder.glob("[!.]*")] == [PICTURE]
    return [PICTURE] if is_alone and b"Matplotlib" in (folder / PICTURE).read_bytes() else []


COMMANDS = (new, check)
