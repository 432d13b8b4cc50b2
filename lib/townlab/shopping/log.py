"""A purchase log on the model's calendar, and the offline transitions hidden in it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from townlab.arrays import Floats, Ints
from townlab.errors import InputError
from townlab.shopping.clock import IS_EVENING, IS_OPEN, IS_WEEKEND, WEEK, steps_of


@dataclass(frozen=True, eq=False)
class TripLog:
    """At most one trip for each customer and step, sorted by both, from `start` up to `end`."""

    customer: Ints  # row numbers
    step: Ints
    store: Ints
    spend: Floats
    start: int
    end: int

    @classmethod
    def read(cls, transactions: pd.DataFrame, market_row: Ints) -> tuple[Self, list[str]]:
        """The log, and notes on what was moved, merged or left out.

        `market_row` gives each of the city's stores its row in the market, or −1.
        """
        store = market_row.astype(np.int32)[transactions["store"].cat.codes.to_numpy()]
        inside = store >= 0
        if not inside.any():
            raise InputError(
                "The transactions hold no trip to our own stores. "
                "Check `own` under [stores], or let rivals take part (--rivals)."
            )
        kept: Any = slice(None) if inside.all() else inside
        customer = transactions["customer"].cat.codes.to_numpy()[kept].astype(np.int32)
        step, at_night = steps_of(transactions["time"].to_numpy()[kept])
        new_slot = np.append(True, (np.diff(customer) != 0) | (np.diff(step) != 0))
        first = np.flatnonzero(new_slot)
        spend = np.add.reduceat(transactions["spend"].to_numpy(np.float32)[kept], first)
        counts = {
            "trips to rival stores were left out": len(inside) - len(step),
            "trips at night count towards the nearer evening or morning": at_night,
            "trips were added to the customer's first in the same slot": len(step) - len(first),
        }
        span = int(step.min()), int(step.max()) + 1
        log = cls(customer[first], step[first], store[kept][first], spend, *span)
        return log, [f"In the log, {count:,} {what}." for what, count in counts.items() if count]

    def __len__(self) -> int:
        return len(self.step)

    @property
    def weeks(self) -> float:
        """The length of the log, counting only slots in which one can shop."""
        return len(self._decisions) / int(IS_OPEN.sum())

    def split(self, holdout_share: float) -> tuple[Self, Self | None]:
        """The training weeks, and the whole weeks at the end that are held out, if any."""
        cut = self.end - int(holdout_share * (self.end + 1 - self.start) / WEEK) * WEEK
        if not self.start < cut < self.end:
            return self, None
        early = self.step < cut
        return replace(self._rows(early), end=cut), replace(self._rows(~early), start=cut)

    def of(self, customers: Ints, everyone: int) -> Self:
        """The trips of some customers, given in rising order, who are numbered anew."""
        if len(customers) == everyone:
            return self
        new_row = np.full(everyone, -1, dtype=np.int32)
        new_row[customers] = np.arange(len(customers))
        part = self._rows(new_row[self.customer] >= 0)
        return replace(part, customer=new_row[part.customer])

    def counts(self, customers: int) -> tuple[Ints, Ints, Ints]:
        """Each customer's trips: in all, at the weekend and in the evening."""
        slot = (self.step % WEEK).astype(np.uint8)
        return (
            np.bincount(self.customer, minlength=customers),
            np.bincount(self.customer[IS_WEEKEND[slot]], minlength=customers),
            np.bincount(self.customer[IS_EVENING[slot]], minlength=customers),
        )

    def decisions(self, customer: Ints, step: Ints, usual_gap: Floats) -> tuple[Ints, Ints]:
        """The store that each customer went to at that step (or −1), and slots since the last trip.

        A log holds only purchases. Every other slot was a decision to stay at home, and is found
        here by search, so the table of all customers and slots is never built. Before a
        customer's first trip, the one before is put half a usual gap before the log began.
        """
        wanted = customer.astype(np.int64) * self.end + step
        after = np.searchsorted(self._keys, wanted)
        here, before = np.minimum(after, len(self) - 1), after - 1
        store = np.where(self._keys[here] == wanted, self.store[here], -1)
        known = (before >= 0) & (self.customer[before] == customer)
        assumed = self.start - np.ceil(usual_gap[customer] / 2).astype(np.int64)
        return store, step - np.where(known, self.step[before], assumed)

    def random_steps(self, count: int, rng: np.random.Generator) -> Ints:
        """Steps of the log in which one can shop."""
        return self._decisions[rng.integers(len(self._decisions), size=count)]

    @cached_property
    def _keys(self) -> NDArray[np.int64]:
        return self.customer.astype(np.int64) * self.end + self.step

    @cached_property
    def _decisions(self) -> Ints:
        steps = np.arange(self.start, self.end)
        return np.asarray(steps[IS_OPEN[steps % WEEK]])

    def _rows(self, rows: NDArray[np.bool_]) -> Self:
        columns = ("customer", "step", "store", "spend")
        return replace(self, **{name: getattr(self, name)[rows] for name in columns})
