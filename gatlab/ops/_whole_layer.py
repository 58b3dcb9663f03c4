"""A whole layer as one step of autograd: projections, attention and bias.

On a small graph a layer's time is the host's, and much of it goes into recording a dozen small
operations and walking back through them. Here the chain rule around the attention is written out.
"""

from typing import Any

import torch
from torch import Tensor

from gatlab._torch_private import direct_apply
from gatlab.backends.internal import (
    BACKENDS,
    WIDEST_HEAD,
    Layer,
    Projected,
    are_dense,
    choose,
    dense,
    layer_kernels,
    layer_of,
    projections,
)
from gatlab.graph.internal import Topology
from gatlab.ops import _attention_op as op
from gatlab.ops import _native_passes as native
from gatlab.ops._attention import is_ordinary
from gatlab.ops._dropout import with_mask, with_seed
from gatlab.scores.internal import AttentionCall, AttentionInputs, AttentionOptions

_INPUTS = len(AttentionInputs._fields)


def whole_layer(topology: Topology, options: AttentionOptions, layer: Layer) -> Tensor | None:
    """The graph has edges, and the tensors' shapes fit. None if no native backend takes it."""
    tensors = layer.flat()
    kernels = layer_kernels(topology.device_type, topology.gpu, options.backend)
    if kernels and layer.weights[0].shape[0] <= WIDEST_HEAD and are_dense(tensors):
        projected, backend = kernels.project(layer), BACKENDS["triton"]
        call = AttentionCall(topology, _inputs_of(projected), options, added=projected.nodes[3])
        still_to_add = None
    else:
        with torch.no_grad():
            projected = projections.project(layer)
        call = AttentionCall(topology, _inputs_of(projected), options)
        backend = choose(options.score.operation, options.backend, call)
        kernels, still_to_add = None, projected.nodes[3]
        if not backend.native:
            return None
    if options.dropout:
        call = with_seed(call) if backend.dropout_draws else with_mask(call, backend.name)
    return _apply((backend.name, kernels, call, still_to_add), *tensors)


def _inputs_of(projected: Projected) -> AttentionInputs:
    key, query, value, _ = projected.nodes
    return AttentionInputs(key, query, value, projected.edge, projected.score_weights)


class _WholeLayer(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, prepared: tuple[Any, ...], *tensors: Any) -> Tensor:
        """Autograd sees only the tensors that are arguments: those of the ``Layer``."""
        backend, kernels, call, still_to_add = prepared
        output, _, saved = native.forward(backend, call)
        ctx.call = backend, kernels, call.topology, call.options, call.dropout_seed
        ctx.save_for_backward(*saved, *call.inputs, *tensors)
        return output if still_to_add is None else output.add_(still_to_add)

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        backend, kernels, topology, options, seed = ctx.call
        saved, more_saved, *rest = ctx.saved_tensors
        inputs, tensors = AttentionInputs(*rest[:_INPUTS]), rest[_INPUTS:]
        layer, wanted = layer_of(tensors), layer_of(ctx.needs_input_grad[1:])
        if torch.is_grad_enabled():  # a second derivative needs the way back to the parameters
            with torch.autocast(topology.device_type, enabled=False):
                again = _inputs_of(projections.project(layer))
            inputs = again._replace(dropout_mask=inputs.dropout_mask)
        call = AttentionCall(topology, inputs, options, dropout_seed=seed)
        step = native.BackwardStep(backend, call, (saved, more_saved), grad_output, None)
        ordinary = is_ordinary(step)
        if ordinary and kernels and are_dense(tensors):
            call = AttentionCall(topology, inputs, options, dropout_seed=seed, partial_sums=True)
            step = native.BackwardStep(backend, call, step.saved, dense(grad_output), None)
            return None, *kernels.gradients(layer, wanted, _through_attention(step, True)).flat()
        found = projections.gradients(layer, wanted, _through_attention(step, ordinary))
        return None, *found.flat()


def _through_attention(step: native.BackwardStep, ordinary: bool) -> Projected:
    grad = native.backward(*step) if ordinary else op.backward(step)
    return Projected((grad.key, grad.query, grad.value, step.grad_output), grad.edge, grad.weights)


_apply = direct_apply(_WholeLayer)
