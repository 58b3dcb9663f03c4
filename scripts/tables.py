"""Rewrites the figures in the docs and the README: python scripts/tables.py

They come from what scripts/record has measured. In a page, each table stands between the comments
"table: NAME" and "end", where NAME is a key of TABLES.
"""

import csv
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import geometric_mean

from gatlab import bench
from gatlab.bench._report import number

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "docs" / "performance.md", ROOT / "docs" / "capture.md", ROOT / "README.md"]
DEVICES = {"gpu": "GPU", "cpu": "CPU"}
OURS = {"gpu": "triton", "cpu": "cpu"}
LAYERS = {"gat": "GATConv", "gat_v2": "GATv2Conv", "simple": "TransformerConv"}
WAYS = "", "-compiled"
PYG = [f"pyg{way}" for way in WAYS]

Rows = Iterator[list[str]]  # the first row is the header


def factor(value: float) -> str:
    return f"{value:.0f}" if value >= 9.95 else f"{value:.1f}"


def mean_and_range(values: list[float]) -> str:
    if len(values) < 2:
        return factor(values[0]) if values else "-"
    return f"{factor(geometric_mean(values))} ({factor(min(values))} to {factor(max(values))})"


def step(case: bench.Case, name: str) -> float:
    return case.measurements[name].step.median


def gains(cases: Iterable[bench.Case], ours: str, other: str) -> str:
    ran = [case for case in cases if other in case.measurements]
    return mean_and_range([step(case, other) / step(case, ours) for case in ran])


def operations_of(name: str, dtype: str = "float32") -> list[bench.Case]:
    """Without the graph `small`, on which a step's time is Python's and not the kernels'."""
    cases = bench.recording(name).cases
    return [c for c in cases if c.workload.graph.name != "small" and c.workload.dtype == dtype]


def ratios(name: str) -> dict[str, list[float]]:
    """Those of a script's table, by its first column."""
    found = defaultdict(list)
    with (ROOT / "docs" / "timings" / f"{name}.csv").open() as file:
        for first, *_, ratio in list(csv.reader(file))[1:]:
            found[first].append(float(ratio))
    return found


def on_both_devices(title: str, name: str) -> Rows:
    gpu, cpu = (ratios(f"{device}-{name}") for device in DEVICES)
    yield [title, *DEVICES.values()]
    yield from ([case, mean_and_range(gpu[case]), mean_and_range(cpu[case])] for case in gpu)


def training(device: str) -> Rows:
    yield ["Model", "Layer", "gatlab, ms", "Against PyG", "Against compiled PyG", "Memory"]
    for case in bench.recording(f"{device}-training").cases:
        model, ours = case.workload, OURS[device]
        if model.op != "simple":
            share = case.measurements[ours].peak_bytes / case.measurements["pyg"].peak_bytes
            figures = number(step(case, ours)), *(gains([case], ours, name) for name in PYG)
            name = f"`{model.graph.name}`" + ", autocast" * model.autocast
            yield [name, f"`{LAYERS[model.op]}`", *figures, f"{share:.0%}"]


def headline() -> Rows:
    yield ["What is timed", "On", "Against PyG", "Against compiled PyG"]
    for title, ops in {
        "A training step with `GATConv` or `GATv2Conv`": ("gat", "gat_v2"),
        "A training step with `TransformerConv`": ("simple",),
    }.items():
        for device, where in DEVICES.items():
            cases = bench.recording(f"{device}-training").cases
            cases = [c for c in cases if c.workload.op in ops and not c.workload.autocast]
            yield [title, where, *(gains(cases, OURS[device], name) for name in PYG)]
    cases = bench.recording("gpu-captured").cases
    figures = (gains(cases, f"triton{way}-captured", f"pyg{way}-captured") for way in WAYS)
    yield ["A small model's step, in a CUDA graph", "GPU", *figures]
    for device, names in {"gpu": ("gpu", "gpu-compiled"), "cpu": ("cpu", "cpu")}.items():
        cases = ([c for c in operations_of(n) if c.workload.op != "simple"] for n in names)
        figures = map(gains, cases, [OURS[device]] * 2, PYG)
        yield ["The GAT or GATv2 operation alone, on large graphs", DEVICES[device], *figures]
    for device, where in DEVICES.items():
        every = [ratio for found in ratios(f"{device}-scores").values() for ratio in found]
        title = "A score of your own (the rival is compiled PyTorch)"
        yield [title, where, "-", mean_and_range(every)]


def captured() -> Rows:
    cases = bench.recording("gpu-captured").cases
    yield ["ms per step", *(str(case.workload) for case in cases)]
    for way, suffix in {
        "eager": "",
        "in a CUDA graph": "-captured",
        "compiled, in a CUDA graph": "-compiled-captured",
    }.items():
        for library, prefix in {"gatlab": "triton", "PyG": "pyg"}.items():
            yield [f"{library}, {way}", *(number(step(case, prefix + suffix)) for case in cases)]


def operations() -> Rows:
    yield [
        "Recording",
        "What is timed",
        "Against PyG",
        "Against compiled PyG",
        "Against cuDNN",
        "SpMMs",
    ]
    for name, dtype, title in [
        ("gpu", "float32", "GAT and GATv2"),
        ("gpu", "bfloat16", "The same in bf16"),
        ("gpu-simple", "float32", "The dot product of `TransformerConv`"),
        ("gpu-compiled", "float32", "GAT, GATv2 and the dot product"),
        ("gpu-fresh", "float32", "New edges in each step, and dropout"),
        ("cpu", "float32", "GAT and GATv2"),
        ("cpu-simple", "float32", "The dot product"),
        ("cpu-fresh", "float32", "New edges in each step, and dropout"),
    ]:
        cases, ours = operations_of(name, dtype), OURS[name[:3]]
        passes = geometric_mean(step(case, ours) / case.spmm.median for case in cases)
        figures = (gains(cases, ours, other) for other in (*PYG, "cudnn"))
        yield [f"`{name}`", title, *figures, factor(passes)]


def machines() -> Rows:
    names = defaultdict(list)
    for file in sorted((ROOT / "gatlab" / "bench" / "recordings").glob("*.json")):
        report = bench.recording(file.stem)
        machine, threads = report.machine, f", {report.machine['threads']} threads"
        device = machine["device"] + threads * file.stem.startswith("cpu")
        versions = (f"{name} {machine[name]}" for name in ("gatlab", "torch", "torch_geometric"))
        names[device, ", ".join(versions)].append(f"`{file.stem}`")
    yield ["Recordings", "Device", "Versions"]
    yield from ([", ".join(sorted(found)), *where] for where, found in names.items())


TABLES = {
    "gpu-training": lambda: training("gpu"),
    "cpu-training": lambda: training("cpu"),
    "scores": lambda: on_both_devices("Score", "scores"),
    "layers": lambda: on_both_devices("Layer", "layers"),
    "loops": lambda: on_both_devices("Loop", "loops"),
    "export": lambda: on_both_devices("The graph is", "export"),
} | {make.__name__: make for make in (headline, captured, operations, machines)}


def rewritten(page: str) -> str:
    def table(found: re.Match[str]) -> str:
        header, *rows = TABLES[found[1]]()
        rule = ["--:" if re.match(r"[\d-]", cell) else "---" for cell in rows[0]]
        lines = "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))
        return f"<!-- table: {found[1]} -->\n\n{lines}\n\n<!-- end -->"

    return re.sub(r"<!-- table: (\S+) -->.*?<!-- end -->", table, page, flags=re.DOTALL)


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(rewritten(path.read_text("utf-8")), "utf-8")
