"""An objective as a table of sites × demand points, and compiled sums over it."""

from typing import NamedTuple

import numpy as np

from townlab.arrays import Floats, Ints
from townlab.compiling import kernel


class Table(NamedTuple):
    """What each site offers to each demand point. A plan earns Σ weight · worth(level) + Σ bonus.

    With `is_odds` (sales), a point's level is the sum of the open sites' values, and its worth is
    level / (1 + level). Otherwise (distance, coverage) the level is the largest of those values,
    and is its own worth. No value is negative, and the level is 0 with no site open.
    """

    values: Floats
    weight: Floats
    bonus: Floats  # the other terms of the reward, for each site
    is_odds: bool
    step: float = 0.0  # the values of any two plans differ by a multiple of this

    def take(self, sites: Ints) -> "Table":
        """The rows of some sites."""
        return self._replace(values=self.values[sites], bonus=self.bonus[sites])


@kernel()
def level_of(table: Table, sites: Ints) -> Floats:
    """Each point's level when these sites are open."""
    level = np.zeros(len(table.weight))
    for site in sites:
        row = table.values[site]
        for i in range(len(level)):
            level[i] = level[i] + row[i] if table.is_odds else max(level[i], row[i])
    return level


@kernel(fastmath=True, error_model="numpy")
def earned_at(table: Table, level: Floats) -> float:
    """Σ weight · worth(level)."""
    total = 0.0
    for i in range(len(level)):
        total += table.weight[i] * (level[i] / (1 + level[i]) if table.is_odds else level[i])
    return total


@kernel()
def plan_value(table: Table, sites: Ints) -> float:
    """What a plan of distinct sites earns."""
    return earned_at(table, level_of(table, sites)) + float(table.bonus[sites].sum())


@kernel(fastmath=True, error_model="numpy")
def gains_at(table: Table, levels: Floats) -> Floats:
    """For each row of `levels`, what each site would add, without its bonus.

    The sums keep the table's precision, since single precision is several times as quick.
    """
    values = table.values
    gains = np.empty((len(levels), len(values)))
    zero = np.zeros(1, values.dtype)[0]
    for plan in range(len(levels)):
        level = (levels[plan] + table.is_odds).astype(values.dtype)
        weight = (table.weight / level if table.is_odds else table.weight).astype(values.dtype)
        for site in range(len(values)):
            row, total = values[site], zero
            if table.is_odds:
                for i in range(len(row)):
                    total += weight[i] * row[i] / (level[i] + row[i])
            else:
                for i in range(len(row)):
                    total += weight[i] * max(row[i] - level[i], zero)
            gains[plan, site] = total
    return gains
