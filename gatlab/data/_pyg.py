"""Between a ``Dataset``'s fields and PyTorch Geometric's ``Data``.

PyTorch Geometric takes seconds to import, so that waits for the first call.
"""

import warnings
from typing import Any

import torch
from torch import Tensor

from gatlab.graph import CscGraph

# Our name of a field, and theirs.
_RENAMED = {"features": "x", "labels": "y", "edge_features": "edge_attr"}
MASKS = ("train_mask", "val_mask", "test_mask")
_NAMES = ("names", "class_names", "feature_names", "edge_feature_names")


def one_graph(caller: str, data: Any) -> Any:
    """The ``Data`` that is given, alone or as a data set of one graph."""
    from torch_geometric.data import Data, Dataset, HeteroData

    if isinstance(data, Dataset) and len(data) == 1:
        data = data[0]
    if isinstance(data, Data):
        return data
    cure = ""
    if isinstance(data, HeteroData):
        cure = " Join its types with .to_homogeneous()."
    elif isinstance(data, Dataset):
        cure = f" It has {len(data)} graphs: take one, or join them with Batch.from_data_list."
    raise TypeError(
        f"{caller}: expected a torch_geometric.data.Data, got {type(data).__name__}.{cure}"
    )


def graph_of_pyg(caller: str, data: Any) -> CscGraph:
    return _graph(caller, one_graph(caller, data))[0]


def _graph(caller: str, data: Any) -> tuple[CscGraph, Tensor | None]:
    """The graph, and the values of its adjacency if they say anything."""
    from torch_geometric.utils import to_edge_index

    if data.edge_index is not None:
        return CscGraph.from_edge_index(data.edge_index, data.num_nodes), None
    if "adj_t" not in data:
        raise ValueError(f"{caller}: the Data has neither edge_index nor adj_t")
    entries, values = to_edge_index(data.adj_t)
    graph = CscGraph.from_edge_index(entries.flip(0), data.num_nodes)
    return graph, None if (values == 1).all() else values


def fields_of_pyg(caller: str, data: Any, split: int | None) -> dict[str, Any]:
    data = one_graph(caller, data)
    graph, values = _graph(caller, data)
    per_edge = next((v for v in (data.edge_attr, data.edge_weight, values) if v is not None), None)
    fields: dict[str, Any] = {
        "graph": graph,
        "features": as_feature_matrix(data.x),
        "labels": _labels(caller, data.y, graph.num_src_nodes),
        "edge_features": as_feature_matrix(per_edge),
    }
    if per_edge is not None and per_edge.ndim == 1 and data.edge_attr is None:
        fields["edge_feature_names"] = ["weight"]
    fields |= {name: _mask(caller, name, data, split) for name in MASKS if name in data}
    # A `Batch` has a list of names for each of its graphs.
    named = () if data.batch is not None else _NAMES
    return fields | {name: [str(each) for each in data[name]] for name in named if name in data}


def as_feature_matrix(values: Any) -> Tensor | None:
    if values is None:
        return None
    tensor = torch.as_tensor(values).float()
    return tensor.unsqueeze(1) if tensor.ndim == 1 else tensor


def _labels(caller: str, y: Any, num_nodes: int) -> Tensor | None:
    if y is None:
        return None
    y = torch.as_tensor(y)
    if y.shape in ((num_nodes,), (num_nodes, 1)):
        labels = y.flatten().nan_to_num(-1)  # OGB marks a node without a label by NaN
        if (labels == labels.long()).all():
            return labels.long()
    warnings.warn(
        f"{caller} leaves out y, which is {y.dtype} {list(y.shape)}: labels are one whole number "
        f"for each of the {num_nodes} nodes. For one-hot rows, set y to y.argmax(1).",
        stacklevel=4,
    )
    return None


def _mask(caller: str, name: str, data: Any, split: int | None) -> Tensor:
    mask = torch.as_tensor(data[name])
    if mask.ndim == 2:
        count = mask.shape[1]
        if (split is None and count > 1) or not 0 <= (split or 0) < count:
            raise ValueError(
                f"{caller}: {name} has {count} splits. Choose one, from 0 to {count - 1}, as in "
                "Dataset.from_pyg(data, split=0)."
            )
        mask = mask[:, split or 0]
    if mask.dtype not in (torch.bool, torch.uint8):
        raise TypeError(
            f"{caller}: {name} must be bool, got {mask.dtype}. If it lists node ids, convert it "
            "with torch_geometric.utils.index_to_mask."
        )
    return mask.bool()


def as_pyg(dataset: Any) -> Any:
    from torch_geometric.data import Data

    data = Data(edge_index=dataset.graph.to_edge_index(), num_nodes=dataset.num_nodes)
    for name in (*_RENAMED, *MASKS, *_NAMES):
        value = getattr(dataset, name)
        if value is not None:
            # Most of its layers and transforms take dense features only.
            data[_RENAMED.get(name, name)] = value.to_dense() if name == "features" else value
    data.edge_weight = edge_weights(dataset)
    return data


def edge_weights(dataset: Any) -> Tensor | None:
    """Only its name tells that a single edge feature is a weight. Gephi writes ``Weight``."""
    features, names = dataset.edge_features, dataset.edge_feature_names
    return features[:, 0] if features is not None and names in (["weight"], ["Weight"]) else None
