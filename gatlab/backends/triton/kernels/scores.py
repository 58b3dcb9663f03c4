"""All that differs between GAT and GATv2.

Both put the sum of three *terms* through an activation: ``z = source + destination + edge``.

=====  ====================================  ===============
       a term                                the logit
=====  ====================================  ===============
GAT    ``w_part . x``: a number per head     ``act(z)``
GATv2  ``x`` itself: a vector per head       ``w . act(z)``
=====  ====================================  ===============

Either way, the logit's derivative by one of the three ``x`` is its weights times ``act'(z)``.
"""

from typing import NamedTuple

import triton
import triton.language as tl

from gatlab.backends._interface import AttentionInputs
from gatlab.backends.triton._plan import Walk
from gatlab.backends.triton.kernels.tiles import (
    Columns,
    Edges,
    Tile,
    columns_of,
    dot,
    exp,
    ids_of,
    load_rows,
)


class Slopes(NamedTuple):
    """``linear``, ``relu``, ``scalar`` and ``leaky_relu`` are two half-lines that meet at 0."""

    above: tl.tensor
    below: tl.tensor


class Weights(NamedTuple):
    """For GATv2 all three are its one vector."""

    src: tl.tensor
    dst: tl.tensor
    edge: tl.tensor


class Score(NamedTuple):
    logit: tl.tensor  # minus infinity where there is no edge, which makes its attention 0
    activated: tl.tensor  # act(z)
    slope: tl.tensor  # act'(z)


@triton.jit
def expm1(z: tl.tensor) -> tl.tensor:
    """``exp(z) - 1``. Near 0 that would cancel, so Taylor's series takes over."""
    series = z * (1 + z * (1 / 2 + z * (1 / 6 + z * (1 / 24))))
    return tl.where(tl.abs(z) < 0.05, series, exp(z) - 1)


@triton.jit
def activate(z: tl.tensor, slopes: Slopes, C: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """The activation's value and its slope."""
    if C.activation == "sigmoid":
        value = 1 / (1 + exp(-z))
        slope = value * (1 - value)
    elif C.activation == "tanh":
        shrunk = expm1(-2 * tl.abs(z))
        value = tl.where(z > 0, -shrunk, shrunk) / (shrunk + 2)
        slope = 1 - value * value
    elif C.activation == "elu":
        value = tl.where(z > 0, z, expm1(z))
        slope = tl.where(z > 0, 1.0, exp(z))
    else:
        slope = tl.where(z > 0, slopes.above, slopes.below)
        value = slope * z
    return value, slope


@triton.jit
def edge_columns(tile: Tile, C: tl.constexpr) -> Columns:
    return columns_of(tile.heads, C.edge_width, C.tile_edge_width)


@triton.jit
def load_weights(x: AttentionInputs, tile: Tile, C: tl.constexpr) -> Weights:
    src = load_rows(x.weights, 0, True, tile.features)
    dst, edge = src, src
    if not C.v2:
        dst = load_rows(x.weights, 1, True, tile.features)
        if x.edge is not None:
            edge = load_rows(x.weights + 2 * C.heads * C.width, 0, True, edge_columns(tile, C))
    return Weights(src, dst, edge)


@triton.jit
def term(features: tl.tensor, weights: tl.tensor, C: tl.constexpr) -> tl.tensor:
    return features if C.v2 else dot(weights, features)


@triton.jit
def score_edges(
    z: tl.tensor,
    x: AttentionInputs,
    w: Weights,
    slopes: Slopes,
    walk: Walk,
    tile: Tile,
    edges: Edges,
    C: tl.constexpr,
) -> Score:
    """Takes the sum of the two nodes' terms."""
    if x.edge is not None:
        e = load_rows(x.edge, ids_of(walk, edges), edges.valid, edge_columns(tile, C))
        z += term(e, w.edge, C)
    activated, slope = activate(z, slopes, C)
    logit = dot(w.src, activated) if C.v2 else activated
    return Score(tl.where(edges.valid, logit, float("-inf")), activated, slope)


@triton.jit
def drop_out(
    values: tl.tensor, x: AttentionInputs, walk: Walk, tile: Tile, edges: Edges
) -> tl.tensor:
    """The mask comes with a row per edge."""
    if x.dropout_mask is not None:
        values *= load_rows(x.dropout_mask, ids_of(walk, edges), edges.valid, tile.heads)
    return values
