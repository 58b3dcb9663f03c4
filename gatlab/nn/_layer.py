"""What makes one of PyTorch Geometric's layers a fused one, and when it cannot be fused.

PyG has no public way to list a layer's hooks, so ``hooks_of`` reads private attributes.
"""

import functools
import types
import warnings
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import torch
import torch_geometric.nn as pyg
from torch import Tensor, nn
from torch_geometric.typing import SparseTensor

from gatlab._migrations import upgrade_layer
from gatlab._tensors import PLAIN_TYPES, hides_values
from gatlab._torch_private import constant_for_compiler, has_hooks, is_exported_stand_in
from gatlab.backends import BackendError
from gatlab.graph.csc import CscGraph
from gatlab.nn._edges import REDUCTIONS, LayerEdges, check_counts, edge_list
from gatlab.nn._observer import Observer
from gatlab.nn.features import (
    Features,
    as_dense,
    initialize_if_lazy,
    project,
    project_destinations,
    split_features,
    with_sparse_products,
)
from gatlab.ops.attention import attention, attention_in_two_steps
from gatlab.ops.checks import checked_attention
from gatlab.scores.score import AttentionCall, AttentionOptions, Score

Result = Tensor | tuple[Tensor, tuple[Tensor, Tensor]]
# A row per edge; and the weight of `lin_edge`, if the operation has yet to multiply by it.
ProjectedEdges = tuple[Tensor | None, Tensor | None]
# The steps that the fused operation stands for, and the two methods that run them.
_STEPS = ("edge_update", "message", "aggregate", "message_and_aggregate", "update")
_DRIVERS = ("propagate", "edge_updater")
_LINEAR_FORWARD = pyg.Linear.forward
_DEFAULTS = AttentionOptions._field_defaults


def _is_stock_driver(name: str, method: Any) -> bool:
    """Whether a method is PyTorch Geometric's own, or the copy that it generates for a class."""
    module = getattr(method, "__module__", None) or ""
    return module == pyg.MessagePassing.__module__ or module.endswith(f"_{name}")


class FusedLayer(pyg.MessagePassing):
    """A layer whose ``forward`` replaces its message passing by one operation, where it can."""

    # A layer that `accelerate` has converted starts with these.
    backend: str = "auto"
    deterministic: bool = False
    _fused_aggregation: ClassVar[type] = pyg.SumAggregation
    _fused_steps: ClassVar[dict[str, Any]]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__module__.startswith("gatlab."):
            cls._fused_steps = {name: getattr(cls, name) for name in _STEPS}
        # For an explainer, PyG goes back to the `propagate` that a class inherited. If that is the
        # one generated for its parent, the masks have no effect: so each class gets the original.
        for name in _DRIVERS:
            if _is_stock_driver(name, getattr(cls, name)):
                setattr(cls, name, getattr(pyg.MessagePassing, name))

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(upgrade_layer(self, state))

    def _runs_fused(self, graph: Any, reason: str | None = None) -> bool:
        """Chooses the path. ``reason`` is one against the fused path that only this call has."""
        reason = why_not_fused(self, graph) or reason
        if reason is None:
            return True
        caller = type(self).__name__
        if self.backend != "auto":
            raise BackendError(
                f"{caller}: backend={self.backend!r} cannot run this call, since {reason}. With "
                "backend='auto', PyTorch Geometric's message passing takes it."
            )
        if not torch.compiler.is_compiling():
            for observer in self._observers():
                observer.sees_not_fused(self, reason)
            if self.deterministic and not torch.are_deterministic_algorithms_enabled():
                warnings.warn(
                    f"{caller}: deterministic=True has no effect here, since {reason}. "
                    "torch.use_deterministic_algorithms(True) covers that path too.",
                    stacklevel=1,
                )
        return False

    def _why_not_fused(self) -> str | None:
        """A reason against the fused path that only this kind of layer can have."""
        return None

    def _observers(self) -> list[Observer]:
        return [hook for hook in hooks_of(self) if isinstance(hook, Observer)]


class AttentionLayer(FusedLayer):
    """What the attention layers share."""

    _parent: ClassVar[type]  # the layer of PyTorch Geometric that this one extends
    _score: ClassVar[Score]

    def _settings(self) -> dict[str, Any]:
        """The fields of ``AttentionOptions`` that only this kind of layer has."""
        raise NotImplementedError

    def _project_edge_rows(self, rows: Tensor | None) -> ProjectedEdges:
        if rows is None:
            return None, None
        width = self.heads * self.out_channels
        if (weight := _unmodified_weight(self.lin_edge, rows, width)) is not None:
            return rows, weight
        return _as_rows(project(self.lin_edge, rows, "edge_attr"), width), None

    def _attend(
        self,
        edges: LayerEdges,
        nodes: Sequence[Tensor | None],
        projected_edges: ProjectedEdges,
        vectors: Sequence[Tensor],
        bias: Tensor | None,
        listed: Tensor | slice | None,
    ) -> tuple[Tensor, Tensor | None]:
        """Calls the operation. Returns the output, and the attention of the ``listed`` edges.

        ``nodes`` are the projected keys, queries and values.
        """
        heads, width = self.heads, self.heads * self.out_channels
        # PyG views each result as `[rows, heads, width]`, and broadcasts shapes and dtypes.
        key, query, value = [_as_rows(part, width) for part in nodes]
        shape = 1, heads, self.out_channels
        vectors = [vector if vector.shape == shape else vector.expand(shape) for vector in vectors]
        key, query, value, edge, edge_weight, *vectors = _in_one_dtype(
            key, query, value, *projected_edges, *vectors
        )

        weights, edge_weight = self._score.layer_weights(vectors, edge_weight)
        x = {
            "key": key, "query": query, "value": value, "edge": edge, "weights": weights,
            "edge_weight": edge_weight,
        }  # fmt: skip
        call = self._call(
            edges, x, bias, num_heads=heads, concat_heads=self.concat,
            return_attention=listed is not None, **self._settings(),
        )  # fmt: skip
        return attention(call) if listed is None else attention_in_two_steps(call, listed)

    def _call(
        self, edges: LayerEdges, x: dict[str, Any], bias: Tensor | None = None, **settings: Any
    ) -> AttentionCall:
        """Checks the operation's inputs and settings, and shows them to the layer's observers."""
        dropout = float(getattr(self, "dropout", 0)) if self.training else 0.0
        settings.update(deterministic=self.deterministic, backend=self.backend, dropout=dropout)
        call = checked_attention(self._score, edges.topology, x, _DEFAULTS | settings, {}, bias)
        for observer in self._observers():
            observer.sees_fused(self, edges, call)
        return call

    def _by_messages(self, x: Features, graph: Any, size: Any = None, **arguments: Any) -> Any:
        """The parent's ``forward``, on inputs in the forms that it knows."""
        x, graph, size = for_message_passing(type(self).__name__, x, graph, size)
        if size is not None:
            arguments["size"] = size
        parts = x if isinstance(x, tuple | list) else [x]
        if _is_exporting_to_onnx():  # PyG asks whether there is an edge: a self-loop answers that
            torch.sym_constrain_range(parts[0].shape[0], min=1)
        is_sparse = any(isinstance(part, Tensor) and part.layout != torch.strided for part in parts)
        forward = super().forward  # not by the parent's name: a user's mixin may come between
        if is_sparse:
            return with_sparse_products(forward, x, graph, **arguments)
        return forward(x, graph, **arguments)

    def __prepare_scriptable__(self) -> nn.Module:
        """TorchScript compiles a twin of the parent's class, which shares the parameters."""
        if not type(self).__module__.startswith("gatlab."):
            return self
        with torch.random.fork_rng([]):
            twin = self._parent(-1, 1)  # any new layer, for the functions that come with it
        state = {name: value for name, value in vars(self).items() if name not in _DRIVERS}
        vars(twin).update(state, _modules=dict(self._modules), inspector=twin.inspector)
        # TorchScript knows modules by their address. If this one were freed, a new one could get
        # its address, and be mistaken for it.
        twin._original = types.SimpleNamespace(layer=self)
        return twin


def _unmodified_weight(projection: Any, rows: Tensor, width: int) -> Tensor | None:
    """The weight of ``lin_edge``, if calling that module would do nothing but multiply by it.

    This is the one shortcut in a layer. With the weight, the operation can avoid storing a
    projected row for each edge, which would be the layer's largest tensor.
    """
    initialize_if_lazy(projection, rows)
    is_linear = type(projection) is pyg.Linear and pyg.Linear.forward is _LINEAR_FORWARD
    if not is_linear or may_not_run_as_written(projection):
        return None
    weight = projection.weight
    is_ordinary = (
        type(weight) in PLAIN_TYPES  # a quantised weight is of another class
        and not torch.overrides.has_torch_function((weight, rows))
    ) or is_exported_stand_in(weight)
    is_dense = weight.layout == rows.layout == torch.strided
    fits = weight.dtype == rows.dtype and weight.shape == (width, *rows.shape[1:])
    return weight if projection.bias is None and is_ordinary and is_dense and fits else None


def may_not_run_as_written(module: nn.Module) -> bool:
    """Whether a call of the module may do more, or something else, than its class's ``forward``."""
    return "forward" in vars(module) or has_hooks(module)


def _as_rows(tensor: Tensor | None, width: int) -> Any:
    if tensor is None or (tensor.ndim == 2 and tensor.shape[1] == width):
        return tensor
    return tensor.reshape(-1, width)


def _in_one_dtype(key: Tensor, *others: Any) -> tuple[Any, ...]:
    """The widest of their dtypes. Under autocast, the operation chooses the dtype."""
    dtypes = [tensor.dtype for tensor in others if tensor is not None and tensor.dtype != key.dtype]
    if not dtypes or (not key.is_meta and torch.is_autocast_enabled(key.device.type)):
        return key, *others
    dtype = functools.reduce(torch.promote_types, dtypes, key.dtype)
    return key.to(dtype), *(None if tensor is None else tensor.to(dtype) for tensor in others)


def for_message_passing(caller: str, x: Any, graph: Any, size: Any) -> tuple[Any, Any, Any]:
    """PyTorch Geometric knows neither a ``CscGraph`` nor one tensor for both sides of a block."""
    counts = size
    if isinstance(graph, CscGraph):
        counts = graph.num_src_nodes, graph.num_dst_nodes
        check_counts(caller, graph, split_features(caller, x, size)[2], counts)
        graph = edge_list(graph)
        if isinstance(x, tuple | list) and x[1] is None:
            size = counts
    elif isinstance(graph, Tensor) and graph.layout != torch.strided:
        counts = graph.shape[1], graph.shape[0]
    elif isinstance(graph, Tensor) and graph.dtype == torch.int32:
        graph = graph.to(torch.int64)  # with int32, the gradient of PyG's `scatter_add` is wrong
    if isinstance(x, Tensor) and counts is not None and counts[1] not in (None, x.shape[0]):
        x = x, project_destinations(as_dense, x, counts[1])
    return x, graph, size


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
    if (step := _replaced_step(layer, layer._fused_steps)) is not None:
        return f"its {step}() has been replaced"
    if _is_exporting_to_onnx() or torch.jit.is_tracing():
        return "it is being exported to ONNX or traced, and the result must run without gatlab"
    for each in graph.values() if isinstance(graph, dict) else [graph]:
        if isinstance(each, SparseTensor):
            return "the graph is a torch_sparse.SparseTensor"
        if isinstance(each, Tensor) and hides_values(each):
            return "its edge_index is a meta tensor, or torch.vmap maps over it"
    return layer._why_not_fused()


@constant_for_compiler
def _is_exporting_to_onnx() -> bool:
    return torch.compiler.is_exporting() and torch.onnx.is_in_onnx_export()


def _replaced_step(layer: pyg.MessagePassing, original: dict[str, Any]) -> str | None:
    """The first of these methods that a subclass overrides, or that was set on this layer."""
    kind, own = type(layer), vars(layer)
    for name, step in original.items():
        if getattr(kind, name) is not step or name in own:
            return name
    for name in _DRIVERS:
        if not _is_stock_driver(name, own[name] if name in own else getattr(kind, name)):
            return name
    return None


def hooks_of(layer: pyg.MessagePassing) -> list[Callable[..., Any]]:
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
