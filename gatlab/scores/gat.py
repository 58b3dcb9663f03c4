"""GAT (Veličković et al., 2018)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from gatlab.graph.edges import Edges
from gatlab.scores.score import (
    AttentionInputs,
    AttentionOptions,
    CudnnFunctions,
    LayerWeights,
    Score,
    activation,
    dot_with_weights,
)


class Gat(Score):
    """``act(w_src . x_j + w_dst . x_i + w_edge . e)``: the dot products are per node."""

    name, title, operation = "gat", "GAT", "mha_gat"
    cudnn = CudnnFunctions("cudnnGnnMhaGat", "gat", since="9.28")
    adds_edge_features = False

    def weight_parts(self, node_dim: int, edge_dim: int) -> dict[str, int]:
        return {"source": node_dim, "destination": node_dim, "edge": edge_dim}

    def logits(self, edges: Edges, x: AttentionInputs, options: AttentionOptions) -> Tensor:
        assert x.query is not None and x.weights is not None
        heads, width = x.key.shape[1:]
        w_src, w_dst = x.weights[: 2 * heads * width].reshape(2, heads, width)
        z = edges.from_src((x.key * w_src).sum(-1)) + edges.from_dst((x.query * w_dst).sum(-1))
        if x.edge is not None:
            w_edge = x.weights[2 * heads * width :].reshape(x.edge.shape[1:])
            z = z + dot_with_weights(x.edge, w_edge)
        return activation(z, options.activation, options.activation_alpha)

    def layer_weights(self, vectors: Sequence[Tensor], edge_weight: Tensor | None) -> LayerWeights:
        """``w_edge . (W e)`` is ``(w_edge W) . e``, so an edge needs one number per head only."""
        if edge_weight is None:
            return torch.cat([*vectors]), None
        w_src, w_dst, w_edge = vectors
        _, heads, width = w_edge.shape
        per_head = torch.bmm(w_edge.transpose(0, 1), edge_weight.reshape(heads, width, -1))
        weights = torch.cat([w_src.flatten(), w_dst.flatten(), w_src.new_ones(heads)])
        return weights, per_head.squeeze(1)  # [heads, edge_dim]


GAT = Gat()
