"""The forms that a layer's node features come in."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from gatlab.nn._edges import Size

Features = Tensor | tuple[Tensor, Tensor | None]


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
        if not part.is_floating_point():
            raise ValueError(
                f"{caller}: x must be floating-point, got {part.dtype}. The features come first "
                "and the graph second; convert whole numbers with .float()."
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


def first_rows(projection: Callable[[Tensor], Tensor], x: Tensor, rows: int) -> Tensor:
    """Projects the destinations' rows. A sparse tensor can only be cut afterwards."""
    if x.shape[0] == rows:
        return projection(x)
    if x.shape[0] < rows:
        raise ValueError(
            f"The graph has {rows} destinations and x has {x.shape[0]} rows. Pass x as a pair "
            "(src, dst)."
        )
    return projection(x[:rows]) if x.layout == torch.strided else projection(x)[:rows]
