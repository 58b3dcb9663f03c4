"""Kernels that prepare a graph for the others; ``_plan.py`` says what they produce.

PyTorch could do the same in dozens of operations. With a new graph in every step, starting them
would take many times as long as the step.
"""

from typing import NamedTuple

import triton
import triton.language as tl

BLOCK = tl.constexpr(1024)


class Nodes(NamedTuple):
    """The nodes, in the order in which they become tasks."""

    offsets: tl.tensor
    order: tl.tensor


class Grouped(NamedTuple):
    """Edges, grouped by one of their ends."""

    offsets: tl.tensor
    neighbours: tl.tensor
    edge_ids: tl.tensor


@triton.jit
def block(index: tl.tensor) -> tl.tensor:
    return tl.cast(index, tl.int64) * BLOCK + tl.arange(0, BLOCK)


@triton.jit
def count_up_to(
    value: tl.tensor, rising: tl.tensor, length: tl.tensor, stride: tl.constexpr = 1
) -> tl.tensor:
    """A binary search for how many entries of ``rising`` are at most ``value``."""
    count, step = tl.full((BLOCK,), 0, tl.int64), tl.cast(1, tl.int64)
    while 2 * step <= length:
        step *= 2
    while step > 0:
        more = count + step
        entry = tl.load(rising + (more - 1) * stride, mask=more <= length, other=0)
        count = tl.where((more <= length) & (entry <= value), more, count)
        step //= 2
    return count


@triton.jit
def look_up(table: tl.tensor, used: tl.tensor, index: tl.tensor, valid: tl.tensor) -> tl.tensor:
    """The index itself unless the table is used. A flag, since None would compile a second time."""
    if used != 0:
        index = tl.load(table + index, mask=valid, other=0).to(tl.int64)
    return index


@triton.jit
def edges_of(offsets: tl.tensor, node: tl.tensor, valid: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """Where a node's edges begin, and how many there are."""
    begin = tl.load(offsets + node, mask=valid, other=0).to(tl.int64)
    return begin, tl.load(offsets + node + 1, mask=valid, other=0) - begin


@triton.jit
def store_tasks(
    tasks: tl.tensor,
    row: tl.tensor,
    valid: tl.tensor,
    node: tl.tensor,
    begin: tl.tensor,
    length: tl.tensor,
) -> None:
    tl.store(tasks + 3 * row, node, mask=valid)
    tl.store(tasks + 3 * row + 1, begin, mask=valid)
    tl.store(tasks + 3 * row + 2, length, mask=valid)


@triton.jit(do_not_specialize=["ordered", "num_candidates", "size", "num_rows"])
def list_hubs(
    nodes: Nodes,
    ordered: tl.int64,
    num_candidates: tl.int64,
    size: tl.int64,
    hubs: tl.tensor,
    num_rows: tl.int64,
) -> None:
    """One program numbers all pieces, so that a graph always gets the same plan."""
    turn, found, num_pieces = tl.cast(0, tl.int64), tl.cast(0, tl.int64), tl.cast(0, tl.int64)
    while turn * BLOCK < num_candidates:
        valid = block(turn) < num_candidates
        node = look_up(nodes.order, ordered, block(turn), valid)
        _, degree = edges_of(nodes.offsets, node, valid)
        is_hub = (degree > size).to(tl.int64)
        count = is_hub * tl.cdiv(degree, size)
        row, first = found + tl.cumsum(is_hub) - 1, num_pieces + tl.cumsum(count) - count
        store_tasks(hubs, row, degree > size, node, first, count)
        found += tl.sum(is_hub)
        num_pieces += tl.sum(count)
        turn += 1
    while found < num_rows:  # the rest are empty, and keep the first pieces rising
        rest = found + block(0)
        store_tasks(hubs, rest, rest < num_rows, -1, num_pieces, 0)
        found += BLOCK


@triton.jit(
    do_not_specialize=["ordered", "num_nodes", "size", "num_hubs", "num_pieces", "num_rows"]
)
def list_tasks(
    nodes: Nodes,
    ordered: tl.int64,
    num_nodes: tl.int64,
    size: tl.int64,
    hubs: tl.tensor,
    num_hubs: tl.int64,
    num_pieces: tl.int64,
    tasks: tl.tensor,
    num_rows: tl.int64,
) -> None:
    """The pieces, and then the whole nodes. A hub's own task is an empty one."""
    row = block(tl.program_id(0))
    if tl.program_id(0).to(tl.int64) * BLOCK < num_pieces:
        entry = hubs + 3 * (count_up_to(row, hubs + 1, num_hubs, 3) - 1)
        hub, piece = tl.load(entry), row - tl.load(entry + 1)
        real = piece < tl.load(entry + 2)
        begin, degree = edges_of(nodes.offsets, hub, real)
        skipped = tl.where(real, piece * size, 0)
        length = tl.minimum(degree - skipped, size)
        store_tasks(tasks, row, row < num_pieces, tl.where(real, hub, -1), begin + skipped, length)

    valid = (row >= num_pieces) & (row < num_pieces + num_nodes)
    node = look_up(nodes.order, ordered, row - num_pieces, valid)
    first, count = edges_of(nodes.offsets, node, valid)
    whole = valid & (count <= size)
    rest = (row >= num_pieces) & (row < num_rows)
    store_tasks(tasks, row, rest, tl.where(whole, node, -1), first, tl.where(whole, count, 0))


@triton.jit(do_not_specialize=["has_ids", "num_src", "num_dst", "num_edges"])
def group_by_source(
    offsets: tl.tensor,
    edge_ids: tl.tensor,
    has_ids: tl.int64,
    sources: tl.tensor,
    positions: tl.tensor,
    num_src: tl.int64,
    num_dst: tl.int64,
    num_edges: tl.int64,
    result: Grouped,
) -> None:
    """Takes the sorted sources, and the CSC position that each came from."""
    k, first = block(tl.program_id(0)), tl.program_id(0).to(tl.int64) * BLOCK
    if first <= num_src:
        tl.store(result.offsets + k, count_up_to(k - 1, sources, num_edges), mask=k <= num_src)
    if first < num_edges:
        valid = k < num_edges
        position = tl.load(positions + k, mask=valid, other=0)
        tl.store(result.edge_ids + k, look_up(edge_ids, has_ids, position, valid), mask=valid)
        tl.store(result.neighbours + k, count_up_to(position, offsets + 1, num_dst), mask=valid)
