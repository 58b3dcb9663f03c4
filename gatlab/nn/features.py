"""The forms that a layer's node features come in, and how they pass through a projection.

Sparse features, such as bags of words, get a product and a dropout of their own.
"""

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
import torch_geometric.nn as pyg
from torch import Tensor
from torch.overrides import TorchFunctionMode

from gatlab._tensors import PLAIN_TYPES
from gatlab._torch_private import (
    active_transforms,
    call_outside_transforms,
    in_forward_mode,
    is_watched,
)
from gatlab.graph.topology import group
from gatlab.ops.attention import dropout_factors

Features = Tensor | tuple[Tensor, Tensor | None]
Size = tuple[int, int | None]  # the numbers of sources and, if it is known, of destinations


def split_features(caller: str, x: Any, size: Any) -> tuple[Tensor, Tensor | None, Size]:
    """The sources' and the destinations' features, and what they say of the graph's size.

    A single tensor is both. Its first rows are the destinations if the graph or ``size`` has fewer.
    """
    is_pair = isinstance(x, tuple | list) and len(x) == 2
    src, dst = x if is_pair else (x, x)
    for part in [src] if dst is None else [src, dst]:
        if not isinstance(part, Tensor):
            raise TypeError(
                f"{caller}: x must be a tensor or a pair (src, dst), got {type(part).__name__}"
            )
        if part.ndim != 2:
            raise ValueError(
                f"{caller}: x must be [nodes, features], got {list(part.shape)}. For a batch, join "
                "the graphs into one."
            )
    found = src.shape[0], dst.shape[0] if is_pair and dst is not None else None
    if size is None:
        return src, dst, found
    if not isinstance(size, tuple | list) or len(size) != 2:
        raise ValueError(f"{caller}: size must be a pair (sources, destinations), got {size!r}")
    if any(a is not None and b is not None and a != b for a, b in zip(size, found, strict=True)):
        raise ValueError(f"{caller}: size is {tuple(size)}, but the rows of x are {found}")
    return src, dst, (found[0], size[1] if found[1] is None else found[1])


def are_two_kinds(x: Any, in_channels: Any) -> bool:
    """Whether the destinations cannot well be the first sources, as they are in a block."""
    if not isinstance(x, tuple | list) or len(x) != 2 or is_watched():
        return False
    src, dst = x
    if not all(type(part) in PLAIN_TYPES and part.ndim == 2 for part in x):
        return False
    if dst.shape[1] != src.shape[1] or len(dst) > len(src):
        return True
    dense = src.layout == dst.layout == torch.strided
    return isinstance(in_channels, tuple | list) and dense and src.data_ptr() != dst.data_ptr()


def project(projection: Any, x: Tensor, argument: str = "x") -> Tensor:
    """Calls a layer's projection. If that fails for a common reason, the error names the reason."""
    initialize_if_lazy(projection, x)
    try:
        return projection(x) if x.layout == torch.strided else with_sparse_products(projection, x)
    except RuntimeError as error:
        if isinstance(projection, torch.nn.Embedding) and x.is_floating_point():
            raise ValueError(
                f"An Embedding needs integers, but got {x.dtype} for {argument}. If those are the "
                "self-loops' means, give the layer an edge type as its fill_value."
            ) from error
        if not isinstance(projection, pyg.Linear):
            raise
        if not x.is_floating_point():
            raise ValueError(
                f"{argument} must be floating-point, got {x.dtype}. Convert it with .float()."
            ) from error
        if x.shape[-1] != (width := projection.in_channels):
            setting = "in_channels" if argument == "x" else "edge_dim"
            raise ValueError(
                f"The layer was built for {width} features per row ({setting} is {width}), but "
                f"{argument} has {x.shape[-1]}. Build it with -1 to take the width from the first "
                "input."
            ) from error
        raise


def initialize_if_lazy(projection: Any, x: Tensor) -> None:
    """A lazy weight that was first used in inference mode could otherwise never be trained."""
    if isinstance(projection, pyg.Linear) and "_hook" in vars(projection):
        with torch.inference_mode(False):
            projection.initialize_parameters(projection, (x,))


def as_dense(x: Tensor) -> Tensor:
    """Compiled by torch 2.11, ``to_dense`` of a dense tensor gives that tensor a wrong gradient."""
    return x if x.layout == torch.strided else x.to_dense()


def project_destinations(projection: Any, x: Tensor, num_dst: int) -> Tensor:
    """The destinations are the first rows of ``x``. A sparse tensor can only be cut afterwards."""
    if x.shape[0] == num_dst:
        return project(projection, x)
    if x.shape[0] < num_dst:
        raise ValueError(
            f"The graph has {num_dst} destinations and x has {x.shape[0]} rows. Pass x as a pair "
            "(src, dst)."
        )
    if x.layout == torch.strided:
        return project(projection, x[:num_dst])
    return project(projection, x)[:num_dst]


@torch.compiler.disable  # it cannot trace sparse tensors, nor the arrays that are views of one
def with_sparse_products(function: Any, *arguments: Any, **named: Any) -> Any:
    with _SparseProducts():
        return function(*arguments, **named)


class _SparseProducts(TorchFunctionMode):
    """Inside it, ``F.linear`` of a sparse matrix takes a faster product than PyTorch's own.

    The projection is still called as a module, so its hooks and whatever wraps it still work.
    """

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is not F.linear or kwargs or args[0].layout == torch.strided:
            return func(*args, **kwargs or {})
        x, weight, bias = _dense_in_transform(args[0]), args[1], args[2] if args[2:] else None
        if x.layout == torch.strided or type(weight) not in PLAIN_TYPES:
            return func(x.to_dense(), weight, bias)
        rows = as_rows(x)
        parts = rows.crow_indices(), rows.col_indices(), rows.values().to(weight.dtype), weight.T
        product = _product(*parts) if x.requires_grad else _ProductWithConstant.apply(*parts)
        return product if bias is None else product + bias


def _product(offsets: Tensor, columns: Tensor, values: Tensor, dense: Tensor) -> Tensor:
    """A CSR matrix times a dense one, as sums of embeddings: those exist for every dtype."""
    return F.embedding_bag(
        columns, dense.contiguous(), offsets, mode="sum", per_sample_weights=values,
        include_last_offset=True,
    )  # fmt: skip


class _ProductWithConstant(torch.autograd.Function):
    """Backward is the same product, transposed, which is four times as fast as PyTorch's own."""

    @staticmethod
    def forward(
        ctx: Any, offsets: Tensor, columns: Tensor, values: Tensor, dense: Tensor
    ) -> Tensor:
        ctx.save_for_backward(offsets, columns, values)
        ctx.num_columns = dense.shape[0]
        return _product(offsets, columns, values, dense)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, None, None, Tensor]:
        offsets, columns, values = ctx.saved_tensors
        rows = torch.repeat_interleave(offsets.diff(), output_size=len(columns))
        starts, order = group(columns, ctx.num_columns)
        rows, values = (part.index_select(0, order) for part in (rows, values))
        return None, None, None, _product(starts.to(rows.dtype), rows, values, gradient)


def feature_dropout(x: Tensor, p: float = 0.5, training: bool = True) -> Tensor:
    """Like ``F.dropout``, but also for sparse features, where it draws only for the stored entries.

    A zero stays a zero either way, so the result has the same distribution.

    Args:
        x: A dense tensor, or a sparse matrix of any layout.
        p: The probability of dropping an entry.
        training: Whether to drop anything.

    Example:
        >>> from gatlab.nn import feature_dropout
        >>> feature_dropout(torch.eye(2).to_sparse(), p=1.0).to_dense()
        tensor([[0., 0.],
                [0., 0.]])
    """
    if not 0 <= p <= 1:
        raise ValueError(f"feature_dropout: p must be a probability, got {p}")
    if not training or p == 0:
        return x
    if x.layout != torch.strided:
        return _sparse_dropout(x, p)
    return (x * dropout_factors(x.shape, p, x)).to(x.dtype) if x.is_cpu else F.dropout(x, p)


@torch.compiler.disable
def _sparse_dropout(x: Tensor, p: float) -> Tensor:
    if (x := _dense_in_transform(x)).layout == torch.strided:
        return feature_dropout(x, p)
    rows = as_rows(x)
    parts = rows.crow_indices(), rows.col_indices(), feature_dropout(rows.values(), p)
    with no_beta_warning():
        return torch.sparse_csr_tensor(*parts, rows.shape, check_invariants=False)


def _dense_in_transform(x: Tensor) -> Tensor:
    """``torch.func`` and forward mode cannot follow the sparse operations."""
    if x.layout == torch.strided or not (active_transforms() or in_forward_mode()):
        return x
    # Inside a transform, a compressed matrix is always a constant and allows no operation at all.
    return x.to_dense() if x.is_sparse else call_outside_transforms(x.to_dense)


def as_rows(x: Tensor) -> Tensor:
    with no_beta_warning():
        return x.to_sparse_csr()


@contextlib.contextmanager
def no_beta_warning() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse")
        yield
