"""Which way a layer's ``edge_index`` becomes a graph. Both give the same arrays."""

import torch
from torch import Tensor

from gatlab.backends.triton import _requirements as requirements
from gatlab.graph.internal import Converted, as_edge_index, convert_by_sorting


def convert(edge_index: Tensor, num_src: int, num_dst: int, loops: bool, backend: str) -> Converted:
    """Triton takes part only if the layer's ``backend`` would let it."""
    edges, converted = as_edge_index(edge_index), None
    wanted = edges.is_cuda and backend in ("auto", "triton") and not requirements.interpreted()
    if wanted and requirements.why_not_on(edges.get_device()) is None:
        from gatlab.backends.triton._grouping import convert_by_counting

        with torch.inference_mode(False):  # an inference tensor could not be saved for backward
            converted = convert_by_counting(edges, num_src, num_dst, loops)
    return converted or convert_by_sorting(edges, num_src, num_dst, loops)
