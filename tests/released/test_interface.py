"""A program that was written against the docs of the last release keeps working."""

import json
from pathlib import Path

import pytest

from support import released

RELEASED = json.loads((Path(__file__).parent / "v2/interface.json").read_text())
# Each needs its upgrade step in the changelog.
BREAKS = {"gatlab.mha_simple": ["score_order KEYWORD_ONLY 'csc'"]}


def broken_parameters(old, new):
    """The calls that the old signature took and the new one does not, or reads differently."""
    # An argument that was required may have been given a default.
    required = {parameter.split()[0] for parameter in old if parameter.endswith(" required")}
    new = [" ".join([*p.split()[:2], "required"]) if p.split()[0] in required else p for p in new]
    positional = [parameter for parameter in old if "POSITIONAL" in parameter]
    broken = [a for a, b in zip(positional, new + [None] * len(old), strict=False) if a != b]
    broken += [parameter for parameter in old if parameter not in new]
    added = [parameter for parameter in new if parameter not in old]
    return broken + [p for p in added if p.endswith(" required") and "VAR_" not in p]


def test_python_names_and_arguments():
    now = released.python_interface()
    assert [name for name in RELEASED["python"] if name not in now] == []
    for name, parameters in RELEASED["python"].items():
        assert broken_parameters(parameters or [], now[name] or []) == BREAKS.get(name, []), name


def test_each_break_is_in_the_changelog():
    changelog = (Path(__file__).parents[2] / "CHANGELOG.md").read_text("utf-8")
    for name, parameters in BREAKS.items():
        for word in (name.removeprefix("gatlab."), *(p.split()[0] for p in parameters)):
            assert f"`{word}`" in changelog


@pytest.mark.parametrize(
    ("new", "breaks"),
    [
        (lambda a, b=1, *, c=2, d=3: None, False),
        (lambda a, b=1, d=3, *, c=2: None, False),
        (lambda a=0, b=1, *, c=2: None, False),
        (lambda *, a, b=1, c=2: None, True),
        (lambda a, d=3, b=1, *, c=2: None, True),
        (lambda a, b=5, *, c=2: None, True),
        (lambda a, b=1, *, renamed=2: None, True),
        (lambda a, b=1, *, c=2, d: None, True),
    ],
)
def test_the_comparison_notices_a_break(new, breaks):
    old = released.parameters_of(lambda a, b=1, *, c=2: None)
    assert bool(broken_parameters(old, released.parameters_of(new))) == breaks


def test_commands_and_flags():
    now = released.command_interface()
    for flag, old in RELEASED["commands"].items():
        assert flag in now
        assert now[flag] | {"choices": None} == old | {"choices": None}, flag
        if now[flag]["choices"] is not None:
            assert old["choices"] and set(old["choices"]) <= set(now[flag]["choices"]), flag
    for flag in now.keys() - RELEASED["commands"].keys():
        is_new_command = f"{flag.rpartition(' ')[0]} -h" not in RELEASED["commands"]
        assert is_new_command or not now[flag]["required"], flag
