"""Find installed fonts for the letters that matplotlib's own font lacks, such as Chinese."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

ADVICE = (
    "No installed font has the letters {letters}, so figures show boxes for them. Install a font "
    "for their script, and start again. For Chinese, Japanese and Korean that is Noto Sans CJK "
    "(on Debian and Ubuntu: sudo apt install fonts-noto-cjk). Noto has fonts for other scripts too."
)


def add_fallbacks(texts: Iterable[Text]) -> set[str]:
    """Give each text the fonts that it needs, and return the letters that no font has."""
    unknown: set[str] = set()
    for text in texts:
        if text.get_text().isascii():
            continue
        letters = frozenset(filter(str.isprintable, text.get_text()))
        if lacking := letters - _letters_in(
            font_manager.findfont(text.get_fontproperties()), letters
        ):
            families, left = _families_for(lacking)
            text.set_fontfamily([*dict.fromkeys([*text.get_fontfamily(), *families])])
            unknown |= left
    return unknown


@cache
def _letters_in(path: str, letters: frozenset[str]) -> frozenset[str]:
    with suppress(OSError, RuntimeError):  # the font was removed, or is damaged
        font = FT2Font(path)
        return frozenset(letter for letter in letters if font.get_char_index(ord(letter)))
    return frozenset()


@cache
def _families_for(letters: frozenset[str]) -> tuple[list[str], frozenset[str]]:
    """Few families that together have the letters, and the letters that none has."""
    fonts = _installed()
    has = {font.name: _letters_in(font.fname, letters) for font in fonts}
    families = []
    while letters:
        # Of fonts with as many of the letters, a sans-serif one suits the rest of the figure.
        best = max(sorted(has), key=lambda name: (len(has[name] & letters), "Sans" in name))
        if not has[best] & letters:
            break
        families.append(best)
        letters -= has[best]
    return families, letters


def _installed() -> list[font_manager.FontEntry]:
    """Upright fonts. Matplotlib lists fonts only once, so this adds any that are newer."""
    manager = font_manager.fontManager
    for path in set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}:
        with suppress(OSError, RuntimeError):
            manager.addfont(path)
    # The Last Resort font has a box for every letter.
    return [
        font
        for font in manager.ttflist
        if font.style == "normal" and "lastresort" not in font.name.lower().replace(" ", "")
    ]
