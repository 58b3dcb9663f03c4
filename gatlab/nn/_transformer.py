"""PyTorch Geometric's ``TransformerConv``, fused."""

from typing import Any

import torch
import torch_geometric.nn as pyg
from torch import Tensor

from gatlab.graph import CscGraph
from gatlab.nn import _edges
from gatlab.nn._edge_features import vector_values
from gatlab.nn._features import Features, first_rows, split_features
from gatlab.nn._layer import AttentionLayer, Result
from gatlab.nn._linear import adopt_projections
from gatlab.nn._one_step import in_one_step
from gatlab.nn._settings import check_settings, plain_sizes
from gatlab.ops import mha_simple
from gatlab.scores.internal import DOT_PRODUCT


class TransformerConv(AttentionLayer, pyg.TransformerConv):
    """A layer of dot-product attention (Shi et al., 2021) on :func:`gatlab.mha_simple`.

    It is a subclass of ``torch_geometric.nn.TransformerConv``, and adds no self-loops. Arguments
    that are not listed here are as for :class:`GATConv`.

    Args:
        beta: Whether a learned gate mixes the attention's result with the node's own projection.
            Otherwise the two are added.
        edge_dim: The width of the edge features, which are projected and added to both the keys
            and the values. A layer that has it needs them in every call.
        bias: Whether the projections of the nodes have a learned bias.
        root_weight: Whether to use the node's own projection at all.
        high_precision_dgrad: As for :func:`gatlab.mha_simple`.

    Example:
        >>> from gatlab.nn import TransformerConv
        >>> edge_index = torch.tensor([[0, 1, 2], [1, 2, 0]])
        >>> TransformerConv(7, 4, heads=2, beta=True)(torch.randn(3, 7), edge_index).shape
        torch.Size([3, 8])
    """

    # propagate_type: (query: Tensor, key: Tensor, value: Tensor, edge_attr: OptTensor)
    _parent, _score = pyg.TransformerConv, DOT_PRODUCT
    high_precision_dgrad = False

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        heads: int = 1,
        concat: bool = True,
        beta: bool = False,
        dropout: float = 0.0,
        edge_dim: int | None = None,
        bias: bool = True,
        root_weight: bool = True,
        *,
        backend: str = "auto",
        deterministic: bool = False,
        high_precision_dgrad: bool = False,
        **kwargs: Any,
    ) -> None:
        check_settings(
            self, kwargs, in_channels=in_channels, out_channels=out_channels, heads=heads,
            concat=concat, beta=beta, dropout=dropout, bias=bias, root_weight=root_weight,
            backend=backend, deterministic=deterministic, high_precision_dgrad=high_precision_dgrad,
        )  # fmt: skip
        super().__init__(
            plain_sizes(in_channels), out_channels, heads, concat, beta, dropout, edge_dim, bias,
            root_weight, **kwargs,
        )  # fmt: skip
        adopt_projections(self)
        self.backend, self.deterministic = backend, deterministic
        self.high_precision_dgrad = high_precision_dgrad

    def forward(
        self,
        x: Features,
        edge_index: Tensor | CscGraph,
        edge_attr: Tensor | None = None,
        return_attention_weights: bool | None = None,
    ) -> Result:
        """As :meth:`GATConv.forward`, but the destinations must have features.

        As in PyTorch Geometric, the attention is that before dropout, and ``False`` asks for it
        too: only ``None`` does not.
        """
        given, caller = edge_index, type(self).__name__
        with_features = edge_attr is not None or vector_values(given) is not None
        unprojected = "it adds edge_attr to its messages as they are, having no edge_dim"
        if not self._runs_fused(
            given, unprojected if with_features and not self.lin_edge else None
        ):
            return self._by_messages(
                x, given, edge_attr=edge_attr, return_attention_weights=return_attention_weights
            )

        src, dst, counts = split_features(caller, x, None)
        if dst is None:
            raise ValueError(f"{caller}: the destinations need features, but x is (src, None)")
        if self.lin_edge is not None and not with_features:
            raise ValueError(f"{caller}: it was built with edge_dim, so it needs edge_attr")
        edges = _edges.resolve(self, given, counts, False, with_features)
        edge = self._edge_rows(edges, given, edge_attr)
        if dst is src and return_attention_weights is None and self.lin_beta is None:
            out = in_one_step(self, edges.graph, src, edge)
            if out is not None:
                return out
        # In the order in which PyTorch Geometric's lazy projections draw their weights.
        query = first_rows(self.lin_query, dst, edges.graph.num_dst_nodes)
        key, value = self.lin_key(src), self.lin_value(src)
        out, alpha = self._attend(
            mha_simple, edges.graph, key, query, value,
            edge_features=None if edge is None else self.lin_edge(edge),
            with_attention=return_attention_weights is not None,
            high_precision_dgrad=self.high_precision_dgrad,
        )  # fmt: skip
        if self.root_weight:
            own = first_rows(self.lin_skip, dst, edges.graph.num_dst_nodes)
            if self.lin_beta is None:
                out = out + own
            else:
                gate = self.lin_beta(torch.cat([out, own, out - own], dim=1)).sigmoid()
                out = gate * own + (1 - gate) * out
        if alpha is None:
            return out
        return out, (given.to_edge_index() if isinstance(given, CscGraph) else given, alpha)

    def _projections(self) -> tuple[str | None, ...]:
        return "lin_key", "lin_query", "lin_value", "lin_skip" if self.root_weight else None
