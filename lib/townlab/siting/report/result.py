"""What a siting run returns."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import geopandas as gpd

from townlab.results.result import Result

if TYPE_CHECKING:
    from townlab.figures import Figure


class SitingResult(Result):
    """A plan, its baselines, and what it means for the people who live there.

    methods    the plan beside its baselines, all judged by one scorer
    sites      the new stores, and what each adds
    access     coverage and distance to the nearest store by income, before and after
    served     the people of each area, by the store that serves them
    stores     the existing stores that the run took into account
    learning   a row for each update of a learner
    """

    MODEL = "siting"
    TITLE = "Store siting"
    HEADLINES = (
        *("method", "stores", "objective_name", "objective_value"),
        *("coverage", "grid_coverage", "added_coverage", "covered_demand"),
        *("bound", "gap", "optimal", "proof_scope"),
    )
    REPORTED = ("methods", "sites", "access")

    @property
    def sites(self) -> gpd.GeoDataFrame:
        """The new stores."""
        return self.tables["sites"]

    def figures(self) -> dict[str, Callable[[], "Figure"]]:
        from townlab.siting.report import charts, maps  # matplotlib is slow to import

        drawn = {
            "plan": maps.plan,
            "methods": charts.methods,
            "served": maps.served,
            "coverage_by_store": charts.coverage_by_store,
            "access": charts.access,
        }
        if "demand" in self.rasters:
            drawn["layers"] = maps.layers
        if "store_density" in self.rasters:
            drawn["existing_stores"] = maps.existing_stores
        if "learning" in self.tables:
            drawn |= {"learning": charts.learning, "probability": maps.probability}
        return {name: partial(draw, self) for name, draw in drawn.items()}
