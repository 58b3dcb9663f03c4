"""From a layer's ``edge_index`` to the graph that it attends over."""

from typing import NamedTuple

import torch
from torch import Tensor

from gatlab.graph._csc import CscGraph, graph_of_checked
from gatlab.graph._loops import replace_self_loops


class Converted(NamedTuple):
    """The last three are there only if the self-loops have been replaced."""

    graph: CscGraph
    kept: Tensor | None = None  # the ids of the other edges, if that is not all of them
    destinations: Tensor | None = None  # of the kept edges
    order: Tensor | None = None  # in which the edges were sorted again


def convert_by_sorting(
    edge_index: Tensor, num_src: int, num_dst: int, loops: bool, sort_again: bool = False
) -> Converted:
    """``sort_again`` puts the new self-loops among the other edges, as an adjacency has them."""
    if not loops:
        return Converted(CscGraph.from_edge_index(edge_index, (num_src, num_dst)))
    looped, kept = replace_self_loops(edge_index, num_src, num_dst)
    order = (looped[1] * num_src + looped[0]).argsort() if sort_again else None
    edges = looped if order is None else looped[:, order]
    graph = graph_of_checked(edges, num_src, num_dst, sort_again)
    with torch.inference_mode(False):  # an inference tensor could not be saved for backward
        destinations = looped[1, : len(kept)].to(torch.int64, copy=True)
    return Converted(graph, None if len(kept) == edge_index.shape[1] else kept, destinations, order)
