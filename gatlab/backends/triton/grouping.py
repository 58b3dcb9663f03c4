"""A counting sort that groups a list of edges by destination, and then by source.

Counting each node's edges tells where its run begins. Every edge then takes a free slot in its run.
Which one is a race, so a last kernel puts each run in order: the same edges always give the same
graph, and with it the same order of additions.

That takes six launches, where PyTorch's sorts and checks take dozens. With a new graph in every
step, those would take as long as a small model's layers. The last launch also makes the two plans.
"""

import functools
from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from gatlab._torch_private import assert_on_device
from gatlab.backends.triton import plan
from gatlab.backends.triton.launch import Kernels
from gatlab.backends.triton.plan import list_tasks
from gatlab.graph.convert import OUT_OF_RANGE
from gatlab.graph.topology import BySource, Topology

# Beyond these, a sort is as fast. Ordering a node's edges compares each with all the others.
_MAX_ITEMS, _MAX_DEGREE, _MAX_COMPARISONS = 2**23, 2**16, 2**32
BLOCK, ORDERED_AT_ONCE = tl.constexpr(128), tl.constexpr(64)
_SIZES = ["num_given", "num_loops", "num_src", "num_dst", "length", "size"]
_SIZES += ["dst_rows", "dst_chunks", "src_rows", "src_chunks"]
_jit = triton.jit(do_not_specialize=_SIZES, do_not_specialize_on_alignment=["edge_index"])

# `counts` is a single array, so that one launch zeroes it and one takes its running sums:
#     0 | edges into each destination | edges from each source | 1 for each edge that stays | facts
# The facts: whether an id is out of range, the two largest degrees, the number of edges, and how
# many thousand comparisons it will take to order the runs.
NUM_FACTS = 5


def by_counting(
    edges: Tensor, num_src: int, num_dst: int, loops: bool, eager: bool
) -> Topology | None:
    """As ``convert.by_sorting``. None where that is faster, or must name a wrong id.

    Its last kernels may still be running, so the graph is only for the current stream.
    """
    num_given, num_loops = edges.shape[1], min(num_src, num_dst) if loops else 0
    length = num_given + num_loops  # of the arrays: with padding, until the real number is known
    num_items = max(length, num_src + 1, num_dst + 1)
    # A recorded program must allow for the worst: a later replay may bring a single great hub.
    may_be_slow = not eager and 2 * length * length > _MAX_COMPARISONS
    if min(num_given, num_src, num_dst) == 0 or num_items > _MAX_ITEMS or may_be_slow:
        return None
    given = edges.contiguous(), num_given, num_loops, num_src, num_dst
    placing, ordering = _kernels(edges.get_device(), edges.dtype)

    counts = edges.new_zeros(1 + num_dst + num_src + length + NUM_FACTS, dtype=torch.int32)
    placing.start(count_edges, length, *given, counts)
    max_in = max_out = None
    if eager:
        wrong, max_in, max_out, length, thousands = counts[-NUM_FACTS:].tolist()
        if wrong or max(max_in, max_out) > _MAX_DEGREE or 1000 * thousands > _MAX_COMPARISONS:
            return None
    else:
        assert_on_device(counts[-NUM_FACTS] == 0, OUT_OF_RANGE)

    new, sums = counts.new_empty, counts.cumsum(0, dtype=torch.int32)
    listed = EdgeList(new(length), new(length), new(length))
    by_dst, by_src = (
        Grouped(new(nodes + 1), new(length), new(length), new(length))
        for nodes in (num_dst, num_src)
    )
    placing.start(place_edges, num_items, *given, length, counts, sums, listed, by_dst, by_src)
    ordering.start(order_by_destination, length, num_dst, counts, listed, by_dst, by_src)
    # A large graph's plans sort its nodes, so they are made later. Here they then get no rows.
    is_small = num_items < plan.SORTED_FROM
    incoming, outgoing = (
        plan.empty_plan(runs.offsets if is_small else new(1), length * is_small, degree)
        for runs, degree in ((by_dst, max_in), (by_src, max_out))
    )
    ordering.start(
        order_by_source, max(length, incoming.num_tasks, outgoing.num_tasks),
        num_src, num_dst, listed, by_dst, by_src, plan.chunk_size(length), *incoming, *outgoing,
    )  # fmt: skip

    by_source = BySource(by_src.offsets, by_src.places, by_src.neighbours)
    padded = loops and not eager
    old_ids = listed.old_ids if padded or length < num_given + num_loops else None
    arrays = by_dst.offsets, by_dst.neighbours, by_dst.places
    topology = Topology(*arrays, num_src, padded, by_source, old_ids)
    topology.built["ids by source"] = by_dst.unordered
    if is_small:
        plans = (
            plan.with_edges(incoming, topology, None),
            plan.with_edges(outgoing, topology, by_source),
        )
        topology.built.update(zip(plan.PLAN_NAMES, plans, strict=True))
    return topology.freeze(max_in, max_out) if eager else topology


@functools.cache
def _kernels(gpu: int, index_dtype: torch.dtype) -> tuple[Kernels, Kernels]:
    return Kernels(gpu, BLOCK.value), Kernels(gpu, ORDERED_AT_ONCE.value)


class EdgeList(NamedTuple):
    """The edges that stay, by their new ids."""

    sources: tl.tensor
    destinations: tl.tensor
    old_ids: tl.tensor


class Grouped(NamedTuple):
    """The edges in runs, one for each node on one side."""

    offsets: tl.tensor
    unordered: tl.tensor  # what each run is to be ordered by. See `order_by_source` for a later use
    neighbours: tl.tensor  # the node at the other end
    places: tl.tensor  # by destination, each edge's id. By source, its CSC position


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
def store_offsets(runs: Grouped, sums: tl.tensor, before: tl.tensor, num_nodes: tl.tensor) -> None:
    valid = items() <= num_nodes
    tl.store(runs.offsets + items(), tl.load(sums + items(), valid, 0) - before, mask=valid)


@_jit
def place_edges(
    edge_index: tl.tensor,
    num_given: tl.int32,
    num_loops: tl.int32,
    num_src: tl.int32,
    num_dst: tl.int32,
    length: tl.int32,
    counts: tl.tensor,
    sums: tl.tensor,
    edges: EdgeList,
    by_dst: Grouped,
    by_src: Grouped,
) -> None:
    """Each part of ``counts`` adds ``num_edges`` to the running ``sums`` of the parts after it."""
    num_edges = tl.load(sums + num_dst)
    store_offsets(by_dst, sums, 0, num_dst)
    store_offsets(by_src, sums + num_dst, num_edges, num_src)

    src, dst, _ = read_edges(edge_index, num_given, num_loops)
    exists, place = items() < num_given + num_loops, num_dst + num_src + items()
    stays = tl.load(counts + 1 + place, mask=exists, other=0) != 0
    edge_id = tl.load(sums + place, mask=exists, other=0) - 2 * num_edges
    tl.store(edges.sources + edge_id, src, mask=stays)
    tl.store(edges.destinations + edge_id, dst, mask=stays)
    tl.store(edges.old_ids + edge_id, items(), mask=stays)
    slot = tl.load(sums + dst, mask=stays, other=0) + add(counts + 1 + dst, -1, stays) - 1
    tl.store(by_dst.unordered + slot, edge_id, mask=stays)

    # If the arrays have room for padding, the old self-loops follow the edges that stay.
    last = num_edges + items() - edge_id
    is_padding = exists & ~stays & (last < length)
    tl.store(edges.old_ids + last, num_given, mask=is_padding)
    tl.store(by_dst.neighbours + last, src, mask=is_padding)
    tl.store(by_src.neighbours + last, dst, mask=is_padding)
    tl.store(by_dst.places + last, last, mask=is_padding)
    tl.store(by_dst.unordered + last, last, mask=is_padding)
    tl.store(by_src.places + last, last, mask=is_padding)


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
    num_dst: tl.int32, counts: tl.tensor, edges: EdgeList, by_dst: Grouped, by_src: Grouped
) -> None:
    """Orders each run by edge id. An edge then knows its CSC position, and goes to its source."""
    valid = items(ORDERED_AT_ONCE) < tl.load(by_dst.offsets + num_dst)
    edge_id = tl.load(by_dst.unordered + items(ORDERED_AT_ONCE), mask=valid, other=0)
    src, dst = tl.load(edges.sources + edge_id), tl.load(edges.destinations + edge_id)
    position = place_in_order(by_dst, dst, edge_id, valid)
    tl.store(by_dst.neighbours + position, src, mask=valid)
    tl.store(by_dst.places + position, edge_id, mask=valid)
    slot = tl.load(by_src.offsets + src) + add(counts + 1 + num_dst + src, -1, valid) - 1
    tl.store(by_src.unordered + slot, position, mask=valid)


@_jit
def order_by_source(
    num_src: tl.int32,
    num_dst: tl.int32,
    edges: EdgeList,
    by_dst: Grouped,
    by_src: Grouped,
    size: tl.int64,
    dst_tasks: tl.tensor,
    dst_rows: tl.int64,
    dst_chunks: tl.int64,
    dst_hubs: tl.tensor,
    src_tasks: tl.tensor,
    src_rows: tl.int64,
    src_chunks: tl.int64,
    src_hubs: tl.tensor,
) -> None:
    """Orders each run by CSC position. ``by_dst.unordered`` is free now, and gets the edge ids."""
    first_row, unused = tl.program_id(0).to(tl.int64) * plan.BLOCK, by_dst.offsets
    if first_row < dst_rows:
        list_tasks(
            by_dst.offsets, unused, 0, num_dst, size, dst_tasks, dst_rows, dst_chunks, dst_hubs
        )
    if first_row < src_rows:
        list_tasks(
            by_src.offsets, unused, 0, num_src, size, src_tasks, src_rows, src_chunks, src_hubs
        )

    valid = items(ORDERED_AT_ONCE) < tl.load(by_src.offsets + num_src)
    position = tl.load(by_src.unordered + items(ORDERED_AT_ONCE), mask=valid, other=0)
    src, edge_id = tl.load(by_dst.neighbours + position), tl.load(by_dst.places + position)
    place = place_in_order(by_src, src, position, valid)
    tl.store(by_src.places + place, position, mask=valid)
    tl.store(by_src.neighbours + place, tl.load(edges.destinations + edge_id), mask=valid)
    tl.store(by_dst.unordered + place, edge_id, mask=valid)
