"""A second Python process, which reads and draws on another core while a command does the rest.

It writes no file, so it can be killed at any moment. It exits when its input closes, so it does not
stay behind after a command is killed, as the workers of a process pool do.
"""

import os
import pickle
import pkgutil
import subprocess
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from townlab.errors import FontWarning, InputError
from townlab.memory import rare_collections


class SecondProcess(ThreadPoolExecutor):
    """Runs jobs in order. One thread here sends each job to the process, and waits for its answer.

    After any failure but an `InputError`, every job raises `BrokenExecutor`. The caller then does
    the job itself, which also gives a fault its usual traceback.
    """

    def __init__(self, *preloaded: str) -> None:
        """Start the process, which at once imports the names in `preloaded`."""
        super().__init__(max_workers=1)
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, *preloaded],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # the same townlab
        )
        assert self.process.stdin and self.process.stdout
        self._jobs, self._answers = self.process.stdin, self.process.stdout
        # A pickler remembers what it has sent, so an argument that jobs share is sent once.
        self._pickler = pickle.Pickler(self._jobs, protocol=5)

    def submit(self, job: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return super().submit(self._call, job, args, kwargs)

    def _call(self, *call: Any) -> Any:
        try:
            self._pickler.dump(call)
            self._jobs.flush()
            answer, advice = pickle.load(self._answers)  # noqa: S301 (our own process wrote it)
        except Exception as error:
            self.process.kill()  # half a message may be in the pipe
            raise BrokenExecutor from error
        for warning in advice:
            warnings.warn(warning, stacklevel=1)
        if isinstance(answer, InputError):
            raise answer
        return answer

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        """End the process at once, even in the middle of a job."""
        self.process.kill()
        super().shutdown(wait, cancel_futures=cancel_futures)
        self.process.wait()
        self._answers.close()
        with suppress(OSError):  # part of a job may be unsent
            self._jobs.close()


def preload(*names: str) -> None:
    """Import modules, or names in them, that a later job needs."""
    for name in names:
        pkgutil.resolve_name(name)


def call(name: str, *args: Any) -> Any:
    """Call a function by its full name, so that the process that asks need not import it."""
    return pkgutil.resolve_name(name)(*args)


def _serve() -> None:
    """In the second process: do each job that arrives, until the input closes."""
    jobs = pickle.Unpickler(sys.stdin.buffer)  # noqa: S301 (only the command writes there)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not mix with the answers
    with rare_collections(), suppress(EOFError):
        preload(*sys.argv[1:])
        while True:
            # Nobody sees what this process prints, so a warning for the user goes with the answer.
            with warnings.catch_warnings(record=True) as caught:
                answer = _answer(*jobs.load())
            advice = [one.message for one in caught if one.category is FontWarning]
            pickle.dump((answer, advice), answers, protocol=5)
            answers.flush()


def _answer(job: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    try:
        return job(*args, **kwargs)
    except InputError as error:
        return error


if __name__ == "__main__":
    _serve()
