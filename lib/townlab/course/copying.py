"""Copy the course to a student's folder. No file that is already there is ever replaced.

A student's notebook holds no solution and no check's code, so "Run All" cannot run a solution and
no cell shows an answer. The solutions are pages of text, in a folder of their own.
"""

import json
from pathlib import Path

from townlab.course import source
from townlab.errors import InputError, some
from townlab.files import staged

SOLUTIONS = "solutions"


def copy_course(folder: str | Path) -> Path:
    """Copy the chapters that `folder` lacks, and their solutions unless it is a hand-out.

    To get a new copy of a chapter, delete or rename it and copy again.
    """
    folder = Path(folder)
    return _copy(folder, solutions=(folder / SOLUTIONS).is_dir() or not _chapters_in(folder))


def student_copy(folder: str | Path) -> Path:
    """Write the course without its solutions, to hand out."""
    folder = Path(folder)
    # Keeping them, as `copy_course` does, could hand out a solved chapter.
    if taken := _chapters_in(folder) + [SOLUTIONS] * (folder / SOLUTIONS).exists():
        raise InputError(f"{folder} already holds {some(taken, 2)}. Choose an empty folder.")
    return _copy(folder, solutions=False)


def for_students(chapter: Path, *, solutions: bool) -> source.Notebook:
    """A chapter without its solutions, and with a call in place of each check."""
    notebook, cells, number = source.read(chapter), [], 0
    for cell in notebook["cells"]:
        if source.has_tag(cell, "check"):
            number += 1
            call = f'tl.course.check_exercise("{chapter.stem}", {number}, globals())'
            cell |= {"outputs": [], "execution_count": None, "metadata": {"tags": ["check"]}}
            cells.append(cell | {"source": f"# Run this to check your answer.\n{call}"})
        elif not source.has_tag(cell, "solution"):
            cells.append(cell)
    if solutions:
        link = f"When you have tried, read [the solutions]({SOLUTIONS}/{chapter.stem}.md)."
        cells.append({"cell_type": "markdown", "id": SOLUTIONS, "metadata": {}, "source": link})
    return notebook | {"cells": cells}


def solutions_page(chapter: Path) -> str:
    """A chapter's solutions as Markdown."""
    cells, number = source.read(chapter)["cells"], 0
    parts = [source.text(cells[0]["source"]).partition("\n")[0] + ": solutions"]
    for cell in cells:
        text = source.text(cell["source"])
        if source.has_tag(cell, "check"):
            number += 1
            parts.append(f"## Exercise {number}")
        elif source.has_tag(cell, "solution") and cell["cell_type"] == "code":
            code = text.removeprefix("# Solution").removesuffix(f"exercise_{number}()")
            parts.append(f"```python\n{code.strip()}\n```")
        elif source.has_tag(cell, "solution"):
            parts.append(text)
    return "\n\n".join(parts) + "\n"


def _chapters_in(folder: Path) -> list[str]:
    return [path.name for path in source.chapters() if (folder / path.name).exists()]


def _copy(folder: Path, *, solutions: bool) -> Path:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder for the course.")
    for chapter in source.chapters():
        page = folder / SOLUTIONS / f"{chapter.stem}.md"
        if solutions and not page.exists():
            _write(page, solutions_page(chapter))
        if not (folder / chapter.name).exists():
            notebook = for_students(chapter, solutions=solutions)
            _write(folder / chapter.name, json.dumps(notebook, indent=1))
    return folder


def _write(target: Path, text: str) -> None:
    with staged(target.parent) as scratch:
        (scratch / target.name).write_text(text, encoding="utf-8")
