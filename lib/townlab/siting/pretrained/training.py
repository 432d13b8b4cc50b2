"""One small policy for every city: how it is trained on generated cities, stored and used."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from townlab.city.generator import generate_city
from townlab.errors import InputError
from townlab.progress import progress_bar
from townlab.rl.checkpoint import load_checkpoint, save_checkpoint
from townlab.rl.ppo import PPO, Observation
from townlab.rl.runtime import find_device, torch_threads
from townlab.siting.environment import Environment
from townlab.siting.evaluate.plan import Plan, PolicyPlans, learned_plan
from townlab.siting.geoppo import play
from townlab.siting.pretrained.policy import TransferPolicy
from townlab.siting.problem import Problem, make_problem
from townlab.siting.settings import PAPER_CELL_M
from townlab.siting.solvers.greedy import greedy
from townlab.siting.solvers.timer import Timer

KIND = "siting policy"
SHIPPED = Path(__file__).with_name("policy.safetensors")
FIRST_CITY_SEED = 1_000_000  # lower seeds are never trained on, so they are fair tests


def load_policy(path: str | Path | None = None, device: str = "cpu") -> TransferPolicy:
    """A policy that `pretrain` wrote, or the one that ships with townlab."""
    tensors, _ = load_checkpoint(path or SHIPPED, KIND)
    policy = TransferPolicy()
    wanted = {name: tensor.shape for name, tensor in policy.state_dict().items()}
    if {name: t.shape for name, t in tensors.items() if t.isfinite().all()} != wanted:
        raise InputError(f"{path} does not fit this version's siting policy. Train it again.")
    policy.load_state_dict(tensors)
    return policy.to(find_device(device))


def pretrained_plan(problem: Problem, seed: int, timer: Timer, path: str | Path | None) -> Plan:
    """The method `pretrained`."""
    policy = _ReportingPolicy(timer)
    policy.load_state_dict(load_policy(path).state_dict())
    plans = policy.to(find_device(problem.settings.device)).plan(problem, seed, timer)
    return learned_plan(problem, plans, partial(_untrained_plans, problem, seed))


class _ReportingPolicy(TransferPolicy):
    """Reports the share of all episodes' picks that it has made, with the likeliest plan.

    That plan is played first, so it is the best that is known while the samples are drawn.
    """

    def __init__(self, timer: Timer) -> None:
        super().__init__()
        self.timer, self.picks = timer, 0
        self.likeliest: Environment | None = None

    def observe(self, environment: Environment) -> Observation:
        problem, self.likeliest = environment.problem, self.likeliest or environment
        if self.likeliest.done:
            total = (problem.settings.samples + 1) * problem.picks
            self.timer.record(self.likeliest.best_picks(), self.picks / total)
        self.picks += len(environment.sites)
        return super().observe(environment)


def _untrained_plans(problem: Problem, seed: int) -> PolicyPlans:
    return TransferPolicy(seed).plan(problem, seed)


def pretrain(
    path: str | Path,
    *,
    updates: int = 2000,
    cities: int = 200,
    seed: int = 0,
    device: str = "cpu",
    progress: bool = False,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Train a policy by PPO on generated cities only, save it, and return its learning curve."""
    if updates < 1 or cities < 1:
        raise InputError("updates and cities must each be at least 1.")
    if Path(path).exists() and not overwrite:  # before the training, not after it
        raise InputError(f"{path} exists. Choose another file, or ask to overwrite.")
    rng = np.random.default_rng(seed)
    policy = TransferPolicy(seed).to(find_device(device))
    learner = PPO(policy, rng, gae_lambda=1.0, entropy_weight=0.1, epochs=1)
    maps = [_training_map(number, rng) for number in range(cities)]
    rows = []
    with torch_threads(1), progress_bar("Pretraining", updates, show=progress) as bar:
        for update in range(updates):
            problem = _training_problem(maps[rng.integers(cities)], rng)
            learner.learning_rate = 0.02 * (1 - update / updates)
            policy.set_problem(problem)
            environment = Environment(problem, 16)
            rollout = play(policy, environment, rng)
            assert rollout is not None
            losses = learner.update(rollout)
            by_greedy = problem.value(greedy(problem))
            over_greedy = float(environment.returns.mean() / by_greedy)
            rows.append(
                {"update": update + 1, "over_greedy": over_greedy, "entropy": losses["entropy"]}
            )
            bar.update()
    facts = {"updates": updates, "cities": cities, "seed": seed, "trained_on": "generated cities"}
    save_checkpoint(path, KIND, policy.state_dict(), facts, overwrite=overwrite)
    return pd.DataFrame(rows)


def _training_map(number: int, rng: np.random.Generator) -> Problem:
    """Cities of many sizes. One in four has stores of ours, and one in four is not on a grid."""
    area_km2, stores = rng.uniform(120, 600), int(rng.integers(2, 12))
    city = generate_city(
        FIRST_CITY_SEED + number, area_km2=area_km2, stores=stores, land=False, log=False
    )
    kind = number % 4
    if kind == 3:
        population = city.need("population", "pretraining")
        some = population.sample(min(int(area_km2), len(population)), random_state=rng)
        city = city.replace(population=some)
    # The paper's grid has few points, so updates are quick.
    return make_problem(
        city, greenfield=kind != 2, points=kind == 3, cell_m=PAPER_CELL_M, cell_centres=True
    )


def _training_problem(city_map: Problem, rng: np.random.Generator) -> Problem:
    """A radius of 1 to 3.5 cells, and stores whose discs add up to 20% to 100% of the city."""
    cells = rng.uniform(1.0, 3.5)
    stores = (
        rng.uniform(0.2, 1.0) * len((city_map.paper_grid or city_map).demand) / (np.pi * cells**2)
    )
    stores = np.clip(stores, 3, min(30, len(city_map.candidates) // 2))
    return city_map.replace(stores=int(stores), radius_m=cells * PAPER_CELL_M)
