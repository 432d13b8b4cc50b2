"""Check a student's answer, and say what to try next.

    @check
    def exercise_1():
        expect(share, 0.8, "Square the distances.", mistakes=[(0.2, "That is the far store's.")])

A check prints its verdict and never raises, so "Run All" gets past unfinished exercises.
A student's notebook holds only a call to `check_exercise`, which finds the check in the course.
"""

import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from townlab.course import source
from townlab.errors import InputError

PASSED, FAILED = "✓", "✗"
BLANK = "Replace the ... with your answer, run that cell, and then run this check again."
AFTER_ERROR = "The cell that ran before this one stopped with an error. Mend it, and check again."


class NotYet(Exception):
    """A wrong or missing answer. The message is a hint."""


def check(test: Callable[[], None]) -> Callable[[], None]:
    """Run `test` now and print the verdict. Calling the result does so again."""
    name = test.__name__.replace("_", " ").capitalize()

    def run() -> None:
        try:
            test()
        except NotYet as hint:
            print(f"{FAILED} {name}: not yet. {hint}")
        except Exception as error:
            print(f"{FAILED} {name}: not yet. {_explain(error)}")
        else:
            print(f"{PASSED} {name}: correct.")

    run()
    return run


def check_exercise(chapter: str, number: int, answers: Mapping[str, Any]) -> None:
    """Run a chapter's check on a student's variables, which it leaves as they are."""
    notebooks = [source.read(path) for path in source.chapters() if path.stem == chapter]
    checks = [cell for each in notebooks for cell in each["cells"] if source.has_tag(cell, "check")]
    if not 1 <= number <= len(checks):
        raise InputError(
            f"This version of the course has no exercise {number} in {chapter!r}. Rename your "
            "notebook, and run `townlab lab` again for a new copy."
        )
    # After an error, the variables still hold an earlier answer.
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is not None and not shell.last_execution_succeeded:
        print(f"{FAILED} Exercise {number}: not yet. {AFTER_ERROR}")
    else:
        exec(source.text(checks[number - 1]["source"]), dict(answers))


def expect(
    answer: Any,
    right: Any,
    hint: str,
    *,
    tolerance: float = 1e-6,
    mistakes: Iterable[tuple[Any, str]] = (),
) -> None:
    """Compare an answer with the right one: a number or array to within `tolerance`, or text.

    `mistakes` pairs each likely wrong answer with a hint of its own.
    """
    if answer is ... or answer is None:
        raise NotYet(BLANK if answer is ... else "The answer is None. Is a `return` missing?")
    if _same(answer, right, tolerance):
        return
    for wrong, why in mistakes:
        if _same(answer, wrong, tolerance):
            raise NotYet(why)
    if np.shape(answer) != np.shape(right):
        raise NotYet(f"The answer has shape {np.shape(answer)}, not {np.shape(right)}. {hint}")
    raise NotYet(hint)


def require(condition: object, hint: str) -> None:
    """Check a condition, for an exercise that has no single right answer."""
    if condition is ...:
        raise NotYet(BLANK)
    if not condition:
        raise NotYet(hint)


def _same(answer: Any, right: Any, tolerance: float) -> bool:
    if isinstance(right, str):
        return isinstance(answer, str) and answer.strip().casefold() == right.casefold()
    got, wanted = np.asarray(answer), np.asarray(right)
    if got.shape != wanted.shape:
        return False
    if got.dtype.kind in "biuf" and wanted.dtype.kind in "biuf":
        return bool(np.allclose(got, wanted, rtol=0, atol=tolerance, equal_nan=True))
    return bool(np.array_equal(got, wanted))


def _explain(error: Exception) -> str:
    if "ellipsis" in str(error).lower():
        return BLANK
    if isinstance(error, NameError):
        return f"Python says: {error}. Run the cells above this one first."
    return f"Trying your answer raised {type(error).__name__}: {error}"
