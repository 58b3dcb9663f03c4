"""Each exercise, with the stub and the solution that its notebook has."""

import pytest
import torch

from gatlab import course
from gatlab.course._exercises import EXERCISES
from gatlab.course._progress import define
from support.lessons import LESSONS, code_of, exercises_of
from support.wrong_answers import WRONG_ANSWERS

pytestmark = pytest.mark.filterwarnings("ignore:invalid value")  # a wrong kernel's 0 / 0
LESSON_OF = {name: number for number in LESSONS for name in exercises_of(number)}


def answer(name, solved=True, edit=None):
    if LESSON_OF[name] == 10:
        pytest.importorskip("triton", reason="needs Triton")
    code = code_of(LESSON_OF[name], solved)
    if edit:
        [place] = (at for at, text in enumerate(code) if f"def {name}(" in text)
        head, quotes, body = code[place].rpartition('"""')
        assert edit[0] in body
        code[place] = head + quotes + body.replace(*edit)
    namespace, errors = define(code, name)
    assert errors == []
    return namespace[name]


def test_every_check_has_its_exercise_and_wrong_answers():
    assert list(LESSON_OF) == list(EXERCISES) == list(WRONG_ANSWERS)
    assert len(EXERCISES) >= 35
    assert all(len(slips) >= 2 for slips in WRONG_ANSWERS.values())
    assert all(len(exercise.hints) >= 2 for exercise in EXERCISES.values())


@pytest.mark.parametrize("name", EXERCISES)
def test_the_solution_passes_and_the_stub_is_not_attempted(name):
    solution = answer(name)
    for seed in range(2 if name.endswith("kernel") else 8):
        verdict = course.check(solution, seed=seed)
        assert verdict, verdict
    assert course.check(answer(name, solved=False)).status == "not attempted"


@pytest.mark.parametrize(
    ("name", "slip"),
    [(name, slip) for name, slips in WRONG_ANSWERS.items() for slip in slips],
    ids=lambda value: value if isinstance(value, str) else value[2],
)
def test_a_wrong_answer_fails_and_is_told_why(name, slip):
    wrong = answer(name, edit=slip[:2])
    for seed in range(1 if name.endswith("kernel") else 3):
        verdict = course.check(wrong, seed=seed)
        assert verdict.status == "failed" and verdict.inputs, verdict
        assert slip[2] in f"{verdict.message} {verdict.mistake} {verdict.actual}", verdict


def named(name, function):
    function.__name__ = name
    return function


def test_the_smallest_failing_input_is_shown_beside_both_results():
    verdict = course.check(answer("in_degrees", edit=("edge_index[1]", "edge_index[0]")))
    assert verdict.inputs["edge_index"].endswith("# 1→0")
    assert (verdict.expected, verdict.actual) == ("tensor([1, 0])", "tensor([0, 1])")
    assert all(text in verdict._repr_html_() for text in (verdict.expected, verdict.actual))


def test_a_graph_without_edges_is_shown_only_if_nothing_else_fails():
    general = course.check(answer("weighted_sum", edit=("attention[:, None]", "attention")))
    assert all("size=(" not in text and "[]" not in text for text in general.inputs.values())
    assert "without edges" not in general.message
    special = course.check(
        answer("in_degrees", edit=("=num_nodes)", "=num_nodes) + 0 * edge_index.max()"))
    )
    assert "right on every input that is not empty" in special.message
    assert "One of them has" in special.message


def test_no_corner_case_is_named_if_most_inputs_fail():
    general = course.check(answer("in_degrees", edit=("=num_nodes)", "=num_nodes) + 1")))
    assert general.status == "failed" and "One of them" not in general.message


def test_a_long_input_does_not_bury_the_results():
    verdict = course.check(answer("fp32_gradient", edit=("leaf.grad_dtype = torch.float32", "")))
    assert len(verdict.inputs["x"].splitlines()) < 10 and "# shape [" in verdict.inputs["x"]


def test_inputs_are_fresh_unless_a_seed_is_given_and_leave_torchs_generator_alone():
    def seen(**options):
        calls = []
        course.check(named("normalize_rows", lambda x: calls.append(x.tolist())), **options)
        return calls

    state = torch.get_rng_state()
    assert seen() != seen() and seen(seed=3) == seen(seed=3)
    assert torch.equal(state, torch.get_rng_state())


def test_an_error_is_reported_with_its_line_and_stays_text():

    def in_degrees(edge_index, num_nodes):
        raise KeyError("<img src=x>")

    verdict = course.check(in_degrees)
    assert 'It raises KeyError at `raise KeyError("<img src=x>")`' in verdict.message
    assert "<img" not in verdict._repr_html_()
    with pytest.raises(AssertionError, match="in_degrees: failed"):
        course.grade(in_degrees)


def test_an_answer_that_edits_its_input_is_told_so():
    verdict = course.check(named("normalize_rows", lambda x: x.div_(x.sum(1, True).clamp(min=1))))
    assert "changes the caller's `x`" in verdict.message


def test_an_answer_that_calls_a_stub_names_it():
    code = code_of(2, solved=False)
    code.append(next(text for text in code_of(2, True) if "def multi_head_gat" in text))
    verdict = course.check(define(code, "multi_head_gat")[0]["multi_head_gat"])
    assert verdict.status == "not attempted" and "gat_logits" in verdict.message


def test_prints_are_shown_for_one_input_only(capsys):
    course.check(named("stall_point", lambda bits: print("bits:", bits)))
    assert capsys.readouterr().out == "bits: 2\n"


def test_hints_come_one_at_a_time(capsys):
    shown = []
    for _ in range(4):
        course.hint("to_csc")
        shown.append(capsys.readouterr().out)
    assert [text.count("Hint") for text in shown] == [1, 2, 3, 3]
    assert "--solutions" in shown[-1] and "--solutions" not in shown[-2]


@pytest.mark.parametrize("given", [torch.ones(1), lambda: 1, "no_such_exercise"])
def test_something_that_is_no_exercise_is_refused(given):
    with pytest.raises(ValueError, match="expected an exercise's function"):
        course.check(given)


@pytest.mark.parametrize("path", ["", "README.md", "gatlab/../README.md", "csrc/none.h"])
def test_only_gatlabs_own_sources_are_quoted(path):
    with pytest.raises(ValueError, match="has no file"):
        course.show_source(path, "a")
