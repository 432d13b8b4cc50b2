"""`shop`, `grow`, `site` and `whatif`: one command, made from each model's settings."""

from pathlib import Path
from typing import Any

import click

import townlab as tl
from townlab.cli.options import from_setting, out_folder, out_option, overwrite_option
from townlab.settings import MAX_SEED
from townlab.studies.catalogue import MODELS, Model


def model_command(name: str, model: Model) -> click.Command:
    @click.command(name, help=model.purpose)
    @click.argument("city")
    @click.option(
        "--preset",
        type=click.Choice(["default", "paper"]),
        default="default",
        help="The model that we would trust, or the model as published.",
    )
    @click.option("--seed", type=click.IntRange(0, MAX_SEED), default=0, help="Repeats a run.")
    @out_option
    @overwrite_option
    def command(
        city: str, preset: str, seed: int, out: Path | None, overwrite: bool, **given: Any
    ) -> None:
        changes = {key: value for key, value in given.items() if value is not None}
        file = changes.pop("sites_file", None)
        model.settings.preset(preset, **changes)  # a bad option is refused before the city is read
        changes |= {"sites": file} if file else {}
        loaded = tl.load_city(city)
        out = out_folder(out, f"{loaded.name} {name}", overwrite=overwrite, marker="summary.json")
        result = model.run(loaded, preset=preset, seed=seed, progress=True, **changes)
        click.echo(result)
        result.save(out, overwrite=overwrite)
        click.echo(f"Saved in {out}. Open {out / 'report.html'}")

    command.params += [from_setting(setting) for setting in model.settings.options()]
    if name == "whatif":
        text = "Your own plan as a file: points, or a table with lon and lat such as sites.csv."
        command.params.append(click.Option(["--sites-file"], metavar="FILE", help=text))
    return command


COMMANDS = tuple(model_command(name, model) for name, model in MODELS.items())
