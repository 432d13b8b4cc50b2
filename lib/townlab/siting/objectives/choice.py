"""The objective that the settings select."""

from typing import TYPE_CHECKING

from townlab.errors import InputError
from townlab.hooks import Hook
from townlab.siting.data.geography import Geography
from townlab.siting.data.market import Market
from townlab.siting.data.trips import Trips
from townlab.siting.objectives.capacitated import Capacitated
from townlab.siting.objectives.coverage import Coverage
from townlab.siting.objectives.custom import CustomObjective
from townlab.siting.objectives.distance import Distance
from townlab.siting.objectives.measured import Measured
from townlab.siting.objectives.protocols import Objective
from townlab.siting.objectives.reach import Reach
from townlab.siting.objectives.sales import Sales
from townlab.siting.objectives.worst import Worst
from townlab.siting.settings import PULL_SETTINGS

if TYPE_CHECKING:
    from townlab.spatial.calibration import Calibration


def depends_on(objective: Measured) -> set[str]:
    """The objective can be used again on a copy of its problem in which none of these differs."""
    names = {"objective", "candidates", "own", "required", "own_stores_cover", "coverage_weight"}
    radius = ("radius_m", "minutes") if objective.name == "coverage" else ()
    return {*names, "capacities", *radius, *PULL_SETTINGS}


def objective_of(coverage: Coverage, calibration: "Calibration | None") -> Objective:
    """`coverage` holds the problem, and is itself the default."""
    geography, chosen = coverage.geography, coverage.geography.settings.objective
    if calibration is not None and chosen not in ("sales", "coverage"):
        raise InputError(f"calibration is for the objective sales, not {chosen}.")
    if uses_capacities(geography):
        if chosen not in ("coverage", "distance") or geography.paper_grid is not None:
            raise InputError(
                "Capacities work with the objectives coverage and distance, without cell_centres. "
                "Use one of those, or ignore the capacities with --no-capacities."
            )
        is_coverage = chosen == "coverage"
        return Capacitated(
            Reach(geography) if is_coverage else Distance(geography, Trips(geography))
        )
    if isinstance(chosen, Hook):
        return CustomObjective(chosen, coverage)
    if chosen == "sales":
        return Sales(geography, Market(geography, calibration))
    if chosen == "coverage":
        return coverage
    return (Distance if chosen == "distance" else Worst)(geography, Trips(geography))


def uses_capacities(geography: Geography) -> bool:
    """By default, wherever [candidates] gives them and customers can be assigned to stores."""
    s, are_listed = geography.settings, geography.lists("capacity")
    if s.capacities and not are_listed:
        raise InputError(
            'capacities needs capacity = "…" under [candidates]. Add it, or omit this.'
        )
    return are_listed and s.capacities is not False and s.objective != "sales" and s.stores > 0
