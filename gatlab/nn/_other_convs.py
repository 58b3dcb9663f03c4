"""PyTorch Geometric's ``HGTConv``, ``HANConv``, ``AGNNConv`` and ``AttentionalAggregation``."""

from itertools import accumulate
from typing import Any

import torch
import torch.nn.functional as F
import torch_geometric.nn as pyg
from torch import Tensor
from torch_geometric.index import ptr2index
from torch_geometric.nn.conv.han_conv import group

from gatlab.graph import CscGraph
from gatlab.graph.convert import ids_below
from gatlab.nn._edges import EdgeType, edge_list, layer_edges
from gatlab.nn._layer import AttentionLayer, may_not_run_as_written
from gatlab.nn._settings import check_settings
from gatlab.nn.features import as_dense, split_features
from gatlab.ops import edge_softmax, weighted_sum
from gatlab.ops.attention import attention
from gatlab.scores import DOT_PRODUCT, GAT


class _WithBackend(AttentionLayer):
    def __init__(
        self, *args: Any, backend: str = "auto", deterministic: bool = False, **kwargs: Any
    ) -> None:
        check_settings(self, {}, backend=backend, deterministic=deterministic)
        super().__init__(*args, **kwargs)
        self.backend, self.deterministic = backend, deterministic


class HGTConv(_WithBackend, pyg.HGTConv):
    """A Heterogeneous Graph Transformer layer (Hu et al., 2020) on :func:`gatlab.mha_simple`.

    It takes the arguments of ``torch_geometric.nn.HGTConv``, and ``backend`` and ``deterministic``
    as :class:`GATConv` does. A node has one softmax over its incoming edges of all types.

    Example:
        >>> x = {"user": torch.randn(3, 5), "item": torch.randn(2, 7)}
        >>> edges = {("user", "buys", "item"): torch.tensor([[0, 1, 2], [0, 0, 1]])}
        >>> gatlab.nn.HGTConv(-1, 8, (list(x), list(edges)), heads=2)(x, edges)["item"].shape
        torch.Size([2, 8])
    """

    # propagate_type: (k: Tensor, q: Tensor, v: Tensor, edge_attr: Tensor)
    _parent, _score = pyg.HGTConv, DOT_PRODUCT

    def forward(self, x_dict: dict[str, Tensor], edge_index_dict: dict[EdgeType, Any]) -> Any:
        """Returns the new features of each type of node that some edge type leads to."""
        # PyG gives the edge types each other's weights unless they come in the metadata's order.
        graphs = {key: edge_index_dict[key] for key in self.edge_types if key in edge_index_dict}
        if unknown := [kind for kind in edge_index_dict if kind not in graphs]:
            raise KeyError(f"HGTConv: its metadata lacks the edge types {unknown}")
        if not self._runs_fused(graphs):
            return super().forward(x_dict, {kind: edge_list(e) for kind, e in graphs.items()})

        # 1. A key, a query and a value for each node.
        heads, parts = self.heads, self.kqv_lin(x_dict).items()
        rows = {name: torch.unflatten(part, 1, (3, heads, -1)).unbind(1) for name, part in parts}
        sizes = {name: query.shape[0] for name, (_, query, _) in rows.items()}
        first_dst = dict(zip(sizes, accumulate(sizes.values(), initial=0), strict=False))

        # 2. One graph, in which each edge type has a copy of its sources with its own projection.
        keys, values, joined, relations, num_src = [], [], [], [], 0
        for kind, graph in graphs.items():
            (key, _, value), number = rows[kind[0]], self.edge_types_map[kind]
            own = slice(number, None, len(self.edge_types))  # its matrix for each head
            prior = self.p_rel["__".join(kind)].view(heads, 1, 1)  # a factor of the logits
            keys.append(_per_head(key, self.k_rel.weight[own] * prior))
            values.append(_per_head(value, self.v_rel.weight[own]))
            ends, counts = edge_list(graph), (sizes[kind[0]], sizes[kind[2]])
            name = f"HGTConv: edge_index_dict[{kind}]"
            src, dst = (
                ids_below(f"{name}[{i}]", ends[i], counts[i], "its number of nodes", may_wait=True)
                for i in (0, 1)
            )
            joined.append(torch.stack([src + num_src, dst + first_dst[kind[2]]]))
            relations.append((kind, ends, counts))
            num_src += counts[0]
        edges = layer_edges(self, torch.cat(joined, dim=1), (num_src, sum(sizes.values())), False)

        # 3. The attention, and a learned mix of its result with the input.
        tensors = {"key": keys, "query": [query for _, query, _ in rows.values()], "value": values}
        x = {name: torch.cat(parts).flatten(1) for name, parts in tensors.items()}
        call = self._call(edges._replace(relations=relations), x, num_heads=heads, norm_by_dim=True)
        sums = F.gelu(attention(call)[0]).split([*sizes.values()])
        heard = {name: s for name, s in zip(rows, sums, strict=True) if name in self.dst_node_types}
        out = self.out_lin(heard)
        for name, new in out.items():
            if new.shape[1] == x_dict[name].shape[1]:
                share = self.skip[name].sigmoid()
                out[name] = torch.addcmul(share * new, 1 - share, as_dense(x_dict[name]))
        return out

    def _why_not_fused(self) -> str | None:
        modules = self.k_rel, self.v_rel
        changed = any(type(m) is not pyg.HeteroLinear or may_not_run_as_written(m) for m in modules)
        return "its k_rel or v_rel has been changed, or has a hook" if changed else None


def _per_head(rows: Tensor, weights: Tensor) -> Tensor:
    """On a GPU, one product with a block-diagonal matrix is much faster than a product per head."""
    if rows.is_cpu:
        return torch.einsum("nhi,hio->nho", rows, weights)
    diagonal = torch.eye(len(weights), dtype=rows.dtype, device=rows.device)[:, None, :, None]
    return torch.einsum("nhi,higo->ngo", rows, weights[:, :, None] * diagonal)


class HANConv(_WithBackend, pyg.HANConv):
    """A heterogeneous attention layer (Wang et al., 2019): :func:`gatlab.mha_gat` per edge type.

    It takes the arguments of PyG's ``HANConv``, and ``backend`` and ``deterministic``.
    """

    # propagate_type: (x: PairTensor, alpha: PairTensor)
    _parent, _score = pyg.HANConv, GAT

    def forward(
        self,
        x_dict: dict[str, Tensor],
        edge_index_dict: dict[EdgeType, Any],
        return_semantic_attention_weights: bool = False,
    ) -> Any:
        """Returns each type's new features, or None; if asked, also its edge types' weights."""
        if not self._runs_fused(edge_index_dict):
            graphs = {kind: edge_list(graph) for kind, graph in edge_index_dict.items()}
            return super().forward(x_dict, graphs, return_semantic_attention_weights)
        rows = {name: self.proj[name](x) for name, x in x_dict.items()}
        heard: dict[str, list[Tensor]] = {name: [] for name in rows}
        for kind, graph in edge_index_dict.items():
            key, query, name = rows[kind[0]], rows[kind[2]], "__".join(kind)
            edges = layer_edges(self, graph, counts := (key.shape[0], query.shape[0]), loops=False)
            weights, _ = GAT.layer_weights([self.lin_src[name], self.lin_dst[name]], None)
            call = self._call(
                edges._replace(relations=[(kind, edges.given, counts)]),
                {"key": key, "query": query, "weights": weights},
                num_heads=self.heads, activation="leaky_relu", activation_alpha=self.negative_slope,
            )  # fmt: skip
            heard[kind[2]].append(attention(call)[0].relu())
        mixed = {name: group(parts, self.q, self.k_lin) for name, parts in heard.items()}
        both = tuple({name: pair[i] for name, pair in mixed.items()} for i in (0, 1))
        return both if return_semantic_attention_weights else both[0]


class AGNNConv(_WithBackend, pyg.AGNNConv):
    """A layer of cosine attention (Thekumparampil et al., 2018) on :func:`gatlab.mha_simple`.

    It takes the arguments of PyG's ``AGNNConv``, and ``backend`` and ``deterministic``.
    """

    # propagate_type: (x: Tensor, x_norm: Tensor)
    _parent, _score = pyg.AGNNConv, DOT_PRODUCT

    def forward(self, x: Tensor, edge_index: Any) -> Tensor:
        """Takes a matrix ``x``, and ``edge_index`` as :meth:`GATConv.forward` does."""
        if not self._runs_fused(edge_index):
            return self._by_messages(x, edge_index)
        count = split_features("AGNNConv", x, None)[2][0]
        edges = layer_edges(self, edge_index, (count, count), self.add_self_loops)
        unit = F.normalize(x)
        return attention(self._call(edges, {"key": unit, "query": self.beta * unit, "value": x}))[0]


class AttentionalAggregation(pyg.AttentionalAggregation):
    """PyG's attention pooling, on :func:`gatlab.edge_softmax`: a node has an edge to its graph."""

    def forward(
        self, x: Tensor, index: Any = None, ptr: Any = None, dim_size: Any = None, dim: int = -2
    ) -> Tensor:
        """Returns one row for each graph. ``index`` has the graph of each node."""
        if x.ndim != 2 or dim % 2 or torch.jit.is_tracing():
            return super().forward(x, index, ptr, dim_size, dim)
        index = ptr2index(ptr, x.shape[0]) if index is None else index
        logits = self.gate_nn(x) if self.gate_mlp is None else self.gate_mlp(x, index, dim_size)
        values = x if self.nn is None else self.nn(x)
        values = values if self.mlp is None else self.mlp(x, index, dim_size)
        ends = torch.stack([torch.arange(x.shape[0], device=x.device), index])
        graph = CscGraph.from_edge_index(ends, (x.shape[0], dim_size))
        by_head = torch.unflatten(values, 1, (logits.shape[1], -1))  # a gate per feature is a head
        return weighted_sum(graph, edge_softmax(graph, logits), by_head).flatten(1)
