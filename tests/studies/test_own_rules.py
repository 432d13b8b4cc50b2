"""A user's functions as the levels of a study."""

import json
import threading
from functools import partial

import numpy as np
import pytest

import townlab as tl
from townlab.studies.catalogue import MODELS

SITE = {"stores": 2, "cell_m": 1000, "baselines": False}
SHOP = {"steps": 28, "customers": 30, "pretrain_updates": 2, "baselines": False}


def first_sites(task, rng, skip=0):
    return skip + np.arange(task.stores)


def short_trips(trip):
    return 5 - trip.distance_km


def near_homes(cells, group):
    return -cells.distance_to_homes_m


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "settings", "factor", "levels", "measure"),
    [
        ("site", SITE, "method", ["greedy", first_sites], "coverage"),
        ("shop", SHOP, "reward", ["need", short_trips], "mean_reward"),
        ("grow", {"rounds": 1}, "utility", ["preferences", near_homes], "figure_of_merit"),
    ],
)
def test_a_function_is_a_level_under_its_name(
    town, tmp_path, model, settings, factor, levels, measure
):
    design = {"model": model, "settings": settings, "vary": {factor: levels}, "seeds": 1}
    study = tl.studies.run(town, workers=1, out=tmp_path, **design)
    names = [levels[0], levels[1].__name__]
    assert study.tables["runs"][factor].tolist() == names
    assert study.tables["runs"]["case"].tolist() == [f"{factor}={name}" for name in names]
    assert json.loads((tmp_path / "summary.json").read_text())["settings"]["vary"] == {
        factor: names
    }
    alone = MODELS[model].run(town, **settings, **{factor: levels[1]})
    assert study.tables["runs"][measure][1] == alone.summary[measure]


@pytest.mark.slow
def test_an_edited_function_is_run_again(town, tmp_path):
    def rule(task, rng):
        return first_sites(task, rng, skip)

    studies = []
    for skip in (0, 9):  # noqa: B007 (the function reads it)
        design = {"model": "site", "settings": SITE, "vary": {"method": ["greedy", rule]}}
        studies.append(tl.studies.run(town, workers=1, seeds=1, out=tmp_path, **design))
    assert [study.summary["reused"] for study in studies] == [0, 1]
    assert len({study.tables["runs"]["coverage"][1] for study in studies}) == 2


def test_two_functions_with_one_name_are_refused(town):
    levels = [lambda task, rng: [0, 1], lambda task, rng: [2, 3]]
    with pytest.raises(tl.InputError, match="several functions named 'lambda'"):
        tl.studies.run(town, model="site", vary={"method": levels})


@pytest.mark.slow
def test_functions_travel_to_other_processes_or_the_study_says_why_not(town):
    lock = threading.Lock()

    def local(task, rng, skip):
        return skip + np.arange(task.stores)

    def locked(task, rng):
        with lock:
            return [0, 1]

    run = partial(tl.studies.run, town, model="site", settings=SITE, workers=2)
    runs = run(seeds=1, vary={"method": [partial(local, skip=n) for n in (0, 9)]}).tables["runs"]
    assert runs["method"].tolist() == ["local(skip=0)", "local(skip=9)"]
    assert runs["coverage"].nunique() == 2
    with pytest.raises(tl.InputError, match=r"'locked' uses something .* workers=1"):
        run(seeds=2, vary={"method": [locked]})
