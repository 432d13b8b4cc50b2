"""The runs that edits have replaced, so that any edit can be undone."""

from collections import deque
from dataclasses import dataclass
from typing import Self

from townlab_widgets.recipe import Recipe
from townlab_widgets.run import Run

MOST_EDITS = 100


@dataclass(eq=False)
class Kept:
    """A run as it stood. Without `run` itself, the recipe repeats it for `position` steps."""

    recipe: Recipe
    position: int
    replayed: Recipe | None
    run: Run | None = None

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls(run.recipe, run.scene.position, run.replayed)


class History:
    """Only the run that was left last stays in memory, so that going back to it takes no time."""

    def __init__(self) -> None:
        self.earlier: deque[Kept] = deque(maxlen=MOST_EDITS)
        self.later: deque[Kept] = deque(maxlen=MOST_EDITS)  # what undoing has left
        self.left: Kept | None = None  # how the run stood when the app was closed
        self._whole: Kept | None = None

    def hold(self, kept: Kept, run: Run) -> None:
        """Keep the run itself with its record, in place of any other."""
        self.release()
        kept.run, self._whole = run, kept

    def release(self) -> None:
        if self._whole is not None and self._whole.run is not None:
            self._whole.run.scene.close()
            self._whole.run = None

    def latest(self, scene: str) -> Kept | None:
        """How a scene stood when it was last left."""
        return next((kept for kept in reversed(self.earlier) if kept.recipe.scene == scene), None)
