"""A run in one file, from which it continues exactly as if it had never stopped.

Its rewards and choices would give homes away. They are encrypted with a key made from the exact
homes, so the file tells nothing about a customer to anyone who does not have the city already.
"""

import secrets
from collections.abc import Callable
from dataclasses import fields, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from townlab.errors import InputError
from townlab.rl.checkpoint import load_checkpoint, save_checkpoint
from townlab.rl.replay import Columns
from townlab.shopping.policy import ShoppingPolicy, nested, part
from townlab.shopping.setting_up import Setup
from townlab.shopping.simulation import Simulation
from townlab.shopping.tables import Stores

KIND = "shopping run"
KEY = b"key"  # sets the key apart from the fingerprint, which the file shows
RECORD = ("notes", "generated", "imputed")


def fingerprint(setup: Setup, purpose: bytes = b"") -> str:
    """Tells one run's customers, stores and log from another's, to the metre."""
    parts = [setup.customers.keys, setup.stores.keys, setup.stores.floor_area_m2.round()]
    parts += [setup.customers.xy.round(), setup.stores.xy.round(), setup.customers.cluster]
    if setup.evidence is not None:
        parts += [setup.evidence.training.step, setup.evidence.training.store]
    digest = sha256(purpose)
    for values in parts:
        digest.update(values.astype(np.int64).tobytes())
    return digest.hexdigest()


def _cipher(setup: Setup) -> AESGCM:
    return AESGCM(bytes.fromhex(fingerprint(setup, KEY)))


def _sealed(state: Columns, setup: Setup) -> tuple[torch.Tensor, str]:
    """The state as encrypted bytes, and the nonce that is needed to open them."""
    data = safetensors.torch.save({name: torch.tensor(values) for name, values in state.items()})
    nonce = secrets.token_bytes(12)
    sealed = bytearray(_cipher(setup).encrypt(nonce, data, None))
    return torch.frombuffer(sealed, dtype=torch.uint8), nonce.hex()


def _state(tensors: dict[str, torch.Tensor], facts: dict[str, Any], setup: Setup) -> Columns:
    """The reverse of `_sealed`. Format 1 held the state in the open."""
    if "sealed" not in tensors:
        state = {name: value.numpy() for name, value in part(tensors, "state").items()}
        return {**state, "history/coarse": state["history/totals"][..., : len(setup.typology)]}
    nonce, sealed = bytes.fromhex(facts["nonce"]), tensors["sealed"].numpy().tobytes()
    try:
        data = _cipher(setup).decrypt(nonce, sealed, None)
    except InvalidTag:
        raise ValueError("its state is damaged") from None
    return {name: value.numpy() for name, value in safetensors.torch.load(data).items()}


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
    sealed, facts["nonce"] = _sealed(simulation.state(), setup)
    tensors = {**nested(policy=policy), "sealed": sealed}
    save_checkpoint(path, KIND, tensors, facts, overwrite=overwrite)


def read[T: Simulation](path: str | Path, start: Callable[[ShoppingPolicy, int], T]) -> T:
    """Build a model with `start(policy, seed)`, and bring it to where the saved one was."""
    tensors, facts = load_checkpoint(path, KIND)
    try:
        # A run from before this setting existed took its log as it was, and must go on doing so.
        facts["settings"].setdefault("log_as_is", True)
        model = start(ShoppingPolicy.from_contents(part(tensors, "policy"), facts), facts["seed"])
        if fingerprint(model.setup) != facts["fingerprint"]:
            raise InputError(
                f"{path} was saved with other customers, stores or transactions. "
                f"Resume it with the city ({facts['city']}) and any homes that it began with."
            )
        market = {name: np.array(values) for name, values in facts["market"].items()}
        stores = Stores(**{**market, "ids": market["ids"].astype(object)})
        model.restore(stores, _state(tensors, facts, model.setup))
        record: dict[str, Any] = {name: tuple(facts["record"][name]) for name in RECORD}
        model.setup, model.seconds = replace(model.setup, **record), float(facts["seconds"])
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{path} is not a whole {KIND}: {error}.") from None
    model.begin_here()
    return model
