"""What every scene says of a store: its name, and the facts in its tooltip."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from townlab.arrays import Floats
from townlab.city.city import City
from townlab.figures import BLUE, RED
from townlab_widgets.picture import Colours, Key, rgba

GAINED, LOST = BLUE, RED
CHANGE_KEYS = (Key("gains sales", (GAINED,)), Key("loses sales", (LOST,)))
UNCHANGED = "#B8C0C8"


@lru_cache(maxsize=8)
def _listed(city: City) -> pd.DataFrame:
    """By id. A name that several stores share gets the id too, so that each is its own."""
    stores = city.stores
    if stores is None:
        return pd.DataFrame(columns=["name", "Chain"])
    ids = stores["id"]
    name = stores.get("name", ids).replace("", None).fillna(ids)
    table = {"name": name.mask(name.duplicated(keep=False), name + " " + ids)}
    table["Chain"] = np.where(stores["own"], "ours", "a rival's")
    table |= {"Brand": stores["brand"]} if "brand" in stores else {}
    if not city.imputed_in(["stores.floor_area_m2"]):
        table["Floor area, m²"] = stores["floor_area_m2"]
    return pd.DataFrame(table).set_axis(ids)


def describe_stores(city: City, ids: Iterable[str]) -> tuple[list[str], dict[str, Any]]:
    """Names and facts for `Places`. A store that the city does not list is named by its id."""
    table = _listed(city).reindex(list(ids))
    names = table.pop("name").fillna(table.index.to_series())
    return names.tolist(), {fact: column.to_numpy() for fact, column in table.items()}


def change_marks(change: Floats, most: float) -> tuple[Colours, Floats]:
    """A colour for the sign of each store's change in sales, and a radius for its size."""
    colours = rgba([UNCHANGED, GAINED, LOST])[np.sign(change.round()).astype(int)]
    return colours, (2.5 + 11 * np.sqrt(np.abs(change) / (most or 1))).round(1)
