"""The manual stays true: its examples run, its commands parse and its links lead somewhere."""

import re
import runpy
import shlex
import tomllib
from pathlib import Path

import click
import pytest

from townlab.city.reading.spec import parse_spec
from townlab.cli import townlab
from townlab.studies import Study, designs

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("data_samples/**/*.md")])


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def pages_with(language):
    found = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", found, ids=lambda page: page.stem)


@pytest.mark.slow
@pages_with("python")
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "example.py").write_text("\n".join(blocks(page, "python")), "utf-8")
    runpy.run_path("example.py")


@pages_with("toml")
def test_toml_examples_are_valid(page):
    for block in blocks(page, "toml"):
        keys = tomllib.loads(block)
        if keys.pop("city", None):
            assert designs.cases(Study(**keys))
        else:
            assert parse_spec(keys, page.name)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_commands_parse_and_links_lead_somewhere(page):
    text = page.read_text("utf-8")
    for line in re.findall(r"^(?:\./run|townlab) (.*)", "".join(blocks(page, "(?:ba)?sh")), re.M):
        words = shlex.split(line, comments=True)
        if words[0] not in ("test", "bench", "python"):
            command = townlab
            while isinstance(command, click.Group):
                command = command.commands[words.pop(0)]
            command.make_context(command.name, words)
    for link in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / link).exists(), link


def test_the_reference_is_current_and_describes_every_name():
    made = "\n".join(runpy.run_path(str(ROOT / "docs/build_reference.py"))["lines"]()) + "\n"
    assert made == (ROOT / "docs/reference.md").read_text("utf-8"), "run docs/build_reference.py"
    assert not re.findall(r"^\| (`[^`]*`) \|  \|$", made, re.M)
