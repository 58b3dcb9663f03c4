"""The linear parts of a layer around its attention, and their gradients, in PyTorch."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor


class Layer(NamedTuple):
    """Its fp32 tensors, or None for those that it lacks. Their gradients come in this form too."""

    x: Any  # a row per node, each of which is a source and a destination
    edge: Any  # a row per edge
    edge_weight: Any
    # Four each: for the keys, the queries, the values, and the node's own part of its output.
    weights: tuple[Any, ...]
    biases: tuple[Any, ...]
    vectors: tuple[Any, ...]  # three, which in a row make up the score's weights

    def flat(self) -> tuple[Any, ...]:
        """As autograd takes them."""
        return self.x, self.edge, self.edge_weight, *self.weights, *self.biases, *self.vectors


def layer_of(flat: Sequence[Any]) -> Layer:
    return Layer(flat[0], flat[1], flat[2], tuple(flat[3:7]), tuple(flat[7:11]), tuple(flat[11:]))


class Projected(NamedTuple):
    """What the attention takes of a layer. Their gradients come in this form too."""

    nodes: tuple[Any, ...]  # the four again. Without a weight, the last is its bias alone
    edge: Any
    score_weights: Any


def project(layer: Layer) -> Projected:
    pairs = zip(layer.weights, layer.biases, strict=True)
    nodes = [bias if weight is None else F.linear(layer.x, weight, bias) for weight, bias in pairs]
    edge = None if layer.edge is None else F.linear(layer.edge, layer.edge_weight)
    vectors = [vector for vector in layer.vectors if vector is not None]
    if not vectors:
        return Projected(tuple(nodes), edge, None)
    joined = vectors[0] if len(vectors) == 1 else torch.cat(vectors)
    return Projected(tuple(nodes), edge, joined.flatten())


def gradients(layer: Layer, wanted: Layer, grad: Projected) -> Layer:
    """For ``y = x W^T + b``: ``x`` gets ``grad_y W``, ``W`` gets ``grad_y^T x``, ``b`` its sum."""
    grad_x, weights, biases = None, [], []
    for place, (grad_y, weight) in enumerate(zip(grad.nodes, layer.weights, strict=True)):
        if wanted.x and weight is not None:  # `float` in case this runs under autocast
            grad_x = grad_y.mm(weight).float() if grad_x is None else grad_x.addmm_(grad_y, weight)
        weights.append(_weight_gradient(grad_y, layer.x) if wanted.weights[place] else None)
        biases.append(grad_y.sum(0) if wanted.biases[place] else None)
    return Layer(
        grad_x,
        grad.edge.mm(layer.edge_weight) if wanted.edge else None,
        _weight_gradient(grad.edge, layer.edge) if wanted.edge_weight else None,
        tuple(weights),
        tuple(biases),
        _per_vector(layer, grad.score_weights),
    )


def _weight_gradient(grad_y: Tensor, x: Tensor) -> Tensor:
    is_slow = x.is_cpu and x.shape[1] < min(16, grad_y.shape[1])  # BLAS, to write short rows
    return x.T.mm(grad_y).T.contiguous() if is_slow else grad_y.T.mm(x)


def _per_vector(layer: Layer, score_weights: Tensor | None) -> tuple[Tensor | None, ...]:
    """Cuts the score's weights into the layer's vectors again."""
    if score_weights is None:
        return None, None, None
    return (*score_weights.view(-1, *layer.vectors[0].shape).unbind(), None, None)[:3]
