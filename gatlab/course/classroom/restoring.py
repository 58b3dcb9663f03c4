"""Giving a submission the marked cells of the assignment, whatever became of them."""

import copy
import itertools

from gatlab.course import _notebook as nb
from gatlab.course._answers import is_check
from gatlab.course.classroom.marks import marks_of, tested_exercise

_ELSEWHERE = "*The answer may be in a code cell beside this one.*"


def restore(submitted: list[nb.Cell], released: list[nb.Cell]) -> list[nb.Cell]:
    """Each marked cell once, and all of the student's work in its order."""
    cells, place = list(submitted), 0
    claims = {id(cell): marks_of(cell).get("grade_id") for cell in cells}
    for cell in cells:
        cell["metadata"].pop("nbgrader", None)
    for original in filter(marks_of, released):
        name = marks_of(original)["grade_id"]
        kind = [cell for cell in cells if not marks_of(cell)]
        found = [cell for cell in kind if claims[id(cell)] == name]
        found = found or [cell for cell in kind if _stands_for(cell, original)]
        if not marks_of(original)["solution"]:
            place = _put_back(original, found, cells, place)
        elif original["cell_type"] == "markdown":
            own = _own_cells(cells[place:], original, released)
            place = _mark_answer(original, found + own, cells, place)
        else:  # a text cell without marks may be a note, so it counts only if no code cell does
            found = found or [c for c in kind if not claims[id(c)] and _defines(c, original)]
            place = _mark_answer(original, list(map(_as_code, found)), cells, place)
    for number, cell in enumerate(cells):  # a pasted cell can repeat an id, and Colab drops them
        cell["id"] = f"cell-{number}"
    return cells


def _stands_for(cell: nb.Cell, original: nb.Cell) -> bool:
    """By content, for a notebook that never had the marks, or whose editor dropped them."""
    text = nb.text_of(cell)
    if original["cell_type"] == "code" and marks_of(original)["solution"]:
        is_answer = nb.has_tag(cell, "answer") or cell["cell_type"] == "code"
        return is_answer and _defines(cell, original)
    if cell["cell_type"] != original["cell_type"]:
        return False
    if exercise := tested_exercise(original):
        return is_check(exercise, text) or text == nb.text_of(original)
    same_id = "id" in original and cell.get("id") == original["id"]
    return same_id or _start(cell) == _start(original)


def _defines(cell: nb.Cell, original: nb.Cell) -> bool:
    return f"def {marks_of(original)['grade_id']}(" in nb.text_of(cell)


def _put_back(original: nb.Cell, found: list[nb.Cell], cells: list[nb.Cell], place: int) -> int:
    """A test or a question. Returns the place after it.

    Some editors let a student write into a locked cell. That stays, in a cell of its own.
    """
    given, exercise, kept = nb.text_of(original).splitlines(), tested_exercise(original), []
    for cell in found:
        place = _place_of(cell, cells)
        del cells[place]
        lines = [line for line in nb.text_of(cell).splitlines() if line not in filter(None, given)]
        added = "\n".join(line for line in lines if not (exercise and is_check(exercise, line)))
        if added.strip():
            kept.append(cell)
            cell["source"] = added.strip("\n")
    restored = copy.deepcopy(original)
    cells[place:place] = [*kept, restored] if exercise else [restored, *kept]
    return _place_of(restored, cells) + 1


def _mark_answer(original: nb.Cell, found: list[nb.Cell], cells: list[nb.Cell], place: int) -> int:
    """Prefers a cell that the student has written in. Returns the place after all of them."""
    blank = (nb.text_of(original).strip(), nb.TEXT_STUB, "")
    changed = [cell for cell in found if nb.text_of(cell).strip() not in blank]
    fitting = (cell for cell in changed + found if cell["cell_type"] == original["cell_type"])
    chosen = next(fitting, None)
    if chosen is None:
        cells.insert(place, chosen := copy.deepcopy(original))
    if not any(chosen is cell for cell in changed):
        # nbgrader gives 0 for the original's exact text, and asks the grader about any other.
        chosen["source"] = _ELSEWHERE if changed else original["source"]
    chosen["metadata"]["nbgrader"] = copy.deepcopy(marks_of(original))
    return max(_place_of(cell, cells) for cell in [chosen, *found]) + 1


def _as_code(cell: nb.Cell) -> nb.Cell:
    """One stray key turns a cell into text."""
    cell.update(cell_type="code", outputs=cell.get("outputs", []), execution_count=None)
    cell.pop("attachments", None)
    return cell


def _own_cells(cells: list[nb.Cell], answer: nb.Cell, released: list[nb.Cell]) -> list[nb.Cell]:
    """Those between a question and the next cell of the assignment."""
    given = {_start(cell) for cell in released} - {_start(answer)}
    own = itertools.takewhile(lambda cell: _start(cell) not in given, cells)
    return [cell for cell in own if not marks_of(cell)]


def _start(cell: nb.Cell) -> str:
    """Enough to know a cell by, and short of its links, which differ between the copies."""
    return nb.text_of(cell).partition("\n")[0][:30]


def _place_of(cell: nb.Cell, cells: list[nb.Cell]) -> int:
    return next(place for place, each in enumerate(cells) if each is cell)
