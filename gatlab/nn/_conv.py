"""PyTorch Geometric's ``GATConv`` and ``GATv2Conv``, fused."""

import warnings
from typing import Any

import torch
import torch_geometric.nn as pyg
from torch import Tensor

from gatlab.graph import CscGraph
from gatlab.nn import _edges
from gatlab.nn._checkpoints import rename_older_keys
from gatlab.nn._features import Features, are_two_kinds, first_rows, split_features
from gatlab.nn._layer import AttentionLayer, Result
from gatlab.nn._linear import adopt_projections, is_bare, linear
from gatlab.nn._one_step import in_one_step
from gatlab.nn._settings import check_settings, plain_sizes
from gatlab.ops import mha_gat, mha_gat_v2
from gatlab.scores.internal import GAT, GAT_V2


class _GatLayer(AttentionLayer):
    """What GAT and GATv2 share: self-loops, a residual and a bias around the operation."""

    _warned_of_loops = False

    def _operate(
        self, graph: CscGraph, nodes: Any, edge: Tensor | None, with_attention: bool
    ) -> tuple[Tensor, Tensor | None]:
        """``edge`` has not been projected yet."""
        raise NotImplementedError

    def _project(self, src: Tensor, dst: Tensor | None, num_dst: int) -> Features:
        """``dst`` is ``src`` itself if the layer was given a single tensor."""
        raise NotImplementedError

    def _forward(
        self, x: Features, given: Any, edge_attr: Tensor | None, size: Any, with_attention: bool
    ) -> Result:
        caller = type(self).__name__
        if self.add_self_loops and not self._warned_of_loops and are_two_kinds(x, self.in_channels):
            self._warned_of_loops = True
            warnings.warn(
                f"{caller} adds self-loops, but its sources and destinations look like two kinds "
                "of node: destination 0 then hears source 0, and so on. If they are, build it with "
                "add_self_loops=False.",
                stacklevel=1,
            )
        if not self._runs_fused(given):
            asked = with_attention or None  # up to PyG 2.7, False would ask for it too
            return self._by_messages(
                x, given, size, edge_attr=edge_attr, return_attention_weights=asked
            )

        src, dst, counts = split_features(caller, x, size)
        edges = _edges.resolve(self, given, counts, self.add_self_loops, edge_attr is not None)
        # In the order in which PyTorch Geometric's lazy projections draw their weights.
        graph, residual = edges.graph, None
        if self.res is not None and dst is not None:
            residual = first_rows(self.res, dst, graph.num_dst_nodes)
        edge = self._edge_rows(edges, given, edge_attr)
        if dst is src and not with_attention:
            out = in_one_step(self, graph, src, edge)
            if out is not None:
                return out if residual is None else out + residual
        nodes = self._project(src, dst, graph.num_dst_nodes)
        out, alpha = self._operate(graph, nodes, edge, with_attention)
        if residual is not None:
            out = out + residual
        if self.bias is not None:
            out = out + self.bias
        return out if alpha is None else (out, (_edges.as_given(given, edges, alpha), alpha))


class GATConv(_GatLayer, pyg.GATConv):
    """A graph attention layer (Veličković et al., 2018) on :func:`gatlab.mha_gat`.

    It is a subclass of ``torch_geometric.nn.GATConv``, whose ``forward`` it runs where something
    needs single messages: see :func:`explain_paths`.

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
        **kwargs: ``aggr``, ``flow`` and the other arguments of ``MessagePassing``.

    Example:
        >>> from gatlab.nn import GATConv
        >>> layer, edge_index = GATConv(5, 4, heads=2), torch.tensor([[0, 1], [0, 0]])  # 0>0, 1>0
        >>> out, (edges, alpha) = layer(torch.ones(2, 5), edge_index, return_attention_weights=True)
        >>> out.shape, edges.tolist(), alpha[:, 0].tolist()
        (torch.Size([2, 8]), [[1, 0, 1], [0, 0, 1]], [0.5, 0.5, 1.0])
    """

    # PyG reads these two comments to generate the functions that the parent's `forward` calls.
    # edge_updater_type: (alpha: OptPairTensor, edge_attr: OptTensor)
    # propagate_type: (x: OptPairTensor, alpha: Tensor)
    _parent, _score = pyg.GATConv, GAT
    _vectors = ("att_src", "att_dst", "att_edge")
    v2 = False
    high_precision_dgrad = high_precision_wgrad = False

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
        check_settings(
            self, kwargs, in_channels=in_channels, out_channels=out_channels, heads=heads,
            concat=concat, dropout=dropout, add_self_loops=add_self_loops, fill_value=fill_value,
            bias=bias, residual=residual, backend=backend, deterministic=deterministic,
            high_precision_dgrad=high_precision_dgrad, high_precision_wgrad=high_precision_wgrad,
        )  # fmt: skip
        if high_precision_dgrad and not high_precision_wgrad:
            raise ValueError("GATConv: high_precision_dgrad=True needs high_precision_wgrad=True")
        super().__init__(
            plain_sizes(in_channels), out_channels, heads, concat, negative_slope, dropout,
            add_self_loops, edge_dim, fill_value, bias, residual, **kwargs,
        )  # fmt: skip
        adopt_projections(self)
        self.backend, self.deterministic = backend, deterministic
        self.high_precision_dgrad = high_precision_dgrad
        self.high_precision_wgrad = high_precision_wgrad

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
        return self._forward(x, edge_index, edge_attr, size, bool(return_attention_weights))

    def _projections(self) -> tuple[str | None, ...]:
        return ("lin_src", "lin_dst") if self.lin is None else ("lin", None)

    def _project(self, src: Tensor, dst: Tensor | None, num_dst: int) -> Features:
        two = self.lin is None
        projected = (self.lin_src if two else self.lin)(src)
        if dst is None:
            return projected, projected.new_zeros(num_dst, projected.shape[1])
        if dst is src and not two:
            return projected
        return projected, first_rows(self.lin_dst if two else self.lin, dst, num_dst)

    def _operate(
        self, graph: CscGraph, nodes: Any, edge: Tensor | None, with_attention: bool
    ) -> tuple[Tensor, Tensor | None]:
        vectors = [self.att_src, self.att_dst]
        if edge is not None and is_bare(self.lin_edge) and self.lin_edge.bias is None:
            # `att . (W e)` is `(att W) . e`: an edge needs one number per head, not a whole row.
            by_head = self.lin_edge.weight.unflatten(0, (self.heads, -1))
            edge = linear(edge, (self.att_edge.movedim(0, 2) * by_head).sum(1))
            vectors.append(self.att_src.new_ones(1, self.heads, 1))
        elif edge is not None:
            edge = self.lin_edge(edge)
            vectors.append(self.att_edge)
        weights = torch.cat([vector.flatten() for vector in vectors])
        return self._attend(
            mha_gat, graph, nodes, weights, edge_features=edge,
            with_attention=with_attention, activation_alpha=self.negative_slope,
            high_precision_dgrad=self.high_precision_dgrad,
            high_precision_wgrad=self.high_precision_wgrad,
        )  # fmt: skip

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        *_, errors = rest
        errors += rename_older_keys(state, prefix, one_projection=self.lin is not None)
        super()._load_from_state_dict(state, prefix, *rest)


class GATv2Conv(_GatLayer, pyg.GATv2Conv):
    """A GATv2 layer (Brody et al., 2022) on :func:`gatlab.mha_gat_v2`.

    It is a subclass of ``torch_geometric.nn.GATv2Conv``. Arguments that are not listed here are as
    for :class:`GATConv`.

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

    # edge_updater_type: (x: PairTensor, edge_attr: OptTensor)
    # propagate_type: (x: PairTensor, alpha: Tensor)
    _parent, _score = pyg.GATv2Conv, GAT_V2
    _vectors = ("att",)
    v2 = True
    high_precision_grad = False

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
        check_settings(
            self, kwargs, in_channels=in_channels, out_channels=out_channels, heads=heads,
            concat=concat, dropout=dropout, add_self_loops=add_self_loops, fill_value=fill_value,
            bias=bias, share_weights=share_weights, residual=residual, backend=backend,
            deterministic=deterministic, high_precision_grad=high_precision_grad,
        )  # fmt: skip
        super().__init__(
            plain_sizes(in_channels), out_channels, heads, concat, negative_slope, dropout,
            add_self_loops, edge_dim, fill_value, bias, share_weights, residual, **kwargs,
        )  # fmt: skip
        adopt_projections(self)
        self.backend, self.deterministic = backend, deterministic
        self.high_precision_grad = high_precision_grad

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
        return self._forward(x, edge_index, edge_attr, None, bool(return_attention_weights))

    def _projections(self) -> tuple[str | None, ...]:
        return "lin_l", None if self.share_weights else "lin_r"

    def _project(self, src: Tensor, dst: Tensor | None, num_dst: int) -> Features:
        if dst is None:
            raise ValueError("GATv2Conv: the destinations need features, but x is (src, None)")
        if dst is src and self.share_weights:
            return self.lin_l(src)
        return self.lin_l(src), first_rows(self.lin_r, dst, num_dst)

    def _operate(
        self, graph: CscGraph, nodes: Any, edge: Tensor | None, with_attention: bool
    ) -> tuple[Tensor, Tensor | None]:
        edge = None if edge is None else self.lin_edge(edge)
        return self._attend(
            mha_gat_v2, graph, nodes, self.att.flatten(), edge_features=edge,
            with_attention=with_attention, activation_alpha=self.negative_slope,
            high_precision_grad=self.high_precision_grad,
        )  # fmt: skip
