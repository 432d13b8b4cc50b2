"""A trained policy, to use again on other customers, other stores or another city."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NoReturn

import torch

from townlab.errors import InputError
from townlab.hooks import Hook
from townlab.rl.checkpoint import load_checkpoint, save_checkpoint
from townlab.shopping.data.typology import Typology
from townlab.shopping.estimation.fitting import ChoiceModel
from townlab.shopping.settings import ShoppingSettings

KIND = "shopping policy"
SHIPPED = Path(__file__).parents[1] / "pretrained"


@dataclass(frozen=True, eq=False, repr=False)
class ShoppingPolicy:
    """The customers' and the stores' networks, and the typology. It names no customer."""

    settings: ShoppingSettings  # those it was trained with
    typology: Typology
    customer_weights: Mapping[str, torch.Tensor]
    store_weights: Mapping[str, torch.Tensor]
    stores: tuple[str, ...]
    city: str
    generated: bool  # whether it learned from any generated data
    model: ChoiceModel | None = None  # the coefficients of the estimated reward

    def check(self, settings: ShoppingSettings) -> None:
        """Refuse settings in which the networks' inputs would mean something else."""
        for name in ("inputs", "reward", "hidden_units"):
            if (trained := getattr(self.settings, name)) != getattr(settings, name):
                cure = "Use the preset and settings it was trained with."
                if isinstance(trained, Hook):
                    cure = f"Give that function again, as {name}={trained}."
                raise InputError(
                    f"The policy was trained with {name}={trained!r}, not "
                    f"{getattr(settings, name)!r}. {cure}"
                )

    def save(self, path: str | Path, *, overwrite: bool = False) -> Path:
        """Write one safetensors file. A user's function is stored by its name only."""
        save_checkpoint(path, KIND, *to_contents(self), overwrite=overwrite)
        return Path(path)

    @staticmethod
    def load(path: str | Path) -> "ShoppingPolicy":
        """Read what `save` wrote. No code in the file is run."""
        try:
            return from_contents(*load_checkpoint(path, KIND))
        except (KeyError, TypeError) as error:
            raise InputError(f"{path} is not a whole {KIND}: {error}.") from None

    def __repr__(self) -> str:
        rule, data = self.settings, " (generated data)" if self.generated else ""
        return f"ShoppingPolicy({rule.mode}, {rule.inputs} inputs, trained on {self.city}{data})"


def pretrained_policy(mode: str = "hybrid", preset: str = "default") -> ShoppingPolicy:
    """The policy at the end of a full run on the teaching city, with seed 0.

    The default preset's have the need-based reward. The estimated one is fitted to each city anew.
    """
    ShoppingSettings.preset(preset, mode=mode)  # refuses an unknown name
    return ShoppingPolicy.load(SHIPPED / f"{preset}_{mode}.safetensors")


def to_contents(policy: ShoppingPolicy) -> tuple[dict[str, torch.Tensor], dict[str, Any]]:
    """The tensors and facts that a file holds."""
    typology = {c.name: torch.tensor(getattr(policy.typology, c.name)) for c in fields(Typology)}
    facts: dict[str, Any] = {
        "stores": policy.stores,
        "city": policy.city,
        "generated": policy.generated,
    }
    tensors = nested(
        typology=typology, shoppers=policy.customer_weights, managers=policy.store_weights
    )
    if policy.model is not None:
        arrays, facts["model"] = policy.model.contents()
        tensors |= nested(model={name: torch.tensor(each.copy()) for name, each in arrays.items()})
    return tensors, {**facts, "settings": policy.settings.model_dump(mode="json")}


def from_contents(tensors: Mapping[str, torch.Tensor], facts: Mapping[str, Any]) -> ShoppingPolicy:
    """The reverse of `to_contents`."""
    named = ShoppingSettings.functions_named_in(facts["settings"])
    absent = {setting: _Absent(name) for setting, name in named.items()}
    settings, model = ShoppingSettings(**{**facts["settings"], **absent}), None
    if settings.is_estimated:
        arrays = {name: value.numpy() for name, value in part(tensors, "model").items()}
        model = ChoiceModel.from_contents(arrays, facts["model"])
    return ShoppingPolicy(
        settings,
        Typology(**{name: value.numpy() for name, value in part(tensors, "typology").items()}),
        part(tensors, "shoppers"),
        part(tensors, "managers"),
        tuple(facts["stores"]),
        str(facts["city"]),
        bool(facts["generated"]),
        model,
    )


class _Absent:
    """Stands in stored settings for a user's function, of which a file holds only the name."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __call__(self, *arguments: Any) -> NoReturn:
        raise InputError(f"A file holds only the name of the function {self.__name__}.")


def check_functions(settings: ShoppingSettings) -> None:
    """Refuse stored settings whose functions have not been given again."""
    for setting, hook in settings.hooks.items():
        if isinstance(hook.function, _Absent):
            raise InputError(
                f"This was saved with your function {hook}, and a file never holds code. "
                f"Give the function again, as {setting}={hook}."
            )


def with_functions(
    stored: ShoppingSettings, functions: Mapping[str, Callable[..., Any]]
) -> ShoppingSettings:
    """Stored settings with the user's functions given again, each under the name that it had."""
    for setting in functions.keys() - stored.hooks.keys():
        raise InputError(f"The run was saved with no function as `{setting}`. Leave it out.")
    settings = stored.replace(**functions)
    for setting, saved in stored.differences(settings).items():
        raise InputError(
            f"The run was saved with {setting}={saved}, not {getattr(settings, setting)}. "
            "Give the same function."
        )
    return settings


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
