"""The public graph class."""

from __future__ import annotations

import weakref
from typing import Any

import torch
from torch import Tensor

from gatlab._arguments import as_count
from gatlab._tensors import outside_transforms
from gatlab._torch_private import call_in_other_thread, constant_for_compiler, is_watched
from gatlab.graph import _checks
from gatlab.graph._derived import Derived, Once, ReverseCsc
from gatlab.graph._loops import replace_self_loops
from gatlab.graph._topology import Topology, group, offsets_of_sorted

# Below this size the private arrays are int32 whatever came in: half the bytes for kernels to move,
# and one set of cuDNN kernels to compile. The margin lets a kernel step past the last edge.
_INT32_LIMIT = 2**31 - 2**16
# Counting the edges of every source takes memory for each, however few edges there are.
_MOST_COUNTED_SOURCES = 2**28
# It stays empty: a traced call goes through a custom op, which finds the graph's own.
_NOTHING_DERIVED = Derived()


class CscGraph:
    """A directed graph with its edges grouped by destination (compressed sparse columns).

    The edges into node ``i`` sit at the *CSC positions* ``offsets[i]:offsets[i + 1]``, and
    ``indices`` holds their sources. Most graphs are built by :meth:`from_edge_index`,
    :meth:`from_networkx` or :meth:`from_scipy`.

    A graph copies and checks its arrays once, and never changes: its array attributes return
    copies. Building one on a GPU waits for that GPU; using it does not.

    Args:
        offsets: ``[num_dst_nodes + 1]`` integers that rise from 0 to the number of edges.
        indices: ``[num_edges]`` sources, each below ``num_src_nodes``.
        num_src_nodes: The number of nodes that can send.
        map_csc_to_coo: Your id of the edge at each CSC position. Edge features, dropout masks and
            attention are all ordered by those ids. By default an edge's id is its position.
        csc_rev_offsets: ``[num_src_nodes + 1]``: where each source's edges start in
            ``map_rev_to_coo``. Give both or neither; they are built when they are needed.
        map_rev_to_coo: Your edge ids, sorted by source.

    Raises:
        ValueError: If the arrays do not describe a graph. The message names the first wrong entry.

    Example:
        >>> graph = gatlab.CscGraph.from_edge_index([[2, 0, 1], [0, 1, 0]])  # 2>0, 0>1, 1>0
        >>> graph.offsets, graph.indices, graph.map_csc_to_coo
        (tensor([0, 2, 3, 3]), tensor([2, 1, 0]), tensor([0, 2, 1]))
    """

    __slots__ = ("__weakref__", "_dtype", "_has_map", "_looped", "_topology")

    @outside_transforms
    def __init__(
        self,
        offsets: Tensor,
        indices: Tensor,
        num_src_nodes: int,
        map_csc_to_coo: Tensor | None = None,
        csc_rev_offsets: Tensor | None = None,
        map_rev_to_coo: Tensor | None = None,
    ) -> None:
        num_src = as_count("CscGraph", "num_src_nodes", num_src_nodes)
        offsets = _checks.as_vector("offsets", offsets)
        indices = _checks.as_vector("indices", indices, offsets.device)
        _checks.check_offsets(offsets, len(indices))
        _checks.check_range("indices", indices, num_src, "num_src_nodes")
        if map_csc_to_coo is not None:
            map_csc_to_coo = _checks.as_vector("map_csc_to_coo", map_csc_to_coo, offsets.device)
            _checks.check_permutation("map_csc_to_coo", map_csc_to_coo, len(indices))
        topology = Topology(offsets, indices, map_csc_to_coo, num_src)

        reverse = None
        if (csc_rev_offsets is None) != (map_rev_to_coo is None):
            raise ValueError(
                "CscGraph: csc_rev_offsets and map_rev_to_coo must be given together. "
                "Or omit both and call with_reverse_csc()."
            )
        if csc_rev_offsets is not None:
            reverse = ReverseCsc(
                _checks.as_vector("csc_rev_offsets", csc_rev_offsets, offsets.device),
                _checks.as_vector("map_rev_to_coo", map_rev_to_coo, offsets.device),
            )
            _checks.check_reverse(
                Topology(offsets, indices.long(), map_csc_to_coo, num_src), reverse
            )
        arrays = _private_copies(topology, reverse, offsets.device)
        self._adopt(*arrays, indices.dtype, map_csc_to_coo is not None)

    def _adopt(
        self, topology: Topology, reverse: ReverseCsc | None, dtype: torch.dtype, has_map: bool
    ) -> CscGraph:
        """Takes valid arrays that nobody else holds, as ``_private_copies`` returns them."""
        self._topology, self._has_map = topology, has_map
        offsets, indices, derived = topology.offsets, topology.indices, topology.derived
        self._dtype = torch.promote_types(dtype, indices.dtype)
        derived.graph, derived.reverse = weakref.ref(self), Once(reverse)
        if derived.max_in_degree is None and not offsets.is_meta:
            # Reading these also waits for the arrays, so any stream may use the graph at once.
            derived.max_in_degree, derived.max_out_degree = _largest_degrees(topology)
        topology.register()
        return self

    def _copy(self, reverse: ReverseCsc | None, device: torch.device) -> CscGraph:
        arrays = _private_copies(self._topology, reverse, device)
        copy = object.__new__(type(self))._adopt(*arrays, self._dtype, self._has_map)
        if device.type == "meta":  # without values, it cannot work these out for itself
            copy._topology.derived.max_in_degree = self.max_in_degree
            arrays = _private_copies(self._looped._topology, None, device)
            copy._looped = object.__new__(CscGraph)._adopt(*arrays, torch.int64, True)
        return copy

    @classmethod
    @outside_transforms
    def from_edge_index(
        cls, edge_index: Any, num_nodes: int | tuple[int, int] | None = None
    ) -> CscGraph:
        """Builds a graph from a list of edges, as PyTorch Geometric stores it.

        Column ``e`` of ``edge_index`` keeps the id ``e``: it takes row ``e`` of the edge features
        and gets column ``e`` of the attention.

        Args:
            edge_index: ``[2, num_edges]`` integers: row 0 the sources, row 1 the destinations.
            num_nodes: The number of nodes, or ``(num_src_nodes, num_dst_nodes)`` for a bipartite
                graph. By default one more than the largest id.
        """
        edges = _checks.as_edge_index(edge_index)
        if num_nodes is None:
            num_nodes = max(int(edges.max()) + 1, 0) if edges.numel() else 0
        counts = num_nodes if isinstance(num_nodes, tuple | list) else (num_nodes, num_nodes)
        if len(counts) != 2:
            raise ValueError(f"CscGraph: num_nodes must be n or (n_src, n_dst), got {num_nodes}")
        num_src, num_dst = (as_count("CscGraph", "num_nodes", count) for count in counts)
        _checks.check_ends(edges, num_src, num_dst)
        is_sorted = not (edges[1, 1:] < edges[1, :-1]).any()
        return graph_of_checked(edges, num_src, num_dst, is_sorted, cls)

    @classmethod
    def from_scipy(cls, matrix: Any) -> CscGraph:
        """Builds a graph from a SciPy sparse matrix, read as ``matrix[source, destination]``.

        Every stored entry is an edge, explicit zeros and duplicates too. The edge ids follow
        ``matrix.tocoo()``, so ``matrix.tocoo().data`` lines up as an edge feature.

        Args:
            matrix: A sparse matrix or array of any format.
        """
        if not hasattr(matrix, "tocoo") or len(matrix.shape) != 2:
            raise TypeError(
                f"CscGraph.from_scipy: expected a two-dimensional SciPy sparse matrix, got "
                f"{type(matrix).__name__}. Wrap a dense one in scipy.sparse.coo_array()."
            )
        entries = matrix.tocoo()
        edge_index = torch.stack([torch.tensor(entries.row), torch.tensor(entries.col)])
        return cls.from_edge_index(edge_index, tuple(matrix.shape))

    @classmethod
    def from_networkx(cls, graph: Any) -> CscGraph:
        """Builds a graph from a NetworkX graph. Node ``i`` is ``list(graph.nodes)[i]``.

        The edge ids follow ``graph.edges``. An undirected edge becomes two: all of them as listed,
        and then all of them reversed, self-loops excepted.

        Args:
            graph: A ``Graph``, ``DiGraph``, ``MultiGraph`` or ``MultiDiGraph``.
        """
        if not hasattr(graph, "is_multigraph"):
            raise TypeError(
                f"CscGraph.from_networkx: expected a NetworkX graph, got {type(graph).__name__}"
            )
        ids = {node: i for i, node in enumerate(graph.nodes)}
        edges = [(ids[u], ids[v]) for u, v in graph.edges()]
        if not graph.is_directed():
            edges += [(v, u) for u, v in edges if u != v]
        return cls.from_edge_index(torch.tensor(edges, dtype=torch.int64).view(-1, 2).T, len(ids))

    def to_edge_index(self) -> Tensor:
        """Returns the edges as int64 ``[2, num_edges]``, in the order of their ids."""
        return self._topology.edge_index()

    @outside_transforms
    def to(self, device: torch.device | str | int) -> CscGraph:
        """Returns this graph on a device: itself if it is there already."""
        device = torch.empty(0, device=device).device  # resolves "cuda" to the current GPU
        if device == self.device:
            return self
        return self._copy(self._topology.derived.reverse.peek(), device)

    @outside_transforms
    def with_reverse_csc(self) -> CscGraph:
        """Returns this graph with its reverse arrays: itself if it has them already.

        Within a source the edges keep their CSC order. A backward pass that needs the arrays
        builds them itself, so call this only to see them or to move that cost up front.
        """
        if self.has_reverse_csc:
            return self
        graph = self._copy(None, self.device)
        graph._topology.reverse()
        return graph

    def with_self_loops(self) -> CscGraph:
        """Returns this graph with exactly one self-loop for each node that is on both sides.

        As in the attention layers, the other edges keep their order and the self-loops come last.
        The result is built once and kept with this graph.
        """
        if torch.compiler.is_compiling():
            _add_self_loops_now(self._topology.offsets)
        return self._looped

    def __getattr__(self, name: str) -> Any:
        """Fills ``_looped`` at its first use, which may be in a guard of ``torch.compile``."""
        if name != "_looped":
            raise AttributeError(
                f"'CscGraph' object has no attribute {name!r}", name=name, obj=self
            )
        # Whatever traces a program would make this graph's arrays its own, or fake ones.
        build = self._build_looped
        self._looped: CscGraph = call_in_other_thread(build) if is_watched() else build()
        return self._looped

    def _build_looped(self) -> CscGraph:
        sizes = self.num_src_nodes, self.num_dst_nodes
        return CscGraph.from_edge_index(replace_self_loops(self.to_edge_index(), *sizes)[0], sizes)

    def _public(self, array: Tensor) -> Tensor:
        return array.to(self._dtype, copy=True)

    @property
    def offsets(self) -> Tensor:
        """A copy of where each destination's edges start, ``[num_dst_nodes + 1]``."""
        return self._public(self._topology.offsets)

    @property
    def indices(self) -> Tensor:
        """A copy of the source at each CSC position, ``[num_edges]``."""
        return self._public(self._topology.indices)

    @property
    def map_csc_to_coo(self) -> Tensor | None:
        """A copy of the edge id at each CSC position, or None if the graph was given none."""
        if not self._has_map:
            return None
        if self._topology.edge_ids is None:
            return torch.arange(self.num_edges, dtype=self._dtype, device=self.device)
        return self._public(self._topology.edge_ids)

    @property
    def csc_rev_offsets(self) -> Tensor | None:
        """A copy of where each source's edges start, or None unless :attr:`has_reverse_csc`."""
        reverse = self._topology.derived.reverse.peek()
        return None if reverse is None else self._public(reverse.offsets)

    @property
    def map_rev_to_coo(self) -> Tensor | None:
        """A copy of the edge ids sorted by source, or None unless :attr:`has_reverse_csc`."""
        reverse = self._topology.derived.reverse.peek()
        return None if reverse is None else self._public(reverse.edge_ids)

    @property
    def has_reverse_csc(self) -> bool:
        """Whether the reverse arrays were given or have been built since."""
        return self._topology.derived.reverse.peek() is not None

    @property
    def num_src_nodes(self) -> int:
        """The number of nodes that can send."""
        return self._topology.num_src

    @property
    def num_dst_nodes(self) -> int:
        """The number of nodes that can receive."""
        return self._topology.num_dst

    @property
    def num_edges(self) -> int:
        """The number of edges. Duplicates each count."""
        return self._topology.num_edges

    @property
    def num_indices(self) -> int:
        """The same as :attr:`num_edges`, under cuDNN's name."""
        return self.num_edges

    @property
    def max_in_degree(self) -> int:
        """The largest number of edges into one node."""
        return self._topology.derived.max_in_degree or 0

    @property
    def device(self) -> torch.device:
        """Where the arrays are."""
        return self._topology.device

    def __repr__(self) -> str:
        return (
            f"CscGraph(num_src_nodes={self.num_src_nodes}, num_dst_nodes={self.num_dst_nodes}, "
            f"num_edges={self.num_edges}, device='{self.device}')"
        )

    def __getstate__(self) -> dict[str, Any]:
        """The constructor's arguments, so that a stored graph is checked when it is loaded."""
        names = ("offsets", "indices", "num_src_nodes", "map_csc_to_coo")
        return {name: getattr(self, name) for name in (*names, "csc_rev_offsets", "map_rev_to_coo")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        CscGraph.__init__(self, **state)


def topology_of(graph: CscGraph) -> Topology:
    """A graph's own arrays, which must not be edited."""
    return graph._topology


def graph_of_checked(
    edges: Tensor, num_src: int, num_dst: int, is_sorted: bool, cls: type[CscGraph] = CscGraph
) -> CscGraph:
    """``from_edge_index`` for edges that are known to be valid."""
    src, dst = edges.to(narrowest(num_src, num_dst, edges.shape[1])).contiguous().unbind()
    with torch.inference_mode(False):
        if is_sorted:  # by destination, which spares every kernel a look-up
            topology = Topology(offsets_of_sorted(dst, num_dst), src.clone(), None, num_src)
        else:
            offsets, ids = group(dst, num_dst)
            topology = Topology(offsets, src.index_select(0, ids), ids, num_src)
    return object.__new__(cls)._adopt(topology, None, edges.dtype, True)


def graph_of_topology(topology: Topology, dtype: torch.dtype) -> CscGraph:
    """Takes valid arrays that nobody else holds. ``dtype`` is that of the user's edges."""
    return object.__new__(CscGraph)._adopt(topology, None, dtype, True)


def graph_around(offsets: Tensor, indices: Tensor, edge_ids: Tensor, num_src: int) -> CscGraph:
    """A traced program's graph, on valid arrays that nobody will edit. It reads no value."""
    graph = object.__new__(CscGraph)
    graph._topology = Topology(offsets, indices, edge_ids, num_src, _NOTHING_DERIVED)
    graph._has_map, graph._dtype = True, torch.int64
    return graph


@constant_for_compiler
def _add_self_loops_now(offsets: Tensor) -> bool:
    """Runs while the compiler traces, which then finds a plain attribute.

    Given the graph itself, the compiler would tie its code to that one object.
    """
    graph: Any = Topology(offsets, offsets, None, 0).reconnect().derived.graph
    return graph()._looped is not None


def _largest_degrees(topology: Topology) -> tuple[int, int | None]:
    """The largest out-degree is only worth taking where reading it later would mean waiting."""
    if topology.num_edges == 0:
        return 0, 0
    sources, most_in = topology.indices, topology.offsets.diff().max()
    if not sources.is_cuda or topology.num_src > _MOST_COUNTED_SOURCES:
        return int(most_in), None
    # `bincount` would wait for the GPU twice more.
    ones = sources.new_ones(1).expand(topology.num_edges)
    most_out = sources.new_zeros(topology.num_src).index_add_(0, sources, ones).max()
    return tuple(torch.stack([most_in, most_out]).tolist())


def _private_copies(
    topology: Topology, reverse: ReverseCsc | None, device: torch.device
) -> tuple[Topology, ReverseCsc | None]:
    """In the narrowest dtype, and no inference tensors: those could not be saved for backward."""
    narrow = narrowest(topology.num_src, topology.num_dst, topology.num_edges)

    def own(array: Tensor) -> Tensor:
        return torch.empty(len(array), dtype=narrow, device=device).copy_(array)

    offsets, indices, edge_ids, num_src = topology.fields()
    with torch.inference_mode(False):
        copy = Topology(
            own(offsets), own(indices), edge_ids if edge_ids is None else own(edge_ids), num_src
        )
        return copy, None if reverse is None else ReverseCsc(*map(own, reverse))


def narrowest(*sizes: int) -> torch.dtype:
    """The dtype of the private arrays of a graph with these numbers of nodes and edges."""
    return torch.int32 if all(size < _INT32_LIMIT for size in sizes) else torch.int64


# Stored graphs name the public path, and `torch.load` accepts them with `weights_only=True`.
CscGraph.__module__ = "gatlab.graph"
torch.serialization.add_safe_globals([CscGraph])
