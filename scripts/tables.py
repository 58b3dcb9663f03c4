"""Rewrites the tables in docs/performance.md from the recordings: python scripts/tables.py"""

import re
import statistics
from pathlib import Path

from gatlab import bench
from gatlab.bench._report import number

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"


def step(case: bench.Case, name: str) -> float:
    return case.measurements[name].step.median


def row(case: bench.Case, ours: str, others: list[str]) -> list[str]:
    def other(name: str) -> str:
        if name not in case.measurements:
            return "wrong" if name in case.disagreed else "-"
        return f"{number(step(case, name))} ({step(case, name) / step(case, ours):.1f}x)"

    label = str(case.workload).replace(" float32", "").replace("bfloat16", "bf16")
    return [
        label.removesuffix(" fresh"),
        number(step(case, ours)),
        *map(other, others),
        number(case.spmm.median) if case.spmm else "-",
        number(case.step_floor_ms),
        " / ".join(number(each.peak_bytes / 2**20) for each in case.measurements.values()),
    ]


def speedups(cases: list[bench.Case], ours: str, others: list[str]) -> str:
    parts = []
    for name in others:
        ratios = [step(c, name) / step(c, ours) for c in cases if name in c.measurements]
        mean = statistics.geometric_mean(ratios)
        parts.append(f"{mean:.1f}x over `{name}` ({min(ratios):.1f}x to {max(ratios):.1f}x)")
    return ", ".join(parts)


def means(cases: list[bench.Case], ours: str, others: list[str]) -> str:
    passes = statistics.geometric_mean(step(c, ours) / c.spmm.median for c in cases if c.spmm)
    return f"{speedups(cases, ours, others)}; a step takes {passes:.1f} SpMMs."


def training_table(report: bench.Report) -> list[str]:
    ours, *others = dict.fromkeys(name for case in report.cases for name in case.measurements)
    rows = [["Model", *(f"`{name}`" for name in (ours, *others)), "No attention", "MiB"]]
    rows.append(["---", *["--:"] * (len(rows[0]) - 1)])
    for case in report.cases:
        *times, _, floor, memory = row(case, ours, others)
        rows.append([*times, floor, memory])
    lines = [*(f"| {' | '.join(r)} |" for r in rows), ""]
    for layers, ops in [
        ("`GATConv` and `GATv2Conv`", "gat gat_v2"),
        ("`TransformerConv`", "simple"),
    ]:
        cases = [case for case in report.cases if case.workload.op in ops.split()]
        lines.append(f"Geometric mean of {layers}: {speedups(cases, ours, others)}.")
    return lines


def captured_table(report: bench.Report) -> list[str]:
    """A row for each contender, since there are more of them than models."""
    rows = [["ms per step", *(str(case.workload) for case in report.cases)]]
    rows.append(["---", *["--:"] * len(report.cases)])
    for name in report.cases[0].measurements:
        rows.append([f"`{name}`", *(number(step(case, name)) for case in report.cases)])
    lines = [*(f"| {' | '.join(r)} |" for r in rows), ""]
    for ours, others in [
        ("triton-captured", ["pyg", "pyg-captured"]),
        ("triton-compiled-captured", ["pyg-compiled-captured"]),
    ]:
        lines.append(f"Geometric mean of `{ours}`: {speedups(report.cases, ours, others)}.")
    return lines


def operation_table(report: bench.Report, with_means: bool) -> list[str]:
    ours, *others = dict.fromkeys(name for case in report.cases for name in case.measurements)
    rows = [["Workload", f"`{ours}`", *(f"`{other}`" for other in others), "SpMM", "Light", "MiB"]]
    rows.append(["---", *["--:"] * (len(rows[0]) - 1)])
    rows += [row(case, ours, others) for case in report.cases]
    lines = [*(f"| {' | '.join(r)} |" for r in rows), ""]
    if with_means:
        cases = [case for case in report.cases if case.workload.graph.name != "small"]
        aside = ", `small` aside" * (len(cases) < len(report.cases))
        lines.append(f"Geometric mean{aside}: {means(cases, ours, others)}")
        fp32 = [case for case in cases if case.workload.dtype == "float32"]
        if len(fp32) < len(cases):
            lines.append(f"In fp32 alone: {means(fp32, ours, others)}")
    return lines


def table(name: str, with_means: bool) -> str:
    report = bench.recording(name)
    whole = isinstance(report.cases[0].workload, bench.Training)
    lines = [f"```bash\n{report.command}\n```\n"]
    if name == "gpu-captured":
        lines += captured_table(report)
    else:
        lines += training_table(report) if whole else operation_table(report, with_means)
    bandwidth = f"{report.bandwidth / 1e9:,.0f} GB/s"
    return "\n".join([*lines, f"This is `{name}`, {report.provenance}; {bandwidth}."])


def summary(name: str) -> str:
    """The geometric means of a recording that has no table of its own."""
    cases = bench.recording(name).cases
    ours, *others = dict.fromkeys(name for case in cases for name in case.measurements)
    cases = [case for case in cases if case.workload.graph.name != "small"]
    return speedups([case for case in cases if case.workload.dtype == "float32"], ours, others)


def rewritten(page: str) -> str:
    def block(found: re.Match[str]) -> str:
        return f"{found[1]}\n{table(found[2], bool(found[3]))}\n\n<!-- end -->"

    pattern = r"(<!-- recording: (\S+)( with means)? -->\n).*?<!-- end -->"
    page = re.sub(r"(<!-- means: (\S+) -->)[^|]*", lambda it: f"{it[1]} {summary(it[2])} ", page)
    return re.sub(pattern, block, page, flags=re.DOTALL)


if __name__ == "__main__":
    PAGE.write_text(rewritten(PAGE.read_text("utf-8")), "utf-8")
