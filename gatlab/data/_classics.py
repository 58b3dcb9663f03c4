"""Small real graphs that ship with NetworkX."""

from typing import Any

import torch

from gatlab.data._dataset import Dataset
from gatlab.graph import CscGraph


def karate() -> Dataset:
    """Zachary's karate club: 34 members, labelled by the club they joined after it split.

    Each of the 78 ties is two edges. The features are one-hot node ids, and the edge feature is
    the number of settings in which the two members met. For masks, call :meth:`Dataset.split`.

    From W. W. Zachary, "An Information Flow Model for Conflict and Fission in Small Groups",
    *Journal of Anthropological Research* 33 (1977), as shipped with NetworkX.

    Example:
        >>> from gatlab import data
        >>> club = data.karate()
        >>> club
        Dataset('karate': 34 nodes, 156 edges, 34 features, 1 edge feature, 2 classes)
        >>> club.class_names[club.labels[33]]
        'Officer'
    """
    import networkx

    club = networkx.karate_club_graph()
    sides = ["Mr. Hi", "Officer"]
    labels = torch.tensor([sides.index(side) for _, side in club.nodes(data="club")])
    return _weighted("karate", club, labels=labels, class_names=sides)


def les_miserables() -> Dataset:
    """The 77 characters of *Les Misérables*, linked where they appear together. It has no labels.

    Each of the 254 links is two edges. The features are one-hot node ids, and the edge feature
    counts the joint appearances.

    From D. E. Knuth, *The Stanford GraphBase* (1993), as shipped with NetworkX.

    Example:
        >>> from gatlab import data
        >>> novel = data.les_miserables()
        >>> novel.names[novel.graph.offsets.diff().argmax()]
        'Valjean'
    """
    import networkx

    return _weighted("les_miserables", networkx.les_miserables_graph())


def davis(*, undirected: bool = False) -> Dataset:
    """The Davis "Southern Women" graph: which of 18 women attended which of 14 events.

    It is bipartite, with an edge from each woman to each of her events. Nodes 0 to 13 are the
    events and the only destinations; nodes 14 to 31 are the women. So one list of names and one
    feature tensor (one-hot node ids) serve both sides. A node's label is its side.

    From A. Davis, B. B. Gardner and M. R. Gardner, *Deep South* (1941), as shipped with NetworkX.

    Args:
        undirected: Also add the edges from events to women, which makes every node a destination.

    Example:
        >>> from gatlab import data
        >>> south = data.davis()
        >>> south.graph
        CscGraph(num_src_nodes=32, num_dst_nodes=14, num_edges=89, device='cpu')
        >>> [south.names[node] for node in south.graph.to_edge_index()[:, 0]]
        ['Evelyn Jefferson', 'E1']
    """
    import networkx

    south = networkx.davis_southern_women_graph()
    women, events = south.graph["top"], south.graph["bottom"]
    names = [*events, *women]
    pairs = [(names.index(woman), names.index(event)) for woman in women for event in south[woman]]
    edges = torch.tensor(pairs).T
    if undirected:
        graph = CscGraph.from_edge_index(torch.cat([edges, edges.flip(0)], 1), len(names))
    else:
        graph = CscGraph.from_edge_index(edges, (len(names), len(events)))
    return Dataset(
        "davis",
        graph,
        names,
        torch.eye(len(names), dtype=torch.float32),
        torch.tensor([0] * len(events) + [1] * len(women)),
        ["event", "woman"],
    )


def _weighted(name: str, source: Any, **more: Any) -> Dataset:
    graph = CscGraph.from_networkx(source)
    nodes = list(source.nodes)
    weights = [[source[nodes[u]][nodes[v]]["weight"]] for u, v in graph.to_edge_index().T.tolist()]
    return Dataset(
        name,
        graph,
        [str(node) for node in nodes],
        torch.eye(len(nodes), dtype=torch.float32),
        edge_features=torch.tensor(weights, dtype=torch.float32),
        edge_feature_names=["weight"],
        **more,
    )
