"""The three steps as separate kernels: one for every contraction, and two for the softmax.

They take their tasks, tiles and merging kernels from the fused attention.
"""

import functools
from dataclasses import replace
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from gatlab.backends.interface import Factors
from gatlab.backends.triton.backward import SourceSums, merge_sources
from gatlab.backends.triton.forward import PartialSum, finish, merge_forward
from gatlab.backends.triton.launch import Kernels, constants
from gatlab.backends.triton.plan import planned
from gatlab.backends.triton.softmax import LOWEST, Lse, attention_of, online_softmax
from gatlab.backends.triton.tiles import (
    Adjacency,
    Columns,
    Tile,
    dot,
    edges_at,
    holds_chunks,
    ids_of,
    load_rows,
    longest,
    open_tile,
    side_by_side,
    store_rows,
    zeros,
)
from gatlab.graph.topology import Topology
from gatlab.scores import DOT_PRODUCT
from gatlab.scores.score import AttentionInputs, AttentionOptions

_BLOCK = 1024  # numbers per program of `at_edges`
# For what a kernel touches only once. It leaves the cache to the keys, which are read many times.
ONCE = tl.constexpr("evict_first")


@functools.lru_cache(maxsize=1024)
def _kernels(gpu: int, dtype: torch.dtype, heads: int, width: int, *types: Any) -> tuple[Any, Any]:
    """``types`` must fix the types of all kernel arguments."""
    rows = torch.empty(0, heads * width, dtype=dtype, device="cpu" if gpu < 0 else "meta")
    C = constants(AttentionOptions(DOT_PRODUCT, heads), AttentionInputs(rows), None, 2)
    # A tile takes more heads than the attention's, so that an edge's numbers are written at once.
    more = min(triton.next_power_of_2(heads) // C.tile_heads, max(8 // C.warps, 1))
    unroll = min(C.unroll, 2) if more > 1 else 8 if heads * width <= 16 else C.unroll
    C = replace(C, tile_heads=C.tile_heads * more, warps=C.warps * max(more // 2, 1), unroll=unroll)
    head_tiles = -(-heads // C.tile_heads)
    return Kernels(gpu, C.tile_tasks, head_tiles, num_warps=C.warps, maxnreg=C.registers), C


def run_contract(topology: Topology, by_source: bool, x: Factors, out: Factors) -> None:
    rows, absent = x.any(), [part is None for part in (*x, *out)]
    if x.weight is x.key is x.gate is None:
        return _run_at_edges(topology, rows, None, out.gate)
    with_ids = any(part is not None for part in (x.weight, x.gate, out.weight, out.gate))
    (plan, graph), (_, heads, width) = planned(topology, by_source, with_ids), rows.shape
    types = plan.tasks.dtype, by_source, *absent
    kernels, C = _kernels(topology.gpu, rows.dtype, heads, width, *types)
    num_chunks = 0 if out.query is None else plan.num_chunks
    chunks = rows.new_empty(num_chunks, heads * width, dtype=torch.float32)
    kernels.start(contract, plan.num_tasks, graph, x, num_chunks, out, chunks, C)
    if num_chunks:
        sums = AttentionInputs(out.query)  # type: ignore[arg-type]
        kernels.start(merge_sources, num_chunks, plan.hubs, None, 0, sums, SourceSums(chunks), C)


def run_softmax(topology: Topology, logits: Tensor, weights: Tensor) -> None:
    """It starts as an attention whose messages are 1, and whose output is unused."""
    (_, num_tasks, num_chunks, hubs), graph = planned(topology, False, with_ids=True)
    heads = logits.shape[1]
    kernels, C = _kernels(topology.gpu, logits.dtype, heads, 1, hubs.dtype)
    lse, unused = (logits.new_empty(topology.num_dst, heads, parts) for parts in (2, 1))
    largest, total = logits.new_empty(2, num_chunks, heads)
    chunks = PartialSum(total, largest, total)
    kernels.start(log_sum_exp, num_tasks, graph, logits, num_chunks, unused, lse, chunks, C)
    if num_chunks:
        kernels.start(merge_forward, num_chunks, hubs, unused, None, lse, chunks, C)
    _run_at_edges(topology, lse, logits, weights)


def _run_at_edges(topology: Topology, rows: Tensor, logits: Tensor | None, out: Any) -> None:
    dtype, edges, width = topology.indices.dtype, len(out), out.shape[1:].numel()
    ends = topology.cached("destinations", lambda: topology.edge_index()[1].to(dtype, copy=True))
    kernels, *tile = _edge_kernels(topology.gpu, width, dtype, rows.dtype, logits is None)
    kernels.start(at_edges, edges, ends, rows, logits, out, edges, width, *tile)


@functools.lru_cache(maxsize=1024)
def _edge_kernels(gpu: int, width: int, *types: Any) -> tuple[Kernels, int, int]:
    columns = min(triton.next_power_of_2(width), _BLOCK)
    return Kernels(gpu, _BLOCK // columns, -(-width // columns)), _BLOCK // columns, columns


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
            weight = load_rows(x.weight, ids, edges.valid, tile.heads, ONCE)
        if x.key is not None:
            key = load_rows(x.key, edges.neighbour, edges.valid, tile.features)
        if x.gate is not None:
            gate = load_rows(x.gate, ids, edges.valid, tile.features, ONCE)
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
        query = load_rows(x.query, tile.node, tile.length > 0, tile.features, ONCE)
    for step in range(0, longest(tile), C.unroll):
        loaded = load_edges(graph, x, tile, step, C)
        for k in tl.static_range(tl.constexpr(C.unroll)):
            valid, ids, weight, key, gate = loaded[k]
            total += weight * key * gate
            if out.weight is not None:
                store_rows(out.weight, ids, valid, tile.heads, dot(query, key * gate), ONCE)
            if out.gate is not None:
                store_rows(out.gate, ids, valid, tile.features, weight * key * query, ONCE)

    if out.query is not None:
        if holds_chunks(num_chunks, C):
            store_rows(chunks, tile.task, tile.node >= 0, tile.features, total)
        else:
            store_rows(out.query, tile.node, tile.node >= 0, tile.features, total, ONCE)


@triton.jit(do_not_specialize=["num_chunks"])
def log_sum_exp(
    graph: Adjacency,
    logits: tl.tensor,
    num_chunks: tl.int64,
    unused: tl.tensor,
    saved_lse: tl.tensor,
    chunks: PartialSum,
    C: tl.constexpr,
) -> None:
    tile = open_tile(graph.tasks, C)
    largest, total = zeros(1, C) + LOWEST, zeros(1, C)
    for step in range(0, longest(tile), C.unroll):
        for k in tl.static_range(tl.constexpr(C.unroll)):
            edges = edges_at(graph, tile, step + k)
            logit = load_rows(logits, ids_of(graph, edges), edges.valid, tile.heads)
            logit = tl.where(edges.valid, logit, float("-inf"))
            largest, shrink, weight = online_softmax(largest, logit)
            total = total * shrink + weight
    if holds_chunks(num_chunks, C):
        store_rows(chunks.largest, tile.task, tile.node >= 0, tile.heads, largest)
        store_rows(chunks.total, tile.task, tile.node >= 0, tile.heads, total)
    else:
        finish(unused, None, saved_lse, PartialSum(total, largest, total), tile, C)


@triton.jit(do_not_specialize=["num_edges"])
def at_edges(
    destinations: tl.tensor,
    rows: tl.tensor,
    logits: tl.tensor,
    out: tl.tensor,
    num_edges: tl.int64,
    width: tl.constexpr,
    tile_edges: tl.constexpr,
    tile_width: tl.constexpr,
) -> None:
    """Gives each edge its destination's row. With logits, that row is the ``Lse`` of their softmax.

    It goes by edge id. A loop by destination would write in a random order, at half the speed.
    """
    edge = tl.program_id(0).to(tl.int64) * tile_edges + tl.arange(0, tile_edges)[:, None]
    column = tl.program_id(1) * tile_width + tl.arange(0, tile_width)[None, :]
    valid, columns = edge < num_edges, Columns(column, column < width, tl.cast(width, tl.int64))
    node = tl.load(destinations + edge, mask=valid, other=0)
    if logits is None:
        result = load_rows(rows, node, valid, columns)
    else:
        pairs = side_by_side(columns, 2)
        lse = Lse(load_rows(rows, node, valid, pairs), load_rows(rows + 1, node, valid, pairs))
        result = attention_of(load_rows(logits, edge, valid, columns), lse)
    store_rows(out, edge, valid, columns, result)
