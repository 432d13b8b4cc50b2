"""`new` and `check`: from a folder of files to a city that the models can use."""

from pathlib import Path

import click

import townlab as tl
from townlab.cli.options import out_folder, out_option, overwrite_option
from townlab.files import staged


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--osm", metavar="PLACE", help="Also get this place's layers from OpenStreetMap.")
@overwrite_option
def new(folder: Path, osm: str | None, overwrite: bool) -> None:
    """Draft a city.toml from the files in a folder."""
    click.echo(tl.city.new_city(folder, osm=osm, overwrite=overwrite))


@click.command()
@click.argument("city")
@out_option
@overwrite_option
def check(city: str, out: Path | None, overwrite: bool) -> None:
    """Check a city's files, and draw each layer."""
    loaded = tl.load_city(city)
    out = out_folder(out, f"{loaded.name} check", overwrite=overwrite, marker="layers.png")
    click.echo(tl.city.describe(loaded))
    with staged(out, overwrite=overwrite) as scratch:
        (scratch / "layers.png").write_bytes(tl.figures.png(tl.city.draw_layers(loaded)))
    click.echo(f"\nEach layer is drawn in {out / 'layers.png'}")


COMMANDS = (new, check)
