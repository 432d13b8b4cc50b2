"""A scene's settings, described as controls. Everything here derives from `Settings.options()`."""

import math
import re
from typing import Any

from townlab.errors import InputError
from townlab.settings import Option, Settings
from townlab_widgets.scenes.scene import Scene

UNITS = {"m": "metres", "km": "km", "s": "seconds", "m2": "m²"}
UNITS |= {"slots": "slots", "weeks": "weeks", "cells": "cells"}


def label_and_unit(name: str) -> tuple[str, str]:
    """`radius_m` is a radius, in metres."""
    stem, _, ending = name.rpartition("_")
    if stem in ("", "new") or ending not in UNITS:
        stem, ending = name, ""
    return stem.replace("_", " ").capitalize(), UNITS.get(ending, "")


def controls(scene: Scene[Any, Any]) -> list[dict[str, Any]]:
    """One entry for each setting that the scene offers, the featured ones first."""
    options = {option.name: option for option in scene.SETTINGS.options()}
    names = dict.fromkeys([*scene.FEATURED, *options])
    return [_control(scene, options[name]) for name in names if name not in scene.HIDDEN]


def parse(scene: Scene[Any, Any], name: str, typed: Any) -> Any:
    """What a control sent, in the form that the settings validate. A bad number is refused."""
    option = next((each for each in scene.SETTINGS.options() if each.name == name), None)
    if option is None:
        raise InputError(f"This app has no setting called {name!r}.")
    if typed == "" and not option.many and option.default is None:
        return None
    parts = [part.strip() for part in str(typed).split(",") if part.strip()]
    values: list[Any] = parts if option.many else [typed]
    if option.kind in (int, float) and not option.choices:
        label, ends = label_and_unit(name)[0], _range(scene, option)
        values = [number(label, each, *ends, whole=option.kind is int) for each in values]
    return values if option.many else values[0]


def number(label: str, typed: Any, low: float | None, high: float | None, *, whole: bool) -> float:
    """A number in its range, or a refusal that states the range."""
    try:
        value = float(typed)
    except (TypeError, ValueError):
        value = math.nan
    inside = (low is None or value >= low) and (high is None or value <= high)
    if inside and math.isfinite(value) and (value.is_integer() or not whole):
        return int(value) if whole else value
    ends = [
        f" {word} {end:,.10g}" for word, end in (("from", low), ("to", high)) if end is not None
    ]
    raise InputError(f"{label} must be a {'whole ' * whole}number{''.join(ends)}.")


def in_app_words(settings: type[Settings], message: str) -> str:
    """A message of the library, with controls' labels for its options and Python names."""
    message = re.sub(r" \([^()]* in Python\)", "", message)
    message = re.sub(r" = \S+: Input should be (?:a valid (\w+)[^.]*)?", _must_be, message)
    for option in settings.options():
        label, flag = label_and_unit(option.name)[0], "--" + option.name.replace("_", "-")
        for choice in option.choices:
            message = re.sub(rf"{flag} {choice}\b", f"“{label}: {choice}”", message)
        # A name of one word, such as stores, is also a plain word.
        names = [flag, option.name] if "_" in option.name else [flag]
        message = re.sub(rf"(?<![\w-])({'|'.join(names)})(?![\w-])", f"“{label}”", message)
    return message


def _must_be(found: re.Match[str]) -> str:
    kinds = {"integer": "a whole number", "boolean": "on or off", None: ""}
    return " must be " + kinds.get(found[1], f"a {found[1]}")


def preset_of(scene: Scene[Any, Any]) -> str:
    """The preset that the settings equal, if any, apart from what clicks have added."""
    now = dict(scene.settings)
    clicked = {name: now[name] for name in scene.CLICKED}
    names = scene.presets(scene.city)
    return next((name for name in names if scene.preset(scene.city, name) | clicked == now), "")


def _range(scene: Scene[Any, Any], option: Option) -> tuple[float | None, float | None]:
    return scene.LIMITS.get(option.name, (option.low, option.high))


def _control(scene: Scene[Any, Any], option: Option) -> dict[str, Any]:
    value = getattr(scene.settings, option.name)
    low, high = _range(scene, option)
    kind, choices = "text", [*option.choices, *scene.more_choices().get(option.name, ())]
    if option.many:
        value = ", ".join(map(str, value))
    elif option.kind is bool and option.default is not None:
        kind = "switch"
    elif choices or option.kind is bool:
        kind = "choice"
    elif option.kind in (int, float):
        kind = "number" if low is None or high is None else "slider"
    label, unit = label_and_unit(option.name)
    return {
        "name": option.name,
        "label": label,
        "unit": unit,
        "help": option.help,
        "kind": kind,
        "value": "" if value is None else value,
        "in_force": scene.in_force().get(option.name, ""),
        "optional": option.default is None,
        "choices": [True, False] if option.kind is bool else choices,
        "low": low,
        "high": high,
        "whole": option.kind is int,
        "live": scene.is_live(option.name),
        "featured": option.name in scene.FEATURED,
    }
