"""The public graph class."""

from __future__ import annotations

import contextlib
import weakref
from typing import Any

import torch
from torch import Tensor

from gatlab._arguments import as_count
from gatlab._tensors import is_captured, outside_transforms
from gatlab._torch_private import call_in_other_thread, constant_for_compiler, is_watched
from gatlab.graph import _checks
from gatlab.graph.convert import by_sorting, convert, largest_degrees
from gatlab.graph.topology import Cached, ReverseCsc, Topology, index_dtype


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
        is_identity = map_csc_to_coo is None or bool((map_csc_to_coo.diff() == 1).all())
        edge_ids = None if is_identity else map_csc_to_coo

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
            _checks.check_reverse(Topology(offsets, indices.long(), edge_ids, num_src), reverse)
        copy = _private_copy(Topology(offsets, indices, edge_ids, num_src), reverse, offsets.device)
        self._adopt(copy, indices.dtype, map_csc_to_coo is not None)

    def _adopt(self, topology: Topology, dtype: torch.dtype, has_map: bool = True) -> CscGraph:
        """Takes valid arrays that nobody will edit. ``dtype`` is that of the user's arrays."""
        self._topology, self._has_map = topology, has_map
        self._dtype = torch.int64 if topology.indices.dtype == torch.int64 else dtype
        if topology.derived is not None:
            topology.derived.graph = weakref.ref(self)
        return self

    def _copy(self, reverse: ReverseCsc | None, device: torch.device) -> CscGraph:
        arrays = _private_copy(self._topology, reverse, device)
        copy = object.__new__(type(self))._adopt(arrays, self._dtype, self._has_map)
        if device.type == "meta":  # without values, it cannot work these out for itself
            arrays.derived.max_in_degree = self.max_in_degree  # type: ignore[union-attr]
            looped = self.with_self_loops()._topology
            copy._looped = graph_of(_private_copy(looped, None, device))
        return copy

    @classmethod
    @outside_transforms
    def from_edge_index(
        cls, edge_index: Any, num_nodes: int | tuple[int, int] | None = None
    ) -> CscGraph:
        """Builds a graph from a list of edges, as PyTorch Geometric stores it.

        Column ``e`` of ``edge_index`` keeps the id ``e``: it takes row ``e`` of the edge features
        and gets column ``e`` of the attention.

        With ``num_nodes``, it also works under ``torch.compile`` and in a CUDA graph. Each replay
        then follows the values of ``edge_index``, and on a GPU a wrong id trips a device assertion.

        Args:
            edge_index: ``[2, num_edges]`` integers: row 0 the sources, row 1 the destinations.
            num_nodes: The number of nodes, or ``(num_src_nodes, num_dst_nodes)`` for a bipartite
                graph. By default one more than the largest id.
        """
        edges = _checks.as_edge_index(edge_index)
        if num_nodes is None:
            _checks.require_values("edge_index", edges)
            count = _number_of_nodes
            if torch.compiler.is_dynamo_compiling():
                count = torch.compiler.disable(count)  # for fullgraph=True, pass num_nodes
            num_nodes = count(edges)
        counts = num_nodes if isinstance(num_nodes, tuple | list) else (num_nodes, num_nodes)
        if len(counts) != 2:
            raise ValueError(f"CscGraph: num_nodes must be n or (n_src, n_dst), got {num_nodes}")
        num_src, num_dst = (as_count("CscGraph", "num_nodes", count) for count in counts)
        return object.__new__(cls)._adopt(convert(edges, num_src, num_dst, False), edges.dtype)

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
        graph = self._without_padding()
        return graph._copy(graph._reverse(), device)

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

        Inside ``torch.compile`` or a CUDA graph, no shape may depend on a value. If the result is
        built there, the old self-loops follow the new ones as *padding*. Padding counts in
        :attr:`num_edges`, but it gets no attention and adds nothing to any result.
        """
        topology = self._topology
        if topology.derived is not None and torch.compiler.is_dynamo_compiling():
            _add_self_loops_now(topology.offsets)
        elif topology.derived is None or (is_captured(topology.offsets) and not _has_looped(self)):
            return graph_of(convert(self.to_edge_index(), topology.num_src, topology.num_dst, True))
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

    @torch.inference_mode(False)
    def _build_looped(self) -> CscGraph:
        sizes = self.num_src_nodes, self.num_dst_nodes
        return graph_of(by_sorting(self.to_edge_index(), *sizes, loops=True, eager=True))

    def _without_padding(self) -> CscGraph:
        """Padding is made of self-loops, so replacing them once more, eagerly, drops it."""
        return self.with_self_loops() if self._topology.padded else self

    def _reverse(self) -> ReverseCsc | None:
        return self._topology.reverse() if self.has_reverse_csc else None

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
        reverse = self._reverse()
        return None if reverse is None else self._public(reverse.offsets)

    @property
    def map_rev_to_coo(self) -> Tensor | None:
        """A copy of the edge ids sorted by source, or None unless :attr:`has_reverse_csc`."""
        reverse = self._reverse()
        return None if reverse is None else self._public(reverse.edge_ids)

    @property
    def has_reverse_csc(self) -> bool:
        """Whether the reverse arrays were given or have been built since."""
        derived = self._topology.derived  # a graph that keeps nothing builds them at each use
        return derived is None or "reverse" in derived.cache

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
        derived = self._topology.derived
        return largest_degrees(self._topology)[0] if derived is None else derived.max_in_degree or 0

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
        graph = self._without_padding()
        return {
            name: getattr(graph, name) for name in (*names, "csc_rev_offsets", "map_rev_to_coo")
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        CscGraph.__init__(self, **state)


def topology_of(graph: CscGraph, caller: str = "gatlab") -> Topology:
    """A graph's own arrays, which must not be edited."""
    if not isinstance(graph, CscGraph):
        raise TypeError(
            f"{caller}: graph must be a gatlab.CscGraph, got {type(graph).__name__}. "
            "Build one with CscGraph.from_edge_index, from_networkx or from_scipy."
        )
    return graph._topology


def graph_of(topology: Topology) -> CscGraph:
    """The public form of arrays that ``convert`` has made."""
    derived = topology.derived
    if derived is not None and derived.graph is not None and (graph := derived.graph()):
        return graph
    return object.__new__(CscGraph)._adopt(topology, torch.int64)


def _has_looped(graph: CscGraph) -> bool:
    """Asks without ``__getattr__``, which would build it."""
    with contextlib.suppress(AttributeError):
        return object.__getattribute__(graph, "_looped") is not None
    return False


@constant_for_compiler
def _add_self_loops_now(offsets: Tensor) -> bool:
    """Runs while the compiler traces, which then finds a plain attribute.

    Given the graph itself, the compiler would tie its code to that one object.
    """
    derived: Any = Topology(offsets, offsets, None, 0).reconnect().derived
    return derived.graph()._looped is not None


def _number_of_nodes(edges: Tensor) -> int:
    return max(int(edges.max()) + 1, 0) if edges.numel() else 0


def _private_copy(topology: Topology, reverse: ReverseCsc | None, device: torch.device) -> Topology:
    """In the narrowest dtype, and no inference tensors: those could not be saved for backward."""
    dtype = index_dtype(topology.num_src, topology.num_dst, topology.num_edges)

    def own(array: Any) -> Any:
        if array is None:
            return None
        with torch.inference_mode(False):
            return torch.empty(len(array), dtype=dtype, device=device).copy_(array)

    offsets, indices, edge_ids = map(own, topology.fields()[:3])
    copy = Topology(offsets, indices, edge_ids, topology.num_src, old_ids=own(topology.old_ids))
    cache = {} if reverse is None else {"reverse": Cached(ReverseCsc(*map(own, reverse)))}
    copy.freeze(*((None, None) if offsets.is_meta else largest_degrees(copy)))
    copy.derived.cache.update(cache)  # type: ignore[union-attr]
    return copy


# Stored graphs name the public path, and `torch.load` accepts them with `weights_only=True`.
CscGraph.__module__ = "gatlab.graph"
torch.serialization.add_safe_globals([CscGraph])
