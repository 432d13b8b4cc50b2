"""The contract between a model and the shared player."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from townlab.arrays import Floats
from townlab.city.city import City
from townlab.errors import InputError, check_limit
from townlab.settings import Settings
from townlab_widgets.picture import Picture
from townlab_widgets.recipe import MAX_ACTIONS, Action, Recipe

MAX_LISTED = 80  # values in a setting that is a list


@dataclass(frozen=True)
class Menu:
    """A choice of what to look at, or of what a click does. It never changes the run."""

    label: str
    choices: Mapping[str, str]  # the first is the default
    only_in: tuple[str, ...] = ()  # the choices of the menu "view" under which it shows
    lasts: bool = True  # whether the choice is kept when the run starts again


@dataclass(frozen=True)
class Look:
    """What the viewer chose in each menu, and whom they clicked on."""

    chosen: Mapping[str, str] = field(default_factory=dict)
    selected: int | None = None

    def __getitem__(self, menu: str) -> str:
        return self.chosen[menu]


@dataclass(frozen=True)
class Guide:
    about: str
    notice: tuple[str, ...]
    attempt: tuple[str, ...]


class Scene[S: Settings, M](ABC):
    """One run. `moment` gives an immutable M, which `draw` can show at any later time."""

    MODEL: ClassVar[str]
    NAME: ClassVar[str]
    LABEL: ClassVar[str]
    GUIDE: ClassVar[Guide]
    SETTINGS: ClassVar[type[Settings]]
    NEEDS: ClassVar[tuple[str, ...]]  # the city's layers
    WAIT: ClassVar[str]  # shown while the model is made
    WARM_STEPS: ClassVar[int] = 1  # after which everything slow has been loaded or kept
    PLAYS_AFTER_CLICK: ClassVar[bool] = False  # if the click has started a new run
    PACE: ClassVar[float]  # steps a second at normal speed
    FEATURED: ClassVar[tuple[str, ...]]  # the settings that are listed first
    SWITCHES: ClassVar[tuple[str, ...]] = ()  # those that also stand under the map
    # Narrower than the library's ranges, since anyone who opens the page can start a run.
    LIMITS: ClassVar[Mapping[str, tuple[float, float]]]
    HIDDEN: ClassVar[tuple[str, ...]] = ()  # kept at their defaults, whatever is asked

    def __init__(self, city: City, recipe: Recipe) -> None:
        self.check_city(city)
        self.city, self.seed, self.position = city, recipe.seed, 0
        self.settings: S = self.checked(recipe.settings)
        self._first = self.settings
        self._actions: list[Action] = []
        self.start()

    @classmethod
    def check_city(cls, city: City) -> None:
        """Say in plain words if the city lacks something that this scene needs."""
        for layer in cls.NEEDS:
            city.need(layer, "this app")

    @classmethod
    def preset(cls, city: City, name: str = "default") -> dict[str, Any]:
        """The settings that this scene starts with."""
        return dict(cls.checked(dict(cls.SETTINGS.preset(name, **cls.suited_to(city, name)))))

    @classmethod
    def suited_to(cls, city: City, preset: str) -> dict[str, Any]:
        """Where this scene departs from a preset."""
        return {}

    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> Any:
        """Validated settings, within the app's limits."""
        settings = cls.SETTINGS(**{k: v for k, v in values.items() if k not in cls.HIDDEN})
        for name, value in settings:
            if isinstance(value, tuple):
                check_limit(len(value), MAX_LISTED, f"values in {name}", "Remove some.")
        for name, (low, high) in cls.LIMITS.items():
            value = getattr(settings, name)
            if value is not None and np.any(np.clip(value, low, high) != value):
                raise InputError(
                    f"In the app, {name} runs from {low:,g} to {high:,.0f}. "
                    "For other values, use Python or the command line."
                )
        return settings

    @property
    def recipe(self) -> Recipe:
        """What would repeat this run up to now."""
        return Recipe(
            model=self.MODEL,
            city=self.city.name,
            scene=self.NAME,
            settings=self._first.model_dump(mode="json"),
            seed=self.seed,
            actions=tuple(self._actions),
        )

    def step(self) -> None:
        """Make a step, or a short start on a long one."""
        if not self.done and self.ready():
            self.advance()
            self.position += 1

    def ready(self) -> bool:
        """Work a little on the next step, and say whether it can be made now."""
        return True

    @property
    def working(self) -> str:
        """What to say while the next step is not ready, if anything."""
        return ""

    def beats(self, step: int) -> float:
        """How long the player shows a step, relative to a usual step."""
        return 1

    def act(self, name: str, **values: Any) -> None:
        """Change the run, and remember having done so."""
        check_limit(len(self._actions) + 1, MAX_ACTIONS, "changes to a run", "Reset it.")
        if name == "change":
            changed = self.checked({**dict(self.settings), **values})
            values = {key: value for key, value in changed if key in values}
            self.change(**values)
            self.settings = changed
        else:
            values = self.apply(name, values)
        self._actions.append(Action(step=self.position, name=name, values=values))

    def apply(self, name: str, values: Mapping[str, Any]) -> dict[str, Any]:
        """Carry out one of the scene's own actions, and return the values that were used."""
        raise InputError(f"This app has no action called {name!r}.")

    def change(self, **settings: Any) -> None:
        """Apply settings that `is_live`."""
        raise InputError("Nothing can change during this run. Reset it.")

    @classmethod
    def is_live(cls, name: str) -> bool:
        """Whether a setting can change without a restart."""
        return any(option.live for option in cls.SETTINGS.options() if option.name == name)

    def menus(self) -> dict[str, Menu]:
        return {}

    def look(self, wanted: Look | None = None) -> Look:
        """The choices that this scene offers, with a default in place of any other."""
        wanted, chosen = wanted or Look(), {}
        for name, menu in self.menus().items():
            choice = wanted.chosen.get(name, "")
            chosen[name] = choice if choice in menu.choices else next(iter(menu.choices))
        return Look(chosen, wanted.selected)

    def click(self, panel: int, xy: Floats, look: Look) -> Look | dict[str, Any] | None:
        """Answer a click by acting, with another look, or with settings for a new run."""
        return None

    def close(self) -> None:  # noqa: B027
        """Stop anything that the scene has started."""

    @property
    def weight(self) -> int:
        """The most bytes that one more moment can hold on to."""
        return 0

    @property
    @abstractmethod
    def length(self) -> int:
        """Steps in the run, or a guess where that is not known."""

    @property
    def done(self) -> bool:
        return self.position >= self.length

    @abstractmethod
    def start(self) -> None:
        """Make the model."""

    @abstractmethod
    def advance(self) -> None:
        """Step the model."""

    @abstractmethod
    def moment(self) -> M: ...

    @abstractmethod
    def draw(self, moment: M, look: Look) -> Picture: ...

    @abstractmethod
    def tables(self) -> dict[str, pd.DataFrame]:
        """The run so far, as data."""

    @abstractmethod
    def code(self, settings: Mapping[str, Any]) -> list[str]:
        """Python that repeats the run on `city`, given the first settings that are not defaults."""

    def script(self, source: str | None) -> str:
        """A whole script that repeats the run on the city that `source` names, if any."""
        usual = self.SETTINGS()
        changed = {name: value for name, value in self._first if value != getattr(usual, name)}
        load = f"city = tl.load_city({source!r})"
        if source is None:
            load = f"# `city` must be the city that the app showed: {self.city.name!r}."
        lines = ["import townlab as tl", "", load]
        return "\n".join([*lines, *self.code(changed), ""])

    def stepping(self) -> list[str]:
        """Python that steps `model` up to now. An action is named for the method that it calls."""
        lines, position = [], 0
        for action in (*self._actions, Action(step=self.position, name="")):
            if action.step > position:
                lines += [f"for _ in range({action.step - position}):", "    model.step()"]
            if action.name:
                lines.append(call(f"model.{action.name}", **action.values))
            position = action.step
        return lines


def call(function: str, /, *code: str, **values: Any) -> str:
    """The text of a call: arguments that are code already, and then values by name."""
    named = [f"{name}={value!r}" for name, value in values.items()]
    return f"{function}({', '.join([*code, *named])})"
