"""Looking inside a model without editing it."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from gatlab.backends.reference import equations
from gatlab.backends.reference._edges import Edges
from gatlab.graph import CscGraph
from gatlab.nn._layer import AttentionLayer, Projected


@dataclass(frozen=True, eq=False)
class CapturedAttention:
    """One call of one layer. The tensors are detached, and ordered by the edge ids of ``graph``.

    Attributes:
        name: The layer's name in the model, as in ``named_modules()``.
        graph: The edges that the layer used, its self-loops included.
        logits: ``[heads, edges]``: what goes into the softmax.
        attention: ``[heads, edges]`` before dropout, so each destination's sums to 1.
    """

    name: str
    graph: CscGraph
    logits: Tensor = field(repr=False)
    attention: Tensor = field(repr=False)

    @property
    def edge_index(self) -> Tensor:
        """The same edges as a list, ``[2, edges]``."""
        return self.graph.to_edge_index()


@contextlib.contextmanager
def capture_attention(model: nn.Module) -> Iterator[list[CapturedAttention]]:
    """Records every call of a model's attention layers, in order, into the list that it yields.

    The ``reference`` backend's equations compute them on the side, which needs memory for edges
    times features. The model runs on its own backend, and its results do not change.

    Args:
        model: A :class:`GATConv` or :class:`GATv2Conv`, or any module that contains one.

    Example:
        >>> from gatlab.nn import GATModel, capture_attention
        >>> model, graph = GATModel(5, 2), gatlab.CscGraph.from_edge_index([[0, 1], [1, 2]])
        >>> with capture_attention(model) as captured:
        ...     logits = model(torch.randn(3, 5), graph)
        >>> [(layer.name, tuple(layer.attention.shape)) for layer in captured]
        [('layers.0', (8, 5)), ('layers.1', (1, 5))]
    """
    modules = model.named_modules() if isinstance(model, nn.Module) else ()
    names = {layer: name for name, layer in modules if isinstance(layer, AttentionLayer)}
    if not names:
        raise ValueError(
            f"capture_attention: {type(model).__name__} has no gatlab.nn.GATConv or GATv2Conv. If "
            "its layers are PyTorch Geometric's, import them from gatlab.nn instead."
        )
    captured: list[CapturedAttention] = []

    def observe(layer: AttentionLayer, projected: Projected) -> None:
        captured.append(CapturedAttention(names[layer], projected.graph, *_score(layer, projected)))

    for layer in names:
        layer._observers.append(observe)
    try:
        yield captured
    finally:
        for layer in names:
            layer._observers.remove(observe)


@torch.no_grad()
def _score(layer: AttentionLayer, projected: Projected) -> tuple[Tensor, Tensor]:
    graph, src, dst, weights, edge = projected
    wide = torch.promote_types(src.dtype, torch.float32)

    def by_head(features: Tensor) -> Tensor:
        return features.to(wide).unflatten(1, (layer.heads, layer.out_channels))

    sources, destinations = graph.to_edge_index()
    edges = Edges(sources, destinations, graph.num_dst_nodes)
    logits = (equations.gat_v2_logits if layer.v2 else equations.gat_logits)(
        edges,
        by_head(src),
        by_head(src[: graph.num_dst_nodes] if dst is None else dst),
        None if edge is None else by_head(edge),
        weights.to(src.dtype).to(wide),  # the operations round them too
        equations.activation("leaky_relu", layer.negative_slope),
    )
    return logits.T.contiguous(), equations.softmax(edges, logits).T.contiguous()
