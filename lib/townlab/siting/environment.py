"""Store siting as a Gymnasium environment, for agents of your own."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from matplotlib import colormaps
from numpy.typing import NDArray

from townlab import figures
from townlab.arrays import Ints, Mask
from townlab.errors import InputError
from townlab.siting.board import CHANNELS, Board, Images
from townlab.siting.episodes import UNPLACED, WASTED_STEP, Episodes
from townlab.siting.problem import Problem
from townlab.siting.scoring import Score, score


class SitingEnv(gymnasium.Env[Images, Any]):
    """Open the problem's stores one at a time.

    Actions
        The row number of a candidate. `action_masks()` says which are legal, in the form that
        sb3-contrib's MaskablePPO looks for.
    Observations
        Channels × rows × columns, from 0 to 1, named in `channels`: population, existing stores,
        roads, amenities and selected cells; then, with `coverage_channels`, uncovered demand and
        marginal gain.
    Rewards
        Equation 11 with the problem's weights. An illegal action opens nothing and costs 1.
    End
        After one step for each store, or sooner if the least spacing leaves no legal site.
    Info
        `sites`, their `coverage` as `score` gives it, and `legal`, for the last action.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012
    _score: Score  # of the stores opened so far

    def __init__(self, problem: Problem, render_mode: str | None = None) -> None:
        if not problem.objective.picks:
            raise InputError(
                "Every store is required, so there is nothing to choose. Raise stores."
            )
        self.problem, self.board, self.render_mode = problem, Board(problem), render_mode
        self.channels = CHANNELS if problem.settings.coverage_channels else CHANNELS[:5]
        self.action_space = spaces.Discrete(len(problem.candidates))
        self.observation_space = spaces.Box(0, 1, (len(self.channels), *self.board.grid.shape))
        self._start()

    @property
    def sites(self) -> Ints:
        """The stores opened so far, required ones included."""
        return self.problem.with_required(self._episode.best())

    def action_masks(self) -> Mask:
        """Which actions are legal now."""
        return np.array(self._episode.legal[0])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Images, dict[str, Any]]:
        super().reset(seed=seed)
        self._start()
        return self._observation(), self._info()

    def step(self, action: Any) -> tuple[Images, float, bool, bool, dict[str, Any]]:
        episode = self._episode
        if episode.done:
            raise InputError("The episode is over. Call reset().")
        episode.step(np.array([int(action)]))
        before, self._score = self._score, score(self.problem, self.sites)
        reward = self._score.objective - before.objective
        is_legal = bool(episode.sites[0, episode.steps - 1] != UNPLACED)
        is_over = episode.done or not episode.legal.any()
        info = {**self._info(), "legal": is_legal}
        return self._observation(), reward if is_legal else WASTED_STEP, is_over, False, info

    def render(self) -> Any:
        """Uncovered demand, with the new stores in red."""
        if self.render_mode is None:
            return None
        *_, selected, uncovered, _ = self.board.state(self._episode)
        image: NDArray[np.uint8] = colormaps[figures.AMOUNTS](uncovered, bytes=True)[..., :3]
        image[selected > 0] = list(bytes.fromhex(figures.NEW_STORE[1:]))
        return image.repeat(8, axis=0).repeat(8, axis=1)

    def _start(self) -> None:
        self._episode = Episodes(self.problem.objective, 1)
        self._score = score(self.problem, self.sites)

    def _observation(self) -> Images:
        return self.board.state(self._episode)[: len(self.channels)]

    def _info(self) -> dict[str, Any]:
        return {"coverage": self._score.coverage, "sites": self.sites}
