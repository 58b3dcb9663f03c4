"""What one program works on, and how it reads and writes.

A *task* is a run of one node's edges. A program takes a few tasks and loops over all of them
together, one edge at a time. Its tensors are *tiles*, with a row for each task and head and a
column for each of the head's features; a tile with one number per head has a single column. The
rows are independent, and a few threads serve each.
"""

from typing import NamedTuple

import triton
import triton.language as tl

from gatlab.backends.triton.interpreting import interpreted_maximum

# Few programs merge hubs, so nothing else runs while they wait for memory. Loading several chunks
# before using the first makes those waits overlap.
CHUNKS_AT_ONCE = tl.constexpr(8)
NORMAL = tl.constexpr("")  # the cache's policy for evicting what is loaded or stored


class Adjacency(NamedTuple):
    """The edges that a kernel loops over, grouped by destination or by source."""

    tasks: tl.tensor  # see `plan.py`
    neighbours: tl.tensor  # the other end of each edge
    edge_ids: tl.tensor | None  # the user's id of each edge; None if the call has no use for them
    csc_positions: tl.tensor | None  # None if this is the CSC order


class Columns(NamedTuple):
    """The part of a matrix's rows that belongs to this program's heads."""

    offset: tl.tensor
    valid: tl.tensor  # a tile's sides are powers of two, so some columns are padding
    row_length: tl.tensor


class Halves(NamedTuple):
    """Columns that are loaded in two halves, which then take turns in the tile.

    A thread holds several features, and fetches them in one load if every head starts at a
    multiple of that many. For any other width, such as 47, Triton would spread the head over more
    threads instead, which all repeat its softmax. This way the same few threads load several times.
    """

    first: "Columns | Halves"
    second: "Columns | Halves"


class Tile(NamedTuple):
    task: tl.tensor
    node: tl.tensor  # -1 for a task that is only padding
    begin: tl.tensor
    length: tl.tensor
    heads: Columns  # of a matrix with one number per head
    features: Columns | Halves  # of the node features
    terms: Columns | Halves  # of a matrix of the score's terms


class Edges(NamedTuple):
    valid: tl.tensor  # false beyond the end of a task
    neighbour: tl.tensor  # the node at the other end
    position: tl.tensor  # in the arrays of the `Adjacency`


@triton.jit
def heads_of(within_tile: tl.tensor, C: tl.constexpr) -> Columns:
    head = tl.program_id(1) * C.tile_heads + within_tile
    valid = (head < C.heads) | (C.heads % C.tile_heads == 0)  # the latter is known when compiling
    return Columns(head, valid, tl.cast(C.heads, tl.int64))


@triton.jit
def columns_of(
    heads: Columns, width: tl.constexpr, tile_width: tl.constexpr, C: tl.constexpr
) -> Columns | Halves:
    """The columns of a matrix with ``width`` numbers per head."""
    per_thread: tl.constexpr = min(C.thread_features, tile_width)
    per_load: tl.constexpr = min(per_thread, width & -width)  # a power of two that divides it
    return cut(heads, width, 0, tile_width, per_thread // per_load)


@triton.jit
def cut(
    heads: Columns,
    width: tl.constexpr,
    begin: tl.constexpr,
    end: tl.constexpr,
    loads: tl.constexpr,
) -> Columns | Halves:
    """A head's features from ``begin`` to ``end``, halved until there is a part for each load."""
    if loads == 1:
        feature = tl.arange(begin, end)[None, :]
        valid = heads.valid & (feature < width)
        columns = Columns(heads.offset * width + feature, valid, heads.row_length * width)
    else:
        middle: tl.constexpr = (begin + end) // 2
        first = cut(heads, width, begin, middle, loads // 2)
        columns = Halves(first, cut(heads, width, middle, end, loads // 2))  # type: ignore[assignment]
    return columns


@triton.jit
def open_tile(tasks: tl.tensor, C: tl.constexpr) -> Tile:
    row = tl.arange(0, C.tile_tasks * C.tile_heads)[:, None]
    task = tl.program_id(0) * C.tile_tasks + row // C.tile_heads
    entry, heads = tasks + 3 * task.to(tl.int64), heads_of(row % C.tile_heads, C)
    node, begin, length = tl.load(entry), tl.load(entry + 1), tl.load(entry + 2)
    features = columns_of(heads, C.width, C.tile_width, C)
    terms = columns_of(heads, C.term_width, C.tile_term_width, C)
    return Tile(task, node, begin, length, heads, features, terms)


@triton.jit
def holds_chunks(num_chunks: tl.tensor, C: tl.constexpr) -> tl.tensor:
    """Whether this program's tasks are chunks of hubs, which come first in the list."""
    return tl.program_id(0) * C.tile_tasks < num_chunks


if triton.knobs.runtime.interpret:

    def longest(tile: Tile) -> int:
        return interpreted_maximum(tile.length)

else:

    @triton.jit
    def longest(tile: Tile) -> tl.tensor:
        return tl.max(tile.length)


@triton.jit
def edges_at(graph: Adjacency, tile: Tile, k: tl.tensor) -> Edges:
    """Each task's edge number ``k``."""
    position, valid = tile.begin + k, k < tile.length
    return Edges(valid, tl.load(graph.neighbours + position, mask=valid, other=0), position)


@triton.jit
def ids_of(graph: Adjacency, edges: Edges) -> tl.tensor:
    """The user's edge ids, which order edge features, dropout and attention."""
    return tl.load(graph.edge_ids + edges.position, mask=edges.valid, other=0)


@triton.jit
def csc_positions_of(graph: Adjacency, edges: Edges) -> tl.tensor:
    position = edges.position
    if graph.csc_positions is not None:
        position = tl.load(graph.csc_positions + position, mask=edges.valid, other=0)
    return position


@triton.jit
def edge_columns(tile: Tile, C: tl.constexpr) -> Columns | Halves:
    return columns_of(tile.heads, C.edge_width, C.tile_edge_width, C)


@triton.jit
def output_columns(tile: Tile, C: tl.constexpr) -> Columns | Halves:
    """Of a matrix like the output. If that is the mean of the heads, all of them read the same."""
    if C.concat_heads:
        columns = tile.features
    else:
        one_head = Columns(0 * tile.heads.offset, tile.heads.valid, tl.cast(1, tl.int64))
        columns = columns_of(one_head, C.width, C.tile_width, C)
    return columns


@triton.jit
def side_by_side(heads: Columns, count: tl.constexpr) -> Columns:
    """The first of ``count`` numbers per head. They lie together, so one fetch brings them all."""
    return Columns(heads.offset * count, heads.valid, heads.row_length * count)


@triton.jit
def load_rows(
    matrix: tl.tensor,
    row: tl.tensor,
    valid: tl.tensor,
    columns: tl.tuple,
    policy: tl.constexpr = NORMAL,
) -> tl.tensor:
    """As fp32, with zeros where there is nothing to load. ``row_length`` makes addresses 64-bit."""
    if len(columns) == 2:  # `Halves`
        first = load_rows(matrix, row, valid, columns.first, policy)
        values = tl.interleave(first, load_rows(matrix, row, valid, columns.second, policy))
    else:
        address = matrix + row * columns.row_length + columns.offset
        values = tl.load(address, valid & columns.valid, 0.0, eviction_policy=policy).to(tl.float32)
    return values


@triton.jit
def store_rows(
    matrix: tl.tensor,
    row: tl.tensor,
    valid: tl.tensor,
    columns: tl.tuple,
    values: tl.tensor,
    policy: tl.constexpr = NORMAL,
) -> None:
    if len(columns) == 2:
        first, second = values.reshape(values.shape[0], values.shape[1] // 2, 2).split()
        store_rows(matrix, row, valid, columns.first, first, policy)
        store_rows(matrix, row, valid, columns.second, second, policy)
    else:
        address = matrix + row * columns.row_length + columns.offset
        tl.store(address, values, mask=valid & columns.valid, eviction_policy=policy)


@triton.jit
def store_partial_sum(
    weight_sums: tl.tensor, values: tl.tensor, width: tl.constexpr, C: tl.constexpr
) -> None:
    """All nodes add to the weights' gradient. Each program leaves a row, to be summed in order."""
    total = tl.sum(tl.reshape(values, (C.tile_tasks, C.tile_heads, values.shape[1])), 0)
    heads = heads_of(tl.arange(0, C.tile_heads)[:, None], C)
    row = weight_sums + tl.program_id(0).to(tl.int64) * C.num_weights
    store_rows(row, 0, True, columns_of(heads, width, values.shape[1], C), total)


@triton.jit
def dot(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    """One dot product per head."""
    return tl.sum(a * b, 1, keep_dims=True)


@triton.jit
def exp(z: tl.tensor) -> tl.tensor:
    """``e**z`` in two instructions. ``tl.exp`` spends three more on results below 1e-38."""
    return tl.exp2(z * 1.4426950408889634)


@triton.jit
def zeros(width: tl.constexpr, C: tl.constexpr) -> tl.tensor:
    """An accumulator of so many numbers per task and head."""
    return tl.full((C.tile_tasks * C.tile_heads, width), 0.0, tl.float32)
