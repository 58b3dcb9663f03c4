"""From an ``edge_index`` to the arrays of a graph, in an eager call or in a recorded program.

An attention layer also replaces the self-loops: the other edges keep their order, and then each
node gets one new loop. How many edges that makes depends on the values of ``edge_index``.

An eager call reads that number. A recorded program cannot, so its arrays have room for all given
edges and all new loops. The old self-loops stay in them as *padding*: they come last, after
``offsets[-1]``, where they belong to no node and no kernel visits them.
"""

import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gatlab._tensors import PLAIN_TYPES, hides_values, is_recorded
from gatlab._torch_private import assert_on_device, is_exporting, is_traced, once_per_trace
from gatlab.graph import _checks
from gatlab.graph._checks import as_edge_index as as_edge_index
from gatlab.graph.topology import BySource, Topology, group, index_dtype, offsets_of_sorted

OUT_OF_RANGE = "gatlab: edge_index has an id that is below 0, or not below the number of nodes"
# A backend may add a faster function here. It takes the name of the caller's backend and then the
# arguments of `by_sorting`. It returns the same arrays, or None for a call that it leaves to that.
FASTER_CONVERSIONS: list[Callable[..., Topology | None]] = []
# Counting the edges of every source takes memory for each, however few edges there are.
_MAX_COUNTED_SOURCES = 2**28
# The conversions that are kept: so many at most, in so much memory. An edge or a node counts with
# an upper bound on its share of the copy, of the graph's arrays and of all that they derive.
MAX_KEPT_GRAPHS, MAX_KEPT_BYTES, BYTES_PER_ITEM = 16, 2**30, 64


def convert(
    edge_index: Any,
    num_src: int,
    num_dst: int,
    loops: bool,
    backend: str | None = None,
    may_wait: bool = True,
) -> Topology:
    """``loops`` says whether to replace the self-loops. ``backend`` may help with its kernels.

    If it may not wait for a GPU, an eager call converts as a CUDA graph does.
    """
    edges = as_edge_index(edge_index)
    if (may_wait or edges.is_cpu) and not is_recorded(edges):
        with torch.inference_mode(False):  # an inference tensor could not be saved for backward
            return _convert(backend, edges, num_src, num_dst, loops, True)
    if not is_traced():  # a CUDA graph records the kernels themselves, so it needs no custom op
        graph = _convert(backend or "auto", edges, num_src, num_dst, loops, False)
        return graph.keep_by_source() if torch.is_grad_enabled() else graph
    # A trace or an export is mostly for inference, whatever the mode in which it is made.
    for_backward = torch.is_grad_enabled() and not (torch.jit.is_tracing() or is_exporting())
    arguments = edges, num_src, num_dst, loops, backend or "auto", for_backward
    # `torch.compile` keeps the op whole while it reads Python code. Its backend then looks inside.
    once = torch.ops.gatlab.convert_once if torch.compiler.is_dynamo_compiling() else _convert_once
    offsets, indices, edge_ids, old_ids, *by_source = once(*arguments)
    reverse = BySource(*by_source) if by_source else None
    return Topology(offsets, indices, edge_ids, num_src, loops, reverse, old_ids if loops else None)


class _Kept(NamedTuple):
    edges: Tensor  # a copy
    counts: tuple[int, int]
    topology: Topology
    num_bytes: int
    watcher: weakref.ref  # removes this entry when the caller's tensor is freed


# Shared by all layers, so a model converts its graph once. The most recently used comes last.
_KEPT: dict[tuple[Any, ...], _Kept] = {}


def convert_or_reuse(
    edges: Tensor,
    stored: Tensor,
    counts: tuple[int, int],
    loops: bool,
    backend: str,
    padded: bool = False,
) -> Topology:
    """``stored`` is the caller's tensor that holds the edges.

    Its address only tells which kept graph to try. A CUDA graph, a collective or DLPack can write
    new edges to the same address and leave no trace, so the values are compared in every call.
    ``padded`` is for a running compiled or exported program, which needs the fixed shapes.
    """
    if not padded and (is_recorded(edges) or type(stored) not in PLAIN_TYPES):
        return convert(edges, *counts, loops, backend)
    # A graph that one stream has made is not ready for another stream.
    stream = torch.accelerator.current_stream(edges.get_device()) if edges.is_cuda else edges.device
    key = stored.data_ptr(), edges.shape, edges.dtype, loops, padded, stream
    kept = _KEPT.pop(key, None)
    if kept is None or kept.counts != counts or not torch.equal(kept.edges, edges):
        if padded:
            topology = _convert(backend, edges, *counts, loops, False)
        else:
            topology = convert(edges, *counts, loops, backend)
        num_bytes = BYTES_PER_ITEM * (max(edges.shape[1], topology.num_edges) + sum(counts))
        if num_bytes > MAX_KEPT_BYTES:
            return topology
        older = list(_KEPT.items())
        total = num_bytes + sum(entry.num_bytes for _, entry in older)
        while len(older) >= MAX_KEPT_GRAPHS or total > MAX_KEPT_BYTES:
            oldest, entry = older.pop(0)
            _KEPT.pop(oldest, None)
            total -= entry.num_bytes
        watcher = weakref.ref(stored.untyped_storage(), lambda _, pop=_KEPT.pop: pop(key, None))  # type: ignore[misc]
        kept = _Kept(edges.clone(), counts, topology, num_bytes, watcher)
    _KEPT[key] = kept
    return kept.topology


def _convert(backend: str | None, *arguments: Any) -> Topology:
    for faster in FASTER_CONVERSIONS:
        if (topology := faster(backend, *arguments)) is not None:
            return topology
    return by_sorting(*arguments)


def by_sorting(edges: Tensor, num_src: int, num_dst: int, loops: bool, eager: bool) -> Topology:
    """Unless it is ``eager``, it never waits for a GPU, and no shape depends on a value."""
    if eager or edges.is_cpu:
        _checks.check_ends(edges, num_src, num_dst)
    else:
        inside = torch.stack([edges[0].clamp(0, num_src - 1), edges[1].clamp(0, num_dst - 1)])
        assert_on_device((inside == edges).all(), OUT_OF_RANGE)
        edges = inside
    dtype = _sizes(edges, num_src, num_dst, loops)[1]
    (src, dst), old_ids = edges.to(dtype).contiguous().unbind(), None
    if loops:
        src, dst, old_ids = _replace_self_loops(src, dst, num_src, num_dst, eager)
    if eager and not (dst[1:] < dst[:-1]).any():  # already in CSC order, so ids are positions
        offsets, indices, ids = offsets_of_sorted(dst, num_dst), src.clone(), None
    else:
        offsets, ids = group(dst, num_dst)
        indices = src.index_select(0, ids)
    topology = Topology(offsets, indices, ids, num_src, loops and not eager, None, old_ids)
    return topology.freeze(*largest_degrees(topology)) if eager else topology


def ids_below(name: str, ids: Tensor, end: int, end_name: str, may_wait: bool = False) -> Tensor:
    """The ids, which are safe to index with. A wrong one raises an error, or stops the device."""
    inside = ids.clamp(0, end - 1)
    if is_recorded(ids) or hides_values(ids) or not (ids.is_cpu or may_wait):
        assert_on_device(((ids >= 0) & (ids < end)).all(), f"{name} is out of range")
    elif end <= 0 < len(ids) or not torch.equal(inside, ids):
        _checks.check_range(name, ids, end, end_name, caller="")
    return inside


def _replace_self_loops(
    src: Tensor, dst: Tensor, num_src: int, num_dst: int, eager: bool
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Returns the two ends of each edge, and ``Topology.old_ids``."""
    num_given, is_old_loop = src.shape[0], src == dst
    nodes = torch.arange(min(num_src, num_dst), dtype=src.dtype, device=src.device)
    if eager and not is_old_loop.any():
        return torch.cat([src, nodes]), torch.cat([dst, nodes]), None
    src, dst = torch.cat([src, nodes]), torch.cat([dst.masked_fill(is_old_loop, num_dst), nodes])
    offsets, order = group((dst == num_dst).to(src.dtype), 1)  # the old loops move to the end
    if eager:
        order = order[: int(offsets[1])]
    src, dst = src.index_select(0, order), dst.index_select(0, order)
    # Padding borrows the features of the first new loop. Its own may be infinite, as 1 / 0 is.
    return src, dst, order.masked_fill(dst == num_dst, num_given)


def largest_degrees(topology: Topology) -> tuple[int, int | None]:
    """Reading these also waits for the arrays, so any stream may use the graph afterwards.

    The largest out-degree is only worth taking where reading it later would mean waiting again.
    """
    if topology.num_edges == 0:
        return 0, 0
    sources, max_in = topology.indices, topology.offsets.diff().max()
    if not sources.is_cuda or topology.num_src > _MAX_COUNTED_SOURCES:
        return int(max_in), None
    # `bincount` would wait for the GPU twice more.
    ones = sources.new_ones(1).expand(topology.num_edges)
    max_out = sources.new_zeros(topology.num_src).index_add_(0, sources, ones).max()
    return tuple(torch.stack([max_in, max_out]).tolist())


def _sizes(edges: Tensor, num_src: int, num_dst: int, loops: bool) -> tuple[Any, torch.dtype]:
    """The number of edges with the padding, and the dtype of the arrays."""
    num_edges = edges.shape[1] + (torch.sym_min(num_src, num_dst) if loops else 0)
    if is_exporting():  # asking about a size would put a limit on it that the user has not declared
        return num_edges, torch.int32
    return num_edges, index_dtype(num_src, num_dst, num_edges)


@torch.library.custom_op("gatlab::convert", mutates_args=())
def _convert_op(
    edges: Tensor, num_src: int, num_dst: int, loops: bool, backend: str, for_backward: bool
) -> list[Tensor]:
    """The conversion as one step of a recorded program. Backward needs the edges by source too."""
    if edges.is_cpu:  # here, comparing the edges waits for nothing
        graph = convert_or_reuse(edges, edges, (num_src, num_dst), loops, backend, padded=True)
    else:
        graph = _convert(backend, edges, num_src, num_dst, loops, False)
    old_ids = graph.indices.new_empty(0) if graph.old_ids is None else graph.old_ids
    arrays = [graph.offsets, graph.indices, graph.ids_by_destination(), old_ids]
    arrays += graph.keep_by_source().by_source() if for_backward else ()
    # A compiled program may overwrite an op's results, so it must not get the kept arrays.
    return [array.clone() for array in arrays] if edges.is_cpu else arrays


@_convert_op.register_fake  # tells the compiler the shapes, without any values
def _(
    edges: Tensor, num_src: int, num_dst: int, loops: bool, backend: str, for_backward: bool
) -> list[Tensor]:
    num_edges, dtype = _sizes(edges, num_src, num_dst, loops)
    lengths = [num_dst + 1, num_edges, num_edges, num_edges if loops else 0]
    lengths += [num_src + 1, num_edges, num_edges] if for_backward else []
    return [edges.new_empty(length, dtype=dtype) for length in lengths]


def _convert_once(*arguments: Any) -> list[Tensor]:
    """All layers of a traced program that get the same edges use the first one's conversion."""
    return once_per_trace(_convert_op, *arguments)


torch.library.define(
    "gatlab::convert_once",
    "(Tensor edges, SymInt num_src, SymInt num_dst, bool loops, str backend, bool for_backward) "
    "-> Tensor[]",
)
torch.library.impl("gatlab::convert_once", "CompositeImplicitAutograd", _convert_once)
