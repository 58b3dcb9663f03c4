"""The memory of a watched kernel: it notes each access, and lets none leave its array."""

import collections
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gatlab.backends.triton.interpreting import ATOMIC, LOAD, interpret
from gatlab.course._exercise import BadResultError

# Made-up addresses lie this far apart, so that even a wild one is nearest to its own array.
_SPACING = 1 << 48


class EndlessError(BadResultError):
    """A program makes far more accesses than its arrays could call for."""


class Access(NamedTuple):
    program: int
    kind: str
    array: str
    element: int  # counted from the array's first, so it may be negative


class Memory:
    """It works on copies of the tensors among a kernel's arguments.

    A load out of bounds gives ``outside``, or 0 for integers. A store out of bounds is dropped.
    """

    def __init__(self, arguments: Mapping[str, Any], outside: float = 0.0) -> None:
        self.accesses: collections.Counter[Access] = collections.Counter()
        self.arrays: dict[str, Tensor] = {}  # flat, as they lie in memory
        self.shapes: dict[str, tuple[int, ...]] = {}
        self._arguments = dict(arguments)
        self._addresses: dict[str, int] = {}
        self._buffers: list[tuple[str, Tensor]] = []
        self._contested: set[Access] = set()  # by the lanes of a single store
        self._calls: collections.Counter[int] = collections.Counter()
        owners: dict[int, str] = {}
        for name, value in arguments.items():
            if isinstance(value, Tensor):
                owner = owners.setdefault(id(value), name)  # one tensor may be passed twice
                self._addresses[name] = self._addresses.get(owner) or self._add(
                    name, value, outside
                )
        self._most_calls = 500 + 30 * sum(map(len, self.arrays.values()))

    def _add(self, name: str, tensor: Tensor, outside: float) -> int:
        last = sum(
            (size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True)
        )
        flat = tensor.detach().as_strided([last + 1 if tensor.numel() else 0], [1]).cpu()
        # Two more elements take the loads and the stores that are out of bounds.
        buffer = torch.cat([flat, flat.new_full([2], outside if flat.is_floating_point() else 0)])
        self.arrays[name] = buffer[:-2]
        self.shapes[name] = tuple(tensor.shape if tensor.is_contiguous() else flat.shape)
        self._buffers.append((name, buffer))
        return len(self._buffers) * _SPACING

    def run(self, kernel: Any, programs: int) -> None:
        """It raises what the kernel raises. The accesses up to then are kept."""
        with np.errstate(all="ignore"):  # a GPU does not warn of 0 / 0 either
            interpret(kernel, programs, self._arguments, self._addresses, self._redirect)

    def _redirect(
        self, program: int, kind: str, pointers: np.ndarray, mask: np.ndarray, values: Any
    ) -> np.ndarray:
        self._calls[program] += 1
        if self._calls[program] > self._most_calls:
            raise EndlessError(
                f"Program {program} was stopped after {self._most_calls:,} loads and stores. "
                "Does its loop ever end?"
            )
        real = np.zeros(pointers.size, np.uint64)
        stored: dict[Access, bytes] = {}
        for lane in np.flatnonzero(np.broadcast_to(mask, pointers.shape)).tolist():
            address = int(pointers.flat[lane].astype(np.int64))
            place = min(max(round(address / _SPACING), 1), len(self._buffers))
            name, buffer = self._buffers[place - 1]
            element = (address - place * _SPACING) // buffer.itemsize
            access, length = Access(program, kind, name, element), buffer.numel() - 2
            self.accesses[access] += 1
            if values is not None:
                value = values.flat[lane].tobytes()
                if stored.setdefault(access, value) != value:
                    self._contested.add(access)
            safe = element if 0 <= element < length else length + (kind != LOAD)
            real[lane] = buffer.data_ptr() + safe * buffer.itemsize
        return real.reshape(pointers.shape)

    def out_of_bounds(self) -> list[Access]:
        return [each for each in self.accesses if not self._is_inside(each)]

    def _is_inside(self, access: Access) -> bool:
        return 0 <= access.element < self.arrays[access.array].numel()

    def collisions(self) -> list[list[Access]]:
        """For each element whose value on a GPU would depend on timing, the accesses to it."""
        by_element = collections.defaultdict(list)
        for access in filter(self._is_inside, self.accesses):
            by_element[access.array, access.element].append(access)
        return [group for group in by_element.values() if self._collide(group)]

    def _collide(self, group: list[Access]) -> bool:
        shared = len({each.program for each in group}) > 1
        harmless = {each.kind for each in group} in ({LOAD}, {ATOMIC})
        return (shared and not harmless) or not self._contested.isdisjoint(group)

    def faults(self) -> list[str]:
        """A sentence on the first access out of bounds, and one on the first collision."""
        found = []
        if outside := self.out_of_bounds():
            program, kind, array, element = outside[0]
            found.append(
                f"Out of bounds: program {program} {'loads' if kind == LOAD else 'stores to'} "
                f"element {element} of `{array}`, whose length is {len(self.arrays[array])}."
            )
        if collisions := self.collisions():
            what = _collision_in_words(collisions[0])
            found.append(f"Collision: {what}. On a GPU, timing decides the result.")
        return found


def _collision_in_words(group: list[Access]) -> str:
    writer, *rest = sorted(group, key=lambda each: each.kind == LOAD)
    other = next((each for each in rest if each.program != writer.program), None)
    element = f"element {writer.element} of `{writer.array}`"
    if other is None:
        return f"lanes of program {writer.program} store different values to {element}"
    if other.kind == LOAD:
        return f"program {writer.program} stores to {element}, which program {other.program} loads"
    return f"programs {writer.program} and {other.program} both store to {element}"
