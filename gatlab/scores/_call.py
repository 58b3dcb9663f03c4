"""The record that describes an attention call, from its checks to its backend."""

from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from gatlab.graph.internal import Topology

if TYPE_CHECKING:
    from gatlab.scores._score import Score


class AttentionInputs(NamedTuple):
    """The tensors of a call, with any strides. Their gradients come in this form too."""

    key: Tensor  # [sources, D]
    query: Tensor | None = None  # None: the first rows of `key`, whose gradient has both parts
    value: Tensor | None = None  # None: `key`, likewise
    edge: Tensor | None = None  # [edges, width], by edge id
    weights: Tensor | None = None  # may be fp32 beside 16-bit features, and counts as rounded
    score_bias: Tensor | None = None  # [heads, edges], by CSC position
    score_weight: Tensor | None = None  # the same
    dropout_mask: Tensor | None = None  # [heads, edges], by edge id; it has no gradient


class AttentionOptions(NamedTuple):
    """The settings of a call. They are hashable, so that kernels can be cached by them."""

    score: "Score"
    num_heads: int = 1
    concat_heads: bool = True
    activation: str = "linear"
    activation_alpha: float = 0.0
    norm_by_dim: bool = False
    return_attention: bool = False
    deterministic: bool = False
    needs_grad: bool = False
    fp32_feature_grads: bool = False
    fp32_weight_grads: bool = False
    backend: str = "auto"  # what the caller asked for
    dropout: float = 0.0  # the probability of dropping an edge's attention

    def gradient_dtypes(self, dtype: torch.dtype) -> tuple[torch.dtype, torch.dtype]:
        """The dtypes of the features' and of the weights' gradient."""
        wide = torch.float32 if dtype.itemsize == 2 else dtype
        return wide if self.fp32_feature_grads else dtype, wide if self.fp32_weight_grads else dtype


def dropout_rule(p: float) -> tuple[int, float]:
    """An edge whose 16-bit draw is below the first is dropped. The others get the second factor."""
    return int(p * 2**16 + 0.5), 1 / (1 - p) if p < 1 else 0.0


class AttentionCall(NamedTuple):
    """``attention(graph, query, key, value, score, ...)``, with its arguments checked."""

    topology: Topology
    inputs: AttentionInputs
    options: AttentionOptions
    plain: bool = True  # all tensors are ordinary ones, and nothing traces or transforms the call
    transformed: bool = False  # `torch.func` or forward-mode autograd wants its derivative
    dropout_seed: Tensor | None = None  # one int64, for a backend that draws dropout itself
    # For `triton` inside a whole layer, where each spares a launch:
    added: Tensor | None = None  # to the output: one row for all nodes, or a row for each
    partial_sums: bool = False  # whether to leave the weights' gradient as rows yet to be summed
    # For `cpu` inside a whole layer: it projects `edge` by this, which gets its gradient instead.
    edge_weight: Tensor | None = None
    edge_signs: Tensor | None = None  # `EdgeProjection::signs`, from forward to backward
