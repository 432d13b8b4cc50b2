"""Names in scripts that matplotlib's own font lacks."""

import warnings

import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager, get_data_path

from townlab import figures, fonts
from townlab.errors import FontWarning
from townlab.second_process import SecondProcess


@pytest.fixture
def installed(monkeypatch):
    """The paths of the system's fonts, of which there are none at first."""
    paths, manager = [], font_manager.fontManager
    own = [font for font in manager.ttflist if font.fname.startswith(get_data_path())]
    monkeypatch.setattr(manager, "ttflist", own)
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: paths)
    fonts._families_for.cache_clear()
    yield paths
    fonts._families_for.cache_clear()


def write_font(path, letters):
    """A font that draws each of the letters as a triangle."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    pen.lineTo((400, 800))
    pen.lineTo((800, 0))
    pen.closePath()
    glyphs = dict.fromkeys([".notdef", "triangle"], pen.glyph())
    font = FontBuilder(1000)
    font.setupGlyphOrder(list(glyphs))
    font.setupCharacterMap({ord(letter): "triangle" for letter in letters})
    font.setupGlyf(glyphs)
    font.setupHorizontalMetrics(dict.fromkeys(glyphs, (900, 0)))
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "Triangles", "styleName": "Regular"})
    font.setupOS2()
    font.setupPost()
    font.save(path)
    return str(path)


def drawn(title):
    return figures.png(figures.headline(figures.Figure(figsize=(2, 1)), title))


def test_an_installed_font_draws_what_the_usual_one_lacks(installed, tmp_path):
    installed.append(write_font(tmp_path / "triangles.ttf", "武汉"))
    with warnings.catch_warnings(action="error"):
        assert drawn("é 武") == drawn("é 汉") != drawn("é")


def test_without_such_a_font_one_warning_says_what_to_install(installed):
    with pytest.warns(FontWarning, match="'武', '汉'.*fonts-noto-cjk") as caught:
        drawn("武汉")
    assert len(caught) == 1


def test_the_warning_reaches_the_user_from_a_commands_second_process():
    with SecondProcess() as second, pytest.warns(FontWarning, match="Install a font"):
        second.submit(warnings.warn, FontWarning("Install a font")).result()
