"""Every lesson runs from top to bottom in a fresh kernel."""

import os
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import gatlab

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def test_the_tour_comes_first():
    assert NOTEBOOKS[0].name == "00_tour.ipynb"


@each_notebook
def test_is_stored_without_outputs(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    assert notebook.metadata.kernelspec.name == "python3"
    for cell in code_cells(notebook):
        assert (cell.outputs, cell.execution_count) == ([], None), f"Clear the outputs of {path}"


@each_notebook
def test_runs(path, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)  # it would replace the kernel's inline figures
    notebook = nbformat.read(path, as_version=4)
    try:
        # The timeout leaves room for cuDNN's first compilation.
        NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    finally:
        if folder := os.environ.get("GATLAB_TEST_NOTEBOOK_OUT"):
            Path(folder).mkdir(parents=True, exist_ok=True)
            nbformat.write(notebook, Path(folder) / path.name)

    drawing = [cell for cell in code_cells(notebook) if "viz.draw_" in cell.source]
    assert drawing
    for cell in drawing:
        assert any("image/png" in output.get("data", {}) for output in cell.outputs), cell.source

    outputs = [output for cell in code_cells(notebook) for output in cell.outputs]
    printed = "".join(output.text for output in outputs if output.output_type == "stream")
    assert "Warning" not in printed
    [(backend, device)] = re.findall(r"^Backend: (\w+), on (\w+)$", printed, re.MULTILINE)
    status = gatlab.backend_status()
    if status["cudnn"].usable:
        assert (backend, device) == ("cudnn", "cuda")
    else:
        assert device == "cpu"
        assert status[backend].usable

    if path.stem == "00_tour":
        aucs = [float(auc) for auc in re.findall(r"AUC on \d+ hidden links: ([\d.]+)", printed)]
        assert len(aucs) == 2
        assert min(aucs) > 0.7, "both models must learn something"
