"""``backends/_projections.py`` less the edges' projection, which the kernels take over.

Projected, the edges' rows are a layer's largest tensors. From a few features, computing a row again
in each walk is faster than storing it.
"""

from gatlab.backends import _projections as in_pytorch
from gatlab.backends._projections import Layer, Projected

_MOST_FEATURES, _NARROWEST_HEAD = 8, 8


def suits(edge_width: int, head_width: int) -> bool:
    return 0 < edge_width <= _MOST_FEATURES and head_width >= _NARROWEST_HEAD


def project(layer: Layer) -> Projected:
    return in_pytorch.project(layer._replace(edge=None))._replace(edge=layer.edge)


def gradients(layer: Layer, wanted: Layer, grad: Projected) -> Layer:
    """``grad.edge`` is the gradient of the edges' weight. They themselves get none."""
    found = in_pytorch.gradients(layer, wanted._replace(edge_weight=False), grad)
    return found._replace(edge_weight=grad.edge)
