"""A whole layer as one step of autograd: projections, attention and bias.

On a small graph a layer's time is the host's, and much of it goes into recording a dozen small
operations and walking back through them. Here the chain rule around the attention is written out.
"""

from typing import Any

import torch
from torch import Tensor

from gatlab._tensors import addresses_of, is_plain
from gatlab._torch_private import direct_apply, is_watched
from gatlab.backends.internal import (
    BACKENDS,
    WIDEST_HEAD,
    Layer,
    Projected,
    are_dense,
    choose,
    cpu_projections,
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


def cpu_projects_edges(edge: Tensor | None, head_width: int, backend: str) -> bool:
    """Whether ``whole_layer`` would never store the edges' projected rows."""
    return (
        edge is not None
        and edge.is_cpu
        and not edge.requires_grad
        and backend in ("auto", "cpu")
        and cpu_projections.suits(edge.shape[1], head_width)
    )


def whole_layer(topology: Topology, options: AttentionOptions, layer: Layer) -> Tensor | None:
    """The graph has edges, and the tensors' shapes fit. None if no native backend takes it."""
    tensors, width = layer.flat(), layer.weights[0].shape[0]
    # The linear parts are one of three modules with the same two functions.
    linear = layer_kernels(topology.device_type, topology.gpu, options.backend)
    if linear and width <= WIDEST_HEAD and are_dense(tensors):
        projected, backend, still_to_add = linear.project(layer), BACKENDS["triton"], None
        call = AttentionCall(topology, _inputs_of(projected), options, added=projected.nodes[3])
    else:
        linear, weight, signs = projections, None, None
        suited = cpu_projects_edges(layer.edge, width // options.num_heads, options.backend)
        if suited and are_dense(tensors):
            linear, weight = cpu_projections, layer.edge_weight
            signs = cpu_projections.allocate_signs(layer, options)
        with torch.no_grad():
            projected = linear.project(layer)
        inputs = _inputs_of(projected)
        call = AttentionCall(topology, inputs, options, edge_weight=weight, edge_signs=signs)
        backend = choose(options.score.operation, options.backend, call)
        still_to_add = projected.nodes[3]
        if not backend.native:
            return None
    if options.dropout:
        call = with_seed(call) if backend.dropout_draws else with_mask(call, backend.name)
    return _apply((backend.name, linear, call, still_to_add), *tensors)


def _inputs_of(projected: Projected) -> AttentionInputs:
    key, query, value, _ = projected.nodes
    return AttentionInputs(key, query, value, projected.edge, projected.score_weights)


class _WholeLayer(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, prepared: tuple[Any, ...], *tensors: Any) -> Tensor:
        """Autograd sees only the tensors that are arguments: those of the ``Layer``."""
        backend, linear, call, still_to_add = prepared
        output, _, saved = native.forward(backend, call)
        ctx.call = backend, linear, call.topology, call.options, call.dropout_seed
        kept = *saved, call.edge_signs, *call.inputs, *tensors
        ctx.save_for_backward(*kept)
        ctx.addresses = linear is not projections and addresses_of(kept)
        return output if still_to_add is None else output.add_(still_to_add)

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        backend, linear, topology, options, seed = ctx.call
        kept = ctx.saved_tensors
        saved, more_saved, signs, *rest = kept
        inputs, tensors = AttentionInputs(*rest[:_INPUTS]), rest[_INPUTS:]
        layer, wanted = layer_of(tensors), layer_of(ctx.needs_input_grad[1:])
        on_cpu = linear is cpu_projections
        call = AttentionCall(
            topology, inputs, options, dropout_seed=seed, partial_sums=linear is not projections,
            edge_weight=layer.edge_weight if on_cpu else None, edge_signs=signs,
        )  # fmt: skip
        step = native.BackwardStep(backend, call, (saved, more_saved), grad_output, None)
        ordinary = _is_as_in_forward(ctx, kept, grad_output) or (
            is_ordinary(step) and (linear is projections or are_dense([*tensors, signs]))
        )
        if not ordinary:
            # A second derivative needs the way back to the parameters, and the op needs the rows.
            if on_cpu or torch.is_grad_enabled():
                with torch.autocast(topology.device_type, enabled=False):
                    again = _inputs_of(projections.project(layer))
                inputs = again._replace(dropout_mask=inputs.dropout_mask)
            step = step._replace(call=AttentionCall(topology, inputs, options, dropout_seed=seed))
            linear = projections
        elif (readable := dense(grad_output)) is not grad_output:
            step = step._replace(grad_output=readable)
        return None, *linear.gradients(layer, wanted, _through_attention(step, ordinary)).flat()


def _is_as_in_forward(ctx: Any, kept: tuple[Any, ...], grad_output: Tensor) -> bool:
    """The usual case, in which the checks of the forward pass need no repeating."""
    return (
        not (torch.is_grad_enabled() or is_watched())
        and addresses_of(kept) == ctx.addresses
        and is_plain("gatlab", "the output's gradient", grad_output)
    )


def _through_attention(step: native.BackwardStep, ordinary: bool) -> Projected:
    grad = native.backward(*step) if ordinary else op.backward(step)
    return Projected((grad.key, grad.query, grad.value, step.grad_output), grad.edge, grad.weights)


_apply = direct_apply(_WholeLayer)
