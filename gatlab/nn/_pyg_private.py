"""Every use of a private part of PyTorch Geometric: it has no public way to ask these things."""

from collections.abc import Callable
from typing import Any

from torch import nn
from torch_geometric.nn import MessagePassing


def hooks_of(layer: MessagePassing) -> list[Callable[..., Any]]:
    """All hooks that run inside ``propagate`` and ``edge_updater``."""
    sums = layer.aggr_module
    registered = (
        layer._propagate_forward_pre_hooks, layer._propagate_forward_hooks,
        layer._edge_update_forward_pre_hooks, layer._edge_update_forward_hooks,
        layer._message_forward_pre_hooks, layer._message_forward_hooks,
        layer._aggregate_forward_pre_hooks, layer._aggregate_forward_hooks,
        layer._message_and_aggregate_forward_pre_hooks, layer._message_and_aggregate_forward_hooks,
        sums._forward_pre_hooks, sums._forward_hooks,
        sums._backward_pre_hooks, sums._backward_hooks,
    )  # fmt: skip
    return [hook for hooks in registered for hook in hooks.values()] if any(registered) else []


def renew_lazy_hook(linear: Any) -> None:
    """A lazy projection's hook is a bound method, which stays that of its former class."""
    if hasattr(linear, "_hook"):
        linear._hook.remove()
    if nn.parameter.is_lazy(linear.weight):
        linear._hook = linear.register_forward_pre_hook(linear.initialize_parameters)
    else:
        vars(linear).pop("_hook", None)


def attention_in_progress(layer: MessagePassing) -> Any:
    """Where ``TransformerConv.message`` leaves its weights before dropout."""
    return layer._alpha
