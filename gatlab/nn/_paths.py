"""Telling which path each layer of a model takes."""

import contextlib
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch_geometric.nn import MessagePassing

from gatlab.backends.interface import Call, choose
from gatlab.nn._accelerate import FUSED_OF
from gatlab.nn._layer import FusedLayer, why_not_fused
from gatlab.nn._observer import ModuleObserver, Observer
from gatlab.nn._readers import has_attention

_KNOWN: Any = (FusedLayer, *FUSED_OF)
_FUSED = "no tool needs the message of each edge"


@dataclass(frozen=True)
class LayerPath:
    """An answer of :func:`explain_paths`. Print it to read it as a sentence.

    Attributes:
        name: The layer's name in the model, as in ``named_modules()``.
        fused: Whether one operation of gatlab runs, rather than PyTorch Geometric's code.
        reason: Why.
        backend: The backend of a fused call, or None if the model was given no inputs.
    """

    name: str
    fused: bool
    reason: str
    backend: str | None = None

    def __str__(self) -> str:
        path = "fused" if self.fused else "PyTorch Geometric's path"
        where = f" on {self.backend}" if self.backend else ""
        return f"{self.name or 'the layer'}: {path}{where}, since {self.reason}"


def explain_paths(model: nn.Module, /, *args: Any, **kwargs: Any) -> list[LayerPath]:
    """Tells for each attention layer whether it runs fused, and why.

    It also names the attention layers that :func:`accelerate` leaves as they are.

    Without inputs, the answer goes by each layer's settings, hooks and class. With inputs, the
    model is called once, and there is an answer for each call of a layer, with its backend. That is
    an ordinary call: in training mode, it updates the statistics of a batch norm.

    Args:
        model: A layer, or any module that contains some.
        *args: The model's inputs.
        **kwargs: Its keyword arguments.

    Raises:
        BackendError: If a layer that is called names a backend that cannot run the call.

    Example:
        >>> from gatlab.nn import GATConv, explain_paths
        >>> print(*explain_paths(GATConv(4, 2, aggr="max")))
        the layer: PyTorch Geometric's path, since it has aggr='max'
        >>> explain_paths(GATConv(4, 2), torch.ones(2, 4), torch.tensor([[0], [1]]))[0].backend
        'cpu'
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"explain_paths: model must be a torch.nn.Module, got {model!r}")
    modules = model.named_modules()
    layers: dict[str, Any] = {
        name: m for name, m in modules if isinstance(m, FusedLayer) or has_attention(m)
    }
    if not args and not kwargs:
        return [_expected_path(name, layer) for name, layer in layers.items()]
    paths: list[LayerPath] = []
    with contextlib.ExitStack() as stack:
        for name, layer in layers.items():
            if isinstance(layer, _KNOWN):
                stack.enter_context(layer.register_propagate_forward_hook(_Reporter(name, paths)))
            elif not isinstance(layer, torch.jit.ScriptModule):  # which takes no hooks
                path = _expected_path(name, layer)
                hook = ModuleObserver(lambda *_, path=path: paths.append(path))
                stack.enter_context(layer.register_forward_hook(hook))
        stack.enter_context(torch.compiler.set_stance("force_eager"))
        model(*args, **kwargs)
    return paths


def _expected_path(name: str, layer: nn.Module) -> LayerPath:
    if not isinstance(layer, _KNOWN):
        return LayerPath(name, False, f"accelerate does not convert {type(layer).__name__}")
    if not isinstance(layer, FusedLayer):
        cure = "call gatlab.nn.accelerate" if type(layer) in FUSED_OF else "derive it from gatlab's"
        return LayerPath(name, False, f"it is PyTorch Geometric's own layer: {cure}")
    reason = why_not_fused(layer)
    return LayerPath(name, reason is None, reason or _FUSED)


class _Reporter(Observer):
    def __init__(self, name: str, paths: list[LayerPath]) -> None:
        self.name, self.paths = name, paths
        self.reason: str | None = None

    def sees_fused(self, layer: MessagePassing, edges: Any, call: Call) -> None:
        backend = choose(type(layer).__name__, layer.backend, call).name
        self.paths.append(LayerPath(self.name, True, _FUSED, backend))

    def sees_not_fused(self, layer: MessagePassing, reason: str) -> None:
        self.reason = reason

    def __call__(self, layer: MessagePassing, inputs: Any, output: Any) -> None:
        if isinstance(layer, FusedLayer):
            path = LayerPath(self.name, False, self.reason or "its own code calls propagate()")
        else:
            path = _expected_path(self.name, layer)
        self.paths.append(path)
        self.reason = None
