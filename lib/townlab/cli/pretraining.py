"""`pretrain`: make the policies that ship with townlab."""

from pathlib import Path

import click

import townlab as tl
from townlab.cli.options import out_folder, out_option, overwrite_option


@click.command()
@click.argument("model", metavar="shop|site", type=click.Choice(["shop", "site"]))
@out_option
@overwrite_option
def pretrain(model: str, out: Path | None, overwrite: bool) -> None:
    """Train the policies that ship with townlab again."""
    name = "pretrained.safetensors"
    out = out_folder(out, f"pretrained {model}", overwrite=overwrite, marker=name)
    if model == "shop":
        tl.shopping.pretrain_policies(out, progress=True, overwrite=overwrite)
    else:
        tl.siting.pretrain(out / name, progress=True, overwrite=overwrite)
    click.echo(f"Saved in {out}")


COMMANDS = (pretrain,)
