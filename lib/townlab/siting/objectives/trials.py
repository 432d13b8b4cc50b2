"""A tracker for an objective that can only be asked for the value of a whole plan."""

from collections.abc import Callable

import numpy as np

from townlab.arrays import Floats, Ints, Mask
from townlab.siting.objectives.protocols import Tracker


class TrialTracker:
    """See `Tracker`. `shown` follows a simpler objective, which is what the state shows.

    With `estimates`, that objective's gains stand in for the real ones where a policy needs them.
    """

    def __init__(self, value: Callable[[Ints], float], shown: Tracker, *, estimates: bool) -> None:
        self._value, self._shown, self._estimates = value, shown, estimates
        self.earned: Floats = np.zeros(len(shown.earned))
        self._picks: list[list[int]] = [[] for _ in self.earned]

    def open(self, episodes: Ints, sites: Ints) -> Floats:
        self._shown.open(episodes, sites)
        before = self.earned[episodes]
        for episode, site in zip(episodes, sites, strict=True):
            self._picks[episode].append(site)
            self.earned[episode] = self._value(np.array(self._picks[episode]))
        return self.earned[episodes] - before

    def gains(self, legal: Mask) -> Floats:
        gains = np.zeros(legal.shape)
        for episode, site in zip(*np.nonzero(legal), strict=True):
            value = self._value(np.array([*self._picks[episode], site]))
            gains[episode, site] = value - self.earned[episode]
        return gains

    def estimated_gains(self) -> Floats:
        return self._shown.estimated_gains() * self._estimates

    def uncovered_shares(self) -> Floats:
        return self._shown.uncovered_shares()

    def unmet(self) -> tuple[Floats, Floats]:
        return self._shown.unmet()
