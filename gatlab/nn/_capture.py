"""Looking inside a model without editing it."""

import contextlib
import inspect
import traceback
import warnings
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import torch
import torch_geometric.nn as pyg
from torch import Tensor, nn
from torch_geometric.data import HeteroData

from gatlab.graph import CscGraph
from gatlab.nn._edges import EdgeType
from gatlab.nn._layer import AttentionLayer
from gatlab.nn._observer import ModuleObserver
from gatlab.nn._readers import READABLE, Reader, has_attention
from gatlab.nn.captured import CapturedAttention
from gatlab.ops.steps import SOFTMAX_LISTENERS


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

    It reads gatlab's layers, and PyTorch Geometric's ``GATConv``, ``GATv2Conv`` and
    ``TransformerConv``. It also records each :func:`gatlab.edge_softmax` that a method of one of
    the model's modules calls. A warning names any other attention layer that the model has.

    A layer's attention is computed on the side, which needs memory for edges times features. The
    model's results do not change, but a compiled one runs uncompiled meanwhile.

    Args:
        model: Such a layer or module, or any module that contains one.

    Raises:
        ValueError: At the end of the block, if the model has neither.

    Example:
        >>> from gatlab.nn import GATModel, capture_attention
        >>> model, graph = GATModel(5, 2), gatlab.CscGraph.from_edge_index([[0, 1], [1, 2]])
        >>> with capture_attention(model) as captured:
        ...     logits = model(torch.randn(3, 5), graph)
        >>> [(layer.name, tuple(layer.attention.shape)) for layer in captured]
        [('layers.0', (8, 5)), ('layers.1', (1, 5))]
    """
    if not isinstance(model, nn.Module):
        raise ValueError(f"capture_attention: model must be a torch.nn.Module, got {model!r:.60}")
    modules, kinds = dict(model.named_modules()), (AttentionLayer, *READABLE)
    readable = {name: layer for name, layer in modules.items() if isinstance(layer, kinds)}
    others = ", ".join(
        _title(name, layer)
        for name, layer in modules.items()
        if name not in readable and has_attention(layer)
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
        SOFTMAX_LISTENERS.append(listener := partial(_record_softmax, modules, types, captured))
        stack.callback(SOFTMAX_LISTENERS.remove, listener)
        yield captured
    if not readable and not captured:
        raise ValueError(
            f"capture_attention: {type(model).__name__} has no GATConv, GATv2Conv, TransformerConv "
            "or other layer of gatlab, and it has not called gatlab.edge_softmax."
            + (f" It cannot read {others}." if others else "")
        )


def _record(name: str, graph: CscGraph, *edges_first: Any, edge_type: Any) -> CapturedAttention:
    copy = partial(Tensor.clone, memory_format=torch.contiguous_format)
    logits, attention = (None if x is None else copy(x.detach().T) for x in edges_first)
    return CapturedAttention(name, graph, logits, attention, edge_type)  # type: ignore[arg-type]


def _record_softmax(
    modules: dict[str, nn.Module], types: EdgeTypes, captured: list[CapturedAttention], *seen: Any
) -> None:
    """Finds the calling module on Python's stack. Hooks on all modules would change their paths."""
    names = {id(module): name for name, module in modules.items()}
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if (name := names.get(id(frame.f_locals.get("self")))) is not None:
            edge_type = types.of_call(modules[name], frame.f_locals.values())
            captured.append(_record(name, *seen, edge_type=edge_type))
            return


def _watch(
    name: str, layer: nn.Module, types: EdgeTypes, captured: list[CapturedAttention]
) -> list[Any]:
    """Returns the handles of the hooks."""
    was_read, edge_type = False, types.of_call(layer, ())

    def before_call(args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        nonlocal was_read, edge_type
        was_read, edge_type = False, types.of_call(layer, (*args, *kwargs.values()))

    def report(graph: CscGraph, logits: Any, attention: Tensor, kind: Any = None) -> None:
        nonlocal was_read
        was_read = True
        captured.append(_record(name, graph, logits, attention, edge_type=kind or edge_type))

    def after_call(*_: Any) -> None:
        if not was_read:
            warnings.warn(
                f"capture_attention leaves out {_title(name, layer)}: it computes its attention "
                "in another place than its parent class does, or it does not run fused.",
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
