"""What every measurement shares: contenders that agree take turns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from gatlab.backends import BackendError
from gatlab.bench import _contenders, _instruments
from gatlab.bench._report import Case, Measurement, Timing, summarize

# A quick step is repeated within its turn, for about this long and at most this often.
_TURN_MS, _MOST_REPEATS = 200, 40
# These keep about so many tensors of edges x features at once; the others, about so many of nodes.
UNFUSED, COPIES = ("reference", "emulated", *_contenders.PYG, *_contenders.CAPTURED[2:]), 7


@dataclass
class Entry:
    time: Callable[[], tuple[float, float]]  # of the forward pass, and of the step
    peak_bytes: int = 0
    error: float | None = None
    samples: list[tuple[float, float]] = field(default_factory=list)

    def take_turn(self) -> None:
        self.samples.append(self.time())
        repeats = min(int(_TURN_MS / self.samples[-1][1]), _MOST_REPEATS) - 1
        self.samples += [self.time() for _ in range(repeats)]

    def timings(self) -> tuple[Timing, Timing]:
        forward, step = map(summarize, zip(*self.samples, strict=True))
        return forward, step


class Race:
    """The contenders on one workload."""

    def __init__(self, workload: Any, device: torch.device, edges: Callable[[], Tensor]) -> None:
        self.workload, self.device, self.edges = workload, device, edges
        self.entries: dict[str, Entry] = {}
        self.skipped: dict[str, str] = {}
        self.disagreed: dict[str, float] = {}
        self.baseline: list[Tensor] | None = None
        self.yardstick: Entry | None = None  # no contender, but it takes its turns with them

    def bytes_needed(self, name: str) -> int:
        raise NotImplementedError

    def prepare(self, name: str) -> None:
        """Runs a contender once, and adds it to ``entries`` or to ``disagreed``."""
        raise NotImplementedError

    def result(self, bandwidth: float) -> Case:
        raise NotImplementedError

    def enter(self, names: list[str]) -> None:
        for name in names:
            # On a CPU, running out of memory would end the process or freeze the machine.
            needed, free = self.bytes_needed(name), _instruments.free_bytes(self.device)
            if needed > free:
                self.skipped[name] = (
                    f"It needs about {needed / 2**30:,.0f} GiB, and {free / 2**30:,.0f} are free."
                )
                continue
            try:
                self.prepare(name)
            except (BackendError, ImportError, torch.OutOfMemoryError) as error:
                self.skipped[name] = str(error).splitlines()[0]
            except RuntimeError as error:
                if "-compiled" not in name:  # torch.compile needs tools that may be missing
                    raise
                self.skipped[name] = f"torch.compile failed: {str(error).splitlines()[0]}"
        self.baseline = None

    def errors_of(self, results: list[Tensor]) -> list[float]:
        """Empty for the first results, which become the baseline."""
        if self.baseline is None:
            self.baseline = results
            return []
        return list(map(_relative_error, results, self.baseline))

    def take_turns(self) -> None:
        for entry in (*self.entries.values(), self.yardstick):
            if entry is not None:
                entry.take_turn()

    def case(self, spmm: Timing | None, forward_floor_ms: float, step_floor_ms: float) -> Case:
        measurements = {
            name: Measurement(*entry.timings(), entry.peak_bytes, entry.error)
            for name, entry in self.entries.items()
        }
        return Case(
            self.workload, measurements, self.skipped, self.disagreed, spmm, forward_floor_ms,
            step_floor_ms,
        )  # fmt: skip


def _relative_error(actual: Tensor, expected: Tensor) -> float:
    """NaN comes out as a huge error, so that it fails the check and still fits into JSON."""
    difference = torch.linalg.vector_norm(actual.float() - expected.float())
    scale = torch.linalg.vector_norm(expected, dtype=torch.float32)
    # The inputs are standard normal, so a norm far below 1 is a 0 with rounding errors.
    return float((difference / scale.clamp(min=1)).nan_to_num(nan=1e30))
