"""When each customer was in the log: some join late, and some leave early.

The time from a first trip to a last one is too short, since it leaves out the waits on both sides,
and would make every rate too high. So the silence at each end is weighed as in the Pareto/NBD model
of customer lifetimes (Schmittlein, Morrison and Colombo 1987): either the customer was there all
along and did not shop, or they joined or left at some moment within it. The share who join, the
share who leave and the spread of trip rates are fitted to the log by expectation-maximisation.

Times are shares of the log's length, and a rate is the number of trips in that length.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import exprel, softmax

from townlab.arrays import Floats, Ints, blocks

RATES = 32  # in the grid over which customers are spread
MOST_FITTED = 2000  # customers
ROUNDS = 30
MOST_REGULAR = 5.0  # gamma shape of the gaps between trips
LEAST_GAIN = 10.0  # in log-likelihood, over a log that nobody joins or leaves


class Presence(NamedTuple):
    """By customer. Someone with no trip was never present."""

    start: Ints  # the expected first slot
    end: Ints  # and the slot after the expected last
    joined: int = 0  # the expected number of customers who joined late
    left: int = 0


class _Terms(NamedTuple):
    """The parts of the likelihood. Axes: the log's two ends, if any; customer; rate."""

    trips: Floats  # of the trips, from the first to the last
    present: Floats  # of the silence, if the customer was there throughout
    absent: Floats  # of the silence, if they joined or left within it
    waited: Floats  # and then the expected part of it for which they were there


def presence(customer: Ints, slot: Ints, customers: int, slots: int) -> Presence:
    """From trips sorted by customer and slot, in a log of `slots` without gaps."""
    counts = np.bincount(customer, minlength=customers)
    active = np.flatnonzero(counts)
    start, end = np.zeros(customers, np.int64), np.where(counts > 0, slots, 0)
    last, trips = counts.cumsum()[active] - 1, counts[active]
    silences = np.stack([slot[last - trips + 1], slots - 1 - slot[last]]) / slots
    rates, wait = np.geomspace(0.25, slots, RATES), _relative_wait(slot, last, trips)

    fitted = slice(None, None, -(-len(active) // MOST_FITTED))
    sample = _terms(trips[fitted], silences[:, fitted], rates, wait)
    weights, shares, likelihood = _fit(sample, 0.2)
    if likelihood - _fit(sample, 0.0)[2] < LEAST_GAIN:
        return Presence(start, end)

    moved, unseen = np.empty((2, *silences.shape))
    for rows in blocks(len(active), RATES):
        terms = _terms(trips[rows], silences[:, rows], rates, wait)
        by_rate = _posterior(terms, weights, shares)[1]
        moved[:, rows] = by_rate.sum(axis=2)
        unseen[:, rows] = (by_rate * (silences[:, rows, None] - terms.waited)).sum(axis=2)
    start[active], end[active] = np.round(slots * unseen[0]), np.round(slots * (1 - unseen[1]))
    return Presence(start, end, *(round(count) for count in moved.sum(axis=1)))


def _relative_wait(slot: Ints, last: Ints, trips: Ints) -> float:
    """The mean wait from a random moment to the next trip, over the mean gap: E[g²] / 2 E[g]².

    It is 1 for trips at random, 0.5 for equal gaps, and over 1 for trips that come in bursts.
    """
    gaps = np.diff(slot, append=0).astype(float)
    gaps[last] = 0
    first, enough = last - trips + 1, trips > 2
    if not enough.any():
        return 1.0
    squares, spans = np.add.reduceat(gaps**2, first)[enough], (slot[last] - slot[first])[enough]
    # Within a customer, so that differences of pace are not mistaken for bursts.
    concentration = squares / spans**2.0
    return float((trips[enough] - 2) @ concentration / (1 - concentration).sum() / 2)


def _terms(trips: Ints, silences: Floats, rates: Floats, wait: float) -> _Terms:
    span = 1 - silences.sum(axis=0)
    # Gaps are gamma-distributed, and nobody is in the log without a first trip.
    shape = 1 / np.clip(2 * wait - 1, 1 / MOST_REGULAR, 1)
    gaps = shape * ((trips[:, None] - 1) * np.log(rates) - span[:, None] * rates)
    log_trips = gaps + np.log(rates / -np.expm1(-rates / min(wait, 1)))
    hazard, silence = rates / wait, silences[..., None]
    present, absent = np.exp(-hazard * silence), silence * exprel(-hazard * silence)
    waited = (1 - 1 / exprel(hazard * silence)) / hazard
    return _Terms(softmax(log_trips, axis=1), present, absent, waited)


def _posterior(terms: _Terms, weights: Floats, shares: Floats) -> tuple[Floats, Floats, float]:
    """P(rate), P(rate, and joined or left), and the log-likelihood up to a constant."""
    absent = shares[:, None, None] * terms.absent
    ends = (1 - shares[:, None, None]) * terms.present + absent + 1e-100
    joint = weights * terms.trips * ends[0] * ends[1] + 1e-300
    total = joint.sum(axis=1, keepdims=True)
    return joint / total, joint / total * absent / ends, float(np.log(total).sum())


def _fit(terms: _Terms, first_share: float) -> tuple[Floats, Floats, float]:
    """Each rate's share of customers, the shares who join and who leave, and the log-likelihood."""
    weights, shares = np.full(RATES, 1 / RATES), np.full(2, first_share)
    for _ in range(ROUNDS):
        rate, moved, likelihood = _posterior(terms, weights, shares)
        weights, shares = rate.mean(axis=0) + 1e-6, moved.sum(axis=2).mean(axis=1)
    return weights, shares, likelihood
