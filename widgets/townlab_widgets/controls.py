"""A scene's settings, described as controls. Everything here derives from `Settings.options()`."""

from typing import Any

from townlab.settings import Option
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
    """What a control sent, in the form that the settings validate."""
    many = any(option.many for option in scene.SETTINGS.options() if option.name == name)
    if many:
        return [part.strip() for part in str(typed).split(",") if part.strip()]
    return None if typed == "" else typed


def preset_of(scene: Scene[Any, Any]) -> str:
    """The preset that the settings equal, if any."""
    now = dict(scene.settings)
    return next((n for n in ("default", "paper") if scene.preset(scene.city, n) == now), "")


def _control(scene: Scene[Any, Any], option: Option) -> dict[str, Any]:
    value = getattr(scene.settings, option.name)
    low, high = scene.LIMITS.get(option.name, (option.low, option.high))
    kind = "text"
    if option.many:
        value = ", ".join(map(str, value))
    elif option.kind is bool:
        kind = "switch"
    elif option.choices:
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
        "choices": list(option.choices),
        "low": low,
        "high": high,
        "whole": option.kind is int,
        "live": scene.is_live(option.name),
        "featured": option.name in scene.FEATURED,
    }
