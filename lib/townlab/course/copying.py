"""Copy the course to a student's folder. No file that is already there is ever replaced."""

import json
from pathlib import Path

from townlab.course import source
from townlab.errors import InputError, some
from townlab.files import bundled, staged


def copy_course(folder: str | Path) -> Path:
    """Copy the course's files that `folder` lacks. The solutions are included, but collapsed.

    To get a new copy of a chapter, delete or rename it and copy again.
    """
    return _copy(Path(folder), solutions=True)


def student_copy(folder: str | Path) -> Path:
    """Write the course without its solutions, to hand out."""
    folder = Path(folder)
    # Keeping them, as `copy_course` does, could hand out a chapter with its solutions still in.
    if taken := [path.name for path in source.chapters() if (folder / path.name).exists()]:
        raise InputError(f"{folder} already holds {some(taken, 2)}. Choose an empty folder.")
    return _copy(folder, solutions=False)


def without_solutions(notebook: source.Notebook) -> source.Notebook:
    cells = [cell for cell in notebook["cells"] if not source.has_tag(cell, "solution")]
    return {**notebook, "cells": cells}


def _copy(folder: Path, *, solutions: bool) -> Path:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder for the course.")
    course = bundled("notebooks")
    for path in sorted(course.rglob("*")):
        name = path.relative_to(course)
        target = folder / name
        if path.is_dir() or target.exists() or any(part[0] in "._" for part in name.parts):
            continue
        content = path.read_bytes()
        if path.suffix == ".ipynb" and not solutions:
            content = json.dumps(without_solutions(source.read(path)), indent=1).encode()
        with staged(target.parent) as scratch:
            (scratch / target.name).write_bytes(content)
    return folder
