"""One worker thread for each open app. It alone touches the run, and the page queues its jobs."""

import ctypes
import gc
import logging
import math
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any, Protocol

from townlab.arrays import Floats
from townlab.city.city import City
from townlab.errors import InputError
from townlab_widgets.picture import Picture
from townlab_widgets.recipe import Recipe
from townlab_widgets.run import Run, Scenes, first_recipe, scene_for

SPEEDS = {"slow": 0.25, "normal": 1.0, "fast": 5.0, "flat out": math.inf}
FRAME_S, FLAT_OUT_FRAME_S = 1 / 20, 1 / 3  # the least time between pictures
MAX_PLAYERS = 32
MAX_JOBS = 64

_seats = threading.BoundedSemaphore(MAX_PLAYERS)


def _release_memory() -> None:
    """Models hold cycles, and glibc keeps freed pages for itself until it is asked."""
    gc.collect()
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)


class Screen(Protocol):
    """Where a player shows things."""

    def show(self, run: Run, picture: Picture) -> None:
        """Draw, and call the player's `seen` once the viewer has the picture."""

    def tell(self, *, busy: str | None = None, problem: str | None = None) -> None:
        """Show the player's state, with a new message if one is given. Empty text clears it."""


class Player:
    """Every method returns at once, so that the page answers even during a long step."""

    def __init__(self, scenes: Scenes, city: City, screen: Screen) -> None:
        self.scenes, self.city, self.screen = scenes, city, screen
        self.run: Run | None = None
        self.playing, self.speed = False, "normal"
        self._jobs: deque[Callable[[], object]] = deque(maxlen=MAX_JOBS)
        self._wake = threading.Event()
        self._closed = self._stale = False
        self._seen, self._working = True, ""
        self._step_due = self._frame_due = 0.0
        self.thread = threading.Thread(target=self._work, name="townlab player", daemon=True)

    def start(self) -> None:
        self.open_scene(self.scenes[0].NAME)
        self.thread.start()

    def close(self) -> None:
        """The worker ends after its present step, and releases the run."""
        self._closed = True
        self._wake.set()

    def play(self) -> None:
        def rewind(run: Run) -> None:
            if run.ended:
                run.seek(0)

        self.later(rewind)
        self.playing, self._step_due = True, 0.0
        self.screen.tell()
        self._wake.set()

    def pause(self) -> None:
        self.playing = False
        self.screen.tell()

    def set_speed(self, speed: str) -> None:
        if speed in SPEEDS:
            self.speed, self._step_due = speed, 0.0
            self.screen.tell()
            self._wake.set()

    def step(self) -> None:
        def job(run: Run) -> None:
            if run.cursor == run.scene.position and not (run.ended or run.scene.ready()):
                self.screen.tell(busy=run.scene.working or "Working")
            run.skip()

        self.pause()
        self.later(job)

    def back(self) -> None:
        self.pause()
        self.later(lambda run: run.seek(run.timeline.at(run.cursor)[0] - 1))

    def seek(self, step: float) -> None:
        self.pause()
        self.later(lambda run: run.seek(step))

    def reset(self, **changes: Any) -> None:
        """Start again with the settings as they stand, or with another seed or settings."""
        self.pause()
        self.later(lambda run: self._restart(run, **changes))

    def preset(self, name: str) -> None:
        self.later(lambda run: self._restart(run, settings=run.scene.preset(self.city, name)))

    def open_scene(self, name: str) -> None:
        self.playing = False
        for kind in self.scenes:
            if name == kind.NAME:
                self._post(lambda kind=kind: self._begin(first_recipe(kind, self.city)))

    def replay(self, text: str) -> None:
        """Play a saved run from its start."""

        def job() -> None:
            self._begin(Recipe.read(text))
            self.play()

        self._post(job)

    def change(self, name: str, value: Any) -> None:
        """A live setting applies now, and any other restarts the run."""

        def job(run: Run) -> None:
            if run.scene.is_live(name):
                run.act("change", **{name: value})
            else:
                self._restart(run, settings={**dict(run.scene.settings), name: value})

        self.later(job)

    def click(self, panel: int, xy: Floats) -> None:
        def job(run: Run) -> None:
            if changes := run.click(panel, xy):
                self._restart(run, settings={**dict(run.scene.settings), **changes})
                if run.scene.PLAYS_AFTER_CLICK:
                    self.play()

        self.later(job)

    def later(self, job: Callable[[Run], object]) -> None:
        """Have the worker do something to the run, and then draw it."""
        self._post(lambda: self.run and job(self.run))

    def seen(self) -> None:
        """The viewer has the last picture. Waiting for this keeps a slow screen from lagging."""
        self._seen = True
        self._wake.set()

    def _post(self, job: Callable[..., object]) -> None:
        self._jobs.append(job)
        self._wake.set()

    def _restart(self, run: Run, **changes: Any) -> None:
        now = {"settings": dict(run.scene.settings), "actions": (), **changes}
        self._begin(run.scene.recipe.replace(**now))

    def _begin(self, recipe: Recipe) -> None:
        """If the new run cannot start, the old one stays."""
        kind, old = scene_for(recipe, self.scenes, self.city), self.run
        self.screen.tell(busy=kind.WAIT, problem="")
        look = old.lasting if old and type(old.scene) is kind else None
        self.run = Run(self.scenes, self.city, recipe, look)
        if old is not None:
            old.scene.close()

    def _work(self) -> None:
        if not _seats.acquire(blocking=False):
            self.screen.tell(problem=f"{MAX_PLAYERS} apps are open. Close one, and reload this.")
            return
        try:
            while not self._closed:
                self._wake.clear()
                self._wake.wait(self._guarded(self._turn))
        finally:
            if self.run is not None:
                self.run.scene.close()
            self.run = None
            self._jobs.clear()
            _seats.release()
            _release_memory()

    def _guarded(self, turn: Callable[[], float | None]) -> float | None:
        try:
            return turn()
        except InputError as error:
            problem = str(error)
        except OSError as error:  # such as a full disk under a compiled kernel's cache
            problem = f"The server could not go on: {error.strerror}. Mend that, and reset the run."
        except Exception as error:
            if self._closed:
                return 0
            logging.getLogger(__name__).exception("The app failed.")
            problem = f"townlab has a fault ({type(error).__name__}). Reset the run to go on."
        self.playing, self._seen = False, True
        self.screen.tell(busy="", problem=problem)
        return 0

    def _turn(self) -> float | None:
        """Do the most urgent thing, and return the seconds to sleep, or None to wait."""
        if self._jobs:
            self._stale = True
            self._jobs.popleft()()
            self.screen.tell(busy="")
            self._working = ""
            return 0
        if (run := self.run) is None:
            return None
        now, flat_out = time.monotonic(), self.playing and SPEEDS[self.speed] == math.inf
        if self._stale and self._seen and (now >= self._frame_due or not self.playing):
            self._stale = False
            picture, self._seen = run.picture(), False
            self.screen.show(run, picture)
            self._frame_due = now + (FLAT_OUT_FRAME_S if flat_out else FRAME_S)
            return 0
        if not self.playing:
            self._say("")
            return None
        if now < self._step_due:
            return min(self._step_due - now, FRAME_S)
        self._play_on(run, now)
        return 0

    def _play_on(self, run: Run, now: float) -> None:
        before = run.cursor
        run.advance()
        self._say(run.scene.working if run.cursor == before else "")
        if run.cursor != before:
            rest_s = run.scene.beats(run.cursor) / (run.scene.PACE * SPEEDS[self.speed])
            # A little catching up evens out the time spent drawing; more would show as a burst.
            self._stale, self._step_due = True, max(self._step_due, now - 0.1) + rest_s
        if run.ended:
            self.pause()

    def _say(self, working: str) -> None:
        if working != self._working:
            self._working = working
            self.screen.tell(busy=working)
