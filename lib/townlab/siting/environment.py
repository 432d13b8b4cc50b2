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
from townlab.siting.objective import open_weight
from townlab.siting.problem import Problem
from townlab.siting.scoring import score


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

    def __init__(self, problem: Problem, render_mode: str | None = None) -> None:
        if not problem.objective.picks:
            raise InputError(
                "Every store is required, so there is nothing to choose. Raise stores."
            )
        self.problem, self.board, self.render_mode = problem, Board(problem), render_mode
        self.channels = CHANNELS if problem.settings.coverage_channels else CHANNELS[:5]
        self.action_space = spaces.Discrete(len(problem.candidates))
        self.observation_space = spaces.Box(0, 1, (len(self.channels), *self.board.grid.shape))
        self._uncovered_at_first = open_weight(problem) / problem.settings.coverage_weight
        self._coverage_at_first = score(problem, problem.required).coverage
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
        before = float(episode.coverage_reward[0])
        reward = float(episode.step(np.array([int(action)]))[0])
        is_legal = bool(episode.sites[0, episode.steps - 1] != UNPLACED)
        added = self._cover(int(action)) if is_legal else 0.0
        if self.problem.groups is not None:  # the episode counts whole groups, and we count people
            by_groups = float(episode.coverage_reward[0]) - before
            reward += self.problem.settings.coverage_weight * added - by_groups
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
        self._uncovered = self._uncovered_at_first.copy()
        self._coverage = self._coverage_at_first

    def _cover(self, site: int) -> float:
        """Open a store on the scorer's demand points, and return the share that it adds."""
        problem = self.problem
        store = problem.candidates.take(np.array([site]))
        [points] = store.each_reach(problem.demand_index, problem.settings.radius_m)
        added = float(self._uncovered[points].sum())
        self._uncovered[points] = 0
        self._coverage = min(self._coverage + added, 1.0)
        return added

    def _observation(self) -> Images:
        return self.board.state(self._episode)[: len(self.channels)]

    def _info(self) -> dict[str, Any]:
        return {"coverage": self._coverage, "sites": self.sites}
