"""The cities that a server offers. A visitor chooses one by its key, and so names no file."""

import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from townlab.city.city import City
from townlab.city.load import find_city, load_city, samples
from townlab.city.reading.city_toml import read_spec
from townlab.files import bundled


def source_of(city: str | Path) -> str:
    """What a script can give to `load_city`, from any working folder."""
    file = find_city(city).resolve()
    if file.parent.parent == bundled("data_samples").resolve():
        return file.parent.name
    return str(file.parent if file.name == "city.toml" else file)


@dataclass(eq=False)
class Offer:
    """`source` is None where visitors must not learn the city's folder."""

    file: Path
    name: str
    source: str | None
    _city: City | None = None
    _reading: threading.Lock = field(default_factory=threading.Lock)

    @property
    def city(self) -> City:
        """Read at its first use, and once for all tabs."""
        with self._reading:
            if self._city is None:
                self._city = load_city(self.file)
            return self._city


def offers(given: Sequence[str], *, private: bool) -> dict[str, Offer]:
    """The command's cities, and then the other samples."""
    # By path, since a folder with a sample's name would be found before the sample.
    shipped: list[str | Path] = [bundled("data_samples") / name for name in samples()]
    found: dict[str, Offer] = {}
    for file in dict.fromkeys(find_city(each).resolve() for each in [*given, *shipped]):
        name, source = read_spec(file).name, source_of(file)
        is_sample = source in samples()
        key = source if is_sample else re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_") or "city"
        while key in found or (key in samples() and not is_sample):
            key, name = f"{key}_", f"{name} (yours)" if key in samples() else f"{name} (another)"
        found[key] = Offer(file, name, source if private or is_sample else None)
    return found
