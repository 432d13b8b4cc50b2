"""`shop`, `grow`, `site`, `access` and `whatif`: one command, made from each model's settings."""

from concurrent.futures import Executor
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

import townlab
from townlab.cli.options import RESULTS, from_setting, out_folder, out_option, overwrite_option
from townlab.cli.second_core import second_process, start
from townlab.errors import InputError
from townlab.files import check_free
from townlab.second_process import preload
from townlab.settings import MAX_SEED
from townlab.studies.catalogue import MODELS, Model

# Files that each command writes, under names that a user's own files are likely to have.
FAMILIAR = {
    "shop": "stores.csv stores.gpkg stores.parquet customers.csv customers.parquet trips.parquet",
    "grow": "land.tif new_residential.tif groups.csv",
    "site": "stores.csv stores.gpkg stores.parquet sites.csv sites.gpkg sites.parquet",
    "access": "stores.csv stores.gpkg stores.parquet zones.csv zones.gpkg zones.parquet",
    "whatif": "stores.csv stores.gpkg stores.parquet sites.csv sites.gpkg sites.parquet plans.csv",
}
READ = "townlab.load_city"
# What the second process imports while the model runs, so that it is ready to draw.
DRAWING = {
    "shop": ("townlab.shopping.ShoppingResult", "townlab.shopping.report.maps"),
    "grow": ("townlab.growth.GrowthResult", "townlab.growth.report.maps"),
    "site": ("townlab.siting.SitingResult", "townlab.siting.report.maps"),
    "access": ("townlab.access.AccessResult",),
    "whatif": ("townlab.studies.WhatIfResult",),
}
MOST_COPIED_BYTES = 500_000_000  # a larger result is not copied to the second process


def model_command(name: str, model: Model) -> click.Command:
    @click.command(name, help=model.purpose)
    @click.argument("city")
    @click.option(
        "--preset",
        type=click.Choice(["default", "paper"]),
        default="default",
        help="The model that we would trust, or the model as published.",
        hidden=name == "access",  # it follows no paper, and draws no random numbers
    )
    @click.option(
        "--seed",
        type=click.IntRange(0, MAX_SEED),
        default=0,
        help="Repeats a run.",
        hidden=name == "access",
    )
    @out_option
    @overwrite_option
    def command(
        city: str, preset: str, seed: int, out: Path | None, overwrite: bool, **given: Any
    ) -> None:
        changes = {key: value for key, value in given.items() if value is not None}
        file = changes.pop("sites_file", None)
        scenarios = changes.pop("scenarios", None)
        model.settings.preset(preset, **changes)  # a bad option is refused before the city is read
        changes |= {"sites": file} if file else {}
        changes |= {"scenarios": scenarios} if scenarios else {}
        second = second_process(READ)
        reading = start(second, READ, city)
        if second is not None:
            second.submit(preload, *DRAWING[name])
            preload(f"townlab.{model.function}")
        loaded = reading()
        if file:
            loaded = loaded.replace(inputs=(*loaded.inputs, Path(file).expanduser().resolve()))
        _check_out(out, FAMILIAR[name].split(), overwrite, loaded.inputs)
        run = townlab.growth.compare if scenarios and name == "grow" else model.run
        result = run(loaded, preset=preset, seed=seed, progress=True, **changes)
        click.echo(result)
        second = second if _size_in_bytes(result) <= MOST_COPIED_BYTES else None
        out = _save(result, out, f"{loaded.name} {name}", overwrite, second)
        click.echo(f"Saved in {out}. Open {out / 'report.html'}")

    command.params += [from_setting(setting) for setting in model.settings.options()]
    if name in ("access", "whatif"):
        text = "Your own plan as a file: points, or a table with lon and lat such as sites.csv."
        command.params.append(click.Option(["--sites-file"], metavar="FILE", help=text))
    if name == "grow":
        text = "Compare the scenarios of this file with a baseline, from the last map on."
        command.params.append(click.Option(["--scenarios"], metavar="FILE.toml", help=text))
    if name == "whatif":
        text = "A file of growth scenarios, of which --scenario names one."
        command.params.append(click.Option(["--scenarios"], metavar="FILE.toml", help=text))
    return command


def _check_out(
    out: Path | None, names: list[str], overwrite: bool, inputs: tuple[Path, ...]
) -> None:
    from townlab.results.replacing import check_folder

    if out is None:
        check_free(RESULTS, ())
    else:
        check_folder(out, names, overwrite, inputs)


def _size_in_bytes(result: Any) -> int:
    rasters = sum(raster.values.nbytes for raster in result.rasters.values())
    return int(rasters + sum(table.memory_usage().sum() for table in result.tables.values()))


def _save(
    result: Any, out: Path | None, name: str, overwrite: bool, second: Executor | None
) -> Path:
    """Save the result. If its folder is now locked or taken, save it in a new one and say so."""
    try:
        with out_folder(out, name) as folder:
            return Path(result.save(folder, overwrite=overwrite, executor=second))
    except InputError as error:
        if out is not None:
            with suppress(OSError), out_folder(None, name) as spare:
                said = f"{error} This result is saved in {result.save(spare)} instead."
                raise InputError(said) from None
        raise


COMMANDS = tuple(model_command(name, model) for name, model in MODELS.items())
