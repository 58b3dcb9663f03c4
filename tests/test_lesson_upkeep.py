"""A lesson stays true when its cells are rerun, a control is renamed or a recording is renewed."""

import json
import random
import re
from dataclasses import replace

import matplotlib.pyplot as plt
import pytest
import torch

from gatlab import bench, course, precision, viz
from gatlab.course import _notebook as nb
from support.cell_names import ambiguous_names, dependencies
from support.explorers import FAN
from support.lessons import LESSONS, code_of, provide_for

WITH_RECORDINGS = [n for n, path in LESSONS.items() if "recording(" in path.read_text("utf-8")]
NUMBER = r"(\d[\d,.]*|\b(two|three|four|five|six|seven|eight|nine|ten|hundred|half a))"
FIGURE = re.compile(rf"{NUMBER}(%| (ms|s|milliseconds?|seconds|[MG]i?B|times)\b)")


def cells_of(number):
    """With the hidden ones."""
    return json.loads(LESSONS[number].read_bytes())["cells"]


def sources_of(cells):
    return [nb.text_of(cell) if cell["cell_type"] == "code" else "" for cell in cells]


def test_a_name_with_two_meanings_is_noticed():
    assert ambiguous_names(["x = 1", "print(x)", "for x in 'ab': pass"]) == {"x": [0, 2]}
    assert ambiguous_names(["x = 1", "def f(): return x", "x = 2"]) == {"x": [0, 2]}
    assert ambiguous_names(["x = 1", "x = x + 1"]) == {"x": [0, 1]}
    assert ambiguous_names(["x = 1; x", "x = 2; x", "def f(x): return x"]) == {}


@pytest.mark.parametrize("number", LESSONS)
def test_a_name_that_cells_share_is_set_by_one_of_them(number):
    """So a cell finds the same values, whichever cells were run again before it."""
    assert ambiguous_names(code_of(number, solved=True)) == {}


@pytest.fixture(scope="module")
def explorer_pages():
    explorers = {
        "playground": viz.playground(),
        "explore_csc": viz.explore_csc(FAN),
        "explore_attention": viz.explore_attention(FAN, torch.tensor([[0.5, 0.5]])),
        "explore_precision": viz.explore_precision(precision.recording()),
    }
    return {name: explorer._repr_html_() for name, explorer in explorers.items()}


@pytest.mark.parametrize("number", LESSONS)
def test_the_controls_that_a_text_names_in_bold_are_its_explorers(number, explorer_pages):
    cells = cells_of(number)
    for place, source in enumerate(sources_of(cells)):
        for name in re.findall(r"viz\.(playground|explore_\w+)\(", source):
            paragraph = nb.text_of(cells[place - 1]).split("\n\n")[-1]
            for label in set(re.findall(r"\*\*(.+?)\*\*", paragraph)) - {"recorded", "Predict."}:
                # A label is a string of its own in the script, at most with a symbol beside it.
                found = re.search(rf'"(\W )?{re.escape(label)}( \W)?"', explorer_pages[name])
                assert found, f"{name} has no control {label!r}"


def readers_of_recordings(sources):
    loading = {place for place, source in enumerate(sources) if "recording(" in source}
    return [i for i, used in enumerate(dependencies(sources)) if loading & {i, *used}]


@pytest.mark.parametrize("number", WITH_RECORDINGS)
def test_the_text_below_a_recording_leaves_its_figures_to_the_cell(number):
    cells = cells_of(number)
    for place in readers_of_recordings(sources_of(cells)):
        if cells[place + 1]["cell_type"] == "markdown":
            paragraph = nb.text_of(cells[place + 1]).split("\n\n")[0]
            assert not FIGURE.search(paragraph), paragraph


def renew_recordings(monkeypatch):
    """As after a faster driver and some tuning: other figures, with the same conclusions."""
    noise = random.Random(0)

    def faster(timing, factor=0.7):
        factor *= noise.uniform(0.97, 1.03)
        parts = ("median", "low", "high")
        return timing and replace(timing, **{p: factor * getattr(timing, p) for p in parts})

    def renewed(case):
        results = {}
        for name, result in case.measurements.items():
            factor, memory = (0.55, 0.5) if name == "triton" else (0.7, 1)
            results[name] = replace(
                result,
                forward=faster(result.forward, factor),
                step=faster(result.step, factor),
                peak_bytes=int(memory * result.peak_bytes),
            )
        return replace(case, measurements=results, spmm=faster(case.spmm, 0.9))

    def report(name, load=bench.recording):
        return replace(load(name), cases=list(map(renewed, load(name).cases)))

    sweep = precision.recording()
    costs = [
        replace(cost, step_ms=0.75 * cost.step_ms, peak_bytes=int(0.75 * cost.peak_bytes))
        if cost.setting.deterministic
        else cost
        for cost in sweep.costs
    ]
    monkeypatch.setattr(bench, "recording", report)
    monkeypatch.setattr(precision, "recording", lambda: replace(sweep, costs=costs))


@pytest.mark.slow
@pytest.mark.parametrize("number", WITH_RECORDINGS)
def test_the_hidden_cells_hold_for_a_renewed_recording(number, monkeypatch):
    """Runs only the cells that read a recording, and those that they need."""
    sources = sources_of(cells_of(number))
    provide_for(number, monkeypatch)
    renew_recordings(monkeypatch)
    monkeypatch.setattr(course, "hardware", lambda **_: ("cpu", "auto"))
    monkeypatch.setattr(torch, "set_printoptions", lambda **_: None)
    readers, used, names = readers_of_recordings(sources), dependencies(sources), {}
    try:
        for place in sorted({*readers}.union(*(used[reader] for reader in readers))):
            exec(compile(sources[place], f"cell {place} of lesson {number}", "exec"), names)
    finally:
        plt.close("all")
