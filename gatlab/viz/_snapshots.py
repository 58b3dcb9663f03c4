"""From the forms that attention comes in to checked layers at moments of training."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from gatlab.graph import CscGraph
from gatlab.nn import CapturedAttention
from gatlab.viz import _inputs

# Wide enough for weights that were rounded to bf16.
_TOLERANCE = 5e-3


class Layer(NamedTuple):
    name: str
    graph: CscGraph
    values: np.ndarray  # [heads, edges]: the logits if there are any, or else the weights
    has_logits: bool


def as_snapshots(
    caller: str, source: Any, attention: Any, logits: Any
) -> tuple[list[str], list[list[Layer]]]:
    """Returns a label for each moment, and the same layers at each."""
    if isinstance(source, CscGraph):
        if attention is None:
            raise TypeError(f"{caller}: a graph needs its attention as the second argument")
        return [""], [[_layer(caller, "", source, attention, logits)]]
    if attention is not None or logits is not None:
        _inputs.check_graph(caller, source)

    if isinstance(source, Mapping):
        labels = [f"epoch {key}" if isinstance(key, int) else str(key) for key in source]
        moments = list(source.values())
    else:
        nested = isinstance(source, list | tuple) and source and isinstance(source[0], Sequence)
        moments = list(source) if nested else [source]
        labels = [f"snapshot {i}" for i in range(len(moments))]
    snapshots = [_captured(caller, moment) for moment in moments or [[]]]
    for label, layers in zip(labels[1:], snapshots[1:], strict=True):
        if len(layers) != len(snapshots[0]) or not all(map(_same_shape, layers, snapshots[0])):
            raise ValueError(
                f"{caller}: {label} has other layers, heads or edges than {labels[0]}. Capture "
                "one call of the same model on the same graph each time."
            )
    return labels, snapshots


def same_graph(a: CscGraph, b: CscGraph) -> bool:
    return a is b or (
        (a.num_src_nodes, a.num_dst_nodes) == (b.num_src_nodes, b.num_dst_nodes)
        and torch.equal(a.to_edge_index().cpu(), b.to_edge_index().cpu())
    )


def _same_shape(a: Layer, b: Layer) -> bool:
    return a.name == b.name and a.values.shape == b.values.shape and same_graph(a.graph, b.graph)


def _captured(caller: str, moment: Any) -> list[Layer]:
    calls = moment if isinstance(moment, list | tuple) else [moment]
    if not calls:
        raise ValueError(
            f"{caller}: nothing was captured. Call the model while capture_attention is open."
        )
    for call in calls:
        if not isinstance(call, CapturedAttention):
            raise TypeError(
                f"{caller}: expected what gatlab.nn.capture_attention yields, a list or dict of "
                f"such lists, or a CscGraph and its attention; got {type(call).__name__}"
            )
    return [_layer(caller, c.name, c.graph, c.attention, c.logits) for c in calls]


def _layer(caller: str, name: str, graph: CscGraph, attention: Any, logits: Any) -> Layer:
    if not graph.num_dst_nodes:
        raise ValueError(f"{caller}: the graph has no destination, so there is nothing to show")
    weights = _inputs.as_heads(caller, graph, attention)
    if logits is None:
        return Layer(name, graph, weights, False)
    scores = np.atleast_2d(_inputs.as_array(caller, "logits", logits))
    if scores.shape != weights.shape or not (abs(scores) <= np.finfo(np.float32).max).all():
        raise ValueError(
            f"{caller}: logits must be finite and have the attention's shape, "
            f"{list(weights.shape)}; got {list(scores.shape)}"
        )
    _check_softmax(caller, graph, scores, weights)
    return Layer(name, graph, scores, True)


def _check_softmax(caller: str, graph: CscGraph, logits: np.ndarray, weights: np.ndarray) -> None:
    """The page works the softmax out from the logits alone, so it must arrive at these weights."""
    dst = graph.to_edge_index()[1].cpu().numpy()
    for head, (scores, given) in enumerate(zip(logits, weights, strict=True)):
        totals = np.full(graph.num_dst_nodes, -np.inf)
        np.logaddexp.at(totals, dst, scores)
        expected = np.exp(scores - totals[dst])
        for edge in np.flatnonzero(abs(expected - given) > _TOLERANCE)[:1]:
            raise ValueError(
                f"{caller}: the attention is not the softmax of the logits: head {head} gives edge "
                f"{edge} {given[edge]:.3g}, not {expected[edge]:.3g}. Pass the weights before "
                "dropout, or leave out logits=."
            )
