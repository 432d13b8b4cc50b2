"""Options that commands share, and options made from a model's settings."""

import itertools
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from townlab.errors import InputError
from townlab.settings import Option

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

out_option: Decorator = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="Folder for the files.  [default: a new one under results/]",
)
overwrite_option: Decorator = click.option(
    "--overwrite", is_flag=True, help="Replace files of the same names in that folder."
)


def out_folder(out: Path | None, name: str, *, overwrite: bool, marker: str) -> Path:
    """Where to write. A bad folder, or one with `marker`, is refused before a long run."""
    wanted = (out or Path("results")).absolute()
    nearest = next(path for path in (wanted, *wanted.parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"No folder can be written in {nearest}. Choose another --out.")
    if out is None:
        stem = re.sub(r"\W+", "-", name.lower()).strip("-")[:80]
        names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        return next(path for name in names if not (path := Path("results", name)).exists())
    if (out / marker).exists() and not overwrite:
        raise InputError(f"{out} already holds {marker}. Choose another --out, or add --overwrite.")
    return out


def from_setting(setting: Option) -> click.Option:
    """The option for one setting. Left out, it is None, and the preset decides."""
    flag = "--" + setting.name.replace("_", "-")
    facts = [f"default: {_shown(setting.default)}"] if setting.default not in (None, ()) else []
    if setting.paper != setting.default:
        facts.append(f"paper: {_shown(setting.paper)}")
    text = setting.help + (f"  [{'; '.join(facts)}]" if facts else "")
    if setting.kind is bool:
        return click.Option([f"{flag}/--no-{flag[2:]}"], default=None, help=text)
    if setting.many:
        return click.Option([flag], metavar="A,B,…", callback=_split, help=text)
    kind = click.Choice(setting.choices) if setting.choices else setting.kind
    return click.Option([flag], type=kind, help=text)


def _split(context: click.Context, option: click.Parameter, text: str | None) -> list[str] | None:
    return None if text is None else [part.strip() for part in text.split(",") if part.strip()]


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
