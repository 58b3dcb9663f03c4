"""Puts the equations together, and takes care of dtypes."""

from typing import Any

import torch
from torch import Tensor

from gatlab.backends._interface import (
    AggregationInputs,
    AttentionInputs,
    AttentionOptions,
    Backend,
    BackendStatus,
)
from gatlab.backends.reference import equations
from gatlab.backends.reference._edges import Edges
from gatlab.graph._topology import Topology


class ReferenceBackend(Backend):
    name = "reference"

    def status(self) -> BackendStatus:
        return BackendStatus(self.name, True, "plain PyTorch, on any device")


def attention(
    topology: Topology, inputs: AttentionInputs, options: AttentionOptions
) -> tuple[Tensor, Tensor]:
    """Returns the output and the ``[H, E]`` attention after dropout."""
    dtype = inputs.src.dtype

    def by_head(features: Tensor) -> Tensor:
        wide = _widen(features, dtype, options.fp32_feature_grads)
        return wide.unflatten(1, (options.num_heads, features.shape[1] // options.num_heads))

    edges = _edges(topology, options.deterministic)
    x_src = by_head(inputs.src)
    x_dst = x_src[: topology.num_dst] if inputs.dst is None else by_head(inputs.dst)
    e = None if inputs.edge is None else by_head(inputs.edge)
    w = _widen(inputs.weights, dtype, options.fp32_weight_grads)
    act = equations.activation(options.activation, options.activation_alpha)

    score = equations.gat_v2_logits if options.v2 else equations.gat_logits
    weights = equations.softmax(edges, score(edges, x_src, x_dst, e, w, act))
    if inputs.dropout_mask is not None:
        weights = weights * inputs.dropout_mask.T
    heads = equations.weighted_sum(edges, weights, x_src)
    output = heads.flatten(1) if options.concat_heads else heads.mean(1)
    return output.to(dtype), weights.T.contiguous()


def aggregation(topology: Topology, inputs: AggregationInputs, aggr: str) -> Tensor:
    dtype = inputs.any().dtype
    edges = _edges(topology, deterministic=False)
    parts = []
    if inputs.node is not None:
        parts.append(equations.reduce(edges, edges.from_src(_widen(inputs.node, dtype)), aggr))
    if inputs.edge is not None:
        parts.append(equations.reduce(edges, _widen(inputs.edge, dtype), aggr))
    if inputs.concat is not None:
        parts.append(_widen(inputs.concat, dtype))
    return torch.cat(parts, dim=1).to(dtype)


def _edges(topology: Topology, deterministic: bool) -> Edges:
    src, dst = topology.edge_index()
    return Edges(src, dst, topology.num_dst, deterministic)


def _widen(tensor: Tensor, dtype: torch.dtype, fp32_gradient: bool = False) -> Tensor:
    """The tensor's values in ``dtype``, held in at least fp32."""
    if dtype.itemsize > 2:
        return tensor.to(dtype)
    return _WidenKeepingGradient.apply(tensor, dtype) if fp32_gradient else tensor.float()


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
