"""The features of a layer's self-loops in one launch, where PyTorch takes ten."""

import functools

import torch
from torch import Tensor

from gatlab.backends._buffers import are_dense
from gatlab.backends.triton._launch import Kernels
from gatlab.backends.triton.kernels import loop_features as kernel
from gatlab.graph.internal import Topology

# One thread adds up a node's edges in turn.
_MOST_DEGREE, _MOST_WIDTH = 256, 2**16


def append_loop_features(
    topology: Topology, given: Tensor, kept: Tensor | None, num_loops: int, mean: bool
) -> Tensor | None:
    """A row for each edge. The self-loops must have the last ids. None if PyTorch should do it."""
    degree, width = topology.derived.max_in_degree, given.shape[1]
    if not (
        degree is not None
        and degree <= _MOST_DEGREE
        and 0 < width <= _MOST_WIDTH
        and topology.indices.dtype == torch.int32
        and given.dtype == torch.float32
        and given.device == topology.device
        and given.layout == torch.strided
        and are_dense([given, kept])
    ):
        return None
    features = given.new_empty(topology.num_edges, width)
    _kernels(topology.gpu, -(-width // kernel.COLUMNS.value), kept is None).start(
        kernel.append_loop_features, topology.num_edges,
        given, kept, topology.offsets, topology.ids_by_destination(), topology.num_edges, num_loops,
        width, int(mean), features,
    )  # fmt: skip
    return features


@functools.cache
def _kernels(gpu: int, column_tiles: int, all_are_kept: bool) -> Kernels:
    return Kernels(gpu, kernel.ROWS.value, column_tiles)
