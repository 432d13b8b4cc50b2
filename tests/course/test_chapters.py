"""The committed chapters' form. Nothing is run here.

nbval runs each chapter once, and compares every cell tagged `nbval-check-output` with its stored
output. So the stored verdicts that these tests read are also the verdicts of today's code.
"""

import re

import nbformat
import pytest

import townlab as tl
from townlab.course.checking import FAILED, PASSED
from townlab.course.executing import WIDGET

COMPARED = "nbval-check-output"


@pytest.fixture(params=tl.course.chapters(), ids=lambda path: path.stem, scope="module")
def path(request):
    return request.param


@pytest.fixture(scope="module")
def notebook(path):
    return nbformat.read(path, as_version=4)


def tags(cell):
    return cell.metadata.get("tags", [])


def code(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def outputs(notebook):
    return [output for cell in code(notebook) for output in cell.outputs]


def last_line(cell):
    return "".join(output.get("text", "") for output in cell.outputs).splitlines()[-1]


def test_no_chapter_is_missing():
    assert [int(path.name[:2]) for path in tl.course.chapters()] == list(range(15))


def test_opens_with_its_number_and_a_question(path, notebook):
    title, question, *_ = notebook.cells[0].source.split("\n\n")
    assert title.startswith(f"# {int(path.name[:2])} · ")
    assert "?" in question


def test_is_stored_small_and_whole_with_its_figures(path, notebook):
    nbformat.validate(notebook)
    assert path.stat().st_size < 1_500_000
    counts = [cell.execution_count for cell in code(notebook)]
    assert counts == list(range(1, len(counts) + 1))
    assert sum("image/png" in output.get("data", {}) for output in outputs(notebook)) >= 2


def test_keeps_nothing_of_the_run(notebook):
    assert set(notebook.metadata) == {"kernelspec", "language_info"}
    assert not any("execution" in cell.metadata for cell in notebook.cells)
    for output in outputs(notebook):
        assert WIDGET not in output.get("data", {})
        assert output.output_type != "error" and output.get("name") != "stderr"


def test_every_blank_fails_and_every_solution_passes(notebook):
    cells = [cell for cell in code(notebook) if {"exercise", "check", "solution"} & {*tags(cell)}]
    assert 3 <= len(cells) / 3 <= 5
    exercises = zip(cells[::3], cells[1::3], cells[2::3], strict=True)
    for number, (blank, check, solution) in enumerate(exercises, 1):
        assert "exercise" in tags(blank)
        assert {"check", COMPARED} <= {*tags(check)}
        assert {"solution", COMPARED} <= {*tags(solution)}
        assert last_line(check).startswith(f"{FAILED} Exercise {number}: not yet. ")
        assert solution.source.endswith(f"exercise_{number}()")
        assert last_line(solution) == f"{PASSED} Exercise {number}: correct."


def test_solutions_are_folded_and_nothing_follows_that_could_need_them(notebook):
    solutions = [cell for cell in notebook.cells if "solution" in tags(cell)]
    assert all(cell.metadata.jupyter.source_hidden for cell in solutions)
    later = notebook.cells[notebook.cells.index(solutions[0]) :]
    assert all(tags(cell) for cell in later if cell.cell_type == "code")


def test_links_lead_to_chapters_or_to_the_web(path, notebook):
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    for link in re.findall(r"\]\((?!https://)([^)#]+)", prose):
        assert path.with_name(link) in tl.course.chapters()
