"""Move a save's files into a folder, all or none, even if a file is locked or the process killed.

Each save has a workspace inside the folder, so that every move is a rename:

    .writing-1a2b3c4d/
        lock         held while the save's process lives
        new/         the files that it writes
        old/         the files that they replace, moved aside before any new one moves in
        moving.json  the new files' digests. While it exists, the moves can be undone
"""

import hashlib
import json
import secrets
import shutil
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from townlab.errors import InputError

WORKSPACES = ".writing-????????"


def digest(file: Path) -> str | None:
    """A file's SHA-256. A link, a folder or a missing file has none."""
    if file.is_symlink() or not file.is_file():
        return None
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def digests(folder: Path) -> dict[str, str | None]:
    return {file.name: digest(file) for file in sorted(folder.iterdir())}


@contextmanager
def turn_in(folder: Path) -> Iterator[None]:
    """Wait until no other save is changing the folder, and undo what killed ones left."""
    from filelock import FileLock, Timeout

    lock = folder / ".writing.lock"
    with FileLock(lock):
        try:
            for space in folder.glob(WORKSPACES):
                if space.is_dir() and not space.is_symlink():
                    # It may be under way, or someone else's, or its save may be removing it now.
                    with suppress(Timeout, PermissionError, FileNotFoundError, FileExistsError):
                        with FileLock(space / "lock", blocking=False):
                            _undo(space)
                        shutil.rmtree(space, ignore_errors=True)
            yield
        finally:
            with suppress(OSError):  # Windows refuses, and there filelock removes it
                lock.unlink()


def recover(folder: Path) -> bool:
    """Undo what killed saves left in a folder. Returns whether it held any workspace."""
    if found := any(folder.glob(WORKSPACES)):
        with turn_in(folder):
            pass
    return found


@contextmanager
def workspace(folder: Path) -> Iterator[Path]:
    """A workspace that other saves leave alone for as long as this process lives."""
    from filelock import FileLock

    space = folder / f".writing-{secrets.token_hex(4)}"
    lock = FileLock(space / "lock")
    with ExitStack() as cleanup:
        cleanup.callback(_remove, space)
        cleanup.callback(lock.release)
        with turn_in(folder):
            (space / "new").mkdir(parents=True)
            lock.acquire()
        yield space


def _remove(space: Path) -> None:
    if not (space / "moving.json").exists():  # or it holds the only copy of earlier files
        shutil.rmtree(space, ignore_errors=True)


def move_in(space: Path, replaced: Collection[str]) -> None:
    """Move the `replaced` files out and the new ones in. Call it during a `turn_in` the folder."""
    folder, new, old = space.parent, space / "new", space / "old"
    # A folder's JSON lists its files, so it is there only while they all are.
    written = sorted((file.name for file in new.iterdir()), key=_is_json)
    moves = [(new / name, folder / name) for name in written]
    if len({*written, *replaced}) > 1:  # one rename is all or nothing by itself
        moves[:0] = [(folder / name, old / name) for name in sorted(replaced, key=_is_json)[::-1]]
        old.mkdir()
        (space / "draft").write_text(json.dumps(digests(new)))
        (space / "draft").replace(space / "moving.json")
    try:
        for source, target in moves:
            try:
                source.replace(target)
            except PermissionError:
                raise InputError(
                    f"{folder / source.name} is locked, so nothing in {folder} was changed. "
                    "Close it in the program that has it open, such as Excel or QGIS."
                ) from None
        (space / "moving.json").unlink(missing_ok=True)
    finally:
        _undo(space)


def _is_json(name: str) -> bool:
    return name.endswith(".json")


def _undo(space: Path) -> None:
    """Put back what an unfinished move changed. Files that a user has made since then stay."""
    folder, plan = space.parent, space / "moving.json"
    if not plan.exists():
        return
    try:
        for name, expected in json.loads(plan.read_bytes()).items():
            file, waiting = folder / Path(name).name, space / "new" / Path(name).name
            if not waiting.exists() and expected and digest(file) == expected:
                file.replace(waiting)
        for file in sorted((space / "old").iterdir(), key=lambda file: _is_json(file.name)):
            if not (folder / file.name).exists():
                shutil.move(file, folder)
        plan.unlink()
    except (OSError, ValueError) as error:
        raise InputError(
            f"A save in {folder} stopped halfway, and could not be undone ({error}). The earlier "
            f"files are kept in {space / 'old'}. Close any that are open, and save again."
        ) from None
