"""Learning from a log in which stores opened or closed.

A logged customer could choose only among the stores that were open on that day.
"""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from townlab.arrays import Floats, Ints, Mask
from townlab.shopping.customers import MASKED, Inputs
from townlab.shopping.data.geography import Geography
from townlab.shopping.data.preparation import Evidence
from townlab.shopping.learning import OfflineBuffer


@dataclass(frozen=True, eq=False)
class PastGeography(Geography):
    """A row for each of some logged decisions, with the stores that were open on its day."""

    whole: Geography
    rows: Ints  # each decision's customer in `whole`
    choices: Mask  # by decision and store

    @classmethod
    def of(cls, whole: Geography, rows: Ints, choices: Mask) -> "PastGeography":
        parts = {each.name: getattr(whole, each.name) for each in fields(Geography)}
        parts["customers"] = whole.customers.take(rows)
        return cls(**parts, whole=whole, rows=rows, choices=choices)

    @property
    def open(self) -> Mask:
        return self.choices

    @cached_property
    def km(self) -> Floats:
        return self.whole.km[self.rows]


class PastStoresBuffer(OfflineBuffer):
    """Gives each sampled decision the inputs, the reward and the mask of its own day."""

    def __init__(self, evidence: Evidence, inputs: Inputs) -> None:
        super().__init__(evidence.training, inputs)
        self.evidence = evidence

    def _inputs_at(self, customer: Ints, step: Ints) -> tuple[Inputs, Ints]:
        whole, is_open = self.inputs.reward, self.evidence.choices_at(step)
        reward = type(whole)(PastGeography.of(whole.geography, customer, is_open), whole.settings)
        reward.multipliers = whole.multipliers
        if whole.settings.reward_scale == "constant" or not whole.BUILT_IN:
            reward.scale = whole.scale[customer]  # these scales depend on all the customers
        if not whole.BUILT_IN:  # searching the stores again would call the function too often
            best = whole.best_store[customer]
            still_best = is_open[np.arange(len(best)), best]
            reward.best_store = np.where(still_best, best, reward.pull.argmax(axis=1))
        inputs = type(self.inputs)(reward, self.inputs.width)
        allowed = np.take_along_axis(is_open, inputs.candidates, axis=1)
        allowed = np.pad(allowed, ((0, 0), (1, 0)), constant_values=True)
        inputs.mask = np.where(allowed, inputs.mask, np.float32(MASKED))  # a row for each decision
        return inputs, np.arange(len(customer))
