"""Compiling cuDNN's kernels ahead of time. They land in CUDA's disk cache."""

import itertools
import multiprocessing
import os
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from typing import NamedTuple

import psutil
import torch
from tqdm import tqdm

from gatlab.backends._interface import (
    AggregationInputs,
    AttentionInputs,
    AttentionOptions,
    BackendError,
)
from gatlab.backends.cudnn import _aggregation, _launch
from gatlab.backends.cudnn._backend import CudnnBackend
from gatlab.backends.cudnn._discovery import find_cudnn
from gatlab.backends.cudnn._toolkit import FORGETFUL, find_toolkit, keeps_kernels
from gatlab.graph._topology import Topology

_HOST_BYTES_PER_JOB = 3 * 2**30
_GPU_BYTES_PER_JOB = 2**30


class Task(NamedTuple):
    """One program that cuDNN compiles."""

    operation: str
    backward: bool
    dtype: torch.dtype
    index_dtype: torch.dtype
    fp32_feature_grads: bool = False
    fp32_weight_grads: bool = False


def tasks(dtypes: Sequence[torch.dtype], index_dtypes: Sequence[torch.dtype]) -> list[Task]:
    """Every combination, the slowest first."""
    found = []
    for dtype, index in itertools.product(dtypes, index_dtypes):
        found += [Task(op, False, dtype, index) for op in ("gat", "gat_v2", "agg_simple")]
        found += [Task(op, True, dtype, index) for op in ("gat", "gat_v2")]
        if dtype != torch.float32:
            found += [Task(op, True, dtype, index, True, True) for op in ("gat", "gat_v2")]
            found.append(Task("gat", True, dtype, index, False, True))
    found += [Task("agg_simple", True, torch.float32, index) for index in index_dtypes]
    return sorted(
        found, key=lambda task: (task.operation == "agg_simple", not task.backward, task.operation)
    )


def warm_up(work: list[Task], jobs: int | None = None) -> None:
    """Runs the tasks in parallel processes: within one, cuDNN compiles one program at a time."""
    status = CudnnBackend().status()
    if not status.usable:
        raise BackendError(f"cuDNN cannot run here. {status.detail}")
    if os.environ.get("CUDA_CACHE_DISABLE") == "1":
        raise BackendError("CUDA_CACHE_DISABLE=1 would discard the kernels. Unset it.")
    cudnn = find_cudnn()
    if not keeps_kernels(find_toolkit(cudnn.path, cudnn.cuda)):
        raise BackendError(FORGETFUL)
    context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
    with ProcessPoolExecutor(min(jobs or _affordable_jobs(), len(work)), context) as pool:
        futures = [pool.submit(_compile, task) for task in work]
        try:
            for future in tqdm(as_completed(futures), "Compiling", len(work), unit="program"):
                future.result()
        except BrokenProcessPool:
            raise BackendError(
                "A compiler process died, probably for lack of memory. Finished kernels are kept: "
                "run it again with a lower --jobs."
            ) from None
        finally:
            pool.shutdown(cancel_futures=True)


def _affordable_jobs() -> int:
    by_host = psutil.virtual_memory().available // _HOST_BYTES_PER_JOB
    by_gpu = torch.cuda.mem_get_info()[0] // _GPU_BYTES_PER_JOB
    return max(1, min(len(psutil.Process().cpu_affinity()), by_host, by_gpu))


def _compile(task: Task) -> None:
    """Makes one call on a self-loop. A backward task skips forward, which has a task of its own."""
    _launch.NOTICE_AFTER_SECONDS = 1e6  # the progress bar says it
    offsets = torch.tensor([0, 1], dtype=task.index_dtype, device="cuda")
    topology = Topology(offsets, offsets[:1].clone(), None, 1)
    x = torch.zeros(1, 8, dtype=task.dtype, device="cuda")
    if task.operation == "agg_simple" and task.backward:
        _aggregation.backward(topology, x, offsets[:0], [8, 0, 0], "sum")
    elif task.operation == "agg_simple":
        _aggregation.forward(topology, AggregationInputs(x, None, None), "sum")
    else:
        backend, v2 = CudnnBackend(), task.operation == "gat_v2"
        inputs = AttentionInputs(x, None, x.new_zeros(8 if v2 else 16), None, None)
        options = AttentionOptions(v2, 1, True, "leaky_relu", 0.2, False, False, False, *task[4:])
        scores, activations = backend.allocate_saved(topology, inputs, options)
        saved = scores.zero_(), None if activations is None else activations.zero_()
        if task.backward:
            for deterministic in (False, True):
                mode = options._replace(deterministic=deterministic)
                backend.attention_backward(topology, inputs, mode, saved, x, None)
        else:
            backend.attention_forward(topology, inputs, options, saved)
    torch.cuda.synchronize()
