"""Which calls the Triton kernels take, and whether this machine has what they need."""

import contextlib
import functools
import importlib
import os
import shutil
import sys
import sysconfig
import warnings
from importlib import metadata
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from gatlab._torch_private import constant_for_compiler
from gatlab.backends.interface import (
    ALL_OPERATIONS,
    BackendStatus,
    Call,
    Factors,
    NativeBackend,
    Saved,
)
from gatlab.graph.convert import FASTER_CONVERSIONS
from gatlab.graph.topology import Topology
from gatlab.scores.score import AttentionCall, AttentionInputs

MAX_HEAD_WIDTH = 2**15  # a head must fit into one tile
_OLDEST = (3, 6)
_NEEDS_GPU = (
    "It needs an NVIDIA GPU. To step through its kernels on a CPU, slowly, set TRITON_INTERPRET=1 "
    "before Python starts."
)


class TritonBackend(NativeBackend):
    name, device_type, draws_dropout, has_steps = "triton", "cuda", True, True

    def status(self) -> BackendStatus:
        gpu = torch.cuda.current_device() if torch.cuda.is_available() else -1
        if (reason := why_not_on(gpu)) is not None:
            return BackendStatus(self.name, False, reason)
        mode = "in the interpreter" if interpreted() else "fused kernels"
        detail = f"{mode}, Triton {version()}"
        return BackendStatus(self.name, True, detail, ALL_OPERATIONS)

    def also_runs_on_cpu(self) -> bool:
        return interpreted()

    def why_not(self, call: Call) -> str | None:
        if (reason := super().why_not(call)) is not None:
            return reason
        rows: Any = call.inputs
        limit = MAX_HEAD_WIDTH
        if isinstance(call, AttentionCall):  # whose rows have the heads side by side
            rows, limit = (rows.key, rows.edge), limit * call.options.num_heads
        for x in rows:
            if x is not None and x.shape[-1] > limit:
                return f"A head may be {MAX_HEAD_WIDTH} features wide at most. Use more heads."
        return why_not_on(call.topology.gpu)

    def why_not_auto(self, call: Call) -> str | None:
        return "TRITON_INTERPRET is set, which makes it slow." if interpreted() else None

    def adds_bias(self, call: AttentionCall) -> bool:
        """One row for all nodes, or a row for each."""
        assert call.bias is not None
        key, options, shape = call.inputs.key, call.options, call.bias.shape
        width = key.shape[1] if options.concat_heads else key.shape[1] // options.num_heads
        fits = shape == (width,) or shape == (call.topology.num_dst, width)
        return (
            fits and call.bias.dtype in (key.dtype, torch.float32) and call.topology.num_edges > 0
        )

    def allocate_saved(self, call: AttentionCall) -> Saved:
        # See `softmax.Lse`: it has two parts where an input may mask edges with a number like -1e9.
        x, shape = call.inputs, (call.topology.num_dst, call.options.num_heads)
        parts = 1 if x.score_bias is None and x.edge is None else 2
        return x.key.new_empty(*shape, parts, dtype=torch.float32), None

    def attention_forward(self, call: AttentionCall, saved: Saved) -> tuple[Tensor, Tensor | None]:
        return _module("forward").run_forward(call, saved[0])

    def attention_backward(
        self, call: AttentionCall, saved: Saved, grad_output: Tensor, grad_attention: Tensor | None
    ) -> AttentionInputs:
        return _module("backward").run_backward(call, saved[0], grad_output, grad_attention)

    def run_contract(self, topology: Topology, by_source: bool, x: Factors, out: Factors) -> None:
        _module("steps").run_contract(topology, by_source, x, out)

    def run_softmax(self, topology: Topology, logits: Tensor, weights: Tensor) -> None:
        _module("steps").run_softmax(topology, logits, weights)


def _convert(backend: str | None, edges: Tensor, *arguments: Any) -> Topology | None:
    """The counting sort, if the caller's ``backend`` would run on Triton."""
    if interpreted():
        wanted = backend == "triton"
    else:
        wanted = backend in ("auto", "triton") and edges.is_cuda
    if not wanted or why_not_on(edges.get_device()) is not None:
        return None
    return _module("grouping").by_counting(edges, *arguments)


FASTER_CONVERSIONS.append(_convert)


@functools.cache
def _module(name: str) -> Any:
    """These import Triton, which takes seconds."""
    return importlib.import_module(f"{__package__}.{name}")


def interpreter_is_asked_for() -> bool:
    """As Triton reads it."""
    return os.environ.get("TRITON_INTERPRET", "").lower() in ("1", "true", "on", "yes", "y")


# Triton reads the variable once, when it is imported.
_interpreted = functools.cache(interpreter_is_asked_for)


@constant_for_compiler
def interpreted() -> bool:
    return _interpreted()


@functools.cache
def version() -> str | None:
    """Nightly and Windows builds come under other names."""
    for package in ("triton", "pytorch-triton", "triton-windows"):
        with contextlib.suppress(metadata.PackageNotFoundError):
            return metadata.version(package)
    return None


@constant_for_compiler
def why_not_on(gpu: int) -> str | None:
    """Why Triton cannot run on a GPU, or for -1 without one, and the cure."""
    return _why_not_on(gpu)


@functools.cache
def _why_not_on(gpu: int) -> str | None:
    if not interpreted() and (gpu < 0 or torch.version.hip):
        return _NEEDS_GPU
    found = version()
    if found is None:
        return "Triton is not installed. It comes with CUDA builds of torch, on Linux."
    if tuple(int(part) for part in found.split(".")[:2]) < _OLDEST:
        return f"It needs Triton 3.6 or newer, found {found}. Upgrade torch, which brings it."
    if interpreted():
        return None
    capability = torch.cuda.get_device_capability(gpu)
    if capability < (7, 5):
        name = torch.cuda.get_device_name(gpu)
        return f"It needs compute capability 7.5 (Turing) or newer, which {name} lacks."
    if sys.platform == "linux" and (missing := _missing_build_tool()):
        return missing
    return _failed_self_check(gpu) if capability < (8, 0) else None


def _failed_self_check(gpu: int) -> str | None:
    """Triton promises nothing before Ampere, so on a T4 the kernels must prove themselves."""
    from gatlab.backends.triton.self_check import why_it_fails

    fault = why_it_fails(torch.device("cuda", gpu))
    if fault is None:
        return None
    reason = (
        f"Its kernels failed their self-check on {torch.cuda.get_device_name(gpu)} ({fault}). "
        "If other CUDA calls now fail too, restart Python and pass backend='reference'."
    )
    warnings.warn(f"gatlab will not use Triton. {reason}", RuntimeWarning, stacklevel=1)
    return reason


def _missing_build_tool() -> str | None:
    """Triton compiles a small Python extension to launch its kernels with."""
    if not (os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")):
        return "Triton needs a C compiler. Install gcc, or name one in CC."
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        return "Triton needs Python's headers. Install them: python3-dev on Debian and Ubuntu."
    return None
