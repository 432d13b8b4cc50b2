"""Independent pieces of one job, side by side. The number of threads never changes an answer."""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor


def in_threads[T, R](work: Callable[[T], R], pieces: Iterable[T]) -> Generator[R]:
    """`map`, for work that lets go of Python's lock. NUMBA_NUM_THREADS caps the threads."""
    import numba  # slow to import, and a process that only draws never gets here

    pool = ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
    try:
        yield from pool.map(work, pieces)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C need not wait for the rest
