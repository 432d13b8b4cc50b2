"""What users wait for: start-up, each command, the calls around a model, and each chapter."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from common import main, show, timed

import townlab as tl

# Settings that shorten each model, and leave its figures and files as they are.
SHORT = {
    "check": "",
    "site": "",
    "grow": "--rounds 2",
    "shop": "--steps 56 --pretrain-updates 20",
    "whatif": "--draws 40",
}


def python(*arguments):
    line = [sys.executable, *arguments]
    return timed(lambda: subprocess.run(line, check=True, capture_output=True))[1]


def start_up():
    calls = {"import townlab": ["-c", "import townlab"], "--help": ["-m", "townlab", "--help"]}
    rows = [
        {"call": name, "seconds": min(python(*calls[name]) for _ in range(3))} for name in calls
    ]
    show("Start-up, best of three (target: 0.5 s)", rows)


def cities():
    for name, area_km2, stores in [("small", 50, 6), ("large", 1500, 120)]:
        size = {"area_km2": area_km2, "stores": stores, "customers": 40 * stores}
        yield name, tl.generate_city(901, **size)


def time_command(command, toml, *options):
    """The overhead is all but the model: starting, imports, reading, drawing, saving and exit."""
    with tempfile.TemporaryDirectory() as out:
        whole_s = python("-m", "townlab", command, toml, *options, "--out", out)
        summary = Path(out, "summary.json")
        model_s = 0.0 if command == "check" else json.loads(summary.read_text())["seconds"]
    seconds = {"whole_s": whole_s, "model_s": model_s, "overhead_s": whole_s - model_s}
    return {"command": command, **seconds}


def commands():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, city in cities():
            toml = tl.city.write_city(city, Path(folder, name))
            for command in SHORT:
                rows.append({"city": name, **time_command(command, toml)})
    show("Each command with its defaults, on generated cities", rows)


def overhead():
    """To compare with other code, name its lib/ in PYTHONPATH."""
    name, city = next(cities())
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        toml = tl.city.write_city(city, Path(folder, name))
        for command, options in SHORT.items():
            runs = [time_command(command, toml, *options.split()) for _ in range(3)]
            rows.append(min(runs, key=lambda run: run["overhead_s"]))
    show(f"Short runs on the {name} city, best of three, of {Path(tl.__file__).parent}", rows)


def time_calls(city, folder):
    toml, write_s = timed(lambda: tl.city.write_city(city, folder / "city"))
    problem = tl.siting.make_problem(city, greenfield=True)
    growth = tl.growth.run(city, rounds=2)
    jobs = {
        "load_city": lambda: tl.load_city(toml),
        "fit_huff": lambda: tl.shopping.fit_huff(city),
        "growth.fit": lambda: tl.growth.fit(city),
        "coverage_curve": lambda: tl.siting.coverage_curve(problem),
        "plot": lambda: tl.figures.png(growth.plot()),
        "save": lambda: growth.save(folder / "result"),
        "load": lambda: type(growth).load(folder / "result"),
    }
    return {"write_city": write_s} | {name: timed(job)[1] for name, job in jobs.items()}


def calls():
    """In Python. The small city goes twice, so that no figure holds an import."""
    rows, (small, large) = [], cities()
    for name, city in (small, small, large):
        with tempfile.TemporaryDirectory() as folder:
            rows.append({"city": name, **time_calls(city, Path(folder))})
    show("Seconds for each call; plot, save and load are of a growth result", rows[1:])


def chapters():
    with tempfile.TemporaryDirectory() as folder:
        rows = [
            {"chapter": path.stem, "seconds": timed(lambda p=path: tl.course.execute(p))[1]}
            for path in sorted(tl.course.copy_course(folder).glob("*.ipynb"))
        ]
    show("Each chapter, from a fresh kernel", rows)


if __name__ == "__main__":
    main(start_up, commands, overhead, calls, chapters)
