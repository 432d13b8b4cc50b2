"""What the benchmarks share: real cities, a timer, peak memory and a printed table."""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd


def field_data() -> Path:
    """The folder of real cities."""
    if "TOWNLAB_FIELD_DATA" not in os.environ:
        print("Skipped: set TOWNLAB_FIELD_DATA to the folder of real cities.")
        sys.exit(0)
    return Path(os.environ["TOWNLAB_FIELD_DATA"])


def timed[T](job: Callable[[], T]) -> tuple[T, float]:
    """The job's answer and its wall-clock seconds."""
    start = time.perf_counter()
    return job(), time.perf_counter() - start


def peak_gb(children: bool = False) -> float:
    """The most memory that this process has held, or any that it started and that has ended."""
    who = resource.RUSAGE_CHILDREN if children else resource.RUSAGE_SELF
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(who).ru_maxrss * unit / 1e9


def show(title: str, rows: Sequence[Mapping[str, Any]]) -> None:
    """Print a table of measurements."""
    table = pd.DataFrame(rows).to_string(index=False, float_format=lambda value: f"{value:.5g}")
    print(f"\n{title}\n{table}", flush=True)


def main(*cases: Callable[[], None]) -> None:
    """Run the cases named on the command line, or each in a process of its own."""
    by_name = {case.__name__: case for case in cases}
    if not sys.argv[1:]:
        # Apart, so that one case's peak memory is not charged to the next.
        failed = [name for name in by_name if subprocess.call([sys.executable, sys.argv[0], name])]
        sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
    for name in sys.argv[1:]:
        if name not in by_name:
            sys.exit(f"There is no case {name!r}. Choose from {', '.join(by_name)}.")
        by_name[name]()
