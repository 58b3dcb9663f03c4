"""What a kernel is compiled for: the call's score, shape and options, and the size of a tile."""

import functools
import hashlib
import importlib
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

from gatlab.scores.internal import AttentionInputs, AttentionOptions

# Task lists are padded to a multiple of this, so that no tile mixes pieces with whole nodes.
TASK_MULTIPLE = 128
# A head must fit into one tile.
WIDEST_HEAD = 2**15
_TWO_SLOPES = ("linear", "scalar", "leaky_relu")

# From a sweep on an H100. A warp loads 512 bytes at once, 16 per thread: part of one node's row, or
# several short rows. It loads four such rows before it uses the first, which takes more registers
# than the compiler would choose by itself.
_WARP_BYTES, _ROWS_IN_FLIGHT, _REGISTERS = 512, 4, 128
_CACHE_LINE = 128
_INTERPRETED_THREAD_FEATURES = 1


@dataclass(frozen=True)
class Constants:
    """The ``C`` of the kernels. None depends on the graph, so a new one compiles nothing."""

    score: ModuleType = field(repr=False)  # a file in `kernels/scores`
    # Triton's disk cache goes by this class's text, and cannot see the code behind `score`.
    score_version: str
    activation: str  # "two_slopes" for all that are two straight lines
    scale: float  # of the dot product
    concat_heads: bool
    attention_after_dropout: bool
    heads: int
    width: int  # of a head
    edge_width: int
    term_width: int
    num_weights: int
    log_total_parts: int
    summary_size: int
    # A tile's sides are powers of two.
    tile_tasks: int
    tile_heads: int
    tile_width: int
    tile_edge_width: int
    tile_term_width: int
    thread_features: int  # that a thread holds of one row
    unroll: int  # edges per iteration of a loop
    warps: int
    registers: int | None


def log_total_parts(x: AttentionInputs) -> int:
    """See ``LogTotal``: two where an input may mask edges with a number like -1e9."""
    return 1 if x.score_bias is None and x.edge is None else 2


def constants(options: AttentionOptions, x: AttentionInputs) -> Constants:
    score = importlib.import_module(f"{__package__}.kernels.scores.{options.score.name}")
    heads, node_dim = options.num_heads, x.key.shape[1]
    edge_dim = 0 if x.edge is None else x.edge.shape[1]
    width, edge_width = node_dim // heads, edge_dim // heads
    term_width = 1 if score.TERM_IS_A_NUMBER else width

    tile_width, tile_edge_width = _round_up(width), _round_up(edge_width)
    widest = max(tile_width, tile_edge_width)
    thread_features = min(_WARP_BYTES // 32 // x.key.itemsize, tile_width)
    warp_features = 32 * thread_features
    tile_heads = min(_round_up(heads), max(warp_features // widest, 1))
    rows_per_edge = 1 if x.value is None else 2
    # The tiles of heads run one after the other. With half the heads, two rows per edge take as
    # much of the cache as one does.
    if rows_per_edge == 2 and tile_heads > 1 and tile_heads * widest * x.key.itemsize > _CACHE_LINE:
        tile_heads //= 2
    tile_tasks = max(warp_features // (tile_heads * widest), 1)
    warps = min(max(widest // warp_features, 1), 16)
    several_loads = widest > warps * warp_features  # per thread and row
    if x.key.is_cpu:  # the interpreter takes as long for a large tile or load as for a small one
        thread_features = _INTERPRETED_THREAD_FEATURES
        tile_tasks = min(_round_up(2**15 // (tile_heads * widest)), TASK_MULTIPLE)
    return Constants(
        score=score,
        score_version=f"{options.score.name}_{_hash_of_kernels()}",
        activation="two_slopes" if options.activation in _TWO_SLOPES else options.activation,
        scale=width**-0.5 if options.norm_by_dim else 1.0,
        concat_heads=options.concat_heads or heads == 1,
        attention_after_dropout=options.score.attention_after_dropout,
        heads=heads,
        width=width,
        edge_width=edge_width,
        term_width=term_width,
        num_weights=sum(options.score.weight_parts(node_dim, edge_dim).values()),
        log_total_parts=log_total_parts(x),
        summary_size=log_total_parts(x) + 1 + score.TERM_IS_A_NUMBER,
        tile_tasks=tile_tasks,
        tile_heads=tile_heads,
        tile_width=tile_width,
        tile_edge_width=tile_edge_width,
        tile_term_width=_round_up(term_width),
        thread_features=thread_features,
        unroll=1 if several_loads or edge_dim else _ROWS_IN_FLIGHT // rows_per_edge,
        warps=warps,
        registers=None if several_loads else _REGISTERS,
    )


@functools.cache
def _hash_of_kernels() -> str:
    files = sorted(Path(__file__).with_name("kernels").rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


def _round_up(size: int) -> int:
    """To a power of two."""
    return 1 << max(size - 1, 0).bit_length()
