"""``GATConv`` and ``GATv2Conv``, with PyTorch Geometric's arguments and parameter names."""

import warnings
from typing import Any

import torch
from torch import Tensor

from gatlab.graph import CscGraph
from gatlab.nn._features import Features, first_rows
from gatlab.nn._layer import AttentionLayer, Result
from gatlab.nn._linear import Linear


class GATConv(AttentionLayer):
    """A graph attention layer (Veličković et al., 2018) on :func:`gatlab.mha_gat`.

    It replaces ``torch_geometric.nn.GATConv``, and loads and saves the same ``state_dict``.

    Args:
        in_channels: The input's width; a pair for sources and destinations with a projection each;
            or -1 to take it from the first input.
        out_channels: The width of one head.
        heads: The number of heads.
        concat: Whether to put the heads side by side, or to take their mean.
        negative_slope: The slope of the leaky ReLU below 0.
        dropout: The probability of dropping an edge's attention while training.
        add_self_loops: Whether to replace the graph's self-loops by one for each node that is both
            a source and a destination. Turn it off if the two sides are different things.
        edge_dim: The width of the edge features. Without it they are ignored, with a warning.
        fill_value: The self-loops' edge features: a number, a tensor, or ``"add"``, ``"mean"``,
            ``"min"``, ``"max"`` or ``"mul"`` of the node's other incoming edges.
        bias: Whether to add a learned bias.
        residual: Whether to add a learned projection of the destination's own input.
        backend: As for :func:`gatlab.mha_gat`.
        deterministic: As for :func:`gatlab.mha_gat`.
        high_precision_dgrad: As for :func:`gatlab.mha_gat`.
        high_precision_wgrad: As for :func:`gatlab.mha_gat`.
        **kwargs: ``aggr``, ``flow`` and the like are accepted with their default values only.

    Example:
        >>> from gatlab.nn import GATConv
        >>> layer, edge_index = GATConv(5, 4, heads=2), torch.tensor([[0, 1], [0, 0]])  # 0>0, 1>0
        >>> out, (edges, alpha) = layer(torch.ones(2, 5), edge_index, return_attention_weights=True)
        >>> out.shape, edges.tolist(), alpha[:, 0].tolist()
        (torch.Size([2, 8]), [[1, 0, 1], [0, 0, 1]], [0.5, 0.5, 1.0])
    """

    v2 = False

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        heads: int = 1,
        concat: bool = True,
        negative_slope: float = 0.2,
        dropout: float = 0.0,
        add_self_loops: bool = True,
        edge_dim: int | None = None,
        fill_value: float | Tensor | str = "mean",
        bias: bool = True,
        residual: bool = False,
        *,
        backend: str = "auto",
        deterministic: bool = False,
        high_precision_dgrad: bool = False,
        high_precision_wgrad: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            in_channels, out_channels, heads, concat, negative_slope, dropout, add_self_loops,
            edge_dim, fill_value, residual, backend, deterministic, kwargs,
        )  # fmt: skip
        if high_precision_dgrad and not high_precision_wgrad:
            raise ValueError("GATConv: high_precision_dgrad=True needs high_precision_wgrad=True")
        self.high_precision_dgrad = high_precision_dgrad
        self.high_precision_wgrad = high_precision_wgrad
        two, (src_size, dst_size) = isinstance(in_channels, tuple | list), self._input_sizes
        self.lin: Any = None if two else Linear(src_size, heads * out_channels)
        self.lin_src: Any = Linear(src_size, heads * out_channels) if two else None
        self.lin_dst: Any = Linear(dst_size, heads * out_channels) if two else None
        self.att_src, self.att_dst = self._attention_vector(), self._attention_vector()
        self.register_parameter("att_edge", None if edge_dim is None else self._attention_vector())
        self._add_shared_parts(bias)

    def forward(
        self,
        x: Features,
        edge_index: Tensor | CscGraph,
        edge_attr: Tensor | None = None,
        size: tuple[int, int] | None = None,
        return_attention_weights: bool | None = None,
    ) -> Result:
        """Returns one row per destination.

        Args:
            x: ``[nodes, in_channels]``, dense or sparse; if the graph has fewer destinations than
                sources, they are the first rows. Or a pair of the sources' and the destinations'
                features, where the latter may be None.
            edge_index: ``[2, edges]`` sources and destinations; a torch sparse adjacency
                ``[destination, source]``; or a :class:`gatlab.CscGraph`.
            edge_attr: ``[edges, edge_dim]``, or ``[edges]``.
            size: The numbers of sources and destinations, where ``x`` does not tell them.
            return_attention_weights: Whether to return ``(out, (edge_index, alpha))``. ``alpha`` is
                ``[edges, heads]`` after dropout, and belongs to *that* ``edge_index``, which has
                the self-loops. For an adjacency, it is an adjacency that holds ``alpha``.
        """
        if edge_attr is not None and self.lin_edge is None and not torch.compiler.is_compiling():
            warnings.warn(
                "GATConv ignores edge_attr, since it was built without edge_dim. For one weight "
                "per edge, pass edge_dim=1.",
                stacklevel=1,
            )
        return self._attend(x, edge_index, edge_attr, size, bool(return_attention_weights))

    def _project(
        self, src: Tensor, dst: Tensor | None, graph: CscGraph
    ) -> tuple[Tensor, Tensor | None]:
        two = self.lin is None
        projected = (self.lin_src if two else self.lin)(src)
        if dst is None:
            return projected, projected.new_zeros(graph.num_dst_nodes, projected.shape[1])
        if dst is src and not two:
            return projected, None
        return projected, first_rows(self.lin_dst if two else self.lin, dst, graph.num_dst_nodes)

    def _weights(self, with_edges: bool) -> Tensor:
        parts: list[Any] = [self.att_src, self.att_dst, self.att_edge]
        return torch.cat(parts if with_edges else parts[:2]).flatten()

    def _flags(self) -> dict[str, bool]:
        return {
            "high_precision_dgrad": self.high_precision_dgrad,
            "high_precision_wgrad": self.high_precision_wgrad,
        }


class GATv2Conv(AttentionLayer):
    """A GATv2 layer (Brody et al., 2022) on :func:`gatlab.mha_gat_v2`.

    It replaces ``torch_geometric.nn.GATv2Conv``. Arguments that are not listed here are as for
    :class:`GATConv`.

    Args:
        bias: Whether the output and the two projections have a learned bias.
        share_weights: Whether sources and destinations use one projection.
        high_precision_grad: As for :func:`gatlab.mha_gat_v2`.

    Example:
        >>> from gatlab.nn import GATv2Conv
        >>> graph = gatlab.CscGraph.from_edge_index([[0, 1, 2], [1, 2, 0]])
        >>> GATv2Conv(-1, 4, heads=2, concat=False)(torch.randn(3, 7), graph).shape
        torch.Size([3, 4])
    """

    v2 = True

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        heads: int = 1,
        concat: bool = True,
        negative_slope: float = 0.2,
        dropout: float = 0.0,
        add_self_loops: bool = True,
        edge_dim: int | None = None,
        fill_value: float | Tensor | str = "mean",
        bias: bool = True,
        share_weights: bool = False,
        residual: bool = False,
        *,
        backend: str = "auto",
        deterministic: bool = False,
        high_precision_grad: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            in_channels, out_channels, heads, concat, negative_slope, dropout, add_self_loops,
            edge_dim, fill_value, residual, backend, deterministic, kwargs,
        )  # fmt: skip
        self.share_weights, self.high_precision_grad = share_weights, high_precision_grad
        src_size, dst_size = self._input_sizes
        self.lin_l = Linear(src_size, heads * out_channels, bias)
        self.lin_r = self.lin_l if share_weights else Linear(dst_size, heads * out_channels, bias)
        self.att = self._attention_vector()
        self._add_shared_parts(bias)

    def forward(
        self,
        x: Features,
        edge_index: Tensor | CscGraph,
        edge_attr: Tensor | None = None,
        return_attention_weights: bool | None = None,
    ) -> Result:
        """As :meth:`GATConv.forward`, but the destinations must have features."""
        if edge_attr is not None and self.lin_edge is None:
            raise ValueError("GATv2Conv: edge_attr needs a layer that was built with edge_dim")
        return self._attend(x, edge_index, edge_attr, None, bool(return_attention_weights))

    def _project(
        self, src: Tensor, dst: Tensor | None, graph: CscGraph
    ) -> tuple[Tensor, Tensor | None]:
        if dst is None:
            raise ValueError("GATv2Conv: the destinations need features, but x is (src, None)")
        if dst is src and self.share_weights:
            return self.lin_l(src), None
        return self.lin_l(src), first_rows(self.lin_r, dst, graph.num_dst_nodes)

    def _weights(self, with_edges: bool) -> Tensor:
        return self.att.flatten()

    def _flags(self) -> dict[str, bool]:
        return {"high_precision_grad": self.high_precision_grad}
