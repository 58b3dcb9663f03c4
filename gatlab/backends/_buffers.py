"""From tensors to the addresses and structs of the compiled module."""

import torch
from torch import Tensor

from gatlab._native import _C
from gatlab.backends._interface import AttentionGradients, AttentionInputs, AttentionOptions
from gatlab.graph._topology import ReverseCsc, Topology

DATA_TYPES = {getattr(torch, member.name): member for member in _C.DataType}
INDEX_TYPES = {getattr(torch, member.name): member for member in _C.IndexType}


def dense(tensor: Tensor) -> Tensor:
    """The tensor if it is row-major and aligned for 16-byte loads, otherwise a copy that is."""
    if tensor.is_contiguous() and tensor.data_ptr() % 16 == 0:
        return tensor
    return tensor.clone(memory_format=torch.contiguous_format)


def dense_or_none(tensor: Tensor | None) -> Tensor | None:
    return None if tensor is None else dense(tensor)


def dense_inputs(inputs: AttentionInputs) -> AttentionInputs:
    """The inputs as kernels can read them, with the weights rounded to the features' dtype."""
    src, dst, weights, edge, mask = inputs
    return AttentionInputs(
        dense(src),
        dense_or_none(dst),
        dense(weights if weights.dtype == src.dtype else weights.to(src.dtype)),
        dense_or_none(edge),
        dense_or_none(mask),
    )


def address(tensor: Tensor | None) -> int:
    """The caller must keep the tensor alive: an address holds no reference."""
    return 0 if tensor is None else tensor.data_ptr()  # also 0 for an empty tensor


def graph_view(topology: Topology, reverse: ReverseCsc | None = None) -> _C.GraphView:
    return _C.GraphView(
        offsets=address(topology.offsets),
        indices=address(topology.indices),
        map_csc_to_coo=address(topology.edge_ids),
        csc_rev_offsets=0 if reverse is None else address(reverse.offsets),
        map_rev_to_coo=0 if reverse is None else address(reverse.edge_ids),
        num_src_nodes=topology.num_src,
        num_dst_nodes=topology.num_dst,
        num_edges=topology.num_edges,
        index_type=INDEX_TYPES[topology.indices.dtype],
    )


def options_view(options: AttentionOptions) -> _C.AttentionOptions:
    return _C.AttentionOptions(
        num_heads=options.num_heads,
        concat_heads=options.concat_heads,
        activation=_C.Activation[options.activation],
        activation_alpha=options.activation_alpha,
    )


def inputs_view(inputs: AttentionInputs) -> _C.AttentionInputs:
    """Takes the result of ``dense_inputs``."""
    return _C.AttentionInputs(
        src=address(inputs.src),
        dst=address(inputs.src if inputs.dst is None else inputs.dst),
        edge=address(inputs.edge),
        weights=address(inputs.weights),
        dropout_mask=address(inputs.dropout_mask),
        node_dim=inputs.src.shape[1],
        edge_dim=0 if inputs.edge is None else inputs.edge.shape[1],
        dtype=DATA_TYPES[inputs.src.dtype],
    )


def gradients_view(
    grad_output: Tensor, grad_attention: Tensor | None, results: AttentionGradients
) -> _C.AttentionGradients:
    return _C.AttentionGradients(
        output=address(grad_output),
        attention=address(grad_attention),
        src=address(results.src),
        dst=address(results.dst),
        edge=address(results.edge),
        weights=address(results.weights),
        feature_dtype=DATA_TYPES[results.src.dtype],
        weight_dtype=DATA_TYPES[results.weights.dtype],
    )


def allocate_results(
    topology: Topology, inputs: AttentionInputs, options: AttentionOptions
) -> tuple[Tensor, Tensor | None]:
    """The output and, if it is asked for, the attention."""
    output = inputs.src.new_empty(topology.num_dst, options.output_width(inputs.src.shape[1]))
    if not options.return_attention:
        return output, None
    return output, output.new_empty(options.num_heads, topology.num_edges, dtype=torch.float32)


def allocate_gradients(
    inputs: AttentionInputs, feature_dtype: torch.dtype, weight_dtype: torch.dtype
) -> AttentionGradients:
    src, dst, weights, edge, _ = inputs
    return AttentionGradients(
        rows_like(src, feature_dtype),
        None if dst is None else rows_like(dst, feature_dtype),
        rows_like(weights, weight_dtype),
        None if edge is None else rows_like(edge, feature_dtype),
    )


def rows_like(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """A row-major buffer. By default it would get a view's strides, which kernels cannot see."""
    return torch.empty_like(tensor, dtype=dtype, memory_format=torch.contiguous_format)
