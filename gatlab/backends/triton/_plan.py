"""Cutting a graph into tasks for the kernels, without reading a value from the GPU.

A task is ``(node, first position, number of edges)``. A node's edges are one task, unless it is a
*hub*: one thread would then walk on long after all others have finished. A hub's edges are cut into
*pieces*, which leave partial results for a second kernel to join.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from gatlab.backends.triton._tiling import TASK_MULTIPLE
from gatlab.backends.triton.kernels import planning
from gatlab.graph._topology import Topology

_SHORTEST_PIECE = 256
# Pieces grow with the graph, so that their partial results never take more rows than 4x this.
_PIECES_PER_GRAPH = 8192
# Below so many nodes and edges, sorting the nodes takes longer than a whole step's kernels.
_SORTED_FROM = 2**18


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
        return make_plan(topology.offsets, topology.indices, topology.kept("max_in_degree"))

    plan = topology.derived("plan by destination", build)
    if not with_ids:
        return plan
    ids = topology.edge_ids
    if ids is None:  # so that one kernel serves graphs with and without a map
        ids = topology.derived("positions", lambda: topology.arange(topology.num_edges))
    return _with_ids(plan, ids)


def by_source(topology: Topology, with_ids: bool) -> Plan:
    def build() -> tuple[Plan, Tensor]:
        offsets, destinations, ids = group_by_source(topology)
        return make_plan(offsets, destinations, topology.kept("max_out_degree")), ids

    plan, ids = topology.derived("plan by source", build)
    return _with_ids(plan, ids) if with_ids else plan


def _with_ids(plan: Plan, ids: Tensor) -> Plan:
    walk, hubs, num_pieces = plan
    return Plan(Walk(walk.tasks, walk.neighbours, ids), hubs, num_pieces)


def group_by_source(topology: Topology) -> planning.Grouped:
    offsets, indices, edge_ids, num_src = topology.fields()
    num_edges, empty = topology.num_edges, indices.new_empty
    sources, positions = indices.sort(stable=True)
    result = planning.Grouped(empty(num_src + 1), empty(num_edges), empty(num_edges))
    _start(
        planning.group_by_source, max(num_src + 1, num_edges),
        offsets, indices if edge_ids is None else edge_ids, int(edge_ids is not None),
        sources, positions, num_src, topology.num_dst, num_edges, result,
    )  # fmt: skip
    return result


def make_plan(offsets: Tensor, neighbours: Tensor, max_degree: int | None) -> Plan:
    """The sizes of all results are upper bounds that are known without looking at ``offsets``."""
    num_nodes, num_edges = offsets.shape[0] - 1, neighbours.shape[0]
    size = max(_SHORTEST_PIECE, 1 << (num_edges // _PIECES_PER_GRAPH // 2).bit_length())
    if offsets.is_cpu:  # under the interpreter, where looking is free
        max_degree = int(offsets.diff().max())
    no_hubs = max_degree is not None and max_degree <= size
    most_hubs = 0 if no_hubs else min(num_nodes, num_edges // (size + 1))

    ordered = int(max(num_nodes, num_edges) >= _SORTED_FROM)
    if ordered:  # tasks that share a tile then end together, and the short ones fill the last gaps
        order = offsets.diff().argsort(descending=True, stable=True)
    else:
        order = offsets.new_empty(1, dtype=torch.int64)  # never read
    nodes = planning.Nodes(offsets, order)

    hubs, num_hubs, num_pieces = None, _filled_up(most_hubs), 0
    if most_hubs:
        hubs, num_pieces = offsets.new_empty(num_hubs, 3), _filled_up(num_edges // size + most_hubs)
        candidates = most_hubs if ordered else num_nodes
        _start(planning.list_hubs, 1, nodes, ordered, candidates, size, hubs, num_hubs)
    num_tasks = num_pieces + _filled_up(num_nodes)
    tasks = offsets.new_empty(num_tasks, 3)
    _start(
        planning.list_tasks, num_tasks,
        nodes, ordered, num_nodes, size, tasks if hubs is None else hubs, num_hubs, num_pieces,
        tasks, num_tasks,
    )  # fmt: skip
    return Plan(Walk(tasks, neighbours, None), hubs, num_pieces)


def _filled_up(count: int) -> int:
    return count + -count % TASK_MULTIPLE


def _start(kernel: Any, count: int, *arguments: Any) -> None:
    """With programs for so many items. Triton 3.9 warns unless fusion is asked for or refused."""
    kernel[(-(-count // planning.BLOCK.value),)](*arguments, enable_fp_fusion=True)
