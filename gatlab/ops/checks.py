"""Argument checks that the operations share. They read shapes and dtypes, never values."""

import math
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any

import torch
from torch import Tensor

from gatlab._tensors import is_plain, is_transformed
from gatlab._torch_private import is_watched
from gatlab.graph.topology import Topology
from gatlab.scores.score import ACTIVATIONS, AttentionCall, AttentionInputs, AttentionOptions, Score

_FLOATS = (torch.float32, torch.float16, torch.bfloat16, torch.float64)
# The kernels take alpha as an fp32, in which anything smaller is 0.
_SMALLEST_SLOPE = torch.finfo(torch.float32).tiny
_FEW_NODES = ". If the graph's last nodes have no edges, build it with num_nodes."
# For each allowed number of dimensions, the names of all but the first.
Shapes = dict[int, str]
_MATRIX, BY_HEAD = {2: ", width"}, {3: ", heads, width", 2: ", width"}


def check_switches(operation: str, switches: dict[str, Any]) -> None:
    """A switch is not taken by its truth alone, or ``"False"`` would turn it on."""
    for name, value in switches.items():
        if type(value) is bool:
            continue
        if getattr(value, "ndim", 0) != 0 or value not in (False, True, None):
            raise TypeError(f"{operation}: {name} must be True or False, got {value!r}")


def not_one_of(operation: str, name: str, value: Any, allowed: Collection[str]) -> ValueError:
    names = ", ".join(repr(option) for option in allowed)
    return ValueError(f"{operation}: {name} must be one of {names}, got {value!r}")


def is_in_csc_order(operation: str, topology: Topology, what: str, name: str, order: Any) -> bool:
    """cuDNN takes some inputs by CSC position. Where edge ids differ, the caller must choose."""
    if order is not None and order not in ("csc", "edges"):
        raise not_one_of(operation, name, order, ("csc", "edges"))
    if order is None and what and topology.edge_ids is not None:
        raise ValueError(
            f"{operation}: this graph's edges are not known to be sorted by destination, so {what} "
            f"could be in two orders. Pass {name}='edges' if they follow your edge_index, or "
            f"{name}='csc' if they follow the CSC positions."
        )
    return order == "csc"


def checked_attention(
    score: Score,
    topology: Topology,
    x: dict[str, Any],
    settings: dict[str, Any],
    names: Mapping[str, str],
    bias: Tensor | None = None,
) -> AttentionCall:
    """The record of a call, from an operation or from a layer. Autocast takes effect here.

    ``x`` and ``settings`` have the caller's values for the fields of ``AttentionInputs`` and of
    ``AttentionOptions``. ``names`` has the caller's names for the tensors that may not be None.
    """
    check, given = Checker(score.operation, topology), x.get
    heads, p, activation, alpha = _checked_numbers(score.operation, settings)
    num_src, num_dst, num_edges = topology.num_src, topology.num_dst, topology.num_edges
    key = check.features(names.get("key", "key"), x["key"], num_src, "source node")
    query, value, edge, weights = given("query"), given("value"), given("edge"), given("weights")
    score_bias, score_weight = given("score_bias"), given("score_weight")
    edge_weight, mask = given("edge_weight"), given("dropout_mask")
    if query is not None or "query" in names:
        query = check.features(names.get("query", "query"), query, num_dst, "destination node")
    if value is not None or "value" in names:
        value = check.features(names.get("value", "value"), value, num_src, "source node")
    if edge is not None:
        edge = check.features("edge_features", edge, num_edges, "edge")
    if weights is not None or "weights" in names:
        weights = check.weights("attn_weights", weights)
    if score_bias is not None:
        score_bias = check.per_head_and_edge("score_bias", score_bias, heads)
    if score_weight is not None:
        score_weight = check.per_head_and_edge("score_weight", score_weight, heads)
    if mask is not None:
        mask = check.per_head_and_edge("dropout_mask", mask, heads).detach()
    edge_weight = None if edge_weight is None else check.tensor("edge weight", edge_weight)
    bias = None if bias is None else check.tensor("bias", bias)
    inputs = AttentionInputs(
        key, query, value, edge, weights, score_bias, score_weight, edge_weight, mask
    )
    _check_widths(score, inputs, heads)

    half, autocast = key.dtype.itemsize == 2, check.autocast_dtype is not None
    fp32_weights = weights is not None and weights.dtype == torch.float32
    options = AttentionOptions(  # by position, which takes half the time
        score,
        heads,
        bool(settings["concat_heads"]),
        activation,
        alpha,
        bool(settings.get("norm_by_dim")),
        bool(settings["return_attention"]),
        bool(settings["deterministic"]) or torch.are_deterministic_algorithms_enabled(),
        check.needs_grad and torch.is_grad_enabled(),
        half and (bool(settings["fp32_feature_grads"]) or autocast),
        half and (bool(settings.get("fp32_weight_grads")) or autocast or fp32_weights),
        settings["backend"],
        p,
    )
    transformed = check.watched and is_transformed(inputs)
    return AttentionCall(topology, inputs, options, check.plain, transformed, None, bias)


def _checked_numbers(operation: str, settings: dict[str, Any]) -> tuple[int, float, str, float]:
    """In each test of a type the usual one comes first, since ``Real`` answers slowly."""
    heads, p = settings["num_heads"], settings["dropout"]
    activation, alpha = settings.get("activation", "linear"), settings.get("activation_alpha", 0.0)
    if not isinstance(heads, (int, Integral)) or isinstance(heads, bool) or heads < 1:
        raise ValueError(f"{operation}: num_heads must be an int of 1 or more, got {heads!r}")
    if not isinstance(p, (float, int, Real)) or not 0 <= float(p) <= 1:
        cure = ". A tensor of factors is a dropout_mask" if isinstance(p, Tensor) else ""
        raise ValueError(f"{operation}: dropout must be a probability, got {p!r:.60}{cure}")
    if activation not in ACTIVATIONS:
        raise not_one_of(operation, "activation", activation, ACTIVATIONS)
    if not isinstance(alpha, (float, Real)) or not abs(float(alpha)) < math.inf:
        raise ValueError(f"{operation}: activation_alpha must be a finite number, got {alpha!r}")
    if activation == "leaky_relu" and 0 <= float(alpha) < _SMALLEST_SLOPE:
        activation = "relu"  # the same function, and cuDNN refuses a slope of 0
    return int(heads), float(p), activation, float(alpha)


def _check_widths(score: Score, x: AttentionInputs, heads: int) -> None:
    operation = score.operation
    node_dim, edge_dim = x.key.shape[1], 0 if x.edge is None else x.edge.shape[1]
    edge_dim = edge_dim if x.edge_weight is None else x.edge_weight.shape[0]
    if (x.query is not None and x.query.shape[1] != node_dim) or (
        x.value is not None and x.value.shape[1] != node_dim
    ):
        widths = [part.shape[1] for part in x[:3] if part is not None]
        what = "sources and destinations" if x.value is None else "keys, queries and values"
        got = f"{', '.join(map(str, widths[:-1]))} and {widths[-1]}"
        raise ValueError(f"{operation}: the features of {what} must have one width, got {got}")
    if node_dim == 0 or node_dim % heads:
        raise ValueError(
            f"{operation}: the features' width must be a positive multiple of num_heads "
            f"({heads}), got {node_dim}"
        )
    if x.edge is not None and score.adds_edge_features and edge_dim != node_dim:
        raise ValueError(
            f"{operation}: edge_features are added to the node features, so they must "
            f"have width {node_dim}, got {edge_dim}. Project them with a linear layer."
        )
    if x.edge is not None and (edge_dim == 0 or edge_dim % heads):
        raise ValueError(
            f"{operation}: the width of edge_features must be a positive multiple of "
            f"num_heads ({heads}), got {edge_dim}. Project them with a linear layer."
        )
    if x.weights is None:
        return
    parts = score.weight_parts(node_dim, edge_dim)
    length = sum(parts.values())
    # A layer's vectors come stacked, as `[parts, heads, width]`.
    is_flat = x.weights.ndim == 1 or x.weights.shape[1:] == (heads, node_dim // heads)
    if x.weights.numel() != length or not is_flat:
        layout = ", ".join(f"{size} {part}" for part, size in parts.items() if size)
        raise ValueError(
            f"{operation}: attn_weights must have shape [{length}] ({layout}), got "
            f"{list(x.weights.shape)}"
        )


class Checker:
    """Checks the tensors of one call against its graph."""

    def __init__(self, operation: str, topology: Topology) -> None:
        self.operation, self.topology, self.needs_grad = operation, topology, False
        self.dtype: torch.dtype | None = None  # that of the first features
        self.watched = is_watched()
        self.plain = not self.watched  # and all tensors so far are ordinary ones
        # `register_autocast` would fix a single dtype.
        kind = self.topology.device_type
        autocast = kind != "meta" and torch.is_autocast_enabled(kind)
        self.autocast_dtype = torch.get_autocast_dtype(kind) if autocast else None

    def tensor(self, name: str, value: Any) -> Tensor:
        if not isinstance(value, Tensor) or value.layout != torch.strided or value.is_nested:
            got = type(value).__name__
            if isinstance(value, Tensor):
                got = "a nested tensor" if value.is_nested else str(value.layout)
            raise TypeError(f"{self.operation}: {name} must be a dense torch.Tensor, got {got}")
        if value.device != self.topology.device:
            raise ValueError(
                f"{self.operation}: {name} is on {value.device}, but the graph is on "
                f"{self.topology.device}. Move one of them with .to(device)."
            )
        traced = self.watched and torch.compiler.is_compiling()
        if not traced and not is_plain(self.operation, name, value):
            self.plain = False
        self.needs_grad = self.needs_grad or value.requires_grad
        return value

    def features(
        self, name: str, value: Any, rows: int, row_meaning: str, shapes: Shapes = _MATRIX
    ) -> Tensor:
        """Rows of the call's one dtype; under autocast, cast to that. Numbers keep their dtype."""
        tensor = self.tensor(name, value)
        if tensor.dtype not in _FLOATS:
            raise TypeError(
                f"{self.operation}: {name} must be float32, float16, bfloat16 or float64, got "
                f"{tensor.dtype}. Convert it with .float()."
            )
        if tensor.ndim not in shapes or tensor.shape[0] != rows:
            allowed = " or ".join([f"[{rows}{rest}]" for rest in shapes.values()])
            raise ValueError(
                f"{self.operation}: {name} must have shape {allowed}, one row per {row_meaning}, "
                f"got {list(tensor.shape)}{_FEW_NODES * ('node' in row_meaning)}"
            )
        if shapes[2] != _MATRIX[2]:  # no rows of features
            return tensor
        if self.autocast_dtype is not None and tensor.dtype != torch.float64:
            tensor = tensor.to(self.autocast_dtype)
        if self.dtype is None:
            self.dtype = tensor.dtype
        elif tensor.dtype != self.dtype:
            raise TypeError(
                f"{self.operation}: {name} is {tensor.dtype}, but the other features are "
                f"{self.dtype}. Convert them to one dtype."
            )
        return tensor

    def weights(self, name: str, value: Any) -> Tensor:
        """In the features' dtype, or in fp32 beside 16 bits."""
        weights, dtype = self.tensor(name, value), self.dtype
        if dtype is None or weights.dtype == dtype:
            return weights
        half, autocast = dtype.itemsize == 2, self.autocast_dtype is not None
        if half and (weights.dtype == torch.float32 or (autocast and weights.is_floating_point())):
            return weights.float()
        raise TypeError(
            f"{self.operation}: {name} must be {dtype} like the features"
            f"{' or torch.float32' if half else ''}, got {weights.dtype}"
        )

    def per_head_and_edge(self, name: str, value: Any, num_heads: int) -> Tensor:
        """``[num_heads, num_edges]`` in fp32, or in fp64 beside such features."""
        tensor, num_edges = self.tensor(name, value), self.topology.num_edges
        if self.autocast_dtype is not None and tensor.dtype == self.autocast_dtype:
            tensor = tensor.float()  # it comes from a layer that autocast has run in 16 bits
        if tensor.dtype != torch.float32 and not tensor.dtype == self.dtype == torch.float64:
            cure = "Convert it with .float(); for a mask, use torch.where(keep, 0.0, -torch.inf)."
            if name == "dropout_mask":
                cure = (
                    "It holds factors, 0 or 1 / (1 - p): make one with "
                    "F.dropout(torch.ones(num_heads, num_edges), p)."
                )
            raise TypeError(f"{self.operation}: {name} must be float32, got {tensor.dtype}. {cure}")
        if tensor.shape != (num_heads, num_edges):
            raise ValueError(
                f"{self.operation}: {name} must have shape [{num_heads}, {num_edges}] "
                f"(num_heads, num_edges), got {list(tensor.shape)}"
            )
        return tensor
