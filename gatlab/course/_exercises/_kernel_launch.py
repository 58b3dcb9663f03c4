"""Starting a learner's Triton kernel so that a slip shows as a message rather than a crash."""

import ast
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gatlab.backends.triton.backend import interpreter_is_asked_for
from gatlab.backends.triton.interpreting import ATOMIC, LOAD, CannotWatchError
from gatlab.course._exercise import BadResultError
from gatlab.course._memory import EndlessError, Memory
from gatlab.course._reading import is_kernel, tree_of, with_helpers
from gatlab.course._rules import Shortcut
from gatlab.course._trial import unwrapped

_MARGIN = 4096  # elements on both sides of every array
# What a kernel finds outside its arrays, and in an output that it has not written.
OUTSIDE, UNWRITTEN = 1000.0, -777.0


class Launch(NamedTuple):
    """A kernel takes a case's arrays, the outputs, and with a width also ``F`` and ``BLOCK``."""

    programs: int
    outputs: dict[str, tuple[int, ...]]  # their shapes
    width: int | None = None

    def arguments(self, kernel: Any, arrays: dict[str, Tensor]) -> dict[str, Any]:
        """Under the kernel's own names for them, which a learner may have changed."""
        outputs = {name: torch.full(shape, UNWRITTEN) for name, shape in self.outputs.items()}
        sizes = {"F": self.width, "BLOCK": 1 << (self.width - 1).bit_length()} if self.width else {}
        given = {**arrays, **outputs, **sizes}
        try:
            return dict(inspect.signature(kernel.fn).bind(*given.values()).arguments)
        except TypeError:
            raise BadResultError(
                f"It must take the stub's parameters: {', '.join(given)}."
            ) from None


@dataclass(frozen=True)
class Launcher:
    """An exercise's ``run`` for a kernel.

    Attributes:
        plan: Takes a case's arrays by name.
        example: The arrays that `trace` draws. A right kernel needs every element of them.
        strict: Whether a collision or a load out of bounds fails, even if the result is right.
    """

    plan: Callable[..., Launch]
    example: Callable[[], dict[str, Tensor]]
    single_loop: bool = False
    no_atomics: bool = False
    strict: bool = False

    def __call__(self, kernel: Any, **arrays: Tensor) -> Any:
        if not is_kernel(kernel):
            raise BadResultError("A kernel needs the decorator @triton.jit.")
        # A stub would not compile. The interpreter runs it, and so the prints above it.
        if not interpreter_is_asked_for() and _is_stub(with_helpers(kernel)[0]):
            raise NotImplementedError
        # Even times 0, a NaN shows that it was read. One small case is enough for that.
        probing = not self.strict and self.plan(**arrays).programs == 1
        outputs = self._launch(kernel, arrays, torch.nan if probing else OUTSIDE)
        if self.single_loop and (loops := sum(map(_loops_over_edges, with_helpers(kernel)))) > 1:
            raise Shortcut(f"It has {loops} loops over the edges.")
        if probing and outputs[0].isnan().any():
            outputs = self._launch(kernel, arrays, OUTSIDE)
            if not outputs[0].isnan().any():
                raise BadResultError("It reads outside its arrays. Does each tl.load have a mask?")
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def _launch(self, kernel: Any, arrays: dict[str, Tensor], outside: float) -> list[Tensor]:
        """Where kernels are compiled, the result is the GPU's. Only the interpreter is watched."""
        launch, interpreted = self.plan(**arrays), interpreter_is_asked_for()
        arguments = launch.arguments(kernel, arrays)
        outputs = list(arguments)[len(arrays) :][: len(launch.outputs)]
        memory = Memory(arguments, outside)
        if (interpreted or self.strict) and _can_watch(memory, kernel, launch.programs):
            self._judge_accesses(memory, outputs)
            if interpreted:
                return [memory.arrays[name].view(memory.shapes[name]) for name in outputs]
        return _between_margins(kernel, launch.programs, arguments, outputs, outside)

    def _judge_accesses(self, memory: Memory, outputs: list[str]) -> None:
        if self.no_atomics and any(each.kind == ATOMIC for each in memory.accesses):
            raise Shortcut("It uses an atomic operation.")
        if self.strict and (faults := memory.faults()):
            raise BadResultError(f"{faults[0]} course.trace draws each access.")
        stores = [each for each in memory.accesses if each.kind != LOAD]
        outside = set(memory.out_of_bounds())
        if any(each.array not in outputs or each in outside for each in stores):
            raise _writes_outside(outputs)


def _can_watch(memory: Memory, kernel: Any, programs: int) -> bool:
    """Runs the kernel. One that the interpreter refuses may still be right when it is compiled."""
    try:
        memory.run(kernel, programs)
    except CannotWatchError:
        return False
    except Exception as error:
        if interpreter_is_asked_for() or isinstance(unwrapped(error), EndlessError):
            raise
        return False
    return True


def _writes_outside(outputs: list[str]) -> BadResultError:
    names = " and ".join(f"`{name}`" for name in outputs)
    return BadResultError(f"The kernel writes outside {names}. Does tl.store have a mask?")


def _between_margins(
    kernel: Any, programs: int, arguments: dict[str, Any], outputs: list[str], outside: float
) -> list[Tensor]:
    """A plain launch, with room around each array for the accesses that miss it."""
    device = "cpu" if interpreter_is_asked_for() else "cuda"
    before = {
        name: _with_margins(value, OUTSIDE if name in outputs else outside)
        for name, value in arguments.items()
        if isinstance(value, Tensor)
    }
    after = {name: array.to(device, copy=True) for name, array in before.items()}
    inner = {name: array[_MARGIN:] for name, array in after.items()}
    kernel[(programs,)](*(arguments | inner).values())
    results = {
        name: inner[name][:-_MARGIN].to("cpu", copy=True).view_as(arguments[name])
        for name in outputs
    }
    before |= {name: _with_margins(result, OUTSIDE) for name, result in results.items()}
    for name, old in before.items():
        if not torch.allclose(old, after[name].cpu(), 0, 0, equal_nan=True):
            raise _writes_outside(outputs)
    return list(results.values())


def _is_stub(function: FunctionType) -> bool:
    return any(isinstance(node, ast.Raise) for node in ast.walk(tree_of(function)))


@functools.lru_cache(maxsize=16)  # finding the source takes as long as a small case
def _loops_over_edges(function: FunctionType) -> int:
    """That is all loops but those that count up to the width."""
    tree = tree_of(function)
    loops = (node for node in ast.walk(tree) if isinstance(node, ast.For | ast.While))
    heads = (loop.iter if isinstance(loop, ast.For) else loop.test for loop in loops)
    names = ({node.id for node in ast.walk(head) if isinstance(node, ast.Name)} for head in heads)
    return sum(not each & {"F", "BLOCK"} for each in names)


def _with_margins(array: Tensor, fill: float) -> Tensor:
    margin = array.new_full([_MARGIN], fill if array.is_floating_point() else 0)
    return torch.cat([margin, array.flatten(), margin])
