"""How a command shares its reading and drawing with a second process."""

import os
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor
from contextlib import suppress
from typing import Any

import click

from townlab.second_process import SecondProcess, call, preload

PROGRAM = "program"  # click's context object, when the command is a program of its own


def second_process(first_job: str) -> Executor | None:
    """A process that ends with the command. None with one core, or when called from Python."""
    context = click.get_current_context()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    if context.obj == PROGRAM and (cores or 1) > 1:
        with suppress(OSError):  # the system allows no more processes
            second = context.with_resource(SecondProcess(first_job))
            # Unpickling a city needs these imports, and two threads must not make them at once.
            preload("townlab.City")
            return second
    return None


def start(second: Executor | None, job: str, *args: Any) -> Callable[[], Any]:
    """Start the function named `job`, and give a function that waits for its answer.

    If there is no second process, or it fails, that function does the job in this process.
    """
    future = None if second is None else second.submit(call, job, *args)

    def answer() -> Any:
        with suppress(BrokenExecutor):
            if future is not None:
                return future.result()
        return call(job, *args)

    return answer
