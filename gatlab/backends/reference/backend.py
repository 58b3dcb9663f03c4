"""Puts the equations together, and takes care of dtypes."""

import functools
from typing import Any

import torch
from torch import Tensor

from gatlab.backends.interface import (
    ALL_OPERATIONS,
    AggregationInputs,
    Backend,
    BackendStatus,
    Factors,
)
from gatlab.backends.reference import equations
from gatlab.graph.edges import Edges
from gatlab.graph.topology import Topology
from gatlab.scores.score import AttentionCall, AttentionInputs


class ReferenceBackend(Backend):
    name = "reference"

    def status(self) -> BackendStatus:
        return BackendStatus(self.name, True, "plain PyTorch, on any device", ALL_OPERATIONS)


def attention(call: AttentionCall) -> tuple[Tensor, Tensor]:
    """Returns the output and the ``[H, E]`` attention."""
    options, score = call.options, call.options.score
    edges, x = prepare(call)
    softmax = equations.softmax(edges, logits(call, edges, x))
    dropped = softmax if x.dropout_mask is None else softmax * x.dropout_mask.T
    heads = equations.weighted_sum(edges, dropped, score.messages(edges, x))
    output = heads.flatten(1) if options.concat_heads else heads.mean(1)
    returned = dropped if score.attention_after_dropout else softmax
    return output.to(call.inputs.key.dtype), returned.T.contiguous()


def logits(call: AttentionCall, edges: Edges, x: AttentionInputs) -> Tensor:
    """``[edges, heads]``, from the results of ``prepare``. A graph's padding is masked."""
    values, topology = call.options.score.logits(edges, x, call.options), call.topology
    return values.where(topology.is_edge()[:, None], -torch.inf) if topology.padded else values


def prepare(call: AttentionCall) -> tuple[Edges, AttentionInputs]:
    """The edges and the inputs as a score's equations take them, in at least fp32."""
    topology, x, options = call.topology, call.inputs, call.options

    def widen(tensor: Tensor, fp32_gradient: bool) -> Tensor:
        return _widen(tensor, x.key.dtype, fp32_gradient, call.transformed)

    def by_head(features: Tensor) -> Tensor:
        wide = widen(features, options.fp32_feature_grads)
        return wide.unflatten(1, (options.num_heads, features.shape[1] // options.num_heads))

    key, (src, dst) = by_head(x.key), topology.edge_index()
    edge = x.edge if x.edge_weight is None else x.edge @ x.edge_weight.T  # type: ignore[operator]
    return Edges(src, dst, topology.num_dst, options.deterministic), AttentionInputs(
        key,
        key[: topology.num_dst] if x.query is None else by_head(x.query),
        key if x.value is None else by_head(x.value),
        None if edge is None else by_head(edge),
        None if x.weights is None else widen(x.weights, options.fp32_weight_grads).flatten(),
        None if x.score_bias is None else topology.to_edge_order(x.score_bias),
        None if x.score_weight is None else topology.to_edge_order(x.score_weight),
        dropout_mask=x.dropout_mask,
    )


def extremes(topology: Topology, x: AggregationInputs, aggr: str) -> list[Tensor]:
    """For ``agg_simple``: the largest or smallest of the sources' features, and of the edges'."""
    (src, dst), num_dst, dtype = topology.edge_index(), topology.num_dst, x.any().dtype
    if topology.padded:  # the padding goes to a spare destination, which is cut off below
        dst = dst.where(topology.is_edge(), num_dst)
    edges = Edges(src, dst, num_dst + topology.padded)
    parts = [] if x.node is None else [edges.from_src(_widen(x.node, dtype))]
    parts += [] if x.edge is None else [_widen(x.edge, dtype)]
    return [equations.extreme(edges, part, aggr)[:num_dst].to(dtype) for part in parts]


def run_step(topology: Topology, x: Factors, wanted: str, softmax: bool) -> list[Tensor]:
    """Gives every edge its own copy of each factor, which the kernels never do."""
    (src, dst), dtype, rows = topology.edge_index(), x.any().dtype, {}
    forward, back = Edges(src, dst, topology.num_dst, True), Edges(dst, src, topology.num_src, True)
    if softmax:
        return [equations.softmax(forward, x.any().where(topology.is_edge()[:, None], -torch.inf))]
    to_edges = (lambda w: w[..., None], forward.from_src, forward.from_dst, lambda gate: gate)
    for name, gather, factor in zip(x._fields, to_edges, x, strict=True):
        if factor is not None:
            row = gather(factor.to(torch.promote_types(dtype, torch.float32)))
            rows[name] = row.where(topology.is_edge()[:, None, None], 0) if topology.padded else row
    results = []
    for name in wanted.split():
        product = functools.reduce(torch.mul, [row for other, row in rows.items() if other != name])
        if name in ("key", "query"):
            product = (back if name == "key" else forward).sum_at_dst(product)
        results.append(product.sum(-1) if name == "weight" else product.to(dtype))
    return results


def _widen(
    tensor: Tensor, dtype: torch.dtype, fp32_gradient: bool = False, transformed: bool = False
) -> Tensor:
    """The tensor's values in ``dtype``, held in at least fp32."""
    if dtype.itemsize > 2:
        return tensor.to(dtype)
    if fp32_gradient and not transformed:
        return _WidenKeepingGradient.apply(tensor, dtype)
    if tensor.dtype == dtype:
        return tensor.float()
    return tensor + (tensor.to(dtype) - tensor).detach()  # rounds fp32 weights, not their gradient


class _WidenKeepingGradient(torch.autograd.Function):
    """A cast whose backward does not round; that is left to the input's ``grad_dtype``."""

    generate_vmap_rule = True

    @staticmethod
    def forward(tensor: Tensor, dtype: torch.dtype) -> Tensor:
        return tensor.to(dtype).float()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient, None
