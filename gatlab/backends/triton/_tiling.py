"""What a kernel is compiled for: the call's shape and options, and the size of a tile."""

from dataclasses import dataclass

from gatlab.backends._interface import AttentionOptions

# Task lists are filled up to a multiple of this, so that every tile is whole and of one kind.
TASK_MULTIPLE = 128
# A head must fit into one tile.
WIDEST_HEAD = 2**15
_CURVED = ("sigmoid", "tanh", "elu")

# From a sweep on an H100. A warp loads 512 bytes at once, 16 per thread: part of one node's row, or
# several short rows. It does so for four edges before it uses the first, which takes more registers
# than the compiler would grant of its own accord.
_WARP_BYTES, _UNROLL, _REGISTERS = 512, 4, 128


@dataclass(frozen=True)
class Constants:
    """The ``C`` of the kernels. None depends on the graph, so a new one compiles nothing."""

    v2: bool
    activation: str  # "kinked" for all that are two half-lines
    concat_heads: bool
    heads: int
    width: int  # of a head
    edge_width: int
    num_weights: int
    tile_tasks: int
    tile_heads: int
    tile_width: int
    tile_edge_width: int
    term_width: int  # of a tile of `z`
    unroll: int  # edges per turn of a loop
    warps: int
    registers: int | None


def constants(
    options: AttentionOptions, node_dim: int, edge_dim: int, item_bytes: int, interpreted: bool
) -> Constants:
    heads, v2 = options.num_heads, options.v2
    width, edge_width = node_dim // heads, edge_dim // heads
    tile_width, tile_edge_width = _round_up(width), _round_up(edge_width)
    widest = max(tile_width, tile_edge_width)
    # A thread loads as many features at once as every head's start is a multiple of.
    warp_features = 32 * min(_WARP_BYTES // 32 // item_bytes, width & -width)
    tile_heads = min(_round_up(heads), max(warp_features // widest, 1))
    tile_tasks = max(warp_features // (tile_heads * widest), 1)
    warps = min(max(widest // warp_features, 1), 16)
    crowded = widest > warps * warp_features  # a thread has several loads per edge anyway
    unroll = 1 if crowded or edge_dim else _UNROLL
    if interpreted:  # it takes as long for a large tile as for a small one
        tile_tasks = min(_round_up(2**15 // (tile_heads * widest)), TASK_MULTIPLE)
    return Constants(
        v2=v2,
        activation=options.activation if options.activation in _CURVED else "kinked",
        concat_heads=options.concat_heads,
        heads=heads,
        width=width,
        edge_width=edge_width,
        num_weights=node_dim if v2 else 2 * node_dim + edge_dim,
        tile_tasks=tile_tasks,
        tile_heads=tile_heads,
        tile_width=tile_width,
        tile_edge_width=tile_edge_width,
        term_width=tile_width if v2 else 1,
        unroll=unroll,
        warps=warps,
        registers=None if crowded else _REGISTERS,
    )


def _round_up(size: int) -> int:
    """To a power of two."""
    return 1 << max(size - 1, 0).bit_length()
