"""What ``GATConv`` and ``GATv2Conv`` share: projections around one attention operation."""

import numbers
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from gatlab.backends._choice import BACKENDS
from gatlab.graph import CscGraph
from gatlab.nn import _edges
from gatlab.nn._dropout import dropout_factors
from gatlab.nn._features import Features, first_rows, split_features
from gatlab.nn._linear import Linear, glorot_
from gatlab.ops import mha_gat, mha_gat_v2

Result = Tensor | tuple[Tensor, tuple[Tensor, Tensor]]

# The arguments of PyTorch Geometric's base class, with the values that mean what happens here.
_FIXED: dict[str, tuple[Any, ...]] = {
    "aggr": ("add", "sum"),
    "aggr_kwargs": (None,),
    "flow": ("source_to_target",),
    "decomposed_layers": (1,),
}


class Projected(NamedTuple):
    """What a layer hands to the operation."""

    graph: CscGraph
    src: Tensor
    dst: Tensor | None  # None: the first rows of `src`
    weights: Tensor
    edge: Tensor | None


class AttentionLayer(nn.Module):
    """All that the two layers share. They add their projections and attention vectors."""

    v2: bool
    lin_edge: Linear | None
    res: Linear | None
    bias: Tensor | None

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        heads: int,
        concat: bool,
        negative_slope: float,
        dropout: float,
        add_self_loops: bool,
        edge_dim: int | None,
        fill_value: float | Tensor | str,
        residual: bool,
        backend: str,
        deterministic: bool,
        others: dict[str, Any],
    ) -> None:
        super().__init__()
        self.in_channels, self.out_channels, self.heads = in_channels, out_channels, heads
        self.concat, self.negative_slope, self.dropout = concat, negative_slope, dropout
        self.add_self_loops, self.edge_dim, self.fill_value = add_self_loops, edge_dim, fill_value
        self.residual, self.backend, self.deterministic = residual, backend, deterministic
        self._observers: list[Callable[[AttentionLayer, Projected], None]] = []
        self._check_settings(others)

    def _check_settings(self, others: dict[str, Any]) -> None:
        def refuse(name: str, expected: str) -> None:
            got = others[name] if name in others else getattr(self, name)
            raise ValueError(f"{type(self).__name__}: {name} must be {expected}, got {got!r}")

        for name, value in others.items():
            if name not in _FIXED:
                hint = ". A layer calls it heads" if name == "num_heads" else ""
                raise TypeError(f"{type(self).__name__}: there is no argument {name!r}{hint}")
            if value not in _FIXED[name]:
                refuse(name, f"{_FIXED[name][0]!r}, since gatlab supports no other")
        sizes = self._input_sizes
        if len(sizes) != 2 or not all(isinstance(size, numbers.Integral) for size in sizes):
            refuse("in_channels", "an int, a pair of ints, or -1 to take it from the first input")
        for name in ("out_channels", "heads"):
            if not isinstance(getattr(self, name), numbers.Integral) or getattr(self, name) < 1:
                refuse(name, "an int of 1 or more")
        if not 0 <= self.dropout <= 1:
            refuse("dropout", "a probability")
        if isinstance(self.fill_value, str) and self.fill_value not in _edges.REDUCTIONS:
            refuse("fill_value", f"a number, a tensor or one of {', '.join(_edges.REDUCTIONS)}")
        if self.backend not in ("auto", *BACKENDS):
            refuse("backend", f"one of auto, {', '.join(BACKENDS)}")

    @property
    def _input_sizes(self) -> tuple[int, ...]:
        sizes = self.in_channels
        return tuple(sizes) if isinstance(sizes, tuple | list) else (sizes, sizes)

    def _attention_vector(self) -> nn.Parameter:
        return nn.Parameter(torch.empty(1, self.heads, self.out_channels))

    def _add_shared_parts(self, bias: bool) -> None:
        width = self.heads * self.out_channels
        output_width = width if self.concat else self.out_channels
        self.lin_edge = None if self.edge_dim is None else Linear(self.edge_dim, width)
        self.res = Linear(self._input_sizes[1], output_width) if self.residual else None
        self.register_parameter("bias", nn.Parameter(torch.empty(output_width)) if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draws the weights anew (Glorot), and sets the output's bias to zero."""
        for projection in self._modules.values():  # a shared one twice, as PyTorch Geometric does
            if isinstance(projection, Linear):
                projection.reset_parameters()
        for name, parameter in self.named_parameters(recurse=False):
            if name == "bias":
                nn.init.zeros_(parameter)
            else:
                glorot_(parameter)

    def _project(
        self, src: Tensor, dst: Tensor | None, graph: CscGraph
    ) -> tuple[Tensor, Tensor | None]:
        """``dst`` is ``src`` itself if the layer was given a single tensor."""
        raise NotImplementedError

    def _weights(self, with_edges: bool) -> Tensor:
        raise NotImplementedError

    def _flags(self) -> dict[str, bool]:
        raise NotImplementedError

    def _attend(
        self, x: Features, given: Any, edge_attr: Tensor | None, size: Any, with_attention: bool
    ) -> Result:
        caller = type(self).__name__
        src, dst, counts = split_features(caller, x, size)
        if self.lin_edge is not None and edge_attr is None:
            edge_attr = _edges.vector_values(given)
        edges = _edges.resolve(caller, given, counts, self.add_self_loops, edge_attr is not None)
        # In the order in which PyTorch Geometric's lazy projections draw their weights.
        graph, residual, edge = edges.graph, None, None
        if self.res is not None and dst is not None:
            residual = first_rows(self.res, dst, graph.num_dst_nodes)
        nodes = self._project(src, dst, graph)
        if self.lin_edge is not None and edge_attr is not None:
            rows = _edges.align_features(caller, edges, edge_attr, self.fill_value)
            if self.lin_edge.in_channels > 0 and rows.shape[1] != self.lin_edge.in_channels:
                raise ValueError(
                    f"{caller}: edge_dim is {self.lin_edge.in_channels}, but edge_attr has "
                    f"{rows.shape[1]} columns"
                )
            edge = self.lin_edge(rows)
        projected = Projected(graph, *nodes, self._weights(edge is not None), edge)
        for observe in self._observers:
            observe(self, projected)

        out, attention = self._operate(projected, with_attention)
        if residual is not None:
            out = out + residual
        if self.bias is not None:
            out = out + self.bias
        if attention is None:
            return out
        alpha = attention.T.contiguous()
        return out, (_edges.as_given(given, edges, alpha), alpha)

    def _operate(self, projected: Projected, with_attention: bool) -> tuple[Tensor, Tensor | None]:
        graph, src, dst, weights, edge = projected
        mask = None
        if self.training and self.dropout > 0:
            mask = dropout_factors((self.heads, graph.num_edges), self.dropout, src)
        operation: Any = mha_gat_v2 if self.v2 else mha_gat
        result = operation(
            graph, src if dst is None else (src, dst), weights, edge_features=edge,
            dropout_mask=mask, num_heads=self.heads, concat_heads=self.concat,
            activation_alpha=self.negative_slope, return_attention_weights=with_attention,
            deterministic=self.deterministic, backend=self.backend, **self._flags(),
        )  # fmt: skip
        return result if with_attention else (result, None)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.in_channels}, {self.out_channels}, heads={self.heads})"
