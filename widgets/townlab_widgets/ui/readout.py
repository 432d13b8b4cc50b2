"""A picture's numbers, charts and bars, in the form that the page draws."""

from dataclasses import asdict
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from townlab_widgets.picture import Bars, Chart, Picture

MOST_POINTS = 80


def readout(picture: Picture) -> dict[str, Any]:
    cards = [chart(card) if isinstance(card, Chart) else bars(card) for card in picture.cards]
    stats = [asdict(stat) for stat in picture.stats]
    return {"stats": stats, "stats_note": picture.stats_note, "cards": cards}


def bars(card: Bars) -> dict[str, Any]:
    """Each bar's start and length along its track. Those below zero run to the left."""
    shares = np.array([bar.share for bar in card.bars], dtype=float)
    zero = -shares.min(initial=0)
    span = max(zero + shares.max(initial=0), 1)
    places = np.c_[zero + np.minimum(shares, 0), np.abs(shares)] / span
    rows = [
        asdict(bar) | {"left": left, "share": share}
        for bar, (left, share) in zip(card.bars, places.round(3).tolist(), strict=True)
    ]
    return {"title": card.title, "bars": rows, "note": card.note}


def chart(card: Chart) -> dict[str, Any]:
    """Points run from 0 to 100 across and down, so the page can stretch them to any size."""
    curves = [np.array([each.x, each.y], dtype=float).T for each in card.series]
    curves = [curve[np.isfinite(curve).all(axis=1)] for curve in curves]
    values = np.concatenate([curve[:, 1] for curve in curves])
    low, high = (values.min(), values.max()) if len(values) else (0.0, 1.0)
    low, high = (min(low, 0), max(high, 0)) if card.from_zero else (low, high)
    high = high if high - low > 1e-3 else low + 0.01
    ticks = np.asarray(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high))

    def down(y: Any) -> Any:
        return 100 * (ticks[-1] - y) / (ticks[-1] - ticks[0])

    series = []
    for each, curve in zip(card.series, curves, strict=True):
        kept = np.linspace(0, len(curve) - 1, min(len(curve), MOST_POINTS)).astype(int)
        # A line needs two points to show, even if they are the same one.
        kept = np.repeat(kept, 2) if len(kept) == 1 else kept
        points = " ".join(f"{100 * x / card.x_end:.1f},{down(y):.1f}" for x, y in curve[kept])
        style = {"colour": each.colour, "dashed": each.dashed, "lone": len(curve) == 1}
        series.append({"name": each.name, "points": points, **style})
    factor, sign = (100, "%") if card.percent else (1, "")
    return {
        "title": card.title,
        "series": series,
        "ticks": [{"at": float(down(y)), "text": f"{round(factor * y, 6):g}{sign}"} for y in ticks],
        "events": [round(100 * x / card.x_end, 1) for x in card.events],
        "note": card.note,
        "end": f"{card.x_end:g} {card.x_unit}",
    }
