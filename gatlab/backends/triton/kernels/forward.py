"""The forward pass: scores, softmax and weighted sum in one walk over the edges.

A softmax must subtract the largest logit, which is known only at the end. The *online* softmax
subtracts the largest so far, and shrinks what it has summed whenever a larger one turns up. All
that is left for backward is ``log_total``, the logarithm of the sum of ``exp(logit)`` per node and
head: with it, an edge's attention is ``exp(logit - log_total)``.
"""

from typing import NamedTuple

import triton
import triton.language as tl

from gatlab.backends._interface import AttentionInputs
from gatlab.backends.triton._plan import Walk
from gatlab.backends.triton.kernels.scores import Slopes, drop_out, load_weights, score_edges, term
from gatlab.backends.triton.kernels.tiles import (
    PIECES_AT_ONCE,
    Tile,
    by_edge,
    edges_at,
    exp,
    ids_of,
    load_rows,
    longest,
    open_tile,
    store_rows,
    zeros,
)

# Below every logit, yet finite: infinity minus infinity would be NaN.
LOWEST = tl.constexpr(-2e38)


class Results(NamedTuple):
    """Matrices with a row per node, or with a row per piece of a hub."""

    output: tl.tensor
    log_totals: tl.tensor


@triton.jit
def online_softmax(largest: tl.tensor, logit: tl.tensor) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """The new largest logit, the factor for the sums so far, and the new edges' weights."""
    # The maximum over a single column changes nothing, but without it Triton 3.6 keeps a copy of
    # `largest` per feature, and takes each exponential twice.
    new_largest = tl.max(tl.maximum(largest, logit), 1, keep_dims=True)
    return new_largest, exp(largest - new_largest), exp(logit - new_largest)


@triton.jit
def finish(
    to: Results, row: tl.tensor, tile: Tile, largest: tl.tensor, total: tl.tensor, sum_x: tl.tensor
) -> None:
    total = tl.where(total == 0, 1.0, total)  # a node without edges gets zeros
    store_rows(to.output, row, tile.node >= 0, tile.features, sum_x * (1 / total))
    store_rows(to.log_totals, row, tile.node >= 0, tile.heads, largest + tl.log(total))


@triton.jit(do_not_specialize=["num_pieces"])
def forward(
    walk: Walk,
    x: AttentionInputs,
    slopes: Slopes,
    num_pieces: tl.int64,
    results: Results,
    pieces: Results,
    C: tl.constexpr,
) -> None:
    tile = open_tile(walk.tasks, C)
    w = load_weights(x, tile, C)
    own_term = term(load_rows(x.dst, tile.node, tile.length > 0, tile.features), w.dst, C)

    largest, total, sum_x = zeros(1, C) + LOWEST, zeros(1, C), zeros(C.tile_width, C)
    for step in range(0, longest(tile), C.unroll):
        for k in tl.static_range(tl.constexpr(C.unroll)):
            edges = edges_at(walk, tile, step + k)
            x_j = load_rows(x.src, edges.neighbour, edges.valid, tile.features)
            score = score_edges(term(x_j, w.src, C) + own_term, x, w, slopes, walk, tile, edges, C)
            largest, shrink, weight = online_softmax(largest, score.logit)
            total = total * shrink + weight
            sum_x = sum_x * shrink + drop_out(weight, x, walk, tile, edges) * x_j

    if tl.program_id(0) * C.tile_tasks < num_pieces:
        finish(pieces, tile.task, tile, largest, total, sum_x)
    else:
        finish(results, tile.node, tile, largest, total, sum_x)


@triton.jit
def join_forward(hubs: tl.tensor, results: Results, pieces: Results, C: tl.constexpr) -> None:
    """A hub attends to its pieces: their outputs are the features, their log totals the logits."""
    tile = open_tile(hubs, C)
    largest, total, sum_x = zeros(1, C) + LOWEST, zeros(1, C), zeros(C.tile_width, C)
    for step in range(0, longest(tile), PIECES_AT_ONCE):
        for k in tl.static_range(PIECES_AT_ONCE):
            piece, valid = tile.begin + step + k, step + k < tile.length
            logit = load_rows(pieces.log_totals, piece, valid, tile.heads)
            output = load_rows(pieces.output, piece, valid, tile.features)
            largest, shrink, weight = online_softmax(largest, tl.where(valid, logit, float("-inf")))
            total = total * shrink + weight
            sum_x = sum_x * shrink + weight * output
    finish(results, tile.node, tile, largest, total, sum_x)


@triton.jit(do_not_specialize=["num_edges"])
def write_attention(
    walk: Walk,
    x: AttentionInputs,
    slopes: Slopes,
    num_edges: tl.int64,
    log_totals: tl.tensor,
    attention: tl.tensor,
    C: tl.constexpr,
) -> None:
    """A second walk, for callers who ask for the attention."""
    tile = open_tile(walk.tasks, C)
    w = load_weights(x, tile, C)
    own_term = term(load_rows(x.dst, tile.node, tile.length > 0, tile.features), w.dst, C)
    log_total = load_rows(log_totals, tile.node, tile.length > 0, tile.heads)
    for step in range(0, longest(tile), C.unroll):
        for k in tl.static_range(tl.constexpr(C.unroll)):
            edges = edges_at(walk, tile, step + k)
            x_j = load_rows(x.src, edges.neighbour, edges.valid, tile.features)
            score = score_edges(term(x_j, w.src, C) + own_term, x, w, slopes, walk, tile, edges, C)
            a = drop_out(exp(score.logit - log_total), x, walk, tile, edges)
            store_rows(
                attention, ids_of(walk, edges), edges.valid, by_edge(tile.heads, num_edges), a
            )
