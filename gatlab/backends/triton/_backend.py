"""GAT and GATv2 on the kernels in ``kernels``."""

import contextlib
import functools
import importlib
import os
import shutil
import sys
import sysconfig
from importlib import metadata
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from gatlab._compiler import constant_for_compiler
from gatlab.backends._buffers import dense
from gatlab.backends._interface import (
    AttentionGradients,
    AttentionInputs,
    AttentionOptions,
    BackendStatus,
    Call,
    NativeBackend,
    Saved,
)
from gatlab.backends.triton._tiling import WIDEST_HEAD
from gatlab.graph._topology import Topology

_OLDEST = (3, 6)
_STAY = contextlib.nullcontext()
_NEEDS_GPU = (
    "It needs an NVIDIA GPU. To step through its kernels on a CPU, slowly, set TRITON_INTERPRET=1 "
    "before Python starts."
)


class TritonBackend(NativeBackend):
    name = "triton"

    def status(self) -> BackendStatus:
        index = torch.cuda.current_device() if torch.cuda.is_available() else None
        problem = _obstacle(index)
        mode = "in the interpreter" if _interpreted() else "fused kernels"
        return BackendStatus(self.name, not problem, problem or f"{mode}, Triton {_version()}")

    def refusal(self, call: Call) -> str | None:
        if call.attention is None:
            return "It computes attention only."
        if call.device.type != "cuda" and not (call.device.type == "cpu" and _interpreted()):
            return f"It runs on an NVIDIA GPU, and the tensors are on {call.device}."
        if call.dtype == torch.float64:
            return "It has no float64 kernels. Convert the features with .float()."
        if max(call.node_dim, call.edge_dim) > WIDEST_HEAD * call.attention.num_heads:
            return f"A head may be {WIDEST_HEAD} features wide at most. Use more heads."
        return _obstacle(call.device.index if call.device.type == "cuda" else None)

    def drawback(self, call: Call) -> str | None:
        return "TRITON_INTERPRET is set, which makes it slow." if _interpreted() else None

    def allocate_saved(
        self, topology: Topology, inputs: AttentionInputs, options: AttentionOptions
    ) -> Saved:
        log_totals = inputs.src.new_empty(topology.num_dst, options.num_heads, dtype=torch.float32)
        return log_totals, None

    def attention_forward(
        self, topology: Topology, inputs: AttentionInputs, options: AttentionOptions, saved: Saved
    ) -> tuple[Tensor, Tensor | None]:
        with _on_device_of(inputs.src):
            return _passes().run_forward(topology, inputs, options, saved[0])

    def attention_backward(
        self,
        topology: Topology,
        inputs: AttentionInputs,
        options: AttentionOptions,
        saved: Saved,
        grad_output: Tensor,
        grad_attention: Tensor | None,
    ) -> AttentionGradients:
        with _on_device_of(inputs.src):
            return _passes().run_backward(
                topology, inputs, options, dense(saved[0]), grad_output, grad_attention
            )


@functools.cache
def _passes() -> Any:
    return importlib.import_module("gatlab.backends.triton._passes")


def _on_device_of(tensor: Tensor) -> contextlib.AbstractContextManager:
    """Triton launches on the current GPU, wherever its arguments are."""
    elsewhere = tensor.is_cuda and tensor.get_device() != torch._C._cuda_getDevice()
    return torch.cuda.device(tensor.device) if elsewhere else _STAY


@constant_for_compiler
def _interpreted() -> bool:
    return _interpreter_was_asked_for()


def interpreter_is_asked_for() -> bool:
    """As Triton reads it, without importing Triton."""
    return os.environ.get("TRITON_INTERPRET", "").lower() in ("1", "true", "on", "yes", "y")


_interpreter_was_asked_for = functools.cache(interpreter_is_asked_for)


@constant_for_compiler
def _obstacle(device_index: int | None) -> str | None:
    return _find_obstacle(device_index)


@functools.cache
def _version() -> str | None:
    """Without importing it. Nightly and Windows builds come under other names."""
    for package in ("triton", "pytorch-triton", "triton-windows"):
        with contextlib.suppress(metadata.PackageNotFoundError):
            return metadata.version(package)
    return None


@functools.cache
def _find_obstacle(device_index: int | None) -> str | None:
    if not _interpreted() and (device_index is None or torch.version.hip):
        return _NEEDS_GPU
    version = _version()
    if version is None:
        return "Triton is not installed. It comes with CUDA builds of torch, on Linux."
    if tuple(int(part) for part in version.split(".")[:2]) < _OLDEST:
        return f"It needs Triton 3.6 or newer, found {version}. Upgrade torch, which brings it."
    if _interpreted():
        return None
    if torch.cuda.get_device_capability(device_index) < (8, 0):
        name = torch.cuda.get_device_name(device_index)
        return f"It needs compute capability 8.0 (Ampere) or newer, which {name} lacks."
    return _missing_build_tool() if sys.platform == "linux" else None


def _missing_build_tool() -> str | None:
    """Triton compiles a small Python extension to launch its kernels with."""
    if not (os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")):
        return "Triton needs a C compiler. Install gcc, or name one in CC."
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        return "Triton needs Python's headers. Install them: python3-dev on Debian and Ubuntu."
    return None
