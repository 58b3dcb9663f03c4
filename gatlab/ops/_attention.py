"""GAT and GATv2: two signatures for one path."""

from torch import Tensor

from gatlab.backends._choice import BACKENDS, choose
from gatlab.backends._interface import NativeBackend
from gatlab.backends.reference import _backend as reference
from gatlab.graph import CscGraph
from gatlab.ops._attention_checks import AttentionRequest, check_attention
from gatlab.ops._attention_op import native_attention


def mha_gat(
    graph: CscGraph,
    features: Tensor | tuple[Tensor, Tensor],
    attn_weights: Tensor,
    *,
    edge_features: Tensor | None = None,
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
    each count, and no self-loops are added.

    Args:
        graph: The edges.
        features: ``[num_src_nodes, D]``, whose first ``num_dst_nodes`` rows are also the
            destinations; or a pair of that and ``[num_dst_nodes, D]``. ``D`` is ``num_heads``
            heads side by side. fp32, fp16 or bf16; fp64 on ``reference``.
        attn_weights: ``[2 * D + De]``: ``w_src``, ``w_dst`` and ``w_edge`` in a row. It may be fp32
            beside 16-bit features: it is then rounded to their dtype, and its gradient is fp32.
        edge_features: ``[num_edges, De]``, by edge id. ``num_heads`` must divide ``De``.
        dropout_mask: fp32 ``[num_heads, num_edges]`` factors for the attention, by edge id; for
            instance ``F.dropout(torch.ones(num_heads, num_edges), p)``. It gets no gradient.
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
        high_precision_wgrad: The same for ``attn_weights``.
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
    request = check_attention(
        "mha_gat", graph, features, attn_weights, edge_features, dropout_mask, num_heads,
        concat_heads, activation, activation_alpha, return_attention_weights, deterministic,
        high_precision_dgrad, high_precision_wgrad,
    )  # fmt: skip
    return _run(request, backend)


def mha_gat_v2(
    graph: CscGraph,
    features: Tensor | tuple[Tensor, Tensor],
    attn_weights: Tensor,
    *,
    edge_features: Tensor | None = None,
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

    An edge's logit is ``w . act(x_j + x_i + e)``. The result, and every argument that is not listed
    here, are as for :func:`mha_gat`.

    Args:
        attn_weights: ``[D]``: each head's ``w``, side by side.
        edge_features: ``[num_edges, D]``, by edge id.
        high_precision_grad: fp32 gradients for all 16-bit inputs: both flags of :func:`mha_gat`.

    Example:
        >>> graph = gatlab.CscGraph.from_edge_index([[0, 1, 2], [1, 2, 0]])
        >>> gatlab.mha_gat_v2(graph, torch.randn(3, 8), torch.randn(8), num_heads=2).shape
        torch.Size([3, 8])
    """
    request = check_attention(
        "mha_gat_v2", graph, features, attn_weights, edge_features, dropout_mask, num_heads,
        concat_heads, activation, activation_alpha, return_attention_weights, deterministic,
        high_precision_grad, high_precision_grad,
    )  # fmt: skip
    return _run(request, backend)


def _run(request: AttentionRequest, backend: str) -> Tensor | tuple[Tensor, Tensor]:
    operation, topology, inputs, options, call = request
    name, _ = choose(operation, backend, call)
    if isinstance(BACKENDS[name], NativeBackend):
        output, attention = native_attention(name, topology, inputs, options)
    else:
        output, attention = reference.attention(topology, inputs, options)
    return (output, attention) if options.return_attention else output
