"""A lonboard map that needs no network."""

from collections.abc import Sequence
from typing import Any

import lonboard
import traitlets
from lonboard.basemap import MaplibreBasemap

from townlab_widgets.ui import bundle
from townlab_widgets.ui.parts import template

# OpenFreeMap needs no key and allows commercial use. MapLibre shows the credit that it asks for.
BASEMAP_STYLE = "https://tiles.openfreemap.org/styles/positron"


def online_basemap() -> MaplibreBasemap:
    """A street map to draw under the layers. The browser fetches it, so it needs a network."""
    return MaplibreBasemap(mode="reverse-controlled", style=BASEMAP_STYLE)


class OfflineMap(lonboard.Map):
    """`lonboard.Map` with its script included, with tooltips, and by default with no basemap.

    In a notebook the mouse wheel scrolls the page, and with Ctrl it zooms the map.
    A page of `townlab app` loads the script itself, and so passes `served=True`.
    """

    _esm = template("map.js")  # type: ignore[assignment]
    _script = traitlets.Bytes().tag(sync=True)
    _wasm = traitlets.Bytes().tag(sync=True)
    _deck_options = traitlets.Dict().tag(sync=True)

    def __init__(
        self,
        layers: lonboard.BaseLayer | Sequence[lonboard.BaseLayer],
        basemap: MaplibreBasemap | None = None,
        *,
        served: bool = False,
        **options: Any,
    ) -> None:
        files = {} if served else {"_script": bundle.script(), "_wasm": bundle.wasm()}
        options = {"show_tooltip": True, "basemap": basemap, **files, **options}
        super().__init__(layers, **options)
