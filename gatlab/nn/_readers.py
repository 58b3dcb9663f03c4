"""From what a layer computes to its attention, on either path."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
import torch_geometric.nn as pyg
from torch import Tensor, nn
from torch_geometric.utils import is_sparse

from gatlab.backends.reference import backend as reference
from gatlab.backends.reference import equations
from gatlab.graph.csc import CscGraph, graph_of
from gatlab.nn._edges import LayerEdges, edge_list, vector_values
from gatlab.nn._observer import Observer
from gatlab.nn._other_convs import AttentionalAggregation

READABLE = (pyg.GATConv, pyg.GATv2Conv, pyg.TransformerConv)  # on either path
# Besides any layer of message passing that calls a softmax.
_OTHER_ATTENTION = (
    nn.MultiheadAttention,
    pyg.AttentionalAggregation,
    pyg.DenseGATConv,
    pyg.DNAConv,
    pyg.FAConv,
    pyg.GPSConv,
)

# Takes the graph, the logits and the attention as `[edges, heads]`, and perhaps an edge type.
Report = Callable[..., None]


class Reader(Observer):
    """Computes one layer's attention on the side, and draws no random numbers for that."""

    def __init__(self, report: Report) -> None:
        self._report, self._scores = report, _ScoreReader()

    def attach(self, layer: pyg.MessagePassing) -> list[Any]:
        """Returns the hooks' handles."""
        return [
            layer.register_edge_update_forward_hook(self._scores),
            layer.register_propagate_forward_hook(self),
        ]

    @torch.no_grad()
    def sees_fused(self, layer: pyg.MessagePassing, edges: LayerEdges, call: Any) -> None:
        # In at least fp32, on the values that the operation gets: it rounds the weights too.
        ends, inputs = reference.prepare(call)
        logits, topology = reference.logits(call, ends, inputs), edges.topology
        weights, start = equations.softmax(ends, logits), 0
        for kind, given, counts in edges.relations:
            graph = CscGraph.from_edge_index(edge_list(given), counts)
            own, start = slice(start, start + graph.num_edges), start + graph.num_edges
            # One type's logits do not give its weights if the softmax took in other types too.
            self._report(graph, None if edges.relations[1:] else logits[own], weights[own], kind)
        if edges.relations:
            return
        edge_index, ids = edges.listed()
        graph = graph_of(topology)
        if not isinstance(ids, slice):
            graph = CscGraph.from_edge_index(edge_index, (topology.num_src, topology.num_dst))
        self._report(graph, logits[ids], weights[ids])

    @torch.no_grad()
    def __call__(self, layer: pyg.MessagePassing, inputs: Any, output: Tensor) -> None:
        """After ``propagate``, which knows the edges and the numbers of nodes."""
        if not isinstance(layer, READABLE):
            return
        given, size, arguments = inputs
        edges = _edges_of(layer, given)
        logits, attention = self._scores.take(layer, arguments.get("alpha"))
        if isinstance(layer, pyg.TransformerConv):
            attention = layer._alpha  # where `message` leaves the weights before dropout
            if _is_stock(layer, "message"):
                keys, queries = arguments["key"][edges[0]], arguments["query"][edges[1]]
                logits = _logits(layer, keys, queries, _edge_attr(given, arguments))
        if not isinstance(attention, Tensor) or attention.shape[:-1] != (edges.shape[1],):
            return
        num_src, num_dst = size if layer.flow == "source_to_target" else size[::-1]
        graph = CscGraph.from_edge_index(edges, (num_src, num_src if num_dst is None else num_dst))
        attention = attention.detach().to(torch.promote_types(attention.dtype, torch.float32))
        self._report(graph, None if logits is None else logits.to(attention), attention)


class _ScoreReader(Observer):
    """GAT and GATv2 score their edges in ``edge_update``, before ``propagate``."""

    def __init__(self) -> None:
        self._found: tuple[Tensor | None, Any, Any] = None, None, None
        self._busy = False

    def take(self, layer: pyg.MessagePassing, used: Any) -> tuple[Tensor | None, Any]:
        """The logits and the attention of the last call, once. ``used`` weighted its messages."""
        (logits, attention, returned), self._found = self._found, (None, None, None)
        if used is None or used is returned:
            return logits, attention
        # A subclass has changed the weights since. Its dropout cannot be taken out of those.
        return None, None if _drops(layer) else used

    @torch.no_grad()
    def __call__(self, layer: pyg.MessagePassing, inputs: Any, output: Tensor) -> None:
        if self._busy:
            return
        (given, size, arguments), attention = inputs, output
        # The code that PyG generates hands its hooks rows per edge; its plain code, rows per node.
        per_edge = any(name.endswith(("_i", "_j")) for name in arguments)
        if _drops(layer):
            layer.training, self._busy = False, True
            try:
                again = layer.edge_update if per_edge else partial(layer.edge_updater, given, size)
                attention = again(**arguments)
            finally:
                layer.training, self._busy = True, False
        logits = None
        if _is_stock(layer, "edge_update"):
            name = "alpha" if isinstance(layer, pyg.GATConv) else "x"
            if per_edge:
                rows = [arguments[f"{name}_j"], arguments[f"{name}_i"]]
            else:
                sides = arguments[name][:: 1 if layer.flow == "source_to_target" else -1]
                ends = zip(sides, _edges_of(layer, given), strict=True)
                rows = [None if nodes is None else nodes[end] for nodes, end in ends]
            logits = _logits(layer, rows[0], rows[1], _edge_attr(given, arguments))
        self._found = logits, attention, output


def _drops(layer: pyg.MessagePassing) -> bool:
    return layer.training and layer.dropout > 0


def _edges_of(layer: pyg.MessagePassing, given: Any) -> Tensor:
    """Sources and destinations, in the order of the layer's messages."""
    is_forward = layer.flow == "source_to_target" or is_sparse(given)
    return edge_list(given) if is_forward else edge_list(given).flip(0)


def _edge_attr(given: Any, arguments: dict[str, Any]) -> Tensor | None:
    edge_attr = arguments.get("edge_attr")
    return vector_values(given) if edge_attr is None else edge_attr


def _is_stock(layer: pyg.MessagePassing, step: str) -> bool:
    parent = next(kind for kind in READABLE if isinstance(layer, kind))
    return getattr(getattr(layer, step), "__func__", None) is getattr(parent, step)


def _logits(layer: Any, src: Tensor, dst: Tensor | None, edge_attr: Tensor | None) -> Tensor:
    """PyTorch Geometric keeps only the softmax, so its logits are worked out again here."""
    edge = None
    if edge_attr is not None and layer.lin_edge is not None and len(edge_attr):
        edge = layer.lin_edge(edge_attr.reshape(len(edge_attr), -1)).unflatten(1, (layer.heads, -1))
    if isinstance(layer, pyg.GATConv):  # its nodes have already been reduced to a number per head
        total = src if dst is None else src + dst
        total = total if edge is None else total + (edge * layer.att_edge).sum(-1)
        return F.leaky_relu(total, layer.negative_slope)
    assert dst is not None
    src = src if edge is None else src + edge
    if isinstance(layer, pyg.GATv2Conv):
        return (F.leaky_relu(src + dst, layer.negative_slope) * layer.att).sum(-1)
    return (src * dst).sum(-1) / layer.out_channels**0.5


def has_attention(layer: Any) -> bool:
    if isinstance(layer, torch.jit.ScriptModule):
        return layer.original_name in [kind.__name__ for kind in READABLE]
    if isinstance(layer, pyg.GeneralConv | pyg.HypergraphConv):  # where it is an option
        return bool(getattr(layer, "attention", False) or getattr(layer, "use_attention", False))
    if not isinstance(layer, pyg.MessagePassing):
        return isinstance(layer, _OTHER_ATTENTION) and not isinstance(layer, AttentionalAggregation)
    methods = (method for _, method in inspect.getmembers(type(layer), inspect.isfunction))
    names = (name for method in methods for name in inspect.unwrap(method).__code__.co_names)
    return isinstance(layer, _OTHER_ATTENTION) or "softmax" in names
