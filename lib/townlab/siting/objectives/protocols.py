"""What the environment, the solvers and the scorer ask of an objective.

An objective gives a number C for any set of stores, and larger is better. The first term of the
reward is α times the change in C. Greedy, annealing, the evolutionary methods and GeoPPO need only
what is listed here. A bound or a proof also needs the objective's own integer programme.
"""

from typing import Protocol

from townlab.arrays import Floats, Ints, Mask
from townlab.siting.data.places import Places


class Tracker(Protocol):
    """Follows the objective in a batch of episodes as stores open. All amounts include α."""

    earned: Floats  # by each episode so far

    def open(self, episodes: Ints, sites: Ints) -> Floats:
        """Open one site in each of these episodes, and return what each adds: α · ΔC."""

    def gains(self, legal: Mask) -> Floats:
        """Episodes × candidates: what each would add next. Only the legal ones need be right."""

    def estimated_gains(self) -> Floats:
        """The same for a policy, which asks at every step. All 0 without `has_quick_gains`."""

    def uncovered_shares(self) -> Floats:
        """Episodes × candidates: the share of each one's first gain that the picks have left."""

    def unmet(self) -> tuple[Floats, Floats]:
        """For the first episode: some places, and how much is still to be gained at each."""


class Objective(Protocol):
    """A search may see demand in groups, and the scorer sees the demand points themselves."""

    name: str
    has_quick_gains: bool  # quick enough for a policy to observe at every step of every episode

    def track(self, episodes: int) -> Tracker:
        """A tracker for new episodes, in which the existing and required stores are open."""

    def value(self, picks: Ints) -> float:
        """For a search: α times what the picks add to the existing and required stores."""

    def reward(self, stores: Places, added_coverage: float) -> float:
        """For the scorer: α times what these new stores add to the existing ones.

        `added_coverage` is the share of demand that only they cover, which the scorer has already.
        """

    def measures(self, stores: Places) -> dict[str, float]:
        """For the scorer: what to report beside coverage, by name."""
