"""Settings are declared once. Command options, sliders and the reference derive from them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from numbers import Integral
from types import NoneType, UnionType
from typing import Any, ClassVar, Literal, Self, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from townlab.errors import InputError, some
from townlab.hooks import Hook

type Preset = Literal["default", "paper"]

MAX_SEED = 2**32 - 1


def check_seed(seed: object) -> None:
    """Refuse what is not a seed. NumPy's whole numbers count too."""
    if not isinstance(seed, Integral) or not 0 <= int(seed) <= MAX_SEED:
        raise InputError(f"seed = {seed!r}: give a whole number from 0 to {MAX_SEED:,}.")


def setting(
    default: Any,
    help: str,
    *,
    low: float | None = None,
    high: float | None = None,
    live: bool = False,
    hook: tuple[str, ...] = (),
) -> Any:
    """Declare a field: its range includes both ends, and a `live` one may change mid-run.

    A field of type `Literal[...] | Hook` also takes a function. `hook` names its arguments.
    """
    extra: dict[str, Any] = {"live": live, "hook": hook}
    return Field(default, description=help, ge=low, le=high, json_schema_extra=extra)


@dataclass(frozen=True)
class Option:
    """One setting, described for a command line, a control panel or a reference page."""

    name: str
    help: str
    kind: type  # of the value, or of each item when `many`
    many: bool
    choices: tuple[Any, ...]
    low: float | None
    high: float | None
    default: Any
    paper: Any
    live: bool
    hook: tuple[str, ...]  # the arguments of a function that may be given, if one may
    takes_text: bool = False  # whether any other text may be given, beside the choices


class Validated(BaseModel):
    """Frozen values, checked when they are made."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    # Words that a user may try for a field. They are refused, with the right name.
    OTHER_NAMES: ClassVar[Mapping[str, str]] = {}

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise InputError(*explain(error, type(self).model_fields, self.OTHER_NAMES)) from None


class Settings(Validated):
    """A model's settings. A subclass lists in `PAPER` where the paper's values differ."""

    PAPER: ClassVar[Mapping[str, Any]] = {}

    @field_validator("*", mode="wrap")
    @classmethod
    def _accept_function(cls, value: Any, check: Callable[[Any], Any], field: Any) -> Any:
        option = cls._option(field.field_name)
        if not option.hook:
            return check(value)
        if callable(value):
            return Hook.of(value, option.name, option.hook, option.choices)
        if not isinstance(value, str) or value not in option.choices:
            choices = some(option.choices, len(option.choices))
            raise ValueError(f"choose from {choices}, or in Python give a function")
        return value

    @property
    def hooks(self) -> dict[str, Hook]:
        """The settings that hold a user's function."""
        return {name: value for name, value in self if isinstance(value, Hook)}

    @classmethod
    def preset(cls, name: str = "default", **changes: Any) -> Self:
        """The `default` or `paper` settings, with any changes on top."""
        if name not in ("default", "paper"):
            raise InputError(f"There is no preset {name!r}. Choose 'default' or 'paper'.")
        return cls(**{**(cls.PAPER if name == "paper" else {}), **changes})

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some values changed."""
        return type(self)(**{**dict(self), **changes})

    def replace_live(self, **changes: Any) -> Self:
        """`replace` for a model that is under way, in which only live settings may differ."""
        changed = self.replace(**changes)
        live = [option.name for option in self.options() if option.live]
        if fixed := [name for name in changed.differences(self) if name not in live]:
            raise InputError(
                f"{some(fixed)} cannot change during a run. Make a new model, or change only "
                f"{some(live, len(live))}."
            )
        return changed

    def differences(self, other: Self) -> dict[str, Any]:
        """The values here that are not the other's."""
        return {name: value for name, value in self if value != getattr(other, name)}

    def notes_on_changes(self, first: Self) -> list[str]:
        """A result records its last settings, so it says which ones the run did not begin with."""
        return [
            f"{name} was {value!r} at first, and was changed during the run."
            for name, value in first.differences(self).items()
        ]

    @classmethod
    def options(cls) -> list[Option]:
        """Describe every setting."""
        return [cls._option(name) for name in cls.model_fields]

    @classmethod
    @cache
    def _option(cls, name: str) -> Option:
        field = cls.model_fields[name]
        kind: Any = field.annotation
        if get_origin(kind) in (Union, UnionType):
            kind = next(part for part in get_args(kind) if part is not NoneType)
        many = get_origin(kind) is tuple
        kind = get_args(kind)[0] if many else kind
        choices = get_args(kind) if get_origin(kind) is Literal else ()
        extra: Any = field.json_schema_extra
        return Option(
            name=name,
            help=field.description or "",
            kind=type(choices[0]) if choices else kind,
            many=many,
            choices=choices,
            low=next((rule.ge for rule in field.metadata if hasattr(rule, "ge")), None),
            high=next((rule.le for rule in field.metadata if hasattr(rule, "le")), None),
            default=field.default,
            paper=cls.PAPER.get(name, field.default),
            takes_text=str in get_args(field.annotation),
            **extra,
        )


def explain(
    error: ValidationError, known: Iterable[str], other_names: Mapping[str, str] = {}
) -> list[str]:
    """Put pydantic's findings into plain sentences. `known` names help to spot a misspelling."""
    problems = []
    names = {**{name: name for name in known}, **other_names}
    for found in error.errors():
        place = ".".join(str(part) for part in found["loc"])
        message = found["msg"].removeprefix("Value error, ")
        if found["type"] == "extra_forbidden":
            close = get_close_matches(str(found["loc"][-1]).lower(), list(names), n=1)
            cure = f"Did you mean {names[close[0]]!r}?" if close else "Remove it."
            problems.append(f"{place} is not a known name. {cure}")
        elif found["type"] == "missing":
            problems.append(f"{place} is missing. Add it.")
        elif place and not isinstance(found.get("ctx", {}).get("error"), InputError):
            problems.append(f"{place} = {found['input']!r}: {message}.")
        else:
            problems.append(message)
    return problems
