"""Phrases that a result's sentences and figures share."""

from townlab.results.result import Result

WAYS = {"walk": " on foot", "drive": " by car"}


def has_plan(result: Result) -> bool:
    return "stores_after" in result.summary


def unit(result: Result) -> str:
    return "minutes" if result.summary["settings"]["minutes"] else "metres"


def limit(result: Result) -> float:
    settings = result.summary["settings"]
    return float(settings["minutes"] or settings["radius_m"])


def reach(result: Result) -> str:
    """Such as "15 minutes on foot"."""
    name = "m" if unit(result) == "metres" else "minute" + "s" * (limit(result) != 1)
    return f"{limit(result):,.10g} {name}{WAYS.get(result.summary['settings']['travel'], '')}"


def mean_trip(result: Result) -> str:
    """Empty if nobody has a route to a store."""
    if unit(result) == "minutes":
        minutes = result.summary["nearest_minutes"]
        return "" if minutes is None else f"{minutes:.1f} minutes"
    return "" if (metres := result.summary["nearest_m"]) is None else f"{metres:,.0f} m"


def percent(share: float) -> str:
    """A share just under 1 is not rounded to 100%."""
    return "over 99.9%" if 0.999 < share < 1 - 1e-12 else f"{share:.1%}"


def deserts(result: Result, when: str = "") -> str:
    count = result.summary[f"food_desert_zones{when}"]
    return f"{count:,} low-income, low-access zone{'s' * (count != 1)}"


def supply(result: Result) -> tuple[str, str]:
    """The column of the floating catchments, and its label."""
    if "m2_per_1000" in result.summary:
        return "m2_per_1000", "Floor area for 1,000 people (m²)"
    return "stores_per_1000", "Stores for 1,000 people"
