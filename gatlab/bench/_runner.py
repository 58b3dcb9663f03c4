"""Checks that the contenders agree, and times them in turn."""

import datetime
import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor
from tqdm import tqdm

from gatlab.backends import BackendError
from gatlab.bench import _contenders, _instruments
from gatlab.bench._report import Case, Measurement, Report, summarize
from gatlab.bench._workloads import GraphSpec, Workload, suite

# A quick step is repeated within its turn, for about this long and at most this often.
_TURN_MS, _MOST_REPEATS = 200, 40
# These keep about so many tensors of edges x features at once; the others, about so many of nodes.
_UNFUSED, _COPIES = ("reference", "emulated", *_contenders.PYG), 7


def run(
    workloads: Iterable[Workload] | None = None,
    *,
    device: torch.device | str | None = None,
    contenders: Sequence[str] | None = None,
    trials: int = 5,
    progress: bool = True,
) -> Report:
    """Times attention steps, and sets them beside what the hardware allows.

    Each contender first runs once, and is timed only if it agrees with the baseline: ``reference``
    if that takes part, otherwise the first. They then take turns, so that a busy moment of the
    machine falls on all of them.

    Args:
        workloads: What to run; by default ``suite()``.
        device: By default the GPU if there is one.
        contenders: Backend names, ``"pyg"`` and ``"pyg-compiled"``. By default every usable
            backend, and PyTorch Geometric if it is installed. Compiling it takes a while, and
            clears ``torch.compile``'s caches. On request, ``"cudnn-cached"`` and
            ``"cudnn-per-call"`` are cuDNN's bare calls, with a workspace that is kept, or allocated
            in every step.
        trials: How many turns each contender gets.
        progress: Whether to show a progress bar.

    Example:
        >>> from gatlab import bench
        >>> tiny = bench.Workload(bench.GraphSpec("tiny", num_nodes=100, num_edges=500))
        >>> report = bench.run([tiny], device="cpu", contenders=["cpu"], trials=1, progress=False)
        >>> report.cases[0].measurements["cpu"].step.median > 0
        True
    """
    todo = suite() if workloads is None else list(workloads)
    where = _check_device(device)
    known = _contenders.known()
    names = _contenders.available(where) if contenders is None else list(dict.fromkeys(contenders))
    if not names or not set(names) <= set(known):
        raise ValueError(f"bench: contenders must be a list out of {known}, got {contenders!r}")
    if not all(isinstance(workload, Workload) for workload in todo):
        raise TypeError(
            "bench: workloads must be Workload objects, as gatlab.bench.suite() returns"
        )
    if trials < 1:
        raise ValueError(f"bench: trials must be 1 or more, got {trials}")
    names.sort(key=lambda name: name != "reference")

    @functools.lru_cache(maxsize=1)
    def edges_of(graph: GraphSpec) -> Tensor:
        return graph.edge_index().to(where)

    bandwidth, cases = _instruments.bandwidth(where), []
    bar = tqdm(total=len(todo) * (trials + 1), disable=not progress, leave=False, unit="round")
    with bar, torch.random.fork_rng([where] if where.type == "cuda" else []), torch.enable_grad():
        for workload in todo:
            bar.set_description(str(workload))
            floors = (
                1e3 * size / bandwidth for size in (workload.forward_bytes, workload.step_bytes)
            )
            race = _Race(workload, where)
            race.enter(names, edges_of)
            bar.update()
            for _ in range(trials):
                race.take_turns()
                bar.update()
            cases.append(race.result(*floors))
            del race  # its tensors would count against the next workload
    return Report(cases, bandwidth, _instruments.describe(where), datetime.date.today().isoformat())


def _check_device(device: torch.device | str | None) -> torch.device:
    if device is None:
        device = "cuda" if torch.cuda.is_available() else "cpu"
    kind = str(device).split(":")[0]
    if kind not in ("cpu", "cuda") or (kind == "cuda" and not torch.cuda.is_available()):
        raise ValueError(f"bench: cannot run on {device!r} here. Use 'cpu', or 'cuda' with a GPU.")
    return torch.empty(0, device=device).device


@dataclass
class _Entry:
    time: Callable[[], tuple[float, float]]
    peak_bytes: int
    error: float | None
    samples: list[tuple[float, float]] = field(default_factory=list)


class _Race:
    """The contenders on one workload."""

    def __init__(self, workload: Workload, device: torch.device) -> None:
        self.workload, self.device = workload, device
        self.entries: dict[str, _Entry] = {}
        self.skipped: dict[str, str] = {}
        self.disagreed: dict[str, float] = {}
        self.baseline: list[Tensor] | None = None
        self.spmm: Callable[[], Tensor] | None = None
        self.spmm_times: list[float] = []

    def enter(self, names: list[str], edges_of: Callable[[GraphSpec], Tensor]) -> None:
        inputs = None
        for name in names:
            # On a CPU, running out of memory would end the process or freeze the machine.
            needed, free = self._bytes_needed(name), _instruments.free_bytes(self.device)
            if needed > free:
                self.skipped[name] = (
                    f"It needs about {needed / 2**30:,.0f} GiB, and {free / 2**30:,.0f} are free."
                )
                continue
            try:
                if inputs is None:
                    inputs = _contenders.Inputs(self.workload, edges_of(self.workload.graph))
                    self.spmm = _contenders.spmm(inputs)
                self._enter(name, inputs)
            except (BackendError, ImportError, torch.OutOfMemoryError) as error:
                self.skipped[name] = str(error).splitlines()[0]
            except RuntimeError as error:
                if name != "pyg-compiled":  # torch.compile needs tools that may be missing
                    raise
                self.skipped[name] = f"torch.compile failed: {str(error).splitlines()[0]}"
        self.baseline = None

    def _bytes_needed(self, name: str) -> int:
        graph, heads = self.workload.graph, self.workload.heads
        rows = graph.num_nodes + (graph.num_edges if name in _UNFUSED else 0)
        return (
            4 * _COPIES * rows * heads * self.workload.width + (16 * heads + 64) * graph.num_edges
        )

    def _enter(self, name: str, inputs: _contenders.Inputs) -> None:
        forward, backward, gradients = _contenders.prepare(name, inputs)
        output = forward(False)  # with dropout, each would draw another mask
        grad_x, *grad_weights = gradients(backward(output))
        results = [output.detach(), grad_x, torch.cat([part.flatten() for part in grad_weights])]
        error = None
        if self.baseline is None:
            self.baseline = results
        else:
            errors = list(map(_relative_error, results, self.baseline))
            error = max(errors)
            if not self._agrees(errors, torch.finfo(output.dtype).eps):
                self.disagreed[name] = error
                return
        del output, grad_x, results

        timed = functools.partial(forward, self.workload.fresh)
        if self.workload.fresh and name == "pyg-compiled":
            backward(timed())  # compiles the path with dropout, which would count as its memory
        peak = _instruments.peak_bytes(lambda: backward(timed()), self.device)
        time = functools.partial(_instruments.time_step_ms, timed, backward, self.device)
        self.entries[name] = _Entry(time, peak, error)

    def _agrees(self, errors: list[float], eps: float) -> bool:
        output, grad_x, grad_weights = errors
        if self.workload.dtype != "float32":
            # Some contenders sum 16-bit gradients in 16 bits: that is reported, not refused.
            return output <= 16 * eps
        # The weights' gradient may be one running sum over all edges, whose error is a random walk.
        walk = 4 * eps * self.workload.graph.num_edges**0.5
        return max(output, grad_x) <= 1e-3 and grad_weights <= max(walk, 1e-3)

    def take_turns(self) -> None:
        for entry in self.entries.values():
            entry.samples.append(entry.time())
            entry.samples += [entry.time() for _ in _repeats(entry.samples[-1][1])]
        if self.spmm is not None:
            self.spmm_times.append(_instruments.time_ms(self.spmm, self.device))
            repeats = _repeats(self.spmm_times[-1])
            self.spmm_times += [_instruments.time_ms(self.spmm, self.device) for _ in repeats]

    def result(self, forward_floor_ms: float, step_floor_ms: float) -> Case:
        measurements = {}
        for name, entry in self.entries.items():
            forward, step = map(summarize, zip(*entry.samples, strict=True))
            measurements[name] = Measurement(forward, step, entry.peak_bytes, entry.error)
        spmm = summarize(self.spmm_times) if self.spmm_times else None
        return Case(
            self.workload,
            measurements,
            self.skipped,
            self.disagreed,
            spmm,
            forward_floor_ms,
            step_floor_ms,
        )


def _repeats(first_ms: float) -> range:
    return range(min(int(_TURN_MS / first_ms), _MOST_REPEATS) - 1)


def _relative_error(actual: Tensor, expected: Tensor) -> float:
    """NaN comes out as a huge error, so that it fails the check and still fits into JSON."""
    difference = torch.linalg.vector_norm(actual.float() - expected.float())
    scale = torch.linalg.vector_norm(expected, dtype=torch.float32)
    # The inputs are standard normal, so a norm far below 1 is a 0 with rounding errors.
    return float((difference / scale.clamp(min=1)).nan_to_num(nan=1e30))
