"""One episode of `Environment` behind Gymnasium's interface, for agents of your own."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from townlab.arrays import Ints, Mask
from townlab.errors import InputError
from townlab.siting.environment import CHANNELS, UNPLACED, Environment, Images, StateMaps
from townlab.siting.evaluate.scoring import score
from townlab.siting.problem import Problem

COVERAGE_CHANNELS = ("uncovered", "gain")


class SitingEnv(gymnasium.Env[Images, Any]):
    """Open the problem's stores one at a time, in the environment that GeoPPO trains in.

    Actions
        The row number of a candidate. `action_masks()` says which are legal, in the form that
        sb3-contrib's MaskablePPO looks for.
    Observations
        Channels × rows × columns, from 0 to 1, named in `channels`: population, existing stores,
        roads, amenities and selected cells; then, with `coverage_channels`, uncovered demand and
        marginal gain, which is 0 for a user's objective. `board.grid` is their grid.
    Rewards
        Equation 11 with the problem's objective and weights. An illegal action opens nothing and
        costs 1.
    End
        After one step for each store, or sooner if the spacing or the budget leaves no legal site.
    Info
        `sites`, their `coverage` as `score` gives it, and `legal`, for the last action.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, problem: Problem, render_mode: str | None = None) -> None:
        if not problem.picks:
            raise InputError(
                "Every store is required, so there is nothing to choose. Raise stores."
            )
        s, coverage = problem.settings, problem.coverage
        problem = problem.coarse() if problem.measured else problem
        self.problem, self.board, self.render_mode = problem, StateMaps(problem), render_mode
        self.channels = (*CHANNELS, *COVERAGE_CHANNELS) if s.coverage_channels else CHANNELS
        self.action_space = spaces.Discrete(len(problem.candidates))
        self.observation_space = spaces.Box(0, 1, (len(self.channels), *self.board.grid.shape))
        self._uncovered_at_first = coverage.open_weight / s.coverage_weight
        self._coverage_at_first = score(problem, problem.required).coverage
        self._start()
        self._cells = self.board.grid.cell_of(self._episode.tracker.unmet()[0])

    @property
    def sites(self) -> Ints:
        """The stores opened so far, required ones included."""
        picks = self._episode.sites[0]
        return self.problem.with_required(picks[picks != UNPLACED])

    def action_masks(self) -> Mask:
        """Which actions are legal now."""
        return np.array(self._episode.legal[0])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Images, dict[str, Any]]:
        super().reset(seed=seed)
        self._start()
        return self._state()[: len(self.channels)], self._info()

    def step(self, action: Any) -> tuple[Images, float, bool, bool, dict[str, Any]]:
        problem, episode = self.problem, self._episode
        if episode.done:
            raise InputError("The episode is over. Call reset().")
        before = float(episode.tracker.earned[0])
        reward = float(episode.step(np.array([int(action)]))[0])
        is_legal = bool(episode.sites[0, episode.steps - 1] != UNPLACED)
        added = self._cover(int(action)) if is_legal else 0.0
        if problem.objective is problem.coverage and problem.coverage.groups is not None:
            # The batch counts whole groups of demand, for speed. One episode can count people.
            by_groups = float(episode.tracker.earned[0]) - before
            reward += problem.settings.coverage_weight * added - by_groups
        is_over = episode.done or not episode.legal.any()
        info = {**self._info(), "legal": is_legal}
        return self._state()[: len(self.channels)], reward, is_over, False, info

    def render(self) -> Any:
        """Uncovered demand, with the new stores in red."""
        if self.render_mode is None:
            return None
        from matplotlib import colormaps

        from townlab import figures

        *_, selected, uncovered, _ = self._state()
        image: NDArray[np.uint8] = colormaps[figures.AMOUNTS](uncovered, bytes=True)[..., :3]
        image[selected > 0] = list(bytes.fromhex(figures.NEW_STORE[1:]))
        return image.repeat(8, axis=0).repeat(8, axis=1)

    def _start(self) -> None:
        self._episode = Environment(self.problem)
        self._uncovered = self._uncovered_at_first.copy()
        self._coverage = self._coverage_at_first

    def _cover(self, site: int) -> float:
        """Open a store on the scorer's demand points, and return the share that it adds."""
        problem = self.problem
        store = problem.candidates.take(np.array([site]))
        [points] = store.each_reach(problem.demand_index, problem.radius)
        added = float(self._uncovered[points].sum())
        self._uncovered[points] = 0
        self._coverage = min(self._coverage + added, 1.0)
        return added

    def _state(self) -> Images:
        """The paper's five channels, and then the coverage channels as images."""
        maps, episode = self.board, self._episode
        uncovered = np.bincount(self._cells, episode.tracker.unmet()[1], maps.grid.size)
        gain = np.zeros(maps.grid.size)
        np.maximum.at(gain, maps.site_cells, episode.observed_gains()[0] * episode.legal[0])
        scaled = [(v / max(v.max(), 1e-12)).reshape(maps.grid.shape) for v in (uncovered, gain)]
        return np.array([*maps.fixed, maps.selected(episode)[0], *scaled], dtype=np.float32)

    def _info(self) -> dict[str, Any]:
        return {"coverage": self._coverage, "sites": self.sites}
