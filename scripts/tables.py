"""Rewrites the tables in docs/performance.md from the recordings: python scripts/tables.py"""

import re
import statistics
from pathlib import Path

from gatlab import bench
from gatlab.bench._report import number

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"


def table(name: str) -> str:
    report = bench.recording(name)
    ours, *others = dict.fromkeys(name for case in report.cases for name in case.measurements)
    ratios: dict[str, list[float]] = {other: [] for other in others}
    rows = [["Workload", f"`{ours}`", *(f"`{other}`" for other in others), "SpMM", "Light", "MiB"]]
    rows.append(["---", *["--:"] * (len(rows[0]) - 1)])
    for case in report.cases:
        steps = {name: result.step.median for name, result in case.measurements.items()}
        row = [
            str(case.workload).replace(" float32", "").replace(" fresh", ""),
            number(steps[ours]),
        ]
        for other in others:
            ratio = steps[other] / steps[ours] if other in steps else None
            row.append("-" if ratio is None else f"{number(steps[other])} ({ratio:.1f}x)")
            if ratio is not None and case.workload.graph.name != "small":
                ratios[other].append(ratio)
        peaks = " / ".join(number(each.peak_bytes / 2**20) for each in case.measurements.values())
        spmm = number(case.spmm.median) if case.spmm else "-"
        rows.append([*row, spmm, number(case.step_floor_ms), peaks])
    means = [
        f"{statistics.geometric_mean(values):.1f}x over `{other}`"
        for other, values in ratios.items()
        if values
    ]
    lines = [f"```bash\n{report.command}\n```\n", *(f"| {' | '.join(row)} |" for row in rows), ""]
    if means:
        aside = any(case.workload.graph.name == "small" for case in report.cases)
        lines.append(f"Geometric mean{', `small` aside' * aside}: {', '.join(means)}.")
    bandwidth = f"{report.bandwidth / 1e9:,.0f} GB/s"
    return "\n".join([*lines, f"This is `{name}`, {report.provenance}; {bandwidth}."])


def rewritten(page: str) -> str:
    pattern = r"(<!-- recording: (\S+) -->\n).*?(<!-- end -->)"
    return re.sub(pattern, lambda m: f"{m[1]}\n{table(m[2])}\n\n{m[3]}", page, flags=re.DOTALL)


if __name__ == "__main__":
    PAGE.write_text(rewritten(PAGE.read_text("utf-8")), "utf-8")
