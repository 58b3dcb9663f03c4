"""The Transformer's score: ``weight * scale * q_i . (k_j + e) + bias``. It sends ``v_j + e``.

The bias, the weight and their gradients come with a row per CSC position.
"""

from typing import NamedTuple

import triton
import triton.language as tl

from gatlab.backends.triton.scores import Scored, Slopes
from gatlab.backends.triton.tiles import (
    Adjacency,
    Edges,
    Tile,
    csc_positions_of,
    dot,
    ids_of,
    load_rows,
    store_rows,
    zeros,
)
from gatlab.scores.score import AttentionInputs

TERM_IS_A_NUMBER = False
QUERY_HAS_WEIGHTS = False


class Kept(NamedTuple):
    e: tl.tensor
    query: tl.tensor
    factor: tl.tensor  # the edge's `score_weight`, or 1
    product: tl.tensor  # scale * q_i . (k_j + e)


@triton.jit
def load_parameters(x: AttentionInputs, slopes: Slopes, tile: Tile, C: tl.constexpr) -> tl.tensor:
    """This score learns nothing of its own. Its one parameter is ``scale``."""
    return tl.full((1, 1), C.scale, tl.float32)


@triton.jit
def term_of_query(query: tl.tensor, scale: tl.tensor) -> tl.tensor:
    return query


@triton.jit
def term_of_key(key: tl.tensor, scale: tl.tensor) -> tl.tensor:
    return key


@triton.jit
def evaluate(
    query_term: tl.tensor,
    key_term: tl.tensor,
    x: AttentionInputs,
    scale: tl.tensor,
    graph: Adjacency,
    tile: Tile,
    edges: Edges,
    C: tl.constexpr,
) -> Scored:
    e, factor = zeros(C.tile_width, C), zeros(1, C) + 1
    if x.edge is not None:
        e = load_rows(x.edge, ids_of(graph, edges), edges.valid, tile.features)
        key_term += e
    if x.score_weight is not None:
        factor = load_rows(x.score_weight, csc_positions_of(graph, edges), edges.valid, tile.heads)
    product = dot(query_term, key_term) * scale
    logit = factor * product
    if x.score_bias is not None:
        logit += load_rows(x.score_bias, csc_positions_of(graph, edges), edges.valid, tile.heads)
    return Scored(logit, factor * key_term, Kept(e, query_term, factor, product))


@triton.jit
def message(value: tl.tensor, scored: Scored, x: AttentionInputs) -> tl.tensor:
    if x.edge is not None:
        value += scored.kept.e
    return value


@triton.jit
def query_gradient(
    total: tl.tensor, query: tl.tensor, scale: tl.tensor, weight_sums: tl.tensor, C: tl.constexpr
) -> tl.tensor:
    return total * scale


@triton.jit
def start_key_sums(C: tl.constexpr) -> tl.tensor:
    """This score needs a single sum over a source's edges, which is the key's gradient itself."""
    return zeros(C.tile_width, C)


@triton.jit
def add_edge_gradient(
    sums: tl.tensor,
    scored: Scored,
    grad_logit: tl.tensor,
    grad_message: tl.tensor,
    grad: AttentionInputs,
    scale: tl.tensor,
    graph: Adjacency,
    tile: Tile,
    edges: Edges,
    C: tl.constexpr,
) -> tl.tensor:
    kept = scored.kept
    grad_key = grad_logit * kept.factor * scale * kept.query
    if grad.edge is not None:
        ids = ids_of(graph, edges)
        store_rows(grad.edge, ids, edges.valid, tile.features, grad_key + grad_message)
    position = csc_positions_of(graph, edges)
    if grad.score_bias is not None:
        store_rows(grad.score_bias, position, edges.valid, tile.heads, grad_logit)
    if grad.score_weight is not None:
        store_rows(grad.score_weight, position, edges.valid, tile.heads, grad_logit * kept.product)
    return sums + grad_key


@triton.jit
def key_gradient(
    sums: tl.tensor, key: tl.tensor, scale: tl.tensor, weight_sums: tl.tensor, C: tl.constexpr
) -> tl.tensor:
    return sums
