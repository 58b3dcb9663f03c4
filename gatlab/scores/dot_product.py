"""The Transformer's score (Vaswani et al., 2017), with edge features as in Shi et al. (2021)."""

from torch import Tensor

from gatlab.graph.edges import Edges
from gatlab.scores.score import AttentionInputs, AttentionOptions, CudnnFunctions, Score


class DotProduct(Score):
    """``weight * q_i . (k_j + e) / sqrt(F) + bias``, and the message is ``v_j + e``."""

    name, title, operation = "dot_product", "dot product", "mha_simple"
    cudnn = CudnnFunctions("cudnnGnnMhaSimple", "mha_simple", since="9.29")
    attention_after_dropout = False

    def logits(self, edges: Edges, x: AttentionInputs, options: AttentionOptions) -> Tensor:
        assert x.query is not None
        keys = edges.from_src(x.key) if x.edge is None else edges.from_src(x.key) + x.edge
        logits = (edges.from_dst(x.query) * keys).sum(-1)
        if options.norm_by_dim:
            logits = logits / x.key.shape[2] ** 0.5
        if x.score_weight is not None:
            logits = logits * x.score_weight.T
        return logits if x.score_bias is None else logits + x.score_bias.T

    def messages(self, edges: Edges, x: AttentionInputs) -> Tensor:
        assert x.value is not None
        return edges.from_src(x.value) if x.edge is None else edges.from_src(x.value) + x.edge


DOT_PRODUCT = DotProduct()
