"""Progress bars, on standard error so that a command's output stays clean."""

from typing import Any

from tqdm import tqdm


def progress_bar(label: str, total: int, *, show: bool) -> Any:
    """A bar to use in a `with` block and advance with `update()`."""
    return tqdm(desc=label, total=total, disable=not show, leave=False, mininterval=0.5)
