"""Read the bytes of a file that may be compressed, or be one of several in a zip."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

COMPRESSED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def members(path: Path, endings: tuple[str, ...] | str = "") -> list[str]:
    """The files in a zip whose names end so. A damaged zip has none."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        # macOS adds files of metadata.
        return [name for name in names if name.lower().endswith(endings) and "__MACOSX" not in name]
    return []


@contextmanager
def unpacked(path: Path, member: str | None = None) -> Iterator[IO[bytes]]:
    """The file, or its member if it is a zip, open for reading."""
    if member is None:
        with COMPRESSED.get(path.suffix.lower(), open)(path, "rb") as file:
            yield file
    else:
        with zipfile.ZipFile(path) as archive, archive.open(member) as file:
            yield file
