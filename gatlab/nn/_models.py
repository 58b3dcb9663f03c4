"""Stacks of layers for node classification."""

from collections.abc import Sequence
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from gatlab.graph import CscGraph
from gatlab.nn._conv import GATConv, GATv2Conv
from gatlab.nn._mean import MeanConv
from gatlab.nn.features import feature_dropout

Graph = Tensor | CscGraph


class _Stack(nn.Module):
    def __init__(self, layers: list[nn.Module], dropout: float) -> None:
        super().__init__()
        self.layers, self.dropout = nn.ModuleList(layers), dropout

    def _per_layer(self, name: str, value: Any) -> Sequence[Any]:
        if not isinstance(value, list | tuple):
            return [value] * len(self.layers)
        if len(value) != len(self.layers):
            raise ValueError(
                f"{type(self).__name__}: {name} is a list, so it needs one entry for each of the "
                f"{len(self.layers)} layers, got {len(value)}. A sampler needs a fanout per layer."
            )
        return value

    def _run(self, x: Tensor, **arguments: Any) -> Tensor:
        columns = [self._per_layer(name, value) for name, value in arguments.items()]
        for depth, layer in enumerate(self.layers):
            x = feature_dropout(F.elu(x) if depth else x, self.dropout, self.training)
            x = layer(x, *(column[depth] for column in columns))
        return x


def _input_widths(caller: str, in_channels: int, hidden: int, num_layers: int) -> list[int]:
    if num_layers < 1:
        raise ValueError(f"{caller}: num_layers must be 1 or more, got {num_layers}")
    return [in_channels] + [hidden] * (num_layers - 1)


class GATModel(_Stack):
    """Attention layers with ELU between them, and dropout on every layer's input and attention.

    The defaults are the GAT paper's model for Cora. It returns logits.

    Args:
        in_channels: The features' width, or -1 to take it from the first input.
        out_channels: The number of classes.
        hidden_channels: The width of a hidden head.
        heads: The heads of each hidden layer, side by side.
        output_heads: The heads of the last layer, which are averaged.
        num_layers: The number of layers.
        dropout: The probability of dropping an input, and an edge's attention.
        v2: Whether the layers are :class:`GATv2Conv` rather than :class:`GATConv`.
        **layer_options: For every layer: ``edge_dim``, ``residual``, ``backend`` and so on.

    Example:
        >>> from gatlab.nn import GATModel
        >>> graph = gatlab.CscGraph.from_edge_index([[0, 1, 2], [1, 2, 0]])
        >>> GATModel(10, 4)(torch.randn(3, 10), graph).shape
        torch.Size([3, 4])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        hidden_channels: int = 8,
        heads: int = 8,
        output_heads: int = 1,
        num_layers: int = 2,
        dropout: float = 0.6,
        v2: bool = False,
        **layer_options: Any,
    ) -> None:
        conv, options = GATv2Conv if v2 else GATConv, {"dropout": dropout, **layer_options}
        *inner, last = _input_widths("GATModel", in_channels, heads * hidden_channels, num_layers)
        layers: list[nn.Module] = [conv(size, hidden_channels, heads, **options) for size in inner]
        layers.append(conv(last, out_channels, output_heads, concat=False, **options))
        super().__init__(layers, dropout)

    def forward(
        self,
        x: Tensor,
        graph: Graph | Sequence[Graph],
        edge_attr: Tensor | Sequence[Tensor] | None = None,
    ) -> Tensor:
        """Returns one row of logits per destination of the last layer.

        Args:
            x: ``[nodes, in_channels]``, dense or sparse.
            graph: Any graph that a layer takes; or a list with one per layer, such as a sampled
                batch's blocks.
            edge_attr: Edge features, or a list with those of each layer.
        """
        return self._run(x, graph=graph, edge_attr=edge_attr)


class MeanModel(_Stack):
    """:class:`GATModel` without attention: the same stack, of :class:`MeanConv` layers.

    Args:
        in_channels: The features' width, or -1 to take it from the first input.
        out_channels: The number of classes.
        hidden_channels: The width of a hidden layer.
        num_layers: The number of layers.
        dropout: The probability of dropping an input.
        **layer_options: For every layer.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        hidden_channels: int = 64,
        num_layers: int = 2,
        dropout: float = 0.6,
        **layer_options: Any,
    ) -> None:
        sizes = _input_widths("MeanModel", in_channels, hidden_channels, num_layers)
        pairs = zip(sizes, [*sizes[1:], out_channels], strict=True)
        super().__init__([MeanConv(*pair, **layer_options) for pair in pairs], dropout)

    def forward(self, x: Tensor, graph: Graph | Sequence[Graph]) -> Tensor:
        """As :meth:`GATModel.forward`."""
        return self._run(x, graph=graph)
