"""The time limit of one search, and a way to watch its plan improve."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from townlab.siting.equations import Ints


@dataclass(frozen=True)
class Milestone:
    """The plan that a search held at some moment."""

    seconds: float
    share_done: float  # of the search's budget
    sites: Ints


@dataclass
class Clock:
    """Searches have budgets in iterations. The clock only caps them, and notes when it did."""

    limit_s: float | None = None
    watch: Callable[[Milestone], object] | None = None
    was_hit: bool = False
    started: float = field(default_factory=time.perf_counter)

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.started

    @property
    def left_s(self) -> float:
        return math.inf if self.limit_s is None else max(self.limit_s - self.seconds, 0.0)

    def is_up(self, spare_s: float = 0.0) -> bool:
        """Whether to stop now. Ask only while work remains, since a yes is remembered."""
        up = self.left_s <= spare_s
        self.was_hit |= up
        return up

    def record(self, sites: Ints, share_done: float) -> None:
        """Show the current plan to whoever is watching."""
        if self.watch is not None:
            self.watch(Milestone(self.seconds, share_done, sites))
