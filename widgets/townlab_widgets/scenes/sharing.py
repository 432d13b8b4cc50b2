"""Slow results that never change, made once for every tab."""

import threading
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any

MOST_KEPT = 6


def shared[R](make: Callable[..., R]) -> Callable[..., R]:
    """Like `lru_cache`, but a tab waits for a result that is under way and does not start again.

    Arguments given by name, such as where to report progress, must not affect the result.
    """

    @lru_cache(MOST_KEPT)
    def place_for(*key: Any) -> tuple[Any, list[R]]:
        return threading.Lock(), []

    @wraps(make)
    def get(*key: Any, **others: Any) -> R:
        lock, kept = place_for(*key)
        with lock:
            if not kept:
                kept.append(make(*key, **others))
            return kept[0]

    return get
