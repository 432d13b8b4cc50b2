"""Names of files, columns and income groups as words, and the words that say what they hold."""

import re
import unicodedata
from collections.abc import Collection, Sequence

from townlab.errors import InputError, some

PEOPLE = (
    "pop|pops|popul[a-z]+|poblacio[a-z]*|pob|popolazione|bevolk[a-z]+|befolkning|ludnosc|people|"
    "persons|personas|pessoas|residents|residentes|residenti|inhabitants|habitant[a-z]+|abitanti|"
    "einwohner(zahl)?|inwoners|moradores|totpop|totalpop(ulation)?|poptot(al)?|pobtot|人口|总人口"
)
# From the poorest group to the richest.
INCOME_GROUPS = (
    "very (low|poor)|lowest|poorest",
    "low|lower|poor|bottom|faibles?|bas|pauvres?|baj[oa]s?|baix[oa]s?|pobres?|niedrig|bass[oi]",
    "lower middle",
    "middle|mid|medium|average|moyens?|medi[oa]s?|mittel",
    "upper middle",
    "high|higher|upper|rich|wealthy|top|eleves?|hauts?|riches?|alt[oai]s?|ricos?|hoch",
    "very (high|rich)|highest|richest",
)


def words(name: object) -> list[str]:
    """In lower case and without accents: "Supermarchés_2021" gives supermarches and 2021."""
    letters = unicodedata.normalize("NFKD", str(name))
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return re.findall(r"\d+|[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", plain).lower())


def has_word(name: object, pattern: str) -> bool:
    return any(re.fullmatch(pattern, word) for word in words(name))


def income_rank(group: str) -> int | None:
    """A group's place among `INCOME_GROUPS`, if its name tells."""
    fillers = ("income", "class", "group", "households", "revenu", "ingreso", "renda")
    said = " ".join(word for word in words(group) if word not in fillers)
    return next((at for at, names in enumerate(INCOME_GROUPS) if re.fullmatch(names, said)), None)


def names_tell_order(groups: Collection[str]) -> bool:
    return len(groups) < 2 or len({income_rank(group) for group in groups} - {None}) == len(groups)


def poorest_first(groups: Collection[str], stated: Sequence[str] | None) -> list[str]:
    """The income groups in order. The order of `groups` is ignored."""
    if stated is None:
        if not names_tell_order(groups):
            raise InputError(
                f"[land]: the names {some(groups, 20)} do not tell which income group is poorest. "
                'List them all, poorest first, as in income_groups = ["renters", "owners"].'
            )
        return sorted(groups, key=lambda group: income_rank(group) or 0)
    if sorted(stated) != sorted(groups):
        raise InputError(f"[land]: income_groups must list each of {some(groups, 20)} once.")
    ranks = [rank for group in stated if (rank := income_rank(group)) is not None]
    if ranks != sorted(ranks):
        raise InputError(f"[land]: income_groups has {some(stated, 20)}. List the poorest first.")
    return list(stated)
