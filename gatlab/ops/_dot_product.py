"""The Transformer's attention, along a graph's edges."""

from typing import Any

from torch import Tensor

from gatlab.graph.csc import CscGraph, topology_of
from gatlab.ops.attention import attention
from gatlab.ops.checks import check_switches, checked_attention, is_in_csc_order
from gatlab.scores import DOT_PRODUCT
from gatlab.scores.score import AttentionCall

_NAMES = {"key": "key_features", "query": "query_features", "value": "value_features"}


def mha_simple(
    graph: CscGraph,
    key_features: Tensor,
    query_features: Tensor,
    value_features: Tensor,
    *,
    edge_features: Tensor | None = None,
    score_bias: Tensor | None = None,
    score_weight: Tensor | None = None,
    dropout: float = 0.0,
    dropout_mask: Tensor | None = None,
    num_heads: int = 1,
    concat_heads: bool = True,
    norm_by_dim: bool = True,
    return_attention_weights: bool = False,
    deterministic: bool = False,
    high_precision_dgrad: bool = False,
    score_order: str | None = None,
    backend: str = "auto",
) -> Tensor | tuple[Tensor, Tensor]:
    """Multi-head dot-product attention, as in the Transformer, with the graph as its mask.

    Each head of width ``F`` gives an edge from ``j`` to ``i`` the logit
    ``weight * q_i . (k_j + e) / sqrt(F) + bias``, takes a softmax over the edges into ``i``, and
    sums the ``v_j + e`` with those weights. On a complete graph that is PyTorch's
    ``scaled_dot_product_attention``, but **here the keys come first**, as in ``cudnn.gnn``.

    Args:
        graph: The edges.
        key_features: ``[num_src_nodes, D]``: the ``k_j``. ``D`` is ``num_heads`` heads side by
            side. fp32, fp16 or bf16; fp64 on ``reference``.
        query_features: ``[num_dst_nodes, D]``: the ``q_i``, in the keys' dtype.
        value_features: ``[num_src_nodes, D]``: the ``v_j``, in the keys' dtype.
        edge_features: ``[num_edges, D]``, by edge id. They are added to both key and value.
        score_bias: fp32 ``[num_heads, num_edges]``, added to the logits; see ``score_order``.
            ``-inf`` masks an edge, and a node whose edges are all masked gets zeros.
        score_weight: fp32 ``[num_heads, num_edges]`` factors for the dot products; see
            ``score_order``.
        dropout: The probability of dropping an edge's attention, per head. Pass 0 when you are not
            training. It follows ``torch.manual_seed``, but backends may drop other edges.
        dropout_mask: fp32 ``[num_heads, num_edges]`` factors for the attention, by edge id whatever
            ``score_order`` is. It gets no gradient.
        num_heads: The number of heads.
        concat_heads: Whether to return the heads side by side, or their mean.
        norm_by_dim: Whether to divide by ``sqrt(F)``.
        return_attention_weights: Whether to return the attention too.
        deterministic: Whether gradients must be bitwise repeatable.
            ``torch.use_deterministic_algorithms(True)`` implies it.
        high_precision_dgrad: fp32 gradients for 16-bit keys, queries, values and edge features.
            Only a leaf with ``grad_dtype = torch.float32`` keeps them; any other tensor gets them
            with one final rounding. Autocast turns it on.
        score_order: What the columns of ``score_bias`` and ``score_weight`` are. ``"edges"``:
            the edge ids, like everything else. ``"csc"``: the CSC positions, as in cuDNN. You may
            leave it out only if the two agree, because your edges were sorted by destination.
        backend: ``"auto"``, or the name of a backend, which then runs or raises.

    Returns:
        The output, ``[num_dst_nodes, D]``, or ``D / num_heads`` wide for the mean of the heads.
        With ``return_attention_weights``, a pair of that and the differentiable attention
        **before** dropout: ``[num_heads, num_edges]`` by edge id, fp32 (fp64 for fp64 features).

    Raises:
        BackendError: If the named backend cannot run this call.

    Example:
        >>> graph = gatlab.CscGraph.from_edge_index([[1, 0, 2], [0, 1, 0]])  # 1>0, 0>1, 2>0
        >>> keys, queries = torch.tensor([[0.0], [1.0], [3.0]]), torch.ones(3, 1)
        >>> values = torch.tensor([[5.0], [10.0], [20.0]])
        >>> gatlab.mha_simple(graph, keys, queries, values).T  # node 0: softmax([1, 3])
        tensor([[18.8080,  5.0000,  0.0000]])
        >>> bias = torch.tensor([[0.0, 0.0, -torch.inf]])  # masks 2>0
        >>> gatlab.mha_simple(graph, keys, queries, values, score_bias=bias, score_order="edges").T
        tensor([[10.,  5.,  0.]])
    """
    call = check_dot_product(
        graph=graph,
        key_features=key_features,
        query_features=query_features,
        value_features=value_features,
        edge_features=edge_features,
        score_bias=score_bias,
        score_weight=score_weight,
        dropout=dropout,
        dropout_mask=dropout_mask,
        num_heads=num_heads,
        concat_heads=concat_heads,
        norm_by_dim=norm_by_dim,
        return_attention_weights=return_attention_weights,
        deterministic=deterministic,
        high_precision_dgrad=high_precision_dgrad,
        score_order=score_order,
        backend=backend,
    )
    output, weights = attention(call)
    return output if weights is None else (output, weights)


def check_dot_product(
    *,
    graph: CscGraph,
    key_features: Any,
    query_features: Any,
    value_features: Any,
    edge_features: Any,
    score_bias: Any,
    score_weight: Any,
    dropout: Any,
    dropout_mask: Any,
    num_heads: int,
    score_order: str | None,
    backend: str,
    **switches: bool,
) -> AttentionCall:
    """Takes all arguments of ``mha_simple``."""
    topology = topology_of(graph, "mha_simple")
    check_switches("mha_simple", switches)
    x = {
        "key": key_features, "query": query_features, "value": value_features,
        "edge": edge_features, "score_bias": score_bias, "score_weight": score_weight,
        "dropout_mask": dropout_mask,
    }  # fmt: skip
    settings = {
        "num_heads": num_heads, "dropout": dropout, "backend": backend, **switches,
        "return_attention": switches["return_attention_weights"],
        "fp32_feature_grads": switches["high_precision_dgrad"],
    }  # fmt: skip
    call = checked_attention(DOT_PRODUCT, topology, x, settings, _NAMES)
    what = "" if score_bias is None and score_weight is None else "score_bias and score_weight"
    if not what and score_order is None:
        return call
    if is_in_csc_order("mha_simple", topology, what, "score_order", score_order) or not what:
        return call
    given = {name: getattr(call.inputs, name) for name in ("score_bias", "score_weight")}
    reordered = {name: topology.to_csc_order(t) for name, t in given.items() if t is not None}
    return call._replace(inputs=call.inputs._replace(**reordered))
