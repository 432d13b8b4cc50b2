"""Figures with fixed margins, in inches. Automatic layout takes as long as the drawing itself."""

from math import ceil
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from townlab import figures
from townlab.figures import Figure
from townlab.growth.report.contents import Contents

CHARACTER = 0.085  # the width of a character in a label, rounded up
TITLE_CHARACTER, TITLE_LINE = 0.117, 0.22
NOTE_CHARACTER, NOTE_LINE = 0.07, 0.17


def few_ticks(*, whole: bool = False) -> MaxNLocator:
    return MaxNLocator(6, steps=[1, 2, 5, 10], integer=whole)


def margin_for(labels: list[str]) -> float:
    """Inches for these labels on a vertical axis."""
    return 0.3 + CHARACTER * max(
        len(line) for label in labels for line in label.splitlines() or [""]
    )


def panels(
    rows: int = 1,
    columns: int = 1,
    *,
    size: tuple[float, float],
    left: float = 0.8,
    right: float = 0.2,
    top: float = 0.0,
    bottom: float = 0.55,
    gap: tuple[float, float] = (0.8, 0.6),
    **options: Any,
) -> tuple[Figure, list[Axes]]:
    """A figure and its axes. `gap` is between columns and between rows. `titled` adds margins."""
    return figures.fixed_panels(rows, columns, size, (left, right, top, bottom), gap, **options)


def titled(figure: Figure, finding: str, result: Contents) -> Figure:
    """Title a figure with its finding, and with any user's function that it does not yet name.

    The figure grows by the height of the title, and of the note on generated data.
    """
    own = [f"{key} = {name}" for key, name in result.own_rules.items() if name not in finding]
    title = f"{finding}\nWith {' and '.join(own)}" if own else finding
    width, height = figure.get_size_inches()
    lines = sum(ceil(len(line) * TITLE_CHARACTER / width) for line in title.splitlines())
    note = len(f"Generated data: {', '.join(result.generated)}") if result.generated else 0
    above, below = 0.2 + lines * TITLE_LINE, ceil(note * NOTE_CHARACTER / width) * NOTE_LINE
    total, margins = height + above + below, figure.subplotpars
    figure.set_figheight(total)
    figure.subplots_adjust(
        top=(margins.top * height + below) / total, bottom=(margins.bottom * height + below) / total
    )
    return figures.headline(figure, title, result.generated)
