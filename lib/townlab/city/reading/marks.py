"""What statistical offices and routers write in place of a number."""

import re
import unicodedata

import pandas as pd

from townlab.errors import some

MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—", ".", "..", "..."}
# Not available, not applicable, unreliable or confidential. Brackets are optional: (X), [c].
SUPPRESSED = (
    r"[(\[]?(\*+|-+|[:/cdfnsuxz]|n\.?[acds]\.?|np|suppressed|confidential|secret)[)\]]?|: ?[cuz]"
)
KM_PER_MILE = 1.609344
NO_ROUTE = r"\+?(inf|infinity|∞)|unreachable|no route"
# -666666666 in the United States, -99997 in the Netherlands, -999 in many places.
MISSING_CODE = r"-(([1-9])\2{2,}|99+\d?)"
# A top code or a bottom code: the value is this limit or beyond it.
LIMIT = (
    r"(?:[<>]=?|[≤≥]|over|under|(?:more|less) than) ?(\D?\d[\d.,' ]*)"
    r"|(\D?\d[\d.,' ]*?) ?(?:[+-]|(?:or|and) (?:more|over|less|under))"
)


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().lower()


def is_missing(text: str) -> bool:
    """Whether a cell is empty, or holds a mark for a missing or suppressed value."""
    return (text := _plain(text)) in MISSING or bool(re.fullmatch(SUPPRESSED, text))


def limit_in(text: str) -> str | None:
    """The number in a top code or a bottom code, such as 250,000+."""
    if not (found := re.fullmatch(LIMIT, _plain(text))):
        return None
    number = found[1] or found[2]
    # A limit is a round number, so a mark before three digits splits thousands.
    is_grouped = re.fullmatch(r"\D?[1-9]\d{0,2}([.,]\d{3})+", number)
    return re.sub("[.,]", "", number) if is_grouped else number


def statistic(text: str) -> str:
    """A statistic without its mark: nothing if it is missing, and its limit if it is coded."""
    return "" if is_missing(text) else limit_in(text) or text


def travel(text: str) -> str:
    """A distance or a time, or nothing where there is no route."""
    return "" if is_missing(text) or re.fullmatch(NO_ROUTE, _plain(text)) else text


def speed(text: str) -> str:
    """A speed in km/h. OpenStreetMap also writes 30 mph, 50;60, or a word such as signals."""
    if not (found := re.match(r"(\d+(?:[.,]\d+)?)\s*(mph)?", _plain(text))):
        return ""
    return str(round(float(found[1].replace(",", ".")) * (KM_PER_MILE if found[2] else 1)))


def missing_codes(numbers: pd.Series) -> pd.Series:
    """As text, the negative numbers that stand for a missing value."""
    texts = numbers[numbers < 0].map("{:.12g}".format).astype(object)
    return texts[texts.map(lambda text: bool(re.fullmatch(MISSING_CODE, text))).astype(bool)]


def note(place: str, texts: pd.Series, meaning: str) -> list[str]:
    """What these cells were taken to mean. It names no row, since a row may be one person."""
    count = f"{len(texts):,} {'row' if len(texts) == 1 else 'rows'}"
    return [f"{place}: took {some(texts.unique())} {meaning}, in {count}."] if len(texts) else []
