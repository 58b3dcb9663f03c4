"""What a score must say about itself, and the record that describes a call with one."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from gatlab._native import _C
from gatlab.graph.edges import Edges
from gatlab.graph.topology import Topology

LayerWeights = tuple[Tensor | None, Tensor | None]


class AttentionInputs(NamedTuple):
    """The tensors of a call, with any strides. Their gradients come in this form too."""

    key: Tensor  # [sources, D]
    query: Tensor | None = None  # None: the first rows of `key`, whose gradient has both parts
    value: Tensor | None = None  # None: `key`, likewise
    edge: Tensor | None = None  # [edges, width], by edge id
    weights: Tensor | None = None  # may be fp32 beside 16-bit features, and counts as rounded
    score_bias: Tensor | None = None  # [heads, edges], by CSC position
    score_weight: Tensor | None = None  # the same
    edge_weight: Tensor | None = None  # [D, width]: a linear layer that `edge` has yet to pass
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


class AttentionCall(NamedTuple):
    """One call of the attention operation, with its arguments checked."""

    topology: Topology
    inputs: AttentionInputs
    options: AttentionOptions
    plain: bool = True  # all tensors are ordinary ones, and nothing traces or transforms the call
    transformed: bool = False  # `torch.func` or forward-mode autograd wants its derivative
    dropout_seed: Tensor | None = None  # one int64, for a backend that draws dropout itself
    bias: Tensor | None = None  # added to the output. Backward does not need its values


def dropout_rule(p: float) -> tuple[int, float]:
    """The threshold below which a 16-bit draw drops an edge, and the scale of the other edges."""
    return int(p * 2**16 + 0.5), 1 / (1 - p) if p < 1 else 0.0


class CudnnFunctions(NamedTuple):
    """A score's two functions in cuDNN."""

    symbol: str  # their C names, less "Forward" and "Backward"
    method: str  # the binding's names, less "_forward" and "_backward"
    since: str  # the first release that has them
    one_gradient_dtype: bool = False  # whether features and weights must get the same


class Score:
    """How an edge gets its logit and its message.

    ``logits`` and ``messages`` are the equations that every backend is held to. They get features
    as ``[nodes or edges, heads, width]`` with a query and a value, and all that belongs to an edge
    in the order of ``edges``.
    """

    name: str  # also that of its file in each backend
    title: str
    operation: str  # the public function
    cudnn: CudnnFunctions
    attention_after_dropout = True  # which of the two the operation returns
    adds_edge_features = True  # to the nodes' features, so that they need the same width

    def weight_parts(self, node_dim: int, edge_dim: int) -> dict[str, int]:
        """The lengths of the parts of its weight vector, in order."""
        return {}

    def logits(self, edges: Edges, x: AttentionInputs, options: AttentionOptions) -> Tensor:
        """``[edges, heads]``."""
        raise NotImplementedError

    def messages(self, edges: Edges, x: AttentionInputs) -> Tensor:
        """``[edges, heads, width]``: what is summed."""
        return edges.from_src(x.key)

    def layer_weights(self, vectors: Sequence[Tensor], edge_weight: Tensor | None) -> LayerWeights:
        """A call's ``weights`` and ``edge_weight``. A layer's vectors are ``[1, heads, width]``."""
        return None, edge_weight


def dot_with_weights(x: Tensor, w: Tensor) -> Tensor:
    """``w . x`` per head, for an ``x`` that may be infinite in order to mask its edge.

    Such an entry is left out of every derivative, where it would make 0 times infinity: NaN.
    """
    infinite = x.isinf()
    without_derivative = (torch.where(infinite, x, 0) * w).detach()
    return (torch.where(infinite, 0, x) * w + without_derivative).sum(-1)


ACTIVATIONS = tuple(_C.Activation.__members__)
# For comparisons with cuDNN, whose slope at exactly 0 is 1 where PyTorch's is alpha.
CUDNN_LEAKY_RELU = "cudnn_leaky_relu"

_FUNCTIONS = {
    "linear": lambda z, alpha: z,
    "relu": lambda z, alpha: torch.relu(z),
    "sigmoid": lambda z, alpha: torch.sigmoid(z),
    "tanh": lambda z, alpha: torch.tanh(z),
    "elu": lambda z, alpha: F.elu(z),
    "scalar": lambda z, alpha: alpha * z,
    "leaky_relu": lambda z, alpha: F.leaky_relu(z, alpha),
    CUDNN_LEAKY_RELU: lambda z, alpha: torch.where(z >= 0, z, alpha * z),
}


def activation(z: Tensor, name: str, alpha: float) -> Tensor:
    """The function ``act`` of GAT and GATv2."""
    return _FUNCTIONS[name](z, alpha)
