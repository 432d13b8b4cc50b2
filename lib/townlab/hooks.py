"""A user's own function, given as a setting in place of a built-in rule."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from numbers import Number
from typing import Any, Self

from pydantic_core import core_schema

from townlab.errors import InputError


class Hook(str):
    """The function's name, which can also be called.

    It is text, like the name of a built-in rule. Tables, figures and files therefore show the name
    and never hold the code.
    """

    function: Callable[..., Any]
    setting: str

    @classmethod
    def of(
        cls,
        function: Callable[..., Any],
        setting: str,
        arguments: Sequence[str],
        built_in: Collection[str],
    ) -> Self:
        """Refuse a function that cannot be called with the setting's `arguments`."""
        if isinstance(function, Hook):
            function = function.function
        name = name_of(function)
        try:
            inspect.signature(function).bind(*arguments)
        except TypeError as error:
            call = f"{name}({', '.join(arguments)})"
            raise InputError(
                f"{setting} = {name}: townlab calls it as {call}, which fails ({error}). "
                f"It must take ({', '.join(arguments)})."
            ) from None
        hook = cls(f"{name} (yours)" if name in built_in else name)
        hook.function, hook.setting = function, setting
        return hook

    def __call__(self, *arguments: Any) -> Any:
        """An error inside the function keeps its traceback, which points at the user's line."""
        try:
            return self.function(*arguments)
        except Exception as error:
            # A solver may call an objective. The inner function is the one to name.
            if not isinstance(error, InputError) and not hasattr(error, "__notes__"):
                error.add_note(f"Your function {self}, given as `{self.setting}`, raised this.")
                if "truth value of an array" in str(error):
                    error.add_note("It gets whole arrays: use np.where, & and |, and not `if`.")
            raise

    def numbers(
        self, *arguments: Any, shape: tuple[int, ...], meaning: str, low: float | None = None
    ) -> Any:
        """Call it, and refuse an answer that is not an array of finite numbers of this shape.

        `meaning` says what is expected, such as "one reward for each trip".
        """
        import numpy as np  # not above, since `townlab --help` reads the settings

        answer = self(*arguments)
        if answer is None:
            raise self.error("nothing", meaning)
        try:
            values = np.asarray(answer, dtype=float)
        except (TypeError, ValueError):
            kind = "dictionary" if isinstance(answer, Mapping) else type(answer).__name__
            raise self.error(f"a {kind} that is not numbers", meaning) from None
        if values.shape != shape:
            expected = f"{meaning}, in shape {shape}" if shape else meaning
            raise self.error(f"shape {values.shape}", expected)
        if not np.isfinite(values).all():
            raise self.error("NaN or infinity", f"{meaning}, all finite")
        if low is not None and (values < low).any():
            raise self.error(f"{values.min():g}", f"{meaning}, none below {low:g}")
        return values

    def error(self, returned: str, expected: str) -> InputError:
        """The error for a wrong answer."""
        return InputError(
            f"{self.setting} = {self}: it returned {returned}. It must return {expected}."
        )

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        as_name = core_schema.plain_serializer_function_ser_schema(str)
        return core_schema.is_instance_schema(cls, serialization=as_name)


def name_of(function: Callable[..., Any]) -> str:
    """A `functools.partial` is named with its values, so that two variants have two names."""
    if isinstance(function, Hook):
        return name_of(function.function)
    if isinstance(function, partial):
        values = [*map(_brief, function.args)]
        values += [f"{key}={_brief(value)}" for key, value in function.keywords.items()]
        return f"{name_of(function.func)}({', '.join(values)})"
    return str(getattr(function, "__name__", type(function).__name__)).strip("<>")


def _brief(value: Any) -> str:
    """Only a number or a word goes into a name. Anything else might be private data."""
    return str(value) if isinstance(value, Number | str) else "…"
