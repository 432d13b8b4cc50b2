"""Write files whole or not at all, and never over a user's own."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from townlab.errors import InputError, some


@contextmanager
def staged(folder: str | Path, *, overwrite: bool = False) -> Iterator[Path]:
    """Give a scratch folder whose files move into `folder` once all of them are written.

    A full disk or an interruption while writing therefore leaves `folder` as it was.
    """
    folder = Path(folder)
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        # Inside the target, so that each move is a rename within one file system.
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=folder) as scratch:
            yield Path(scratch)
            _move_in(Path(scratch), folder, overwrite)
    finally:
        if is_new and not any(folder.iterdir()):
            folder.rmdir()


def _move_in(scratch: Path, folder: Path, overwrite: bool) -> None:
    written = sorted(scratch.iterdir())
    taken = [file.name for file in written if (folder / file.name).exists()]
    if taken and not overwrite:
        raise InputError(
            f"{folder} already holds {some(taken)}. Choose another folder, "
            "or ask to overwrite (--overwrite, or overwrite=True in Python)."
        )
    try:
        for file in written:
            file.replace(folder / file.name)
    except KeyboardInterrupt:  # too late to stop: half would be old and half new
        _move_in(scratch, folder, overwrite)
        raise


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
