"""What a kernel is compiled for: the call's shape and options, and the size of a tile."""

import dataclasses
import functools
from dataclasses import dataclass

from gatlab.backends.triton._plan import TASK_MULTIPLE

# A head must fit into one tile.
WIDEST_HEAD = 2**15


@dataclass(frozen=True)
class Constants:
    """The ``C`` of the kernels. None depends on the graph, so a new one compiles nothing."""

    v2: bool
    activation: str  # "kinked" for all that are two half-lines
    concat_heads: bool
    heads: int
    width: int
    edge_width: int
    unroll: int
    tile_tasks: int
    tile_heads: int
    tile_width: int
    tile_edge_width: int
    term_width: int  # of a tile of `z`
    warps: int
    stages: int
    maxnreg: int | None

    def grid(self, num_tasks: int) -> tuple[int, int]:
        return num_tasks // self.tile_tasks, -(-self.heads // self.tile_heads)


TUNE: dict = {}


def _round_up(size: int) -> int:
    return 1 << max(size - 1, 0).bit_length()


@functools.cache
def constants(
    kernel: str,
    v2: bool,
    activation: str,
    concat_heads: bool,
    heads: int,
    width: int,
    edge_width: int,
    item_bytes: int,
    interpreted: bool,
) -> Constants:
    tile_width, tile_edge_width = _round_up(width), _round_up(edge_width)
    widest = max(tile_width, tile_edge_width)
    row_bytes, edges, stages, warps, maxnreg = TUNE.get(kernel, (256, 4, 1, 1, None))
    tile_heads = min(_round_up(heads), max(row_bytes // item_bytes // widest, 1))
    vector = min(16 // item_bytes, width & -width)
    row = tile_heads * widest
    if row > 256:
        edges, stages, warps = 1, 1, min(row // 256, 16)
    tasks = min(max(32 * warps * vector // row, 1), TASK_MULTIPLE // 4)
    if interpreted:  # it takes as long for a large tile as for a small one
        tasks, edges = max(tasks, min(TASK_MULTIPLE, _round_up(2**15 // row))), 2
    return Constants(
        v2, activation, concat_heads, heads, width, edge_width, edges, tasks, tile_heads,
        tile_width, tile_edge_width, tile_width if v2 else 1, warps, stages, maxnreg,
    )  # fmt: skip


@functools.cache
def for_hubs(walking: Constants) -> Constants:
    return dataclasses.replace(
        walking, unroll=8 if walking.tile_width <= 256 else 1, stages=1, maxnreg=None
    )
