"""Which file, layer or sheet is which table of city.toml."""

import re
from collections.abc import Iterator
from pathlib import Path

import shapely

from townlab.city.guessing import columns
from townlab.city.guessing.guesses import Choice, Guesses
from townlab.city.guessing.land import RASTER_OF_PEOPLE, guess_land
from townlab.city.reading import sources
from townlab.city.reading.features import LINES, POINTS, POLYGONS
from townlab.city.reading.formats import layer_names
from townlab.city.reading.spec import Source
from townlab.city.reading.tables import Table, read_table
from townlab.city.reading.words import PEOPLE, has_word, words
from townlab.errors import InputError

# What a word in the name of a file or a layer may be. Each may also end in s, es or n.
NAMES = {
    "boundary": "[a-z]*boundar(y|ies)|outline|border|limit|contour|[a-z]*grenze|confin[ei]",
    "population": f"{PEOPLE}|tract|census|block(group)?|demand|(sub)?zone|district|ward|iris|"
    "recensement|ilot|quartier|carreaux|censo|manzana|seccion|barrio|setor|zensus|[a-z]*bezirk",
    "stores": "store|shop|super(mar[ck]|merca)[a-z]+|grocer(y|ies)?|magasin|epicerie|commerce|"
    "tienda|loja|negozi|filiale|winkel|sklepy?|超市",
    "roads": "road|street|highway|route|rue|voirie|calle|carretera|rua|strade|strasse|straße",
    "pois": "poi|amenit(y|ies)|interest|equipement",
    "candidates": "candid[a-z]+|kandidat[a-z]*|site",
    "customers": "customer|member|client|shopper|kunde",
    "transactions": "transaction|purchase|sale|basket|receipt|trip|visit|log|achat|vente|"
    "compra|venta",
    "distances": "distance|times|traveltime|matrix|matrice|network|distancia|distanz[a-z]*",
}
LINKS = ("transactions", "distances")
WHOLE_CITY = r"city|town|study|area|municipal[a-z]*|admin[a-z]*|ville|commune|de|la|\d+"
LARGEST_SITE_M2 = 50_000


def data_files(folder: Path) -> list[str]:
    """The files that townlab can read in a folder, and in those directly under it but results."""
    paths = (path.relative_to(folder) for path in sorted([*folder.glob("*"), *folder.glob("*/*")]))
    results = {path.parent.relative_to(folder) for path in folder.glob("*/outline.parquet")}
    return [
        path.as_posix()
        for path in paths
        if path.suffix.lower() in sources.ENDINGS
        and path.parent not in results
        and not any(part.startswith((".", "~$")) for part in path.parts)
    ]


def guess(folder: Path, files: list[str]) -> Guesses:
    guesses, rasters, protected = Guesses(), [], []
    fitting: list[tuple[Table, list[str]]] = []
    for name in files:
        try:
            if sources.locate(Source(file=name), "new", folder).is_raster:
                rasters.append(name)
                continue
            reads = _read(folder, name)
        except InputError as error:
            guesses.unused.append(str(error).replace(" [new]", ""))
            continue
        if "protect" in name.lower() and len(reads) == 1 and reads[0].shapes is not None:
            protected.append(name)
        else:
            fitting += _kinds(name, reads)

    if not any(has_word(Path(name).stem, RASTER_OF_PEOPLE) for name in rasters):
        fitting = _with_population(fitting)
    kinds = {kind for _, found in fitting for kind in found}
    with_ids = {"customers", "stores"} if "transactions" in kinds else set()
    with_ids |= {"population", "candidates"} if "distances" in kinds else set()
    for read, found in fitting:
        file, layer = read.source.spec.file, read.source.spec.layer
        listed = ", ".join(list(read.frame)[:40]) or "none"
        if not found:
            guesses.unused.append(
                f"{file}{f', layer {layer}' if layer else ''} (columns: {listed})"
            )
        for kind in found:
            keys = {"file": file} | ({"layer": layer} if layer else {})
            keys |= columns.keys_of(read, kind, needs_ids=kind in with_ids)
            is_sure = len(found) == 1 and not _is_doubtful(read, kind, folder)
            guesses.add(kind, Choice(keys, f"{len(read.frame):,} rows. Columns: {listed}", is_sure))
    guess_land(folder, rasters, protected, guesses)
    return guesses


def _with_population(fitting: list[tuple[Table, list[str]]]) -> list[tuple[Table, list[str]]]:
    """Where no name tells, the population is a table with places and a column of people.

    That holds for a folder's only table even if its name suggests another kind.
    """
    is_alone = len(fitting) == 1
    if not is_alone and any("population" in found for _, found in fitting):
        return fitting

    def is_population(read: Table) -> bool:
        has_people = _has_places(read) and bool(columns.named(read, "count"))
        return has_people and _could_be(read, "population")

    return [
        (read, ["population"] if (is_alone or not found) and is_population(read) else found)
        for read, found in fitting
    ]


def _read(folder: Path, name: str) -> list[Table]:
    """Each layer or sheet of a file."""
    layers = layer_names(sources.locate(Source(file=name), "new", folder))
    found = []
    for layer in layers if len(layers) > 1 else [None]:
        try:
            source = sources.locate(Source(file=name, layer=layer), "new", folder)
            found.append(read_table(source, None, []))
        except InputError:
            if layer is None:  # an empty sheet beside others is no reason to give up
                raise
    return found


def _kinds(name: str, reads: list[Table]) -> Iterator[tuple[Table, list[str]]]:
    """The tables that each layer may be, by its own name or else by its file's."""

    def by_name(label: object, read: Table) -> list[str]:
        found = [kind for kind in NAMES if has_word(label, f"({NAMES[kind]})(e?s|e?n)?")]
        if has_word(label, "candid[a-z]+"):  # candidate stores are not stores yet
            found = ["candidates"]
        found = [kind for kind in found if _could_be(read, kind)]
        # store_sales.csv holds sales, unless it says where its rows are.
        links = [kind for kind in found if kind in LINKS]
        return links if links and not _has_places(read) else found

    own = [by_name(read.source.spec.layer or "", read) for read in reads]
    taken = {kind for found in own for kind in found}
    for read, found in zip(reads, own, strict=True):
        yield read, found or [kind for kind in by_name(Path(name).stem, read) if kind not in taken]


def _has_places(read: Table) -> bool:
    return read.shapes is not None or any(columns.named(read, key) for key in ("lat", "y"))


def _could_be(read: Table, kind: str) -> bool:
    """Whether the table has the form of this kind."""
    if kind in LINKS:
        is_log = kind == "transactions" and bool(columns.named(read, "customer"))
        return read.frame.shape[1] >= 3 and (is_log or not _has_places(read))
    if read.shapes is None:
        return kind not in ("boundary", "roads") and read.frame.shape[1] >= 2
    allowed = {"boundary": [POLYGONS], "roads": [LINES], "pois": [POINTS, LINES, POLYGONS]}
    return shapely.get_dimensions(read.shapes).max() in allowed.get(kind, [POINTS, POLYGONS])


def _is_doubtful(read: Table, kind: str, folder: Path) -> bool:
    """Whether there is evidence against the one kind that a name suggests."""
    spec = read.source.spec
    label = spec.layer or Path(spec.file).stem
    if kind == "boundary":  # it may be that of the parks, or of the flood zones
        expected = "|".join([f"({NAMES[kind]})[sn]?", WHOLE_CITY, *words(folder.resolve().name)])
        return not all(re.fullmatch(expected, word) for word in words(label))
    if kind not in ("stores", "candidates", "customers"):
        return False
    if read.shapes is not None and read.shapes.crs and read.shapes.head(100).is_valid.all():
        equal_area = read.shapes.head(100).to_crs("EPSG:6933")
        if equal_area.area.median() > LARGEST_SITE_M2:
            return True
    return bool(columns.named(read, "count"))  # a census, with something about stores in its name
