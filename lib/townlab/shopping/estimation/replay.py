"""Going through a log in the order of time.

Habits and signals take in a trip only after it has been offered for prediction. So the fit and the
held-out scores see nothing but the past. Openings and closures that were inferred from the whole
log are not used here, since they were inferred from the future.
"""

from collections.abc import Iterator

import numpy as np

from townlab.arrays import Floats, Ints, blocks
from townlab.shopping.data.calendar import DAY, IS_OPEN, WEEK
from townlab.shopping.data.visits import Visits
from townlab.shopping.estimation.habits import Habits
from townlab.shopping.estimation.signals import Watcher
from townlab.shopping.estimation.where import Sources


class Replay:
    """Loop over `steps`, and within each over `trips`."""

    def __init__(self, visits: Visits, shares: Floats, with_stores: bool = True) -> None:
        """`shares` are the long-run ones, by customer and store.

        Unless `with_stores`, only the times of trips are remembered.
        """
        self.visits, self.shares, self.with_stores = visits, shares, with_stores
        self.habits, self.watcher = Habits.empty(len(shares)), Watcher(shares.shape[1])
        self._untaken: Iterator[slice] = iter(())

    def steps(self, end: int) -> Iterator[int]:
        """Each recorded slot before `end` in which one can shop, before its trips are made."""
        steps, day = self.visits.steps, None
        for step in steps[(steps < end) & IS_OPEN[steps % WEEK]].tolist():
            if step // DAY != day:
                if day is not None and step // DAY > day + 1:  # a gap in the log counts as no time
                    self.habits.shift(step // DAY - day - 1)
                day = step // DAY
                self.watcher.begin_day(self.visits.listed_on[day].astype(np.float32))
            self._untaken = self._batches(step)
            yield step
            for _ in self._untaken:
                pass

    def trips(self) -> Iterator[slice]:
        """The rows of this step's trips, in batches in which no customer appears twice."""
        return self._untaken

    def sources(self, rows: Ints, step: int) -> Sources:
        """What the customers of some trips knew just before them."""
        customer = self.visits.customer[rows]
        return Sources.of(self.habits, customer, step, self.shares, self.watcher.signals)

    def handed_over(self, rows: Ints) -> Habits:
        """Some customers' habits at the cut, on a calendar on which the next day is day 0."""
        visits, habits = self.visits, self.habits.take(rows)
        habits.shift(-1 - int(visits.steps[visits.steps < visits.cut][-1]) // DAY)
        return habits

    def _batches(self, step: int) -> Iterator[slice]:
        visits = self.visits
        for start, stop in visits.rounds(step):
            for part in blocks(stop - start, self.shares.shape[1] // 4):
                rows = slice(start + part.start, min(start + part.stop, stop))
                yield rows
                customer, store = visits.customer[rows], visits.store[rows]
                if self.with_stores:
                    self.watcher.count(self.habits, customer, store, self.shares)
                    self.habits.remember_store(customer, step, store)
                if not visits.repeat[start]:
                    self.habits.remember_time(customer, step, visits.spend[rows])
