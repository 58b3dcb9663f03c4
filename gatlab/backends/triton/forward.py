"""The forward pass: scores, softmax and weighted sum in one loop over the edges."""

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from gatlab.backends._buffers import dense, dense_inputs
from gatlab.backends.triton.dropout import Dropout, dropout_factor
from gatlab.backends.triton.launch import launcher_for
from gatlab.backends.triton.plan import PLAN_NAMES, make_plan
from gatlab.backends.triton.scores import Scored, Slopes
from gatlab.backends.triton.softmax import (
    LOWEST,
    Lse,
    attention_of,
    load_lse,
    online_softmax,
    store_lse,
)
from gatlab.backends.triton.tiles import (
    CHUNKS_AT_ONCE,
    Adjacency,
    Edges,
    Tile,
    edges_at,
    holds_chunks,
    ids_of,
    load_rows,
    longest,
    open_tile,
    output_columns,
    side_by_side,
    store_rows,
    zeros,
)
from gatlab.scores.score import AttentionCall, AttentionInputs


def run_forward(call: AttentionCall, saved_lse: Tensor) -> tuple[Tensor, Tensor | None]:
    """Fills ``saved_lse``. Returns the output and, if it is asked for, the attention."""
    topology, options, launcher = call.topology, call.options, launcher_for(call, saved_lse)
    x = dense_inputs(launcher.row_per_edge(call.inputs) if launcher.heads_first else call.inputs)
    bias, C = None if call.bias is None else dense(call.bias), launcher.constants
    plan, graph = topology.cached(PLAN_NAMES[0], lambda: make_plan(topology))
    if x.edge is not None or x.dropout_mask is not None:
        graph = graph._replace(edge_ids=topology.ids_by_destination())
    dropout = launcher.dropout(call.dropout_seed) if options.dropout else None

    dim, dtype = C.heads * C.width, x.key.dtype if bias is None else bias.dtype
    # The mean of the heads is taken before rounding.
    output = x.key.new_empty(
        topology.num_dst, dim, dtype=dtype if C.concat_heads else torch.float32
    )
    chunks = launcher.chunk_buffers(PartialSum, plan.num_chunks, dim, C.heads, C.heads)
    launcher.start(
        forward, plan.num_tasks,
        graph, x, launcher.slopes, dropout, plan.num_chunks, output, bias, saved_lse, chunks, C,
    )  # fmt: skip
    if plan.num_chunks:
        launcher.start(
            merge_forward, plan.num_chunks, plan.hubs, output, bias, saved_lse, chunks, C
        )
    if not C.concat_heads:
        output = output.view(topology.num_dst, C.heads, -1).mean(1).to(dtype)
    if not options.return_attention:
        return output, None

    graph = graph._replace(edge_ids=topology.ids_by_destination())
    attention = saved_lse.new_empty(topology.num_edges, C.heads)
    launcher.start(
        write_attention, plan.num_tasks, graph, x, launcher.slopes, dropout, saved_lse, attention, C
    )
    return output, attention.T.contiguous()


class PartialSum(NamedTuple):
    """The online softmax's state at the end of each chunk of a hub: a row per chunk."""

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
    graph: Adjacency,
    tile: Tile,
    edges: Edges,
    C: tl.constexpr,
) -> tuple[Scored, tl.tensor]:
    """The score and the message of one incoming edge per task."""
    key = load_rows(x.key, edges.neighbour, edges.valid, tile.features)
    value = key
    if x.value is not None:  # decided when compiling, so GAT and GATv2 fetch one row only
        value = load_rows(x.value, edges.neighbour, edges.valid, tile.features)
    scored = C.score.evaluate(query_term, C.score.term_of_key(key, w), x, w, graph, tile, edges, C)
    return masked(scored, edges), C.score.message(value, scored, x)


@triton.jit
def finish(
    output: tl.tensor,
    bias: tl.tensor,
    saved_lse: tl.tensor,
    state: PartialSum,
    tile: Tile,
    C: tl.constexpr,
) -> None:
    total = tl.where(state.total == 0, 1.0, state.total)  # no edges, or all masked: it gets zeros
    result, real = state.sum_v * (1 / total), tile.node >= 0
    if bias is not None:  # added here, it needs no launch and no pass over the output of its own
        result += load_rows(bias, tile.node * C.bias_step, real, output_columns(tile, C))
    store_rows(output, tile.node, real, tile.features, result)
    columns = side_by_side(tile.heads, C.lse_parts)
    store_lse(saved_lse, tile, columns, Lse(state.largest, tl.log(total)), C)


@triton.jit(do_not_specialize=["num_chunks"])
def forward(
    graph: Adjacency,
    x: AttentionInputs,
    slopes: Slopes,
    dropout: Dropout,
    num_chunks: tl.int64,
    output: tl.tensor,
    bias: tl.tensor,
    saved_lse: tl.tensor,
    chunks: PartialSum,
    C: tl.constexpr,
) -> None:
    tile = open_tile(graph.tasks, C)
    w = C.score.load_parameters(x, slopes, tile, C)
    query_term = C.score.term_of_query(
        load_rows(x.query, tile.node, tile.length > 0, tile.features), w
    )

    # BEGIN QUOTE forward-loop
    largest, total, sum_v = zeros(1, C) + LOWEST, zeros(1, C), zeros(C.tile_width, C)
    for step in range(0, longest(tile), C.unroll):
        for k in tl.static_range(tl.constexpr(C.unroll)):
            edges = edges_at(graph, tile, step + k)
            scored, message = read_sources(query_term, x, w, graph, tile, edges, C)
            largest, shrink, weight = online_softmax(largest, scored.logit)
            total = total * shrink + weight
            weight *= dropout_factor(dropout, x, graph, tile, edges)
            sum_v = sum_v * shrink + weight * message
    # END QUOTE

    if holds_chunks(num_chunks, C):
        store_rows(chunks.sum_v, tile.task, tile.node >= 0, tile.features, sum_v)
        store_rows(chunks.largest, tile.task, tile.node >= 0, tile.heads, largest)
        store_rows(chunks.total, tile.task, tile.node >= 0, tile.heads, total)
    else:
        finish(output, bias, saved_lse, PartialSum(sum_v, largest, total), tile, C)


@triton.jit
def merge_forward(
    hubs: tl.tensor,
    output: tl.tensor,
    bias: tl.tensor,
    saved_lse: tl.tensor,
    chunks: PartialSum,
    C: tl.constexpr,
) -> None:
    """A chunk enters the sum as an edge does: both sides shrink to the larger of their maxima."""
    tile = open_tile(hubs, C)
    largest, total, sum_v = zeros(1, C) + LOWEST, zeros(1, C), zeros(C.tile_width, C)
    for step in range(0, longest(tile), CHUNKS_AT_ONCE):
        for k in tl.static_range(CHUNKS_AT_ONCE):
            chunk, valid = tile.begin + step + k, step + k < tile.length
            its_largest = load_rows(chunks.largest, chunk, valid, tile.heads)
            its_total = load_rows(chunks.total, chunk, valid, tile.heads)
            its_sum = load_rows(chunks.sum_v, chunk, valid, tile.features)
            largest, shrink, weight = online_softmax(largest, tl.where(valid, its_largest, LOWEST))
            total = total * shrink + weight * its_total
            sum_v = sum_v * shrink + weight * its_sum
    finish(output, bias, saved_lse, PartialSum(sum_v, largest, total), tile, C)


@triton.jit
def own_lse(saved_lse: tl.tensor, tile: Tile, C: tl.constexpr) -> Lse:
    """What ``finish`` has stored for the tile's nodes."""
    columns = side_by_side(tile.heads, C.lse_parts)
    return load_lse(saved_lse, tile.node, tile.length > 0, columns, C)


@triton.jit
def write_attention(
    graph: Adjacency,
    x: AttentionInputs,
    slopes: Slopes,
    dropout: Dropout,
    saved_lse: tl.tensor,
    attention: tl.tensor,
    C: tl.constexpr,
) -> None:
    """A second loop, for callers who ask for the attention. It writes a row per edge."""
    tile = open_tile(graph.tasks, C)
    w = C.score.load_parameters(x, slopes, tile, C)
    query_term = C.score.term_of_query(
        load_rows(x.query, tile.node, tile.length > 0, tile.features), w
    )
    lse = own_lse(saved_lse, tile, C)
    for step in range(0, longest(tile), C.unroll):
        for k in tl.static_range(tl.constexpr(C.unroll)):
            edges = edges_at(graph, tile, step + k)
            scored, _ = read_sources(query_term, x, w, graph, tile, edges, C)
            a = attention_of(scored.logit, lse)
            if C.attention_after_dropout:
                a *= dropout_factor(dropout, x, graph, tile, edges)
            store_rows(attention, ids_of(graph, edges), edges.valid, tile.heads, a)
