"""GATv2: ``w . act(z)`` with ``z = x_j + x_i + e``.

Each of the three ``x`` gets ``w`` times the sum of ``grad_logit * act'(z)`` over its edges.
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
    ids_of,
    load_rows,
    store_partial_sum,
    store_rows,
    zeros,
)
from gatlab.scores.score import AttentionInputs

TERM_IS_A_NUMBER = False
QUERY_HAS_WEIGHTS = False


class KeySums(NamedTuple):
    through_act: tl.tensor  # of grad_logit * act'(z)
    grad_w: tl.tensor


class Kept(NamedTuple):
    activated: tl.tensor


class Weights(NamedTuple):
    vector: tl.tensor
    slopes: Slopes


@triton.jit
def load_parameters(x: AttentionInputs, slopes: Slopes, tile: Tile, C: tl.constexpr) -> Weights:
    return Weights(load_rows(x.weights, 0, True, tile.features), slopes)


@triton.jit
def term_of_query(query: tl.tensor, w: Weights) -> tl.tensor:
    return query


@triton.jit
def term_of_key(key: tl.tensor, w: Weights) -> tl.tensor:
    return key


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
    z = key_term + query_term
    if x.edge is not None:
        z += load_rows(x.edge, ids_of(graph, edges), edges.valid, tile.features)
    activated, slope = activate(z, w.slopes, C)
    return Scored(dot(w.vector, activated), slope, Kept(activated))


@triton.jit
def message(value: tl.tensor, scored: Scored, x: AttentionInputs) -> tl.tensor:
    return value


@triton.jit
def query_gradient(
    total: tl.tensor, query: tl.tensor, w: Weights, weight_sums: tl.tensor, C: tl.constexpr
) -> tl.tensor:
    return w.vector * total


@triton.jit
def start_key_sums(C: tl.constexpr) -> KeySums:
    return KeySums(zeros(C.tile_width, C), zeros(C.tile_width, C))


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
    through_act, activated = grad_logit * scored.slope, scored.kept.activated
    if grad.edge is not None:
        ids = ids_of(graph, edges)
        store_rows(grad.edge, ids, edges.valid, tile.features, w.vector * through_act)
        activated = finite_or_zero(activated)
    return KeySums(sums.through_act + through_act, sums.grad_w + grad_logit * activated)


@triton.jit
def key_gradient(
    sums: KeySums, key: tl.tensor, w: Weights, weight_sums: tl.tensor, C: tl.constexpr
) -> tl.tensor:
    store_partial_sum(weight_sums, sums.grad_w, C.width, C)
    return w.vector * sums.through_act
