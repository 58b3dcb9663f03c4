"""Watching a layer's calls without changing the path that they take."""

from collections.abc import Callable
from typing import Any

from torch_geometric.nn import MessagePassing

from gatlab.backends.interface import Call
from gatlab.nn._edges import LayerEdges


class Observer:
    """A hook for PyTorch Geometric's path that, unlike any other, leaves the fused one open."""

    def __call__(self, layer: MessagePassing, inputs: Any, output: Any) -> None:
        """Called as any hook is."""

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle of the model is not watched: it gets a hook that does nothing."""
        return Observer, ()

    def sees_fused(self, layer: MessagePassing, edges: LayerEdges, call: Call) -> None:
        """The layer is about to make this call of an operation, on these edges."""

    def sees_not_fused(self, layer: MessagePassing, reason: str) -> None:
        """The layer is about to run its parent's ``forward``."""


class ModuleObserver(Observer):
    """The same for a hook before or after a module's ``forward``."""

    def __init__(self, look: Callable[[Any, Any], None]) -> None:
        self._look = look

    def __call__(self, layer: MessagePassing, inputs: Any, output: Any) -> None:
        self._look(inputs, output)
