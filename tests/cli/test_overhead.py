"""What keeps a command's overhead low: the libraries that it leaves out, and its second process."""

import json
import os
import pkgutil
import subprocess
import sys
import threading
import time
from concurrent.futures import BrokenExecutor

import psutil
import pytest

import townlab as tl
from townlab.cli import main
from townlab.cli.models import DRAWING
from townlab.cli.second_core import start
from townlab.results.result import Result
from townlab.second_process import SecondProcess, call

NEVER = {"hypothesis", "matplotlib.pyplot", "solara", "pymoo", "SALib"}
LEARNERS = {"torch", "sklearn", "xgboost", "scipy.stats", "mesa"}


def imported(code):
    program = f"import sys\n{code}\nprint('\\n', *sys.modules)"
    said = subprocess.check_output([sys.executable, "-c", program], text=True)
    return set(said.splitlines()[-1].split())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "unused"),
    [
        ("check san_francisco", LEARNERS | {"numba", "jinja2"}),
        ("site san_francisco --stores 2 --method greedy", LEARNERS),
        ("grow toledo --rounds 1 --new-cells 20", {"torch", "mesa"}),
        ("shop montreal --steps 4 --customers 30 --pretrain-updates 1", {"mesa"}),
        ("shop montreal --steps 4 --customers 30 --no-baselines", {"xgboost", "mesa"}),
    ],
)
def test_a_command_imports_no_library_that_it_does_not_use(tmp_path, line, unused):
    words = [*line.split(), "--out", str(tmp_path)]
    loaded = imported(f"from townlab.cli import main; main({words})")
    assert "geopandas" in loaded
    assert not loaded & (NEVER | unused)


@pytest.mark.parametrize("command", DRAWING)
def test_what_the_second_process_imports_exists(command):
    result_class, *_ = [pkgutil.resolve_name(name) for name in DRAWING[command]]
    assert issubclass(result_class, Result)


@pytest.mark.slow
def test_drawing_a_market_or_a_plan_imports_no_learner():
    names = (*DRAWING["shop"], *DRAWING["site"], *DRAWING["whatif"])
    loaded = imported(f"from townlab.second_process import preload; preload(*{names})")
    assert "matplotlib" in loaded
    assert not loaded & (NEVER | LEARNERS | {"numba"})


def test_jobs_run_in_another_process_which_outlasts_an_input_error():
    with SecondProcess() as second:
        assert second.submit(print, "not an answer", flush=True).result() is None
        with pytest.raises(tl.InputError, match="7 cells is over the limit of 5"):
            second.submit(call, "townlab.errors.check_limit", 7, 5, "cells", "").result()
        assert second.submit(os.getpid).result() != os.getpid()
        shared = [1, 2]
        assert second.submit(id, shared).result() == second.submit(id, shared).result()


@pytest.mark.parametrize("job", [(os._exit, 1), (int, "a fault"), (len, threading.Lock())])
def test_after_the_second_process_fails_jobs_are_done_in_this_one(job):
    with SecondProcess() as second:
        assert isinstance(second.submit(*job).exception(), BrokenExecutor)
        assert start(second, "os.getpid")() == os.getpid()


def test_leaving_the_block_ends_the_process_in_the_middle_of_a_job():
    with SecondProcess() as second:
        second.submit(os.getpid).result()
        jobs = [second.submit(time.sleep, 600) for _ in range(2)]
    assert second.process.poll() is not None
    assert all(job.done() for job in jobs)


def test_the_process_ends_after_its_command_is_killed():
    code = (
        "import os; from townlab.second_process import SecondProcess; second = SecondProcess();"
        "print(second.submit(os.getpid).result(), flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as command:
        second = psutil.Process(int(command.stdout.readline()))
        command.kill()
    gone, alive = psutil.wait_procs([second], timeout=5)
    assert gone or alive[0].status() == psutil.STATUS_ZOMBIE  # a container may never collect it


@pytest.mark.slow
@pytest.mark.parametrize("line", ["check toledo", "site san_francisco --stores 2 --method greedy"])
def test_two_processes_write_what_one_does(tmp_path, line):
    main([*line.split(), "--out", str(tmp_path / "one")])
    program = [sys.executable, "-m", "townlab", *line.split(), "--out", tmp_path / "two"]
    subprocess.run(program, check=True, capture_output=True)
    one, two = (
        {file.name: file.read_bytes() for file in (tmp_path / name).iterdir()}
        for name in ("one", "two")
    )
    assert one.keys() == two.keys()
    # The other files hold times.
    same = [name for name in one if name.endswith((".png", ".tif")) or name == "sites.csv"]
    assert same and [name for name in same if one[name] != two[name]] == []
    if "summary.json" in one:
        assert json.loads(one["summary.json"]).keys() == json.loads(two["summary.json"]).keys()


@pytest.mark.slow
def test_a_mistake_that_the_second_process_finds_exits_with_2(tmp_path):
    program = [sys.executable, "-m", "townlab", "site", "atlantis"]
    done = subprocess.run(program, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr.startswith("Error: There is no city 'atlantis'")
