"""Attention on the kernels in ``csrc/cpu``."""

import torch
from torch import Tensor

from gatlab._native import _C
from gatlab.backends import _buffers as buffers
from gatlab.backends._interface import (
    ATTENTION_OPERATIONS,
    BackendStatus,
    NativeBackend,
    Saved,
)
from gatlab.scores.internal import AttentionCall, AttentionInputs

_NO_PROJECTION = _C.CpuEdgeProjection(None, 0, None, None)


def _best_instruction_set() -> _C.InstructionSet:
    """PyTorch has asked the processor already, and obeys ``ATEN_CPU_CAPABILITY=default``."""
    runs_avx2 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    if runs_avx2 and _C.cpu_is_compiled(_C.InstructionSet.avx2):
        return _C.InstructionSet.avx2
    return _C.InstructionSet.portable


def _dropout(call: AttentionCall) -> _C.CpuDropout:
    seed = call.dropout_seed
    return _C.CpuDropout(call.options.dropout, 0 if seed is None else int(seed))


def _draws(seed: Tensor, count: int) -> Tensor:
    """The 16-bit numbers of ``csrc/cpu/kernels/dropout.h``. int64 wraps around as uint64 does."""

    def mixed(bits: Tensor, shift: int) -> Tensor:
        return bits ^ ((bits >> shift) & (2 ** (64 - shift) - 1))  # `>>` copies the sign

    counters = torch.arange(1, (count + 3) // 4 + 1, device=seed.device)
    bits = seed + counters * (0x9E3779B97F4A7C15 - 2**64)
    bits = mixed(bits, 30) * (0xBF58476D1CE4E5B9 - 2**64)
    bits = mixed(mixed(bits, 27) * (0x94D049BB133111EB - 2**64), 31)
    quarters = bits[:, None] >> torch.arange(0, 64, 16, device=seed.device)
    return (quarters & 0xFFFF).flatten()[:count]


class CpuBackend(NativeBackend):
    name, device_type = "cpu", "cpu"
    dropout_draws = staticmethod(_draws)

    def __init__(self) -> None:
        self.instruction_set = _best_instruction_set()

    def status(self) -> BackendStatus:
        detail = f"fused {self.instruction_set.name} kernels; threads: {torch.get_num_threads()}"
        return BackendStatus(self.name, True, detail, ATTENTION_OPERATIONS)

    def allocate_saved(self, call: AttentionCall) -> Saved:
        heads = call.options.num_heads
        scores = call.inputs.key.new_empty(call.topology.num_edges, heads, dtype=torch.float32)
        return scores, scores.new_empty(call.topology.num_dst, 2, heads)

    def attention_forward(self, call: AttentionCall, saved: Saved) -> tuple[Tensor, Tensor | None]:
        inputs = buffers.dense_inputs(call.inputs)
        output, attention = buffers.allocate_results(call)
        weight = None if call.edge_weight is None else call.edge_weight.T.contiguous()
        _C.cpu_attention_forward(
            variant=getattr(_C.Variant, call.options.score.name),
            resources=self._resources(),
            graph=buffers.graph_view(call.topology),
            options=buffers.options_view(call.options),
            inputs=buffers.inputs_view(inputs, weight),
            output=output,
            attention=attention,
            saved=_C.CpuSavedState(*saved),
            dropout=_dropout(call),
            edge_projection=_NO_PROJECTION
            if weight is None
            else _C.CpuEdgeProjection(weight, len(weight), None, call.edge_signs),
        )
        return output, attention

    def attention_backward(
        self, call: AttentionCall, saved: Saved, grad_output: Tensor, grad_attention: Tensor | None
    ) -> AttentionInputs:
        inputs, by_source = buffers.dense_inputs(call.inputs), call.topology.by_source()
        saved = buffers.dense(saved[0]), buffers.dense_or_none(saved[1])
        upstream = buffers.dense(grad_output), buffers.dense_or_none(grad_attention)
        dtypes = call.options.gradient_dtypes(inputs.key.dtype)
        learning, weight, projection = call.inputs, None, _NO_PROJECTION
        if call.edge_weight is not None:
            learning, weight = learning._replace(edge=None), call.edge_weight.T.contiguous()
            grad_weight = torch.empty(weight.shape, dtype=weight.dtype, device="cpu")
            projection = _C.CpuEdgeProjection(weight, len(weight), grad_weight, call.edge_signs)
        gradients = buffers.allocate_gradients(learning, *dtypes)
        _C.cpu_attention_backward(
            variant=getattr(_C.Variant, call.options.score.name),
            resources=self._resources(),
            graph=buffers.graph_view(call.topology),
            transposed=_C.TransposedView(*by_source),
            options=buffers.options_view(call.options),
            inputs=buffers.inputs_view(inputs, weight),
            saved=_C.CpuSavedState(*saved),
            dropout=_dropout(call),
            gradients=buffers.gradients_view(*upstream, gradients),
            edge_projection=projection,
        )
        return gradients if weight is None else gradients._replace(edge=grad_weight.T.contiguous())

    def _resources(self) -> _C.CpuResources:
        scratch: list[Tensor] = []  # lives as long as the result

        def allocate(count: int) -> int:
            scratch.append(torch.empty(count, dtype=torch.float32, device="cpu"))
            return scratch[-1].data_ptr()

        return _C.CpuResources(
            num_threads=torch.get_num_threads(),
            instruction_set=self.instruction_set,
            allocate=allocate,
        )
