"""``agg_simple`` and ``agg_hg_basis_post`` on cuDNN."""

from typing import NamedTuple

import torch
from torch import Tensor

from gatlab._native import _C
from gatlab.backends._buffers import DATA_TYPES, dense, dense_or_none, graph_view
from gatlab.backends.cudnn._launch import launch
from gatlab.backends.interface import AggregationInputs, BackendError
from gatlab.graph.topology import Topology

NOT_DETERMINISTIC = (
    "cuDNN's aggregations sum their gradients by atomics, which torch.use_deterministic_algorithms "
    "forbids. Use backend='reference'."
)


def allocate_results(
    topology: Topology, inputs: AggregationInputs, aggr: str
) -> tuple[Tensor, Tensor]:
    """The output, and the record of which edge won each maximum or minimum."""
    widths = inputs.widths()
    recorded = widths[0] + widths[1] if aggr in ("max", "min") else 0
    return (
        inputs.any().new_empty(topology.num_dst, sum(widths)),
        inputs.any().new_empty(topology.num_dst, recorded, dtype=topology.indices.dtype),
    )


def forward(topology: Topology, inputs: AggregationInputs, aggr: str) -> tuple[Tensor, Tensor]:
    output, winners = allocate_results(topology, inputs, aggr)
    widths = inputs.widths()
    node, edge, concat = map(dense_or_none, inputs)
    if topology.num_edges == 0:  # cuDNN refuses this
        output.zero_()
        if concat is not None:
            output[:, widths[0] + widths[1] :] = concat
        return output, winners.zero_()
    launch(
        "agg_simple_forward",
        output.device,
        (output.dtype, topology.indices.dtype),
        graph=graph_view(topology),
        options=_options(widths, output.dtype, aggr),
        node=node,
        edge=edge,
        concat=concat,
        output=output,
        winners=winners,
    )
    return output, winners


def zero_gradients(
    topology: Topology, like: Tensor, widths: list[int]
) -> tuple[Tensor, Tensor, Tensor]:
    return (
        like.new_zeros(topology.num_src, widths[0]),
        like.new_zeros(topology.num_edges, widths[1]),
        like.new_zeros(topology.num_dst, widths[2]),
    )


def backward(
    topology: Topology, grad_output: Tensor, winners: Tensor, widths: list[int], aggr: str
) -> tuple[Tensor, Tensor, Tensor]:
    if torch.are_deterministic_algorithms_enabled():  # it was turned on after forward
        raise BackendError(f"agg_simple: {NOT_DETERMINISTIC}")
    # This operation has no precision flag, and 16-bit atomics would stall on a hub. cuDNN's header
    # asks for the forward pass's dtype, but all that it keeps from there is `winners`: integers.
    upstream = dense(grad_output.float())
    node, edge, concat = zero_gradients(topology, upstream, widths)
    if topology.num_edges == 0:
        concat.copy_(upstream[:, widths[0] + widths[1] :])
    else:
        launch(
            "agg_simple_backward",
            upstream.device,
            (upstream.dtype, topology.indices.dtype),
            graph=graph_view(topology),
            options=_options(widths, upstream.dtype, aggr),
            grad_output=upstream,
            winners=winners,
            grad_node=node,
            grad_edge=edge,
            grad_concat=concat,
        )
    return node.to(grad_output.dtype), edge.to(grad_output.dtype), concat.to(grad_output.dtype)


def _options(widths: list[int], dtype: torch.dtype, aggr: str) -> _C.AggregationOptions:
    return _C.AggregationOptions(
        node_dim=widths[0],
        edge_dim=widths[1],
        concat_dim=widths[2],
        dtype=DATA_TYPES[dtype],
        reduction=getattr(_C.Reduction, aggr),
    )


class Relations(NamedTuple):
    """The checked arguments of ``agg_hg_basis_post``."""

    node: Tensor
    types: Tensor  # cuDNN takes them as int32, by CSC position
    coefficients: Tensor | None
    num_types: int
    concat_own: bool
    norm_by_edge_type: bool

    def num_bases(self) -> int:
        return self.num_types if self.coefficients is None else self.coefficients.shape[1]

    def allocate(self, topology: Topology, grad_output: Tensor | None) -> tuple[Tensor, Tensor]:
        """The output and an empty tensor. For backward, the gradients of the two inputs."""
        node, mix = self.node, self.coefficients
        if grad_output is not None:
            return node.new_empty(node.shape), node.new_empty(0 if mix is None else mix.shape)
        width = node.shape[1] * (self.num_bases() + int(self.concat_own))
        return node.new_empty(topology.num_dst, width), node.new_empty(0)

    def run(self, topology: Topology, grad_output: Tensor | None) -> tuple[Tensor, Tensor]:
        results, backward = self.allocate(topology, grad_output), grad_output is not None
        inputs = [dense_or_none(x) for x in (*self[:3], grad_output)]
        buffers = [*inputs, *results] if backward else [*inputs[:3], results[0], None, None]
        sizes = self.node.shape[1], self.num_types, self.num_bases()
        call = _C.RelationCall(*buffers, *sizes, self.concat_own, self.norm_by_edge_type)
        kernels = torch.float32, topology.indices.dtype, inputs[2] is None, backward, *self[4:]
        arguments = {"graph": graph_view(topology), "call": call, "backward": backward}
        launch("agg_hg_basis_post", topology.device, kernels, **arguments)
        return results
