"""One call from a city to a result."""

from typing import Any

import numpy as np

from townlab.city.city import City
from townlab.growth.fitting import Fit
from townlab.growth.model import GrowthModel
from townlab.growth.result import GrowthResult
from townlab.memory import released
from townlab.progress import progress_bar
from townlab.settings import MAX_SEED


def run(
    city: City,
    *,
    preset: str = "default",
    seed: int = 0,
    progress: bool = False,
    fit: Fit | None = None,
    protect: Any = None,
    **settings: Any,
) -> GrowthResult:
    """Predict where newcomers settle, and which cells become residential.

    settings  any field of `GrowthSettings`
    fit       from `tl.growth.fit`, to spare fitting again for each seed, setting or lever
    protect   more land to protect: shapely polygons in the city's CRS, or a GeoDataFrame

    With `replicates`, the seeds that follow `seed` add a map of how often each cell converts.
    """
    with progress_bar("Fitting", 1, show=progress):
        first = GrowthModel(city, preset=preset, seed=seed, fit=fit, protect=protect, **settings)
    chosen = first.settings
    rounds = chosen.rounds * chosen.periods * chosen.replicates
    with released(first), progress_bar("Settling", rounds, show=progress) as bar:
        _finish(first, bar)
        times_converted = first.new_residential().astype(np.float32)
        for more in range(1, chosen.replicates):
            options = {**dict(chosen), "seed": (seed + more) % (MAX_SEED + 1), "protect": protect}
            with released(GrowthModel(city, fit=first.fit, **options)) as model:
                _finish(model, bar)
                times_converted += model.new_residential()
                first.seconds += model.seconds
        bar.set_description("Scoring")
        probability = np.asarray(times_converted / chosen.replicates, np.float32)
        return first.result(probability if chosen.replicates > 1 else None)


def _finish(model: GrowthModel, bar: Any) -> None:
    while model.running:
        model.step()
        bar.update(int(model.simulation.market.done))
