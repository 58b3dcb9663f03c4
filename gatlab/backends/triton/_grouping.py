"""From an ``edge_index`` to a graph in six launches, where PyTorch's sorts and checks take dozens.

With a new graph in every step, those would take as long as a small model's layers.
"""

import functools

import torch
from torch import Tensor

from gatlab.backends.triton._launch import Kernels
from gatlab.backends.triton._plan import padded, plain_plan
from gatlab.backends.triton.kernels import grouping
from gatlab.graph.internal import BySource, Converted, Derived, Once, Topology, graph_of_topology

# Beyond these, a sort is as fast. Ordering a node's edges compares each with all the others.
_MOST_ITEMS, _MOST_DEGREE, _MOST_COMPARISONS = 2**23, 2**16, 2**32


def convert_by_counting(
    edge_index: Tensor, num_src: int, num_dst: int, loops: bool
) -> Converted | None:
    """None where sorting is better, and for wrong ids: the general checks will name them.

    Its last kernels may still be running, so another stream must wait for this one.
    """
    num_given, num_loops = edge_index.shape[1], min(num_src, num_dst) if loops else 0
    num_items = max(num_given + num_loops, num_src + 1, num_dst + 1)
    if min(num_given, num_src, num_dst) == 0 or num_items > _MOST_ITEMS:
        return None
    given = edge_index.contiguous(), num_given, num_loops, num_src, num_dst
    placing, ordering = _kernels(edge_index.get_device(), edge_index.dtype)
    start, order = placing.start, ordering.start

    length = 1 + num_dst + num_src + num_given + num_loops + grouping.NUM_FACTS
    counts = edge_index.new_zeros(length, dtype=torch.int32)
    start(grouping.count_edges, num_given + num_loops, *given, counts)
    wrong, most_in, most_out, num_edges, thousands = counts[-grouping.NUM_FACTS :].tolist()
    if wrong or max(most_in, most_out) > _MOST_DEGREE or 1000 * thousands > _MOST_COMPARISONS:
        return None

    new, sums = counts.new_empty, counts.cumsum(0, dtype=torch.int32)
    long = functools.partial(new, num_edges, dtype=torch.int64)  # PyTorch will index with these
    edges, positions = grouping.EdgeList(new(num_edges), long(), long()), new(num_edges)
    by_dst, by_src = (
        grouping.Grouped(
            new(nodes + 1), new(num_edges), new(num_edges), new(num_edges), new(padded(nodes), 3)
        )
        for nodes in (num_dst, num_src)
    )
    start(grouping.place_edges, num_items, *given, num_edges, counts, sums, edges, by_dst, by_src)
    order(
        grouping.order_by_destination, num_edges, num_dst, num_edges, counts, edges, by_dst, by_src
    )
    order(grouping.order_by_source, num_edges, num_edges, edges, by_dst, by_src, positions)

    derived = Derived(
        max_in_degree=most_in,
        max_out_degree=most_out,
        by_source=Once(BySource(by_src.offsets, positions, by_src.neighbours)),
        ids_by_source=Once(by_src.edge_ids),
        tasks_by_destination=Once(plain_plan(by_dst.tasks, by_dst.neighbours, None, most_in)),
        tasks_by_source=Once(plain_plan(by_src.tasks, by_src.neighbours, positions, most_out)),
    )
    topology = Topology(by_dst.offsets, by_dst.neighbours, by_dst.edge_ids, num_src, derived)
    graph, num_kept = graph_of_topology(topology, edge_index.dtype), num_edges - num_loops
    if not loops:
        return Converted(graph)
    kept = None if num_kept == num_given else edges.old_ids[:num_kept]
    return Converted(graph, kept, edges.destinations[:num_kept])


@functools.cache
def _kernels(gpu: int, index_dtype: torch.dtype) -> tuple[Kernels, Kernels]:
    return Kernels(gpu, grouping.BLOCK.value), Kernels(gpu, grouping.ORDERED_AT_ONCE.value)
