"""The record of one layer's attention."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData

from gatlab.data.internal import node_names
from gatlab.graph import CscGraph

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True, eq=False)
class CapturedAttention:
    """One call of one layer. The tensors are detached, and ordered by the edge ids of ``graph``.

    Attributes:
        name: The layer's name in the model, as in ``named_modules()``.
        graph: The edges that the layer used, its self-loops included.
        logits: ``[heads, edges]``: what goes into the softmax. None for a subclass that scores its
            edges in a way of its own, and for an ``HGTConv`` with several edge types.
        attention: ``[heads, edges]`` before dropout, so each destination's sums to 1. In an
            ``HGTConv``, that sum is over the records of all edge types.
        edge_type: In a heterogeneous model, the layer's ``(source type, relation, destination
            type)``. The two ends of an edge are then numbered within their types.
    """

    name: str
    graph: CscGraph
    logits: Tensor | None = field(repr=False)
    attention: Tensor = field(repr=False)
    edge_type: tuple[str, str, str] | None = None

    @property
    def edge_index(self) -> Tensor:
        """The same edges as a list, ``[2, edges]``."""
        return self.graph.to_edge_index()

    def to_dataframe(self, names: Any = None, destination_names: Any = None) -> pandas.DataFrame:
        """Returns a table with a row for each head and edge.

        Its columns are ``layer``, ``head``, ``edge``, ``source``, ``destination``, ``logit`` and
        ``attention``. ``pandas.concat`` joins the tables of several layers.

        Args:
            names: What to write in place of the node ids: a list; a :class:`~gatlab.data.Dataset`
                or NetworkX graph, for its names; or a dict with a list for each type of node.
            destination_names: For destinations that are other nodes than the sources of the same
                ids.

        Example:
            >>> from gatlab import nn
            >>> layer = nn.GATConv(2, 2)
            >>> with nn.capture_attention(layer) as captured:
            ...     out = layer(torch.ones(2, 2), torch.tensor([[1], [0]]))
            >>> captured[0].to_dataframe(["Ada", "Bo"])[["source", "destination", "attention"]]
              source destination  attention
            0     Bo         Ada        0.5
            1    Ada         Ada        0.5
            2     Bo          Bo        1.0
        """
        import pandas

        heads, num_edges = self.attention.shape
        ends = self.edge_index.cpu().repeat(1, heads).numpy()
        sides = names_of_sides("to_dataframe", self.edge_type, names, destination_names)
        sources, destinations = (
            _named(ids, count, side)
            for ids, count, side in zip(ends, _counts(self.graph), sides, strict=True)
        )
        return pandas.DataFrame(
            {
                "layer": self.name,
                "head": torch.arange(heads).repeat_interleave(num_edges).numpy(),
                "edge": torch.arange(num_edges).repeat(heads).numpy(),
                "source": sources,
                "destination": destinations,
                "logit": torch.nan if self.logits is None else self.logits.flatten().cpu().numpy(),
                "attention": self.attention.flatten().cpu().numpy(),
            }
        )

    def split(self, batch: Any) -> list[CapturedAttention]:
        """Returns one record for each graph of a batch, with the node ids of that graph.

        Args:
            batch: PyTorch Geometric's ``Batch``, or its vector ``batch``: each node's graph. Or a
                pair of such vectors, for the sources and for the destinations.

        Example:
            >>> from gatlab import nn
            >>> layer = nn.GATConv(2, 2, add_self_loops=False)
            >>> with nn.capture_attention(layer) as captured:
            ...     out = layer(torch.ones(5, 2), torch.tensor([[0, 2, 4], [1, 3, 3]]))
            >>> captured[0].split(torch.tensor([0, 0, 1, 1, 1]))[1].edge_index.tolist()
            [[0, 2], [1, 1]]
        """
        edges, owners = self.edge_index, self._graph_of_each_node(batch)
        graph_of_edge = owners[1][edges[1]]
        if not torch.equal(owners[0][edges[0]], graph_of_edge):
            raise ValueError(
                f"split: an edge of {self.name!r} joins two graphs of this batch. Pass the batch "
                "that the model was called on. Between two kinds of node, self-loops do that too."
            )
        count = getattr(batch, "num_graphs", None) or len(torch.cat(owners).bincount())
        sizes = torch.stack([owner.bincount(minlength=count) for owner in owners])
        edges = edges - (sizes.cumsum(1) - sizes)[:, graph_of_edge]
        lengths = graph_of_edge.bincount(minlength=count).tolist()
        parts = graph_of_edge.argsort(stable=True).split(lengths)
        return [
            replace(
                self,
                graph=CscGraph.from_edge_index(edges[:, ids], size),
                logits=None if self.logits is None else self.logits[:, ids],
                attention=self.attention[:, ids],
            )
            for ids, size in zip(parts, sizes.T.tolist(), strict=True)
        ]

    def _graph_of_each_node(self, batch: Any) -> list[Tensor]:
        """For the sources, and for the destinations."""
        if isinstance(batch, HeteroData) and self.edge_type is not None:
            vectors = batch.collect("batch", allow_empty=True)
            given = [of_type("split", vectors, kind) for kind in self.edge_type[::2]]
        elif isinstance(batch, tuple) and len(batch) == 2:
            given = list(batch)
        else:
            given = [batch.batch if isinstance(batch, Data) else batch] * 2
        for owner, count in zip(given, _counts(self.graph), strict=True):
            if not isinstance(owner, Tensor) or owner.shape != (count,) or (owner.diff() < 0).any():
                raise ValueError(
                    f"split: {self.name!r} ran on {self.graph.num_src_nodes} sources and "
                    f"{self.graph.num_dst_nodes} destinations. Pass a sorted vector with the graph "
                    "of each of those nodes, or a pair of vectors if the two sides differ."
                )
        return [owner.to(self.graph.device) for owner in given]


def names_of_sides(
    caller: str, edge_type: tuple[str, str, str] | None, names: Any, destination_names: Any
) -> tuple[Any, Any]:
    """The names of the sources and of the destinations: one object where they are one list."""
    if edge_type is not None and isinstance(names, HeteroData):
        names = names.collect("names", allow_empty=True)
        names = dict.fromkeys(edge_type[::2]) | names
    if edge_type is not None and isinstance(names, dict):
        return tuple(of_type(caller, names, kind) for kind in edge_type[::2])
    sources = node_names(names)
    if destination_names is not None:
        return sources, node_names(destination_names)
    two_kinds = edge_type is not None and edge_type[0] != edge_type[2]
    return sources, None if two_kinds else sources


def of_type(caller: str, by_type: Mapping[str, Any], kind: str) -> Any:
    """``to_hetero`` has replaced a type's spaces, hyphens and colons by underscores."""
    for key in reversed(list(by_type)):
        if kind in (key, re.sub("[ :-]", "_", str(key))):
            return by_type[key]
    raise ValueError(f"{caller}: there is no entry for the type {kind!r}, only {list(by_type)}")


def _counts(graph: CscGraph) -> tuple[int, int]:
    return graph.num_src_nodes, graph.num_dst_nodes


def _named(ids: Any, count: int, names: Any) -> Any:
    if names is None:
        return ids
    if isinstance(names, str | dict | set):
        raise TypeError(
            "to_dataframe: names must be a list in the order of the node ids, got "
            f"{type(names).__name__}"
        )
    names = names.tolist() if hasattr(names, "tolist") else list(names)
    if len(names) < count:  # there may be more: a sampled block's nodes come first
        raise ValueError(f"to_dataframe: there are {len(names)} names for {count} nodes")
    return [names[i] for i in ids]
