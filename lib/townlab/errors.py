"""The error for a user's mistake, as opposed to a fault in townlab."""

from collections.abc import Iterable


class InputError(ValueError):
    """Something that the user can mend. Each problem names the place and the cure."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        if len(self.problems) == 1:
            return self.problems[0]
        return "\n- ".join([f"{len(self.problems)} problems:", *self.problems])


class FontWarning(UserWarning):
    """A figure has letters that no installed font can draw."""


def check_limit(count: float, limit: int, what: str, cure: str) -> None:
    """Refuse a job that is too large, before any memory is spent on it."""
    if count > limit:
        raise InputError(f"{count:,.0f} {what} is over the limit of {limit:,}. {cure}")


def some(values: Iterable[object], most: int = 5) -> str:
    """The first few values, for a message."""
    listed = list(values)
    shown = ", ".join(repr(str(value)) for value in listed[:most])
    return shown if len(listed) <= most else f"{shown} and {len(listed) - most:,} more"
