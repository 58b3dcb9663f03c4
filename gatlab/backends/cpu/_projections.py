"""``backends/_projections.py`` less the edges' projection, which the kernels take over.

Projected, the edges' rows are a layer's largest tensors. From a few features, computing a row when
it is needed is faster than storing it.
"""

import math

import torch
from torch import Tensor

from gatlab.backends import _projections as in_pytorch
from gatlab.backends._projections import Layer, Projected
from gatlab.scores.internal import GAT_V2, AttentionOptions

_MOST_FEATURES, _NARROWEST_HEAD = 8, 8


def suits(edge_width: int, head_width: int) -> bool:
    return 0 < edge_width <= _MOST_FEATURES and head_width >= _NARROWEST_HEAD


def allocate_signs(layer: Layer, options: AttentionOptions) -> Tensor | None:
    """A bit for each edge and feature, if the backward pass has a use for them."""
    if options.score is not GAT_V2 or not options.needs_grad:
        return None
    head_width = layer.edge_weight.shape[0] // options.num_heads
    row_bytes = options.num_heads * math.ceil(head_width / 8)
    return layer.edge.new_empty(layer.edge.shape[0], row_bytes, dtype=torch.uint8)


def project(layer: Layer) -> Projected:
    return in_pytorch.project(layer._replace(edge=None))._replace(edge=layer.edge)


def gradients(layer: Layer, wanted: Layer, grad: Projected) -> Layer:
    """``grad.edge`` is the gradient of the edges' weight. They themselves get none."""
    found = in_pytorch.gradients(layer, wanted._replace(edge_weight=False), grad)
    return found._replace(edge_weight=grad.edge)
