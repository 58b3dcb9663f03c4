"""Which cells of a submission get nbgrader's marks. test_classroom.py has the points."""

import copy

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell

from gatlab.course import _notebook as nb
from gatlab.course.classroom.assignments import assignment_of, with_pasted_exercises_marked
from gatlab.course.classroom.marks import marks_of
from gatlab.course.classroom.restoring import restore
from support.classroom import place_of, write_answers
from support.lessons import LESSONS


def as_node(notebook):
    return nbformat.reads(nb.dump(notebook).decode(), 4)


def released(number=1):
    """As `nbgrader generate_assignment` leaves it."""
    notebook = as_node(assignment_of(LESSONS[number]))
    for cell in notebook.cells:
        cell.source = (
            nb.with_stubs(cell.source).split("\n<!-- BEGIN MARK")[0].split("\n# BEGIN H")[0]
        )
        if nb.has_tag(cell, "written"):
            cell.source = nb.TEXT_STUB
    return notebook


def restored(notebook, number=1):
    """The marked cells by name, after making sure that each is there once, and in order."""
    cells, given = restore(notebook.cells, released(number).cells), released(number).cells
    assert [marks_of(cell) for cell in cells if marks_of(cell)] == [
        *filter(None, map(marks_of, given))
    ]
    assert len({cell.id for cell in cells}) == len(cells)
    notebook.cells = cells
    return {marks_of(cell)["grade_id"]: cell.source for cell in cells if marks_of(cell)}


@pytest.mark.parametrize("number", list(LESSONS)[1:])
@pytest.mark.parametrize("bare", [False, True], ids=["as copied", "without metadata and ids"])
def test_the_learners_copy_becomes_the_assignment(number, bare):
    notebook = as_node(nb.learners_copy(LESSONS[number], solved=False))
    for cell in notebook.cells if bare else ():
        cell.metadata = {}
        del cell["id"]
    assert restored(notebook, number) == restored(released(number), number)
    assert len(notebook.cells) == len(released(number).cells)


def test_deleted_cells_come_back():
    notebook = released()
    notebook.cells = [cell for cell in notebook.cells if not marks_of(cell)]
    assert restored(notebook) == restored(released())


def test_of_duplicates_the_one_with_the_answer_is_marked():
    notebook = released()
    for text in ("def in_degrees", "course.grade(to_csc", nb.TEXT_STUB):
        place = place_of(notebook, text)
        notebook.cells.insert(place, copy.deepcopy(notebook.cells[place]))
    write_answers(notebook, in_degrees="return 1")
    notebook.cells[place_of(notebook, nb.TEXT_STUB) + 1].source = "Mine."
    found = restored(notebook)
    assert "return 1" in found["in_degrees"] and found["written_answer"] == "Mine."


@pytest.mark.parametrize("offset", [0, 1])
def test_a_text_in_a_new_cell_is_the_written_answer(offset):
    notebook = released()
    notebook.cells.insert(place_of(notebook, nb.TEXT_STUB) + offset, new_markdown_cell("Mine."))
    assert restored(notebook)["written_answer"] == "Mine."


def test_notes_elsewhere_are_no_written_answer():
    notebook = released()
    notebook.cells += [new_markdown_cell("A note."), new_code_cell("1")]
    assert restored(notebook)["written_answer"] == nb.TEXT_STUB


def test_a_text_in_the_questions_cell_is_the_written_answer():
    notebook = released()
    notebook.cells[place_of(notebook, "In your own words")].source += "\n\nMine."
    assert restored(notebook)["written_answer"] == "Mine."


@pytest.mark.parametrize("converted", [False, True])
def test_a_text_in_a_code_cell_is_shown_to_the_grader(converted):
    notebook = released()
    place, mine = place_of(notebook, nb.TEXT_STUB), new_code_cell("# Mine.")
    mine.metadata = notebook.cells[place].metadata if converted else {}
    notebook.cells[place + (not converted) : place + 1] = [mine]
    assert "code cell beside" in restored(notebook)["written_answer"]
    assert place_of(notebook, "# Mine.") == place + 1


def test_a_note_that_quotes_an_answer_stays_text():
    notebook = write_answers(released(), to_csc="return 1")
    notebook.cells.insert(0, note := new_markdown_cell("def to_csc(edges): my first try"))
    for cell in notebook.cells:
        cell.metadata = {}
    assert "return 1" in restored(notebook)["to_csc"] and note.cell_type == "markdown"


def test_a_written_answer_that_quotes_a_deleted_answer_stays_what_it_is():
    notebook, text = released(), "I tried def to_csc(edges)."
    notebook.cells[place_of(notebook, nb.TEXT_STUB)].source = text
    del notebook.cells[place_of(notebook, "def to_csc")]
    assert restored(notebook)["written_answer"] == text


@pytest.mark.parametrize("bare", [False, True], ids=["with metadata", "without"])
def test_an_answer_that_was_turned_into_text_is_code_again(bare):
    notebook = write_answers(released(), to_csc="return 1")
    cell = notebook.cells[place := place_of(notebook, "def to_csc")]
    notebook.cells[place] = new_markdown_cell(cell.source, metadata={} if bare else cell.metadata)
    assert "return 1" in restored(notebook)["to_csc"] and notebook.cells[place].cell_type == "code"
    nbformat.validate(notebook)


def test_what_is_written_into_a_test_is_kept_above_it():
    notebook = released()
    notebook.cells[place := place_of(notebook, "grade(in_degrees")].source += "\nimport math"
    restored(notebook)
    assert notebook.cells[place].source == "import math"
    assert place_of(notebook, "grade(in_degrees") == place + 1


def test_an_exercise_right_below_the_written_answer_is_no_part_of_it():
    given = released()
    place, end = place_of(given, "def to_csc"), place_of(given, nb.TEXT_STUB) + 1
    given.cells[end:end] = given.cells[place : place + 2]
    del given.cells[place : place + 2]
    cells = restore(write_answers(copy.deepcopy(given), to_csc="return 1").cells, given.cells)
    assert [marks_of(cell) for cell in cells] == [marks_of(cell) for cell in given.cells]
    assert cells[end - 3].source == nb.TEXT_STUB and "return 1" in cells[end - 2].source


@pytest.mark.parametrize("how", ["as cells", "as text", "into one cell", "merged"])
def test_a_pasted_exercise_is_marked_by_its_name(how):
    notebook = as_node(assignment_of(LESSONS[1]))
    before, place = copy.deepcopy(notebook.cells), place_of(notebook, "def to_csc")
    answer, test = pasted = copy.deepcopy(notebook.cells[place : place + 2])
    for cell in pasted:
        cell.id, cell.source = f"new-{cell.id}", cell.source.replace("to_csc", "mine")
    both = f"{answer.source}\n\n{test.source}"
    notebook.cells += {
        "as cells": copy.deepcopy(pasted),
        "as text": [new_code_cell(cell.source) for cell in pasted],
        "into one cell": [new_code_cell(both)],
        "merged": [new_code_cell(both, metadata=answer.metadata)],
    }[how]
    *old, new_answer, new_test = notebook.cells = with_pasted_exercises_marked(notebook.cells)
    assert old == before and [new_answer.source, new_test.source] == [answer.source, test.source]
    assert marks_of(new_answer) == marks_of(answer) | {"grade_id": "mine"}
    points = marks_of(test)["points"] if how == "as cells" else 1
    assert marks_of(new_test) == marks_of(test) | {"grade_id": "mine_tests", "points": points}
    nbformat.validate(notebook)
