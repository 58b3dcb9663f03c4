"""A graph with everything that is known about its nodes and edges."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, fields, replace
from typing import Any

import torch
from torch import Tensor

from gatlab.data._pyg import MASKS, as_pyg, fields_of_pyg
from gatlab.data._random import seeded
from gatlab.graph import CscGraph


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """A graph with the names, features and labels of its nodes. All but the graph are optional.

    Its methods return changed copies, as does :func:`dataclasses.replace`. In a bipartite graph
    the nodes are the sources, and the first ``graph.num_dst_nodes`` of them are the destinations.

    Attributes:
        name: What to call it in titles.
        graph: The edges. No self-loops are added.
        names: The name of each node, by id.
        features: fp32 ``[num_nodes, num_features]``, dense or sparse CSR.
        labels: int64 ``[num_nodes]``: each node's class, or -1 where it has none.
        class_names: The name of each class, by label.
        edge_features: fp32 ``[num_edges, num_edge_features]``, by edge id.
        train_mask: bool ``[num_nodes]``: the nodes to learn from.
        val_mask: The nodes to choose a model by.
        test_mask: The nodes to report on.
        feature_names: The name of each column of ``features``.
        edge_feature_names: The name of each column of ``edge_features``.
        ids: What a file calls each node, where it also gave ``names`` to show.

    Raises:
        ValueError: If something does not have one entry per node, or per edge.

    Example:
        >>> from gatlab import data
        >>> graph = gatlab.CscGraph.from_edge_index([[0, 1], [1, 2]])
        >>> data.Dataset("path", graph, features=torch.eye(3), labels=torch.tensor([0, 1, -1]))
        Dataset('path': 3 nodes, 2 edges, 3 features, 2 classes)
    """

    name: str
    graph: CscGraph
    names: list[str] | None = None
    features: Tensor | None = None
    labels: Tensor | None = None
    class_names: list[str] | None = None
    edge_features: Tensor | None = None
    train_mask: Tensor | None = None
    val_mask: Tensor | None = None
    test_mask: Tensor | None = None
    feature_names: list[str] | None = None
    edge_feature_names: list[str] | None = None
    ids: list[str] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.graph, CscGraph):
            raise TypeError(
                f"Dataset: graph must be a gatlab.CscGraph, got {type(self.graph).__name__}. "
                "Build one with CscGraph.from_edge_index, from_networkx or from_scipy."
            )
        if self.names is not None and len(self.names) != self.num_nodes:
            raise ValueError(
                f"Dataset: names has {len(self.names)} entries for {self.num_nodes} nodes"
            )
        self._check("features", self.num_nodes, 2)
        self._check("edge_features", self.graph.num_edges, 2)
        self._check("labels", self.num_nodes, 1, torch.int64)
        for mask in MASKS:
            self._check(mask, self.num_nodes, 1, torch.bool)

    def _check(self, field: str, rows: int, ndim: int, dtype: torch.dtype | None = None) -> None:
        value = getattr(self, field)
        if value is None:
            return
        if not isinstance(value, Tensor):
            raise TypeError(f"Dataset: {field} must be a tensor, got {type(value).__name__}")
        if value.ndim != ndim or value.shape[0] != rows:
            shape = f"[{rows}]" if ndim == 1 else f"[{rows}, any]"
            raise ValueError(f"Dataset: {field} must have shape {shape}, got {list(value.shape)}")
        if dtype not in (None, value.dtype):
            raise TypeError(f"Dataset: {field} must be {dtype}, got {value.dtype}")

    @classmethod
    def from_pyg(cls, data: Any, name: str = "data", *, split: int | None = None) -> Dataset:
        """Builds a data set from PyTorch Geometric's ``Data``.

        It takes ``edge_index`` or ``adj_t``, ``x``, ``y``, ``edge_attr`` or else ``edge_weight``,
        the three masks, and the names that :meth:`to_pyg` stores. Features become fp32.

        Args:
            data: A ``Data`` or ``Batch``, or a PyTorch Geometric data set of one graph.
            name: What to call it in titles.
            split: The column to take of masks that hold several splits.

        Example:
            >>> from torch_geometric.datasets import KarateClub
            >>> gatlab.data.Dataset.from_pyg(KarateClub(), "club")
            Dataset('club': 34 nodes, 156 edges, 34 features, 4 classes, split 4/0/0)
        """
        return cls(name, **fields_of_pyg("Dataset.from_pyg", data, split))

    def to_pyg(self) -> Any:
        """Returns a ``torch_geometric.data.Data`` that shares this data set's tensors.

        Its ``x`` is dense, and the masks and names keep their attributes' names. A single edge
        feature named ``weight`` or ``Weight`` is its ``edge_weight`` too.
        """
        return as_pyg(self)

    @property
    def num_nodes(self) -> int:
        """The number of nodes."""
        return max(self.graph.num_src_nodes, self.graph.num_dst_nodes)

    @property
    def num_features(self) -> int:
        """The number of features per node, or 0 without features."""
        return 0 if self.features is None else self.features.shape[1]

    @property
    def num_classes(self) -> int:
        """The number of classes, or 0 without labels."""
        if self.class_names is not None:
            return len(self.class_names)
        return 0 if self.labels is None or not self.num_nodes else int(self.labels.max()) + 1

    def to(self, device: torch.device | str | int) -> Dataset:
        """Returns a copy with the graph and every tensor on a device."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        moved: dict[str, Any] = {
            name: value.to(device)
            for name, value in values.items()
            if isinstance(value, Tensor | CscGraph)
        }
        return replace(self, **moved)

    def split(self, train: float = 0.6, val: float = 0.2, *, seed: int = 0) -> Dataset:
        """Returns a copy with new masks: each class is divided at random in the same proportions.

        Every class has at least one training node. Unlabelled nodes are in no mask.

        Args:
            train: The share of the labelled nodes to train on.
            val: The share to validate on. The rest are for testing.
            seed: The same seed gives the same masks, on any device.
        """
        if self.labels is None:
            raise ValueError(f"Dataset.split: {self.name!r} has no labels to split by")
        if not (train > 0 and val >= 0 and train + val <= 1 + 1e-9):
            raise ValueError(
                "Dataset.split: train (above 0) and val are shares that add up to at most 1, "
                f"got {train} and {val}"
            )
        labels = self.labels.cpu()
        nodes = torch.randperm(len(labels), generator=seeded("Dataset.split", seed))
        nodes = nodes[labels[nodes] >= 0]
        classes, order = labels[nodes].sort(stable=True)
        nodes = nodes[order]
        place = torch.arange(len(nodes)) - torch.searchsorted(classes, classes)
        size = classes.bincount()[classes].double()
        train_end = (size * train).round().clamp(min=1)
        val_end = (size * (train + val)).round().maximum(train_end)
        part = torch.full_like(labels, -1)
        part[nodes] = (place >= train_end).long() + (place >= val_end)
        masks: dict[str, Any] = {
            mask: (part == i).to(self.labels.device) for i, mask in enumerate(MASKS)
        }
        return replace(self, **masks)

    def normalized(self) -> Dataset:
        """Returns a copy in which each node's absolute features sum to 1. Zero rows stay zero.

        That suits counts of words. For columns in different units, use :meth:`standardized`.
        """
        features = self._features("normalized")
        if features.layout == torch.strided:
            sums = features.abs().sum(1, keepdim=True)
            return replace(self, features=features / sums.masked_fill(sums == 0, 1))
        features = features.to_sparse_csr().clone()
        values = features.values()
        rows = torch.repeat_interleave(features.crow_indices().diff())
        sums = values.new_zeros(self.num_nodes).index_add(0, rows, values.abs())
        values /= sums.masked_fill(sums == 0, 1)[rows]
        return replace(self, features=features)

    def standardized(self) -> Dataset:
        """Returns a copy in which each feature column has mean 0 and deviation 1, over all nodes.

        A constant column becomes 0. The result is dense.
        """
        features = self._features("standardized").to_dense()
        deviation, mean = torch.std_mean(features.double(), dim=0, correction=0)
        scaled = (features - mean) / deviation.masked_fill(deviation == 0, 1)
        return replace(self, features=scaled.to(features.dtype))

    def sparse(self) -> Dataset:
        """Returns a copy whose features are a ``torch.sparse_csr`` tensor."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
            return replace(self, features=self._features("sparse").to_sparse_csr())

    def _features(self, caller: str) -> Tensor:
        if self.features is None:
            raise ValueError(f"Dataset.{caller}: {self.name!r} has no features")
        return self.features

    def __repr__(self) -> str:
        def count(number: int, thing: str, ending: str = "s") -> str:
            return f"{number} {thing}{'' if number == 1 else ending}"

        parts = [count(self.num_nodes, "node"), count(self.graph.num_edges, "edge")]
        if self.features is not None:
            dense = self.features.layout == torch.strided
            parts.append(count(self.num_features, "feature" if dense else "sparse feature"))
        if self.edge_features is not None:
            parts.append(count(self.edge_features.shape[1], "edge feature"))
        if self.labels is not None:
            parts.append(count(self.num_classes, "class", "es"))
        masks = [getattr(self, mask) for mask in MASKS]
        if any(mask is not None for mask in masks):
            parts.append("split " + "/".join("0" if m is None else f"{m.sum()}" for m in masks))
        return f"Dataset({self.name!r}: {', '.join(parts)})"


def is_networkx(thing: Any) -> bool:
    return hasattr(thing, "is_multigraph")


def node_names(thing: Any) -> Any:
    """The names in a data set, a PyG ``Data`` or a NetworkX graph. Anything else is the names."""
    if is_networkx(thing):
        return list(thing.nodes)
    if isinstance(thing, Dataset) or hasattr(thing, "edge_stores"):
        return getattr(thing, "names", None)
    return thing
