"""From the edge features that a layer is given to a row for each edge, self-loops included."""

import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gatlab._torch_private import current_stream_handle, is_watched, version_of
from gatlab.backends.internal import layer_kernels
from gatlab.graph.internal import Edges, topology_of
from gatlab.nn._edges import ADJACENCIES, LayerEdges

REDUCTIONS = {
    "add": "sum",
    "sum": "sum",
    "mean": "mean",
    "min": "amin",
    "max": "amax",
    "mul": "prod",
}
_MOST_SHARED = 2**20  # features. Beyond that, their memory counts for more than a few launches


def vector_values(given: Any) -> Tensor | None:
    """An adjacency whose entries are vectors brings its edge features along."""
    if not isinstance(given, Tensor) or given.layout not in ADJACENCIES or not given.dense_dim():
        return None
    return (given.coalesce() if given.is_sparse else given).values()


def align_features(layer: Any, edges: LayerEdges, features: Tensor) -> Tensor:
    """One row per edge of ``edges.graph``."""
    caller, fill_value = type(layer).__name__, getattr(layer, "fill_value", None)
    if (
        not isinstance(features, Tensor)
        or features.ndim not in (1, 2)
        or features.shape[0] != edges.num_given
    ):
        got = list(features.shape) if isinstance(features, Tensor) else type(features).__name__
        raise ValueError(
            f"{caller}: edge_attr must have shape [{edges.num_given}] or [{edges.num_given}, "
            f"edge_dim], one row per edge, got {got}"
        )
    rows = features.unsqueeze(1) if features.ndim == 1 else features
    if edges.num_loops == 0:
        return rows
    if (all_rows := _in_one_launch(edges, rows, fill_value, layer.backend)) is not None:
        return all_rows
    rows = rows if edges.kept is None else rows.index_select(0, edges.kept)
    if isinstance(fill_value, str):
        loops = _reduce_incoming(edges, rows, REDUCTIONS[fill_value], layer.deterministic)
        loops = loops[: edges.num_loops]
    else:
        value = fill_value.to(rows) if isinstance(fill_value, Tensor) else fill_value
        loops = rows.new_ones(edges.num_loops, rows.shape[1]) * (1 if value is None else value)
    rows = torch.cat([rows, loops])
    return rows if edges.order is None else rows[edges.order]


def _in_one_launch(edges: LayerEdges, rows: Tensor, fill_value: Any, backend: str) -> Tensor | None:
    """Triton's kernel has no gradient, and expects a converted ``edge_index``."""
    reduction = REDUCTIONS[fill_value] if isinstance(fill_value, str) else None
    if reduction not in ("sum", "mean") or rows.requires_grad or is_watched():
        return None
    topology = topology_of(edges.graph)
    kernels = layer_kernels(topology.device_type, topology.gpu, backend)
    if kernels is None or edges.destinations is None or edges.order is not None:
        return None
    mean = reduction == "mean"
    return kernels.append_loop_features(topology, rows, edges.kept, edges.num_loops, mean)


def _reduce_incoming(
    edges: LayerEdges, rows: Tensor, reduction: str, deterministic: bool
) -> Tensor:
    """A row per destination, from those of its edges that are no self-loop."""
    topology, destinations = topology_of(edges.graph), edges.destinations
    num_dst = topology.num_dst
    if destinations is None:
        destinations = topology.edge_index()[1, : rows.shape[0]]
    if reduction not in ("sum", "mean"):
        index = destinations[:, None].expand_as(rows)
        empty = rows.new_full((num_dst, rows.shape[1]), float(reduction == "prod"))
        return empty.scatter_reduce(0, index, rows, reduction, include_self=False)

    # Here `scatter_reduce` would be slower, and would sum 16-bit rows in 16 bits.
    wide = rows.float() if rows.dtype.itemsize < 4 else rows
    if rows.is_cpu and rows.shape[1] < 16 and not deterministic:  # columns are ten times as fast
        sums = wide.new_zeros(rows.shape[1], num_dst).index_add(1, destinations, wide.T).T
    else:
        sums = Edges(destinations, destinations, num_dst, deterministic).sum_at_dst(wide)
    if reduction == "mean":  # each of the first nodes has a self-loop, which does not count
        sums = sums / (topology.offsets.diff() - 1).clamp(min=1)[:, None]
    return sums.to(rows.dtype) if rows.is_floating_point() else sums


class _Shared(NamedTuple):
    """The rows that one layer has made, for the layers after it."""

    graph: weakref.ref
    features: weakref.ref
    state: tuple[Any, ...]
    copy: Tensor | None  # of the features, on a CPU: NumPy edits them and leaves no trace
    rows: Tensor
    rows_version: object
    readers: set[int]


_LAST: list[_Shared] = []  # one at most


def shared_rows(
    layer: Any, edges: LayerEdges, features: Tensor, make: Callable[[], Tensor]
) -> Tensor:
    """The result of ``make``, which the layers of a model share within one pass.

    A layer that comes a second time starts the next pass, and makes the rows anew.
    """
    if not _can_be_shared(features) or not isinstance(layer.fill_value, str):
        return make()
    stream = current_stream_handle(features.get_device()) if features.is_cuda else 0
    state = layer.fill_value, layer.deterministic, stream, version_of(features), features.data_ptr()
    for last in _LAST[:]:
        if (
            last.graph() is edges.graph
            and last.features() is features
            and id(layer) not in last.readers
            and (last.state, last.rows_version) == (state, version_of(last.rows))
            and (last.copy is None or torch.equal(last.copy, features))
        ):
            last.readers.add(id(layer))
            return last.rows
    rows, copy = make(), features.clone() if features.is_cpu else None
    owners = weakref.ref(edges.graph), weakref.ref(features, lambda _, last=_LAST: last.clear())  # type: ignore[misc]
    _LAST[:] = [_Shared(*owners, state, copy, rows, version_of(rows), {id(layer)})]
    return rows


def _can_be_shared(features: Any) -> bool:
    """Not if autograd, a tracer or a CUDA graph must see how each layer's rows were made."""
    return (
        not is_watched()
        and type(features) is Tensor
        and features.layout == torch.strided
        and features.numel() <= _MOST_SHARED
        and not (features.requires_grad or features.is_inference() or features.is_meta)
        and not torch.is_inference_mode_enabled()
        and not (features.is_cuda and torch.cuda.is_current_stream_capturing())
    )
