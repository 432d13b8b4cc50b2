"""Fixed margins, which are quicker to draw than a layout that measures every label."""

from matplotlib.axes import Axes

from townlab import figures


def panels(
    columns: int,
    size: tuple[float, float],
    *,
    left: float,
    right: float,
    top: float,
    bottom: float,
    gap: float = 0,
) -> tuple[figures.Figure, list[Axes]]:
    """A row of axes. The size, the margins and the gap between the axes are in inches."""
    return figures.fixed_panels(1, columns, size, (left, right, top, bottom), (gap, 0))
