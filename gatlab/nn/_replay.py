"""Running a step of ``fit`` as a CUDA graph, where that gives the same results."""

import contextlib
import copy
import pickle
import random
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from gatlab._torch_private import has_hooks, is_compiled
from gatlab.data.internal import shapes_of, tensors_of

_WARM_UP = 3  # ordinary steps, which compile the kernels and create the optimizer's state


def may_capture(model: nn.Module) -> bool:
    """A replay runs no hook. A compiled or a distributed model manages its launches itself."""
    wrappers = nn.DataParallel, nn.parallel.DistributedDataParallel
    return all(parameter.is_cuda for parameter in model.parameters()) and not any(
        has_hooks(module) or isinstance(module, wrappers) or is_compiled(module)
        for module in model.modules()
    )


def runs_known_code(model: nn.Module) -> bool:
    """Other code may keep its state anywhere, as in a global variable, which a replay freezes."""
    modules = list(model.modules())
    held = [value for module in modules for value in vars(module).values() if callable(value)]
    homes = {str(getattr(part, "__module__", "")).partition(".")[0] for part in modules + held}
    return homes <= {"torch", "torch_geometric", "gatlab"}


class Replayed:
    """Calls ``step(batch)``: at first as it is, and then as a ``torch.cuda.graph`` if it can.

    A replay repeats the GPU's work, but none of Python's. So a step is captured only if it has left
    the model's attributes and the CPU's random numbers as they were. The result of a replay is
    overwritten by the next one.
    """

    def __init__(self, step: Callable[[Any], Tensor], model: nn.Module) -> None:
        self._step, self._model = step, model
        self._form: Any = None
        self._repeats, self._refused = 0, False
        self.graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, batch: Any) -> Tensor:
        if self._refused or not (batch is None or isinstance(batch, Data)):
            return self._step(batch)
        form = _form_of(batch)
        if self.graph is None:
            self._repeats, self._form = self._repeats + 1 if form == self._form else 1, form
            if self._repeats > _WARM_UP:
                self._capture(batch)
        if self.graph is not None and form == self._form:
            if batch is not None:
                for name, tensor in tensors_of(self._batch).items():
                    tensor.copy_(batch[name])
            self.graph.replay()
            return self._result
        before = _python_state(self._model) if self._repeats == _WARM_UP else None
        result = self._step(batch)
        self._refused |= before is not None and before != _python_state(self._model)
        return result

    def _capture(self, batch: Any) -> None:
        self._batch, graph = copy.deepcopy(batch), torch.cuda.CUDAGraph()
        stream = torch.cuda.Stream(next(self._model.parameters()).device)
        capture = torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local")
        try:
            # If CUDA itself ends a capture, only the outer block brings the old stream back.
            with torch.cuda.stream(stream), capture, _without_waiting():
                self._result = self._step(self._batch)
            stream.synchronize()  # a capture starts by resetting the random offset on its stream
            self.graph = graph
        except RuntimeError:  # the model reads a value from the GPU, or the memory does not suffice
            self._refused = True
            # After a spoiled capture, the GPU's random numbers work again only once another ends.
            with torch.cuda.graph(torch.cuda.CUDAGraph(), stream=torch.cuda.Stream(stream.device)):
                torch.zeros(1, device=stream.device)


def _form_of(batch: Data | None) -> Any:
    """All that a replay cannot change. A sparse tensor has more than that, so it never matches."""
    if batch is None:
        return ()
    tensors = tensors_of(batch)
    others = {name: value for name, value in batch if name not in tensors}
    is_dense = all(tensor.layout == torch.strided for tensor in tensors.values())
    return (shapes_of(tensors), pickle.dumps(others)) if is_dense else object()


def _python_state(model: nn.Module) -> list[Any]:
    """Attributes are compared by id. Holding each one keeps a new object from getting its id."""
    values = [value for module in model.modules() for value in vars(module).values()]
    values += [*model.parameters(), *model.buffers()]
    sizes = [len(value) for value in values if isinstance(value, list | dict | set)]
    generators = random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()
    on_cpu = [value.tolist() for value in values if isinstance(value, Tensor) and value.is_cpu]
    return [[(id(value), value) for value in values], sizes, pickle.dumps(generators), on_cpu]


@contextlib.contextmanager
def _without_waiting() -> Iterator[None]:
    """PyTorch then refuses to wait for the GPU before CUDA does, which would spoil the capture."""
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Synchronization debug mode")
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(before)
