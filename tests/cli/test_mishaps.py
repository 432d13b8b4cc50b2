"""Ctrl-C and a full disk: one plain message, and the earlier result as it was."""

import errno
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import townlab as tl
from townlab.cli import main

QUICK = {
    "site": "--stores 2 --method greedy",
    "grow": "--rounds 1",
    "shop": "--steps 30 --pretrain-updates 2 --no-baselines",
    "whatif": "--years 0 --stores 1 --training-steps 2 --replicates 2 --customers 30 --weeks 1",
}


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    city = tl.generate_city(5, area_km2=20, land_cell_m=200, stores=3, customers=60, weeks=8)
    return str(tl.city.write_city(city, tmp_path_factory.mktemp("town")))


@pytest.fixture
def earlier(tmp_path):
    """Checks, after the test, that an earlier result is untouched."""
    (tmp_path / "summary.json").write_text("earlier")
    yield str(tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "summary.json": "earlier"
    }


@pytest.mark.slow
@pytest.mark.parametrize("command", QUICK)
def test_a_disk_that_fills_at_the_last_file(command, town, earlier, monkeypatch, capsys):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_text", full)
    with pytest.raises(SystemExit, match=r"^1$"):
        main([command, town, *QUICK[command].split(), "--out", earlier, "--overwrite"])
    assert "Error: The disk is full" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_in_a_search_that_would_take_hours(earlier):
    options = ["--method", "ga", "--episodes", "10000000", "--out", earlier, "--overwrite"]
    with subprocess.Popen(
        [sys.executable, "-m", "townlab", "site", "montreal", *options],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert b"Siting" in process.stderr.read(20)
        process.send_signal(signal.SIGINT)
        said = process.stderr.read().decode()
    assert process.returncode == 130
    assert "Interrupted" in said and "Traceback" not in said


def test_a_folder_that_cannot_be_made_is_refused_before_the_run(town, tmp_path, capsys):
    (tmp_path / "file").touch()
    with pytest.raises(SystemExit, match=r"^2$"):
        main(["shop", town, "--out", str(tmp_path / "file" / "out")])
    assert "No folder can be written" in capsys.readouterr().err
