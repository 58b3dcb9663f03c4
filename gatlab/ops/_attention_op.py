"""The custom ops ``gatlab::attention`` and ``gatlab::attention_backward``.

A schema knows tensors and scalars only, so a call crosses it field by field.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from gatlab._tensors import is_plain, is_transformed
from gatlab.backends.internal import Saved, allocate_results
from gatlab.graph.internal import Topology
from gatlab.ops import _native_passes as native
from gatlab.ops import _reference_gradients as reference_gradients
from gatlab.ops._dropout import with_mask
from gatlab.ops._native_passes import BackwardStep
from gatlab.ops._registration import TOPOLOGY_SCHEMA, empty_if_none, vmap_by_looping
from gatlab.scores.internal import SCORES, AttentionCall, AttentionInputs, AttentionOptions

_INPUTS = AttentionInputs._fields
_SETTINGS = {name: type(value) for name, value in AttentionOptions._field_defaults.items()}
_CALL_SCHEMA = ", ".join(
    [
        TOPOLOGY_SCHEMA,
        *(f"Tensor{'' if name == 'key' else '?'} {name}" for name in _INPUTS),
        "Tensor? dropout_seed, str chosen_backend, str score",
        *(f"{kind.__name__} {name}" for name, kind in _SETTINGS.items()),
    ]
)
_STEP_SCHEMA = "Tensor grad_output, Tensor? grad_attention, Tensor saved, Tensor? more_saved"
_DIFFERENTIABLE = [name for name in _INPUTS if name != "dropout_mask"]


def _flatten(backend: str, call: AttentionCall) -> tuple[Any, ...]:
    _, *settings = call.options
    tensors = *call.topology.fields(), *call.inputs, call.dropout_seed
    return *tensors, backend, call.options.score.name, *settings


def _unflatten(arguments: Sequence[Any]) -> tuple[str, AttentionCall]:
    offsets, indices, edge_ids, num_src, *rest = arguments
    inputs, (seed, backend, score, *settings) = rest[: len(_INPUTS)], rest[len(_INPUTS) :]
    topology = Topology(offsets, indices, edge_ids, num_src)
    options = AttentionOptions(SCORES[score], *settings)
    return backend, AttentionCall(topology, AttentionInputs(*inputs), options, dropout_seed=seed)


def _unflatten_step(arguments: Sequence[Any]) -> BackwardStep:
    grad_output, grad_attention, saved, more_saved, *call = arguments
    return BackwardStep(*_unflatten(call), (saved, more_saved), grad_output, grad_attention)


def _flat_call_gradients(gradients: Sequence[Tensor | None]) -> tuple[Tensor | None, ...]:
    """One entry for each argument of ``_flatten``."""
    for_graph = [None] * len(TOPOLOGY_SCHEMA.split(","))
    return *for_graph, *gradients, None, None, None, *[None] * len(_SETTINGS)


def forward(backend: str, call: AttentionCall) -> tuple[Tensor, Tensor]:
    """Returns the output and the attention, which is meaningless unless it was asked for."""
    return torch.ops.gatlab.attention(*_flatten(backend, call))[:2]


def backward(step: BackwardStep) -> AttentionInputs:
    backend, call, saved, grad_output, grad_attention = step
    if is_transformed([grad_output, grad_attention]):  # the op would drop a tangent in silence
        masked = with_mask(call, backend)
        return reference_gradients.first_derivative(masked, grad_output, grad_attention)
    gradients = torch.ops.gatlab.attention_backward(
        grad_output, grad_attention, *saved, *_flatten(backend, call)
    )
    given = zip(call.inputs, [*gradients, None], strict=True)
    return AttentionInputs._make(None if tensor is None else grad for tensor, grad in given)


def remember(ctx: Any, backend: str, call: AttentionCall, saved: Saved) -> None:
    # A graph and a seed never change, so they need none of the checks of `save_for_backward`.
    ctx.call = backend, call.topology, call.options, call.dropout_seed
    ctx.save_for_backward(*call.inputs, *saved)


def recall(ctx: Any, grad_output: Tensor | None, grad_attention: Tensor | None) -> BackwardStep:
    backend, topology, options, seed = ctx.call
    *inputs, saved, more_saved = ctx.saved_tensors
    call = AttentionCall(topology, AttentionInputs(*inputs), options, dropout_seed=seed)
    if grad_output is None:
        grad_output = allocate_results(call)[0].zero_()
    if not options.return_attention:
        grad_attention = None
    return BackwardStep(backend, call, (saved, more_saved), grad_output, grad_attention)


def _enter(call: AttentionCall) -> None:
    """Only inside the op are the tensors real, and no longer hidden in a wrapper."""
    call.topology.reconnect()
    for name, tensor in zip(_INPUTS, call.inputs, strict=True):
        if tensor is not None:
            is_plain(call.options.score.operation, name, tensor)  # raises if its memory is gone


def _flat_results(results: native.Results) -> tuple[Tensor, ...]:
    output, attention, (saved, more_saved) = results
    return output, empty_if_none(attention, output), saved, empty_if_none(more_saved, saved)


def _flat_gradients(gradients: AttentionInputs) -> tuple[Tensor, ...]:
    return tuple(empty_if_none(getattr(gradients, name), gradients.key) for name in _DIFFERENTIABLE)


@torch.library.custom_op(
    "gatlab::attention",
    mutates_args=(),
    schema=f"({_CALL_SCHEMA}) -> (Tensor, Tensor, Tensor, Tensor)",
)
def _forward_op(*arguments: Any) -> tuple[Tensor, ...]:
    backend, call = _unflatten(arguments)
    _enter(call)
    return _flat_results(native.forward(backend, call))


@torch.library.custom_op(
    "gatlab::attention_backward",
    mutates_args=(),
    schema=f"({_STEP_SCHEMA}, {_CALL_SCHEMA}) -> ({', '.join(['Tensor'] * len(_DIFFERENTIABLE))})",
)
def _backward_op(*arguments: Any) -> tuple[Tensor, ...]:
    step = _unflatten_step(arguments)
    _enter(step.call)
    return _flat_gradients(native.backward(*step))


def _setup_forward(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    _, _, saved, more_saved = output
    remember(ctx, *_unflatten(inputs), (saved, more_saved))
    ctx.mark_non_differentiable(saved, more_saved)
    ctx.set_materialize_grads(False)  # or each unused result would cost a tensor of zeros


def _differentiate_forward(ctx: Any, *upstream: Tensor | None) -> tuple[Tensor | None, ...]:
    return _flat_call_gradients(backward(recall(ctx, *upstream[:2])))


def _setup_backward(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    step = _unflatten_step(inputs)
    # A second derivative starts from the upstream gradients, and has no use for what was saved.
    remember(ctx, step.backend, step.call, (step.grad_output, step.grad_attention))


def _differentiate_backward(ctx: Any, *cotangents: Tensor | None) -> tuple[Tensor | None, ...]:
    backend, topology, options, seed = ctx.call
    *inputs, grad_output, grad_attention = ctx.saved_tensors
    call = AttentionCall(topology, AttentionInputs(*inputs), options, dropout_seed=seed)
    masked = with_mask(call, backend)
    found = reference_gradients.second_derivative(masked, grad_output, grad_attention, cotangents)
    for_inputs = _flat_call_gradients([found.get(name) for name in _INPUTS])
    return found.get("grad_output"), found.get("grad_attention"), None, None, *for_inputs


_forward_op.register_fake(lambda *call: _flat_results(native.empty_results(*_unflatten(call))))
_forward_op.register_autograd(_differentiate_forward, setup_context=_setup_forward)
_forward_op.register_vmap(vmap_by_looping(_forward_op))
_backward_op.register_fake(
    lambda *step: _flat_gradients(native.empty_gradients(_unflatten_step(step).call))
)
_backward_op.register_autograd(_differentiate_backward, setup_context=_setup_backward)
_backward_op.register_vmap(vmap_by_looping(_backward_op))
