"""Attention on the kernels in ``kernels``."""

import functools
import importlib
from typing import Any

import torch
from torch import Tensor

from gatlab.backends._interface import (
    ATTENTION_OPERATIONS,
    BackendStatus,
    Call,
    NativeBackend,
    Saved,
)
from gatlab.backends.triton import _requirements as requirements
from gatlab.backends.triton._tiling import WIDEST_HEAD, log_total_parts
from gatlab.scores.internal import AttentionCall, AttentionInputs


def _draws(seed: Tensor, count: int) -> Tensor:
    """The numbers of ``kernels/dropout.py``. In int64, each product is cut to its lower 32 bits."""
    lower = 2**32 - 1
    bits = (torch.arange(count, device=seed.device) * 0x9E3779B9 + seed) & lower
    bits = ((bits ^ (bits >> 16) ^ (seed >> 32)) * 0x7FEB352D) & lower
    return (((bits ^ (bits >> 15)) * 0x846CA68B) & lower) >> 16


class TritonBackend(NativeBackend):
    name, device_type = "triton", "cuda"
    dropout_draws = staticmethod(_draws)

    def status(self) -> BackendStatus:
        gpu = torch.cuda.current_device() if torch.cuda.is_available() else -1
        if (reason := requirements.why_not_on(gpu)) is not None:
            return BackendStatus(self.name, False, reason)
        mode = "in the interpreter" if requirements.interpreted() else "fused kernels"
        detail = f"{mode}, Triton {requirements.version()}"
        return BackendStatus(self.name, True, detail, ATTENTION_OPERATIONS)

    def also_runs_on_cpu(self) -> bool:
        return requirements.interpreted()

    def why_not(self, call: Call) -> str | None:
        if (reason := super().why_not(call)) is not None:
            return reason
        assert isinstance(call, AttentionCall)
        x = call.inputs
        widest = max(x.key.shape[1], 0 if x.edge is None else x.edge.shape[1])
        if widest > WIDEST_HEAD * call.options.num_heads:
            return f"A head may be {WIDEST_HEAD} features wide at most. Use more heads."
        return requirements.why_not_on(call.topology.gpu)

    def why_not_auto(self, call: Call) -> str | None:
        interpreted = requirements.interpreted()
        return "TRITON_INTERPRET is set, which makes it slow." if interpreted else None

    def allocate_saved(self, call: AttentionCall) -> Saved:
        shape = call.topology.num_dst, call.options.num_heads, log_total_parts(call.inputs)
        return call.inputs.key.new_empty(shape, dtype=torch.float32), None

    def attention_forward(self, call: AttentionCall, saved: Saved) -> tuple[Tensor, Tensor | None]:
        return _module("_passes").run_forward(call, saved[0])

    def attention_backward(
        self, call: AttentionCall, saved: Saved, grad_output: Tensor, grad_attention: Tensor | None
    ) -> AttentionInputs:
        return _module("_passes").run_backward(call, saved[0], grad_output, grad_attention)


def layer_kernels(device_type: str, gpu: int, backend: str) -> Any:
    """The module ``_layers``, if a layer with this ``backend`` would use Triton there."""
    if requirements.interpreted():
        wanted = backend == "triton" and device_type in ("cpu", "cuda")
    else:
        wanted = backend in ("auto", "triton") and device_type == "cuda"
    return _module("_layers") if wanted and requirements.why_not_on(gpu) is None else None


@functools.cache
def _module(name: str) -> Any:
    """These import Triton, which takes seconds."""
    return importlib.import_module(f"{__package__}.{name}")
