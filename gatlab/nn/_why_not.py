"""When a layer must pass single messages, as PyTorch Geometric does, to give its result."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn import MessagePassing
from torch_geometric.typing import SparseTensor

from gatlab._tensors import hides_values
from gatlab._torch_private import constant_for_compiler
from gatlab.nn._edge_features import REDUCTIONS
from gatlab.nn._observer import Observer
from gatlab.nn._pyg_private import hooks_of

# The steps that the fused operation stands for, and the two methods that run them.
STEPS = ("edge_update", "message", "aggregate", "message_and_aggregate", "update")
DRIVERS = ("propagate", "edge_updater")


def why_not_fused(layer: Any, graph: Any = None) -> str | None:
    """None if the fused operation gives what the layer's steps would."""
    if layer.explain:
        return "an explainer masks its messages"
    if type(layer.aggr_module) is not layer._fused_aggregation:
        return f"it has aggr={layer.aggr!r}"
    if layer.flow != "source_to_target":
        return f"it has flow={layer.flow!r}"
    if layer.decomposed_layers != 1:
        return f"it has decomposed_layers={layer.decomposed_layers}"
    fill_value = vars(layer).get("fill_value")
    if isinstance(fill_value, str) and fill_value not in REDUCTIONS:
        return f"it has fill_value={fill_value!r}"
    for hook in hooks_of(layer):
        if not isinstance(hook, Observer):
            return "a hook looks at its messages"
    if (step := replaced_step(layer, layer._fused_steps)) is not None:
        return f"its {step}() has been replaced"
    if _is_exporting() or torch.jit.is_tracing():
        return "it is being exported, and the result must run without gatlab"
    if isinstance(graph, SparseTensor):
        return "the graph is a torch_sparse.SparseTensor"
    if isinstance(graph, Tensor) and hides_values(graph):
        return "its edge_index is a meta tensor, or torch.vmap maps over it"
    return None


@constant_for_compiler
def _is_exporting() -> bool:
    """Asked outside the trace: inside one, torch 2.10 says yes under ``torch.compile`` too."""
    return torch.compiler.is_exporting()


def replaced_step(layer: MessagePassing, original: dict[str, Any]) -> str | None:
    """The first of these methods that a subclass overrides, or that was set on this layer."""
    kind, own = type(layer), vars(layer)
    for name, step in original.items():
        if getattr(kind, name) is not step or name in own:
            return name
    for name in DRIVERS:
        if not is_stock_driver(name, own[name] if name in own else getattr(kind, name)):
            return name
    return None


def is_stock_driver(name: str, method: Any) -> bool:
    """Whether a method is PyTorch Geometric's own, or the copy that it generates for a class."""
    module = getattr(method, "__module__", None) or ""
    return module == MessagePassing.__module__ or module.endswith(f"_{name}")
