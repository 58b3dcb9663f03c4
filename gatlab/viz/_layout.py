"""Where nodes go. Every layout fits the square from -1 to 1 and is repeatable."""

import networkx as nx
import numpy as np

# Beyond this a node-link view is a hairball (and from 500 on NetworkX would need SciPy).
MOST_NODES = 400


def spring(count: int, src: np.ndarray, dst: np.ndarray) -> np.ndarray:
    if count < 3:
        return fit(np.column_stack([np.arange(count), np.zeros(count)]))
    graph = nx.empty_graph(count)
    graph.add_edges_from((u, v) for u, v in np.column_stack([src, dst]).tolist() if u != v)
    points = fit(np.array(list(nx.spring_layout(graph, seed=0, iterations=100).values())))
    # Slides and screens are wide, so the longest extent goes across.
    xx, xy, _, yy = np.cov(points.T).flat
    angle = np.arctan2(2 * xy, xx - yy) / 2
    cos, sin = np.cos(angle), np.sin(angle)
    points = fit(points @ np.array([[cos, -sin], [sin, cos]]))
    # Springs crush cliques into dots. Push apart what is too close for an arrow to show.
    gap = 1.7 / np.sqrt(count)
    for _ in range(60):
        between = points[:, None] - points
        distance = np.linalg.norm(between, axis=-1, keepdims=True).clip(min=1e-9)
        points += 0.3 * (between / distance * (gap - distance).clip(min=0)).sum(1)
    return fit(points)


def ring(count: int, start: float = 0) -> np.ndarray:
    angle = 2 * np.pi * (start + np.arange(count)) / max(count, 1)
    return np.column_stack([np.sin(angle), np.cos(angle)])


def star(count: int, centre: int) -> np.ndarray:
    # Half a step round leaves the top of the centre free for its self-loop.
    return np.insert(ring(count - 1, 0.5), centre, 0, axis=0)


def columns(left: int, right: int) -> np.ndarray:
    heights = [np.linspace(1, -1, n) if n > 1 else np.zeros(n) for n in (left, right)]
    return np.column_stack([np.repeat([-0.8, 0.8], [left, right]), np.concatenate(heights)])


def fit(points: np.ndarray) -> np.ndarray:
    if not len(points):
        return points
    centred = points - (points.min(0) + points.max(0)) / 2
    return centred / (np.abs(centred).max() or 1)
