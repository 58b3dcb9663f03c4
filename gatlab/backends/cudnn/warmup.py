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

from gatlab._progress_bar import progress_bar
from gatlab.backends.cudnn import _launch, aggregation
from gatlab.backends.cudnn._backend import CudnnBackend
from gatlab.backends.cudnn._toolkit import NO_KERNEL_CACHE, find_toolkit, keeps_kernels
from gatlab.backends.cudnn.discovery import find_cudnn
from gatlab.backends.interface import AggregationInputs, BackendError
from gatlab.graph.topology import Topology
from gatlab.scores import SCORES
from gatlab.scores.score import AttentionCall, AttentionInputs, AttentionOptions

_SCORE_OF = {score.operation: score for score in SCORES.values()}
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
    for dtype, index, score in itertools.product(dtypes, index_dtypes, SCORES.values()):
        found += [Task(score.operation, backward, dtype, index) for backward in (False, True)]
        if dtype != torch.float32:
            found.append(Task(score.operation, True, dtype, index, True, True))
            if score.weight_parts(1, 0) and not score.cudnn.one_gradient_dtype:
                found.append(Task(score.operation, True, dtype, index, False, True))
    found.sort(key=lambda task: (not task.backward, task.operation))
    for index in index_dtypes:
        found += [Task("agg_simple", False, dtype, index) for dtype in dtypes]
        found.append(Task("agg_simple", True, torch.float32, index))
        found += [Task("agg_hg_basis_post", way, torch.float32, index) for way in (False, True)]
    return found


def warm_up(work: list[Task], jobs: int | None = None) -> None:
    """Runs the tasks in parallel processes: within one, cuDNN compiles one program at a time."""
    status = CudnnBackend().status()
    if not status.usable:
        raise BackendError(f"cuDNN cannot run here. {status.detail}")
    if os.environ.get("CUDA_CACHE_DISABLE") == "1":
        raise BackendError("CUDA_CACHE_DISABLE=1 would discard the kernels. Unset it.")
    cudnn = find_cudnn()
    if not keeps_kernels(find_toolkit(cudnn.path, cudnn.cuda)):
        raise BackendError(NO_KERNEL_CACHE)
    if any(task.operation not in status.operations for task in work):
        print(f"Some operations are left out. Found {status.detail}")
        work = [task for task in work if task.operation in status.operations]
    context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
    with ProcessPoolExecutor(min(jobs or _affordable_jobs(), len(work)), context) as pool:
        futures = [pool.submit(_compile, task) for task in work]
        try:
            for future in progress_bar(
                as_completed(futures), "Compiling", len(work), unit="program"
            ):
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


def _compile(task: Task, device: str = "cuda") -> None:
    """Makes one call on a self-loop. A backward task skips forward, which has a task of its own."""
    _launch.NOTICE_AFTER_SECONDS = 1e6  # the progress bar says it
    offsets = torch.tensor([0, 1], dtype=task.index_dtype, device=device)
    topology = Topology(offsets, offsets[:1].clone(), None, 1)
    x = torch.zeros(1, 8, dtype=task.dtype, device=device)
    if task.operation == "agg_hg_basis_post":
        call_by_type = aggregation.Relations(x, offsets[:1].int(), None, 1, False, False)
        call_by_type.run(topology, x if task.backward else None)
    elif task.operation == "agg_simple" and task.backward:
        aggregation.backward(topology, x, offsets[:0], [8, 0, 0], "sum")
    elif task.operation == "agg_simple":
        aggregation.forward(topology, AggregationInputs(x, None, None), "sum")
    else:
        backend, score = CudnnBackend(), _SCORE_OF[task.operation]
        # Every input that some score has. Each takes those that it knows.
        inputs = AttentionInputs(
            x, x, x, weights=x.new_zeros(sum(score.weight_parts(8, 0).values()))
        )
        options = AttentionOptions(
            score,
            fp32_feature_grads=task.fp32_feature_grads,
            fp32_weight_grads=task.fp32_weight_grads,
            backend=backend.name,  # under "auto", every task would get fp32 gradients
        )
        call = AttentionCall(topology, inputs, options)
        first, second = backend.allocate_saved(call)
        saved = first.zero_(), None if second is None else second.zero_()
        if task.backward:
            for deterministic in (False, True):
                mode = options._replace(deterministic=deterministic)
                backend.attention_backward(call._replace(options=mode), saved, x, None)
        else:
            backend.attention_forward(call, saved)
    torch.cuda.synchronize()
