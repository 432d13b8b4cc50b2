"""The simple rules that every cleverer method has to beat."""

from collections.abc import Callable, Iterator

import numpy as np

from townlab.arrays import Floats, Ints
from townlab.siting.clock import Clock
from townlab.siting.episodes import Episodes
from townlab.siting.objective import Objective, value_of

GREEDY_NOISE = 0.02  # the best of 0.01 to 0.1 on generated cities, so that the baseline is fair
NUMBERS_AT_ONCE = 1_000_000


def greedy(objective: Objective) -> Ints:
    """Open the site with the largest marginal gain, again and again."""
    return _follow(objective, 1, lambda episodes: episodes.gain)


def in_order_of_gain(objective: Objective, sites: Ints) -> Ints:
    """The same sites, ordered so that each adds the most to those before it."""
    allowed = np.zeros_like(objective.allowed)
    allowed[sites] = True
    return greedy(objective._replace(allowed=allowed))


def random_sites(objective: Objective, rng: np.random.Generator) -> Ints:
    """Open legal sites at random."""
    order = rng.random(len(objective.bonus))
    return _follow(objective, 1, lambda _: order)


def tightest_packing(objective: Objective) -> Ints:
    """Open the site that rules out the fewest others, for when the spacing leaves little room."""
    conflicts = objective.conflicts.matrix(len(objective.bonus))
    return _follow(objective, 1, lambda episodes: -(conflicts @ episodes.legal[0]))


def randomised_greedy(
    objective: Objective,
    samples: int,
    rng: np.random.Generator,
    noise: float = GREEDY_NOISE,
) -> Ints:
    """The best of greedy and `samples` noisy greedy plans: what sampling gives with no learning.

    A site is drawn with probability ∝ exp(gain / (noise × the largest gain)).
    """

    def noisy_gain(episodes: Episodes) -> Floats:
        gain = episodes.gain
        largest = np.abs(gain * episodes.legal).max(axis=1, keepdims=True)
        return np.asarray(gain + noise * largest * rng.gumbel(size=gain.shape))

    plans = [greedy(objective)]
    plans += [_follow(objective, count, noisy_gain) for count in batches(objective, samples)]
    return best_of(objective, plans)


def best_of(objective: Objective, plans: list[Ints]) -> Ints:
    """The best plan. A complete one beats any incomplete one, and the first wins a tie."""
    return max(plans, key=lambda sites: (len(sites), round(value_of(objective, sites), 10)))


def batches(objective: Objective, episodes: int, clock: Clock | None = None) -> Iterator[int]:
    """Sizes of batches that fit in memory and add up to `episodes`, while time lasts."""
    size = max(1, min(256, NUMBERS_AT_ONCE // (len(objective.bonus) + len(objective.weight))))
    for start in range(0, episodes, size):
        if clock is not None and clock.is_up():
            return
        yield min(size, episodes - start)


def _follow(objective: Objective, count: int, appeal: Callable[[Episodes], Floats]) -> Ints:
    episodes = Episodes(objective, count)
    while not episodes.done:
        episodes.step(np.where(episodes.legal, appeal(episodes), -np.inf).argmax(axis=1))
    return episodes.best()
