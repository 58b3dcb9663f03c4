"""GATv2 (Brody et al., 2022)."""

from collections.abc import Sequence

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


class GatV2(Score):
    """``w . act(x_j + x_i + e)``: the activation comes first, so the dot product is per edge."""

    name, title, operation = "gat_v2", "GATv2", "mha_gat_v2"
    cudnn = CudnnFunctions("cudnnGnnMhaGatV2", "gat_v2", since="9.28", one_gradient_dtype=True)

    def weight_parts(self, node_dim: int, edge_dim: int) -> dict[str, int]:
        return {"in all: one per feature": node_dim}

    def logits(self, edges: Edges, x: AttentionInputs, options: AttentionOptions) -> Tensor:
        assert x.query is not None and x.weights is not None
        w, act = x.weights.reshape(x.key.shape[1:]), (options.activation, options.activation_alpha)
        z = edges.from_src(x.key) + edges.from_dst(x.query)
        if x.edge is None:
            return (activation(z, *act) * w).sum(-1)
        return dot_with_weights(activation(z + x.edge, *act), w)

    def layer_weights(self, vectors: Sequence[Tensor], edge_weight: Tensor | None) -> LayerWeights:
        return vectors[0], edge_weight


GAT_V2 = GatV2()
