"""Where the pointer is, and what it is on."""

from dataclasses import dataclass

import numpy as np

from townlab.arrays import Floats


@dataclass(frozen=True, eq=False)
class Click:
    """A place in the city's CRS. `reach_m` is the ground under a few pixels at that zoom."""

    xy: Floats
    reach_m: float
    panel: int = 0

    def hit(self, places: Floats) -> int | None:
        """The row of the nearest place, if one is within reach."""
        metres = np.hypot(*(np.reshape(places, (-1, 2)) - self.xy).T)
        return int(metres.argmin()) if metres.min(initial=np.inf) <= self.reach_m else None
