"""Write reference.md from the code: ./run python docs/build_reference.py"""

import inspect
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path
from typing import Any

import click

import townlab as tl
import townlab_widgets
from townlab.cli import townlab as root
from townlab.rl import awac, checkpoint, ppo, replay, roth_erev
from townlab.studies.catalogue import MODELS

PACKAGES = (tl, tl.city, tl.shopping, tl.growth, tl.siting, tl.access, tl.spatial, tl.studies)
PACKAGES += (tl.course, townlab_widgets)
MODULES = (awac, ppo, roth_erev, replay, checkpoint, tl.figures)
FIRST = (
    "load_city",
    "make_city",
    "generate_city",
    "shopping.run",
    "growth.run",
    "siting.run",
    "studies.run",
    "studies.what_if",
    "InputError",
)


def table(header: str, rows: list[list[Any]]) -> Iterator[str]:
    yield f"\n| {header} |\n|{'---|' * (header.count('|') + 1)}"
    for row in rows:
        yield "| " + " | ".join(str(cell).replace("|", r"\|") for cell in row) + " |"


def first_line(thing: Any) -> str:
    return " ".join((inspect.getdoc(thing) or "").split("\n\n")[0].split())


def commands(group: click.Group, prefix: str) -> Iterator[list[str]]:
    for name, command in sorted(group.commands.items()):
        if isinstance(command, click.Group):
            yield from commands(command, f"{prefix} {name}")
            continue
        settings = MODELS[name].settings.model_fields if group is root and name in MODELS else {}
        words = [
            one.opts[0] if isinstance(one, click.Option) else one.human_readable_name
            for one in command.params
            if one.name not in settings
        ]
        yield [
            f"`{prefix} {name}`",
            " ".join(f"`{word}`" for word in words),
            command.help.split("\n")[0],
        ]


def shown(value: Any) -> str:
    return "unset" if value in (None, ()) else f"`{value}`"


def settings_rows(model: Any) -> Iterator[list[str]]:
    for one in model.settings.options():
        upper = "or more" if one.high is None else f"to {one.high:,.10g}"
        span = "" if one.low is None else f"{one.low:,.10g} {upper}"
        paper = "" if one.paper == one.default else shown(one.paper)
        allowed = ", ".join(map(str, one.choices)) or span
        if one.hook:
            allowed += f", or in Python a function of `({', '.join(one.hook)})`"
        yield [f"`{one.name}`", shown(one.default), paper, allowed, one.help]


def entry(name: str, thing: Any) -> Iterator[list[str]]:
    """A row for a function or class, and one for each documented method of a class."""
    if inspect.isfunction(inspect.unwrap(thing) if callable(thing) else thing):
        parameters = inspect.signature(thing).parameters.values()
        stars = {inspect.Parameter.VAR_KEYWORD: "**", inspect.Parameter.VAR_POSITIONAL: "*"}
        words = [
            stars.get(p.kind, "") + p.name for p in parameters if p.name not in ("self", "cls")
        ]
        name += f"({', '.join(words)})"
    documented = callable(thing) or inspect.ismodule(thing) or isinstance(thing, property)
    yield [f"`{name}`", first_line(thing) if documented else f"`{thing!r}`"]
    if inspect.isclass(thing):
        members = {
            key: getattr(member, "__func__", member)
            for parent in reversed(thing.__mro__)
            if parent is thing or parent.__module__.startswith(thing.__module__.rpartition(".")[0])
            for key, member in vars(parent).items()
        }
        for key, member in members.items():
            is_method = inspect.isfunction(member) or isinstance(member, property)
            if is_method and not key.startswith("_") and member.__doc__:
                yield from entry(f"{name}.{key}", member)


def lines() -> Iterator[str]:
    yield "# Reference\n\nMade from the code by `./run python docs/build_reference.py`."
    yield "`help(name)` and `townlab COMMAND --help` say more.\n\n## Start here"
    yield "\nMost programs need only these, after `import townlab as tl`. Each run gives a result"
    yield "with `summary`, `tables`, `plot()` and `save(folder)`."
    rows = [[f"`tl.{name}`", first_line(attrgetter(name)(tl))] for name in FIRST]
    yield from table("Name | What it is", rows)
    yield "\n## Commands"
    yield from table("Command | Takes | Does", list(commands(root, "townlab")))
    yield "\n## Settings\n\nEach is a keyword in Python, an option (`radius_m` is `--radius-m`) and"
    yield "a key in a study file."
    for name, model in MODELS.items():
        yield f"\n### {name}"
        yield from table("Setting | Default | Paper | Range | Meaning", list(settings_rows(model)))
    yield "\n## Python"
    for module in (*PACKAGES, *MODULES):
        names = getattr(module, "__all__", None) or [
            name
            for name, thing in vars(module).items()
            if getattr(thing, "__module__", "") == module.__name__
            and (inspect.isclass(thing) or inspect.isfunction(thing))
            and not name.startswith("_")
        ]
        yield f"\n### {module.__name__}"
        rows = [row for name in sorted(names) for row in entry(name, getattr(module, name))]
        yield from table("Name | What it is", rows)


if __name__ == "__main__":
    text = "\n".join(lines()) + "\n"
    Path(__file__).with_name("reference.md").write_text(text, encoding="utf-8")
