"""Training the policies that ship with townlab, on the teaching city's generated log."""

from pathlib import Path
from typing import Any

from townlab.city.city import City
from townlab.errors import InputError
from townlab.files import staged
from townlab.shopping.extensions.policy import SHIPPED
from townlab.shopping.model import Simulation

TEACHING_CITY = "montreal"
PRESETS, MODES = ("default", "paper"), ("offline", "online", "hybrid")


def pretrain_policies(
    folder: str | Path = SHIPPED,
    city: City | None = None,
    *,
    seed: int = 0,
    overwrite: bool = False,
    progress: bool = False,
    **settings: Any,
) -> list[Path]:
    """Train and save a policy for each preset and mode, by default on the teaching city."""
    paths = {(p, m): Path(folder) / f"{p}_{m}.safetensors" for p in PRESETS for m in MODES}
    if not overwrite and any(path.exists() for path in paths.values()):  # before the long part
        raise InputError(f"{folder} already holds policies. Choose another folder, or overwrite.")
    if city is None:
        from townlab.city.load import load_city

        city = load_city(TEACHING_CITY)
    with staged(folder, overwrite=overwrite) as scratch:
        for (preset, mode), path in paths.items():
            options: dict[str, Any] = {"seed": seed, "progress": progress, **settings, "mode": mode}
            options |= {"reward": "need"} if preset == "default" else {}
            simulation = Simulation(city, preset=preset, **options)
            simulation.run_model(progress=progress)
            simulation.policy().save(scratch / path.name)
    return list(paths.values())
