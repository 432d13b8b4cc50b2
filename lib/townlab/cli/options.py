"""Options that commands share, and options made from a model's settings."""

import itertools
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import click

from townlab.errors import InputError
from townlab.moving import recover
from townlab.settings import Option

RESULTS = Path("results")

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

out_option: Decorator = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="Folder for the files.  [default: a new one under results/]",
)
overwrite_option: Decorator = click.option(
    "--overwrite", is_flag=True, help="Replace what this command wrote there before, and no more."
)


@contextmanager
def out_folder(out: Path | None, name: str) -> Iterator[Path]:
    """The folder that was asked for, or else a new one that no other command can have taken."""
    if out is not None:
        yield out
        return
    RESULTS.mkdir(exist_ok=True)
    stem = re.sub(r"\W+", "-", name.lower()).strip("-")[:80]
    for number in itertools.count(1):
        folder = RESULTS / (stem if number == 1 else f"{stem}-{number}")
        with suppress(OSError, InputError):
            if recover(folder):
                folder.rmdir()  # only if a killed save was all that it held
        with suppress(FileExistsError):
            folder.mkdir()  # of two commands that try at once, one fails
            break
    try:
        yield folder
    finally:
        with suppress(OSError):  # it is not empty
            folder.rmdir()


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
    has_choices = setting.choices and not setting.takes_text
    kind = click.Choice(setting.choices) if has_choices else setting.kind
    return click.Option([flag], type=kind, help=text)


def _split(context: click.Context, option: click.Parameter, text: str | None) -> list[str] | None:
    return None if text is None else [part.strip() for part in text.split(",") if part.strip()]


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
