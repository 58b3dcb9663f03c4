"""Cutting a graph into tasks for the kernels, without reading a value from the GPU.

A task is ``(node, first position, number of edges)``. A node's edges are one task, unless it is a
*hub*: one thread would then still be working long after all others have finished. A hub's edges are
cut into *pieces*, which leave partial results for a second kernel to join.

A ``TaskList`` has the pieces' tasks and then the whole nodes'. Its ``hubs`` are the tasks of that
second kernel: ``(node, first piece, number of pieces)``.
"""

import functools
from typing import Any

import torch
from torch import Tensor

from gatlab.backends.triton._launch import Kernels
from gatlab.backends.triton._tiling import TASK_MULTIPLE
from gatlab.backends.triton.kernels import planning
from gatlab.graph.internal import TaskList, Topology, Walk

_SHORTEST_PIECE = 256
# Pieces grow with the graph, so that their partial results never take more rows than 4x this.
_PIECES_PER_GRAPH = 8192
# Below so many nodes and edges, sorting the nodes takes longer than it saves a step's kernels. With
# hubs it pays sooner: one program would otherwise look for them among all nodes.
_SORTED_FROM, _SOONER_WITH_HUBS = 2**20, 4


def by_destination(topology: Topology) -> TaskList:
    def build() -> TaskList:
        return make_plan(topology.offsets, topology.indices, None, topology.derived.max_in_degree)

    return topology.derived.tasks_by_destination.get(topology.device, build)


def by_source(topology: Topology) -> TaskList:
    def build() -> TaskList:
        offsets, positions, destinations = topology.by_source()
        return make_plan(offsets, destinations, positions, topology.derived.max_out_degree)

    return topology.derived.tasks_by_source.get(topology.device, build)


def with_ids(plan: TaskList, ids: Tensor) -> Walk:
    """The walk with the user's edge ids, which only some calls need."""
    return Walk(plan.walk.tasks, plan.walk.neighbours, ids, plan.walk.csc_positions)


def plain_plan(
    tasks: Tensor, neighbours: Tensor, positions: Tensor | None, max_degree: int
) -> TaskList | None:
    """From a task for each node in turn. None if the graph needs ``make_plan``."""
    if max_degree > _SHORTEST_PIECE or max(tasks.shape[0], neighbours.shape[0]) >= _SORTED_FROM:
        return None
    return TaskList(Walk(tasks, neighbours, None, positions), tasks.shape[0], 0, None, 0)


def make_plan(
    offsets: Tensor, neighbours: Tensor, positions: Tensor | None, max_degree: int | None
) -> TaskList:
    """The sizes of all results are upper bounds that are known without looking at ``offsets``."""
    num_nodes, num_edges = offsets.shape[0] - 1, neighbours.shape[0]
    size = max(_SHORTEST_PIECE, 1 << (num_edges // _PIECES_PER_GRAPH // 2).bit_length())
    if offsets.is_cpu:  # under the interpreter, where looking is free
        max_degree = int(offsets.diff().max())
    no_hubs = max_degree is not None and max_degree <= size
    most_hubs = 0 if no_hubs else min(num_nodes, num_edges // (size + 1))

    sorted_from = _SORTED_FROM // _SOONER_WITH_HUBS if most_hubs else _SORTED_FROM
    ordered = int(max(num_nodes, num_edges) >= sorted_from)
    if ordered:  # tasks that share a tile then end together, and the short ones fill the last gaps
        order = offsets.diff().argsort(descending=True, stable=True)
    else:
        order = offsets.new_empty(1, dtype=torch.int64)  # never read
    nodes = planning.Nodes(offsets, order)

    hubs, num_hubs, num_pieces = None, padded(most_hubs), 0
    if most_hubs:
        hubs, num_pieces = offsets.new_empty(num_hubs, 3), padded(num_edges // size + most_hubs)
        candidates = most_hubs if ordered else num_nodes
        _start(planning.list_hubs, 1, nodes, ordered, candidates, size, hubs, num_hubs)
    num_tasks = num_pieces + padded(num_nodes)
    tasks = offsets.new_empty(num_tasks, 3)
    _start(
        planning.list_tasks, num_tasks,
        nodes, ordered, num_nodes, size, tasks if hubs is None else hubs, num_hubs, num_pieces,
        tasks, num_tasks,
    )  # fmt: skip
    return TaskList(Walk(tasks, neighbours, None, positions), num_tasks, num_pieces, hubs, num_hubs)


def padded(count: int) -> int:
    return count + -count % TASK_MULTIPLE


def _start(kernel: Any, count: int, nodes: planning.Nodes, *arguments: Any) -> None:
    """With programs for so many items."""
    kernels = _kernels(nodes.offsets.get_device(), nodes.offsets.dtype)
    kernels.start(kernel, count, nodes, *arguments)


@functools.cache
def _kernels(gpu: int, index_dtype: torch.dtype) -> Kernels:
    return Kernels(gpu, planning.BLOCK.value)
