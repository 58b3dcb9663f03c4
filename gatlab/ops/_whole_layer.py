"""A whole GAT or GATv2 layer as one step of autograd: projections, attention and bias.

On a small graph a layer's time is the host's, and much of it goes into recording a dozen small
operations and walking back through them. Here the chain rule around the attention is written out.
"""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from gatlab._torch_private import direct_apply
from gatlab.backends.internal import choose
from gatlab.graph.internal import Topology
from gatlab.ops import _native_passes as native
from gatlab.ops._attention import gradients_of
from gatlab.ops._dropout import with_mask, with_seed
from gatlab.scores.internal import AttentionCall, AttentionInputs, AttentionOptions


class LayerTensors(NamedTuple):
    """Ordinary fp32 tensors on the graph's device. Their gradients come in this form too."""

    x: Tensor  # a row per node, each of which is a source and a destination
    key_weight: Tensor
    key_bias: Tensor | None
    query_weight: Tensor | None  # None: the queries are the keys
    query_bias: Tensor | None
    edge: Tensor | None  # a row per edge, not yet projected
    edge_weight: Tensor | None
    output_bias: Tensor | None


def whole_layer(
    topology: Topology, options: AttentionOptions, given: LayerTensors, vectors: list[Tensor]
) -> Tensor | None:
    """``vectors`` make up the score's weights. None if no native backend takes the call."""
    with torch.no_grad():
        call = AttentionCall(topology, _project(given, vectors), options)
    options.score.check(call.inputs, options.num_heads)
    backend = choose(options.score.operation, options.backend, call)
    if not backend.native:
        return None
    if options.dropout:
        call = with_seed(call) if backend.dropout_draws else with_mask(call, backend.name)
    return _apply(backend.name, call, *given, *vectors)


def _project(given: LayerTensors, vectors: list[Tensor]) -> AttentionInputs:
    x, query_weight, edge_weight = given.x, given.query_weight, given.edge_weight
    return AttentionInputs(
        key=F.linear(x, given.key_weight, given.key_bias),
        query=None if query_weight is None else F.linear(x, query_weight, given.query_bias),
        edge=None if edge_weight is None else F.linear(given.edge, edge_weight),  # type: ignore[arg-type]
        weights=torch.cat(vectors).view(-1),
    )


_GIVEN, _INPUTS = len(LayerTensors._fields), len(AttentionInputs._fields)


class _WholeLayer(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, backend: str, call: AttentionCall, *tensors: Any) -> Tensor:
        output, _, saved = native.forward(backend, call)
        ctx.call = backend, call.topology, call.options, call.dropout_seed
        ctx.save_for_backward(*saved, *call.inputs, *tensors)
        bias = tensors[_GIVEN - 1]
        return output if bias is None else output.add_(bias)

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        backend, topology, options, seed = ctx.call
        saved, more_saved, *rest = ctx.saved_tensors
        inputs, tensors = AttentionInputs(*rest[:_INPUTS]), rest[_INPUTS:]
        given, vectors = LayerTensors(*tensors[:_GIVEN]), tensors[_GIVEN:]
        if torch.is_grad_enabled():  # a second derivative needs the way back to the parameters
            with torch.autocast(topology.device_type, enabled=False):
                inputs = _project(given, vectors)._replace(dropout_mask=inputs.dropout_mask)
        call = AttentionCall(topology, inputs, options, dropout_seed=seed)
        step = native.BackwardStep(backend, call, (saved, more_saved), grad_output, None)
        grad = gradients_of(step)
        wanted = LayerTensors(*ctx.needs_input_grad[2 : 2 + _GIVEN])
        for_vectors = grad.weights.view(-1, *vectors[0].shape).unbind()  # type: ignore[union-attr]
        return None, None, *_through_projections(given, wanted, grad, grad_output), *for_vectors


def _through_projections(
    given: Any, wanted: Any, grad: Any, grad_output: Tensor
) -> tuple[Any, ...]:
    """For ``y = x W^T + b``: ``x`` gets ``grad_y W``, ``W`` gets ``grad_y^T x``, ``b`` its sum."""
    grad_x = grad.key.mm(given.key_weight).float() if wanted.x else None  # also under autocast
    if grad_x is not None and given.query_weight is not None:
        grad_x.addmm_(grad.query, given.query_weight)
    return (
        grad_x,
        grad.key.T.mm(given.x) if wanted.key_weight else None,
        grad.key.sum(0) if wanted.key_bias else None,
        grad.query.T.mm(given.x) if wanted.query_weight else None,
        grad.query.sum(0) if wanted.query_bias else None,
        grad.edge.mm(given.edge_weight) if wanted.edge else None,
        grad.edge.T.mm(given.edge) if wanted.edge_weight else None,
        grad_output.sum_to_size(given.output_bias.shape) if wanted.output_bias else None,
    )


_apply = direct_apply(_WholeLayer)
