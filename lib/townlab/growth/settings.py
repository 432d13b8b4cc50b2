"""What can be set in a growth run."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import model_validator

from townlab.hooks import Hook
from townlab.settings import Settings, setting

MAX_NEWCOMERS = 50_000_000
MAX_VISION = 1000
MAX_VACANCY = 0.9


class GrowthSettings(Settings):
    """Residents choose cells, government and developers refuse some, and everyone learns."""

    # The paper gives `vacancy` and the defaults of vision, min_demand_share, min_neighbours and
    # close_m. It gives no value for β, retention, δ, φ or the rounds, so those are ours. Unsigned
    # drivers are equation 4 read literally: a larger distance to a station then raises the utility.
    PAPER: ClassVar[Mapping[str, Any]] = {
        "signed_drivers": False,
        "utility": "preferences",
        "temperature": 1.0,
        "screen_offers": False,
        "withdraw_share": 0.0,
        "waves": 1,
        "learning_weight": 0.5,
        "vacancy": 0.05,
        "density_factor": 1.0,
        "patches": False,
        "hindcast": False,
    }
    OTHER_NAMES: ClassVar[Mapping[str, str]] = {"developer_rule": "developer", "rule": "developer"}
    # Only these shape a fit, so one fit serves any value of the others.
    FITTED: ClassVar[tuple[str, ...]] = ("start", "signed_drivers")

    start: int | None = setting(
        None, "Year of the map to start from; by default the last but one", low=0, high=9999
    )
    end: int | None = setting(
        None, "Year to predict; by default the next map, or one period on", low=1, high=9999
    )
    newcomers: int | None = setting(
        None, "People to house; by default the observed change", low=0, high=MAX_NEWCOMERS
    )
    new_cells: int | None = setting(
        None, "Cells to convert, in place of a number of newcomers", low=0, high=50_000_000
    )
    demand_range: tuple[int, ...] = setting(
        (), "Your low and high projection, around newcomers or new_cells and in the same unit"
    )
    demand_level: Literal["low", "central", "high"] = setting(
        "central", "Which demand of the range to place"
    )
    hindcast: bool = setting(
        True,
        "Correct the blend's weights, the demand and the land that it needs by earlier periods",
    )
    periods: int = setting(
        1, "Periods to split the span into, each built on the last", low=1, high=50
    )
    replicates: int = setting(
        1,
        "Runs, each with its own seed, for a map of how often each cell converts (5 for scenarios)",
        low=1,
        high=1000,
    )

    signed_drivers: bool = setting(True, "Reverse each driver that residents avoid")
    utility: Literal["blend", "preferences"] | Hook = setting(
        "blend",
        "Preferences alone, or blended with nearness to homes and with past growth",
        hook=("cells", "group"),
    )
    temperature: float | None = setting(
        None, "Randomness of the logit choice; by default calibrated", low=0.001, high=100
    )
    sharpness: float = setting(
        8.0, "The calibrated temperature is divided by this", low=0.1, high=20
    )
    vision: tuple[int, ...] = setting(
        (10, 20, 30), "Cells that a resident sees, from the lowest income to the highest"
    )
    waves: int = setting(40, "Passes over which newcomers arrive", low=1, high=1000)

    vacancy: float | None = setting(
        None,
        "Spare room in homes, as a share of residents; by default calibrated",
        low=0,
        high=MAX_VACANCY,
    )
    people_per_cell: float = setting(
        20.0, "Nominal residents of each home cell, with no population map", low=1, high=100_000
    )
    developer: Literal["threshold"] | Hook = setting(
        "threshold", "Rule by which developers build a chosen cell", hook=("sites",)
    )
    min_demand_share: float = setting(
        0.2, "Share of its capacity that must choose a cell before it is built", low=0, high=1
    )
    min_neighbours: int = setting(
        1, "Residential cells that must touch a cell before it is built", low=0, high=8
    )
    screen_offers: bool = setting(True, "Offer only cells with enough residential neighbours")
    withdraw_share: float = setting(
        0.25,
        "Share of unbuilt cells, least chosen first, withdrawn after a pass that houses few",
        low=0,
        high=0.9,
    )
    patches: bool = setting(
        True, "Build as many patches, as large and as often outlying, as in the period before"
    )
    max_passes: int = setting(2000, "Most passes of choosing in a round", low=1, high=100_000)

    rounds: int = setting(10, "Rounds of settling, with learning between them", low=1, high=200)
    learning_weight: float = setting(
        0.2, "Weight β of what was learned; the utility has α = 1 − β", low=0, high=1, live=True
    )
    retention: float = setting(0.8, "Share of attraction kept each round", low=0, high=1, live=True)
    own_weight: float = setting(
        1.0, "Weight δ of a cell's own new residents in learning", low=0, high=10, live=True
    )
    neighbour_weight: float = setting(
        1.0, "Weight φ of its neighbours' new residents in learning", low=0, high=10, live=True
    )
    close_m: float = setting(300.0, "Distance that counts as a close match", low=0, high=10_000)

    scenario: str | None = setting(
        None, "Planning: run one scenario of the scenarios' file, by name"
    )
    protect_box: tuple[float, ...] = setting(
        (), "Planning: protect a box, as west, south, east, north in degrees; repeat for more"
    )
    new_stations: tuple[float, ...] = setting(
        (), "Planning: add a station, as longitude, latitude; repeat for more"
    )
    station_driver: str | None = setting(
        None, "The driver that new stations join; by default the one named for stations"
    )
    density_factor: float | None = setting(
        None,
        "Planning: density of new building, relative to nearby homes; by default calibrated",
        low=0.05,
        high=20,
    )
    income_mix: tuple[float, ...] = setting(
        (), "Planning: newcomers' shares, from the lowest income to the highest; by default today's"
    )

    @property
    def builds_patches(self) -> bool:
        """Patches are a rule of the developers' offers, so they need both repairs of those."""
        return self.patches and self.screen_offers and self.withdraw_share > 0

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.newcomers is not None and self.new_cells is not None:
            raise ValueError("Give newcomers or new_cells, not both.")
        if self.demand_range:
            central = self.new_cells if self.newcomers is None else self.newcomers
            if central is None or len(self.demand_range) != 2:
                raise ValueError("demand_range needs two numbers, and newcomers or new_cells.")
            if not 0 <= self.demand_range[0] <= central <= self.demand_range[1] <= MAX_NEWCOMERS:
                raise ValueError(
                    f"demand_range needs a low from 0 to {central:,}, and then a high from "
                    f"{central:,} to {MAX_NEWCOMERS:,}."
                )
        if self.start is not None and self.end is not None and self.end <= self.start:
            raise ValueError(f"end = {self.end} must come after start = {self.start}.")
        if not self.vision or not all(1 <= cells <= MAX_VISION for cells in self.vision):
            raise ValueError(f"vision needs one or more numbers from 1 to {MAX_VISION:,}.")
        if len(self.protect_box) % 4:
            raise ValueError("protect_box needs four numbers a box: west, south, east, north.")
        if len(self.new_stations) % 2:
            raise ValueError("new_stations needs two numbers a station: longitude, latitude.")
        if self.income_mix and (min(self.income_mix) < 0 or sum(self.income_mix) == 0):
            raise ValueError("income_mix needs shares of zero or more, and one above zero.")
        return self
