"""The attention explorer's data. ``assets/attention*.js`` show it."""

import base64
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from gatlab.graph import CscGraph
from gatlab.nn import CapturedAttention
from gatlab.viz import _inputs, _layout
from gatlab.viz._explorer import Explorer, make_explorer
from gatlab.viz._snapshots import as_snapshots, same_graph

_CALLER = "explore_attention"
_MOST_NODES, _MOST_IN_A_COLUMN, _MOST_EDGES = 100, 40, 1500
MOST_VALUES = 20_000_000  # about 107 MB of page
_PARTS = ("model", "graph", "matrix", "softmax", "controls")
_ASSETS = ["drawing.js", *(f"attention-{part}.js" for part in _PARTS), "attention.js"]

Snapshot: TypeAlias = CapturedAttention | Sequence[CapturedAttention]


def explore_attention(
    source: Snapshot | Sequence[Snapshot] | Mapping[Any, Snapshot] | CscGraph,
    attention: Tensor | ArrayLike | None = None,
    *,
    logits: Tensor | ArrayLike | None = None,
    names: Iterable[object] | None = None,
    destination_names: Iterable[object] | None = None,
    classes: Iterable[object] | None = None,
    node: int | str | None = None,
    title: str = "Attention",
) -> Explorer:
    """Returns an explorer that works out any node's softmax, linked to the graph and the matrix.

    Of a graph with more than 100 nodes (40 a side, if bipartite) or 1,500 edges it draws one
    neighbourhood at a time.

    Args:
        source: The list that :func:`~gatlab.nn.capture_attention` yields, or one of its entries.
            To scrub through training, a list of such lists, or a dict of them by epoch or by
            label. Or a graph, followed by its ``attention``.
        attention: With a graph: ``[num_heads, num_edges]`` or ``[num_edges]``, by edge id.
        logits: With a graph: what went into the softmax. Without them only weights are shown.
        names: A label for each node id. By default the ids.
        destination_names: For destinations that are other nodes than the sources of the same ids.
            The graph is then drawn as two columns, and ``names`` has one entry per source.
        classes: A class for each entry of ``names``, or None or -1 for a node without one. Up
            to 8 classes colour the nodes.
        node: The destination to start at, by id or by name. By default one with many edges.
        title: The heading.

    Example:
        >>> from gatlab import data, nn, viz
        >>> club, model = data.karate(), nn.GATModel(34, 2).eval()
        >>> with nn.capture_attention(model) as captured:
        ...     logits = model(club.features, club.graph)
        >>> viz.explore_attention(captured, names=club.names, classes=club.labels)
        Explorer('Attention')
    """
    steps, snapshots = as_snapshots(_CALLER, source, attention, logits)
    first = snapshots[0]
    if (size := len(steps) * sum(layer.values.size for layer in first)) > MOST_VALUES:
        raise ValueError(
            f"{_CALLER}: {size:,} weights are too many for one page (at most {MOST_VALUES:,}). "
            "Pass fewer snapshots or layers, or capture a batch from gatlab.data.NeighborSampler."
        )
    # Sampled blocks shrink from layer to layer, and number their nodes as the largest does.
    widest = max((layer.graph for layer in first), key=lambda g: (g.num_src_nodes, g.num_dst_nodes))
    sides = _inputs.as_sides(_CALLER, widest, names, destination_names)
    start = _inputs.as_start(_CALLER, node, first[0].graph, sides.destinations)

    graphs: list[CscGraph] = []
    layers, calls = [], Counter[str]()
    for depth, layer in enumerate(first):
        if not any(same_graph(layer.graph, graph) for graph in graphs):
            graphs.append(layer.graph)
        calls[name := layer.name or "layer"] += 1
        order = _inputs.edge_ids(layer.graph)
        layers.append(
            {
                "name": name if calls[name] == 1 else f"{name}, call {calls[name]}",
                "graph": [same_graph(layer.graph, graph) for graph in graphs].index(True),
                "heads": len(layer.values),
                "hasLogits": layer.has_logits,
                "values": [_pack(moment[depth].values[:, order], "<f4") for moment in snapshots],
            }
        )
    separate = destination_names is not None
    data = {
        "steps": steps,
        "layers": layers,
        "graphs": [_describe(graph, separate) for graph in graphs],
        "names": None if names is None else sides.sources,
        "destinationNames": sides.destinations if separate else None,
        "node": start,
        **_classes(classes, len(sides.sources)),
    }
    return make_explorer(str(title), data, *_ASSETS, "drawing.css", "attention.css")


def _describe(graph: CscGraph, separate: bool) -> dict[str, Any]:
    bipartite = separate or graph.num_src_nodes != graph.num_dst_nodes
    count = max(graph.num_src_nodes, graph.num_dst_nodes)
    whole = count <= (_MOST_IN_A_COLUMN if bipartite else _MOST_NODES)
    whole &= graph.num_edges <= _MOST_EDGES
    points = None
    if whole and not bipartite:
        spots = _layout.spring(count, *graph.to_edge_index().cpu().numpy())
        spots[:, 1] /= max(abs(spots[:, 1]).max(), 0.65)  # the panel is square
        points = spots.round(3).tolist()
    return {
        "numSources": graph.num_src_nodes,
        "numDestinations": graph.num_dst_nodes,
        "offsets": _pack(graph.offsets.cpu().numpy(), "<i4"),
        "indices": _pack(graph.indices.cpu().numpy(), "<i4"),
        "edgeIds": _pack(_inputs.edge_ids(graph), "<i4"),
        "bipartite": bipartite,
        "whole": whole,
        "points": points,
    }


def _classes(classes: Iterable[object] | None, count: int) -> dict[str, Any]:
    if classes is None:
        return {"classNames": [], "classes": None}
    given = _inputs.as_list(_CALLER, "classes", classes, count, "node")
    labels = [_class_name(each) for each in given]
    found = sorted({label for label in labels if label is not None})
    ids: dict[str | None, int] = {label: i for i, label in enumerate(found)}
    return {"classNames": found, "classes": [ids.get(label, -1) for label in labels]}


def _class_name(value: object) -> str | None:
    if isinstance(value, int) and not isinstance(value, bool):
        return None if value == -1 else f"class {value}"  # as in a Dataset's labels
    return None if value is None else str(value)


def _pack(array: np.ndarray, dtype: str) -> str:
    return base64.b64encode(array.astype(dtype).tobytes()).decode("ascii")
