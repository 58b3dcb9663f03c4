"""Cutting a graph into tasks for the kernels, without reading a value from the GPU.

A task is ``(node, first position, number of edges)``. A node's edges are one task, unless it is a
*hub*: one thread would then walk on long after all others have finished. A hub's edges are cut into
*pieces*, which leave partial results for a second kernel to join.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from gatlab.graph._topology import Topology

# Task lists are filled up to a multiple of this, so that every tile is whole and of one kind.
TASK_MULTIPLE = 128
_SHORTEST_PIECE = 256
# Pieces grow with the graph, so that their partial results never take more rows than 4x this.
_PIECES_PER_GRAPH = 8192


class Walk(NamedTuple):
    """What a kernel needs to walk the edges, grouped by destination or by source."""

    tasks: Tensor  # the pieces, and then the whole nodes
    neighbours: Tensor  # the other end of the edge at each position
    edge_ids: Tensor | None  # the user's id of that edge; None if the call has no use for them


class Plan(NamedTuple):
    tasks: Tensor
    hubs: Tensor | None  # as tasks: (node, first piece, number of pieces)
    num_pieces: int


def by_destination(topology: Topology, with_ids: bool) -> tuple[Walk, Plan]:
    def build() -> Plan:
        return make_plan(topology.offsets, topology.num_edges, topology.kept("max_in_degree"))

    plan, ids = topology.derived("plan by destination", build), topology.edge_ids
    if with_ids and ids is None:  # one kernel then serves graphs with and without a map
        ids = topology.derived("positions", lambda: topology.arange(topology.num_edges))
    return Walk(plan.tasks, topology.indices, ids if with_ids else None), plan


def by_source(topology: Topology, with_ids: bool) -> tuple[Walk, Plan]:
    offsets, positions, destinations = topology.transposed()

    def build() -> Plan:
        return make_plan(offsets, topology.num_edges, topology.kept("max_out_degree"))

    plan, ids, edge_map = topology.derived("plan by source", build), positions, topology.edge_ids
    if with_ids and edge_map is not None:
        ids = topology.derived("ids by source", lambda: edge_map[positions])
    return Walk(plan.tasks, destinations, ids if with_ids else None), plan


def make_plan(offsets: Tensor, num_edges: int, max_degree: int | None) -> Plan:
    """The sizes of all results are upper bounds that are known without looking at ``offsets``."""
    # Tasks that share a tile then end together, and the short ones fill the gaps at the end.
    degrees, nodes = offsets.diff().sort(descending=True, stable=True)
    whole = _task_list(nodes.to(offsets.dtype), offsets[nodes], degrees)
    size = max(_SHORTEST_PIECE, 1 << (num_edges // _PIECES_PER_GRAPH // 2).bit_length())
    most_hubs = min(len(nodes), num_edges // (size + 1))
    if offsets.is_cpu:  # under the interpreter, where looking is free
        max_degree = int(degrees[0])
    if most_hubs == 0 or (max_degree is not None and max_degree <= size):
        return Plan(whole, None, 0)

    candidates = whole[:most_hubs]
    node, begin, degree = candidates.unbind(1)
    is_hub = degree > size
    counts = is_hub * ((degree - 1) // size + 1)
    ends = counts.cumsum(0, dtype=offsets.dtype)
    firsts = ends - counts
    hubs = _task_list(node.where(is_hub, -1), firsts, counts)

    piece = torch.arange(num_edges // size + most_hubs, dtype=ends.dtype, device=ends.device)
    hub = torch.searchsorted(ends, piece, right=True).clamp_(max=most_hubs - 1)
    real = piece < ends[-1]
    skipped = (piece - firsts[hub]) * real * size
    length = (degree[hub] - skipped).clamp_(max=size) * real
    pieces = _task_list(node[hub].where(real, -1), begin[hub] + skipped, length)

    node.masked_fill_(is_hub, -1)  # a hub's own task becomes an empty one
    degree.masked_fill_(is_hub, 0)
    return Plan(torch.cat([pieces, whole]), hubs, len(pieces))


def _task_list(node: Tensor, begin: Tensor, length: Tensor) -> Tensor:
    count = len(node)
    tasks = node.new_zeros(count + -count % TASK_MULTIPLE, 3)
    torch.stack([node, begin, length], dim=1, out=tasks[:count])
    tasks[count:, 0].fill_(-1)
    return tasks
