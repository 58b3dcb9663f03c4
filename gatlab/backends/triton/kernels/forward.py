"""The forward pass: scores, softmax and weighted sum in one walk over the edges."""

from typing import NamedTuple

import triton
import triton.language as tl

from gatlab.backends.triton.kernels.activations import Slopes
from gatlab.backends.triton.kernels.dropout import Dropout, dropout_factor
from gatlab.backends.triton.kernels.scores import Scored
from gatlab.backends.triton.kernels.softmax import (
    LOWEST,
    LogTotal,
    attention_of,
    load_log_total,
    online_softmax,
    store_log_total,
)
from gatlab.backends.triton.kernels.tiles import (
    PIECES_AT_ONCE,
    Edges,
    Tile,
    edges_at,
    holds_pieces,
    ids_of,
    load_rows,
    longest,
    open_tile,
    output_columns,
    side_by_side,
    store_rows,
    zeros,
)
from gatlab.graph.internal import Walk
from gatlab.scores.internal import AttentionInputs


class Added(NamedTuple):
    """What a layer adds to the result. Here that takes no launch and no pass of its own."""

    bias: tl.tensor | None = None
    own: tl.tensor | None = None  # a row for each node


class PartialSum(NamedTuple):
    """The online softmax's state at the end of each piece of a hub: a row per piece."""

    sum_v: tl.tensor
    largest: tl.tensor
    total: tl.tensor


@triton.jit
def masked(scored: Scored, edges: Edges) -> Scored:
    """Beyond the end of a task the logit is minus infinity, which makes the attention 0."""
    return Scored(tl.where(edges.valid, scored.logit, float("-inf")), scored.slope, scored.kept)


@triton.jit
def read_sources(
    query_term: tl.tensor,
    x: AttentionInputs,
    w: tl.tuple,
    walk: Walk,
    tile: Tile,
    edges: Edges,
    C: tl.constexpr,
) -> tuple[Scored, tl.tensor]:
    """The score and the message of one incoming edge per task."""
    key = load_rows(x.key, edges.neighbour, edges.valid, tile.features)
    value = key
    if x.value is not None:  # decided when compiling, so GAT and GATv2 fetch one row only
        value = load_rows(x.value, edges.neighbour, edges.valid, tile.features)
    scored = C.score.evaluate(query_term, C.score.term_of_key(key, w), x, w, walk, tile, edges, C)
    return masked(scored, edges), C.score.message(value, scored, x)


@triton.jit
def finish(
    output: tl.tensor,
    added: Added,
    log_totals: tl.tensor,
    state: PartialSum,
    tile: Tile,
    C: tl.constexpr,
) -> None:
    total = tl.where(state.total == 0, 1.0, state.total)  # no edges, or all masked: it gets zeros
    result, real = state.sum_v * (1 / total), tile.node >= 0
    if added.bias is not None:
        result += load_rows(added.bias, 0, True, output_columns(tile, C))
    if added.own is not None:
        result += load_rows(added.own, tile.node, real, output_columns(tile, C))
    store_rows(output, tile.node, real, tile.features, result)
    columns = side_by_side(tile.heads, C.log_total_parts)
    store_log_total(log_totals, tile, columns, LogTotal(state.largest, tl.log(total)), C)


@triton.jit(do_not_specialize=["num_pieces"])
def forward(
    walk: Walk,
    x: AttentionInputs,
    slopes: Slopes,
    dropout: Dropout,
    num_pieces: tl.int64,
    output: tl.tensor,
    added: Added,
    log_totals: tl.tensor,
    pieces: PartialSum,
    C: tl.constexpr,
) -> None:
    tile = open_tile(walk.tasks, C)
    w = C.score.load_parameters(x, slopes, tile, C)
    query_term = C.score.term_of_query(
        load_rows(x.query, tile.node, tile.length > 0, tile.features), w
    )

    largest, total, sum_v = zeros(1, C) + LOWEST, zeros(1, C), zeros(C.tile_width, C)
    for step in range(0, longest(tile), C.unroll):
        for k in tl.static_range(tl.constexpr(C.unroll)):
            edges = edges_at(walk, tile, step + k)
            scored, message = read_sources(query_term, x, w, walk, tile, edges, C)
            largest, shrink, weight = online_softmax(largest, scored.logit)
            total = total * shrink + weight
            weight *= dropout_factor(dropout, x, walk, tile, edges)
            sum_v = sum_v * shrink + weight * message

    if holds_pieces(num_pieces, C):
        store_rows(pieces.sum_v, tile.task, tile.node >= 0, tile.features, sum_v)
        store_rows(pieces.largest, tile.task, tile.node >= 0, tile.heads, largest)
        store_rows(pieces.total, tile.task, tile.node >= 0, tile.heads, total)
    else:
        finish(output, added, log_totals, PartialSum(sum_v, largest, total), tile, C)


@triton.jit
def join_forward(
    hubs: tl.tensor,
    output: tl.tensor,
    added: Added,
    log_totals: tl.tensor,
    pieces: PartialSum,
    C: tl.constexpr,
) -> None:
    """A piece joins the sum as an edge does: both sides shrink to the larger of their maxima."""
    tile = open_tile(hubs, C)
    largest, total, sum_v = zeros(1, C) + LOWEST, zeros(1, C), zeros(C.tile_width, C)
    for step in range(0, longest(tile), PIECES_AT_ONCE):
        for k in tl.static_range(PIECES_AT_ONCE):
            piece, valid = tile.begin + step + k, step + k < tile.length
            its_largest = load_rows(pieces.largest, piece, valid, tile.heads)
            its_total = load_rows(pieces.total, piece, valid, tile.heads)
            its_sum = load_rows(pieces.sum_v, piece, valid, tile.features)
            largest, shrink, weight = online_softmax(largest, tl.where(valid, its_largest, LOWEST))
            total = total * shrink + weight * its_total
            sum_v = sum_v * shrink + weight * its_sum
    finish(output, added, log_totals, PartialSum(sum_v, largest, total), tile, C)


@triton.jit
def own_log_total(log_totals: tl.tensor, tile: Tile, C: tl.constexpr) -> LogTotal:
    """What ``finish`` has stored for the tile's nodes."""
    columns = side_by_side(tile.heads, C.log_total_parts)
    return load_log_total(log_totals, tile.node, tile.length > 0, columns, C)


@triton.jit
def write_attention(
    walk: Walk,
    x: AttentionInputs,
    slopes: Slopes,
    dropout: Dropout,
    log_totals: tl.tensor,
    attention: tl.tensor,
    C: tl.constexpr,
) -> None:
    """A second walk, for callers who ask for the attention. It writes a row per edge."""
    tile = open_tile(walk.tasks, C)
    w = C.score.load_parameters(x, slopes, tile, C)
    query_term = C.score.term_of_query(
        load_rows(x.query, tile.node, tile.length > 0, tile.features), w
    )
    log_total = own_log_total(log_totals, tile, C)
    for step in range(0, longest(tile), C.unroll):
        for k in tl.static_range(tl.constexpr(C.unroll)):
            edges = edges_at(walk, tile, step + k)
            scored, _ = read_sources(query_term, x, w, walk, tile, edges, C)
            a = attention_of(scored.logit, log_total)
            if C.attention_after_dropout:
                a *= dropout_factor(dropout, x, walk, tile, edges)
            store_rows(attention, ids_of(walk, edges), edges.valid, tile.heads, a)
