"""The layer that attention is compared with."""

import torch
from torch import Tensor, nn

from gatlab.graph import CscGraph
from gatlab.nn import _edges
from gatlab.nn._features import Features, split_features
from gatlab.nn._linear import Linear
from gatlab.ops import agg_simple


class MeanConv(nn.Module):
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

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        add_self_loops: bool = True,
        bias: bool = True,
        backend: str = "auto",
    ) -> None:
        super().__init__()
        self.add_self_loops, self.backend = add_self_loops, backend
        self.lin = Linear(in_channels, out_channels)
        self.bias = nn.Parameter(torch.zeros(out_channels)) if bias else None

    def reset_parameters(self) -> None:
        """Draws the weights anew (Glorot), and sets the bias to zero."""
        self.lin.reset_parameters()
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(self, x: Features, edge_index: Tensor | CscGraph) -> Tensor:
        """Takes ``x`` and ``edge_index`` as :meth:`GATConv.forward` does."""
        src, _, counts = split_features("MeanConv", x, None)
        graph = _edges.resolve("MeanConv", edge_index, counts, self.add_self_loops, False).graph
        out = agg_simple(graph, node_features=self.lin(src), aggr="mean", backend=self.backend)
        return out if self.bias is None else out + self.bias
