"""`pretrain`: make the policies that ship with townlab."""

from pathlib import Path

import click

import townlab as tl
from townlab.cli.options import out_folder, out_option, overwrite_option
from townlab.files import check_free


@click.command()
@click.argument("model", metavar="shop|site", type=click.Choice(["shop", "site"]))
@out_option
@overwrite_option
def pretrain(model: str, out: Path | None, overwrite: bool) -> None:
    """Train the policies that ship with townlab again."""
    with out_folder(out, f"pretrained {model}") as folder:
        if model == "shop":
            from townlab.shopping.extensions.policy import SHIPPED

            check_free(folder, [file.name for file in SHIPPED.iterdir()], overwrite=overwrite)
            tl.shopping.pretrain_policies(folder, progress=True, overwrite=overwrite)
        else:
            file = folder / "pretrained.safetensors"
            check_free(folder, [file.name], overwrite=overwrite)
            tl.siting.pretrain(file, progress=True, overwrite=overwrite)
    click.echo(f"Saved in {folder}")


COMMANDS = (pretrain,)
