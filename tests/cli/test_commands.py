"""The commands as a user's script sees them: options, files, summaries and exit codes."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import rasterio

import townlab as tl
from townlab.cli import main, townlab
from townlab.cli.models import FAMILIAR

RECORD = {"format_version", "version", "settings", "seed", "crs", "generated", "imputed", "seconds"}


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, city=None):
        command, *options = line.split()
        main([command, *([str(city)] if city else []), *options, "--out", "out"])
        summary = json.loads((tmp_path / "out/summary.json").read_text())
        assert set(summary) >= RECORD
        assert list(tmp_path.glob("out/*.png"))
        assert set(FAMILIAR[command].split()) <= set(summary["contents"]["files"])
        return summary

    return run


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    city = tl.generate_city(seed=1, area_km2=20, stores=4, rivals=3, customers=100, weeks=12)
    return tl.city.write_city(city, tmp_path_factory.mktemp("town"))


@pytest.mark.slow
def test_site_finds_san_franciscos_known_optimum(run, capsys):
    summary = run("site san_francisco --points --stores 4 --radius-m 5000 --method exact")
    assert summary["covered_demand"] == 875_247
    assert summary["coverage"] == pytest.approx(875_247 / 955_113) == summary["bound"]
    sites = pd.read_csv("out/sites.csv")
    assert list(sites.columns[:5]) == ["id", "x", "y", "lon", "lat"]
    assert sites["lon"].between(-122.52, -122.38).all()
    assert "875,247" in capsys.readouterr().out


@pytest.mark.slow
def test_grow_converts_the_cells_asked_for_on_the_maps_grid(run, town):
    summary = run("grow --start 2019 --end 2024 --new-cells 50 --rounds 2", town)
    assert (summary["new_cells"], summary["unplaced"]) == (50, 0)
    assert 0 <= summary["figure_of_merit"] <= 1
    assert "land" in summary["generated"]
    with (
        rasterio.open("out/new_residential.tif") as new,
        rasterio.open(town.parent / "land_2019.tif") as land,
    ):
        assert (new.transform, new.crs, new.shape) == (land.transform, land.crs, land.shape)
        assert np.sum(new.read(1) == 1) == 50


@pytest.mark.slow
def test_shop_writes_the_trips_behind_its_summary(run, town):
    summary = run("shop --preset paper --steps 224 --customers 60 --pretrain-updates 20", town)
    trips = pd.read_parquet("out/trips.parquet")
    assert list(trips.columns) == ["customer", "store", "step", "spend", "distance_km"]
    last = trips[trips["step"] >= 112]
    assert summary["trips_per_week"] == pytest.approx(len(last) / 60 / 4)
    assert summary["mean_trip_km"] == pytest.approx(last["distance_km"].mean(), rel=1e-4)
    assert {"mean_reward", "share_of_optimal", "log_trips_per_week"} <= set(summary)


def test_check_reports_and_draws_into_a_new_folder_each_time(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for _ in range(2):
        main(["check", "san_francisco"])
    assert "955,113 people" in capsys.readouterr().out
    assert len(list(tmp_path.glob("results/*/layers.png"))) == 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("site atlantis", "There is no city 'atlantis'"),
        ("site san_francisco --stores 0", "stores = 0"),
        ("site san_francisco --stores many", "not a valid integer"),
        ("site san_francisco --stores 17", "16"),
        ("site san_francisco --out taken", "already holds 'summary.json'"),
        ("grow san_francisco", "[land]"),
        ("grow montreal --newcomers 5 --new-cells 5", "not both"),
        ("study missing.toml", "missing.toml"),
        ("new empty", "no data files"),
    ],
)
def test_a_mistake_exits_with_2_and_one_message(tmp_path, monkeypatch, capsys, line, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken/summary.json").write_text("mine")
    with pytest.raises(SystemExit, match="2"):
        main(line.split())
    assert message in capsys.readouterr().err
    assert (tmp_path / "taken/summary.json").read_text() == "mine"
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]


@pytest.mark.parametrize("mode", ["offline", "hybrid"])
def test_a_city_without_a_log_refuses_to_learn_from_one(tmp_path, capsys, mode):
    tl.city.write_city(tl.generate_city(area_km2=10, stores=3, land=False, log=False), tmp_path)
    with pytest.raises(SystemExit, match="2"):
        main(["shop", str(tmp_path), "--mode", mode])
    assert "no transactions" in capsys.readouterr().err


@pytest.mark.parametrize("command", townlab.commands)
def test_every_command_has_help(command, capsys):
    main([command, "--help"])
    assert f"Usage: townlab {command}" in capsys.readouterr().out


def test_help_loads_no_heavy_library():
    code = "import sys, townlab.cli; print(*{name.split('.')[0] for name in sys.modules})"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "click" in loaded
    assert not loaded & {"torch", "solara", "pandas", "numpy", "matplotlib", "numba"}
