"""Telling ordinary tensors from those that only look like one.

A kernel gets an address. Many tensors have no values at theirs: the wrappers of ``torch.func``,
most subclasses, meta and fake tensors, and the zeros that autograd sends without storing them.
"""

import functools
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor
from torch.autograd import forward_ad

from gatlab._torch_private import active_transforms, call_outside_transforms, in_forward_mode

P = ParamSpec("P")
T = TypeVar("T")

_PLAIN_TYPES = (Tensor, torch.nn.Parameter)


def is_plain(caller: str, name: str, tensor: Tensor) -> bool:
    """Whether a dense tensor's values are in its own memory.

    Raises:
        ValueError: If they were, but the memory has been freed. PyTorch itself would crash on that.
    """
    plain_type = type(tensor) in _PLAIN_TYPES
    if not plain_type and type(tensor).__torch_dispatch__ is not Tensor.__torch_dispatch__:
        return False  # it runs its operations itself, and its storage says nothing
    try:
        storage = tensor.untyped_storage()
        address = storage.data_ptr()
    except RuntimeError:  # a wrapper has no storage
        return False
    size, needed = storage.nbytes(), tensor.nbytes
    if size < needed and not tensor.is_meta and size < _bytes_reached(tensor):
        raise ValueError(
            f"{caller}: the memory of {name} has been freed, as sharded training does between "
            f"uses: its storage has {size} bytes for shape {list(tensor.shape)}. Restore it first."
        )
    return plain_type and (address != 0 or (needed == 0 and not tensor.is_meta))


def _bytes_reached(tensor: Tensor) -> int:
    """An expanded tensor needs fewer bytes than it has elements."""
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    last = tensor.storage_offset() + sum((size - 1) * stride for size, stride in steps)
    return (int(last) + 1) * tensor.itemsize


def addresses_of(tensors: Iterable[Tensor | None]) -> list[int] | None:
    """A quick way to see that ordinary tensors have been neither freed nor replaced since."""
    try:
        return [tensor.data_ptr() for tensor in tensors if type(tensor) in _PLAIN_TYPES]  # type: ignore[union-attr]
    except RuntimeError:  # a wrapper has no storage
        return None


def hides_values(indices: Tensor) -> bool:
    """Whether index arrays have no values that one graph could be built from."""
    if torch.compiler.is_dynamo_compiling() or indices.layout != torch.strided:
        return False
    inner = torch.func.debug_unwrap(indices)
    return inner.ndim != indices.ndim or inner.is_meta


def is_transformed(tensors: Iterable[Tensor | None]) -> bool:
    """Whether ``torch.func`` or forward-mode autograd takes a derivative through these tensors."""
    transforms = active_transforms()
    differentiates = "Grad" in transforms or "Jvp" in transforms
    if torch.compiler.is_compiling():
        return differentiates or in_forward_mode()
    if differentiates and len(transforms) > 1:  # a tensor shows only its innermost transform
        return True
    for tensor in (tensor for tensor in tensors if tensor is not None):
        if differentiates and tensor.requires_grad:
            return True
        if in_forward_mode():
            dual = tensor if differentiates else torch.func.debug_unwrap(tensor)
            if forward_ad.unpack_dual(dual).tangent is not None:
                return True
    return False


def outside_transforms(function: Callable[P, T]) -> Callable[P, T]:
    """For a function that builds index arrays, which are kept and must outlive a transform."""

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        if not active_transforms():
            return function(*args, **kwargs)
        named = {name: _unwrapped(value) for name, value in kwargs.items()}
        return call_outside_transforms(functools.partial(function, *map(_unwrapped, args), **named))

    return wrapper


def _unwrapped(value: Any) -> Any:
    if not isinstance(value, Tensor) or torch.func.debug_unwrap(value) is value:
        return value
    # Indices have no derivative, so nothing is lost. `clone` applies any pending edit.
    inner = torch.func.debug_unwrap(value.clone())
    if inner.ndim != value.ndim:
        raise ValueError(
            "gatlab: torch.vmap cannot map over a graph's edges. Pass them with in_dims=None, or "
            "join the graphs into one."
        )
    return inner
