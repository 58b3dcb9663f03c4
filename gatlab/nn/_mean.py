"""The layer that attention is compared with."""

from typing import Any

import torch
import torch_geometric.nn as pyg
from torch import Tensor, nn
from torch_geometric import utils

from gatlab.graph.csc import CscGraph, graph_of
from gatlab.nn._edges import layer_edges
from gatlab.nn._layer import FusedLayer, for_message_passing
from gatlab.nn._settings import check_settings
from gatlab.nn.features import Features, project, split_features
from gatlab.ops import agg_simple
from gatlab.ops.explain import checked_call


class MeanConv(FusedLayer):
    """:class:`GATConv` with equal attention: the mean of the projected neighbours, plus a bias.

    Args:
        in_channels: The sources' width, or -1 to take it from the first input.
        out_channels: The output's width.
        add_self_loops: As for :class:`GATConv`.
        bias: Whether to add a learned bias.
        backend: As for :func:`gatlab.agg_simple`.

    Example:
        >>> from gatlab.nn import MeanConv
        >>> MeanConv(5, 3)(torch.randn(2, 5), torch.tensor([[1], [0]])).shape
        torch.Size([2, 3])
    """

    # propagate_type: (x: Tensor)
    _fused_aggregation = pyg.MeanAggregation

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        add_self_loops: bool = True,
        bias: bool = True,
        backend: str = "auto",
    ) -> None:
        check_settings(self, {}, add_self_loops=add_self_loops, bias=bias, backend=backend)
        super().__init__("mean", node_dim=0)
        self.add_self_loops, self.backend = add_self_loops, backend
        self.lin = pyg.Linear(in_channels, out_channels, bias=False, weight_initializer="glorot")
        self.bias = nn.Parameter(torch.zeros(out_channels)) if bias else None

    def reset_parameters(self) -> None:
        """Draws the weights anew (Glorot), and sets the bias to zero."""
        self.lin.reset_parameters()
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(self, x: Features, edge_index: Tensor | CscGraph) -> Tensor:
        """Takes ``x`` and ``edge_index`` as :meth:`GATConv.forward` does."""
        if self._runs_fused(edge_index):
            src, dst, counts = split_features("MeanConv", x, None)
            edges = layer_edges(self, edge_index, counts, self.add_self_loops, dst is not None)
            graph, rows = graph_of(edges.topology), project(self.lin, src)
            arguments: Any = {"node_features": rows, "aggr": "mean", "backend": self.backend}
            for observer in self._observers():
                observer.sees_fused(self, edges, checked_call(agg_simple, graph, **arguments))
            out = agg_simple(graph, **arguments)
        else:
            out = self._by_messages(*for_message_passing("MeanConv", x, edge_index, None))
        return out if self.bias is None else out + self.bias

    def _by_messages(self, x: Any, edges: Any, size: Any) -> Tensor:
        src, dst = (x, x) if isinstance(x, Tensor) else x
        size = size or (src.shape[0], (src if dst is None else dst).shape[0])
        if self.add_self_loops:
            edges, _ = utils.add_self_loops(utils.remove_self_loops(edges)[0], num_nodes=size)
        return self.propagate(edges, x=project(self.lin, src), size=size)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.lin.in_channels}, {self.lin.out_channels})"
