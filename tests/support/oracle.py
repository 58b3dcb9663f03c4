"""The fp64 results that backends are judged by. `tests/backends/test_oracle.py` checks them."""

import torch

from gatlab.backends.reference import equations
from gatlab.backends.reference._edges import Edges


def attention(
    v2,
    edge_index,
    num_dst,
    src,
    dst,
    weights,
    edge=None,
    mask=None,
    *,
    num_heads=1,
    concat_heads=True,
    activation="leaky_relu",
    activation_alpha=0.2,
    like_cudnn=False,
):
    """Takes the plain edge list, so that no CSC array has a part in the expected result."""

    def by_head(x):
        return None if x is None else x.unflatten(1, (num_heads, x.shape[1] // num_heads))

    def cudnn_leaky_relu(z):
        return torch.where(z >= 0, z, activation_alpha * z)

    act = equations.activation(activation, activation_alpha)
    if like_cudnn and activation == "leaky_relu" and activation_alpha > 0:
        act = cudnn_leaky_relu
    edges = Edges(edge_index[0], edge_index[1], num_dst)
    dst = src[:num_dst] if dst is None else dst
    score = equations.gat_v2_logits if v2 else equations.gat_logits
    logits = score(edges, by_head(src), by_head(dst), by_head(edge), weights, act)
    alpha = equations.softmax(edges, logits)
    alpha = alpha if mask is None else alpha * mask.T
    heads = equations.weighted_sum(edges, alpha, by_head(src))
    return heads.flatten(1) if concat_heads else heads.mean(1), alpha.T


def aggregation(edge_index, num_dst, node, edge, concat, aggr):
    """One destination at a time, sharing no code with any backend."""
    messages = [
        part for part in (None if node is None else node[edge_index[0]], edge) if part is not None
    ]
    messages = torch.cat(messages, dim=1)
    reduce = {"sum": torch.sum, "mean": torch.mean, "max": torch.amax, "min": torch.amin}[aggr]
    groups = [messages[edge_index[1] == i] for i in range(num_dst)]
    rows = torch.stack([reduce(group, 0) if len(group) else group.sum(0) for group in groups])
    return rows if concat is None else torch.cat([rows, concat], dim=1)


def relative_error(actual, expected, scale=None):
    """Norm-wise. NaN comes out as infinity, so that it fails any bound."""
    difference = (actual.detach().to(expected) - expected.detach()).norm()
    scale = expected.detach().norm() if scale is None else scale
    return 0.0 if difference == 0 else float((difference / scale).nan_to_num(nan=float("inf")))
