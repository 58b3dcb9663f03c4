"""From the graph and the edge features that a layer is given to those that it attends over."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch_geometric import EdgeIndex
from torch_geometric.utils import is_sparse, to_edge_index

from gatlab._tensors import is_captured, outside_transforms
from gatlab._torch_private import is_watched
from gatlab.graph.convert import as_edge_index, convert_or_reuse
from gatlab.graph.csc import CscGraph, topology_of
from gatlab.graph.edges import Edges
from gatlab.graph.topology import Topology
from gatlab.nn.features import Size, no_beta_warning

EdgeType = tuple[str, str, str]
ADJACENCIES = (torch.sparse_coo, torch.sparse_csr, torch.sparse_csc)
REDUCTIONS = {
    "add": "sum",
    "sum": "sum",
    "mean": "mean",
    "min": "amin",
    "max": "amax",
    "mul": "prod",
}


class LayerEdges(NamedTuple):
    topology: Topology  # what the layer attends over
    given: Tensor | CscGraph  # the caller's edges, as an `edge_index` or a graph
    loops: bool  # whether the self-loops of `given` have been replaced
    of_adjacency: bool = False
    # In a heterogeneous layer, the graphs that were joined: each with its type and node counts.
    relations: Sequence[tuple[EdgeType, Any, tuple[int, int]]] = ()

    def listed(self) -> tuple[Tensor, Tensor | slice]:
        """The edges as PyG would list them, and the id of each in ``topology``."""
        topology, ends = self.topology, self.topology.edge_index()
        if topology.padded and not torch.compiler.is_dynamo_compiling() and is_captured(ends):
            raise RuntimeError(
                "gatlab: a CUDA graph cannot return the attention of a layer that replaces "
                "self-loops, since the number of edges may change. Give the layer a CscGraph that "
                "was used once before the capture, or build it with add_self_loops=False."
            )
        ids: Any = topology.is_edge().nonzero()[:, 0] if topology.padded else slice(None)
        if self.loops and self.of_adjacency:  # it has the new self-loops among its other entries
            ids = (ends[1, ids] * topology.num_src + ends[0, ids]).argsort()
        return ends[:, ids], ids


def layer_edges(
    layer: Any, given: Any, size: Size, loops: bool, has_dst: bool = True
) -> LayerEdges:
    """``size`` has the numbers of sources and destinations, where the layer's inputs tell them."""
    caller = type(layer).__name__
    if isinstance(given, EdgeIndex):
        # PyG may only have inferred that size. So it counts only if `x` has no destinations.
        if not has_dst and size[1] is None and given.num_cols is not None:
            size = size[0], max(given.num_cols, size[0] if loops else 0)
        given = given.as_tensor()
    if isinstance(given, CscGraph):
        edges = LayerEdges(topology_of(given.with_self_loops() if loops else given), given, loops)
    elif not isinstance(given, Tensor) or given.layout not in (torch.strided, *ADJACENCIES):
        kind = given.layout if isinstance(given, Tensor) else type(given).__name__
        cure = " Of a sampler's list of blocks, give each layer its own."
        raise TypeError(
            f"{caller}: the graph must be an edge_index tensor, a torch sparse adjacency (COO, CSR "
            f"or CSC) or a gatlab.CscGraph, got {kind}.{cure if isinstance(given, list) else ''}"
        )
    elif given.layout == torch.strided:
        edges = _of_edge_index(caller, given, size, loops, layer.backend)
    elif torch.compiler.is_dynamo_compiling():  # which cannot trace a sparse tensor
        edges = torch.compiler.disable(_of_adjacency)(caller, given, loops, layer.backend)
    else:
        edges = _of_adjacency(caller, given, loops, layer.backend)
    check_counts(caller, given, size, (edges.topology.num_src, edges.topology.num_dst))
    return edges


@outside_transforms
def edge_list(given: Any) -> Tensor:
    """A graph in any form as int64 sources and destinations, in the order of PyG's messages."""
    if isinstance(given, CscGraph):
        topology = topology_of(given)
        return given.to_edge_index()[:, topology.is_edge() if topology.padded else slice(None)]
    if is_sparse(given):
        return to_edge_index(given)[0].flip(0)
    return as_edge_index(given.as_tensor() if isinstance(given, EdgeIndex) else given).long()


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


@outside_transforms
def _of_edge_index(caller: str, edges: Tensor, size: Any, loops: bool, backend: str) -> LayerEdges:
    if edges.is_floating_point() and edges.numel():
        raise TypeError(
            f"{caller}: edge_index must hold integers, got {edges.dtype}. The features come first "
            "and the graph second. If this is an adjacency, pass its .to_sparse()."
        )
    counts = size[0], size[0] if size[1] is None else size[1]
    return LayerEdges(convert_or_reuse(edges, edges, counts, loops, backend), edges, loops)


@outside_transforms
def _of_adjacency(caller: str, adjacency: Tensor, loops: bool, backend: str) -> LayerEdges:
    if adjacency.ndim - adjacency.dense_dim() != 2:
        raise ValueError(
            f"{caller}: an adjacency must be [destinations, sources], got {list(adjacency.shape)}. "
            "For a batch, put the graphs along one diagonal."
        )
    if adjacency.is_sparse:
        stored = adjacency.coalesce().indices()
        edges = stored.flip(0)
    else:
        offsets, stored = _compressed_indices(adjacency)
        other_ends = torch.repeat_interleave(offsets.diff(), output_size=stored.shape[0])
        is_csr = adjacency.layout == torch.sparse_csr
        edges = torch.stack([stored, other_ends] if is_csr else [other_ends, stored])
    counts = adjacency.shape[1], adjacency.shape[0]
    return LayerEdges(convert_or_reuse(edges, stored, counts, loops, backend), edges, loops, True)


def _compressed_indices(adjacency: Tensor) -> tuple[Tensor, Tensor]:
    if adjacency.layout == torch.sparse_csr:
        return adjacency.crow_indices(), adjacency.col_indices()
    return adjacency.ccol_indices(), adjacency.row_indices()


def with_its_edges(
    given: Any, edges: LayerEdges, ends: Any, alpha: Tensor
) -> tuple[Tensor, Tensor]:
    """The ``ends`` that ``alpha`` belongs to, in the form that was ``given``; and ``alpha``."""
    topology = edges.topology
    if not edges.of_adjacency:
        return ends, alpha
    shape = (topology.num_dst, topology.num_src, alpha.shape[1])
    with no_beta_warning():
        if given.is_sparse:
            return torch.sparse_coo_tensor(ends.flip(0), alpha, shape).coalesce(), alpha
        if edges.loops:
            offsets = topology.offsets.to(torch.int64, copy=True)
            return torch.sparse_csr_tensor(offsets, ends[0], alpha, shape), alpha
        indices = _compressed_indices(given)
        return torch.sparse_compressed_tensor(*indices, alpha, shape, layout=given.layout), alpha


def vector_values(given: Any) -> Tensor | None:
    """An adjacency whose entries are vectors brings its edge features along."""
    if not isinstance(given, Tensor) or given.layout not in ADJACENCIES or not given.dense_dim():
        return None
    return (given.coalesce() if given.is_sparse else given).values()


def edge_rows(layer: Any, edges: LayerEdges, features: Any) -> Tensor:
    """The features of each edge of ``edges.topology``, the new self-loops included."""
    topology, given = edges.topology, edges.given
    num_given = given.num_edges if isinstance(given, CscGraph) else given.shape[1]
    is_tensor = isinstance(features, Tensor)
    lengths = (num_given,) if edges.loops else (num_given, 1)  # PyG then broadcasts a single row
    if not is_tensor or features.ndim == 0 or features.shape[0] not in lengths:
        got = list(features.shape) if is_tensor else type(features).__name__
        raise ValueError(
            f"{type(layer).__name__}: edge_attr must have shape [{num_given}] or [{num_given}, "
            f"edge_dim], one row per edge, got {got}"
        )
    if features.shape[0] != num_given:
        features = features.expand(num_given, *features.shape[1:])
    if not edges.loops:
        return features
    shape, fill = (min(topology.num_src, topology.num_dst), *features.shape[1:]), layer.fill_value
    if isinstance(fill, str):
        loops = _reduce_incoming(edges, features, REDUCTIONS[fill], layer.deterministic)
    elif isinstance(fill, Tensor):
        loops = fill.to(features).expand(shape)
    else:
        loops = features.new_full(shape, 1 if fill is None else fill)
    rows = torch.cat([features, loops])
    return rows if topology.old_ids is None else rows.index_select(0, topology.old_ids)


def _reduce_incoming(
    edges: LayerEdges, rows: Tensor, reduction: str, deterministic: bool
) -> Tensor:
    """A row for each new self-loop, from the other edges into its node."""
    topology, given, num_rows = edges.topology, edges.given, edges.topology.num_dst + 1
    num_loops = min(topology.num_src, topology.num_dst)

    def index_and_degrees() -> tuple[Tensor, Tensor]:
        src, dst = (given.to_edge_index() if isinstance(given, CscGraph) else given.long()).unbind()
        # A node's new self-loop does not count. A spare row takes the old self-loops.
        degrees = topology.offsets.diff().sub_(1).clamp_(min=1)
        return dst.masked_fill(src == dst, num_rows - 1), degrees[:num_loops, None]

    index, degrees = (
        index_and_degrees() if is_watched() else topology.cached("loops", index_and_degrees)
    )
    flat = rows if rows.ndim == 2 else rows.reshape(rows.shape[0], rows.shape[1:].numel())
    width = flat.shape[1]
    if reduction not in ("sum", "mean"):
        empty = flat.new_full((num_rows, width), int(reduction == "prod"))
        index = index[:, None].expand_as(flat)
        result = empty.scatter_reduce(0, index, flat, reduction, include_self=False)[:num_loops]
    else:
        # Here `scatter_reduce` would be slower, and would sum 16-bit rows in 16 bits.
        wide = flat.float() if flat.dtype in (torch.float16, torch.bfloat16) else flat
        if deterministic:
            sums = Edges(index, index, num_rows, deterministic).sum_at_dst(wide)
        elif flat.is_cpu and width < 16:  # columns are ten times as fast
            sums = wide.new_zeros(width, num_rows).index_add_(1, index, wide.T).T
        else:
            sums = wide.new_zeros(num_rows, width).index_add_(0, index, wide)
        result = sums[:num_loops] / degrees if reduction == "mean" else sums[:num_loops]
        result = result if wide is flat else result.to(flat.dtype)
    return result if rows.ndim == 2 else result.reshape(num_loops, *rows.shape[1:])
