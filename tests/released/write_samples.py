"""Writes what a user of the installed gatlab would store: python write_samples.py FOLDER

`v1` was written by commit 254ffa7, and `v2` by commit 5b978f5. A folder is never written again:
each release gets a new one, and `interface.json` is kept for the latest release only.
"""

import json
import pickle
import shutil
import sys
import tempfile
from pathlib import Path

import torch

import gatlab
from gatlab import bench, data, nn, precision
from gatlab.cli import main

sys.path.insert(0, str(Path(__file__).parents[1]))
from support import released

# Lessons 2, 8, 10 and 14 quote gatlab's code, and lesson 8 calls private parts of it.
ANSWERED = ("01", "02", "08", "10", "12", "14")


def write_models(folder):
    torch.manual_seed(0)
    inputs = {
        "x": torch.randn(6, 5),
        "edge_index": torch.randint(6, (2, 15)),
        "edge_attr": torch.randn(15, 3),
    }
    models = {name: build().eval() for name, build in released.MODELS.items()}
    results = {name: released.results_of(name, model, inputs) for name, model in models.items()}
    torch.save({"inputs": inputs, "results": results}, folder / "results.pt")
    torch.save({name: model.state_dict() for name, model in models.items()}, folder / "states.pt")
    for model in models.values():
        model.zero_grad()
    torch.save(models | {"never called": nn.GATv2Conv(-1, 2, heads=2)}, folder / "models.pt")

    model, given = models["GATModel"], (inputs["x"], inputs["edge_index"])
    with nn.capture_attention(model) as captured:
        model(*given)
        torch.save(model, folder / "watched.pt")  # it has hooks meanwhile
    records = {
        "captured": captured[0],
        "history": nn.History([1.0, 0.5], [1.2, 0.9], [0.3, 0.6], 1),
        "path": nn.explain_paths(model, *given)[0],
        "choice": gatlab.BackendChoice("cpu", "a reason", {"triton": "another"}),
        "status": gatlab.backend_status()["reference"],
        "error": gatlab.BackendError("a cause"),
    }
    (folder / "records.pickle").write_bytes(pickle.dumps(records))


def write_data(folder):
    edges = [[2, 0, 1, 3, 1], [0, 1, 0, 1, 0]]
    block = gatlab.CscGraph.from_edge_index(edges, (5, 2))
    graphs = {
        "block": block,
        "with reverse": block.with_reverse_csc(),
        "no map": gatlab.CscGraph(block.offsets.int(), block.indices.int(), 5),
    }
    torch.save(graphs, folder / "graphs.pt")
    (folder / "graphs.pickle").write_bytes(pickle.dumps(graphs))
    datasets = {"karate": data.karate(), "davis": data.davis()}
    torch.save(datasets, folder / "datasets.pt")
    stored = graphs | datasets
    contents = {name: released.contents_of(thing) for name, thing in stored.items()}
    torch.save(contents, folder / "contents.pt")


def write_course(folder, scratch):
    main(["lab", "--copy-only", str(scratch / "lessons")])
    main(["lab", "--copy-only", "--solutions", str(scratch / "solved")])
    for path in (scratch / "solved/solutions").glob("*.ipynb"):
        if path.name.startswith(ANSWERED):
            notebook = json.loads((scratch / "lessons" / path.name).read_bytes())
            solved = json.loads(path.read_bytes())["cells"]
            for cell, answer in zip(notebook["cells"], solved, strict=True):
                if cell["cell_type"] == "code":
                    cell["source"] = answer["source"]
            (scratch / "lessons" / path.name).write_text(json.dumps(notebook, indent=1))
    shutil.make_archive(folder / "lessons", "zip", scratch / "lessons")

    main(["course", "export", str(scratch / "course")])
    for assignment in (scratch / "course/source").iterdir():
        if assignment.name not in ("lesson08", "lesson12"):
            shutil.rmtree(assignment)
    shutil.make_archive(folder / "course", "zip", scratch / "course")


def write_solutions(folder, scratch):
    """Each lesson's cells that define a function, from the copy that `write_course` has made."""
    lessons = {}
    for path in sorted((scratch / "solved/solutions").glob("*.ipynb")):
        cells = [c for c in json.loads(path.read_bytes())["cells"] if c["cell_type"] == "code"]
        texts = ("".join(cell["source"]) for cell in cells)
        lessons[path.stem] = [text for text in texts if text.startswith(("def ", "@triton.jit"))]
    (folder / "solutions.json").write_text(json.dumps(lessons, indent=1) + "\n")


def write_recordings(folder):
    tiny = bench.suite([bench.GraphSpec("tiny", 100, 500)], shapes=[(2, 4)])
    report = bench.run(tiny, contenders=["reference", "cpu"], trials=1, progress=False)
    settings = precision.settings(dtypes="bfloat16")[:2]
    sweep = precision.sweep(settings=settings, degrees=[16], upstreams=["ones"], progress=False)
    (folder / "bench.json").write_text(report.to_json())
    (folder / "precision.json").write_text(sweep.to_json())


if __name__ == "__main__":
    target = Path(sys.argv[1]).absolute()
    write_models(target)
    write_data(target)
    with tempfile.TemporaryDirectory() as scratch:
        write_course(target, Path(scratch))
        write_solutions(target, Path(scratch))
    write_recordings(target)
    interface = {"python": released.python_interface(), "commands": released.command_interface()}
    (target / "interface.json").write_text(json.dumps(interface, indent=0) + "\n")
