"""The problems and notes from reading, collected so that a user sees every problem at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import pandas as pd

from townlab.errors import InputError, some


@dataclass
class Findings:
    """Problems stop the city from loading. Notes and imputed columns are kept in the city."""

    problems: list[str] = field(default_factory=list)
    log_problems: list[str] = field(default_factory=list)  # see `City.check_log`
    notes: list[str] = field(default_factory=list)
    imputed: list[str] = field(default_factory=list)

    @contextmanager
    def gather(self) -> Iterator[None]:
        """Record an `InputError` from the block, and continue after the block."""
        try:
            yield
        except InputError as error:
            self.problems += error.problems

    def stop_on_problems(self) -> None:
        if self.problems:
            raise InputError(*dict.fromkeys(self.problems))


def rows(index: pd.Index) -> str:
    """Row numbers, for a message."""
    # A cell of a wide table has a row and a column.
    shown = ", ".join(
        f"{row[0]} under {row[1]!r}" if isinstance(row, tuple) else str(row) for row in index[:5]
    )
    more = f" and {len(index) - 5:,} more" if len(index) > 5 else ""
    return f"{'row' if len(index) == 1 else 'rows'} {shown}{more}"


def cells(values: pd.Series) -> str:
    """Rows and what they hold, for a message."""
    return f"{rows(values.index)} ({some(values.iloc[:5].unique())})"
