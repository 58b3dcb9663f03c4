"""What one program works on, and how it reads and writes.

A *task* is a run of one node's edges. A program takes a few tasks and walks along all of them in
step, one edge at a time. Its tensors are *tiles* with a line for each task and head, and a column
for each of the head's features; a tile with one number per head has a single column. The lines are
independent, and a few threads serve each.
"""

from typing import NamedTuple

import triton
import triton.language as tl

from gatlab.backends.triton._plan import Walk

# A hub waits for its pieces alone, so it asks for many at a time.
PIECES_AT_ONCE = tl.constexpr(8)


class Columns(NamedTuple):
    """The part of a matrix's rows that belongs to this program's heads."""

    offset: tl.tensor
    valid: tl.tensor  # a tile's sides are powers of two, so it may overhang
    row_length: tl.tensor


class Tile(NamedTuple):
    task: tl.tensor
    node: tl.tensor  # -1 for a task that only fills the tile up
    begin: tl.tensor
    length: tl.tensor
    heads: Columns  # of a matrix with one number per head
    features: Columns  # of the node features


class Edges(NamedTuple):
    valid: tl.tensor  # false beyond the end of a task
    neighbour: tl.tensor  # the node at the other end
    position: tl.tensor  # in the walk's arrays


@triton.jit
def heads_of(within_tile: tl.tensor, C: tl.constexpr) -> Columns:
    head = tl.program_id(1) * C.tile_heads + within_tile
    valid = (head < C.heads) | (C.heads % C.tile_heads == 0)  # the latter is known when compiling
    return Columns(head, valid, tl.cast(C.heads, tl.int64))


@triton.jit
def columns_of(heads: Columns, width: tl.constexpr, tile_width: tl.constexpr) -> Columns:
    """The columns of a matrix with ``width`` numbers per head."""
    feature = tl.arange(0, tile_width)[None, :]
    valid = heads.valid & (feature < width)
    return Columns(heads.offset * width + feature, valid, heads.row_length * width)


@triton.jit
def open_tile(tasks: tl.tensor, C: tl.constexpr) -> Tile:
    line = tl.arange(0, C.tile_tasks * C.tile_heads)[:, None]
    task = tl.program_id(0) * C.tile_tasks + line // C.tile_heads
    entry, heads = tasks + 3 * task.to(tl.int64), heads_of(line % C.tile_heads, C)
    features = columns_of(heads, C.width, C.tile_width)
    return Tile(task, tl.load(entry), tl.load(entry + 1), tl.load(entry + 2), heads, features)


if triton.knobs.runtime.interpret:

    def longest(tile: Tile) -> int:
        """Triton 3.6's interpreter cannot loop up to a tensor under NumPy 2.4."""
        return int(tile.length.handle.data.max())

else:

    @triton.jit
    def longest(tile: Tile) -> tl.tensor:
        return tl.max(tile.length)


@triton.jit
def edges_at(walk: Walk, tile: Tile, k: tl.tensor) -> Edges:
    """Each task's edge number ``k``."""
    position, valid = tile.begin + k, k < tile.length
    return Edges(valid, tl.load(walk.neighbours + position, mask=valid, other=0), position)


@triton.jit
def ids_of(walk: Walk, edges: Edges) -> tl.tensor:
    """The user's edge ids, which order edge features, dropout and attention."""
    return tl.load(walk.edge_ids + edges.position, mask=edges.valid, other=0)


@triton.jit
def load_rows(matrix: tl.tensor, row: tl.tensor, valid: tl.tensor, columns: Columns) -> tl.tensor:
    """As fp32, with zeros where there is nothing to load. ``row_length`` makes addresses 64-bit."""
    address = matrix + row * columns.row_length + columns.offset
    return tl.load(address, mask=valid & columns.valid, other=0.0).to(tl.float32)


@triton.jit
def store_rows(
    matrix: tl.tensor, row: tl.tensor, valid: tl.tensor, columns: Columns, values: tl.tensor
) -> None:
    address = matrix + row * columns.row_length + columns.offset
    tl.store(address, values, mask=valid & columns.valid)


@triton.jit
def by_edge(heads: Columns, num_edges: tl.tensor) -> Columns:
    """Lets an ``[H, num_edges]`` matrix be read as if it had a row per edge."""
    return Columns(heads.offset.to(tl.int64) * num_edges, heads.valid, tl.cast(1, tl.int64))


@triton.jit
def dot(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    """One dot product per head."""
    return tl.sum(a * b, 1, keep_dims=True)


@triton.jit
def exp(z: tl.tensor) -> tl.tensor:
    """In two instructions. ``tl.exp`` spends three more on results below 1e-38."""
    return tl.exp2(z * 1.4426950408889634)


@triton.jit
def zeros(width: tl.constexpr, C: tl.constexpr) -> tl.tensor:
    """An accumulator of so many numbers per task and head."""
    return tl.full((C.tile_tasks * C.tile_heads, width), 0.0, tl.float32)
