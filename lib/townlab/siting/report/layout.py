"""Fixed margins, which are quicker to draw than a layout that measures every label."""

from typing import Any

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
    width, height = size
    each = (width - left - right - gap * (columns - 1)) / columns
    places: dict[str, Any] = {
        "left": left / width,
        "right": 1 - right / width,
        "wspace": gap / each,
    }
    places |= {"top": 1 - top / height, "bottom": bottom / height}
    figure, axes = figures.panels(1, columns, size=size, gridspec_kw=places)
    figure.set_layout_engine(None)
    return figure, axes
