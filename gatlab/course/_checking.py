"""Running a learner's function on fresh inputs, and finding out what went wrong."""

import collections
import contextlib
import copy
import io
import secrets
import textwrap
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gatlab._arguments import as_count
from gatlab.course._compare import difference
from gatlab.course._draw import Draw
from gatlab.course._exercise import BrokenRuleError, Case, Exercise, Mistake, Symptom
from gatlab.course._exercises import EXERCISES
from gatlab.course._verdict import FAILED, NOT_ATTEMPTED, PASSED, Verdict, as_text

_hints_given: collections.Counter[str] = collections.Counter()


class _Trial(NamedTuple):
    arguments: Case
    about: str | None
    expected: Any
    actual: Any  # or the exception
    problem: str | None
    printed: str


def check(function: Callable[..., Any], *, seed: int | None = None) -> Verdict:
    """Tries your answer to an exercise on fresh inputs, corner cases among them.

    It raises nothing that your function raises. What your function prints is shown for the
    smallest failing input only.

    Args:
        function: Your answer. Its name says which exercise it is for.
        seed: To get the inputs of an earlier check again.

    Example:
        >>> def in_degrees(edge_index, num_nodes):
        ...     return edge_index[0].bincount(minlength=num_nodes)
        >>> verdict = gatlab.course.check(in_degrees)
        >>> verdict.status, verdict.mistake[:23]
        ('failed', 'The edges are reversed.')
    """
    exercise = _exercise_of("check", function)
    if not callable(function):
        raise TypeError(f"check: pass the function itself, as in course.check({exercise.name})")
    seed = secrets.randbelow(10**6) if seed is None else as_count("check", "seed", seed)
    trials = []
    with torch.random.fork_rng([]):
        for case in sorted(exercise.cases(Draw(seed)), key=_size):
            trials.append(_try(exercise, function, case))
            if isinstance(trials[-1].actual, NotImplementedError) and not trials[-1].actual.args:
                return Verdict(exercise.name, NOT_ATTEMPTED, _unfinished(function, trials[-1]))
        failed = [trial for trial in trials if trial.problem]
        if not failed:
            return Verdict(exercise.name, PASSED, f"Right on all {len(trials)} inputs.", seed=seed)
        mistake, shown = _diagnose(exercise, trials, failed)
    print(shown.printed, end="")
    # Where most inputs fail, naming a corner case would point at the wrong cause.
    telling = shown.about and 2 * len(failed) <= len(trials)
    about = f" One of them has {shown.about}." if telling else ""
    if all(_is_empty(trial.arguments) for trial in failed):
        about = " It is right on every input that is not empty." + about
    return Verdict(
        exercise.name,
        FAILED,
        f"Wrong on {len(failed)} of {len(trials)} inputs.{about} {shown.problem}",
        mistake,
        {name: _describe(name, value) for name, value in shown.arguments.items()},
        as_text(shown.expected, exercise.parts),
        as_text(shown.actual, exercise.parts),
        seed,
    )


def grade(function: Callable[..., Any], *, seed: int | None = None) -> None:
    """:func:`check` for an autograder: it is silent if the answer passes, and raises otherwise.

    Args:
        function: As for :func:`check`.
        seed: As for :func:`check`.

    Raises:
        AssertionError: With the verdict as its message.
    """
    verdict = check(function, seed=seed)
    if not verdict:
        raise AssertionError(repr(verdict))


def hint(exercise: Callable[..., Any] | str) -> None:
    """Prints one more hint each time, below those that you have seen.

    Args:
        exercise: Your answer's function, or its name.

    Example:
        >>> gatlab.course.hint("in_degrees")
        Hint 1 of 2: An edge counts for the node that it points to. Which row holds those?
    """
    found = _exercise_of("hint", exercise)
    _hints_given[found.name] += 1
    for number, text in enumerate(found.hints[: _hints_given[found.name]], 1):
        print(f"Hint {number} of {len(found.hints)}: {text}")
    if _hints_given[found.name] > len(found.hints):
        print("That was the last. `gatlab lab --solutions` adds a folder with the solutions.")


def _exercise_of(caller: str, given: Any) -> Exercise:
    name = given if isinstance(given, str) else getattr(given, "__name__", None)
    if name not in EXERCISES:
        got = f"one named {name!r}" if name else f"a {type(given).__name__}"
        raise ValueError(
            f"{caller}: expected an exercise's function, got {got}. Keep the name that the stub "
            "has, and pass the function without calling it."
        )
    return EXERCISES[name]


def _is_empty(case: Case) -> bool:
    return any(isinstance(value, Tensor) and not value.numel() for value in case.values())


def _size(case: Case) -> tuple[bool, int]:
    """Empty inputs come last: shown for a general fault, they would point at the wrong cause."""

    def of(value: Any) -> int:
        if isinstance(value, Tensor):
            return value.numel()
        return len(value) if isinstance(value, list | tuple) else getattr(value, "num_edges", 1)

    return _is_empty(case), sum(of(value) for name, value in case.items() if name != "about")


def _try(exercise: Exercise, function: Callable[..., Any], case: Case) -> _Trial:
    arguments = {name: value for name, value in case.items() if name != "about"}
    expected, theirs = exercise.expected(**copy.deepcopy(arguments)), copy.deepcopy(arguments)
    printed = io.StringIO()
    problem: str | None
    try:
        # nbgrader would count even a warning as a failure.
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
            actual = exercise.run(function, **theirs)
    except (Exception, SystemExit) as error:
        actual, problem = error, _explain(error, function)
    else:
        problem = difference(actual, expected, exercise.tolerance, exercise.parts)
        problem = problem or _changed(arguments, theirs)
    return _Trial(arguments, case.get("about"), expected, actual, problem, printed.getvalue())


def _changed(before: Case, after: Case) -> str | None:
    for name, value in before.items():
        if isinstance(value, Tensor) and not torch.equal(value, after[name]):
            return f"The result is right, but it changes the caller's `{name}`. Work on a copy."
    return None


def _explain(error: BaseException, function: Any) -> str:
    if isinstance(error, BrokenRuleError):
        return str(error)
    while type(error).__name__ == "InterpreterError" and error.__cause__:  # Triton's wrapper
        error = error.__cause__
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.line for frame in frames if frame.name == function.__name__ and frame.line]
    place = f" at `{lines[-1]}`" if lines else ""
    said = textwrap.shorten(str(error), 160)
    return f"It raises {type(error).__name__}{place}" + (f": {said}" if said else ".")


def _unfinished(function: Any, trial: _Trial) -> str:
    last = traceback.extract_tb(trial.actual.__traceback__)[-1].name
    if last != function.__name__ and last in EXERCISES:
        return f"It calls {last}, which is still a stub."
    return "Write your code in place of `raise NotImplementedError`, and run both cells again."


def _diagnose(
    exercise: Exercise, trials: list[_Trial], failed: list[_Trial]
) -> tuple[str | None, _Trial]:
    """The first mistake that explains the results, and the smallest input on which it shows."""
    answered = [trial for trial in trials if not isinstance(trial.actual, BaseException)]
    for mistake in exercise.mistakes:
        fits = [(trial, _fits(exercise, mistake, trial)) for trial in answered]
        if isinstance(mistake, Mistake) and any(fit is False for _, fit in fits):
            continue
        for trial, fit in fits:
            if fit and trial.problem:
                return mistake.advice, trial
    return None, failed[0]


def _fits(exercise: Exercise, mistake: Mistake | Symptom, trial: _Trial) -> bool | None:
    """None where there is no telling: a wrong idea, or a wild result, may well raise."""
    try:
        if isinstance(mistake, Symptom):
            return bool(mistake.shows(trial.actual, trial.expected))
        wrong = mistake.gives(**copy.deepcopy(trial.arguments))
    except Exception:
        return None
    return difference(trial.actual, wrong, exercise.tolerance, exercise.parts) is None


def _describe(name: str, value: Any) -> str:
    text = as_text(value)
    if name == "edge_index" and 0 < value.shape[1] <= 12:
        return f"{text}  # {', '.join(f'{j}→{i}' for j, i in value.T.tolist())}"
    if isinstance(value, Tensor) and not (value.is_contiguous() and value.storage_offset() == 0):
        return f"{text}  # strides {value.stride()}, storage offset {value.storage_offset()}"
    return text
