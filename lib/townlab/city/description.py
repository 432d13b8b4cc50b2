"""What a city holds, what reading did to it, and which models it can run."""

import numpy as np

from townlab.city.city import City
from townlab.city.reading.sources import crs_name
from townlab.city.transitions import implausible_changes, transition_matrices, transition_table
from townlab.privacy import LEAST_PEOPLE


def contents(city: City) -> dict[str, str]:
    """One line about each layer."""
    found = {name: f"{len(getattr(city, name)):,} rows" for name in city.layers if name != "land"}
    if city.population is not None:
        found["population"] += f", {city.population['count'].sum():,.0f} {city.count_unit}"
    if city.stores is not None:
        found["stores"] += f", {city.stores['own'].sum():,} of them ours"
        if shut := np.count_nonzero(~city.periods.open_today):
            found["stores"] += f", {shut:,} not open today"
    for name in {"stores", "customers"} & set(found):
        found[name] += "" if city.is_located(name) else ", with no coordinates"
    if (log := city.transactions) is not None:
        first, last = log["time"].min(), log["time"].max()
        found["transactions"] = f"{len(log):,} trips from {first:%Y-%m-%d} to {last:%Y-%m-%d}"
        if "spend" in log and log["customer"].nunique() >= LEAST_PEOPLE:
            found["transactions"] += f", mean spend {log['spend'].mean():,.2f}"
    if city.has_minutes:
        found["distances"] += ", in minutes"
    if land := city.land:
        rows, columns = land.grid.shape
        found["land"] = (
            f"{rows:,} × {columns:,} cells of {land.grid.cell_width_m:.4g} m; "
            f"maps of {', '.join(map(str, land.years))}; "
            f"population of {', '.join(map(str, land.population)) or 'no year'}; "
            f"drivers: {', '.join(land.drivers) or 'none'}"
        )
    return found


def readiness(city: City) -> dict[str, str]:
    """For each model's command, whether it can run, and if not what it lacks."""
    has = set(city.layers)
    if "stores" not in has or not has & {"customers", "population"}:
        shop = "no: it needs [stores], and [customers] or [population]"
    elif "transactions" in has:
        shop = "yes"
    else:
        shop = "with --mode online or --synthetic-log; offline and hybrid need [transactions]"
    if city.land is None:
        grow = "no: it needs [land]"
    elif len(city.land.maps) == 1:
        grow = "with --new-cells or --newcomers; a second map would let it be scored"
    else:
        grow = "yes"
    site = "yes" if "population" in has else "no: it needs [population]"
    if city.has_minutes and {"population", "candidates"} <= has:
        site = "with --minutes, or with --straight-lines"
    return {"shop": shop, "grow": grow, "site": site}


def _transitions(city: City) -> list[str]:
    if city.land is None or (table := transition_table(city.land)).empty:
        return []
    return list(transition_matrices(table).to_string(index=False).splitlines())


def describe(city: City) -> str:
    """The report of `townlab check`."""
    area_km2 = city.boundary.area / 1e6
    dates = () if city.stores is None else city.periods.notes
    verdict = "it can be used, but check the dates below" if dates else "no problems found"
    changes = [] if city.land is None else list(implausible_changes(city.land))
    if changes and not dates:
        verdict = "it can be used, but check the land changes below"
    place = f"{area_km2:,.0f} km², in {crs_name(city.crs)}" if city.has_map else "It has no map"
    lines = [f"{city.name}: {verdict}. {place}."]
    sections = {
        "Dates to check": dates,
        "Layers": [f"{name:<14}{text}" for name, text in contents(city).items()],
        "What reading did": [note for note in city.notes if note not in dates],
        "Land changes to check": changes,
        "Land transitions, in cells": _transitions(city),
        "Generated, not real": [", ".join(city.generated)] if city.generated else [],
        "Gaps were filled in": [", ".join(city.imputed)] if city.imputed else [],
        "Can it run?": [f"{name:<14}{text}" for name, text in readiness(city).items()],
        "Credits": city.credits,
    }
    for title, entries in sections.items():
        if entries:
            lines += ["", title, *(f"  {entry}" for entry in entries)]
    return "\n".join(lines)
