"""What follows a score, as the papers write it. The scores are in ``gatlab/scores``.

Features are ``[nodes or edges, heads, width]`` and every per-edge tensor is in the user's order.
"""

import torch
from torch import Tensor

from gatlab.graph.edges import Edges


# BEGIN QUOTE softmax
def softmax(edges: Edges, logits: Tensor) -> Tensor:
    """Normalises over each destination's incoming edges. A logit of -inf masks its edge."""
    # Subtracting a destination's own maximum changes nothing, except that exp cannot overflow.
    largest = edges.max_at_dst(logits).clamp(min=torch.finfo(logits.dtype).min)
    weights = torch.exp(logits - edges.from_dst(largest))
    total = edges.sum_at_dst(weights)
    # The clamp and this give zeros, not NaN, to a node whose edges are all masked.
    return weights / edges.from_dst(torch.where(total == 0, 1, total))


# END QUOTE


def weighted_sum(edges: Edges, attention: Tensor, messages: Tensor) -> Tensor:
    """``out_i = sum over j of attention_ij * message_ij``."""
    return edges.sum_at_dst(attention.unsqueeze(-1) * messages)


def extreme(edges: Edges, values: Tensor, aggr: str) -> Tensor:
    """The "max" or "min" of ``[edges, width]`` over each destination's incoming edges."""
    # Of the edges that reach the extreme value, keep the last: a tie's gradient goes to one edge.
    keys = values if aggr == "max" else -values
    reached = (keys == edges.from_dst(edges.max_at_dst(keys))) | keys.isnan()
    ids = torch.arange(values.shape[0], device=values.device).unsqueeze(1)
    winner = ids == edges.from_dst(edges.max_at_dst(torch.where(reached, ids, -1)))
    return edges.sum_at_dst(torch.where(winner, values, 0))
