"""Attention on the fused, vectorised and threaded C++ kernels in ``csrc/cpu``."""

import torch
from torch import Tensor

from gatlab._native import _C
from gatlab._torch_private import active_transforms
from gatlab.backends import _buffers as buffers
from gatlab.backends.interface import ALL_OPERATIONS, BackendStatus, Factors, NativeBackend, Saved
from gatlab.graph.topology import Topology
from gatlab.scores.score import AttentionCall, AttentionInputs, dropout_rule

_MAX_EDGE_FEATURES = _C.CpuEdgeProjection.MAX_FEATURES
_MIN_HEAD_WIDTH = _C.CpuEdgeProjection.MIN_HEAD_WIDTH
_NO_DROPOUT, _NO_PROJECTION = _C.CpuDropout(0, 1.0, 0), _C.CpuEdgeProjection(None, 0, None)


def _best_instruction_set() -> _C.InstructionSet:
    """PyTorch has asked the processor already, and obeys ``ATEN_CPU_CAPABILITY=default``."""
    runs_avx2 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    if runs_avx2 and _C.cpu_is_compiled(_C.InstructionSet.avx2):
        return _C.InstructionSet.avx2
    return _C.InstructionSet.portable


def _dropout(p: float, seed: Tensor) -> _C.CpuDropout:
    return _C.CpuDropout(*dropout_rule(p), int(seed))


class CpuBackend(NativeBackend):
    name, device_type, draws_dropout, has_steps = "cpu", "cpu", True, True

    def __init__(self) -> None:
        self.instruction_set = _best_instruction_set()

    def status(self) -> BackendStatus:
        detail = f"fused {self.instruction_set.name} kernels; threads: {torch.get_num_threads()}"
        return BackendStatus(self.name, True, detail, ALL_OPERATIONS)

    def projects_edges(self, call: AttentionCall) -> bool:
        """From a few features, computing an edge's row each time is faster than storing it."""
        x = call.inputs
        assert x.edge is not None and x.edge_weight is not None
        return (
            x.edge.dtype == x.edge_weight.dtype == torch.float32
            and 0 < x.edge.shape[1] <= _MAX_EDGE_FEATURES
            and x.edge_weight.shape[0] >= _MIN_HEAD_WIDTH * call.options.num_heads
            # The kernels give the edges no gradient. Under `vmap`, `requires_grad` is hidden.
            and not (x.edge.requires_grad or active_transforms())
        )

    def allocate_saved(self, call: AttentionCall) -> Saved:
        heads = call.options.num_heads
        scores = call.inputs.key.new_empty(call.topology.num_edges, heads, dtype=torch.float32)
        return scores, scores.new_empty(call.topology.num_dst, 2, heads)

    def attention_forward(self, call: AttentionCall, saved: Saved) -> tuple[Tensor, Tensor | None]:
        inputs = buffers.dense_inputs(call.inputs)
        output, attention = buffers.allocate_results(call)
        seed, projection = call.dropout_seed, _NO_PROJECTION
        if inputs.edge_weight is not None:
            weight = inputs.edge_weight.T.contiguous()
            projection = _C.CpuEdgeProjection(weight, len(weight), None)
        _C.cpu_attention_forward(
            variant=getattr(_C.Variant, call.options.score.name),
            resources=self._resources(),
            graph=buffers.graph_view(call.topology),
            options=buffers.options_view(call.options),
            inputs=buffers.inputs_view(inputs),
            output=output,
            attention=attention,
            saved=_C.CpuSavedState(*saved),
            dropout=_NO_DROPOUT if seed is None else _dropout(call.options.dropout, seed),
            edge_projection=projection,
        )
        return output, attention

    def attention_backward(
        self, call: AttentionCall, saved: Saved, grad_output: Tensor, grad_attention: Tensor | None
    ) -> AttentionInputs:
        inputs, by_source = buffers.dense_inputs(call.inputs), call.topology.by_source()
        saved = buffers.dense(saved[0]), buffers.dense_or_none(saved[1])
        upstream = buffers.dense(grad_output), buffers.dense_or_none(grad_attention)
        gradients, seed, projection = self.empty_gradients(call), call.dropout_seed, _NO_PROJECTION
        if inputs.edge_weight is not None:
            weight = inputs.edge_weight.T.contiguous()
            grad_weight = torch.empty_like(weight, memory_format=torch.contiguous_format)
            projection = _C.CpuEdgeProjection(weight, len(weight), grad_weight)
        _C.cpu_attention_backward(
            variant=getattr(_C.Variant, call.options.score.name),
            resources=self._resources(),
            graph=buffers.graph_view(call.topology),
            transposed=_C.TransposedView(*by_source),
            options=buffers.options_view(call.options),
            inputs=buffers.inputs_view(inputs),
            saved=_C.CpuSavedState(*saved),
            dropout=_NO_DROPOUT if seed is None else _dropout(call.options.dropout, seed),
            gradients=buffers.gradients_view(*upstream, gradients),
            edge_projection=projection,
        )
        if gradients.edge_weight is not None:
            gradients.edge_weight.copy_(grad_weight.T)
        return gradients

    def run_contract(self, topology: Topology, by_source: bool, x: Factors, out: Factors) -> None:
        if by_source:
            offsets, positions, destinations = topology.by_source()
            ids = topology.ids_by_source(positions)
            topology = Topology(offsets, destinations, ids, topology.num_dst)
        graph, (_, heads, width) = buffers.graph_view(topology), x.any().shape
        dtype, factors = buffers.DATA_TYPES[x.any().dtype], (_C.CpuFactors(*x), _C.CpuFactors(*out))
        _C.cpu_contract(self._resources(), graph, dtype, heads, width, *factors)

    def run_softmax(self, topology: Topology, logits: Tensor, weights: Tensor) -> None:
        graph = buffers.graph_view(topology)
        _C.cpu_edge_softmax(self._resources(), graph, logits.shape[1], logits, weights)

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
