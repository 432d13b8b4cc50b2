"""The problem as a Markov decision process (section 3.6): open one store at each step.

State    maps of the city, and of the stores opened so far: `StateMaps`
Action   the row number of a candidate
Mask     a candidate that is not picked yet, within the spacing and budget: `Environment.legal`
Reward   equation 11: `Environment.step`

GeoPPO and greedy play in `Environment`. `SitingEnv` offers one episode of it to Gymnasium.
"""

import numpy as np
from numpy.typing import NDArray

from townlab.arrays import Floats, Ints, Mask
from townlab.errors import InputError, check_limit
from townlab.siting import equations
from townlab.siting.data.places import entries
from townlab.siting.problem import Problem

type Images = NDArray[np.float32]

UNPLACED = -1  # in place of a site, for a step that opened no store
ILLEGAL_REWARD = -1.0
CHANNELS = ("population", "existing", "roads", "amenities", "selected")  # equation 12
MAX_CELLS = 250_000


class Environment:
    """A batch of episodes, played side by side. Each array has a row for each episode.

    legal     episodes × candidates: the action mask
    sites     episodes × steps: the picks so far
    returns   the summed reward of each episode's stores
    tracker   what each episode has covered, and what each candidate would add to that

    `among` restricts the candidates, and `picks` replaces the problem's number of steps.
    """

    def __init__(
        self,
        problem: Problem,
        episodes: int = 1,
        *,
        among: Mask | None = None,
        picks: int | None = None,
    ) -> None:
        self.problem, self.steps = problem, 0
        self.sites = np.full((episodes, problem.picks if picks is None else picks), UNPLACED)
        self.legal = np.tile(problem.allowed if among is None else among, (episodes, 1))
        self.returns, self.spent = np.zeros(episodes), np.zeros(episodes)
        self.tracker = problem.objective.track(episodes)
        self._demand = problem.site_rewards["demand"]
        self._competition = problem.site_rewards["competition"]
        self._spacing = np.tile(problem.site_rewards["spacing"], (episodes, 1))
        self._other_terms = equations.reward(0, self._demand, self._competition, self._spacing)

    @property
    def steps_left(self) -> int:
        return int(self.sites.shape[1] - self.steps)

    @property
    def done(self) -> bool:
        return self.steps_left == 0

    def step(self, actions: Ints) -> Floats:
        """Open a store in each episode, and return the rewards.

        An illegal action opens nothing and costs 1. It happens only without the mask, or when
        the minimum spacing leaves no legal action. A step after the budget is used up costs 0.
        """
        rows = np.flatnonzero((actions >= 0) & (actions < self.legal.shape[1]))
        rows = rows[self.legal[rows, actions[rows]]]  # the episodes whose action is legal
        sites = actions[rows]

        rewards = np.full(len(actions), ILLEGAL_REWARD)
        if self.problem.budget is not None:
            rewards *= self.legal.any(axis=1)
        rewards[rows] = equations.reward(
            coverage_term=self.tracker.open(rows, sites),
            demand_term=self._demand[sites],
            competition_term=self._competition[sites],
            spacing_term=self._spacing[rows, sites],
        )
        self.returns[rows] += rewards[rows]

        self.sites[rows, self.steps] = sites
        self.steps += 1
        self.legal[rows, sites] = False
        self._apply_spacing(rows, sites)
        if (budget := self.problem.budget) is not None:
            self.spent[rows] += budget.costs[sites]
            self.legal &= budget.costs <= budget.left - self.spent[:, None]
        return rewards

    def gains(self) -> Floats:
        """Episodes × candidates: the marginal gain, which is the reward of that pick."""
        return self.tracker.gains(self.legal) + self._other_terms

    def observed_gains(self) -> Floats:
        """The gains that a policy sees. They are 0 if the objective is too slow to give them.

        The gain of a site that costs more than one step's share of the budget is scaled down.
        """
        if not self.problem.objective.has_quick_gains:
            return np.zeros(self.legal.shape)
        gains = self.tracker.estimated_gains() + self._other_terms
        if (budget := self.problem.budget) is not None:
            share = (budget.left - self.spent[:, None]) / max(self.steps_left, 1) + 1e-12
            gains /= np.maximum(budget.costs / share, 1)
        return gains

    def best_picks(self) -> Ints:
        """The picks of the episode with the highest return, among those with the most stores."""
        stores = (self.sites != UNPLACED).sum(axis=1) * (self.problem.budget is None)
        sites = self.sites[np.lexsort((-self.returns, -stores))[0]]
        return np.asarray(sites[sites != UNPLACED])

    def _apply_spacing(self, rows: Ints, sites: Ints) -> None:
        """A new store masks the sites within the minimum spacing, and changes spacing rewards."""
        if self.problem.settings.min_spacing_m:
            which, others, _ = entries(self.problem.conflicts, sites)
            self.legal[rows[which], others] = False
        if self.problem.settings.rewards_spacing:
            which, others, rewards = entries(self.problem.pair_rewards, sites)
            self._spacing[rows[which], others] += rewards
            self._other_terms[rows[which], others] += rewards


class StateMaps:
    """The state S of equation 12: five north-up images on one grid, each from 0 to 1.

    fixed          the first four `CHANNELS`, which no pick changes
    selected()     the fifth
    action_cells   the cell of each action: the candidates first, and then each cell where no store
                   may open, which only a policy without the mask can pick
    """

    def __init__(self, problem: Problem) -> None:
        if problem.settings.close:
            raise InputError("A learner only opens stores. For close, use the method auto.")
        self.grid = grid = problem.state_grid
        check_limit(grid.size, MAX_CELLS, "cells for a learner", "Raise cell_m, or use auto.")
        self.site_cells = grid.cell_of(problem.candidates.xy)
        everywhere = np.arange(grid.size if problem.on_grid else 0)
        self.action_cells = np.r_[self.site_cells, np.setdiff1d(everywhere, self.site_cells)]

        seen = problem.paper_grid or problem
        people = np.bincount(grid.cell_of(seen.demand_xy), seen.people, grid.size)
        population = equations.normalise(people.astype(float))
        existing = np.isin(np.arange(grid.size), grid.cell_of(problem.store_xy))
        roads: Floats = np.zeros(grid.size)
        amenities: Floats = np.zeros(grid.size)
        if (layers := problem.layers) is not None:
            roads = layers.values_at(layers.road, grid.centres())
            amenities = layers.values_at(layers.amenity, grid.centres())
        fixed = np.array([population, existing, roads, amenities], dtype=np.float32)
        self.fixed = fixed.reshape(-1, *grid.shape)

    def selected(self, environment: Environment) -> Images:
        """Episodes × rows × columns: 1 where a new store stands."""
        sites = environment.sites
        images = np.zeros((len(sites), self.grid.size), dtype=np.float32)
        row, step = np.nonzero(sites != UNPLACED)
        images[row, self.site_cells[sites[row, step]]] = 1
        images[:, self.site_cells[environment.problem.required]] = 1
        return images.reshape(-1, *self.grid.shape)
