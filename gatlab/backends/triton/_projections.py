"""The two functions of ``backends/_projections.py``, in fewer launches."""

import functools
from typing import Any

import torch
from torch import Tensor

from gatlab.backends import _projections as in_pytorch
from gatlab.backends._projections import Layer, Projected
from gatlab.backends.triton._launch import Kernels
from gatlab.backends.triton.kernels import projections as kernels

_SIDE = kernels.SIDE.value
# A layer is small up to here. Beyond, PyTorch's faster products make up for its launches.
_MOST_MULTIPLICATIONS, _MOST_SUMS = 2**29, 2**20
_MOST_SHARES = 256  # of the rows, in backward
_NONE_OF_FOUR = (None,) * 4
# The parameters in the order of `Layer`, which begins with the edges' weight.
_WEIGHTS, _BIASES, _VECTORS = slice(1, 5), slice(5, 9), slice(9, 12)


class _Form:
    """What the launches for layers of one shape have in common."""

    def __init__(self, gpu: int, x: int, edge: int, shapes: tuple[Any, ...]) -> None:
        """``shapes`` are those of the parameters, or None."""
        pairs = zip(shapes[_WEIGHTS], shapes[_BIASES], strict=True)
        nodes = [(weight or bias or [0])[0] for weight, bias in pairs]
        sizes = [0 if shape is None else shape.numel() for shape in shapes]
        self.nodes, self.num_weights = nodes, sum(sizes[_VECTORS])
        self.widths = x, edge, max(nodes[:3]), nodes[3]
        self.per_edge, self.per_node, self.num_sums = sizes[0], sum(sizes[_WEIGHTS]), sum(sizes)
        self.places = [place for place, shape in enumerate(shapes) if shape is not None]
        self.shapes = [shapes[place] for place in self.places]
        self.sizes = [sizes[place] for place in self.places]
        self.forward = Kernels(gpu, _SIDE, _tiles(max(nodes)))
        products = [
            _tiles(shape[0]) * _tiles(shape[1]) for shape in shapes[: _WEIGHTS.stop] if shape
        ]
        tiles = max(*products, _tiles(max(nodes)), _tiles(self.num_weights))
        self.backward = {needs_x: Kernels(gpu, 1, tiles) for needs_x in (False, True)}

    def is_small(self, num_nodes: int, num_edges: int) -> bool:
        multiplications = num_nodes * self.per_node + num_edges * self.per_edge
        return multiplications <= _MOST_MULTIPLICATIONS and self.num_sums <= _MOST_SUMS


_cached_form = functools.lru_cache(maxsize=1024)(_Form)


def _form_of(layer: Layer) -> tuple[_Form, int, int]:
    """With the numbers of nodes and of edges with features."""
    num_nodes, x = layer.x.shape
    num_edges, edge = (0, 0) if layer.edge is None else layer.edge.shape
    shapes = [None if parameter is None else parameter.shape for parameter in layer.flat()[2:]]
    return _cached_form(layer.x.get_device(), x, edge, tuple(shapes)), num_nodes, num_edges


def _tiles(length: int) -> int:
    return max(-(-length // _SIDE), 1)


def project(layer: Layer) -> Projected:
    form, num_nodes, num_edges = _form_of(layer)
    if not form.is_small(num_nodes, num_edges):
        with torch.no_grad():
            return in_pytorch.project(layer)
    new = layer.x.new_empty
    parts = zip(layer.weights, layer.biases, form.nodes, strict=True)
    to = Projected(
        tuple([bias if weight is None else new(num_nodes, width) for weight, bias, width in parts]),
        None if layer.edge is None else new(num_edges, form.nodes[0]),
        new(form.num_weights) if form.num_weights else None,
    )
    rows = max(num_nodes, num_edges)
    form.forward.start(kernels.project, rows, layer, num_nodes, num_edges, *form.widths, to)
    return to


def gradients(layer: Layer, wanted: Layer, grad: Projected) -> Layer:
    """``grad.score_weights`` has a row for each partial sum."""
    form, num_nodes, num_edges = _form_of(layer)
    if form.is_small(num_nodes, num_edges):
        grad_x = torch.empty_like(layer.x) if wanted.x else None
        grad_edge = grad.edge.mm(layer.edge_weight) if wanted.edge else None
        sums = _sum_over_rows(layer, form, num_nodes, num_edges, grad, grad_x)
        return in_pytorch.layer_of([grad_x, grad_edge, *sums])

    # The sums alone are still ours: PyTorch's are slow on tall matrices.
    no_products = Layer(layer.x, None, None, _NONE_OF_FOUR, layer.biases, layer.vectors)
    pairs = zip(grad.nodes, layer.biases, strict=True)
    summed = Projected(tuple(None if b is None else g for g, b in pairs), None, grad.score_weights)
    sums = _sum_over_rows(no_products, *_form_of(no_products), summed, None)
    del summed
    grad = grad._replace(score_weights=None)  # the products may reuse that memory
    found = in_pytorch.gradients(layer, wanted._replace(biases=_NONE_OF_FOUR), grad)
    return found._replace(biases=tuple(sums[_BIASES]), vectors=tuple(sums[_VECTORS]))


def _sum_over_rows(
    layer: Layer, form: _Form, num_nodes: int, num_edges: int, grad: Projected, grad_x: Any
) -> list[Tensor | None]:
    """Returns the parameters' gradients, and fills ``grad_x``."""
    found: list[Tensor | None] = [None] * _VECTORS.stop
    if not form.places:
        return found
    most = max(min(_MOST_SHARES, _MOST_SUMS // max(form.num_sums, 1)), 1)
    shares = min(_tiles(max(num_nodes, num_edges)), most)
    sums = layer.x.new_empty(shares, form.num_sums)
    num_partial_sums = 0 if grad.score_weights is None else grad.score_weights.shape[0]
    form.backward[grad_x is not None].start(
        kernels.project_backward, shares,
        layer, num_nodes, num_edges, *form.widths, form.num_weights, num_partial_sums, grad, grad_x,
        sums, form.num_sums,
    )  # fmt: skip
    parts = sums.sum(0).split_with_sizes(form.sizes)
    for place, shape, part in zip(form.places, form.shapes, parts, strict=True):
        found[place] = part if len(shape) == 1 else part.view(shape)
    return found
