"""The custom op through which every native backend computes GAT and GATv2.

As an op, a backend's kernels are one node to autograd and to ``torch.compile``.
"""

from typing import Any, cast

import torch
from torch import Tensor

from gatlab.backends._buffers import allocate_gradients
from gatlab.backends._choice import BACKENDS
from gatlab.backends._interface import (
    AttentionGradients,
    AttentionInputs,
    AttentionOptions,
    NativeBackend,
)
from gatlab.graph._topology import Topology
from gatlab.ops._registration import TOPOLOGY_SCHEMA, present, refuse_second_derivative

_CALL_SCHEMA = (
    f"{TOPOLOGY_SCHEMA}, "
    "Tensor src, Tensor? dst, Tensor weights, Tensor? edge, Tensor? dropout_mask, str backend, "
    + ", ".join(
        f"{kind.__name__} {name}" for name, kind in AttentionOptions.__annotations__.items()
    )
)
_Four = tuple[Tensor, Tensor, Tensor, Tensor]


def native_attention(
    backend: str, topology: Topology, inputs: AttentionInputs, options: AttentionOptions
) -> tuple[Tensor, Tensor]:
    """Returns the output and the attention, which is empty unless it was asked for."""
    output, attention, _, _ = torch.ops.gatlab.attention(*topology, *inputs, backend, *options)
    return output, attention


def _unpack(
    call: tuple[Any, ...],
) -> tuple[NativeBackend, Topology, AttentionInputs, AttentionOptions]:
    backend = cast(NativeBackend, BACKENDS[call[9]])
    return backend, Topology(*call[:4]), AttentionInputs(*call[4:9]), AttentionOptions(*call[10:])


@torch.library.custom_op(
    "gatlab::attention",
    mutates_args=(),
    schema=f"({_CALL_SCHEMA}) -> (Tensor, Tensor, Tensor, Tensor)",
)
def _forward(*call: Any) -> _Four:
    backend, topology, inputs, options = _unpack(call)
    if topology.num_edges == 0:
        return cast(_Four, tuple(result.zero_() for result in _empty_results(*call)))
    saved = backend.allocate_saved(topology, inputs, options)
    output, attention = backend.attention_forward(topology, inputs, options, saved)
    return output, present(attention, output), *saved


@_forward.register_fake
def _empty_results(*call: Any) -> _Four:
    backend, topology, inputs, options = _unpack(call)
    output = inputs.src.new_empty(topology.num_dst, options.output_width(inputs.src.shape[1]))
    attention = None
    if options.return_attention:
        attention = output.new_empty(options.num_heads, topology.num_edges, dtype=torch.float32)
    return output, present(attention, output), *backend.allocate_saved(topology, inputs, options)


@torch.library.custom_op(
    "gatlab::attention_backward",
    mutates_args=(),
    schema=f"(Tensor grad_output, Tensor? grad_attention, Tensor saved0, Tensor saved1, "
    f"{_CALL_SCHEMA}) -> (Tensor, Tensor, Tensor, Tensor)",
)
def _backward(
    grad_output: Tensor, grad_attention: Tensor | None, saved0: Tensor, saved1: Tensor, *call: Any
) -> _Four:
    backend, topology, inputs, options = _unpack(call)
    if topology.num_edges == 0:
        empty = _empty_gradients(grad_output, grad_attention, saved0, saved1, *call)
        return cast(_Four, tuple(gradient.zero_() for gradient in empty))
    if torch.are_deterministic_algorithms_enabled():  # it may have been turned on since forward
        options = options._replace(deterministic=True)
    gradients = backend.attention_backward(
        topology, inputs, options, (saved0, saved1), grad_output, grad_attention
    )
    return _all_present(gradients)


@_backward.register_fake
def _empty_gradients(*arguments: Any) -> _Four:
    _, _, inputs, options = _unpack(arguments[4:])
    return _all_present(allocate_gradients(inputs, *options.gradient_dtypes(inputs.src.dtype)))


def _all_present(gradients: AttentionGradients) -> _Four:
    src, dst, weights, edge = gradients
    return src, present(dst, src), weights, present(edge, src)


def _save(ctx: Any, inputs: tuple[Any, ...], output: _Four) -> None:
    offsets, indices, edge_ids, ctx.num_src = inputs[:4]
    ctx.settings = inputs[9:]
    ctx.save_for_backward(*output[2:], offsets, indices, edge_ids, *inputs[4:9])
    ctx.output_shape = output[0].shape
    ctx.mark_non_differentiable(*output[2:])
    ctx.set_materialize_grads(False)  # or unused attention would cost a [H, E] tensor of zeros


def _differentiate(
    ctx: Any, grad_output: Tensor | None, grad_attention: Tensor | None, *_: Any
) -> tuple[Tensor | None, ...]:
    saved0, saved1, offsets, indices, edge_ids, *tensors = ctx.saved_tensors
    call = (offsets, indices, edge_ids, ctx.num_src, *tensors, *ctx.settings)
    if grad_output is None:
        grad_output = tensors[0].new_zeros(ctx.output_shape)
    if not AttentionOptions(*ctx.settings[1:]).return_attention:
        grad_attention = None
    gradients = torch.ops.gatlab.attention_backward(
        grad_output, grad_attention, saved0, saved1, *call
    )
    results: list[Tensor | None] = [None] * len(call)
    for at, gradient in enumerate(gradients, start=4):
        if call[at] is not None:
            results[at] = gradient
    return tuple(results)


_forward.register_autograd(_differentiate, setup_context=_save)
_backward.register_autograd(refuse_second_derivative)
