"""Which raster is a land map, a population or a driver."""

import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from townlab.city.guessing.columns import YEAR
from townlab.city.guessing.guesses import Choice, Guesses, ToDo
from townlab.city.reading import sources
from townlab.city.reading.rasters import RasterFile, open_raster
from townlab.city.reading.spec import Source
from townlab.city.reading.words import PEOPLE, has_word, income_rank, words
from townlab.errors import InputError

MAP = "land[a-z]*|lulc|cover|use|urban[a-z]*|built[a-z]*|uso|occupation|ocsol|[a-z]*nutzung"
NOT_EVERYONE = "dens[a-z]*|dichte|child[a-z]*|(fe)?males?|(wo)?men|aged?|under|over|elderly|youth"
RASTER_OF_PEOPLE = f"(world|ghs)?({PEOPLE})"
MOST_CLASSES = 64
LEAST_SHARE_OF_GROWTH = 0.05  # a class that gave less may only have been mapped wrongly


def guess_land(folder: Path, rasters: list[str], protected: list[str], guesses: Guesses) -> None:
    """Add [land], or a [population] that is a raster, to the guesses."""
    maps: dict[str, list[str]] = defaultdict(list)
    people: dict[str, list[str]] = defaultdict(list)
    drivers, classed = {}, {}
    series = Counter(re.sub(YEAR, "", Path(name).stem) for name in rasters)
    has_named_map = any(has_word(Path(name).stem, MAP) and _year(name) for name in rasters)
    for name in rasters:
        stem, year = Path(name).stem, _year(name)
        # 2001.tif, or one of nlcd_2001.tif and nlcd_2011.tif.
        is_dated = words(stem) == [year] or series[re.sub(YEAR, "", stem)] > 1
        may_be_map = has_word(stem, MAP) or (is_dated and not has_named_map)
        try:
            file = open_raster(sources.locate(Source(file=name), "new", folder))
            if has_word(stem, RASTER_OF_PEOPLE):
                people[year].append(name)
            elif year and may_be_map and "protect" not in stem.lower() and _classes(file):
                maps[year].append(name)
                classed[year] = file
            elif "protect" in stem.lower():
                protected.append(name)
            else:
                drivers[stem.lower() if stem.lower() not in drivers else name] = name
        except InputError as error:
            guesses.unused.append(str(error).replace(" [new]", ""))

    for name in people.pop("", []) or ([] if maps or not people else people.pop(max(people))):
        is_whole = _counts_everyone(name) and not _group(name)
        guesses.add("population", Choice({"file": name}, "A raster of people", is_whole))
    dated = [name for names in people.values() for name in names]
    if not maps:
        left = [*dated, *protected, *drivers.values()]
        why = "no land map was found: a raster of whole-number classes, named like 2010.tif"
        guesses.unused += [f"{name} ({why})" for name in left]
        return

    keys: dict[str, Any] = {
        "residential": ToDo("the classes where people live, such as [1]"),
        "convertible": ToDo("the classes that can be built on, such as [2, 3]"),
        "maps": {year: names[0] for year, names in maps.items()},
        "population": {year: _by_group(names) for year, names in people.items()},
        "protected": protected[0] if protected else None,
        "drivers": drivers,
    }
    first, last = classed[min(classed)], classed[max(classed)]
    remark = f"Classes in {max(classed)}: {_classes(last)}"
    if all(len(names) == 1 for names in maps.values()) and (growth := _growth(first, last)):
        keys |= growth
        said = (
            f"Class {growth['residential'][0]} is taken as residential, since it is the only one "
            f"that grows from {min(classed)} to {max(classed)}. Check that against the legend."
        )
        remark = f"{remark}. {said} The classes that it replaces are taken as convertible."
        guesses.told.append(said)
    if any(len(names) > 1 for names in maps.values()):
        every = [name for names in maps.values() for name in names]
        keys["maps"] = _choose('one map for each year, as in { 2010 = "land.tif" }', every)
    if not all(keys["population"].values()):
        what = (
            'a count of everyone for each year, as in { 2010 = "people.tif" }, or delete this line'
        )
        keys["population"] = _choose(what, dated)
    if len(protected) > 1:
        keys["protected"] = _choose("the file of protected land, or delete this line", protected)
    guesses.add("land", Choice({key: value for key, value in keys.items() if value}, remark))


def _year(name: str) -> str:
    return next((word for word in words(Path(name).stem) if re.fullmatch(YEAR, word)), "")


def _growth(first: RasterFile, last: RasterFile) -> dict[str, list[int]]:
    """The only class that grows from one map to the other, and the classes that it replaces."""
    if (first.shape, first.transform) != (last.shape, last.transform):
        return {}
    before, after = (file.read("classes", [])[0] for file in (first, last))
    changed = (before != after) & ~np.isnan(before + after)
    before, after = before[changed], after[changed]
    growing = [one for one in np.unique(after) if (after == one).sum() > (before == one).sum()]
    if len(growing) != 1:
        return {}
    replaced, cells = np.unique(before[after == growing[0]], return_counts=True)
    convertible = replaced[cells >= LEAST_SHARE_OF_GROWTH * cells.sum()]
    return {"residential": [int(growing[0])], "convertible": convertible.astype(int).tolist()}


def _choose(what: str, names: list[str]) -> ToDo:
    return ToDo.among(what, (f'"{name}"' for name in names))


def _classes(file: RasterFile) -> str:
    """A map's classes and their sizes. Empty for a raster of amounts, such as tree cover."""
    values = file.read("amounts", [])[0]
    classes, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(classes) > MOST_CLASSES or (classes % 1).any():
        return ""
    return ", ".join(f"{c:.0f} ({n:,} cells)" for c, n in zip(classes, counts, strict=True))


def _counts_everyone(name: str) -> bool:
    stem = Path(name).stem
    return not has_word(stem, NOT_EVERYONE) and not re.search(
        r"(?<!\d)\d\d?(\D\d\d\b|\+|plus)", stem
    )


def _group(name: str) -> str:
    """The income group in a file's name, if there is one."""
    said = (
        word for word in words(Path(name).stem) if word == "very" or income_rank(word) is not None
    )
    return "_".join(said)


def _by_group(names: list[str]) -> str | dict[str, str] | None:
    """A year's population: one raster of everyone, or one for each income group. None if unsure."""
    groups = {_group(name): name for name in names}
    if len(groups) < len(names) or not all(map(_counts_everyone, names)):
        return None
    if "" in groups:
        return names[0] if len(names) == 1 else None
    return groups if len(groups) > 1 else None
