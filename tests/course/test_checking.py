import numpy as np
import pandas as pd
import pytest

from townlab.course import check, expect, require
from townlab.course.checking import BLANK


@pytest.fixture
def verdict(capsys):
    def of(test):
        check(test)
        return capsys.readouterr().out.strip().split(": ", 1)[1]

    return of


@pytest.mark.parametrize(
    ("answer", "right"),
    [
        (0.1 + 0.2, 0.3),
        (pd.Series([1, 2]), [1.0, 2.0]),
        (" Corner Shop", "corner shop"),
        ([np.nan, 1], [np.nan, 1]),
        (("a", "b"), ["a", "b"]),
        (np.False_, False),
    ],
)
def test_right_answers_pass_in_any_container(verdict, answer, right):
    assert verdict(lambda: expect(answer, right, "Hint.")) == "correct."


@pytest.mark.parametrize(
    ("answer", "right", "said"),
    [
        (..., 1, BLANK),
        (None, 1, "The answer is None. Is a `return` missing?"),
        (2, 1, "Hint."),
        (np.nan, 1, "Hint."),
        ("1", 1, "Hint."),
        (1, "one", "Hint."),
        (1_000_001, 1_000_000, "Hint."),
        (7, 1, "Seven."),
        (1, [1, 1], "The answer has shape (), not (2,). Hint."),
    ],
)
def test_wrong_answers_get_the_closest_hint(verdict, answer, right, said):
    mistakes = [(7, "Seven.")]
    assert verdict(lambda: expect(answer, right, "Hint.", mistakes=mistakes)) == f"not yet. {said}"


def test_tolerance_is_absolute(verdict):
    assert verdict(lambda: expect(100.4, 100, "Hint.", tolerance=0.5)) == "correct."
    assert verdict(lambda: expect(100.6, 100, "Hint.", tolerance=0.5)) == "not yet. Hint."


def test_a_blank_is_not_true(verdict):
    assert verdict(lambda: require(..., "Hint.")) == f"not yet. {BLANK}"
    assert verdict(lambda: require(1 > 2, "Hint.")) == "not yet. Hint."
    assert verdict(lambda: require(2 > 1, "Hint.")) == "correct."


def test_errors_in_an_answer_are_reported_and_not_raised(verdict):
    assert verdict(lambda: ... + 1) == f"not yet. {BLANK}"
    assert "ZeroDivisionError" in verdict(lambda: 1 / 0)
    assert "Run the cells above" in verdict(lambda: never_defined)  # noqa: F821


def test_a_check_can_be_run_again_on_a_new_answer(capsys):
    answer = ...

    @check
    def exercise_2():
        expect(answer, 4, "Hint.")

    answer = 4
    exercise_2()
    lines = capsys.readouterr().out.splitlines()
    assert lines == [f"✗ Exercise 2: not yet. {BLANK}", "✓ Exercise 2: correct."]
