"""The self-loop rule of the attention layers."""

from typing import Any

import torch
from torch import Tensor

from gatlab.graph import _checks


def replace_self_loops(edge_index: Any, num_src: int, num_dst: int) -> tuple[Tensor, Tensor]:
    """Drops the self-loops, and appends one for each node that is on both sides.

    Returns the new edges, and the ids of the old ones among them.
    """
    edges = _checks.as_edge_index(edge_index)
    _checks.check_ends(edges, num_src, num_dst)  # now, so that a message has the user's positions
    with torch.inference_mode(False):
        kept = (edges[0] != edges[1]).nonzero()[:, 0]
    nodes = torch.arange(min(num_src, num_dst), dtype=edges.dtype, device=edges.device)
    others = edges if kept.shape[0] == edges.shape[1] else edges.index_select(1, kept)
    return torch.cat([others, nodes.expand(2, -1)], dim=1), kept
