"""Running a list of workloads."""

import datetime
import functools
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from gatlab._progress_bar import progress_bar
from gatlab.bench import _contenders, _instruments
from gatlab.bench._operation_race import OperationRace
from gatlab.bench._report import Report
from gatlab.bench._training import Training
from gatlab.bench._training_race import TrainingRace
from gatlab.bench._workloads import GraphSpec, Workload, suite


def run(
    workloads: Iterable[Workload | Training] | None = None,
    *,
    device: torch.device | str | None = None,
    contenders: Sequence[str] | None = None,
    trials: int = 5,
    progress: bool = True,
) -> Report:
    """Times operations or whole training steps, and sets them beside what the hardware allows.

    Each contender first runs once, and is timed only if it agrees with the baseline: ``reference``
    if that takes part, otherwise the first. They then take turns, so that a busy moment of the
    machine falls on all of them.

    Args:
        workloads: What to run, as :func:`suite` and :func:`training_suite` return it; by default
            ``suite()``.
        device: By default the GPU if there is one.
        contenders: Backend names, ``"pyg"`` and ``"pyg-compiled"``. By default every usable
            backend, and PyTorch Geometric. Compiling it takes a while, and
            clears ``torch.compile``'s caches. On request, ``"cudnn-cached"`` and
            ``"cudnn-per-call"`` are cuDNN's bare calls, with a workspace that is kept, or allocated
            in every step. For whole steps on a GPU, ``"triton-captured"``, ``"pyg-captured"``,
            ``"triton-compiled-captured"`` and ``"pyg-compiled-captured"`` replay a CUDA graph.
        trials: How many turns each contender gets.
        progress: Whether to show a progress bar, on a terminal or in a notebook.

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
    if not all(isinstance(workload, Workload | Training) for workload in todo):
        raise TypeError(
            "bench: workloads must be Workload or Training objects, as gatlab.bench.suite() and "
            "training_suite() return"
        )
    if trials < 1:
        raise ValueError(f"bench: trials must be 1 or more, got {trials}")
    names.sort(key=lambda name: name != "reference")

    @functools.lru_cache(maxsize=1)
    def edges_of(graph: GraphSpec) -> Tensor:
        return graph.edge_index().to(where)

    bandwidth, cases = _instruments.bandwidth(where), []
    bar = progress_bar(total=len(todo) * (trials + 1), shown=progress, leave=False, unit="round")
    with bar, torch.random.fork_rng([where] if where.type == "cuda" else []), torch.enable_grad():
        for workload in todo:
            bar.set_description(str(workload))
            kind = TrainingRace if isinstance(workload, Training) else OperationRace
            race = kind(workload, where, functools.partial(edges_of, workload.graph))
            race.enter(names)
            bar.update()
            for _ in range(trials):
                race.take_turns()
                bar.update()
            cases.append(race.result(bandwidth))
            del race  # its tensors would count against the next workload
    return Report(cases, bandwidth, _instruments.describe(where), datetime.date.today().isoformat())


def _check_device(device: torch.device | str | None) -> torch.device:
    if device is None:
        device = "cuda" if torch.cuda.is_available() else "cpu"
    kind = str(device).split(":")[0]
    if kind not in ("cpu", "cuda") or (kind == "cuda" and not torch.cuda.is_available()):
        raise ValueError(f"bench: cannot run on {device!r} here. Use 'cpu', or 'cuda' with a GPU.")
    return torch.empty(0, device=device).device
