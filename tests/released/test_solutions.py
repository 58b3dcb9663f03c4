"""The solutions of a release still pass, so a learner's older copy of a lesson keeps working."""

import inspect
import json
from pathlib import Path

import pytest

from gatlab import course
from support.answers import LESSON_OF, answer, notebook_with, sources_in
from support.lessons import require_cpp_tools


def solutions_of(version):
    stored = json.loads((Path(__file__).parent / version / "solutions.json").read_bytes())
    lessons = [sources_in(cells) for cells in stored.values()]
    return {name: sources for sources in lessons for name in sources if name in LESSON_OF}


SOURCES = {version: solutions_of(version) for version in ("v1", "v2")}
# A lesson whose functions are the same in both releases is checked once.
CASES = [("v2", name) for name in SOURCES["v2"]]
CASES += [("v1", name) for name, them in SOURCES["v1"].items() if them != SOURCES["v2"][name]]


def test_no_exercise_is_gone():
    assert [len(sources) for sources in SOURCES.values()] == [39, 55]


@pytest.mark.slow
@pytest.mark.parametrize(("version", "name"), CASES)
def test_the_solution_passes_and_the_parameters_are_the_same(version, name):
    if LESSON_OF[name] == 15:
        require_cpp_tools()
    solution = notebook_with(SOURCES[version][name])[name]
    verdict = course.check(solution, seed=254)
    assert verdict and verdict.note is None, verdict
    then, now = (inspect.getfullargspec(getattr(f, "fn", f)).args for f in (solution, answer(name)))
    assert then == now
