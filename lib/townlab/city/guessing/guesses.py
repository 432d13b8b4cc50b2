"""The guesses for a draft city.toml, and the keys that its user must fill in."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

MOST_CHOICES = 12


@dataclass(frozen=True)
class ToDo:
    """In place of a key's value. No city loads until the key is given or its line deleted."""

    advice: str

    @classmethod
    def among(cls, what: str, choices: Iterable[str]) -> "ToDo":
        listed = list(choices)
        more = f" and {len(listed) - MOST_CHOICES:,} more" if len(listed) > MOST_CHOICES else ""
        return cls(f"{what}. Choices: {', '.join(listed[:MOST_CHOICES]) or 'none found'}{more}")


@dataclass
class Choice:
    """One way to fill a table of city.toml."""

    keys: dict[str, Any]
    remark: str = ""  # what is in the file
    is_sure: bool = True  # that the file is of this kind


@dataclass
class Guesses:
    tables: dict[str, list[Choice]] = field(default_factory=dict)
    unused: list[str] = field(default_factory=list)
    told: list[str] = field(default_factory=list)  # guesses that the user must hear of

    def add(self, table: str, choice: Choice) -> None:
        self.tables.setdefault(table, []).append(choice)
