"""Telling ordinary tensors from those that only look like one.

A kernel gets an address. Many tensors have no values at theirs: the wrappers of ``torch.func``,
most subclasses, meta and fake tensors, and the zeros that autograd sends without storing them.
"""

import functools
import threading
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor
from torch.autograd import forward_ad

from gatlab._torch_private import (
    active_transforms,
    call_outside_transforms,
    in_forward_mode,
    is_traced,
)

P = ParamSpec("P")
T = TypeVar("T")

PLAIN_TYPES = (Tensor, torch.nn.Parameter)


def is_plain(caller: str, name: str, tensor: Tensor) -> bool:
    """Whether a dense tensor's values are in its own memory.

    Raises:
        ValueError: If they were, but the memory has been freed. PyTorch itself would crash on that.
    """
    plain_type = type(tensor) in PLAIN_TYPES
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


def is_transformed(tensors: Iterable[Tensor | None]) -> bool:
    """Whether ``torch.func`` or forward-mode autograd takes a derivative through these tensors."""
    transforms, forward_mode = active_transforms(), in_forward_mode()
    differentiates = "Grad" in transforms or "Jvp" in transforms
    # With two transforms, a tensor shows only the inner one. So assume a derivative.
    if torch.compiler.is_compiling() or (differentiates and len(transforms) > 1):
        return differentiates or forward_mode
    for tensor in (tensor for tensor in tensors if tensor is not None):
        if differentiates and tensor.requires_grad:
            return True
        if forward_mode and _may_have_tangent(tensor):
            return True
    return False


def _may_have_tangent(tensor: Tensor) -> bool:
    try:
        return forward_ad.unpack_dual(tensor).tangent is not None
    except RuntimeError:  # `vmap` hides it
        return True


def hides_values(indices: Tensor) -> bool:
    """Whether index arrays have no values that one graph could be built from."""
    if torch.compiler.is_dynamo_compiling() or indices.layout != torch.strided:
        return False
    return indices.is_meta or ("Vmap" in active_transforms() and _unwrapped(indices) is None)


def is_recorded(tensor: Tensor) -> bool:
    """Whether the work on a tensor is being recorded, to run again later on other values.

    ``torch.compile``, tracers and CUDA graphs do that. No value may then be read on the host.
    """
    return is_traced() or is_captured(tensor)


def is_captured(tensor: Tensor) -> bool:
    """Whether a CUDA graph is recording the work on a tensor."""
    return tensor.is_cuda and torch.cuda.is_current_stream_capturing()


def outside_transforms(function: Callable[P, T]) -> Callable[P, T]:
    """For a function that builds index arrays, which are kept and must outlive a transform."""

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        if not active_transforms() or is_traced():
            return function(*args, **kwargs)
        named = {name: _plain_argument(value) for name, value in kwargs.items()}
        call = functools.partial(function, *map(_plain_argument, args), **named)
        return call_outside_transforms(call)

    return wrapper


def _plain_argument(value: Any) -> Any:
    if not isinstance(value, Tensor) or value.layout != torch.strided:
        return value
    if (inner := _unwrapped(value.detach() if value.is_floating_point() else value)) is None:
        raise ValueError(
            "gatlab: torch.vmap cannot map over a graph's edges. Pass them with in_dims=None, or "
            "join the graphs into one."
        )
    return inner


def _unwrapped(indices: Tensor) -> Tensor | None:
    """The ordinary tensor in the wrappers of ``torch.func``. None if ``vmap`` maps over it."""
    _received.tensor = None
    _receive(indices)
    return vars(_received).pop("tensor")


# PyTorch takes the wrappers off before it calls a custom op, and would put them on its result
# again. So this op returns nothing, and leaves its argument in a variable of the calling thread.
_received = threading.local()


@torch.library.custom_op("gatlab::receive", mutates_args=())
def _receive(tensor: Tensor) -> None:
    _received.tensor = tensor


_receive.register_vmap(lambda info, in_dims, tensor: (None, None))
