"""Looking inside a model without editing it."""

import contextlib
import inspect
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import torch
import torch_geometric.nn as pyg
from torch import Tensor, nn
from torch_geometric.data import HeteroData

from gatlab.graph import CscGraph
from gatlab.nn._observer import ModuleObserver
from gatlab.nn._readers import READABLE, Reader
from gatlab.nn.captured import CapturedAttention

EdgeType = tuple[str, str, str]
# Besides any layer of message passing that calls a softmax.
_OTHER_ATTENTION = (
    nn.MultiheadAttention,
    pyg.AttentionalAggregation,
    pyg.DenseGATConv,
    pyg.DNAConv,
    pyg.FAConv,
    pyg.GPSConv,
)


class EdgeTypes:
    """Tells which relation of a heterogeneous graph a layer is being called on.

    It goes by the edges that the layer is given, since one layer may serve several relations.
    """

    def __init__(self, modules: Iterable[nn.Module]) -> None:
        self._edges: dict[EdgeType, Any] = {}
        # `HeteroConv` and `to_hetero` both keep a layer in a dict, under its edge type.
        self._kept_under: dict[nn.Module, list[Any]] = {}
        for holder in modules:
            for key, part in holder.items() if isinstance(holder, nn.ModuleDict) else ():
                edge_type = key if isinstance(key, tuple) else tuple(key.split("__"))
                for layer in part.modules() if len(edge_type) == 3 else ():
                    self._kept_under.setdefault(layer, []).append(edge_type)

    def note_inputs(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        """Remembers the edges of each type among a model's inputs."""
        for given in (*args, *kwargs.values()):
            if isinstance(given, HeteroData):
                given = given.collect("edge_index", allow_empty=True)
            if isinstance(given, dict) and given and all(map(_is_edge_type, given)):
                self._edges = given
                return  # any later dict holds edge features

    def of_call(self, layer: nn.Module, inputs: Iterable[Any]) -> EdgeType | None:
        given = {id(each) for each in inputs}
        matches = [kind for kind, edges in self._edges.items() if id(edges) in given]
        by_key = self._kept_under.get(layer, [])
        both = [kind for kind in matches if kind in by_key]
        return next((found[0] for found in (both, matches, by_key) if len(found) == 1), None)


def _is_edge_type(key: Any) -> bool:
    return isinstance(key, tuple) and len(key) == 3


@contextlib.contextmanager
def capture_attention(model: nn.Module) -> Iterator[list[CapturedAttention]]:
    """Records every call of a model's attention layers, in order, into the list that it yields.

    It reads ``GATConv``, ``GATv2Conv`` and ``TransformerConv``: gatlab's, PyTorch Geometric's, and
    subclasses of either. A warning names any other attention layer that the model has.

    The attention is computed on the side, which needs memory for edges times features. The model's
    results do not change, but a compiled one runs uncompiled meanwhile.

    Args:
        model: Such a layer, or any module that contains one.

    Example:
        >>> from gatlab.nn import GATModel, capture_attention
        >>> model, graph = GATModel(5, 2), gatlab.CscGraph.from_edge_index([[0, 1], [1, 2]])
        >>> with capture_attention(model) as captured:
        ...     logits = model(torch.randn(3, 5), graph)
        >>> [(layer.name, tuple(layer.attention.shape)) for layer in captured]
        [('layers.0', (8, 5)), ('layers.1', (1, 5))]
    """
    modules = dict(model.named_modules()) if isinstance(model, nn.Module) else {}
    readable = {name: layer for name, layer in modules.items() if isinstance(layer, READABLE)}
    others = ", ".join(
        _title(name, layer)
        for name, layer in modules.items()
        if name not in readable and _has_attention(layer)
    )
    if not readable:
        raise ValueError(
            f"capture_attention: {type(model).__name__} has no GATConv, GATv2Conv or "
            f"TransformerConv.{f' It cannot read {others}.' if others else ''}"
        )
    if others:
        warnings.warn(f"capture_attention cannot read, and leaves out: {others}", stacklevel=3)
    captured: list[CapturedAttention] = []
    types = EdgeTypes(modules.values())
    with contextlib.ExitStack() as stack:
        stack.enter_context(torch.compiler.set_stance("force_eager"))  # compiled code skips hooks
        for module in modules.values():
            if module is model or isinstance(module, pyg.HeteroConv):
                hook = ModuleObserver(types.note_inputs)
                stack.enter_context(module.register_forward_pre_hook(hook, with_kwargs=True))
        for name, layer in readable.items():
            for handle in _watch(name, layer, types, captured):
                stack.enter_context(handle)
        yield captured


def _watch(
    name: str, layer: nn.Module, types: EdgeTypes, captured: list[CapturedAttention]
) -> list[Any]:
    """Returns the handles of the hooks."""
    was_read, edge_type = False, types.of_call(layer, ())

    def before_call(args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        nonlocal was_read, edge_type
        was_read, edge_type = False, types.of_call(layer, (*args, *kwargs.values()))

    def report(graph: CscGraph, logits: Tensor | None, attention: Tensor) -> None:
        nonlocal was_read
        was_read, logits = True, None if logits is None else logits.T.contiguous()
        attention = attention.T.clone(memory_format=torch.contiguous_format)
        captured.append(CapturedAttention(name, graph, logits, attention, edge_type))

    def after_call(*_: Any) -> None:
        if not was_read:
            warnings.warn(
                f"capture_attention leaves out {_title(name, layer)}: it computes its attention "
                "in another place than its parent class does.",
                stacklevel=1,
            )

    return [
        layer.register_forward_pre_hook(ModuleObserver(before_call), with_kwargs=True),
        *Reader(report).attach(layer),
        layer.register_forward_hook(ModuleObserver(after_call)),
    ]


def _title(name: str, layer: nn.Module) -> str:
    kind = type(layer).__name__
    if isinstance(layer, torch.jit.ScriptModule):
        kind = f"{layer.original_name} in TorchScript"
    return f"{name or 'the model'} ({kind})"


def _has_attention(layer: Any) -> bool:
    if isinstance(layer, torch.jit.ScriptModule):
        return layer.original_name in [kind.__name__ for kind in READABLE]
    if isinstance(layer, pyg.GeneralConv | pyg.HypergraphConv):  # where it is an option
        return bool(getattr(layer, "attention", False) or getattr(layer, "use_attention", False))
    if not isinstance(layer, pyg.MessagePassing):
        return isinstance(layer, _OTHER_ATTENTION)
    methods = (method for _, method in inspect.getmembers(type(layer), inspect.isfunction))
    names = (name for method in methods for name in inspect.unwrap(method).__code__.co_names)
    return isinstance(layer, _OTHER_ATTENTION) or "softmax" in names
