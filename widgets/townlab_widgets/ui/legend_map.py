"""The map that `explore()` returns."""

from collections.abc import Mapping
from typing import Any

import ipywidgets
import lonboard

from townlab_widgets.ui.offline_map import OfflineMap


class LegendMap(OfflineMap):
    """A lonboard map with a legend, and a tick box for each of its `named` layers."""

    def __init__(
        self, named: Mapping[str, lonboard.BaseLayer], legends: Mapping[str, str], **options: Any
    ) -> None:
        """`legends` holds HTML by a layer's name. That under "" is about the whole map."""
        super().__init__(list(named.values()), **options)
        self.named, self._legends = dict(named), legends

    def _repr_mimebundle_(self, **options: Any) -> Any:
        rows: list[Any] = []
        for name, layer in reversed(self.named.items()):
            box = ipywidgets.Checkbox(indent=False, layout={"flex": "0 0 1.5em"})
            ipywidgets.jslink((layer, "visible"), (box, "value"))
            rows.append(ipywidgets.HBox([box, ipywidgets.HTML(self._legends[name])]))
        rows.append(ipywidgets.HTML(self._legends[""]))
        legend = ipywidgets.VBox(rows, layout={"flex": "0 0 17em", "margin": "0 0 0 1em"})
        beside = ipywidgets.HBox([ipywidgets.VBox([self], layout={"flex": "1"}), legend])
        return beside._repr_mimebundle_(**options)
