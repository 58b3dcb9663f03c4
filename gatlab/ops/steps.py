"""Attention in three steps, with room for any PyTorch code between them."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from gatlab.backends.interface import Factors, StepCall, choose
from gatlab.graph.csc import CscGraph, topology_of
from gatlab.ops._contraction import Step, needs_reference, run_step
from gatlab.ops.checks import BY_HEAD, Checker

# Each is told the graph, the logits and the weights of every `edge_softmax`.
SOFTMAX_LISTENERS: list[Callable[[CscGraph, Tensor, Tensor], None]] = []
_PER_EDGE = {2: ", heads", 1: ""}


def edge_dot(
    graph: CscGraph,
    key: Tensor,
    query: Tensor,
    gate: Tensor | None = None,
    *,
    backend: str = "auto",
) -> Tensor:
    """For each edge and head, the dot product of the source's key and the destination's query.

    The field calls this SDDMM. It does not divide by the square root of the width.

    Args:
        graph: The edges.
        key: ``[num_src_nodes, heads, width]``, or ``[num_src_nodes, width]`` for a single head.
        query: The same, with a row for each destination.
        gate: The same, with a row for each edge. It is a third factor in each term of the sum.
        backend: ``"auto"``, ``"triton"``, ``"cpu"`` or ``"reference"``.

    Returns:
        ``[num_edges, heads]``, or ``[num_edges]`` for a key without heads, in the order of your
        ``edge_index``. It is fp32, also for 16-bit inputs; fp64 for fp64.

    Example:
        >>> graph = gatlab.CscGraph.from_edge_index([[1, 0, 2], [0, 1, 0]])  # 1>0, 0>1, 2>0
        >>> x = torch.tensor([[1.0, 0.0], [2.0, 5.0], [3.0, 1.0]])
        >>> gatlab.edge_dot(graph, x, x)
        tensor([2., 2., 3.])
    """
    call = check_edge_dot(graph, key, query, gate, backend)
    step = Step(call.topology, choose("edge_dot", backend, call).name, "weight")
    (logits,) = run_step(step, call.inputs)
    return logits if key.ndim == 3 else logits.squeeze(1)


def edge_softmax(graph: CscGraph, logits: Tensor, *, backend: str = "auto") -> Tensor:
    """For each head, a softmax over the edges into each destination.

    A logit of ``-inf`` masks its edge. If all of a node's edges are masked, all get the weight 0.
    :func:`gatlab.nn.capture_attention` records the result.

    Args:
        graph: The edges.
        logits: ``[num_edges, heads]`` or ``[num_edges]``, in the order of your ``edge_index``.
        backend: ``"auto"``, ``"triton"``, ``"cpu"`` or ``"reference"``.

    Returns:
        The attention weights, in the shape of the logits. They are fp32; fp64 for fp64.

    Example:
        >>> graph = gatlab.CscGraph.from_edge_index([[1, 0, 2], [0, 1, 0]])  # 1>0, 0>1, 2>0
        >>> gatlab.edge_softmax(graph, torch.tensor([2.0, 2.0, 3.0]))
        tensor([0.2689, 1.0000, 0.7311])
    """
    call = check_edge_softmax(graph, logits, backend)
    step = Step(call.topology, choose("edge_softmax", backend, call).name, "weight", softmax=True)
    (weights,) = run_step(step, call.inputs)
    if not torch.compiler.is_compiling():
        for listener in SOFTMAX_LISTENERS:
            listener(graph, call.inputs.any(), weights)
    return weights if logits.ndim == 2 else weights.squeeze(1)


def weighted_sum(
    graph: CscGraph, weights: Tensor, values: Tensor, *, backend: str = "auto"
) -> Tensor:
    """For each destination and head, the sum of its sources' values times the edges' weights.

    The field calls this SpMM. The weights may be any numbers. A node without edges gets zeros.

    Args:
        graph: The edges.
        weights: ``[num_edges, heads]``, in the order of your ``edge_index``. With ``[num_edges]``
            or ``[num_edges, 1]``, all heads get the same weights.
        values: ``[num_src_nodes, heads, width]``, or ``[num_src_nodes, width]`` for a single head.
        backend: ``"auto"``, ``"triton"``, ``"cpu"`` or ``"reference"``.

    Returns:
        A tensor like ``values``, with a row for each destination. It is summed in at least fp32.

    Example:
        >>> graph = gatlab.CscGraph.from_edge_index([[1, 0, 2], [0, 1, 0]])  # 1>0, 0>1, 2>0
        >>> values = torch.tensor([[5.0], [10.0], [20.0]])
        >>> gatlab.weighted_sum(graph, torch.tensor([0.25, 1.0, 0.75]), values).T
        tensor([[17.5000,  5.0000,  0.0000]])
    """
    call = check_weighted_sum(graph, weights, values, backend)
    step = Step(call.topology, choose("weighted_sum", backend, call).name, "query")
    (out,) = run_step(step, call.inputs)
    shape = out.shape[0], *values.shape[1:]
    return out if out.shape == shape else out.view(shape)


def check_edge_dot(graph: CscGraph, key: Any, query: Any, gate: Any, backend: str) -> StepCall:
    check = Checker("edge_dot", topology := topology_of(graph, "edge_dot"))
    rows = {
        "key": check.features("key", key, topology.num_src, "source node", BY_HEAD),
        "query": check.features("query", query, topology.num_dst, "destination node", BY_HEAD),
    }
    if gate is not None:
        rows["gate"] = check.features("gate", gate, topology.num_edges, "edge", BY_HEAD)
    for name, part in rows.items():
        if part.shape[1:] != key.shape[1:]:
            raise ValueError(
                f"edge_dot: {name} must have the heads and the width of key, so the shape "
                f"{[part.shape[0], *key.shape[1:]]}, got {list(part.shape)}"
            )
    x = Factors(None, *(part if part.ndim == 3 else part.unsqueeze(1) for part in rows.values()))
    return StepCall(topology, x, check.watched and needs_reference(x))


def check_edge_softmax(graph: CscGraph, logits: Any, backend: str) -> StepCall:
    check = Checker("edge_softmax", topology_of(graph, "edge_softmax"))
    logits = check.features("logits", logits, check.topology.num_edges, "edge", _PER_EDGE)
    x = Factors(_by_head(logits, logits.dtype))
    return StepCall(check.topology, x, check.watched and needs_reference(x))


def check_weighted_sum(graph: CscGraph, weights: Any, values: Any, backend: str) -> StepCall:
    check = Checker("weighted_sum", topology := topology_of(graph, "weighted_sum"))
    weights = check.features("weights", weights, topology.num_edges, "edge", _PER_EDGE)
    values = check.features("values", values, topology.num_src, "source node", BY_HEAD)
    weights = _by_head(weights, values.dtype)
    if values.ndim == 2 or values.shape[1] != weights.shape[1]:
        if weights.shape[1] != 1:
            raise ValueError(
                f"weighted_sum: weights has {weights.shape[1]} heads, so values must have shape "
                f"[{topology.num_src}, {weights.shape[1]}, width], got {list(values.shape)}"
            )
        values = values.flatten(1).unsqueeze(1)  # heads with the same weights are one wide head
    x = Factors(weights, key=values)
    return StepCall(topology, x, check.watched and needs_reference(x))


def _by_head(numbers: Tensor, dtype: torch.dtype) -> Tensor:
    """``[edges, heads]`` in fp32, or in fp64 if ``dtype`` is that."""
    wide = numbers.double() if dtype == torch.float64 else numbers.float()
    return wide if wide.ndim == 2 else wide.unsqueeze(1)
