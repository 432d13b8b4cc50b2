"""Slow results that never change, made once for every tab."""

import threading
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any

MOST_KEPT = 6


def shared[R](make: Callable[..., R]) -> Callable[..., R]:
    """Like `lru_cache`, but a tab waits for a result that is under way and does not start again."""
    kept = lru_cache(MOST_KEPT)(make)
    lock_for = lru_cache(MOST_KEPT)(lambda *key: threading.Lock())

    @wraps(make)
    def get(*key: Any) -> R:
        with lock_for(*key):
            return kept(*key)

    return get
