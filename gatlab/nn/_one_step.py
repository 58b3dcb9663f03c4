"""When a GAT or GATv2 layer may run as one step of autograd, without calling its projections."""

from typing import Any

import torch
from torch import Tensor

from gatlab._tensors import is_plain
from gatlab._torch_private import is_watched, members_of
from gatlab.graph import CscGraph
from gatlab.graph.internal import topology_of
from gatlab.nn._linear import is_bare
from gatlab.ops.internal import LayerTensors, whole_layer
from gatlab.scores.internal import AttentionOptions

# Projected features, up to which the host's time counts. Beyond them, separate steps are as fast
# and free their tensors sooner.
_MOST_FEATURES = {"cpu": 2**15, "cuda": 2**24}
_PLAIN_TYPES = (Tensor, torch.nn.Parameter)


def in_one_step(layer: Any, graph: CscGraph, x: Tensor, edge: Tensor | None) -> Tensor | None:
    """The output with its bias. None for any unusual call: the separate steps know them all."""
    if is_watched():
        return None
    topology, width = topology_of(graph), layer.heads * layer.out_channels
    rows = topology.num_src if edge is None else max(topology.num_src, topology.num_edges)
    slope, dropout = layer.negative_slope, float(layer.dropout) if layer.training else 0.0
    if not (
        rows * width <= _MOST_FEATURES.get(topology.device_type, -1)
        and topology.num_src == topology.num_dst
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
    given, vectors = tensors
    # A projection refuses weights of another dtype or device than its input's.
    for tensor in (x, edge, given.output_bias, *vectors):
        if tensor is not None and (tensor.dtype, tensor.device) != (torch.float32, topology.device):
            return None
    needs_grad = False
    for tensor in (*given, *vectors):
        if tensor is not None:
            if type(tensor) not in _PLAIN_TYPES:
                return None
            needs_grad = needs_grad or tensor.requires_grad
    options = AttentionOptions(
        layer._score, layer.heads, bool(layer.concat), "leaky_relu", slope,
        deterministic=bool(layer.deterministic) or torch.are_deterministic_algorithms_enabled(),
        needs_grad=needs_grad and torch.is_grad_enabled(), backend=layer.backend, dropout=dropout,
    )  # fmt: skip
    return whole_layer(topology, options, given, vectors)


def _tensors_of(
    layer: Any, x: Tensor, edge: Tensor | None, width: int
) -> tuple[LayerTensors, list[Tensor]] | None:
    """None unless every projection only multiplies, and every parameter is stored as it is used."""
    (modules, parameters), (for_keys, for_queries) = members_of(layer), layer._projections()
    unused: Any = None, None
    key = _parameters_of(modules.get(for_keys), width, x)
    query = unused if for_queries is None else _parameters_of(modules.get(for_queries), width, x)
    edges = unused if edge is None else _parameters_of(modules.get("lin_edge"), width, edge)
    if key is None or query is None or edges is None or edges[1] is not None:
        return None
    try:  # pruning and parametrizations move a parameter out of this table
        vectors = [parameters[name] for name in layer._vectors[: 2 if edge is None else 3]]
        bias = parameters["bias"]
    except KeyError:
        return None
    return LayerTensors(x, key[0], key[1], query[0], query[1], edge, edges[0], bias), vectors


def _parameters_of(projection: Any, width: int, x: Tensor) -> tuple[Any, Any] | None:
    """Its weight and bias, if they take ``x`` to that width and it does nothing else."""
    parameters = members_of(projection)[1] if is_bare(projection) else {}
    weight = parameters.get("weight")
    if weight is None or weight.shape != (width, x.shape[1]) or "bias" not in parameters:
        return None
    return weight, parameters["bias"]
