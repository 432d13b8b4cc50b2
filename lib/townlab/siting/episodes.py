"""Many plans built side by side, one store a step. Every method that builds a plan uses this."""

import numpy as np
from numba import njit

from townlab.arrays import Floats, Ints, Mask
from townlab.siting.objective import Objective, linked

UNPLACED = -1
WASTED_STEP = -1.0  # a learner's reward for an illegal pick, or for having no legal pick left


class Episodes:
    """A batch of episodes, a row each.

    covered     episodes × demand points: covered by a pick of this episode
    uncovered   episodes × sites: the coverage reward that a store there would still earn
    bonus       episodes × sites: the rest of its reward
    legal       episodes × sites: the action mask (equations 9, 10 and 15)
    sites       episodes × steps: the picks, with UNPLACED for a wasted step
    """

    def __init__(self, objective: Objective, count: int) -> None:
        self.objective = objective
        self.whole = _reachable(objective)  # `uncovered` before any pick
        self.covered = np.zeros((count, len(objective.weight)), dtype=bool)
        self.uncovered = np.tile(self.whole, (count, 1))
        self.bonus = np.tile(objective.bonus, (count, 1))
        self.legal = np.tile(objective.allowed, (count, 1))
        self.sites = np.full((count, objective.picks), UNPLACED)
        self.coverage_reward = np.zeros(count)
        self.value = np.zeros(count)
        self.steps = 0

    @property
    def done(self) -> bool:
        return self.steps == self.objective.picks

    @property
    def gain(self) -> Floats:
        """Episodes × sites: the reward for picking that site next. Equation 11."""
        return self.uncovered + self.bonus

    @property
    def placed(self) -> Ints:
        """How many stores each episode has opened."""
        return np.asarray((self.sites != UNPLACED).sum(axis=1))

    def step(self, actions: Ints) -> Floats:
        """Open a store in each episode and return the rewards. An illegal pick wastes the step."""
        state = self.covered, self.uncovered, self.bonus, self.legal
        opened, coverage, bonus = _open(self.objective, np.array(actions, np.int64), *state)
        self.sites[:, self.steps] = opened
        self.coverage_reward += coverage
        self.value += coverage + bonus
        self.steps += 1
        return coverage + bonus

    def best(self) -> Ints:
        """The picks of the best episode. A complete plan beats any incomplete one."""
        sites = self.sites[np.lexsort((-self.value, -self.placed))[0]]
        return np.asarray(sites[sites != UNPLACED])


@njit(cache=True, nogil=True)
def _reachable(objective: Objective) -> Floats:
    total = np.zeros(len(objective.bonus))
    for site in range(len(total)):
        for point in linked(objective.covers, site):
            total[site] += objective.weight[point]
    return total


@njit(cache=True, nogil=True)
def _open(
    objective: Objective,
    sites: Ints,
    covered: Mask,
    uncovered: Floats,
    bonus: Floats,
    legal: Mask,
) -> tuple[Ints, Floats, Floats]:
    coverage_reward, bonus_reward = np.zeros(len(sites)), np.zeros(len(sites))
    for row, site in enumerate(sites):
        if site < 0 or site >= legal.shape[1] or not legal[row, site]:
            sites[row] = UNPLACED
            continue
        bonus_reward[row] = bonus[row, site]
        # Only the sites that share a newly covered point lose anything.
        for point in linked(objective.covers, site):
            if not covered[row, point]:
                covered[row, point] = True
                weight = objective.weight[point]
                coverage_reward[row] += weight
                for other in linked(objective.covered_by, point):
                    uncovered[row, other] -= weight
        for k in range(objective.partners.starts[site], objective.partners.starts[site + 1]):
            bonus[row, objective.partners.items[k]] += objective.pair_reward[k]
        for other in linked(objective.conflicts, site):
            legal[row, other] = False
        legal[row, site] = False
    return sites, coverage_reward, bonus_reward
