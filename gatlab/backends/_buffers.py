"""Buffers that kernels can read and write, and the compiled module's structs that point to them.

A struct holds addresses and no references, so its maker must keep the tensors alive. The structs
are built by position: pybind11 takes microseconds over keywords.
"""

import functools
from typing import Any

import torch
from torch import Tensor

from gatlab._native import _C
from gatlab.graph.topology import ReverseCsc, Topology
from gatlab.scores.score import AttentionCall, AttentionInputs, AttentionOptions

DATA_TYPES = {getattr(torch, name): member for name, member in _C.DataType.__members__.items()}
INDEX_TYPES = {getattr(torch, name): member for name, member in _C.IndexType.__members__.items()}


# BEGIN QUOTE dense
def dense(tensor: Tensor) -> Tensor:
    """The tensor if it is row-major and aligned for 16-byte loads, otherwise a copy that is."""
    # A negative view is PyTorch's way to postpone a change of sign: its memory has the old one.
    if tensor.is_contiguous() and tensor.data_ptr() % 16 == 0 and not tensor.is_neg():
        return tensor
    return tensor.clone(memory_format=torch.contiguous_format)


# END QUOTE


def dense_or_none(tensor: Tensor | None) -> Tensor | None:
    return None if tensor is None else dense(tensor)


def dense_inputs(x: AttentionInputs) -> AttentionInputs:
    """The inputs as kernels read them: with a query, and the weights in the features' dtype."""
    if x.weights is not None and x.weights.dtype != x.key.dtype:
        x = x._replace(weights=x.weights.to(x.key.dtype))
    tensors: list[Any] = [None if tensor is None else dense(tensor) for tensor in x]
    key, query, *others = tensors
    return AttentionInputs(key, key if query is None else query, *others)


def graph_view(topology: Topology, reverse: ReverseCsc | None = None) -> _C.GraphView:
    rev_offsets, rev_ids = reverse or (None, None)
    return _C.GraphView(
        topology.offsets, topology.indices, topology.edge_ids, rev_offsets, rev_ids,
        topology.num_src, topology.num_dst, topology.num_edges, INDEX_TYPES[topology.indices.dtype],
    )  # fmt: skip


@functools.lru_cache(maxsize=256)
def options_view(options: AttentionOptions) -> _C.AttentionOptions:
    return _C.AttentionOptions(
        num_heads=options.num_heads,
        concat_heads=options.concat_heads,
        activation=getattr(_C.Activation, options.activation),
        activation_alpha=options.activation_alpha,
        norm_by_dim=options.norm_by_dim,
    )


def inputs_view(x: AttentionInputs) -> _C.AttentionInputs:
    """Takes the result of ``dense_inputs``."""
    edge = x.edge if x.edge_weight is None else x.edge_weight.T  # it has the projected width
    return _C.AttentionInputs(
        x.key, x.query, x.edge, x.weights, x.dropout_mask,
        x.key.shape[1], 0 if edge is None else edge.shape[1], DATA_TYPES[x.key.dtype],
        x.value, x.score_bias, x.score_weight,
    )  # fmt: skip


def gradients_view(
    grad_output: Tensor, grad_attention: Tensor | None, grad: AttentionInputs
) -> _C.AttentionGradients:
    weight_dtype = (grad.key if grad.weights is None else grad.weights).dtype
    return _C.AttentionGradients(
        grad_output, grad_attention, grad.key, grad.query, grad.edge, grad.weights,
        DATA_TYPES[grad.key.dtype], DATA_TYPES[weight_dtype],
        grad.value, grad.score_bias, grad.score_weight,
    )  # fmt: skip


def allocate_results(call: AttentionCall) -> tuple[Tensor, Tensor | None]:
    """The output and, if it is asked for, the attention."""
    key, options = call.inputs.key, call.options
    width = key.shape[1] if options.concat_heads else key.shape[1] // options.num_heads
    output = key.new_empty(call.topology.num_dst, width)
    if not options.return_attention:
        return output, None
    return output, key.new_empty(options.num_heads, call.topology.num_edges, dtype=torch.float32)


def allocate_gradients(
    x: AttentionInputs, feature_dtype: torch.dtype, weight_dtype: torch.dtype | None, padded: bool
) -> AttentionInputs:
    """Without a ``weight_dtype``, the weights get none. Nor do edges that a kernel projects."""
    per_edge = zeros_like if padded else rows_like  # no kernel writes the padding's rows
    return AttentionInputs(
        rows_like(x.key, feature_dtype),
        None if x.query is None else rows_like(x.query, feature_dtype),
        None if x.value is None else rows_like(x.value, feature_dtype),
        None if x.edge is None or x.edge_weight is not None else per_edge(x.edge, feature_dtype),
        None if x.weights is None or weight_dtype is None else rows_like(x.weights, weight_dtype),
        None if x.score_bias is None else per_edge(x.score_bias, torch.float32),
        None if x.score_weight is None else per_edge(x.score_weight, torch.float32),
        None if x.edge_weight is None else rows_like(x.edge_weight, torch.float32),
    )


def zeros_like(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    return rows_like(tensor, dtype).zero_()


def rows_like(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """A row-major buffer. By default it would get a view's strides, which kernels cannot see."""
    return torch.empty_like(tensor, dtype=dtype, memory_format=torch.contiguous_format)
