"""A graph as the backends see it: its checked arrays, and what has been derived from them."""

import sys
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

T = TypeVar("T")


class ReverseCsc(NamedTuple):
    """The edges grouped by source."""

    offsets: Tensor
    edge_ids: Tensor


class Transposed(NamedTuple):
    """The edges grouped by source, with what a kernel needs to walk them."""

    offsets: Tensor
    positions: Tensor  # in the CSC arrays
    destinations: Tensor


class _Kept(NamedTuple):
    value: Any
    # On a GPU the value may still be in the making: the stream that builds it, and its end.
    stream: int | None = None
    built: torch.cuda.Event | None = None


# A custom op receives tensors, not the graph object. So what is derived from a graph is filed under
# the address of its offsets, for as long as that tensor lives. For an address that is not here
# (PyTorch copied the inputs) the same values are derived again, and not kept.
_KEPT: dict[int, dict[str, _Kept]] = {}


# No NamedTuple, whose properties the compiler of torch 2.10 cannot follow.
@dataclass(eq=False, slots=True)
class Topology:
    """The private arrays of a ``CscGraph``. Nothing here waits for the GPU."""

    offsets: Tensor
    indices: Tensor
    edge_ids: Tensor | None  # `map_csc_to_coo`; None where it would be the identity
    num_src: int

    def fields(self) -> tuple[Tensor, Tensor, Tensor | None, int]:
        return self.offsets, self.indices, self.edge_ids, self.num_src

    @property
    def num_dst(self) -> int:
        return self.offsets.shape[0] - 1

    @property
    def num_edges(self) -> int:
        return self.indices.shape[0]

    def arange(self, end: int) -> Tensor:
        return torch.arange(end, dtype=self.indices.dtype, device=self.indices.device)

    def destinations(self) -> Tensor:
        """The destination of the edge at each CSC position."""
        degrees = self.offsets.diff()
        return self.arange(self.num_dst).repeat_interleave(degrees, output_size=self.num_edges)

    def edge_index(self) -> Tensor:
        """Sources and destinations as int64 ``[2, E]``, in the user's edge order."""
        ends = torch.stack([self.indices, self.destinations()]).long()
        if self.edge_ids is None:
            return ends
        return torch.empty_like(ends).index_copy(1, self.edge_ids.long(), ends)

    def reverse(self) -> ReverseCsc:
        """The reverse arrays, built on first use."""

        def build() -> ReverseCsc:
            sources, order = self.indices.sort(stable=True)
            ids = order.to(sources.dtype) if self.edge_ids is None else self.edge_ids[order]
            return ReverseCsc(offsets_of_sorted(sources, self.num_src), ids)

        return self.derived("reverse", build)

    def transposed(self) -> Transposed:
        """Built on first use."""

        def build() -> Transposed:
            sources, order = self.indices.sort(stable=True)
            offsets = offsets_of_sorted(sources, self.num_src)
            return Transposed(offsets, order.to(sources.dtype), self.destinations()[order])

        return self.derived("transposed", build)

    def open_store(self, **values: Any) -> None:
        """Starts to keep derived values, beginning with the given ones. For the graph to call."""
        address = self.offsets.data_ptr()
        _KEPT[address] = {name: _Kept(value) for name, value in values.items() if value is not None}
        weakref.finalize(self.offsets, _KEPT.pop, address, None)

    def kept(self, name: str) -> Any:
        """The value kept under a name, or None."""
        entry = _KEPT.get(self.offsets.data_ptr(), {}).get(name)
        if entry is None:
            return None
        if entry.built is not None:
            device = self.offsets.get_device()
            elsewhere = torch._C._cuda_getCurrentRawStream(device) != entry.stream
            # A capture may not wait for outside work; it starts with a synchronisation instead.
            if elsewhere and not torch.cuda.is_current_stream_capturing():
                torch.cuda.current_stream(device).wait_event(entry.built)
        return entry.value

    def first_time(self, event: str) -> bool:
        """True once per graph and event."""
        mark = _Kept(True)
        return _KEPT.get(self.offsets.data_ptr(), {}).setdefault(event, mark) is mark

    def derived(self, name: str, build: Callable[[], T]) -> T:
        """The result of ``build``, computed once per graph. It must not refer to ``offsets``."""
        value = self.kept(name)
        if value is not None:
            return value
        with torch.inference_mode(False):
            value = build()
        store = _KEPT.get(self.offsets.data_ptr())
        if store is not None and not self.offsets.is_cuda:
            store[name] = _Kept(value)
        elif store is not None and not _memory_belongs_to_cuda_graph(self.offsets.device):
            stream = torch.cuda.current_stream(self.offsets.device)
            store[name] = _Kept(value, stream.cuda_stream, stream.record_event())
        return value


def offsets_of_sorted(nodes: Tensor, num_nodes: int) -> Tensor:
    """Where each node's run starts in a sorted list of node ids, and the list's length."""
    bounds = torch.arange(num_nodes + 1, dtype=nodes.dtype, device=nodes.device)
    return torch.searchsorted(nodes, bounds, out_int32=nodes.dtype == torch.int32)


def _memory_belongs_to_cuda_graph(device: torch.device) -> bool:
    """A capture only records its kernels, and the pool that it allocates from is reused."""
    if torch.cuda.is_current_stream_capturing():
        return True
    # `torch.compile(mode="reduce-overhead")` already allocates from that pool while it warms up.
    trees = sys.modules.get("torch._inductor.cudagraph_trees")
    manager = trees and trees.get_manager(device.index, create_if_none_exists=False)
    return bool(manager and manager.in_warmup)
