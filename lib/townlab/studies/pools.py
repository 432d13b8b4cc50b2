"""Three places to run jobs: here, in local processes, or on a Dask cluster."""

import signal
import threading
import warnings
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, wait
from pickle import PicklingError
from typing import Any

from tqdm import tqdm

from townlab.errors import InputError, some
from townlab.studies.worker import Job, Outcome, Worker

type Outcomes = Generator[Outcome]

# One thread to a worker: more would only compete for the same cores.
ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
ROOM = {"LOKY_MAX_MEMORY_LEAK_SIZE": "2e9"}  # bytes that a worker may grow before it is replaced
IDLE_S = 20  # after this, a worker whose study was killed gives up
DIED = "The worker's process died, perhaps for lack of memory."

_worker: Worker  # in a local process, the one that `_start` was given


def in_this_process(worker: Worker, jobs: Sequence[Job]) -> Outcomes:
    from threadpoolctl import threadpool_limits

    for job in jobs:
        with threadpool_limits(1):
            outcome = worker(job)
        yield outcome


def _start(worker: Worker) -> None:
    global _worker
    _worker = worker
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the study to handle
    tqdm.set_lock(threading.RLock())  # its own is a system semaphore, which a killed worker leaks


def _work(job: Job) -> Outcome:
    return _worker(job)


def in_processes(worker: Worker, jobs: Sequence[Job], count: int) -> Outcomes:
    """Each process is a pool of its own, so one that dies takes only its own job with it."""
    from loky import BrokenProcessPool, ProcessPoolExecutor

    def new_pool() -> Any:
        start = {"initializer": _start, "initargs": (worker,)}
        return ProcessPoolExecutor(1, timeout=IDLE_S, env=ONE_THREAD | ROOM, **start)

    waiting = list(reversed(jobs))
    pools = [new_pool() for _ in range(count)]
    busy: dict[Any, tuple[int, Job]] = {}
    try:
        while waiting or busy:
            for slot in set(range(count)) - {slot for slot, _ in busy.values()}:
                if waiting:
                    job = waiting.pop()
                    busy[pools[slot].submit(_work, job)] = slot, job
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                slot, job = busy.pop(future)
                try:
                    yield future.result()
                except PicklingError:
                    raise InputError(
                        f"{some(job.settings.hooks.values())} uses something that cannot be sent "
                        "to another process, such as an open file. Use workers=1."
                    ) from None
                except BrokenProcessPool:
                    pools[slot] = new_pool()
                    yield Outcome(job, error=DIED)
    finally:
        for pool in pools:
            pool.shutdown(kill_workers=True)


def on_dask(worker: Worker, jobs: Sequence[Job], address: str) -> Outcomes:
    """The scheduler gives a lost worker's jobs, and the city, to another."""
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError:
        raise InputError(
            "A scheduler needs the dask extra. In the townlab folder: pip install '.[dask]'"
        ) from None
    cluster: Any = Client
    try:
        client = cluster(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Start one with: dask scheduler"
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=60)
        except TimeoutError:
            raise InputError(
                f"{address} has no workers. Start one: dask worker {address}"
            ) from None
        # Scattered data would be lost with its worker, where a task can be run again.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            remote = client.submit(Worker, worker.city, worker.code, pure=False)
        futures = {client.submit(Worker.__call__, remote, job, pure=False): job for job in jobs}
        finished: Any = as_completed
        for future in finished(futures, loop=client.loop):
            try:
                yield future.result()
            except KilledWorker:
                yield Outcome(futures[future], error=DIED)
            except CancelledError:
                raise ConnectionError(
                    f"The scheduler at {address} has gone. Run the study again to go on"
                ) from None
            except Exception as error:  # a worker reports a run's own faults, so this is Dask's
                raise InputError(
                    f"The cluster cannot run townlab ({error}). Install the same version for the "
                    "scheduler and for every worker."
                ) from None
