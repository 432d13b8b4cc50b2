"""Real processes: local workers, a killed study, and a Dask cluster on loopback."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import psutil
import pytest

import townlab as tl

pytestmark = pytest.mark.slow

STUDY = """
city = "town"
model = "shop"
seeds = 6
settings = { steps = 300, customers = 100, pretrain_updates = 50, baselines = false }
vary = { mode = ["hybrid", "online"] }
"""


@pytest.fixture(scope="module")
def file(town, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    tl.city.write_city(town, folder / "town")
    (folder / "study.toml").write_text(STUDY)
    return folder / "study.toml"


def measured(runs):
    return runs.drop(columns="seconds")


@pytest.fixture(scope="module")
def serial(file):
    return measured(tl.studies.run_file(file, workers=1).tables["runs"])


def wait_for(condition):
    for _ in range(12_000):
        if found := condition():
            return found
        time.sleep(0.01)
    raise TimeoutError


def stored(out):
    return len(list(out.glob("runs/*.json")))


def command(file, out, *options):
    return [sys.executable, "-m", "townlab", "study", file, "--out", out, *options]


def test_a_killed_study_resumes_in_local_processes(file, serial, tmp_path):
    with subprocess.Popen(command(file, tmp_path, "--workers", "2"), start_new_session=True) as one:
        wait_for(lambda: stored(tmp_path) >= 2)
        os.killpg(one.pid, signal.SIGKILL)
    kept = stored(tmp_path)
    assert kept < 12
    subprocess.run(command(file, tmp_path, "--workers", "2"), check=True)
    assert json.loads((tmp_path / "summary.json").read_text())["reused"] == kept
    pd.testing.assert_frame_equal(measured(pd.read_parquet(tmp_path / "runs.parquet")), serial)


def test_a_local_worker_that_dies_costs_one_run(file, tmp_path):
    with subprocess.Popen(command(file, tmp_path, "--workers", "2")) as study:
        wait_for(lambda: stored(tmp_path) >= 1)
        max(psutil.Process(study.pid).children(), key=lambda one: one.memory_info().rss).kill()
    assert study.returncode == 1
    assert stored(tmp_path) == 11
    assert "died" in (tmp_path / "failures.csv").read_text()


@pytest.fixture
def cluster(tmp_path):
    """A scheduler and two workers, each in an empty folder of its own."""
    started = []

    def start(*arguments):
        folder = tmp_path / f"process{len(started)}"
        folder.mkdir()
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        line = [sys.executable, "-m", "dask", *arguments, *local]
        started.append(subprocess.Popen(line, cwd=folder, stderr=subprocess.DEVNULL))

    try:
        card = tmp_path / "scheduler.json"
        start("scheduler", "--port", "0", "--scheduler-file", card)
        wait_for(lambda: card.exists() and card.read_text().endswith("}"))
        address = json.loads(card.read_text())["address"]
        for _ in range(2):
            start("worker", address, "--nthreads", "1", "--no-nanny")
        yield address, started
    finally:
        for process in started:
            process.kill()
            process.wait()


def test_dask_equals_a_serial_run_though_a_worker_is_killed_and_names_a_lost_scheduler(
    file, serial, cluster, tmp_path
):
    from distributed import Client

    address, (scheduler, *workers) = cluster
    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)
    out = tmp_path / "out"
    with ThreadPoolExecutor(1) as background:
        study = background.submit(tl.studies.run_file, file, scheduler=address, out=out)
        wait_for(lambda: stored(out) >= 2 or study.done())
        workers[0].kill()
        assert stored(out) < 12
        pd.testing.assert_frame_equal(measured(study.result().tables["runs"]), serial)

        longer = background.submit(tl.studies.run_file, file, scheduler=address, out=out, seeds=50)
        wait_for(lambda: stored(out) > 12 or longer.done())
        scheduler.kill()
        with pytest.raises(ConnectionError, match="has gone"):
            longer.result()
