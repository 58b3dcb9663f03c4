"""A counting sort that groups a list of edges by destination, and then by source.

Counting each node's edges tells where its run begins. Every edge then takes a free slot in its run.
Which one is a race, so a last kernel puts each run in order: the same edges always give the same
graph, and with it the same order of additions.
"""

from typing import NamedTuple

import triton
import triton.language as tl

from gatlab.backends.triton._tiling import TASK_MULTIPLE
from gatlab.backends.triton.kernels.planning import store_tasks

BLOCK = tl.constexpr(TASK_MULTIPLE)
ORDERED_AT_ONCE = tl.constexpr(64)
_SIZES = ["num_given", "num_loops", "num_src", "num_dst", "num_edges"]
_jit = triton.jit(do_not_specialize=_SIZES, do_not_specialize_on_alignment=["edge_index"])

# `counts` is a single array, so that one launch zeroes it and one takes its running sums:
#     0 | edges into each destination | edges from each source | 1 for each edge that stays | facts
# The facts: whether an id is out of range, the two largest degrees, the number of edges, and how
# many thousand comparisons it will take to order the runs.
NUM_FACTS = 5


class EdgeList(NamedTuple):
    """The edges that stay, by their new ids."""

    sources: tl.tensor
    destinations: tl.tensor
    old_ids: tl.tensor


class Grouped(NamedTuple):
    """The edges in runs, one for each node on one side."""

    offsets: tl.tensor
    unordered: tl.tensor  # what each run is to be ordered by
    neighbours: tl.tensor  # the node at the other end
    edge_ids: tl.tensor
    tasks: tl.tensor  # one per node, which is the whole plan of a small graph without hubs


@triton.jit
def items(count: tl.constexpr = BLOCK) -> tl.tensor:
    return tl.program_id(0) * count + tl.arange(0, count)


@triton.jit
def read_edges(
    edge_index: tl.tensor, num_given: tl.tensor, num_loops: tl.tensor
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """The two ends, and whether the edge stays. New self-loops follow, and replace given ones."""
    edge = items()
    given, loop = edge < num_given, edge - num_given
    src = tl.where(given, tl.load(edge_index + edge, mask=given, other=0), loop)
    dst = tl.where(given, tl.load(edge_index + num_given + edge, mask=given, other=0), loop)
    # Broadcast first: afterwards, Triton's interpreter would turn True into the integer 1.
    no_new_loops = tl.full((BLOCK,), num_loops, tl.int32) == 0
    return src, dst, tl.where(given, no_new_loops | (src != dst), loop < num_loops)


@triton.jit
def add(address: tl.tensor, amount: tl.tensor, valid: tl.tensor) -> tl.tensor:
    """Returns what was there before, which no other edge is told."""
    return tl.where(valid, tl.atomic_add(address, amount, mask=valid, sem="relaxed"), 0)


@_jit
def count_edges(
    edge_index: tl.tensor,
    num_given: tl.int32,
    num_loops: tl.int32,
    num_src: tl.int32,
    num_dst: tl.int32,
    counts: tl.tensor,
) -> None:
    src, dst, stays = read_edges(edge_index, num_given, num_loops)
    in_range = (src >= 0) & (src < num_src) & (dst >= 0) & (dst < num_dst)
    wrong, stays = (items() < num_given) & ~in_range, stays & in_range
    in_degree = 1 + add(counts + 1 + dst, 1, stays)
    out_degree = 1 + add(counts + 1 + num_dst + src, 1, stays)
    flags = counts + 1 + num_dst + num_src
    tl.store(flags + items(), 1, mask=stays)

    facts = flags + num_given + num_loops
    tl.atomic_max(facts, tl.max(wrong.to(tl.int32)), sem="relaxed")
    tl.atomic_max(facts + 1, tl.max(in_degree), sem="relaxed")
    tl.atomic_max(facts + 2, tl.max(out_degree), sem="relaxed")
    tl.atomic_add(facts + 3, tl.sum(stays.to(tl.int32)), sem="relaxed")
    # A node's edges are told the numbers from 1 to its degree, whose sum is half its square.
    tl.atomic_add(facts + 4, tl.sum(in_degree + out_degree) // 500, sem="relaxed")


@triton.jit
def store_runs(runs: Grouped, sums: tl.tensor, before: tl.tensor, num_nodes: tl.tensor) -> None:
    node = items()
    begin = tl.load(sums + node, mask=node <= num_nodes, other=before) - before
    end = tl.load(sums + node + 1, mask=node < num_nodes, other=before) - before
    tl.store(runs.offsets + node, begin, mask=node <= num_nodes)
    real, padded = node < num_nodes, node < tl.cdiv(num_nodes, BLOCK) * BLOCK
    length = tl.where(real, end - begin, 0)
    store_tasks(runs.tasks, node, padded, tl.where(real, node, -1), begin, length)


@_jit
def place_edges(
    edge_index: tl.tensor,
    num_given: tl.int32,
    num_loops: tl.int32,
    num_src: tl.int32,
    num_dst: tl.int32,
    num_edges: tl.int32,
    counts: tl.tensor,
    sums: tl.tensor,
    edges: EdgeList,
    by_dst: Grouped,
    by_src: Grouped,
) -> None:
    """Each part of ``counts`` adds ``num_edges`` to the running ``sums`` of the parts after it."""
    store_runs(by_dst, sums, 0, num_dst)
    store_runs(by_src, sums + num_dst, num_edges, num_src)

    src, dst, stays = read_edges(edge_index, num_given, num_loops)
    edge_id = tl.load(sums + num_dst + num_src + items(), mask=stays, other=0) - 2 * num_edges
    tl.store(edges.sources + edge_id, src, mask=stays)
    tl.store(edges.destinations + edge_id, dst, mask=stays)
    tl.store(edges.old_ids + edge_id, items(), mask=stays)
    slot = tl.load(sums + dst, mask=stays, other=0) + add(counts + 1 + dst, -1, stays) - 1
    tl.store(by_dst.unordered + slot, edge_id, mask=stays)


@triton.jit
def place_in_order(runs: Grouped, node: tl.tensor, key: tl.tensor, valid: tl.tensor) -> tl.tensor:
    """Where a key belongs: after the smaller ones of its run. That is quadratic in a degree.

    A program's keys lie side by side, and so do their runs. It reads those once for all its keys.
    """
    begin, end = tl.load(runs.offsets + node), tl.load(runs.offsets + node + 1)
    first, last = tl.min(tl.where(valid, begin, 2**31 - 1)), tl.max(tl.where(valid, end, 0))
    smaller = tl.full((ORDERED_AT_ONCE, ORDERED_AT_ONCE), 0, tl.int32)
    while first < last:
        slot = first + tl.arange(0, ORDERED_AT_ONCE)[None, :]
        other = tl.load(runs.unordered + slot, mask=slot < last, other=0)
        in_run = (slot >= begin[:, None]) & (slot < end[:, None])
        smaller += (in_run & (other < key[:, None])).to(tl.int32)
        first += ORDERED_AT_ONCE
    return begin + tl.sum(smaller, 1)


@_jit
def order_by_destination(
    num_dst: tl.int32,
    num_edges: tl.int32,
    counts: tl.tensor,
    edges: EdgeList,
    by_dst: Grouped,
    by_src: Grouped,
) -> None:
    """Orders each run by edge id. An edge then knows its CSC position, and joins its source."""
    valid = items(ORDERED_AT_ONCE) < num_edges
    edge_id = tl.load(by_dst.unordered + items(ORDERED_AT_ONCE), mask=valid, other=0)
    src, dst = tl.load(edges.sources + edge_id), tl.load(edges.destinations + edge_id)
    position = place_in_order(by_dst, dst, edge_id, valid)
    tl.store(by_dst.neighbours + position, src, mask=valid)
    tl.store(by_dst.edge_ids + position, edge_id, mask=valid)
    slot = tl.load(by_src.offsets + src) + add(counts + 1 + num_dst + src, -1, valid) - 1
    tl.store(by_src.unordered + slot, position, mask=valid)


@_jit
def order_by_source(
    num_edges: tl.int32, edges: EdgeList, by_dst: Grouped, by_src: Grouped, positions: tl.tensor
) -> None:
    """Orders each run by CSC position."""
    valid = items(ORDERED_AT_ONCE) < num_edges
    position = tl.load(by_src.unordered + items(ORDERED_AT_ONCE), mask=valid, other=0)
    src, edge_id = tl.load(by_dst.neighbours + position), tl.load(by_dst.edge_ids + position)
    place = place_in_order(by_src, src, position, valid)
    tl.store(positions + place, position, mask=valid)
    tl.store(by_src.neighbours + place, tl.load(edges.destinations + edge_id), mask=valid)
    tl.store(by_src.edge_ids + place, edge_id, mask=valid)
