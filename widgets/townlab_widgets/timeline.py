"""The past of a run, in bounded memory."""

from bisect import bisect_right

MOST_MOMENTS = 256
MOST_BYTES = 200_000_000


class Timeline[M]:
    """Keeps the present, and evenly spaced earlier moments: when full, it drops every other one."""

    def __init__(self, moment: M, weight: int = 0) -> None:
        self.room = max(min(MOST_MOMENTS, MOST_BYTES // max(weight, 1)), 4)
        self.stride = 1
        self.steps, self.moments = [0], [moment]

    def record(self, step: int, moment: M) -> None:
        """Make this the present."""
        if self.steps[-1] == step or self.steps[-1] % self.stride:
            self.steps.pop()
            self.moments.pop()
        if len(self.steps) >= self.room:
            self.stride *= 2
            self.steps, self.moments = self.steps[::2], self.moments[::2]
        self.steps.append(step)
        self.moments.append(moment)

    def at(self, step: float) -> tuple[int, M]:
        """The latest moment that is not after `step`."""
        place = max(bisect_right(self.steps, step) - 1, 0)
        return self.steps[place], self.moments[place]

    def after(self, step: int) -> int:
        """The next step that has a moment, or the present."""
        return self.steps[min(bisect_right(self.steps, step), len(self.steps) - 1)]
