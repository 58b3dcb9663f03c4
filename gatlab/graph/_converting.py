"""From a layer's ``edge_index`` to the graph that it attends over."""

from typing import NamedTuple

import torch
from torch import Tensor

from gatlab._native import _C
from gatlab._torch_private import is_watched
from gatlab.graph._csc import CscGraph, graph_of_checked, graph_of_topology, narrowest
from gatlab.graph._derived import BySource, Derived, Once
from gatlab.graph._loops import replace_self_loops
from gatlab.graph._topology import Topology

# Beyond so many edges, the calls that one function spares no longer count. It would still build the
# reverse, which inference does not need.
_MOST_EDGES_AT_ONCE = 2**18


class Converted(NamedTuple):
    """The last three are there only if the self-loops have been replaced."""

    graph: CscGraph
    kept: Tensor | None = None  # the ids of the other edges, if that is not all of them
    destinations: Tensor | None = None  # of the kept edges
    order: Tensor | None = None  # in which the edges were sorted again


def convert_in_one_call(
    edge_index: Tensor, num_src: int, num_dst: int, loops: bool
) -> Converted | None:
    """For a small graph on a CPU. None otherwise, and for wrong ids: sorting will name them."""
    num_given, num_loops = edge_index.shape[1], min(num_src, num_dst) if loops else 0
    room = num_given + num_loops
    is_small = room <= _MOST_EDGES_AT_ONCE and narrowest(num_src, num_dst) == torch.int32
    if not (edge_index.is_cpu and is_small) or is_watched():
        return None
    ends = edge_index.contiguous()
    kind = _C.IndexType.int32 if ends.dtype == torch.int32 else _C.IndexType.int64
    by_dst, by_src = (
        [ends.new_empty(length, dtype=torch.int32) for length in (nodes + 1, room, room)]
        for nodes in (num_dst, num_src)
    )
    kept, destinations = (ends.new_empty(num_given, dtype=torch.int64) for _ in range(2))
    edges = _C.CpuEdgeList(kind, ends, num_given, num_src, num_dst, num_loops)
    count = _C.cpu_group_edges(edges, _C.CpuRuns(*by_dst), _C.CpuRuns(*by_src), kept, destinations)
    if count < 0:
        return None
    if count < room:  # the list had self-loops
        for array in (*by_dst[1:], *by_src[1:], kept, destinations):
            array.resize_(array.shape[0] - (room - count))
    (offsets, sources, ids), (src_offsets, neighbours, positions) = by_dst, by_src
    derived = Derived(by_source=Once(BySource(src_offsets, positions, neighbours)))
    graph = graph_of_topology(Topology(offsets, sources, ids, num_src, derived), ends.dtype)
    return Converted(graph, kept if count < room else None, destinations if loops else None)


def convert_by_sorting(
    edge_index: Tensor, num_src: int, num_dst: int, loops: bool, sort_again: bool = False
) -> Converted:
    """``sort_again`` puts the new self-loops among the other edges, as an adjacency has them."""
    if not loops:
        return Converted(CscGraph.from_edge_index(edge_index, (num_src, num_dst)))
    looped, kept = replace_self_loops(edge_index, num_src, num_dst)
    order = (looped[1] * num_src + looped[0]).argsort() if sort_again else None
    edges = looped if order is None else looped[:, order]
    graph = graph_of_checked(edges, num_src, num_dst, sort_again)
    with torch.inference_mode(False):  # an inference tensor could not be saved for backward
        destinations = looped[1, : len(kept)].to(torch.int64, copy=True)
    return Converted(graph, None if len(kept) == edge_index.shape[1] else kept, destinations, order)
