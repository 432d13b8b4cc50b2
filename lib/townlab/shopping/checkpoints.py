"""A run in one file, from which it continues exactly as if it had never stopped."""

from collections.abc import Callable
from dataclasses import fields, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import torch

from townlab.errors import InputError
from townlab.rl.checkpoint import load_checkpoint, save_checkpoint
from townlab.shopping.policy import ShoppingPolicy, nested, part
from townlab.shopping.setting_up import Setup
from townlab.shopping.simulation import Simulation
from townlab.shopping.tables import Stores

KIND = "shopping run"
RECORD = ("notes", "generated", "imputed")


def fingerprint(setup: Setup) -> str:
    """Tells one run's customers, stores and log from another's, to the metre."""
    parts = [setup.customers.keys, setup.stores.keys, setup.stores.floor_area_m2.round()]
    parts += [setup.customers.xy.round(), setup.stores.xy.round(), setup.customers.cluster]
    if setup.evidence is not None:
        parts += [setup.evidence.training.step, setup.evidence.training.store]
    digest = sha256()
    for values in parts:
        digest.update(values.astype(np.int64).tobytes())
    return digest.hexdigest()


def write(simulation: Simulation, path: str | Path, overwrite: bool) -> None:
    """The city is not stored, but the simulated trips are."""
    policy, facts = simulation.policy().contents()
    stores, setup = simulation.stores, simulation.setup
    facts |= {
        "seed": int(simulation.seed),
        "seconds": simulation.seconds,
        "fingerprint": fingerprint(setup),
        "record": {name: getattr(setup, name) for name in RECORD},
        "market": {column.name: getattr(stores, column.name).tolist() for column in fields(Stores)},
    }
    state = {name: torch.from_numpy(values) for name, values in simulation.state().items()}
    save_checkpoint(path, KIND, nested(policy=policy, state=state), facts, overwrite=overwrite)


def read[T: Simulation](path: str | Path, start: Callable[[ShoppingPolicy, int], T]) -> T:
    """Build a model with `start(policy, seed)`, and bring it to where the saved one was."""
    tensors, facts = load_checkpoint(path, KIND)
    try:
        model = start(ShoppingPolicy.from_contents(part(tensors, "policy"), facts), facts["seed"])
        if fingerprint(model.setup) != facts["fingerprint"]:
            raise InputError(
                f"{path} was saved with other customers, stores or transactions. "
                f"Resume it with the city ({facts['city']}) and any homes that it began with."
            )
        market = {name: np.array(values) for name, values in facts["market"].items()}
        stores = Stores(**{**market, "ids": market["ids"].astype(object)})
        model.restore(
            stores, {name: value.numpy() for name, value in part(tensors, "state").items()}
        )
        record: dict[str, Any] = {name: tuple(facts["record"][name]) for name in RECORD}
        model.setup, model.seconds = replace(model.setup, **record), float(facts["seconds"])
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{path} is not a whole {KIND}: {error}.") from None
    model.begin_here()
    return model
