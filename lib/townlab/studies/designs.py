"""From a study's factors to its cases: the combinations of settings to run."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from townlab.errors import InputError, check_limit, some
from townlab.hooks import name_of
from townlab.settings import Settings
from townlab.studies.catalogue import MODELS
from townlab.studies.settings import MAX_RUNS, Study

MORRIS_LEVELS = 4
GRID_STEPS = 5


@dataclass(frozen=True)
class Case:
    """One combination of the factors' levels, and the whole settings that it leads to."""

    label: str
    levels: Mapping[str, Any]
    settings: Settings


def cases(study: Study) -> list[Case]:
    """Every case, checked before any runs. Comparisons are with the first."""
    base = _case(study, {}, "base")
    _check_names(study)
    if study.is_global:
        rows = sample(study).tolist()
        return [_case(study, _numbers(study, zip(study.vary, row, strict=True))) for row in rows]
    levels = {name: _levels(study, name) for name in study.vary}
    if study.design == "one_at_a_time":
        changed = [_case(study, {name: one}) for name in levels for one in levels[name]]
        return [base, *(case for case in changed if case.settings != base.settings)]
    _check_size(study, math.prod(map(len, levels.values())))
    rows = itertools.product(*levels.values())
    return [_case(study, dict(zip(levels, row, strict=True))) for row in rows] if levels else [base]


def problem(study: Study) -> dict[str, Any]:
    """The factors and their ranges, as SALib wants them."""
    bounds = [_range(study, name) for name in study.vary]
    return {"num_vars": len(bounds), "names": list(study.vary), "bounds": bounds}


def sample(study: Study) -> Any:
    """The points of a Morris or Sobol design, one row each."""
    from SALib.sample import morris, sobol

    _check_size(study, study.samples * (len(study.vary) + (study.design == "sobol") + 1))
    if study.design == "morris":
        return morris.sample(problem(study), study.samples, MORRIS_LEVELS, seed=study.seed + 1)
    return sobol.sample(problem(study), study.samples, calc_second_order=False, seed=study.seed + 1)


def _check_names(study: Study) -> None:
    """Cases are told apart by name, so two of a user's functions must not share one."""
    for factor, levels in study.vary.items():
        given = [study.settings.get(factor), *(levels if isinstance(levels, list | tuple) else ())]
        names = Counter(map(name_of, {id(one): one for one in given if callable(one)}.values()))
        if repeated := [name for name, count in names.items() if count > 1]:
            raise InputError(
                f"vary.{factor} has several functions named {some(repeated)}. Define each with "
                "def and a name of its own, or give each other values with functools.partial."
            )


def _check_size(study: Study, count: int) -> None:
    check_limit(count * len(study.all_seeds), MAX_RUNS, "runs", "Use fewer levels or seeds.")


def _case(study: Study, changes: dict[str, Any], label: str | None = None) -> Case:
    given = {"preset": study.preset, **study.settings, **changes}
    preset = given.pop("preset")
    settings = MODELS[study.model].settings.preset(preset, **given)
    values = {"preset": preset, **settings.model_dump(mode="json")}
    shown = {name: settings.hooks.get(name, value) for name, value in changes.items()}
    label = label or ", ".join(f"{name}={_shown(value)}" for name, value in shown.items())
    return Case(label, {name: values.get(name) for name in study.vary}, settings)


def _shown(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _numbers(study: Study, pairs: Iterable[tuple[str, float]]) -> dict[str, Any]:
    """Values drawn from a range, rounded where the setting is a whole number."""
    whole = {one.name for one in MODELS[study.model].settings.options() if one.kind is int}
    return {name: round(value) if name in whole else value for name, value in pairs}


def _range(study: Study, name: str) -> list[float]:
    """The ends that the study gives. A missing end is the setting's own."""
    given = study.vary[name]
    if not isinstance(given, Mapping) or not set(given) <= {"low", "high", "steps"}:
        raise InputError(f"vary.{name} must be a range here, such as {{ low = 1, high = 3 }}.")
    options = {one.name: one for one in MODELS[study.model].settings.options()}
    ends = [given.get(end, getattr(options.get(name), end, None)) for end in ("low", "high")]
    if not all(isinstance(end, int | float) for end in ends) or not ends[0] < ends[1]:
        raise InputError(f"vary.{name} needs a numeric setting, and a low under its high.")
    for end in ends:
        _case(study, {name: end})
    return ends


def _levels(study: Study, name: str) -> list[Any]:
    given = study.vary[name]
    if isinstance(given, Mapping):
        low, high = _range(study, name)
        steps = given.get("steps", GRID_STEPS)
        if not isinstance(steps, int) or not 2 <= steps <= MAX_RUNS:
            raise InputError(f"vary.{name}.steps must be a whole number from 2 to {MAX_RUNS:,}.")
        spaced = np.linspace(low, high, steps).round(12).tolist()
        given = [_numbers(study, [(name, value)])[name] for value in spaced]
    if isinstance(given, range | np.ndarray):
        _check_size(study, len(given))
        given = np.asarray(given).tolist()
    if not isinstance(given, list | tuple) or not given:
        raise InputError(f"vary.{name} must be a list of levels, such as [1, 2, 3], or a range.")
    return list({repr(level): level for level in given}.values())
