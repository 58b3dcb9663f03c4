"""How every native backend enters autograd and ``torch.compile``.

Whatever traces or transforms a program sees the custom op ``gatlab::attention``. Plain eager calls
take an ``autograd.Function`` around the same two functions: the dispatcher's trips through Python
would cost several times a small graph's kernels.
"""

from typing import Any, cast

import torch
from torch import Tensor
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

from gatlab.backends._buffers import allocate_gradients, allocate_results
from gatlab.backends._choice import BACKENDS
from gatlab.backends._interface import (
    AttentionGradients,
    AttentionInputs,
    AttentionOptions,
    NativeBackend,
    Saved,
)
from gatlab.graph._topology import Topology
from gatlab.ops._registration import TOPOLOGY_SCHEMA, present, refuse_second_derivative

_Four = tuple[Tensor, Tensor, Tensor, Tensor]
_Results = tuple[Tensor, Tensor | None, Saved]  # output, attention, saved
_PLAIN_TYPES = (Tensor, torch.nn.Parameter)


def native_attention(
    backend: str, topology: Topology, inputs: AttentionInputs, options: AttentionOptions
) -> tuple[Tensor, Tensor]:
    """Returns the output and the attention, which is meaningless unless it was asked for."""
    if _is_watched(inputs.src):
        return torch.ops.gatlab.attention(*topology.fields(), *inputs, backend, *options)[:2]
    return _apply_eagerly((backend, topology, options), *inputs)


def _is_watched(tensor: Tensor) -> bool:
    """Whether something needs to see the call as an op."""
    return (
        torch.compiler.is_compiling()
        or type(tensor) not in _PLAIN_TYPES
        or is_in_torch_dispatch_mode()
        or torch._C._are_functorch_transforms_active()
        or torch.jit.is_tracing()
    )


def _native(name: str) -> NativeBackend:
    return cast(NativeBackend, BACKENDS[name])


def _empty_results(
    backend: str, topology: Topology, inputs: AttentionInputs, options: AttentionOptions
) -> _Results:
    output, attention = allocate_results(topology, inputs, options)
    return output, attention, _native(backend).allocate_saved(topology, inputs, options)


def _forward(
    backend: str, topology: Topology, inputs: AttentionInputs, options: AttentionOptions
) -> _Results:
    if topology.num_edges == 0:
        output, attention, saved = _empty_results(backend, topology, inputs, options)
        return (
            output.zero_(),
            attention,
            (saved[0].zero_(), None if saved[1] is None else saved[1].zero_()),
        )
    native = _native(backend)
    saved = native.allocate_saved(topology, inputs, options)
    return *native.attention_forward(topology, inputs, options, saved), saved


def _empty_gradients(inputs: AttentionInputs, options: AttentionOptions) -> AttentionGradients:
    return allocate_gradients(inputs, *options.gradient_dtypes(inputs.src.dtype))


def _backward(
    backend: str,
    topology: Topology,
    inputs: AttentionInputs,
    options: AttentionOptions,
    saved: Saved,
    grad_output: Tensor,
    grad_attention: Tensor | None,
) -> AttentionGradients:
    if topology.num_edges == 0:
        gradients = _empty_gradients(inputs, options)
        for gradient in gradients:
            if gradient is not None:
                gradient.zero_()
        return gradients
    if torch.are_deterministic_algorithms_enabled():  # it may have been turned on since forward
        options = options._replace(deterministic=True)
    return _native(backend).attention_backward(
        topology, inputs, options, saved, grad_output, grad_attention
    )


def _remember(
    ctx: Any,
    backend: str,
    topology: Topology,
    inputs: AttentionInputs,
    options: AttentionOptions,
    saved: Saved,
) -> None:
    ctx.call = backend, topology, options  # a graph never changes, so it needs no version check
    ctx.save_for_backward(*inputs, *saved)
    ctx.set_materialize_grads(False)  # or unused attention would cost a [H, E] tensor of zeros


def _differentiate(
    ctx: Any, grad_output: Tensor | None, grad_attention: Tensor | None
) -> tuple[Tensor | None, ...]:
    """The gradients of ``src``, ``dst``, ``weights`` and ``edge``."""
    backend, topology, options = ctx.call
    tensors = ctx.saved_tensors
    inputs, saved = AttentionInputs(*tensors[:5]), tensors[5:]
    if grad_output is None:
        grad_output = inputs.src.new_zeros(
            topology.num_dst, options.output_width(inputs.src.shape[1])
        )
    if not options.return_attention:
        grad_attention = None
    # With `create_graph=True` the op leaves a node behind, which explains itself if it is used.
    if not (torch.is_grad_enabled() or _is_watched(grad_output)):
        return _backward(backend, topology, inputs, options, saved, grad_output, grad_attention)
    gradients = torch.ops.gatlab.attention_backward(
        grad_output, grad_attention, *saved, *topology.fields(), *inputs, backend, *options
    )
    return tuple(None if x is None else grad for x, grad in zip(inputs[:4], gradients, strict=True))


class _EagerAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: Any, *tensors: Any) -> tuple[Tensor, Tensor | None]:
        backend, topology, options = call
        inputs = AttentionInputs(*tensors)
        output, attention, saved = _forward(backend, topology, inputs, options)
        _remember(ctx, backend, topology, inputs, options, saved)
        return output, attention

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor | None) -> tuple[Tensor | None, ...]:
        return None, *_differentiate(ctx, *upstream), None


# Past the Python wrapper of `apply`, which only serves functorch.
_apply_eagerly = super(torch.autograd.Function, _EagerAttention).apply

# A schema knows tensors and scalars only, so the op takes the tuples above field by field.
_CALL_SCHEMA = (
    f"{TOPOLOGY_SCHEMA}, "
    "Tensor src, Tensor? dst, Tensor weights, Tensor? edge, Tensor? dropout_mask, str backend, "
    + ", ".join(
        f"{kind.__name__} {name}" for name, kind in AttentionOptions.__annotations__.items()
    )
)


def _unpack(call: tuple[Any, ...]) -> tuple[str, Topology, AttentionInputs, AttentionOptions]:
    return call[9], Topology(*call[:4]), AttentionInputs(*call[4:9]), AttentionOptions(*call[10:])


def _flat_results(results: _Results) -> _Four:
    output, attention, saved = results
    return output, present(attention, output), saved[0], present(saved[1], saved[0])


def _flat_gradients(gradients: AttentionGradients) -> _Four:
    src, dst, weights, edge = gradients
    return src, present(dst, src), weights, present(edge, src)


@torch.library.custom_op(
    "gatlab::attention",
    mutates_args=(),
    schema=f"({_CALL_SCHEMA}) -> (Tensor, Tensor, Tensor, Tensor)",
)
def _forward_op(*call: Any) -> _Four:
    return _flat_results(_forward(*_unpack(call)))


@torch.library.custom_op(
    "gatlab::attention_backward",
    mutates_args=(),
    schema="(Tensor grad_output, Tensor? grad_attention, Tensor saved0, Tensor? saved1, "
    f"{_CALL_SCHEMA}) -> (Tensor, Tensor, Tensor, Tensor)",
)
def _backward_op(
    grad_output: Tensor,
    grad_attention: Tensor | None,
    saved0: Tensor,
    saved1: Tensor | None,
    *call: Any,
) -> _Four:
    return _flat_gradients(_backward(*_unpack(call), (saved0, saved1), grad_output, grad_attention))


def _setup_op(ctx: Any, inputs: tuple[Any, ...], output: _Four) -> None:
    _remember(ctx, *_unpack(inputs), output[2:])
    ctx.mark_non_differentiable(*output[2:])


def _differentiate_op(ctx: Any, *upstream: Tensor | None) -> tuple[Tensor | None, ...]:
    before, after = len(Topology.__slots__), 2 + len(AttentionOptions._fields)
    return (None,) * before + tuple(_differentiate(ctx, *upstream[:2])) + (None,) * after


_forward_op.register_fake(lambda *call: _flat_results(_empty_results(*_unpack(call))))
_forward_op.register_autograd(_differentiate_op, setup_context=_setup_op)
_backward_op.register_fake(lambda *args: _flat_gradients(_empty_gradients(*_unpack(args[4:])[2:])))
_backward_op.register_autograd(refuse_second_derivative)
