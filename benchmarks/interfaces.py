"""Start-up, and what each command adds to its model: imports, reading, drawing and saving."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from common import main, show, timed

import townlab as tl


def python(*arguments):
    line = [sys.executable, *arguments]
    return timed(lambda: subprocess.run(line, check=True, capture_output=True))[1]


def start_up():
    calls = {"import townlab": ["-c", "import townlab"], "--help": ["-m", "townlab", "--help"]}
    rows = [
        {"call": name, "seconds": min(python(*calls[name]) for _ in range(3))} for name in calls
    ]
    show("Start-up, best of three (target: 0.5 s)", rows)


def commands():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, area_km2, stores in [("small", 50, 6), ("large", 1500, 120)]:
            city = tl.generate_city(901, area_km2=area_km2, stores=stores, customers=40 * stores)
            toml = tl.city.write_city(city, Path(folder, name))
            for command in ("check", "site", "grow", "shop"):
                out = Path(folder, f"{name}-{command}")
                row = {"km2": area_km2, "command": command}
                row["whole_s"] = python("-m", "townlab", command, toml, "--out", out)
                if command != "check":
                    row["model_s"] = json.loads((out / "summary.json").read_text())["seconds"]
                rows.append(row)
    show("Each command with its defaults, on generated cities", rows)


if __name__ == "__main__":
    main(start_up, commands)
