"""The backward pass: one walk by destination and one by source, with no atomics.

With ``a`` an edge's attention before dropout, ``m`` its dropout factor and ``g_i`` the gradient of
the destination's output::

    grad_a     = m * (g_i . x_j + gradient of the returned attention)
    delta_i    = sum of a * grad_a over the edges into i
    grad_logit = a * (grad_a - delta_i)
    grad_z     = grad_logit * act'(z)

Each of ``x_i``, ``x_j`` and ``e`` gets its weights times the sum of ``grad_z`` over its edges, and
``x_j`` also gets ``a * m * g_i``. Both walks compute ``a`` afresh, so none is ever stored.
"""

from typing import NamedTuple

import triton
import triton.language as tl

from gatlab.backends._interface import AttentionInputs
from gatlab.backends.triton._plan import Walk
from gatlab.backends.triton.kernels.scores import (
    Slopes,
    drop_out,
    edge_columns,
    load_weights,
    score_edges,
    term,
)
from gatlab.backends.triton.kernels.tiles import (
    PIECES_AT_ONCE,
    Columns,
    Edges,
    Tile,
    by_edge,
    columns_of,
    dot,
    edges_at,
    exp,
    heads_of,
    ids_of,
    load_rows,
    longest,
    open_tile,
    store_rows,
    zeros,
)


class Upstream(NamedTuple):
    output: tl.tensor
    attention: tl.tensor | None


class DestinationResults(NamedTuple):
    grad_dst: tl.tensor
    summaries: tl.tensor  # for the second walk: `log_total`, `delta` and, for GAT, the node's term
    shares: tl.tensor  # each program's share of the weights' gradient


class DestinationSums(NamedTuple):
    """Sums over a node's edges; or the matrices that hold them for the pieces of hubs."""

    a: tl.tensor
    a_grad: tl.tensor  # of a * grad_a
    a_slope: tl.tensor  # of a * act'(z)
    a_grad_slope: tl.tensor  # of a * grad_a * act'(z)


class SourceResults(NamedTuple):
    grad_src: tl.tensor
    grad_edge: tl.tensor | None
    shares: tl.tensor


@triton.jit
def load_upstream(
    upstream: Upstream, node: tl.tensor, valid: tl.tensor, tile: Tile, C: tl.constexpr
) -> tl.tensor:
    if C.concat_heads:
        g = load_rows(upstream.output, node, valid, tile.features)
    else:  # the gradient of a mean reaches every head
        feature = tile.features.offset - tile.heads.offset * C.width
        columns = Columns(feature, tile.features.valid, tl.cast(C.width, tl.int64))
        g = load_rows(upstream.output, node, valid, columns) * (1 / C.heads)
    return g


@triton.jit
def add_upstream_attention(
    grad: tl.tensor, upstream: Upstream, walk: Walk, tile: Tile, edges: Edges, num_edges: tl.tensor
) -> tl.tensor:
    if upstream.attention is not None:
        columns = by_edge(tile.heads, num_edges)
        grad += load_rows(upstream.attention, ids_of(walk, edges), edges.valid, columns)
    return grad


@triton.jit
def summary_columns(tile: Tile, C: tl.constexpr) -> Columns:
    """A head's numbers lie side by side, so that an edge fetches them together."""
    count: tl.constexpr = 2 if C.v2 else 3
    return Columns(tile.heads.offset * count, tile.heads.valid, tile.heads.row_length * count)


@triton.jit
def store_share(shares: tl.tensor, values: tl.tensor, width: tl.constexpr, C: tl.constexpr) -> None:
    """All nodes add to the weights' gradient. Each program leaves a row, to be summed in order."""
    share = tl.sum(tl.reshape(values, (C.tile_tasks, C.tile_heads, values.shape[1])), 0)
    heads = heads_of(tl.arange(0, C.tile_heads)[:, None], C)
    row = shares + tl.program_id(0).to(tl.int64) * C.num_weights
    store_rows(row, 0, True, columns_of(heads, width, values.shape[1]), share)


@triton.jit
def finish_destination(
    to: DestinationResults,
    sums: DestinationSums,
    x_i: tl.tensor,
    w_dst: tl.tensor,
    log_total: tl.tensor,
    tile: Tile,
    C: tl.constexpr,
) -> None:
    # `sums.a` is 1 but for rounding. Dividing by it keeps that rounding out of the difference.
    delta = sums.a_grad / tl.where(sums.a == 0, 1.0, sums.a)
    grad_z = sums.a_grad_slope - delta * sums.a_slope
    real, columns = tile.node >= 0, summary_columns(tile, C)
    store_rows(to.grad_dst, tile.node, real, tile.features, w_dst * grad_z)
    store_rows(to.summaries, tile.node, real, columns, log_total)
    store_rows(to.summaries + 1, tile.node, real, columns, delta)
    if not C.v2:
        store_rows(to.summaries + 2, tile.node, real, columns, term(x_i, w_dst, C))
        store_share(to.shares + C.heads * C.width, grad_z * x_i, C.width, C)


@triton.jit(do_not_specialize=["num_edges", "num_pieces"])
def backward_by_destination(
    walk: Walk,
    x: AttentionInputs,
    slopes: Slopes,
    num_edges: tl.int64,
    num_pieces: tl.int64,
    upstream: Upstream,
    log_totals: tl.tensor,
    results: DestinationResults,
    pieces: DestinationSums,
    C: tl.constexpr,
) -> None:
    """``delta`` is known only after the last edge, so ``grad_z`` is summed in two parts."""
    tile = open_tile(walk.tasks, C)
    w = load_weights(x, tile, C)
    x_i = load_rows(x.dst, tile.node, tile.length > 0, tile.features)
    g_i = load_upstream(upstream, tile.node, tile.length > 0, tile, C)
    log_total = load_rows(log_totals, tile.node, tile.length > 0, tile.heads)
    own_term = term(x_i, w.dst, C)

    sum_a, a_grad = zeros(1, C), zeros(1, C)
    a_slope, a_grad_slope = zeros(C.term_width, C), zeros(C.term_width, C)
    for step in range(0, longest(tile), C.unroll):
        for k in tl.static_range(tl.constexpr(C.unroll)):
            edges = edges_at(walk, tile, step + k)
            x_j = load_rows(x.src, edges.neighbour, edges.valid, tile.features)
            score = score_edges(term(x_j, w.src, C) + own_term, x, w, slopes, walk, tile, edges, C)
            a = exp(score.logit - log_total)
            grad_a = add_upstream_attention(dot(g_i, x_j), upstream, walk, tile, edges, num_edges)
            grad_a = drop_out(grad_a, x, walk, tile, edges)
            sum_a += a
            a_grad += a * grad_a
            a_slope += a * score.slope
            a_grad_slope += a * grad_a * score.slope

    if tl.program_id(0) * C.tile_tasks < num_pieces:
        real, terms = tile.node >= 0, tile.features if C.v2 else tile.heads
        store_rows(pieces.a, tile.task, real, tile.heads, sum_a)
        store_rows(pieces.a_grad, tile.task, real, tile.heads, a_grad)
        store_rows(pieces.a_slope, tile.task, real, terms, a_slope)
        store_rows(pieces.a_grad_slope, tile.task, real, terms, a_grad_slope)
    else:
        sums = DestinationSums(sum_a, a_grad, a_slope, a_grad_slope)
        finish_destination(results, sums, x_i, w.dst, log_total, tile, C)


@triton.jit
def join_destinations(
    hubs: tl.tensor,
    x: AttentionInputs,
    log_totals: tl.tensor,
    results: DestinationResults,
    pieces: DestinationSums,
    C: tl.constexpr,
) -> None:
    tile = open_tile(hubs, C)
    terms = tile.features if C.v2 else tile.heads
    sum_a, a_grad = zeros(1, C), zeros(1, C)
    a_slope, a_grad_slope = zeros(C.term_width, C), zeros(C.term_width, C)
    for step in range(0, longest(tile), PIECES_AT_ONCE):
        for k in tl.static_range(PIECES_AT_ONCE):
            piece, valid = tile.begin + step + k, step + k < tile.length
            sum_a += load_rows(pieces.a, piece, valid, tile.heads)
            a_grad += load_rows(pieces.a_grad, piece, valid, tile.heads)
            a_slope += load_rows(pieces.a_slope, piece, valid, terms)
            a_grad_slope += load_rows(pieces.a_grad_slope, piece, valid, terms)
    sums = DestinationSums(sum_a, a_grad, a_slope, a_grad_slope)
    x_i = load_rows(x.dst, tile.node, tile.length > 0, tile.features)
    log_total = load_rows(log_totals, tile.node, tile.length > 0, tile.heads)
    finish_destination(results, sums, x_i, load_weights(x, tile, C).dst, log_total, tile, C)


@triton.jit
def finish_source(
    grad_src: tl.tensor, grad: tl.tensor, carry: tl.tensor, num_dst: tl.tensor, tile: Tile
) -> None:
    """``carry`` is the destinations' gradient in fp32, if they are the first of the sources."""
    real = tile.node >= 0
    if carry is not None:
        grad += load_rows(carry, tile.node, real & (tile.node < num_dst), tile.features)
    store_rows(grad_src, tile.node, real, tile.features, grad)


@triton.jit(do_not_specialize=["num_edges", "num_pieces", "num_dst"])
def backward_by_source(
    walk: Walk,
    x: AttentionInputs,
    slopes: Slopes,
    num_edges: tl.int64,
    num_pieces: tl.int64,
    upstream: Upstream,
    summaries: tl.tensor,
    carry: tl.tensor,
    num_dst: tl.int64,
    results: SourceResults,
    pieces: tl.tensor,
    C: tl.constexpr,
) -> None:
    """A source *gathers* its gradient, where a walk by destination would have to scatter it."""
    tile = open_tile(walk.tasks, C)
    w = load_weights(x, tile, C)
    x_j = load_rows(x.src, tile.node, tile.length > 0, tile.features)
    own_term, summary = term(x_j, w.src, C), summary_columns(tile, C)

    grad_message, sum_grad_z = zeros(C.tile_width, C), zeros(C.term_width, C)
    grad_w = zeros(C.tile_edge_width if x.edge is not None else C.tile_width, C)
    for step in range(0, longest(tile), C.unroll):
        for k in tl.static_range(tl.constexpr(C.unroll)):
            edges = edges_at(walk, tile, step + k)
            g_i = load_upstream(upstream, edges.neighbour, edges.valid, tile, C)
            log_total = load_rows(summaries, edges.neighbour, edges.valid, summary)
            delta = load_rows(summaries + 1, edges.neighbour, edges.valid, summary)
            if C.v2:
                other_term = load_rows(x.dst, edges.neighbour, edges.valid, tile.features)
            else:
                other_term = load_rows(summaries + 2, edges.neighbour, edges.valid, summary)
            score = score_edges(own_term + other_term, x, w, slopes, walk, tile, edges, C)
            a = exp(score.logit - log_total)
            grad_a = add_upstream_attention(dot(g_i, x_j), upstream, walk, tile, edges, num_edges)
            grad_logit = a * (drop_out(grad_a, x, walk, tile, edges) - delta)
            grad_z = grad_logit * score.slope

            grad_message += drop_out(a, x, walk, tile, edges) * g_i
            sum_grad_z += grad_z
            if C.v2:
                grad_w += grad_logit * score.activated
            if x.edge is not None:
                ids, columns = ids_of(walk, edges), edge_columns(tile, C)
                store_rows(results.grad_edge, ids, edges.valid, columns, w.edge * grad_z)
                if not C.v2:
                    grad_w += grad_z * load_rows(x.edge, ids, edges.valid, columns)

    store_share(results.shares, grad_w if C.v2 else sum_grad_z * x_j, C.width, C)
    if x.edge is not None and not C.v2:
        store_share(results.shares + 2 * C.heads * C.width, grad_w, C.edge_width, C)
    grad = grad_message + w.src * sum_grad_z
    if tl.program_id(0) * C.tile_tasks < num_pieces:
        store_rows(pieces, tile.task, tile.node >= 0, tile.features, grad)
    else:
        finish_source(results.grad_src, grad, carry, num_dst, tile)


@triton.jit(do_not_specialize=["num_dst"])
def join_sources(
    hubs: tl.tensor,
    carry: tl.tensor,
    num_dst: tl.int64,
    grad_src: tl.tensor,
    pieces: tl.tensor,
    C: tl.constexpr,
) -> None:
    tile = open_tile(hubs, C)
    grad = zeros(C.tile_width, C)
    for step in range(0, longest(tile), PIECES_AT_ONCE):
        for k in tl.static_range(PIECES_AT_ONCE):
            grad += load_rows(pieces, tile.begin + step + k, step + k < tile.length, tile.features)
    finish_source(grad_src, grad, carry, num_dst, tile)
