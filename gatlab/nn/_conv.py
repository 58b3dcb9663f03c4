"""PyTorch Geometric's ``GATConv`` and ``GATv2Conv``, fused."""

import warnings
from typing import Any

import torch
import torch_geometric.nn as pyg
from torch import Tensor, nn

from gatlab._migrations import rename_older_pyg_keys
from gatlab._tensors import is_recorded
from gatlab.graph.csc import CscGraph, topology_of
from gatlab.nn._edges import edge_rows, layer_edges, vector_values, with_its_edges
from gatlab.nn._layer import AttentionLayer, Result, may_not_run_as_written
from gatlab.nn._settings import check_settings, plain_sizes
from gatlab.nn.features import (
    Features,
    are_two_kinds,
    project,
    project_destinations,
    split_features,
)
from gatlab.scores import GAT, GAT_V2

_ROW_BY_ROW = (
    pyg.Linear, nn.Linear, nn.Embedding, nn.LayerNorm, nn.Dropout, nn.Identity,
    nn.ReLU, nn.LeakyReLU, nn.ELU, nn.GELU, nn.SiLU, nn.Sigmoid, nn.Tanh,
)  # fmt: skip


class _GatLayer(AttentionLayer):
    """What GAT and GATv2 share: self-loops, a residual and a bias around the operation."""

    _warned_of_loops = False

    def _project(self, src: Tensor, dst: Tensor | None, num_dst: int) -> tuple[Tensor, Any]:
        """The keys, and the queries or None if they are the keys. ``dst`` may be ``src`` itself."""
        raise NotImplementedError

    def _vectors(self, has_dst: bool, has_edge_features: bool) -> list[Tensor]:
        """The score's learned vectors."""
        raise NotImplementedError

    def _forward(
        self, x: Features, given: Any, edge_attr: Tensor | None, size: Any, with_attention: bool
    ) -> Result:
        self._warn_of_two_kinds(x)
        features = vector_values(given) if edge_attr is None else edge_attr
        if not self._runs_fused(given, self._why_not_this_call(given, features)):
            asked = with_attention or None  # up to PyG 2.7, False would ask for it too
            return self._by_messages(
                x, given, size, edge_attr=edge_attr, return_attention_weights=asked
            )

        # 1. The graph, with its self-loops replaced.
        src, dst, counts = split_features(type(self).__name__, x, size)
        edges = layer_edges(self, given, counts, self.add_self_loops, dst is not None)
        num_dst, rows = edges.topology.num_dst, None
        if features is not None and self.lin_edge is not None:
            rows = edge_rows(self, edges, features)  # [edges, edge_dim]
            rows = rows.unsqueeze(1) if rows.ndim == 1 else rows
            if self._score is GAT and edges.topology.num_edges == 0:
                rows = None  # PyG skips `lin_edge` then, so that it gets no gradient

        # 2. The projections, in the order in which PyG's lazy ones draw their weights.
        residual = None
        if self.res is not None and dst is not None:
            residual = project_destinations(self.res, dst, num_dst)
        key, query = self._project(src, dst, num_dst)  # [nodes, heads * width]
        edge = self._project_edge_rows(rows)

        # 3. The attention.
        vectors = self._vectors(dst is not None, rows is not None)
        ends, listed = edges.listed() if with_attention else (None, None)
        out, alpha = self._attend(edges, (key, query, None), edge, vectors, self.bias, listed)
        out = out if residual is None else out + residual
        return out if alpha is None else (out, with_its_edges(given, edges, ends, alpha))

    def _why_not_this_call(self, given: Any, edge_attr: Any) -> str | None:
        for name, vector in self._parameters.items():
            if vector is not None and vector.ndim > 2 and vector.shape[-3] != 1 and "att" in name:
                return f"its {name} differs from row to row"
        if not isinstance(edge_attr, Tensor) or not self.add_self_loops:
            return None
        if edge_attr.dtype == torch.bool:
            return "its edge_attr is boolean, and PyG has its own way to take the mean of that"
        if _is_row_by_row(self.lin_edge):  # first, since the next lines may convert a graph
            return None
        if isinstance(given, CscGraph):
            padded = topology_of(given.with_self_loops()).padded
        else:
            padded = isinstance(given, Tensor) and is_recorded(given)
        # In a recorded program, the old self-loops stay among the rows as padding.
        return "its lin_edge may mix rows, as a batch norm or a hook may" if padded else None

    def _warn_of_two_kinds(self, x: Features) -> None:
        if self.add_self_loops and not self._warned_of_loops and are_two_kinds(x, self.in_channels):
            self._warned_of_loops = True
            warnings.warn(
                f"{type(self).__name__} adds self-loops, but its sources and destinations look "
                "like two kinds of node: destination 0 then hears source 0, and so on. If they "
                "are, build it with add_self_loops=False.",
                stacklevel=1,
            )


def _is_row_by_row(module: Any) -> bool:
    """Whether each row of its result is known to depend on one row of its input only."""
    if module is None:
        return True
    if may_not_run_as_written(module) or getattr(module, "scale_grad_by_freq", False):
        return False
    if type(module) is nn.Sequential:
        return all(_is_row_by_row(part) for part in module)
    return any(type(module).forward is kind.forward for kind in _ROW_BY_ROW)


class GATConv(_GatLayer, pyg.GATConv):
    """A graph attention layer (Veličković et al., 2018) on :func:`gatlab.mha_gat`.

    It is a subclass of ``torch_geometric.nn.GATConv``, whose ``forward`` it runs if a tool needs
    the message of each edge: see :func:`explain_paths`.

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

    def _project(self, src: Tensor, dst: Tensor | None, num_dst: int) -> tuple[Tensor, Any]:
        shared = self.lin
        key = project(self.lin_src if shared is None else shared, src)
        if dst is None:
            return key, key.new_zeros(num_dst, *key.shape[1:])
        if dst is src and shared is not None and num_dst <= src.shape[0]:
            return key, None
        return key, project_destinations(self.lin_dst if shared is None else shared, dst, num_dst)

    def _vectors(self, has_dst: bool, has_edge_features: bool) -> list[Tensor]:
        att_src = self.att_src
        # Without destinations, `att_dst` takes no part in PyG, and so gets no gradient.
        vectors = [att_src, self.att_dst if has_dst else torch.zeros_like(att_src)]
        return [*vectors, self.att_edge] if has_edge_features else vectors

    def _settings(self) -> dict[str, Any]:
        return {
            "activation": "leaky_relu",
            "activation_alpha": float(self.negative_slope),
            "fp32_feature_grads": self.high_precision_dgrad,
            "fp32_weight_grads": self.high_precision_wgrad,
        }

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        *_, errors = rest
        errors += rename_older_pyg_keys(state, prefix, one_projection=self.lin is not None)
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

    def _project(self, src: Tensor, dst: Tensor | None, num_dst: int) -> tuple[Tensor, Any]:
        if dst is None:
            raise ValueError("GATv2Conv: the destinations need features, but x is (src, None)")
        key = project(self.lin_l, src)
        if dst is src and self.share_weights and num_dst <= src.shape[0]:
            return key, None
        return key, project_destinations(self.lin_r, dst, num_dst)

    def _vectors(self, has_dst: bool, has_edge_features: bool) -> list[Tensor]:
        return [self.att]

    def _settings(self) -> dict[str, Any]:
        return {
            "activation": "leaky_relu",
            "activation_alpha": float(self.negative_slope),
            "fp32_feature_grads": self.high_precision_grad,
            "fp32_weight_grads": self.high_precision_grad,
        }
