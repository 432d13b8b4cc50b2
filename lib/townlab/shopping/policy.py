"""A trained policy, to use again on other customers, other stores or another city."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import torch

from townlab.errors import InputError
from townlab.rl.awac import AWAC
from townlab.rl.checkpoint import load_checkpoint, save_checkpoint
from townlab.shopping.settings import ShoppingSettings
from townlab.shopping.tables import Stores
from townlab.shopping.typology import Typology

KIND = "shopping policy"


def nested(**groups: Mapping[str, Any]) -> dict[str, Any]:
    """Several mappings as one, with names such as "market/step"."""
    return {
        f"{group}/{name}": value for group, part in groups.items() for name, value in part.items()
    }


def part(whole: Mapping[str, Any], group: str) -> dict[str, Any]:
    """One of the mappings that `nested` joined."""
    start = f"{group}/"
    return {
        name.removeprefix(start): value for name, value in whole.items() if name.startswith(start)
    }


@dataclass(frozen=True, eq=False, repr=False)
class ShoppingPolicy:
    """The customers' and the stores' networks, and the typology. It names no customer."""

    settings: ShoppingSettings  # those it was trained with
    typology: Typology
    shoppers: Mapping[str, torch.Tensor]
    managers: Mapping[str, torch.Tensor]
    stores: tuple[str, ...]
    city: str
    generated: bool  # whether it learned from any generated data

    def check(self, settings: ShoppingSettings, stores: Stores | None = None) -> None:
        """Refuse settings, or stores, in which the networks' inputs would mean something else."""
        for name in ("inputs", "reward", "hidden_units"):
            if (trained := getattr(self.settings, name)) != getattr(settings, name):
                raise InputError(
                    f"The policy was trained with {name}={trained!r}, not "
                    f"{getattr(settings, name)!r}. Use the preset and settings it was trained with."
                )
        if stores is not None and settings.inputs == "paper" and tuple(stores.ids) != self.stores:
            raise InputError(
                f"A policy with the paper's inputs knows only the {len(self.stores)} stores of "
                f"{self.city}. For other stores, train one with inputs='store_aware'."
            )

    def teach(self, shoppers: AWAC, managers: AWAC) -> None:
        """Copy the weights into a model's two learners."""
        try:
            shoppers.restore(self.shoppers)
            managers.restore(self.managers)
        except (KeyError, RuntimeError) as error:
            raise InputError(
                f"The policy does not fit its own settings: {error}. Train it again."
            ) from None

    def contents(self) -> tuple[dict[str, torch.Tensor], dict[str, Any]]:
        """The tensors and facts that a file holds."""
        typology = {c.name: torch.tensor(getattr(self.typology, c.name)) for c in fields(Typology)}
        facts = {"stores": self.stores, "city": self.city, "generated": self.generated}
        tensors = nested(typology=typology, shoppers=self.shoppers, managers=self.managers)
        return tensors, {**facts, "settings": self.settings.model_dump(mode="json")}

    @classmethod
    def from_contents(cls, tensors: Mapping[str, torch.Tensor], facts: Mapping[str, Any]) -> Self:
        """The reverse of `contents`."""
        return cls(
            ShoppingSettings(**facts["settings"]),
            Typology(**{name: value.numpy() for name, value in part(tensors, "typology").items()}),
            part(tensors, "shoppers"),
            part(tensors, "managers"),
            tuple(facts["stores"]),
            str(facts["city"]),
            bool(facts["generated"]),
        )

    def save(self, path: str | Path, *, overwrite: bool = False) -> Path:
        """Write one safetensors file."""
        save_checkpoint(path, KIND, *self.contents(), overwrite=overwrite)
        return Path(path)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read what `save` wrote. No code in the file is run."""
        try:
            return cls.from_contents(*load_checkpoint(path, KIND))
        except (KeyError, TypeError) as error:
            raise InputError(f"{path} is not a whole {KIND}: {error}.") from None

    def __repr__(self) -> str:
        rule, data = self.settings, " (generated data)" if self.generated else ""
        return f"ShoppingPolicy({rule.mode}, {rule.inputs} inputs, trained on {self.city}{data})"
