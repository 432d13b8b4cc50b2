"""The time limit of one search, and reports of its progress."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from townlab.arrays import Ints


@dataclass(frozen=True)
class Milestone:
    """The plan that a search held at some moment."""

    seconds: float
    share_done: float  # of the search's budget
    sites: Ints


@dataclass
class Timer:
    """Searches have budgets in iterations. The timer only caps them, and notes when it did."""

    limit_s: float | None = None
    watch: Callable[[Milestone], object] | None = None
    was_hit: bool = False
    parent: "Timer | None" = None
    started: float = field(default_factory=time.perf_counter)

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.started

    @property
    def left_s(self) -> float:
        return math.inf if self.limit_s is None else max(self.limit_s - self.seconds, 0.0)

    def is_up(self, spare_s: float = 0.0) -> bool:
        """Whether to stop now. Ask only while work remains, since True sets `was_hit`."""
        if up := self.left_s <= spare_s:
            self.note_hit()
        return up

    def note_hit(self) -> None:
        """Remember that time, and not the budget, ended some work."""
        self.was_hit = True
        if self.parent is not None:
            self.parent.note_hit()

    def for_stage(self, share: float) -> "Timer":
        """A timer for one stage, with a share of the time that is left."""
        return Timer(share * self.left_s, parent=self)

    def record(self, sites: Ints, share_done: float) -> None:
        """Pass the current picks to `watch`."""
        if self.watch is not None:
            self.watch(Milestone(self.seconds, share_done, sites))
