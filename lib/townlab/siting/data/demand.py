"""The demand points of a population, which depend on what is counted and what is planned for."""

import geopandas as gpd
import numpy as np
import pandas as pd

from townlab.errors import InputError, some
from townlab.siting.settings import SitingSettings
from townlab.spatial.residents import Residents, spread_over_zones


def check_column(population: gpd.GeoDataFrame, s: SitingSettings) -> None:
    """Refuse a `demand` that names no column of totals."""
    if s.demand in ("people", "weighted"):
        return
    numeric = [name for name in population if pd.api.types.is_numeric_dtype(population[name])]
    columns = [name for name in numeric if name not in ("count", "income")]
    if s.demand not in [*columns, "count"]:
        known = some(["people", "weighted", "rows", *columns], 20)
        raise InputError(
            f"demand = {s.demand!r}: choose from {known}. "
            f'To keep another column of totals, add demand = ["{s.demand}"] to [population].'
        )
    values = population[s.demand]
    if not (values >= 0).all() or not 0 < values.sum() < np.inf:
        raise InputError(f"demand = {s.demand!r}: it must have no gaps or negatives, and not be 0.")


def residents_of(population: gpd.GeoDataFrame, s: SitingSettings, total: int) -> Residents:
    """Zones share about `total` points by their people, and by whatever else must be measured.

    The longest trip often starts in a large zone with few people, so `worst` adds points by area.
    """
    column = "count" if s.demand in ("people", "weighted") else s.demand
    if column == "count" and s.objective != "worst":
        return spread_over_zones(population, total)
    counts, demand = (population[name].to_numpy(dtype=float) for name in ("count", column))
    area = population.area.to_numpy() * (demand > 0) * (s.objective == "worst")
    shares = counts / counts.sum() + demand / demand.sum() + 3 * area / (area.sum() or 1)
    xy, part, rows = spread_over_zones(population.assign(count=shares), total)
    part = np.divide(part, shares[rows], out=np.ones(len(part)), where=shares[rows] > 0)
    return Residents(xy, part * counts[rows], rows)
