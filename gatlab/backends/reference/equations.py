"""Graph attention as the papers write it.

Features are ``[nodes or edges, heads, width]`` and every per-edge tensor is in the user's order.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from gatlab.backends.reference._edges import Edges

Activation = Callable[[Tensor], Tensor]


def activation(name: str, alpha: float) -> Activation:
    functions: dict[str, Activation] = {
        "linear": lambda z: z,
        "relu": torch.relu,
        "sigmoid": torch.sigmoid,
        "tanh": torch.tanh,
        "elu": F.elu,
        "scalar": lambda z: alpha * z,
        "leaky_relu": lambda z: F.leaky_relu(z, alpha),
    }
    return functions[name]


def gat_logits(
    edges: Edges, x_src: Tensor, x_dst: Tensor, e: Tensor | None, w: Tensor, act: Activation
) -> Tensor:
    """``act(w_src . x_j + w_dst . x_i + w_edge . e)``: the dot products are per node."""
    heads, width = x_src.shape[1:]
    w_src, w_dst = w[: 2 * heads * width].reshape(2, heads, width)
    z = edges.from_src((x_src * w_src).sum(-1)) + edges.from_dst((x_dst * w_dst).sum(-1))
    if e is not None:
        z = z + (e * w[2 * heads * width :].reshape(e.shape[1:])).sum(-1)
    return act(z)


def gat_v2_logits(
    edges: Edges, x_src: Tensor, x_dst: Tensor, e: Tensor | None, w: Tensor, act: Activation
) -> Tensor:
    """``w . act(x_j + x_i + e)``: the activation comes first, so the dot product is per edge."""
    z = edges.from_src(x_src) + edges.from_dst(x_dst)
    if e is not None:
        z = z + e
    return (act(z) * w.reshape(x_src.shape[1:])).sum(-1)


def softmax(edges: Edges, logits: Tensor) -> Tensor:
    """Normalises over each destination's incoming edges."""
    # Subtracting a destination's own maximum changes nothing, except that exp cannot overflow.
    weights = torch.exp(logits - edges.from_dst(edges.max_at_dst(logits)))
    return weights / edges.from_dst(edges.sum_at_dst(weights))


def weighted_sum(edges: Edges, attention: Tensor, x_src: Tensor) -> Tensor:
    """``out_i = sum over j of attention_ij * x_j``."""
    return edges.sum_at_dst(attention.unsqueeze(-1) * edges.from_src(x_src))


def reduce(edges: Edges, values: Tensor, aggr: str) -> Tensor:
    """Reduces ``[edges, width]`` over each destination's incoming edges, with no attention."""
    if aggr == "sum":
        return edges.sum_at_dst(values)
    if aggr == "mean":
        degree = edges.sum_at_dst(values.new_ones(values.shape[0], 1))
        return edges.sum_at_dst(values) / degree.clamp(min=1)
    # Of the edges that reach the extreme value, keep the last: a tie's gradient goes to one edge.
    keys = values if aggr == "max" else -values
    extreme = (keys == edges.from_dst(edges.max_at_dst(keys))) | keys.isnan()
    ids = torch.arange(values.shape[0], device=values.device).unsqueeze(1)
    winner = ids == edges.from_dst(edges.max_at_dst(torch.where(extreme, ids, -1)))
    return edges.sum_at_dst(torch.where(winner, values, 0))
