"""What makes one of PyTorch Geometric's layers a fused one."""

import copy
import types
import warnings
from typing import Any, ClassVar

import torch
import torch_geometric.nn as pyg
from torch import Tensor, nn

from gatlab.backends import BackendError
from gatlab.graph import CscGraph
from gatlab.nn import _edges
from gatlab.nn._edge_features import align_features, shared_rows, vector_values
from gatlab.nn._features import Features, for_message_passing
from gatlab.nn._linear import Linear, adopt_projections
from gatlab.nn._observer import FusedCall, Observer
from gatlab.nn._pyg_private import hooks_of
from gatlab.nn._why_not import DRIVERS, STEPS, is_stock_driver, why_not_fused
from gatlab.scores.internal import Score

Result = Tensor | tuple[Tensor, tuple[Tensor, Tensor]]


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
            cls._fused_steps = {name: getattr(cls, name) for name in STEPS}
        # For an explainer, PyG goes back to the `propagate` that a class inherited. If that is the
        # one generated for its parent, the masks have no effect: so each class gets the original.
        for name in DRIVERS:
            if is_stock_driver(name, getattr(cls, name)):
                setattr(cls, name, getattr(pyg.MessagePassing, name))

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "inspector" not in state:  # pickled by gatlab 0.1, whose layers were plain modules
            pyg.MessagePassing.__init__(self, self._fused_aggregation(), node_dim=0)
            state = vars(self) | state | {"_modules": self._modules | state["_modules"]}
            state.pop("_observers", None)
        super().__setstate__(state)
        adopt_projections(self)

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

    def _observers(self) -> list[Observer]:
        return [hook for hook in hooks_of(self) if isinstance(hook, Observer)]

    def _run(self, operation: Any, graph: CscGraph, *tensors: Any, **options: Any) -> Any:
        options["backend"] = self.backend
        for observer in self._observers():
            observer.sees_fused(self, FusedCall(operation, graph, tensors, options))
        return operation(graph, *tensors, **options)


class AttentionLayer(FusedLayer):
    """What the three attention layers share."""

    _parent: ClassVar[type]  # the layer of PyTorch Geometric that this one extends
    _score: ClassVar[Score]
    _vectors: ClassVar[tuple[str, ...]] = ()  # the parameters that make up the score's weights

    def _projections(self) -> tuple[str | None, ...]:
        """The names of those for keys, queries, values and the node's own part, if it has them."""
        raise NotImplementedError

    def _by_messages(self, x: Features, graph: Any, size: Any = None, **arguments: Any) -> Any:
        """The parent's ``forward``, on inputs in the forms that it knows."""
        x, graph, size = for_message_passing(type(self).__name__, x, graph, size)
        if size is not None:
            arguments["size"] = size
        # Not the parent by name: a user's class may have put a mixin between us.
        return super().forward(x, graph, **arguments)

    def _edge_rows(
        self, edges: _edges.LayerEdges, given: Any, edge_attr: Tensor | None
    ) -> Tensor | None:
        """What ``lin_edge`` is to project: one row per edge of ``edges.graph``, or None."""
        edge_attr = vector_values(given) if edge_attr is None else edge_attr
        if self.lin_edge is None or edge_attr is None:
            return None
        caller = type(self).__name__

        def make() -> Tensor:
            return align_features(self, edges, edge_attr)

        rows = shared_rows(self, edges, edge_attr, make) if edges.num_loops else make()
        if self.edge_dim > 0 and rows.shape[1] != self.edge_dim:
            raise ValueError(
                f"{caller}: edge_dim is {self.edge_dim}, but edge_attr has {rows.shape[1]} columns"
            )
        return rows

    def _attend(
        self, operation: Any, graph: CscGraph, *tensors: Any, with_attention: bool, **options: Any
    ) -> tuple[Tensor, Tensor | None]:
        """Returns the output, and the attention as ``[edges, heads]`` if it is asked for."""
        dropout = float(self.dropout) if self.training else 0.0
        result = self._run(
            operation, graph, *tensors, dropout=dropout, num_heads=self.heads,
            concat_heads=bool(self.concat), return_attention_weights=with_attention,
            deterministic=self.deterministic, **options,
        )  # fmt: skip
        return (result[0], result[1].T.contiguous()) if with_attention else (result, None)

    def __prepare_scriptable__(self) -> nn.Module:
        """TorchScript compiles a twin of the parent's class, which shares the parameters."""
        if not type(self).__module__.startswith("gatlab."):
            return self
        with torch.random.fork_rng([]):
            twin = self._parent(-1, 1)  # any new layer, for the functions that come with it
        modules = {name: _stock_twin(child) for name, child in self._modules.items()}
        state = {name: value for name, value in vars(self).items() if name not in DRIVERS}
        vars(twin).update(state, _modules=modules, inspector=twin.inspector)
        # TorchScript knows modules by their address. If this one were freed, a new one could get
        # its address, and be mistaken for it.
        twin._original = types.SimpleNamespace(layer=self)
        return twin


def _stock_twin(module: Any) -> Any:
    if type(module) is not Linear:
        return module
    twin = copy.copy(module)
    twin.__class__ = pyg.Linear
    return twin
