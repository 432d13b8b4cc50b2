"""A result for people to read: in a terminal, in a notebook, or as one HTML page."""

import re
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup

from townlab.city.reading.text import as_written
from townlab.mapping import web

MAX_ROWS = 200
# Decimals that keep a place to a tenth of a metre.
PLACES = {"x": 1, "y": 1, "lon": 6, "lat": 6, "longitude": 6, "latitude": 6}
# Numbers that name something, and so keep every digit.
NAMES = r"(.*_)?(id|seed|year)|store|customer|cell|cluster|point|step|start|end"


@dataclass(frozen=True)
class Overview:
    """The part of a result that may be shown to anyone."""

    title: str
    question: str
    answer: str
    caveat: str
    summary: Mapping[str, Any]
    headlines: Mapping[str, Any]
    tables: Mapping[str, pd.DataFrame]


def readable(value: object, name: object = "") -> str:
    """A value with no more digits than a reader can use, which depends on what it is `name`d."""
    if value is None or value is pd.NA or value != value:
        return "–"
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    if (decimals := PLACES.get(str(name).rpartition("_")[2])) is not None:
        return f"{value:.{decimals}f}"
    if re.fullmatch(NAMES, str(name)) and value % 1 == 0:
        return str(int(value))
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    # A share just under 1 must not be rounded to 1.
    return f"{value:.9g}" if 0.9999 < value < 1 else f"{value:.4g}"


def exact(value: object) -> str:
    """A setting as it must be given to repeat the run."""
    return "–" if value is None else as_written(value)


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """The first rows of a table, with every value readable."""
    table = pd.DataFrame(table).drop(columns="geometry", errors="ignore").head(MAX_ROWS)
    shown = {name: [readable(value, name) for value in table[name].tolist()] for name in table}
    return pd.DataFrame(shown, table.index)


def text(overview: Overview) -> str:
    """The answer, the headline figures and the first table."""
    sentences = overview.question, overview.answer, overview.caveat
    lines = [overview.title, *filter(None, sentences)]
    lines += [f"  {key:<23} {readable(value, key)}" for key, value in overview.headlines.items()]
    for table in list(overview.tables.values())[:1]:
        lines += ["", as_text(table).to_string(index=False), ""]
    lines += overview.summary["notes"]
    for kind in ("generated", "imputed"):
        if overview.summary[kind]:
            lines.append(f"{kind.capitalize()} data: {', '.join(overview.summary[kind])}")
    return "\n".join(lines).rstrip()


def card(overview: Overview) -> str:
    """A few lines of HTML for a notebook."""
    return _templates().get_template("card.html").render(vars(overview))


def page(overview: Overview, pictures: Mapping[str, bytes], map_data: Any = None) -> str:
    """A page that needs no other file and no network. Its first screen has the answer."""
    encoded = {name: b64encode(picture).decode() for name, picture in pictures.items()}
    shown = {"pictures": encoded, "main": next(iter(pictures), None), "map": map_data}
    code = {"script": web.script(), "style": web.style(), "digest": web.script_digest()}
    trusted = {name: Markup(text) for name, text in code.items()}
    return _templates().get_template("page.html").render(vars(overview), **shown, **trusted)


@cache
def _templates() -> jinja2.Environment:
    # Escaping everything keeps a store named <img onerror=…> as text.
    templates = jinja2.Environment(loader=jinja2.PackageLoader("townlab.results"), autoescape=True)
    templates.filters.update(readable=readable, exact=exact, as_text=as_text)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return templates
