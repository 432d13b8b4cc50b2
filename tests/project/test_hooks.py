"""A function given as a setting."""

import json
from functools import partial
from typing import ClassVar, Literal

import cloudpickle
import numpy as np
import pandas as pd
import pytest

from townlab.errors import InputError
from townlab.hooks import Hook
from townlab.settings import Settings, setting


class Example(Settings):
    OTHER_NAMES: ClassVar = {"method": "rule"}

    rule: Literal["near", "far"] | Hook = setting("near", "A rule", hook=("km",))
    size: int = setting(1, "A size")


def halved(km, by=2):
    return km / by


def near(km):
    return km


def test_a_function_stands_under_its_name_and_survives_a_copy():
    settings = Example(rule=halved).replace(size=2)
    assert settings.rule(6) == 3
    assert settings.hooks == {"rule": "halved"}
    assert json.loads(settings.model_dump_json()) == {"rule": "halved", "size": 2}
    assert type(settings.model_dump(mode="json")["rule"]) is str
    assert cloudpickle.loads(cloudpickle.dumps(settings)).rule(8) == 4
    assert Example(rule="far").model_dump() == {"rule": "far", "size": 1}


def test_names_tell_functions_from_each_other_and_from_built_in_rules():
    assert Example(rule=near).replace().rule == "near (yours)"
    assert Example(rule=partial(halved, by=3)).rule == "halved(by=3)"
    assert Example(rule=partial(halved, by=pd.Series([7]))).rule == "halved(by=…)"


def test_the_command_line_offers_the_built_in_rules():
    assert Example.options()[0].choices == ("near", "far")


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("nearer", "rule = 'nearer': choose from 'near', 'far', or in Python give a function."),
        (np.ones(3), "choose from"),
        (lambda: 0, r"^rule = lambda: townlab calls it as lambda\(km\)"),
    ],
)
def test_a_wrong_rule_is_refused_at_once(rule, message):
    with pytest.raises(InputError, match=message):
        Example(rule=rule)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (None, "returned nothing"),
        ("high", "a str that is not numbers"),
        ([1.0], r"shape \(1,\). It must return weights, in shape \(2,\)"),
        ([1, np.nan], "NaN"),
        ([1, -2], "returned -2. It must return weights, none below 0"),
    ],
)
def test_a_wrong_answer_is_named(answer, message):
    with pytest.raises(InputError, match=message):
        Example(rule=lambda km: answer).rule.numbers(0, shape=(2,), meaning="weights", low=0)


def test_an_error_inside_names_the_function():
    with pytest.raises(ZeroDivisionError, match="Your function halved"):
        Example(rule=partial(halved, by=0)).rule(1)


def test_an_if_on_an_array_gets_advice():
    with pytest.raises(ValueError, match=r"use np\.where"):
        Example(rule=lambda km: 1 if km > 2 else 0).rule(np.ones(3))


def test_another_word_for_a_setting_leads_to_it():
    with pytest.raises(InputError, match="Did you mean 'rule'"):
        Example(method=near)
