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
    walk: Walk
    hubs: Tensor | None  # as tasks: (node, first piece, number of pieces)
    num_pieces: int


def by_destination(topology: Topology, with_ids: bool) -> Plan:
    def build() -> Plan:
        max_degree = topology.kept("max_in_degree")
        return make_plan(topology.offsets, topology.indices, max_degree)

    def ids() -> Tensor:  # so that one kernel serves graphs with and without a map
        edge_map = topology.edge_ids
        return topology.arange(topology.num_edges) if edge_map is None else edge_map

    plan = topology.derived("plan by destination", build)
    return _with_ids(plan, topology.derived("ids by destination", ids)) if with_ids else plan


def by_source(topology: Topology, with_ids: bool) -> Plan:
    def build() -> Plan:
        offsets, _, destinations = topology.transposed()
        return make_plan(offsets, destinations, topology.kept("max_out_degree"))

    def ids() -> Tensor:
        positions, edge_map = topology.transposed().positions, topology.edge_ids
        return positions if edge_map is None else edge_map[positions]

    plan = topology.derived("plan by source", build)
    return _with_ids(plan, topology.derived("ids by source", ids)) if with_ids else plan


def _with_ids(plan: Plan, ids: Tensor) -> Plan:
    walk, hubs, num_pieces = plan
    return Plan(Walk(walk.tasks, walk.neighbours, ids), hubs, num_pieces)


def make_plan(offsets: Tensor, neighbours: Tensor, max_degree: int | None) -> Plan:
    """The sizes of all results are upper bounds that are known without looking at ``offsets``."""
    # Tasks that share a tile then end together, and the short ones fill the gaps at the end.
    degrees, nodes = offsets.diff().sort(descending=True, stable=True)
    whole = _task_list(nodes.to(offsets.dtype), offsets[nodes], degrees)
    num_edges = len(neighbours)
    size = max(_SHORTEST_PIECE, 1 << (num_edges // _PIECES_PER_GRAPH // 2).bit_length())
    most_hubs = min(len(nodes), num_edges // (size + 1))
    if offsets.is_cpu:  # under the interpreter, where looking is free
        max_degree = int(degrees[0])
    if most_hubs == 0 or (max_degree is not None and max_degree <= size):
        return Plan(Walk(whole, neighbours, None), None, 0)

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
    return Plan(Walk(torch.cat([pieces, whole]), neighbours, None), hubs, len(pieces))


def _task_list(node: Tensor, begin: Tensor, length: Tensor) -> Tensor:
    count = len(node)
    tasks = node.new_zeros(count + -count % TASK_MULTIPLE, 3)
    torch.stack([node, begin, length], dim=1, out=tasks[:count])
    tasks[count:, 0].fill_(-1)
    return tasks
