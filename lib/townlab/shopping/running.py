"""One call from a city to a result."""

from typing import Any

import geopandas as gpd

from townlab.city.city import City
from townlab.memory import released
from townlab.shopping.model import ShoppingModel
from townlab.shopping.policy import ShoppingPolicy
from townlab.shopping.result import ShoppingResult


def run(
    city: City,
    *,
    preset: str = "default",
    seed: int = 0,
    progress: bool = False,
    policy: ShoppingPolicy | None = None,
    homes: gpd.GeoDataFrame | None = None,
    **settings: Any,
) -> ShoppingResult:
    """Simulate who shops where, and how stores price. `settings` are `ShoppingSettings` fields.

    policy  a trained policy, in place of pre-training. Mode offline then keeps it as it is
    homes   the people to simulate (id, geometry, optionally income), in place of a sample
    """
    options: dict[str, Any] = {"policy": policy, "homes": homes, "progress": progress, **settings}
    with released(ShoppingModel(city, preset=preset, seed=seed, **options)) as model:
        model.check_shareable()
        model.run_model(progress=progress)
        return model.result(progress=progress)
