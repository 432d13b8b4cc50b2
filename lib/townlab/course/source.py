"""The committed notebooks, from which the student copy and the book are made.

An exercise is a run of tagged cells: `exercise` (a blank), `check` (which fails on the blank), and
one or more `solution` cells, the last of which calls the same check and passes.
"""

import json
from pathlib import Path
from typing import Any

from townlab.files import bundled

type Notebook = dict[str, Any]
type Cell = dict[str, Any]


def chapters() -> list[Path]:
    """The chapters' notebooks, in reading order."""
    return sorted(bundled("notebooks").glob("[0-9][0-9]_*.ipynb"))


def read(path: Path) -> Notebook:
    """A notebook as plain JSON."""
    return dict(json.loads(path.read_bytes()))


def has_tag(cell: Cell, tag: str) -> bool:
    return tag in cell["metadata"].get("tags", ())


def text(lines: str | list[str]) -> str:
    """A notebook stores a text either whole or as a list of lines."""
    return "".join(lines)
