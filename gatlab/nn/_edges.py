"""From whatever a layer is given as its graph to a ``CscGraph``, with or without self-loops."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch_geometric import EdgeIndex

from gatlab._tensors import outside_transforms
from gatlab._torch_private import is_traced
from gatlab.backends.internal import layer_kernels
from gatlab.graph import CscGraph
from gatlab.graph.internal import Once, as_edge_index, convert_by_sorting, convert_in_one_call
from gatlab.nn._cache import converted, pattern_of
from gatlab.nn._sparse import no_beta_warning
from gatlab.nn._traced import traced_graph

ADJACENCIES = (torch.sparse_coo, torch.sparse_csr, torch.sparse_csc)

Size = tuple[int | None, int | None]


class LayerEdges(NamedTuple):
    graph: CscGraph
    num_given: int  # the caller's edges, self-loops included
    num_loops: int  # that were appended, in place of the caller's
    kept: Tensor | None = None  # the caller's other edges, if that is not all of them
    order: Tensor | None = None  # an adjacency's entries are sorted again after that
    destinations: Tensor | None = None  # of the kept edges, if they are at hand


def resolve(layer: Any, given: Any, size: Size, loops: bool, with_features: bool) -> LayerEdges:
    """``size`` has the numbers of sources and destinations, where the layer's inputs tell them."""
    caller = type(layer).__name__
    if isinstance(given, EdgeIndex):
        size = size[0], given.num_cols if size[1] is None else size[1]
        given = given.as_tensor()
    if isinstance(given, CscGraph):
        edges = _of_graph(given, loops, with_features)
    elif not isinstance(given, Tensor) or given.layout not in (torch.strided, *ADJACENCIES):
        kind = given.layout if isinstance(given, Tensor) else type(given).__name__
        raise TypeError(
            f"{caller}: the graph must be an edge_index tensor, a torch sparse adjacency (COO, CSR "
            f"or CSC) or a gatlab.CscGraph, got {kind}."
        )
    elif not is_traced():
        edges = _of_tensor(caller, given, size, loops, layer.backend)
    elif given.layout == torch.strided:
        edges = _of_traced(caller, given, size, loops)
    else:
        edges = torch.compiler.disable(_of_tensor)(caller, given, size, loops, layer.backend)
    check_counts(caller, given, size, (edges.graph.num_src_nodes, edges.graph.num_dst_nodes))
    return edges


def check_counts(caller: str, given: Any, size: Size, counts: tuple[int, int]) -> None:
    for side, expected, found in zip(("sources", "destinations"), size, counts, strict=True):
        if expected is not None and expected != found:
            cure = (
                "A sampled block takes features[batch.input_nodes]; a graph whose last nodes have "
                "no edges needs num_nodes."
                if isinstance(given, CscGraph)
                else "An adjacency is read as [destination, source]."
            )
            raise ValueError(
                f"{caller}: the graph has {found} {side}, but x or size has {expected}. {cure}"
            )


def _counts_of_edge_list(caller: str, edge_index: Tensor, size: Size) -> tuple[int, int]:
    assert size[0] is not None
    if edge_index.ndim == 2 and edge_index.shape[0] != 2 and edge_index.shape[1] > 2:
        raise ValueError(
            f"{caller}: edge_index must have shape [2, num_edges], got {list(edge_index.shape)}. "
            "If this is an adjacency, [destination, source], pass its .to_sparse()."
        )
    return size[0], size[0] if size[1] is None else size[1]


def _of_traced(caller: str, edge_index: Tensor, size: Size, loops: bool) -> LayerEdges:
    counts = _counts_of_edge_list(caller, edge_index, size)
    graph, kept = traced_graph(edge_index, *counts, loops)
    return LayerEdges(graph, edge_index.shape[1], min(counts) if loops else 0, kept)


def _of_graph(graph: CscGraph, loops: bool, with_features: bool) -> LayerEdges:
    if not loops:
        return LayerEdges(graph, graph.num_edges, 0)
    looped, num_loops = graph.with_self_loops(), min(graph.num_src_nodes, graph.num_dst_nodes)
    num_kept, kept = looped.num_edges - num_loops, None
    if with_features and num_kept != graph.num_edges:
        src, dst = graph.to_edge_index()
        kept = (src == dst).int().argsort(stable=True)[:num_kept]  # `nonzero` would wait for a GPU
    return LayerEdges(looped, graph.num_edges, num_loops, kept)


@outside_transforms
def _of_tensor(caller: str, tensor: Tensor, size: Size, loops: bool, backend: str) -> LayerEdges:
    edges: Once[LayerEdges] = converted(tensor, (size, loops), Once)
    return edges.peek() or edges.get(
        tensor.device, lambda: _convert(caller, tensor, size, loops, backend)
    )


def _convert(caller: str, tensor: Tensor, size: Size, loops: bool, backend: str) -> LayerEdges:
    if tensor.layout == torch.strided:
        counts, edge_index = _counts_of_edge_list(caller, tensor, size), as_edge_index(tensor)
        kernels = layer_kernels(edge_index.device.type, edge_index.get_device(), backend)
        quickly = kernels.convert_by_counting if kernels else convert_in_one_call
        found = quickly(edge_index, *counts, loops)
        found = found or convert_by_sorting(edge_index, *counts, loops)
    else:
        edge_index, counts = _entries(caller, tensor), (tensor.shape[1], tensor.shape[0])
        found = convert_by_sorting(edge_index, *counts, loops, sort_again=True)
    num_given, num_loops = edge_index.shape[1], min(counts) if loops else 0
    return LayerEdges(
        found.graph, num_given, num_loops, found.kept, found.order, found.destinations
    )


def _entries(caller: str, adjacency: Tensor) -> Tensor:
    """Sources and destinations, in the order of the stored values."""
    if adjacency.ndim - adjacency.dense_dim() != 2:
        raise ValueError(
            f"{caller}: an adjacency must be [destinations, sources], got {list(adjacency.shape)}. "
            "For a batch, put the graphs along one diagonal."
        )
    if adjacency.is_sparse:
        return adjacency.coalesce().indices().flip(0)
    offsets, minor = pattern_of(adjacency)
    ends = torch.stack([minor.long(), torch.repeat_interleave(offsets.diff().long())])
    return ends if adjacency.layout == torch.sparse_csr else ends.flip(0)


def as_given(given: Any, edges: LayerEdges, alpha: Tensor) -> Tensor:
    """The edges that the attention belongs to: an adjacency that holds it, or else a list."""
    graph = edges.graph
    if not isinstance(given, Tensor) or given.layout == torch.strided:
        return graph.to_edge_index()
    shape = (graph.num_dst_nodes, graph.num_src_nodes, alpha.shape[1])
    with no_beta_warning():
        if given.is_sparse:
            return torch.sparse_coo_tensor(graph.to_edge_index().flip(0), alpha, shape).coalesce()
        if edges.order is not None:
            return torch.sparse_csr_tensor(graph.offsets, graph.indices, alpha, shape)
        compressed, plain = pattern_of(given)
        return torch.sparse_compressed_tensor(compressed, plain, alpha, shape, layout=given.layout)
