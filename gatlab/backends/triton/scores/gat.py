"""GAT: ``act(z)`` with ``z = w_src . x_j + w_dst . x_i + w_edge . e``.

Each of the three ``x`` gets its weights times the sum of ``grad_z`` over its edges.
"""

from typing import NamedTuple

import triton
import triton.language as tl

from gatlab.backends.triton.scores import Scored, Slopes, activate, finite_or_zero
from gatlab.backends.triton.tiles import (
    Adjacency,
    Edges,
    Tile,
    dot,
    edge_columns,
    ids_of,
    load_rows,
    store_partial_sum,
    store_rows,
    zeros,
)
from gatlab.scores.score import AttentionInputs

TERM_IS_A_NUMBER = True
QUERY_HAS_WEIGHTS = True


class KeySums(NamedTuple):
    grad_z: tl.tensor
    grad_w_edge: tl.tensor


class Kept(NamedTuple):
    e: tl.tensor


class Weights(NamedTuple):
    src: tl.tensor
    dst: tl.tensor
    edge: tl.tensor
    slopes: Slopes


@triton.jit
def load_parameters(x: AttentionInputs, slopes: Slopes, tile: Tile, C: tl.constexpr) -> Weights:
    src, dst = (
        load_rows(x.weights, 0, True, tile.features),
        load_rows(x.weights, 1, True, tile.features),
    )
    edge = zeros(C.tile_edge_width, C)
    if x.edge is not None:
        edge = load_rows(x.weights + 2 * C.heads * C.width, 0, True, edge_columns(tile, C))
    return Weights(src, dst, edge, slopes)


@triton.jit
def term_of_query(query: tl.tensor, w: Weights) -> tl.tensor:
    return dot(w.dst, query)


@triton.jit
def term_of_key(key: tl.tensor, w: Weights) -> tl.tensor:
    return dot(w.src, key)


@triton.jit
def evaluate(
    query_term: tl.tensor,
    key_term: tl.tensor,
    x: AttentionInputs,
    w: Weights,
    graph: Adjacency,
    tile: Tile,
    edges: Edges,
    C: tl.constexpr,
) -> Scored:
    z, e = key_term + query_term, zeros(C.tile_edge_width, C)
    if x.edge is not None:
        e = load_rows(x.edge, ids_of(graph, edges), edges.valid, edge_columns(tile, C))
        z += dot(w.edge, e)
    logit, slope = activate(z, w.slopes, C)
    return Scored(logit, slope, Kept(e))


@triton.jit
def message(value: tl.tensor, scored: Scored, x: AttentionInputs) -> tl.tensor:
    return value


@triton.jit
def query_gradient(
    total: tl.tensor, query: tl.tensor, w: Weights, weight_sums: tl.tensor, C: tl.constexpr
) -> tl.tensor:
    store_partial_sum(weight_sums + C.heads * C.width, total * query, C.width, C)
    return w.dst * total


@triton.jit
def start_key_sums(C: tl.constexpr) -> KeySums:
    return KeySums(zeros(1, C), zeros(C.tile_edge_width, C))


@triton.jit
def add_edge_gradient(
    sums: KeySums,
    scored: Scored,
    grad_logit: tl.tensor,
    grad_message: tl.tensor,
    grad: AttentionInputs,
    w: Weights,
    graph: Adjacency,
    tile: Tile,
    edges: Edges,
    C: tl.constexpr,
) -> KeySums:
    grad_z, grad_w_edge = grad_logit * scored.slope, sums.grad_w_edge
    if grad.edge is not None:
        ids, e = ids_of(graph, edges), scored.kept.e
        store_rows(grad.edge, ids, edges.valid, edge_columns(tile, C), w.edge * grad_z)
        grad_w_edge += grad_z * finite_or_zero(e)
    return KeySums(sums.grad_z + grad_z, grad_w_edge)


@triton.jit
def key_gradient(
    sums: KeySums, key: tl.tensor, w: Weights, weight_sums: tl.tensor, C: tl.constexpr
) -> tl.tensor:
    store_partial_sum(weight_sums, sums.grad_z * key, C.width, C)
    if C.edge_width > 0:
        store_partial_sum(weight_sums + 2 * C.heads * C.width, sums.grad_w_edge, C.edge_width, C)
    return w.src * sums.grad_z
