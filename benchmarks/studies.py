"""Studies: the paper's 30 runs, the gain from a second worker, and the what-if."""

from pathlib import Path

from common import main, peak_gb, show, timed

import townlab as tl

MODES = Path(__file__).parents[1] / "experiments/shopping_modes.toml"


def thirty_runs():
    study, seconds = timed(lambda: tl.studies.run_file(MODES, workers=2))
    print(study.tables["estimates"].to_string(), study.tables["differences"].to_string(), sep="\n")
    show("Three modes, ten seeds, paper size (target: 480 s)", [{"seconds": seconds}])


def second_worker():
    two, two_s = timed(lambda: tl.studies.run_file(MODES, workers=2, seeds=4))
    one, one_s = timed(lambda: tl.studies.run_file(MODES, workers=1, seeds=4))
    same = two.tables["estimates"].equals(one.tables["estimates"])
    row = {"two_workers_s": two_s, "one_worker_s": one_s, "gain": one_s / two_s, "equal": same}
    show("Twelve of those runs (target: a gain of 1.7)", [row])


def what_if():
    result, seconds = timed(lambda: tl.studies.what_if(tl.load_city("montreal")))
    row = {"with_imports_s": seconds, "run_s": result.summary["seconds"], "peak_gb": peak_gb()}
    show("The what-if on the teaching city (target: 10 s)", [row])


if __name__ == "__main__":
    main(thirty_runs, second_worker, what_if)
