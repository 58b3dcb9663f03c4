"""Trying a learner's ``autograd.Function`` with stand-ins for its three kernels.

They take what the kernels take, and explain a launch on which a kernel would read the wrong memory.
"""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from gatlab.backends.triton.backend import interpreter_is_asked_for
from gatlab.course._exercise import BadResultError
from gatlab.course._exercises import _attention_kernels as right
from gatlab.course._rules import Shortcut

_ROWS = ("x", "out", "grad_out", "grad_x")  # [N, F]. The other floating-point arrays are [N]
_SHARED = "x src_term dst_term lse delta grad_out"


@dataclass
class _StandIn:
    name: str
    inputs: list[str]
    outputs: list[str]
    compute: Callable[..., tuple[Tensor, ...]]
    graph: dict[str, Tensor]
    shape: torch.Size  # of x
    launched: bool = False

    def __call__(self, *arguments: Any, **keywords: Any) -> None:
        raise BadResultError(f"A launch needs its number of programs: {self.name}[(N,)](...).")

    def __getitem__(self, grid: Any) -> Callable[..., None]:
        return functools.partial(self._launch, grid)

    def _launch(self, grid: Any, /, *arguments: Any, **keywords: Any) -> None:
        names, kind = [*self.inputs, *self.outputs], inspect.Parameter.POSITIONAL_OR_KEYWORD
        signature = inspect.Signature([inspect.Parameter(n, kind) for n in [*names, "F", "BLOCK"]])
        for option in ("num_warps", "num_stages"):
            keywords.pop(option, None)
        try:
            given = signature.bind(*arguments, **keywords).arguments
        except TypeError as error:
            raise BadResultError(f"{self.name} takes {signature}: {error}.") from None
        problems = [self._of_sizes(grid(given) if callable(grid) else grid, given)]
        problems += [self._of_array(name, given[name]) for name in names]
        if problem := next(filter(None, problems), None):
            raise BadResultError(f"In the launch of {self.name}, {problem}.")
        self.launched = True
        inputs = {name: given[name].detach().cpu() for name in self.inputs}
        inputs = {n: t.view(self.shape if n in _ROWS else [-1]) for n, t in inputs.items()}
        for name, result in zip(self.outputs, self.compute(**inputs), strict=True):
            given[name].data.view(-1).copy_(result.flatten())  # as a kernel: unseen by autograd

    def _of_sizes(self, grid: Any, given: dict[str, Any]) -> str | None:
        (nodes, width), block = self.shape, given["BLOCK"]
        if not isinstance(grid, tuple | list) or list(grid) not in (
            [nodes],
            [nodes, 1],
            [nodes, 1, 1],
        ):
            return f"the brackets must hold ({nodes},), a program per node, and hold {grid!r}"
        if not isinstance(given["F"], int) or given["F"] != width:
            return f"`F` must be the width of x, {width}, and is {given['F']!r}"
        if not isinstance(block, int) or block < width or block.bit_count() != 1:
            return f"`BLOCK` must be a power of two that is at least {width}, and is {block!r}"
        return None

    def _of_array(self, name: str, array: Any) -> str | None:
        if not isinstance(array, Tensor):
            return f"`{name}` must be a tensor, and is a {type(array).__name__}"
        if array.device.type != _device():
            return f"`{name}` is on another device than x"
        if name in self.graph:
            same = array.tolist() == self.graph[name].tolist() and not array.is_floating_point()
            return None if same else f"`{name}` is not the graph's array of that name"
        shape = self.shape if name in _ROWS else self.shape[:1]
        if array.numel() != shape.numel() or not array.is_floating_point():
            return (
                f"`{name}` must hold floats in the shape {list(shape)}, and holds {array.dtype} "
                f"in the shape {list(array.shape)}"
            )
        if not array.is_contiguous():
            return (
                f"`{name}` has the strides {array.stride()}. A kernel gets only its address, so "
                "it must be contiguous"
            )
        return None


def _device() -> str:
    return "cuda" if torch.cuda.is_available() and not interpreter_is_asked_for() else "cpu"


def run_function(
    make: Callable[..., Any],
    x: Tensor,
    src_term: Tensor,
    dst_term: Tensor,
    graph: tuple[Tensor, ...],
    grad_out: Tensor,
) -> tuple[Any, ...]:
    """Returns the output and the three gradients."""
    arrays = dict(zip(("offsets", "indices", "rev_offsets", "destinations"), graph, strict=True))
    kernels = [
        _StandIn(name, inputs.split(), outputs.split(), compute, arrays, x.shape)
        for name, inputs, outputs, compute in (
            ("forward_kernel", "offsets indices x src_term dst_term", "out lse", right.forward),
            ("destination_kernel", f"offsets indices {_SHARED}", "grad_dst", right.by_destination),
            (
                "source_kernel",
                f"rev_offsets destinations {_SHARED}",
                "grad_x grad_src",
                right.by_source,
            ),
        )
    ]
    function = make(*kernels)
    if not (inspect.isclass(function) and issubclass(function, torch.autograd.Function)):
        raise BadResultError("It must return the class itself: a subclass of autograd.Function.")
    graph = tuple(map(_on_device, graph))
    leaves = [_on_device(each).requires_grad_() for each in (x, src_term, dst_term)]
    with torch.enable_grad():
        out = function.apply(*leaves, graph)
        if not isinstance(out, Tensor):
            raise BadResultError("forward must return `out`, and nothing else.")
        # As a second layer would. It overwrites whatever is kept elsewhere than in `ctx`.
        function.apply(*(each + 1 for each in leaves), graph)
        gradients = torch.autograd.grad(out, leaves, _on_device(grad_out), allow_unused=True)
    if unused := [kernel.name for kernel in kernels if not kernel.launched]:
        raise Shortcut(f"It never launches `{unused[0]}`.")
    return out, *gradients


def _on_device(tensor: Tensor) -> Tensor:
    """With its strides, which ``to`` does not always keep."""
    storage = tensor.as_strided([tensor.untyped_storage().nbytes() // tensor.itemsize], [1], 0)
    return (
        storage.to(_device())
        .as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
        .detach()
    )
