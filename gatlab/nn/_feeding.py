"""Calling a model on a data set or on a batch, in the way that its ``forward`` expects."""

import contextlib
from collections.abc import Callable, Mapping
from functools import partial
from inspect import Parameter, signature
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.data import Data, HeteroData
from torch_geometric.data import Dataset as PygDataset
from torch_geometric.nn import GATConv, MessagePassing

from gatlab._torch_private import uncompiled
from gatlab.data import Batch, Dataset
from gatlab.data.internal import as_feature_matrix, edge_weights, fields_of_pyg, one_graph
from gatlab.nn._layer import FusedLayer
from gatlab.nn._observer import ModuleObserver

_EDGE_FEATURES = "edge_attr", "edge_features"
_NOT_EDGE_FEATURES = "batch", "edge_index", "edge_type", "pos"  # PyG's names for other tensors


def as_dataset(caller: str, data: Any) -> Dataset:
    if isinstance(data, Dataset):
        return data
    if not isinstance(data, Data | HeteroData | PygDataset):
        raise TypeError(
            f"{caller}: data must be a gatlab.data.Dataset, PyTorch Geometric's Data or a loader, "
            f"got {type(data).__name__}. Pass a NeighborSampler as sampler=, beside its data set."
        )
    if isinstance(data, PygDataset) and len(data) > 1:
        raise ValueError(
            f"{caller}: {data} has many graphs. Put them into PyTorch Geometric's DataLoader, or "
            "choose one with data[0]."
        )
    fields = fields_of_pyg(caller, data, None)
    if fields["features"] is None or fields["labels"] is None:
        raise ValueError(f"{caller}: the Data needs x, and in y one class for each node")
    return Dataset("the Data", **fields)


class _UnwantedEdgeFeaturesError(Exception):
    """A layer without ``edge_dim`` was about to get edge features."""


class Feeder:
    """Gives a model the features, then the graph, and then the data's other tensors by name."""

    def __init__(self, caller: str, model: nn.Module) -> None:
        forward = _unwrapped(model).forward
        self._caller, self._model, self._signature = caller, model, signature(forward)
        self._arguments = arguments = self._signature.parameters
        kinds = [each.kind for each in arguments.values()]
        required = [name for name, each in arguments.items() if each.default is Parameter.empty]
        self._takes_any = Parameter.VAR_POSITIONAL in kinds
        self._takes_data = (len(kinds) == 1 and not self._takes_any) or required == ["data"]
        self._layers = [part for part in model.modules() if isinstance(part, MessagePassing)]
        self._by_name: list[str] = []  # the other tensors that the last call has passed

        self._edge_name = next((name for name in _EDGE_FEATURES if name in arguments), None)
        self._wants_edges: bool | None = self._edge_name in required or any(
            map(_uses_edge_features, model.modules())
        )
        if self._wants_edges and kinds[2:] == [Parameter.VAR_KEYWORD]:
            self._edge_name = "edge_attr"
        home = str(getattr(forward, "__module__", "")).partition(".")[0]
        is_ready_made = home in ("gatlab", "torch_geometric")  # those only hand them on
        if self._edge_name and not (self._wants_edges or is_ready_made):
            self._wants_edges = None  # only a call tells

    def on_graph(self, given: Any, data: Dataset) -> Callable[[], Tensor]:
        """``data`` is what was ``given``, as a data set of ours."""

        def with_edge_index() -> Callable[[], Tensor]:
            theirs = data.to_pyg() if given is data else one_graph(self._caller, given)
            return partial(self.on_pyg, theirs, data.edge_features)

        if given is not data or self._takes_data:
            return with_edge_index()
        others = {} if self._wants_edges else {"edge_weight": edge_weights(data)}
        with_csc_graph = partial(self._call, data.features, data.graph, data.edge_features, others)
        is_fused = all(isinstance(layer, FusedLayer) for layer in self._layers)
        if is_fused != ("edge_index" in self._arguments):
            return with_csc_graph if is_fused else with_edge_index()

        # The model may work on a CscGraph, or need an edge_index. Only a call tells, and some
        # models change their edges only in training.
        chosen: Callable[[], Tensor] = with_csc_graph
        untried_modes = {False, True}

        def predict() -> Tensor:
            nonlocal chosen
            if self._model.training not in untried_modes:
                return chosen()
            untried_modes.remove(self._model.training)
            try:
                return chosen()
            except Exception:  # if this fails as well, the traceback shows both errors
                untried_modes.clear()
                chosen = with_edge_index()
                return chosen()

        return predict

    def on_pyg(self, data: Data, edge_attr: Any = None) -> Tensor:
        if self._takes_data:
            return self._model(data)
        graph = data.adj_t if data.edge_index is None else data.edge_index
        # `y` would show the model the labels of the test nodes.
        left_out = "x", "edge_index", "edge_attr", "y"
        others = {name: value for name, value in data if name not in left_out}
        if edge_attr is None:  # as `Dataset.from_pyg` reads it
            edge_attr = as_feature_matrix(data.edge_weight)
        return self._call(data.x, graph, data.get("edge_attr", edge_attr), others)

    def on_blocks(self, data: Dataset, batch: Batch) -> Tensor:
        if self._takes_data or self._by_name:  # validation has run on the whole graph
            raise TypeError(
                f"{self._caller}: a sampler gives the model only features, blocks and edge "
                f"features, but its forward takes {', '.join(self._by_name) or 'a Data'}. Write "
                "forward(self, x, blocks, edge_attr=None), and put any tensor per node into x."
            )
        x, edges = data.features, data.edge_features
        assert x is not None
        x = x if x.layout == torch.strided else x.to_sparse()
        edge_attr = None if edges is None else [edges[ids] for ids in batch.edge_ids]
        return self._call(x.index_select(0, batch.input_nodes), batch.blocks, edge_attr, {})

    def _call(self, x: Any, graph: Any, edge_attr: Any, others: Mapping[str, Any]) -> Tensor:
        if self._wants_edges is None and edge_attr is not None:
            return self._try_edge_features(x, graph, edge_attr, others)
        inputs, later = [x, graph], list(self._arguments)[2:]
        named = {name: others[name] for name in later if isinstance(others.get(name), Tensor)}
        self._by_name = list(named)
        third_is_free = later[0] not in (*named, *_NOT_EDGE_FEATURES) if later else self._takes_any
        if self._wants_edges and self._edge_name:
            named.setdefault(self._edge_name, edge_attr)
        elif self._wants_edges and third_is_free:
            inputs.append(edge_attr)
        try:
            self._signature.bind(*inputs, **named)
        except TypeError as error:
            raise TypeError(
                f"{self._caller}: cannot call the model's forward{self._signature}: {error}. The "
                "first two arguments get the features and the graph. Each other argument gets the "
                "data's tensor of its name, such as edge_attr or batch, but never y. To choose the "
                "tensors yourself, write forward(self, data)."
            ) from None
        return self._model(*inputs, **named)

    def _try_edge_features(self, *arguments: Any) -> Tensor:
        """A model may use them itself, or only hand them on to layers that take none."""
        self._wants_edges = True
        with contextlib.ExitStack() as stack, contextlib.suppress(_UnwantedEdgeFeaturesError):
            stack.enter_context(torch.compiler.set_stance("force_eager"))  # or it skips hooks
            for layer in self._layers:
                if not isinstance(layer, GATConv):  # which ignores them, where the others fail
                    hook = ModuleObserver(partial(_refuse, layer))
                    stack.enter_context(layer.register_forward_pre_hook(hook, with_kwargs=True))
            return self._call(*arguments)
        self._wants_edges = False
        return self._call(*arguments)


def _unwrapped(model: nn.Module) -> nn.Module:
    """``torch.compile`` and ``DistributedDataParallel`` hand all arguments on to one module."""
    model = uncompiled(model)
    kinds = [each.kind for each in signature(model.forward).parameters.values()]
    hands_on = kinds == [Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD]
    inner = list(model.children())
    return _unwrapped(inner[0]) if hands_on and len(inner) == 1 else model


def _refuse(layer: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    if signature(layer.forward).bind(*args, **kwargs).arguments.get("edge_attr") is not None:
        raise _UnwantedEdgeFeaturesError


def _uses_edge_features(layer: nn.Module) -> bool:
    if hasattr(layer, "edge_dim"):
        return layer.edge_dim is not None
    is_layer = isinstance(layer, MessagePassing)
    return is_layer and "edge_attr" in signature(layer.forward).parameters
