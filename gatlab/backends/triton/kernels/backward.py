"""The backward pass: one walk by destination and one by source, with no atomics.

With ``a`` an edge's attention before dropout, ``m`` its dropout factor and ``g_i`` the gradient of
the destination's output::

    grad_message = a * m * g_i
    grad_a       = m * g_i . message + whatever reaches a through the returned attention
    delta_i      = sum of a * grad_a over the edges into i
    grad_logit   = a * (grad_a - delta_i)

The score takes ``grad_logit`` on to the query, the key, the edge and the weights. Both walks
compute ``a`` again, so it is never stored.

The first walk leaves the second a *summary* of each destination and head: its ``LogTotal``, its
``delta`` and, if that is a single number, its term.
"""

from typing import NamedTuple

import triton
import triton.language as tl

from gatlab.backends.triton.kernels.activations import Slopes
from gatlab.backends.triton.kernels.dropout import Dropout, dropout_factor
from gatlab.backends.triton.kernels.forward import masked, own_log_total, read_sources
from gatlab.backends.triton.kernels.softmax import (
    LogTotal,
    attention_of,
    load_log_total,
    store_log_total,
)
from gatlab.backends.triton.kernels.tiles import (
    PIECES_AT_ONCE,
    Edges,
    Tile,
    dot,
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


class Upstream(NamedTuple):
    """The gradients of the results."""

    output: tl.tensor
    attention: tl.tensor | None  # with a row per edge


class DestinationResults(NamedTuple):
    grad_query: tl.tensor
    summaries: tl.tensor
    weight_sums: tl.tensor | None  # a partial sum of the weights' gradient for each program


class DestinationSums(NamedTuple):
    """Sums over a node's edges; or the matrices that hold them for the pieces of hubs."""

    a: tl.tensor
    a_grad: tl.tensor  # of a * grad_a
    a_slope: tl.tensor  # of a * slope
    a_grad_slope: tl.tensor  # of a * grad_a * slope


class SourceSums(NamedTuple):
    """A row for each piece of a hub that sends."""

    grad_key: tl.tensor
    grad_value: tl.tensor | None = None


@triton.jit
def load_upstream(
    upstream: Upstream, node: tl.tensor, valid: tl.tensor, tile: Tile, C: tl.constexpr
) -> tl.tensor:
    g = load_rows(upstream.output, node, valid, output_columns(tile, C))
    if not C.concat_heads:  # the gradient of a mean reaches every head
        g *= 1 / C.heads
    return g


@triton.jit
def attention_gradient(
    through_sum: tl.tensor,
    m: tl.tensor,
    upstream: Upstream,
    walk: Walk,
    tile: Tile,
    edges: Edges,
    C: tl.constexpr,
) -> tl.tensor:
    """``grad_a``, given ``g_i . message``."""
    grad_a = m * through_sum
    if upstream.attention is not None:
        returned = load_rows(upstream.attention, ids_of(walk, edges), edges.valid, tile.heads)
        if C.attention_after_dropout:
            returned *= m
        grad_a += returned
    return grad_a


@triton.jit
def finish_destination(
    to: DestinationResults,
    sums: DestinationSums,
    query: tl.tensor,
    w: tl.tuple,
    log_total: LogTotal,
    tile: Tile,
    C: tl.constexpr,
) -> None:
    # `sums.a` is 1 but for rounding. Dividing by it keeps that rounding out of the difference.
    delta = sums.a_grad / tl.where(sums.a == 0, 1.0, sums.a)
    total = sums.a_grad_slope - delta * sums.a_slope
    real, summary = tile.node >= 0, side_by_side(tile.heads, C.summary_size)
    grad_query = C.score.query_gradient(total, query, w, to.weight_sums, C)
    store_rows(to.grad_query, tile.node, real, tile.features, grad_query)
    store_log_total(to.summaries, tile, summary, log_total, C)
    store_rows(to.summaries + C.log_total_parts, tile.node, real, summary, delta)
    if C.score.TERM_IS_A_NUMBER:
        query_term = C.score.term_of_query(query, w)
        store_rows(to.summaries + C.log_total_parts + 1, tile.node, real, summary, query_term)


@triton.jit(do_not_specialize=["num_pieces"])
def backward_by_destination(
    walk: Walk,
    x: AttentionInputs,
    slopes: Slopes,
    dropout: Dropout,
    num_pieces: tl.int64,
    upstream: Upstream,
    log_totals: tl.tensor,
    results: DestinationResults,
    pieces: DestinationSums,
    C: tl.constexpr,
) -> None:
    """``delta`` is known only after the last edge, so ``grad_logit * slope`` is summed in parts."""
    tile = open_tile(walk.tasks, C)
    w = C.score.load_parameters(x, slopes, tile, C)
    query = load_rows(x.query, tile.node, tile.length > 0, tile.features)
    g_i = load_upstream(upstream, tile.node, tile.length > 0, tile, C)
    log_total, query_term = own_log_total(log_totals, tile, C), C.score.term_of_query(query, w)

    sum_a, a_grad = zeros(1, C), zeros(1, C)
    a_slope, a_grad_slope = zeros(C.tile_term_width, C), zeros(C.tile_term_width, C)
    for step in range(0, longest(tile), C.unroll):
        for k in tl.static_range(tl.constexpr(C.unroll)):
            edges = edges_at(walk, tile, step + k)
            scored, message = read_sources(query_term, x, w, walk, tile, edges, C)
            a = attention_of(scored.logit, log_total)
            m = dropout_factor(dropout, x, walk, tile, edges)
            grad_a = attention_gradient(dot(g_i, message), m, upstream, walk, tile, edges, C)
            sum_a += a
            a_grad += a * grad_a
            a_slope += a * scored.slope
            a_grad_slope += a * grad_a * scored.slope

    if holds_pieces(num_pieces, C):
        real = tile.node >= 0
        store_rows(pieces.a, tile.task, real, tile.heads, sum_a)
        store_rows(pieces.a_grad, tile.task, real, tile.heads, a_grad)
        store_rows(pieces.a_slope, tile.task, real, tile.terms, a_slope)
        store_rows(pieces.a_grad_slope, tile.task, real, tile.terms, a_grad_slope)
    else:
        sums = DestinationSums(sum_a, a_grad, a_slope, a_grad_slope)
        finish_destination(results, sums, query, w, log_total, tile, C)


@triton.jit
def join_destinations(
    hubs: tl.tensor,
    x: AttentionInputs,
    slopes: Slopes,
    log_totals: tl.tensor,
    results: DestinationResults,
    pieces: DestinationSums,
    C: tl.constexpr,
) -> None:
    tile = open_tile(hubs, C)
    sum_a, a_grad = zeros(1, C), zeros(1, C)
    a_slope, a_grad_slope = zeros(C.tile_term_width, C), zeros(C.tile_term_width, C)
    for step in range(0, longest(tile), PIECES_AT_ONCE):
        for k in tl.static_range(PIECES_AT_ONCE):
            piece, valid = tile.begin + step + k, step + k < tile.length
            sum_a += load_rows(pieces.a, piece, valid, tile.heads)
            a_grad += load_rows(pieces.a_grad, piece, valid, tile.heads)
            a_slope += load_rows(pieces.a_slope, piece, valid, tile.terms)
            a_grad_slope += load_rows(pieces.a_grad_slope, piece, valid, tile.terms)
    sums = DestinationSums(sum_a, a_grad, a_slope, a_grad_slope)
    query = load_rows(x.query, tile.node, tile.length > 0, tile.features)
    w = C.score.load_parameters(x, slopes, tile, C)
    finish_destination(results, sums, query, w, own_log_total(log_totals, tile, C), tile, C)


@triton.jit
def finish_source(
    grad: AttentionInputs,
    grad_key: tl.tensor,
    grad_value: tl.tensor,
    grad_query: tl.tensor,
    num_dst: tl.tensor,
    tile: Tile,
) -> None:
    """``grad_query`` is None unless the queries are the first rows of the keys."""
    real = tile.node >= 0
    if grad_query is not None:
        grad_key += load_rows(grad_query, tile.node, real & (tile.node < num_dst), tile.features)
    store_rows(grad.key, tile.node, real, tile.features, grad_key)
    if grad.value is not None:
        store_rows(grad.value, tile.node, real, tile.features, grad_value)


@triton.jit(do_not_specialize=["num_pieces", "num_dst"])
def backward_by_source(
    walk: Walk,
    x: AttentionInputs,
    slopes: Slopes,
    dropout: Dropout,
    num_pieces: tl.int64,
    upstream: Upstream,
    summaries: tl.tensor,
    grad_query: tl.tensor,
    num_dst: tl.int64,
    grad: AttentionInputs,
    weight_sums: tl.tensor,
    pieces: SourceSums,
    C: tl.constexpr,
) -> None:
    """A source *gathers* its gradient, where a walk by destination would have to scatter it."""
    tile = open_tile(walk.tasks, C)
    w = C.score.load_parameters(x, slopes, tile, C)
    key = load_rows(x.key, tile.node, tile.length > 0, tile.features)
    value = key
    if x.value is not None:
        value = load_rows(x.value, tile.node, tile.length > 0, tile.features)
    key_term, summary = C.score.term_of_key(key, w), side_by_side(tile.heads, C.summary_size)

    grad_value, sums = zeros(C.tile_width, C), C.score.start_key_sums(C)
    for step in range(0, longest(tile), C.unroll):
        for k in tl.static_range(tl.constexpr(C.unroll)):
            edges = edges_at(walk, tile, step + k)
            i, valid = edges.neighbour, edges.valid
            g_i = load_upstream(upstream, i, valid, tile, C)
            log_total = load_log_total(summaries, i, valid, summary, C)
            delta = load_rows(summaries + C.log_total_parts, i, valid, summary)
            if C.score.TERM_IS_A_NUMBER:
                query_term = load_rows(summaries + C.log_total_parts + 1, i, valid, summary)
            else:
                query_term = C.score.term_of_query(load_rows(x.query, i, valid, tile.features), w)
            scored = masked(
                C.score.evaluate(query_term, key_term, x, w, walk, tile, edges, C), edges
            )

            a = attention_of(scored.logit, log_total)
            through_sum = dot(g_i, C.score.message(value, scored, x))
            m = dropout_factor(dropout, x, walk, tile, edges)
            grad_a = attention_gradient(through_sum, m, upstream, walk, tile, edges, C)
            grad_message = a * m * g_i
            grad_value += grad_message
            sums = C.score.add_edge_gradient(
                sums, scored, a * (grad_a - delta), grad_message, grad, w, walk, tile, edges, C
            )

    grad_key = C.score.key_gradient(sums, key, w, weight_sums, C)
    if x.value is None:
        grad_key += grad_value
    if holds_pieces(num_pieces, C):
        store_rows(pieces.grad_key, tile.task, tile.node >= 0, tile.features, grad_key)
        if x.value is not None:
            store_rows(pieces.grad_value, tile.task, tile.node >= 0, tile.features, grad_value)
    else:
        finish_source(grad, grad_key, grad_value, grad_query, num_dst, tile)


@triton.jit(do_not_specialize=["num_dst"])
def join_sources(
    hubs: tl.tensor,
    grad_query: tl.tensor,
    num_dst: tl.int64,
    grad: AttentionInputs,
    pieces: SourceSums,
    C: tl.constexpr,
) -> None:
    tile = open_tile(hubs, C)
    grad_key, grad_value = zeros(C.tile_width, C), zeros(C.tile_width, C)
    for step in range(0, longest(tile), PIECES_AT_ONCE):
        for k in tl.static_range(PIECES_AT_ONCE):
            piece, valid = tile.begin + step + k, step + k < tile.length
            grad_key += load_rows(pieces.grad_key, piece, valid, tile.features)
            if grad.value is not None:
                grad_value += load_rows(pieces.grad_value, piece, valid, tile.features)
    finish_source(grad, grad_key, grad_value, grad_query, num_dst, tile)
