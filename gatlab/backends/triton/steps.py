"""The three steps as separate kernels: one for every contraction, and one for the softmax.

They take their tasks, tiles and merging kernels from the fused attention.
"""

from typing import Any

import triton
import triton.language as tl
from torch import Tensor

from gatlab.backends.interface import Factors
from gatlab.backends.triton.backward import SourceSums, merge_sources
from gatlab.backends.triton.forward import PartialSum, merge_forward, own_lse
from gatlab.backends.triton.launch import Launcher
from gatlab.backends.triton.plan import planned
from gatlab.backends.triton.softmax import LOWEST, Lse, attention_of, online_softmax
from gatlab.backends.triton.tiles import (
    Adjacency,
    Tile,
    dot,
    edges_at,
    holds_chunks,
    ids_of,
    load_rows,
    longest,
    open_tile,
    store_rows,
    zeros,
)
from gatlab.graph.topology import Topology
from gatlab.scores import DOT_PRODUCT
from gatlab.scores.score import AttentionCall, AttentionInputs, AttentionOptions

_LAUNCHERS: dict[tuple[Any, ...], Launcher] = {}


def _launcher(topology: Topology, rows: Tensor, x: Factors, *tensors: Tensor | None) -> Launcher:
    """The tiles are those of an attention that fetches as many rows per edge."""
    absent = [tensor is None for tensor in (*x, *tensors)]
    kind = topology.gpu, topology.indices.dtype, rows.dtype, rows.shape[1:], *absent
    if kind not in _LAUNCHERS:
        inputs = AttentionInputs(rows.flatten(1), value=None if x.key is None else x.gate)
        call = AttentionCall(topology, inputs, AttentionOptions(DOT_PRODUCT, rows.shape[1]))
        _LAUNCHERS[kind] = Launcher(call, lse_parts=2)
    return _LAUNCHERS[kind]


def run_contract(topology: Topology, by_source: bool, x: Factors, out: Factors) -> None:
    per_edge = any(part is not None for part in (x.weight, x.gate, out.weight, out.gate))
    plan, graph = planned(topology, by_source, with_ids=per_edge)
    launcher = _launcher(topology, x.any(), x, *out, graph.csc_positions)
    C, num_chunks = launcher.constants, 0 if out.query is None else plan.num_chunks
    chunks = launcher.chunk_buffers(SourceSums, num_chunks, C.heads * C.width)
    launcher.start(contract, plan.num_tasks, graph, x, num_chunks, out, chunks.grad_key, C)
    if num_chunks:
        sums = AttentionInputs(out.query)  # type: ignore[arg-type]
        launcher.start(merge_sources, num_chunks, plan.hubs, None, 0, sums, chunks, C)


def run_softmax(topology: Topology, logits: Tensor, weights: Tensor) -> None:
    plan, graph = planned(topology, False, with_ids=True)
    launcher = _launcher(topology, logits[:, :, None], Factors())
    C, num_chunks = launcher.constants, plan.num_chunks
    chunks = launcher.chunk_buffers(PartialSum, num_chunks, *[C.heads] * 3)
    launcher.start(softmax, plan.num_tasks, graph, logits, num_chunks, weights, chunks, C)
    if num_chunks:
        lse, unused = (logits.new_empty(topology.num_dst, C.heads, parts) for parts in (2, 1))
        launcher.start(merge_forward, num_chunks, plan.hubs, unused, None, lse, chunks, C)
        launcher.start(softmax_of_chunks, num_chunks, graph, logits, lse, weights, C)


@triton.jit
def load_edges(
    graph: Adjacency, x: Factors, tile: Tile, step: tl.tensor, C: tl.constexpr
) -> tl.tuple:
    """``C.unroll`` edges of each task. A store between their loads would make the GPU wait."""
    loaded: tl.tuple = ()
    for k in tl.static_range(tl.constexpr(C.unroll)):
        edges, one = edges_at(graph, tile, step + k), zeros(1, C) + 1
        ids, weight, key, gate = edges.position, one, one, one
        if graph.edge_ids is not None:
            ids = ids_of(graph, edges)
        if x.weight is not None:
            weight = load_rows(x.weight, ids, edges.valid, tile.heads)
        if x.key is not None:
            key = load_rows(x.key, edges.neighbour, edges.valid, tile.features)
        if x.gate is not None:
            gate = load_rows(x.gate, ids, edges.valid, tile.features)
        loaded += ((edges.valid, ids, weight, key, gate),)
    return loaded


@triton.jit(do_not_specialize=["num_chunks"])
def contract(
    graph: Adjacency,
    x: Factors,
    num_chunks: tl.int64,
    out: Factors,
    chunks: tl.tensor,
    C: tl.constexpr,
) -> None:
    """Each result is the product of the other three factors, summed to its own shape."""
    tile, total = open_tile(graph.tasks, C), zeros(C.tile_width, C)
    if x.query is not None:
        query = load_rows(x.query, tile.node, tile.length > 0, tile.features)
    for step in range(0, longest(tile), C.unroll):
        loaded = load_edges(graph, x, tile, step, C)
        for k in tl.static_range(tl.constexpr(C.unroll)):
            valid, ids, weight, key, gate = loaded[k]
            total += weight * key * gate
            if out.weight is not None:
                store_rows(out.weight, ids, valid, tile.heads, dot(query, key * gate))
            if out.gate is not None:
                store_rows(out.gate, ids, valid, tile.features, weight * key * query)

    if out.query is not None:
        if holds_chunks(num_chunks, C):
            store_rows(chunks, tile.task, tile.node >= 0, tile.features, total)
        else:
            store_rows(out.query, tile.node, tile.node >= 0, tile.features, total)


@triton.jit
def normalise(
    graph: Adjacency, logits: tl.tensor, lse: Lse, weights: tl.tensor, tile: Tile, C: tl.constexpr
) -> None:
    for step in range(0, longest(tile), C.unroll):
        loaded = load_edges(graph, Factors(logits, None, None, None), tile, step, C)
        for k in tl.static_range(tl.constexpr(C.unroll)):
            valid, ids, logit, _key, _gate = loaded[k]
            store_rows(weights, ids, valid, tile.heads, attention_of(logit, lse))


@triton.jit(do_not_specialize=["num_chunks"])
def softmax(
    graph: Adjacency,
    logits: tl.tensor,
    num_chunks: tl.int64,
    weights: tl.tensor,
    chunks: PartialSum,
    C: tl.constexpr,
) -> None:
    """One loop finds each node's log-sum-exp, and a second loop writes its weights."""
    tile = open_tile(graph.tasks, C)
    largest, total = zeros(1, C) + LOWEST, zeros(1, C)
    for step in range(0, longest(tile), C.unroll):
        loaded = load_edges(graph, Factors(logits, None, None, None), tile, step, C)
        for k in tl.static_range(tl.constexpr(C.unroll)):
            valid, _ids, logit, _key, _gate = loaded[k]
            largest, shrink, weight = online_softmax(largest, tl.where(valid, logit, float("-inf")))
            total = total * shrink + weight

    if holds_chunks(num_chunks, C):
        store_rows(chunks.sum_v, tile.task, tile.node >= 0, tile.heads, total)
        store_rows(chunks.largest, tile.task, tile.node >= 0, tile.heads, largest)
        store_rows(chunks.total, tile.task, tile.node >= 0, tile.heads, total)
    else:
        lse = Lse(largest, tl.log(tl.where(total == 0, 1.0, total)))  # 0 if all edges are masked
        normalise(graph, logits, lse, weights, tile, C)


@triton.jit
def softmax_of_chunks(
    graph: Adjacency, logits: tl.tensor, saved_lse: tl.tensor, weights: tl.tensor, C: tl.constexpr
) -> None:
    """A hub's log-sum-exp is known only after its chunks have been merged."""
    tile = open_tile(graph.tasks, C)
    normalise(graph, logits, own_lse(saved_lse, tile, C), weights, tile, C)
