"""Converting the layers of a model that already exists."""

import warnings
from typing import Any, TypeVar

from torch import nn
from torch.nn.utils import parametrize

from gatlab.nn._conv import GATConv, GATv2Conv
from gatlab.nn._layer import FusedLayer
from gatlab.nn._other_convs import AGNNConv, HANConv, HGTConv
from gatlab.nn._transformer import TransformerConv

M = TypeVar("M", bound=nn.Module)

FUSED_OF: dict[Any, type[FusedLayer]] = {
    kind._parent: kind for kind in (GATConv, GATv2Conv, TransformerConv, HGTConv, HANConv, AGNNConv)
}


def accelerate(model: M) -> M:
    """Turns PyTorch Geometric's attention layers into gatlab's, in place, and returns the model.

    That is every ``GATConv``, ``GATv2Conv``, ``TransformerConv``, ``HGTConv``, ``HANConv`` and
    ``AGNNConv``. Each stays the same object with the same parameters and hooks, so optimizers and
    checkpoints keep working. A subclass is left alone, with a warning: gatlab cannot know what it
    has changed. :func:`explain_paths` names all attention layers that were left as they are.

    Args:
        model: A layer, or any module that contains some.

    Example:
        >>> from torch_geometric.nn.models import GAT
        >>> model = gatlab.nn.accelerate(GAT(5, 8, num_layers=2))
        >>> type(model.convs[0]) is gatlab.nn.GATConv
        True
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"accelerate: model must be a torch.nn.Module, got {model!r}")
    left_alone, found = [], False
    for name, layer in model.named_modules():
        # A `forward` that was set on the layer itself would go on calling the old code.
        if type(layer) in FUSED_OF and "forward" not in vars(layer):
            _convert(layer)
        elif issubclass(type(layer), tuple(FUSED_OF)) and not isinstance(layer, FusedLayer):
            cure = ": accelerate it before parametrizing it" * parametrize.is_parametrized(layer)
            left_alone.append(f"{name or 'the model'} ({type(layer).__name__}{cure})")
        found |= isinstance(layer, tuple(FUSED_OF))
    if left_alone:
        warnings.warn(
            f"accelerate left these alone, since they have code of their own: "
            f"{', '.join(left_alone)}. Derive such a class from the layer in gatlab.nn instead.",
            stacklevel=2,
        )
    if not found:
        warnings.warn(
            f"accelerate: {type(model).__name__} has no "
            f"{', '.join(kind.__name__ for kind in FUSED_OF)}, so nothing has changed.",
            stacklevel=2,
        )
    return model


def _convert(layer: nn.Module) -> None:
    """Loads the layer's own state into it again, which sets it up for its new class."""
    state = dict(vars(layer))
    vars(layer).clear()
    object.__setattr__(layer, "__class__", FUSED_OF[type(layer)])
    layer.__setstate__(state)
