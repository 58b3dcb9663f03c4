"""Dropout of the attention, without a stored mask.

An edge's random number is computed from a seed and the edge's place alone. So every kernel finds
the same number again, whichever order it meets the edges in.
"""

from typing import NamedTuple

import triton
import triton.language as tl

from gatlab.backends.triton.tiles import Adjacency, Edges, Tile, csc_positions_of, ids_of, load_rows
from gatlab.scores.score import AttentionInputs


class Dropout(NamedTuple):
    seed: tl.tensor  # in the GPU's memory, so that a CUDA graph's replay finds a new one there
    threshold: float  # a draw below it drops the edge. For an int, Triton would compile anew
    scale: float  # the factor of the other edges


@triton.jit
def draw(seed: tl.tensor, index: tl.tensor) -> tl.tensor:
    """A 16-bit number. Multiplying carries each bit upwards, and shifting brings it down again.

    The last two factors are those of Chris Wellons's hash ``lowbias32``. The CPU kernels use the
    same hash.
    """
    bits = index.to(tl.uint32) * 0x9E3779B9 + seed.to(tl.uint32)
    bits = (bits ^ (bits >> 16) ^ (seed >> 32).to(tl.uint32)) * 0x7FEB352D
    return ((bits ^ (bits >> 15)) * 0x846CA68B) >> 16


@triton.jit
def dropout_factor(
    dropout: Dropout, x: AttentionInputs, graph: Adjacency, tile: Tile, edges: Edges
) -> tl.tensor:
    """What each edge's attention is multiplied by. A caller's mask comes with a row per edge."""
    factor = tl.full(tile.length.shape, 1.0, tl.float32)
    if dropout is not None:
        index = csc_positions_of(graph, edges) * tile.heads.row_length + tile.heads.offset
        dropped = draw(tl.load(dropout.seed), index) < tl.cast(dropout.threshold, tl.uint32)
        factor = tl.where(dropped, 0.0, dropout.scale)
    if x.dropout_mask is not None:
        factor *= load_rows(x.dropout_mask, ids_of(graph, edges), edges.valid, tile.heads)
    return factor
