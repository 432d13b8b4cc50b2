"""The parts of a round of settling, as the paper has them (sections 3.1.2 and 3.2).

`Simulation.step` in model.py calls them in order. Cells are numbered row by row.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from math import ceil

import numpy as np
from numpy.typing import ArrayLike, NDArray

from townlab.arrays import Cells, Ints, Layer, Mask, frozen
from townlab.errors import InputError
from townlab.growth import _kernels, equations
from townlab.growth.data.cells import neighbour_sum, neighbours_of
from townlab.growth.data.demand import Demand, apportion
from townlab.growth.equations import Verdict
from townlab.growth.settings import GrowthSettings

NOWHERE = _kernels.NOWHERE  # −1: the choice of a resident who found every cell full

type Verdicts = NDArray[np.uint8]
type Judge = Callable[[Sites], Verdicts]


@dataclass(frozen=True, eq=False)
class Town:
    """The land as a round begins, as arrays with the map's shape."""

    homes: Mask  # residential cells
    protected: Mask  # where the government refuses new building
    capacity: NDArray[np.int32]  # newcomers that a cell can take (equations 6 to 8)
    utility: Layer  # a map for each income group (equation 4)
    temperature: float = 1.0  # T in equation 5
    drivers: Mapping[str, Layer] = field(default_factory=dict)  # for a user's `developer`

    def after(self, earlier: "Town", new: Mask, housed: Ints) -> "Town":
        """This town, with the homes and the spare room that an earlier one's newcomers left."""
        homes, left = earlier.homes | new, earlier.capacity - housed
        capacity = np.where(homes, left + self.capacity * self.homes, self.capacity).astype(
            np.int32
        )
        return replace(self, homes=homes, capacity=frozen(capacity))


@dataclass(frozen=True, eq=False)
class Choices:
    """Residents' choices, one entry each: their group, their cell (or NOWHERE), its verdict."""

    group: NDArray[np.uint8]
    cell: Cells
    verdict: Verdicts

    def __post_init__(self) -> None:
        for values in (self.group, self.cell, self.verdict):
            frozen(values)

    def where(self, keep: Mask) -> "Choices":
        return Choices(self.group[keep], self.cell[keep], self.verdict[keep])


NO_CHOICES = Choices(np.zeros(0, np.uint8), np.zeros(0, np.intp), np.zeros(0, np.uint8))


@dataclass(frozen=True, eq=False)
class Sites:
    """The unbuilt cells that residents chose in one pass, one entry each."""

    cell: Cells
    choosers: Ints
    capacity: Ints
    neighbours: Ints  # residential cells among the eight around
    protected: Mask


class Newcomers:
    """The residents to house, counted by income group. In the paper they come in one wave."""

    def __init__(self, demand: Demand, groups: int, waves: int, rng: np.random.Generator) -> None:
        self.rng = rng
        self.to_come = apportion(demand.people or 0, demand.mix)
        self.wave_size = ceil((demand.people or 0) / waves)
        self.waiting, self.placed = np.zeros((2, groups), np.int64)

    @property
    def demand_met(self) -> bool:
        return not (self.waiting.any() or self.to_come.any())

    def arrive(self, room: Ints) -> int:
        """Let the next wave join those who wait, whatever the `room` on offer. Returns its size."""
        count = min(self.wave_size, int(self.to_come.sum()))
        wave = self.rng.multivariate_hypergeometric(self.to_come, count)
        self.to_come -= wave
        self.waiting += wave
        return count

    def in_random_order(self) -> NDArray[np.uint8]:
        """The group of each waiting resident."""
        groups = np.repeat(np.arange(len(self.waiting), dtype=np.uint8), self.waiting)
        if np.count_nonzero(self.waiting) > 1:
            self.rng.shuffle(groups)
        return groups

    def move_in(self, housed: Choices) -> None:
        by_group = np.bincount(housed.group, minlength=len(self.waiting))
        self.waiting -= by_group
        self.placed += by_group

    def end_round(self) -> None:
        """Leave in `waiting` all who have no home."""
        self.waiting += self.to_come
        self.to_come[:] = 0


class Housing:
    """The land as it fills during a round, with an entry for each cell."""

    def __init__(self, town: Town) -> None:
        self.town = town
        self.room = town.capacity.flatten()
        self.built = town.homes.flatten()
        self.protected = town.protected.ravel()
        self.neighbours = neighbour_sum(town.homes.astype(np.uint8)).ravel()
        # The latest verdict on each cell. Homes are always accepted. NOWHERE is the last entry.
        self._verdict = np.full(len(self.room) + 1, Verdict.ACCEPTED, np.uint8)
        self._verdict[NOWHERE] = Verdict.NO_ROOM
        self.settled: list[Choices] = []  # who was housed, pass by pass
        self.converted: list[Cells] = []  # what was built, pass by pass
        self.new_cells = 0

    def sites(self, chosen: Cells) -> Sites:
        """The sites among the cells that residents chose. Only these need approval."""
        chosen = chosen[chosen != NOWHERE]
        cell, choosers = np.unique(chosen[~self.built[chosen]], return_counts=True)
        return Sites(cell, choosers, self.room[cell], self.neighbours[cell], self.protected[cell])

    def build(self, sites: Sites, verdicts: Verdicts) -> None:
        """Make the accepted sites residential."""
        self._verdict[sites.cell] = verdicts
        new = frozen(sites.cell[verdicts == Verdict.ACCEPTED])
        self.built[new] = True
        np.add.at(self.neighbours, neighbours_of(new, self.town.homes.shape), np.uint8(1))
        self.converted.append(new)
        self.new_cells += len(new)

    def settle(self, groups: NDArray[np.uint8], chosen: Cells) -> tuple[Choices, Choices]:
        """House those whose cell is residential now. Returns all the choices, and theirs."""
        choices = Choices(groups, chosen, self._verdict[chosen])
        housed = choices.where(choices.verdict == Verdict.ACCEPTED)
        np.subtract.at(self.room, housed.cell, np.int32(1))
        self.settled.append(housed)
        return choices, housed


class Offers:
    """The cells that residents may choose from. In the paper, that is every cell with room."""

    def __init__(self, housing: Housing) -> None:
        self.housing = housing

    def cells(self) -> Cells:
        return np.flatnonzero(self.housing.room > 0)

    def any_left(self) -> bool:
        return bool(self.housing.room.any())

    def revise(self, sites: Sites, verdicts: Verdicts, choices: Choices) -> int:
        """React to a pass. Returns the number of cells withdrawn, which in the paper is none."""
        return 0


def approve(sites: Sites, settings: GrowthSettings) -> Verdicts:
    """The verdicts of the government and the developers."""
    return equations.judge(
        sites.protected,
        sites.neighbours,
        sites.choosers / sites.capacity,
        min_neighbours=settings.min_neighbours,
        min_demand_share=settings.min_demand_share,
    )


def vision_by_group(vision: tuple[int, ...], groups: int) -> NDArray[np.int64]:
    """How many cells each group sees, poorest first, interpolated from the setting `vision`."""
    places = np.linspace(0, 1, groups) if groups > 1 else np.array([0.5])
    return np.rint(np.interp(places, np.linspace(0, 1, len(vision)), vision)).astype(np.int64)


def choose(
    groups: ArrayLike,
    vision: ArrayLike,
    weights: ArrayLike,
    room: ArrayLike,
    rng: np.random.Generator,
) -> NDArray[np.int32]:
    """The cell that each resident takes, or NOWHERE (−1) once every cell is full.

    One resident after another sees a random sample of the cells that still have room, takes one
    with the probability of equation 5, and uses up one place in it.

    groups   each resident's group, in order of arrival
    vision   how many cells a member of each group sees
    weights  from `logit_weights`, a row for each group and a column for each cell
    room     how many residents each cell can take
    """
    groups, vision = np.asarray(groups, np.uint8), np.asarray(vision, np.int64)
    weights, left = np.asarray(weights, np.float32), np.asarray(room, np.int32)
    # The compiled loop checks no index.
    fits = weights.shape == (len(vision), len(left)) and groups.max(initial=0) < len(vision)
    if not fits or vision.min() < 1:
        raise InputError(
            "choose needs a vision of one or more and a row of weights for each group, "
            "and a column of weights for each cell of room."
        )
    cells = np.flatnonzero(left > 0).astype(np.int32)
    seed = rng.integers(2**64, dtype=np.uint64)
    return _kernels.choose(groups, vision, weights.take(cells, axis=1), left[cells], cells, seed)
