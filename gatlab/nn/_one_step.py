"""When a layer may run as one step of autograd, without calling its projections."""

from typing import Any

import torch
from torch import Tensor

from gatlab._tensors import is_plain
from gatlab._torch_private import is_watched, members_of
from gatlab.backends.internal import Layer, are_dense
from gatlab.graph import CscGraph
from gatlab.graph.internal import topology_of
from gatlab.nn._linear import is_bare
from gatlab.nn._pyg_private import hooks_of
from gatlab.ops.internal import cpu_projects_edges, whole_layer
from gatlab.scores.internal import AttentionOptions

# Projected features, up to which one step gains. Beyond them, separate steps are as fast and free
# their tensors sooner. They also spare GAT a whole row for each edge.
_MOST_FEATURES = {"cpu": 2**15, "cuda": 2**26}
_MOST_EDGE_FEATURES = 2**24
_PLAIN_TYPES = (Tensor, torch.nn.Parameter)


def in_one_step(layer: Any, graph: CscGraph, x: Tensor, edge: Tensor | None) -> Tensor | None:
    """The layer's output. None for any unusual call: the separate steps know them all."""
    if is_watched() or hooks_of(layer):  # an observer wants to see the steps
        return None
    topology, width = topology_of(graph), layer.heads * layer.out_channels
    edge_features = 0 if edge is None else topology.num_edges * width
    most = _MOST_FEATURES.get(topology.device_type, -1)
    small = topology.num_src * width <= most and edge_features <= min(most, _MOST_EDGE_FEATURES)
    slope = layer.negative_slope if layer._vectors else 1.0
    dropout = float(layer.dropout) if layer.training else 0.0
    if not (
        (small or cpu_projects_edges(edge, layer.out_channels, layer.backend))
        and topology.num_src == topology.num_dst
        and topology.num_edges > 0
        and layer.backend != "reference"
        and not torch.is_autocast_enabled(topology.device_type)
        and type(slope) is float
        and 1e-6 < slope <= 1
        and 0 <= dropout <= 1
        and x.layout == torch.strided
        and is_plain(type(layer).__name__, "x", x)
    ):
        return None
    tensors = _tensors_of(layer, x, edge, width)
    if tensors is None:
        return None
    needs_grad, device = False, topology.device
    for tensor in tensors.flat():
        if tensor is not None:
            usual = type(tensor) in _PLAIN_TYPES and tensor.layout == torch.strided
            if not usual or tensor.dtype != torch.float32 or tensor.device != device:
                return None
            needs_grad = needs_grad or tensor.requires_grad
    needs_grad = needs_grad and torch.is_grad_enabled()
    if needs_grad and not _needs_its_inputs(tensors):
        return None
    if not (small or are_dense(tensors.flat())):  # or the kernels cannot project the edges
        return None
    activation = ("leaky_relu", slope, False) if layer._vectors else ("linear", 0.0, True)
    options = AttentionOptions(
        layer._score, layer.heads, bool(layer.concat), *activation,
        deterministic=bool(layer.deterministic) or torch.are_deterministic_algorithms_enabled(),
        needs_grad=needs_grad, backend=layer.backend, dropout=dropout,
    )  # fmt: skip
    return whole_layer(topology, options, tensors)


def _needs_its_inputs(tensors: Layer) -> bool:
    """One step saves them for backward. Beside frozen weights, a caller may go on to edit them."""
    if tensors.edge is not None and not tensors.edge_weight.requires_grad:
        return False
    return bool(tensors.weights[0].requires_grad)


def _tensors_of(layer: Any, x: Tensor, edge: Tensor | None, width: int) -> Layer | None:
    """None unless every projection only multiplies, and every parameter is stored as it is used."""
    (modules, parameters), names = members_of(layer), layer._projections()
    widths = width, width, width, width if layer.concat else layer.out_channels
    weights: list[Any] = [None] * 4
    biases: list[Any] = [None] * 4
    vectors: list[Any] = [None] * 3
    edge_weight = None
    try:  # pruning and parametrizations move a parameter out of these tables
        for place, name in enumerate(names):
            if name is not None:
                weights[place], biases[place] = _parameters_of(modules[name], widths[place], x)
        if edge is not None:
            edge_weight, edge_bias = _parameters_of(modules["lin_edge"], width, edge)
            if edge_bias is not None:
                return None
        if layer._vectors:  # GAT and GATv2, whose own part is a bias alone
            biases[3] = parameters["bias"]
            for place, name in enumerate(layer._vectors[: 2 if edge is None else 3]):
                vectors[place] = parameters[name]
                if parameters[name].shape != (1, layer.heads, layer.out_channels):
                    return None
    except KeyError:
        return None
    for bias, length in zip(biases, widths, strict=True):
        if bias is not None and bias.shape != (length,):
            return None
    return Layer(x, edge, edge_weight, tuple(weights), tuple(biases), tuple(vectors))


def _parameters_of(projection: Any, width: int, x: Tensor) -> tuple[Tensor, Tensor | None]:
    """Its weight and bias. KeyError unless they take ``x`` to that width and it does no more."""
    parameters = members_of(projection)[1] if is_bare(projection) else {}
    if parameters["weight"].shape != (width, x.shape[1]):
        raise KeyError("weight")
    return parameters["weight"], parameters["bias"]
