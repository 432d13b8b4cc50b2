"""How the kernels are compiled."""

import warnings
from collections.abc import Callable
from functools import cache
from typing import Any, cast

from numba import njit


def kernel[F: Callable[..., Any]](**options: Any) -> Callable[[F], F]:
    """numba's `njit`. The code releases the GIL, and is cached on disk where that is possible."""

    def compiled(function: F) -> F:
        try:
            return cast(F, njit(cache=True, nogil=True, **options)(function))
        except RuntimeError:  # neither the install nor the home folder can be written
            _warn_once()
            return cast(F, njit(nogil=True, **options)(function))

    return compiled


@cache
def _warn_once() -> None:
    warnings.warn(
        "numba has no folder to write in, so every run compiles townlab's kernels again. "
        "To avoid that wait, set NUMBA_CACHE_DIR to a folder of your own.",
        stacklevel=1,
    )
