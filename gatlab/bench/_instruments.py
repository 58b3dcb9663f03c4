"""Clocks and gauges for a CPU or a GPU."""

import contextlib
import itertools
import os
import platform
import statistics
import time
from collections.abc import Callable, Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil
import torch

from gatlab.backends import backend_status

_COPY_BYTES = 2**28  # well above any cache


def synchronize(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)


def time_ms(work: Callable[[], Any], device: torch.device) -> float:
    """Wall time from an idle device to an idle device, so Python's share is included."""
    synchronize(device)
    start = time.perf_counter()
    work()
    synchronize(device)
    return 1e3 * (time.perf_counter() - start)


def time_step_ms(
    forward: Callable[[], Any], backward: Callable[[Any], Any], device: torch.device
) -> tuple[float, float]:
    """The forward pass and the whole step, from one run that does not wait in between."""
    if device.type != "cuda":
        start = time.perf_counter()
        output = forward()
        middle = time.perf_counter()
        backward(output)
        return 1e3 * (middle - start), 1e3 * (time.perf_counter() - start)

    stream = torch.cuda.current_stream(device)
    begin, halfway = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    halfway.record(stream)  # an event is created at its first use, which should not be timed
    synchronize(device)
    begin.record(stream)
    start = time.perf_counter()
    output = forward()
    halfway.record(stream)
    backward(output)
    stream.synchronize()
    total = 1e3 * (time.perf_counter() - start)
    return begin.elapsed_time(halfway), total


def peak_bytes(work: Callable[[], Any], device: torch.device) -> int:
    """The most that PyTorch's allocator holds at once for ``work``, beyond what it held before."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        work()
        return torch.cuda.max_memory_allocated(device) - before
    # The CPU allocator keeps no statistics, but it reports each call to the profiler.
    with _quiet_profiler(), torch.autograd.profiler.profile(profile_memory=True) as profile:
        work()
    assert profile.kineto_results is not None
    events: list[Any] = [e for e in profile.kineto_results.events() if e.name() == "[memory]"]
    changes = (event.nbytes() for event in sorted(events, key=lambda event: event.start_ns()))
    return max(itertools.accumulate(changes, initial=0))


@contextlib.contextmanager
def _quiet_profiler() -> Iterator[None]:
    """It would log every start and stop across the progress bar. The level is read only once."""
    unset = "KINETO_LOG_LEVEL" not in os.environ
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")
    try:
        yield
    finally:
        if unset:
            del os.environ["KINETO_LOG_LEVEL"]


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info(device)[0]
    return psutil.virtual_memory().available


def bandwidth(device: torch.device) -> float:
    """Bytes per second, read plus written, of a large copy."""
    source = torch.ones(_COPY_BYTES // 4, device=device)
    target = source.clone()
    times = [time_ms(lambda: target.copy_(source), device) for _ in range(9)]
    return 2 * _COPY_BYTES / (statistics.median(times) / 1e3)


def describe(device: torch.device) -> dict[str, str]:
    """Hardware and versions."""
    facts = {
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else _processor(),
        "threads": str(torch.get_num_threads()),
        "processor": _processor(),
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
    }
    for package in ("gatlab", "torch", "torch_geometric"):
        with contextlib.suppress(metadata.PackageNotFoundError):
            facts[package] = metadata.version(package)
    for status in backend_status().values():
        if status.usable:  # without the paths: reports get shared
            facts[f"backend {status.name}"] = status.detail.split(" from ")[0]
    return facts


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    for line in info.read_text().splitlines() if info.exists() else []:
        if line.startswith("model name"):
            return line.split(":", 1)[1].strip()
    return platform.processor() or platform.machine()
