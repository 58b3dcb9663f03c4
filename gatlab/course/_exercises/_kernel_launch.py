"""Starting a learner's Triton kernel so that a slip shows as a message rather than a crash."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from gatlab.backends.triton._backend import interpreter_is_asked_for
from gatlab.course._exercise import BrokenRuleError

_MARGIN = 4096  # elements on both sides of every array
# What a kernel finds outside its arrays, and in an output that it has not written.
OUTSIDE, UNWRITTEN = 1000.0, -777.0


def launcher(output_shape: Callable[[Tensor], tuple[int, ...]]) -> Callable[..., Tensor]:
    """For kernels that take the case's arrays, ``out``, ``F`` and ``BLOCK``, a program per node."""

    def run(kernel: Any, **arrays: Tensor) -> Tensor:
        if not hasattr(kernel, "fn"):
            raise TypeError("A kernel needs the decorator @triton.jit")
        if "raise NotImplementedError" in inspect.getsource(kernel.fn):  # it would not compile
            raise NotImplementedError
        device, x = "cpu" if interpreter_is_asked_for() else "cuda", arrays["x"]
        given = [*arrays.values(), torch.full(output_shape(x), UNWRITTEN)]
        padded = [_with_margins(array).to(device) for array in given]
        inner = [array[_MARGIN:] for array in padded]
        kernel[(len(x),)](*inner, x.shape[1], 1 << (x.shape[1] - 1).bit_length())
        output = inner[-1][: given[-1].numel()].to("cpu", copy=True).view(given[-1].shape)
        for after, array in zip(padded, [*given[:-1], output], strict=True):
            if not torch.equal(after.cpu().nan_to_num(), _with_margins(array).nan_to_num()):
                raise BrokenRuleError("The kernel writes outside `out`. Does tl.store have a mask?")
        return output

    return run


def _with_margins(array: Tensor) -> Tensor:
    margin = array.new_full([_MARGIN], OUTSIDE if array.is_floating_point() else 0)
    return torch.cat([margin, array.flatten(), margin])
