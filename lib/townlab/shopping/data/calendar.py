"""The model's calendar. Step 0 is a Monday morning, and a step is one of four slots in a day."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

SLOTS = ("morning", "afternoon", "evening", "night")
DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
DAY, WEEK, FOUR_WEEKS = 4, 28, 112  # in steps

# Look-ups by slot of the week, which is step % WEEK.
SLOT_OF_DAY = np.arange(WEEK) % DAY
DAY_OF_WEEK = np.arange(WEEK) // DAY
IS_EVENING = SLOT_OF_DAY == 2
IS_OPEN = SLOT_OF_DAY != 3  # nobody shops at night
IS_WEEKEND = DAY_OF_WEEK >= 5
TO_NEXT_DECISION = np.where(IS_EVENING, 2, 1)

# Morning is 8 to 12, afternoon 12 to 17 and evening 17 to 23. A purchase at night goes to the
# nearer of them: before 4 to the evening of the day before, and from 4 to the morning.
_SLOT_OF_HOUR = np.repeat([2 - DAY, 0, 1, 2], [4, 8, 5, 7]).astype(np.int32)


def steps_of(times: NDArray[Any]) -> tuple[NDArray[np.int32], int]:
    """The step of each time, counted from the first one's Monday, and how many were at night."""
    hours = times.astype("datetime64[h]").view(np.int64).astype(np.int32)
    day, hour = np.divmod(hours + 3 * 24, 24)  # 1 January 1970 was a Thursday
    steps = day * DAY + _SLOT_OF_HOUR[hour]
    return steps - steps.min() // WEEK * WEEK, int(np.count_nonzero((hour < 8) | (hour == 23)))
