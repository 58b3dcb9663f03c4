"""What makes arrays a graph. Every message names the array, the position and the value."""

from typing import Any

import torch
from torch import Tensor

from gatlab._tensors import is_captured, is_plain
from gatlab._torch_private import is_traced
from gatlab.graph.topology import ReverseCsc, Topology


def as_integers(name: str, values: Any) -> Tensor:
    """An int32 or int64 tensor, which may share its memory with ``values``."""
    if hasattr(values, "strides") and hasattr(values, "copy"):
        values = values.copy()  # torch refuses NumPy's reversed views, and warns of read-only ones
    try:
        # `as_tensor` would move a tensor to the default device.
        tensor = (values if isinstance(values, Tensor) else torch.as_tensor(values)).detach()
    except (TypeError, ValueError, RuntimeError) as error:
        raise TypeError(
            f"CscGraph: {name} must be a tensor, array or list of integers, "
            f"got {type(values).__name__} ({error})"
        ) from None
    if tensor.layout != torch.strided:
        raise TypeError(f"CscGraph: {name} must be a dense tensor, got layout {tensor.layout}")
    inexact = tensor.is_floating_point() or tensor.is_complex() or tensor.dtype == torch.bool
    if inexact and tensor.numel() > 0:  # an empty list arrives as float32
        raise TypeError(
            f"CscGraph: {name} must hold integers, got {tensor.dtype}. "
            "If its values are whole numbers, convert it with .long()."
        )
    if not is_traced() and not is_plain("CscGraph", name, tensor):
        tensor = _plain_copy(name, tensor)
    tensor = tensor.resolve_neg()
    return tensor if tensor.dtype == torch.int32 else tensor.long()


def _plain_copy(name: str, tensor: Tensor) -> Tensor:
    """What is computed from a subclass would be of that subclass, which no kernel can read."""
    require_values(name, tensor)
    copy = torch.empty(tensor.shape, dtype=tensor.dtype, device=tensor.device)
    copy.copy_(tensor)
    return copy


def require_values(name: str, tensor: Tensor) -> None:
    """Raises if the host cannot read a tensor's values here."""
    if torch.compiler.is_dynamo_compiling():  # it goes back to eager mode for that
        return
    if tensor.untyped_storage().device.type == "meta":
        raise ValueError(
            f"CscGraph: {name} is a meta or fake tensor, which has no values to check. Build the "
            "graph from real ones beforehand; graph.to('meta') then serves to work out shapes."
        )
    if is_captured(tensor):
        raise RuntimeError(
            f"CscGraph: this reads {name} from the GPU, which a CUDA graph capture forbids. Build "
            "the graph before the capture, or with from_edge_index(edge_index, num_nodes)."
        )


def as_vector(name: str, values: Any, device: torch.device | None = None) -> Tensor:
    tensor = as_integers(name, values)
    require_values(name, tensor)
    if tensor.ndim != 1:
        raise ValueError(f"CscGraph: {name} must have 1 dimension, got shape {list(tensor.shape)}")
    if device is None or not isinstance(values, Tensor):
        return tensor.to(device)
    if tensor.device != device:
        raise ValueError(
            f"CscGraph: {name} is on {tensor.device}, but offsets is on {device}. "
            "Move all arrays to one device."
        )
    return tensor


def as_edge_index(values: Any) -> Tensor:
    # A tracer would record even steps that change nothing, and so hide that two calls are equal.
    is_ready = (
        is_traced() and isinstance(values, Tensor) and values.dtype in (torch.int32, torch.int64)
    )
    edges = values if is_ready else as_integers("edge_index", values)
    if edges.ndim != 2 or edges.shape[0] != 2:
        cure = "If this is an adjacency, [destination, source], give a layer its .to_sparse()."
        if edges.ndim == 2 and edges.shape[1] == 2:
            cure = "For a list of (source, destination) pairs, transpose it."
        raise ValueError(
            f"CscGraph: edge_index must have shape [2, num_edges], got {list(edges.shape)}. {cure}"
        )
    return edges


def check_ends(edges: Tensor, num_src: int, num_dst: int) -> None:
    if edges.shape[1] == 0:
        return
    # One look for both rows: on a GPU, each look is a wait.
    lowest, (last_src, last_dst) = torch.stack(edges.aminmax(dim=1)).tolist()
    if min(lowest) >= 0 and last_src < num_src and last_dst < num_dst:
        return
    check_range("edge_index[0]", edges[0], num_src, "the number of sources")
    check_range("edge_index[1]", edges[1], num_dst, "the number of destinations")


def first_true(wrong: Tensor) -> int | None:
    return int(wrong.nonzero()[0]) if wrong.any() else None


def check_length(name: str, array: Tensor, length: int, meaning: str) -> None:
    if len(array) != length:
        raise ValueError(
            f"CscGraph: {name} must have {length} entries ({meaning}), got {len(array)}"
        )


def check_range(
    name: str, array: Tensor, end: int, end_name: str, caller: str = "CscGraph: "
) -> None:
    # In int64, since comparing int32 with a larger Python int would wrap around.
    at = first_true((array < 0) | (array.long() >= end))
    if at is not None:
        raise ValueError(
            f"{caller}{name}[{at}] is {int(array[at])}, "
            f"but must be at least 0 and below {end_name} ({end})"
            + (
                ". If your ids start at 1, subtract 1."
                if array.min() == 1 and int(array.max()) == end
                else ""
            )
        )


def check_offsets(offsets: Tensor, num_edges: int) -> None:
    if len(offsets) == 0:
        raise ValueError("CscGraph: offsets is empty, but needs num_dst_nodes + 1 entries, from 0")
    if offsets[0] != 0:
        raise ValueError(f"CscGraph: offsets[0] is {int(offsets[0])}, but must be 0")
    at = first_true(offsets[1:] < offsets[:-1])
    if at is not None:
        raise ValueError(
            f"CscGraph: offsets[{at + 1}] is {int(offsets[at + 1])}, below offsets[{at}] "
            f"({int(offsets[at])}), but offsets must never fall"
        )
    if int(offsets[-1]) != num_edges:
        raise ValueError(
            f"CscGraph: offsets[{len(offsets) - 1}] is {int(offsets[-1])}, but the last offset "
            f"must be the length of indices ({num_edges})"
        )


def check_permutation(name: str, ids: Tensor, num_edges: int) -> None:
    check_length(name, ids, num_edges, "one per edge")
    check_range(name, ids, num_edges, "num_edges")
    repeated = first_true(torch.bincount(ids) > 1)
    if repeated is not None:
        first, second = (ids == repeated).nonzero()[:2, 0].tolist()
        raise ValueError(
            f"CscGraph: {name}[{second}] is {repeated}, as is {name}[{first}], "
            "but every edge id must occur exactly once"
        )


def check_reverse(topology: Topology, reverse: ReverseCsc) -> None:
    """The order among one source's edges is free."""
    cure = "These arrays are not the reverse of this graph: omit them and call with_reverse_csc()."
    check_length("csc_rev_offsets", reverse.offsets, topology.num_src + 1, "num_src_nodes + 1")
    check_permutation("map_rev_to_coo", reverse.edge_ids, topology.num_edges)
    offsets, positions, _ = topology.by_source()
    sources = topology.indices[positions]
    at = first_true(reverse.offsets != offsets)
    if at is not None:
        raise ValueError(
            f"CscGraph: csc_rev_offsets[{at}] is {int(reverse.offsets[at])}, "
            f"but {int(offsets[at])} edges have a source below {at}. {cure}"
        )
    found = topology.edge_index()[0, reverse.edge_ids]
    at = first_true(found != sources)
    if at is not None:
        raise ValueError(
            f"CscGraph: map_rev_to_coo[{at}] is {int(reverse.edge_ids[at])}, an edge from source "
            f"{int(found[at])}, but that position belongs to source {int(sources[at])}. {cure}"
        )
