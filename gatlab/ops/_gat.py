"""GAT and GATv2: one set of features, and a learned vector that scores them."""

from typing import Any

from torch import Tensor

from gatlab.graph.csc import CscGraph, topology_of
from gatlab.ops.attention import attention
from gatlab.ops.checks import check_switches, checked_attention
from gatlab.scores import GAT, GAT_V2
from gatlab.scores.score import AttentionCall, Score

_ONE_TENSOR = {"key": "features", "weights": "attn_weights"}
_A_PAIR = {"key": "features[0]", "query": "features[1]", "weights": "attn_weights"}


def mha_gat(
    graph: CscGraph,
    features: Tensor | tuple[Tensor, Tensor],
    attn_weights: Tensor,
    *,
    edge_features: Tensor | None = None,
    dropout: float = 0.0,
    dropout_mask: Tensor | None = None,
    num_heads: int = 1,
    concat_heads: bool = True,
    activation: str = "leaky_relu",
    activation_alpha: float = 0.2,
    return_attention_weights: bool = False,
    deterministic: bool = False,
    high_precision_dgrad: bool = False,
    high_precision_wgrad: bool = False,
    backend: str = "auto",
) -> Tensor | tuple[Tensor, Tensor]:
    """Multi-head graph attention as in GAT (Veličković et al., 2018).

    Each head gives an edge from ``j`` to ``i`` the logit
    ``act(w_src . x_j + w_dst . x_i + w_edge . e)``, takes a softmax over the edges into ``i``, and
    sums the ``x_j`` with those weights. A node without incoming edges gets zeros, duplicate edges
    each count, and no self-loops are added. A logit of ``-inf`` masks its edge.

    Args:
        graph: The edges.
        features: ``[num_src_nodes, D]``, whose first ``num_dst_nodes`` rows are also the
            destinations; or a pair of that and ``[num_dst_nodes, D]``. ``D`` is ``num_heads``
            heads side by side. fp32, fp16 or bf16; fp64 on ``reference``.
        attn_weights: ``[2 * D + De]``: ``w_src``, ``w_dst`` and ``w_edge`` in a row. It may be fp32
            beside 16-bit features: it is then rounded to their dtype, and its gradient is fp32.
        edge_features: ``[num_edges, De]``, by edge id. ``num_heads`` must divide ``De``.
        dropout: The probability of dropping an edge's attention, per head. Pass 0 when you are not
            training. It follows ``torch.manual_seed``, but backends may drop other edges.
        dropout_mask: fp32 ``[num_heads, num_edges]`` factors of your own for the attention, by
            edge id, as from ``F.dropout(torch.ones(num_heads, num_edges), p)``. No gradient.
        num_heads: The number of heads.
        concat_heads: Whether to return the heads side by side, or their mean.
        activation: ``"linear"``, ``"relu"``, ``"sigmoid"``, ``"tanh"``, ``"elu"``, ``"scalar"``
            (``alpha * z``) or ``"leaky_relu"``.
        activation_alpha: The factor of ``"scalar"``, or the slope of ``"leaky_relu"`` below 0.
        return_attention_weights: Whether to return the attention too.
        deterministic: Whether gradients must be bitwise repeatable.
            ``torch.use_deterministic_algorithms(True)`` implies it.
        high_precision_dgrad: fp32 gradients for 16-bit node and edge features. It needs
            ``high_precision_wgrad``. Only a leaf with ``grad_dtype = torch.float32`` keeps them;
            any other tensor gets them with one final rounding. Autocast turns it on.
        high_precision_wgrad: An fp32 gradient for 16-bit ``attn_weights``, whose sum has a term
            from every destination. It too is kept only by a leaf with that ``grad_dtype``.
        backend: ``"auto"``, or the name of a backend, which then runs or raises.

    Returns:
        The output, ``[num_dst_nodes, D]``, or ``D / num_heads`` wide for the mean of the heads.
        With ``return_attention_weights``, a pair of that and the differentiable attention after
        dropout: ``[num_heads, num_edges]`` by edge id, fp32 (fp64 for fp64 features).

    Raises:
        BackendError: If the named backend cannot run this call.

    Example:
        >>> graph = gatlab.CscGraph.from_edge_index([[1, 2], [0, 0]])  # 1>0, 2>0
        >>> x = torch.tensor([[0.0], [1.0], [3.0]])
        >>> out, attention = gatlab.mha_gat(
        ...     graph, x, torch.tensor([1.0, 0.0]), return_attention_weights=True
        ... )
        >>> attention  # softmax([1, 3])
        tensor([[0.1192, 0.8808]])
        >>> out.T
        tensor([[2.7616, 0.0000, 0.0000]])
    """
    call = check_gat(
        GAT, graph, features, attn_weights, edge_features, dropout_mask, num_heads, activation,
        activation_alpha, backend, dropout, concat_heads=concat_heads, deterministic=deterministic,
        return_attention_weights=return_attention_weights,
        high_precision_dgrad=high_precision_dgrad, high_precision_wgrad=high_precision_wgrad,
    )  # fmt: skip
    output, weights = attention(call)
    return output if weights is None else (output, weights)


def mha_gat_v2(
    graph: CscGraph,
    features: Tensor | tuple[Tensor, Tensor],
    attn_weights: Tensor,
    *,
    edge_features: Tensor | None = None,
    dropout: float = 0.0,
    dropout_mask: Tensor | None = None,
    num_heads: int = 1,
    concat_heads: bool = True,
    activation: str = "leaky_relu",
    activation_alpha: float = 0.2,
    return_attention_weights: bool = False,
    deterministic: bool = False,
    high_precision_grad: bool = False,
    backend: str = "auto",
) -> Tensor | tuple[Tensor, Tensor]:
    """Multi-head graph attention as in GATv2 (Brody et al., 2022).

    Each head gives an edge from ``j`` to ``i`` the logit ``w . act(x_j + x_i + e)``, takes a
    softmax over the edges into ``i``, and sums the ``x_j`` with those weights. The activation comes
    before the dot product, so each destination can rank the sources in its own way. A node without
    incoming edges gets zeros, duplicate edges each count, and no self-loops are added.

    Args:
        graph: The edges.
        features: ``[num_src_nodes, D]``, whose first ``num_dst_nodes`` rows are also the
            destinations; or a pair of that and ``[num_dst_nodes, D]``. ``D`` is ``num_heads``
            heads side by side. fp32, fp16 or bf16; fp64 on ``reference``.
        attn_weights: ``[D]``: each head's ``w``, side by side. It may be fp32 beside 16-bit
            features: it is then rounded to their dtype, and its gradient is fp32.
        edge_features: ``[num_edges, D]``, by edge id. They enter the logit, and not the sum.
        dropout: The probability of dropping an edge's attention, per head. Pass 0 when you are not
            training. It follows ``torch.manual_seed``, but backends may drop other edges.
        dropout_mask: fp32 ``[num_heads, num_edges]`` factors of your own for the attention, by
            edge id, as from ``F.dropout(torch.ones(num_heads, num_edges), p)``. No gradient.
        num_heads: The number of heads.
        concat_heads: Whether to return the heads side by side, or their mean.
        activation: ``"linear"``, ``"relu"``, ``"sigmoid"``, ``"tanh"``, ``"elu"``, ``"scalar"``
            (``alpha * z``) or ``"leaky_relu"``. It is applied to each feature of the sum.
        activation_alpha: The factor of ``"scalar"``, or the slope of ``"leaky_relu"`` below 0.
        return_attention_weights: Whether to return the attention too.
        deterministic: Whether gradients must be bitwise repeatable.
            ``torch.use_deterministic_algorithms(True)`` implies it.
        high_precision_grad: fp32 gradients for all 16-bit inputs: the node features, the edge
            features and ``attn_weights``. Only a leaf with ``grad_dtype = torch.float32`` keeps
            them; any other tensor gets them with one final rounding. Autocast turns it on.
        backend: ``"auto"``, or the name of a backend, which then runs or raises.

    Returns:
        The output, ``[num_dst_nodes, D]``, or ``D / num_heads`` wide for the mean of the heads.
        With ``return_attention_weights``, a pair of that and the differentiable attention after
        dropout: ``[num_heads, num_edges]`` by edge id, fp32 (fp64 for fp64 features).

    Raises:
        BackendError: If the named backend cannot run this call.

    Example:
        >>> graph = gatlab.CscGraph.from_edge_index([[0, 1, 2], [1, 2, 0]])
        >>> gatlab.mha_gat_v2(graph, torch.randn(3, 8), torch.randn(8), num_heads=2).shape
        torch.Size([3, 8])
    """
    call = check_gat(
        GAT_V2, graph, features, attn_weights, edge_features, dropout_mask, num_heads, activation,
        activation_alpha, backend, dropout, concat_heads=concat_heads, deterministic=deterministic,
        return_attention_weights=return_attention_weights, high_precision_grad=high_precision_grad,
    )  # fmt: skip
    output, weights = attention(call)
    return output if weights is None else (output, weights)


def check_gat(
    score: Score,
    graph: CscGraph,
    features: Any,
    attn_weights: Any,
    edge_features: Any,
    dropout_mask: Any,
    num_heads: int,
    activation: str,
    activation_alpha: float,
    backend: str,
    dropout: Any,
    **switches: bool,
) -> AttentionCall:
    """Takes all arguments of either function. They differ in their precision flags."""
    operation, topology = score.operation, topology_of(graph, score.operation)
    check_switches(operation, switches)
    both = switches.get("high_precision_grad", False)
    dgrad = switches.get("high_precision_dgrad", both)
    wgrad = switches.get("high_precision_wgrad", both)
    if dgrad and not wgrad:
        raise ValueError(
            f"{operation}: high_precision_dgrad=True needs high_precision_wgrad=True as well"
        )
    is_pair = isinstance(features, (tuple, list))
    if is_pair and len(features) != 2:
        raise ValueError(
            f"{operation}: features must be a tensor or a pair (src, dst), "
            f"got {len(features)} items"
        )
    if not is_pair and topology.num_dst > topology.num_src:
        raise ValueError(
            f"{operation}: the graph has more destinations ({topology.num_dst}) than "
            f"sources ({topology.num_src}), so features must be a pair (src, dst)"
        )
    key, query = features if is_pair else (features, None)
    # The same tensor twice is a single tensor: its two gradients are added before any rounding.
    is_pair = is_pair and (key is not query or topology.num_src != topology.num_dst)
    x = {
        "key": key, "query": query if is_pair else None, "edge": edge_features,
        "weights": attn_weights, "dropout_mask": dropout_mask,
    }  # fmt: skip
    settings = {
        "num_heads": num_heads, "concat_heads": switches["concat_heads"], "dropout": dropout,
        "activation": activation, "activation_alpha": activation_alpha, "backend": backend,
        "return_attention": switches["return_attention_weights"], "fp32_feature_grads": dgrad,
        "deterministic": switches["deterministic"], "fp32_weight_grads": wgrad,
    }  # fmt: skip
    return checked_attention(score, topology, x, settings, _A_PAIR if is_pair else _ONE_TENSOR)
