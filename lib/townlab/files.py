"""Write files whole or not at all, and never over an input or a user's own."""

import json
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from townlab import moving
from townlab.errors import InputError, some

RECORD = ".townlab-"  # how the name of a `recorded` save's list of files starts
CHECKPOINT = b'{"__metadata__":{"townlab":'

# The names of the files in a folder that an earlier save of one kind wrote, and nobody has changed.
type Earlier = Callable[[Path], Collection[str]]


@contextmanager
def staged(
    folder: str | Path,
    *,
    overwrite: bool = False,
    inputs: Collection[Path] = (),
    earlier: Earlier | None = None,
) -> Iterator[Path]:
    """Give a scratch folder whose files move into `folder` once all of them are written.

    With `overwrite` they take the place of the `earlier` files, or by default of checkpoints with
    the same names. No other file is replaced or deleted, nor is any of the `inputs`.
    A full disk, a locked file or an interruption leaves `folder` as it was.
    """
    folder = Path(folder)
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with moving.workspace(folder) as space:
            yield space / "new"
            names = sorted(file.name for file in (space / "new").iterdir())
            with moving.turn_in(folder):
                moving.move_in(space, _replaced(folder, names, overwrite, inputs, earlier))
    finally:
        if is_new:
            with suppress(OSError):  # it is not empty
                folder.rmdir()


def check_free(
    folder: Path,
    names: Collection[str],
    *,
    overwrite: bool = False,
    inputs: Collection[Path] = (),
    earlier: Earlier | None = None,
) -> None:
    """Refuse, before a long run, what `staged` would refuse after it."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"No folder can be written in {nearest}. Choose another folder.")
    moving.recover(folder)
    _replaced(folder, names, overwrite, inputs, earlier)


def _replaced(
    folder: Path,
    names: Collection[str],
    overwrite: bool,
    inputs: Collection[Path],
    earlier: Earlier | None,
) -> set[str]:
    """The files that new ones of these names would replace, or an error if one must stay."""

    def is_input(name: str) -> bool:
        file = folder / name
        return file.exists() and any(one.exists() and file.samefile(one) for one in inputs)

    taken = [name for name in names if os.path.lexists(folder / name)]
    records = {name for name in taken if name.startswith(RECORD)}
    taken = [name for name in taken if name not in records]
    if read := [name for name in taken if is_input(name)]:
        raise InputError(
            f"{folder} already holds {some(read)}, which this run reads. An input is never "
            "replaced. Choose another folder."
        )
    if not taken:
        return records
    ours = earlier(folder) if earlier else [name for name in taken if _is_checkpoint(folder / name)]
    if theirs := [name for name in taken if name not in ours]:
        raise InputError(
            f"{folder} already holds {some(theirs)}, which townlab did not write for this, or "
            "which changed since. Such a file is never replaced. Move it, or choose another folder."
        )
    if not overwrite:
        raise InputError(
            f"{folder} already holds {some(taken)}. Choose another folder, "
            "or ask to overwrite (--overwrite, or overwrite=True in Python)."
        )
    # What is left of a replaced save would look like part of the new one, so it is removed too.
    return records | {name for name in ours if not is_input(name)}


def _is_checkpoint(file: Path) -> bool:
    if file.is_symlink() or not file.is_file():
        return False
    with file.open("rb") as opened:
        return CHECKPOINT in opened.read(100)


def unchanged(folder: Path, digests: Mapping[str, str]) -> list[str]:
    """Those of the listed files that are still in the folder as they were written."""
    there = (file for file in folder.iterdir() if file.name in digests)
    return [file.name for file in there if moving.digest(file) == digests[file.name]]


def on_record(kind: str, unlisted: Earlier = lambda folder: ()) -> Earlier:
    """The files of the last `recorded` save of a kind. Without its list, `unlisted` decides."""

    def earlier(folder: Path) -> Collection[str]:
        try:
            digests = dict(json.loads((folder / f"{RECORD}{kind}.json").read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return unlisted(folder)
        return unchanged(folder, digests)

    return earlier


@contextmanager
def recorded(
    folder: str | Path,
    kind: str,
    *,
    overwrite: bool = False,
    inputs: Collection[Path] = (),
    unlisted: Earlier = lambda folder: (),
) -> Iterator[Path]:
    """`staged`, for files that do not show who wrote them. A hidden list keeps their digests."""
    earlier = on_record(kind, unlisted)
    with staged(folder, overwrite=overwrite, inputs=inputs, earlier=earlier) as scratch:
        yield scratch
        (scratch / f"{RECORD}{kind}.json").write_text(json.dumps(moving.digests(scratch), indent=2))


def check_format(found: object, newest: int, place: str | Path) -> None:
    """Refuse a stored file that this version cannot read."""
    if not isinstance(found, int):
        raise InputError(f"{place} has no format version, so townlab did not write it.")
    if found > newest:
        raise InputError(
            f"{place} has format version {found}, and this townlab reads up to {newest}. "
            "Upgrade townlab."
        )


def bundled(name: str) -> Path:
    """A folder that ships with townlab: inside a wheel's package, or at the root of a checkout."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parents[1] / name
