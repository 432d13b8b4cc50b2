"""The map that `explore()` returns."""

from collections.abc import Callable, Mapping
from typing import Any

import ipywidgets
import lonboard
from IPython.display import display

from townlab_widgets.reopening import show_still
from townlab_widgets.ui.offline_map import OfflineMap


class LegendMap(OfflineMap):
    """A lonboard map with a legend, and a tick box for each of its `named` layers."""

    def __init__(
        self,
        named: Mapping[str, lonboard.BaseLayer],
        legends: Mapping[str, str],
        still: Callable[[], bytes],
        **options: Any,
    ) -> None:
        """`legends` holds HTML by a layer's name. That under "" is about the whole map.

        `still` draws the PNG that a saved notebook shows.
        """
        super().__init__(list(named.values()), controls=[], **options)
        self.named, self._legends, self._still = dict(named), legends, still

    def _ipython_display_(self) -> None:
        rows: list[Any] = []
        for name, layer in reversed(self.named.items()):
            box = ipywidgets.Checkbox(indent=False, layout={"flex": "0 0 1.5em"})
            ipywidgets.jslink((layer, "visible"), (box, "value"))
            rows.append(ipywidgets.HBox([box, ipywidgets.HTML(self._legends[name])]))
        hide_still = f"<style>{show_still(self._still())}</style>"
        rows.append(ipywidgets.HTML(hide_still + self._legends[""]))
        legend = ipywidgets.VBox(rows, layout={"flex": "0 0 17em", "margin": "0 0 0 1em"})
        beside = ipywidgets.HBox([ipywidgets.VBox([self], layout={"flex": "1"}), legend])
        display(beside)  # type: ignore[no-untyped-call]
