"""The course as static pages. They hold no script, and need no network, even for mathematics."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import jinja2
from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from markupsafe import Markup
from mdit_py_plugins.anchors import anchors_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from townlab.course import source
from townlab.files import staged

SIGNATURE = b"\n<!-- townlab wrote this page. SHA-256: "


@dataclass(frozen=True)
class Page:
    file: str
    title: str
    question: Markup  # the chapter's first paragraph
    sections: list[tuple[str, Markup]]  # anchor and heading
    body: Markup


def build_book(folder: str | Path, *, overwrite: bool = False) -> Path:
    """Write a page for each chapter from its stored outputs, running nothing. Gives the index."""
    pages = [_page(path) for path in source.chapters()]
    template = jinja2.Environment(
        loader=jinja2.PackageLoader("townlab.course"), autoescape=True
    ).get_template("page.html")
    shared = {"pages": pages, "colours": Markup(HtmlFormatter().get_style_defs(".highlight"))}
    with staged(folder, overwrite=overwrite, earlier=_earlier_pages) as scratch:
        (scratch / "index.html").write_bytes(_signed(template.render(shared).encode()))
        row = [None, *pages, None]
        for before, page, after in zip(row, pages, row[2:], strict=False):
            html = template.render(shared, page=page, before=before, after=after)
            (scratch / page.file).write_bytes(_signed(html.encode()))
    return Path(folder, "index.html")


def _signed(html: bytes) -> bytes:
    return html + SIGNATURE + sha256(html).hexdigest().encode() + b" -->"


def _earlier_pages(folder: Path) -> list[str]:
    """An earlier book's pages that nobody has edited. Version 0.1.0 did not sign its pages."""

    def is_ours(page: bytes) -> bool:
        html, is_signed, _ = page.partition(SIGNATURE)
        return page == _signed(html) if is_signed else b"The townlab course</title>" in page

    names = ["index.html", *(f"{path.stem}.html" for path in source.chapters())]
    there = (name for name in names if (folder / name).is_file())
    return [name for name in there if is_ours((folder / name).read_bytes())]


def prose(markdown: str) -> Markup:
    """Markdown as HTML, with its LaTeX as MathML and its links to chapters pointing at pages."""
    return Markup(_markdown().render(re.sub(r"(\]\(\d\d_\w+)\.ipynb", r"\1.html", markdown)))


@cache
def _markdown() -> MarkdownIt:
    def mathml(latex: str, options: dict[str, Any]) -> str:
        return convert(latex, display="block" if options["display_mode"] else "inline")

    parser = MarkdownIt("commonmark").enable("table").use(anchors_plugin, min_level=2)
    return parser.use(dollarmath_plugin, renderer=mathml, double_inline=True)


def _page(path: Path) -> Page:
    cells = source.read(path)["cells"]
    heading, question, *_ = source.text(cells[0]["source"]).split("\n\n")
    parts = []
    for solved, run in itertools.groupby(cells, lambda cell: source.has_tag(cell, "solution")):
        html = Markup("\n").join(part for cell in run for part in _cell(cell))
        parts.append(_folded("solution", html) if solved else html)
    body = Markup("\n").join(parts)
    sections = [(id_, Markup(name)) for id_, name in re.findall('<h2 id="(.*?)">(.*?)</h2>', body)]
    return Page(f"{path.stem}.html", heading.lstrip("# "), prose(question), sections, body)


def _folded(kind: str, html: Markup) -> Markup:
    fold = Markup('<details class="{0}"><summary>Show the {0}</summary>{1}</details>')
    return fold.format(kind, html)


def _cell(cell: source.Cell) -> Iterator[Markup]:
    text = source.text(cell["source"])
    if cell["cell_type"] == "markdown":
        yield prose(text)
    elif cell["cell_type"] == "code" and not source.has_tag(cell, "check"):  # needs a kernel
        code = Markup(highlight(text, PythonLexer(), HtmlFormatter()))
        hidden = cell["metadata"].get("jupyter", {}).get("source_hidden")
        aside = hidden and not source.has_tag(cell, "solution")  # those are folded as a whole
        yield _folded("code", code) if aside else code
        for output in cell["outputs"]:
            yield Markup('<div class="output">{}</div>').format(_output(output))


def _output(output: dict[str, Any]) -> Markup:
    data = {kind: source.text(part) for kind, part in output.get("data", {}).items()}
    if "image/png" in data:
        picture = Markup('<img alt="Figure drawn by this code" src="data:image/png;base64,{}">')
        return picture.format(data["image/png"].strip())
    if "text/markdown" in data:
        return prose(data["text/markdown"])
    if "text/html" in data:
        return Markup(data["text/html"])
    return Markup("<pre>{}</pre>").format(
        data.get("text/plain", source.text(output.get("text", "")))
    )
