"""Arrows as two collections: a patch for each would take seconds on a few hundred edges."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import Normalize

from gatlab.viz._style import WEIGHT_COLORS

_STEPS = np.linspace(0, 1, 20)[:, None]


class Arrows(NamedTuple):
    shafts: LineCollection  # for a colour bar
    spots: np.ndarray  # for labels to avoid: the arrowheads, and the middles of self-loops
    strength: np.ndarray  # how much each spot matters, from 0 to 1


def draw_arrows(
    ax: Axes, start: np.ndarray, end: np.ndarray, weight: np.ndarray, radius: float, top: float
) -> Arrows:
    """Draws arrows between the rims of discs."""
    strength = (weight / top).clip(max=1)
    shafts, heads = [], []
    for a, b, s in zip(start, end, strength, strict=True):
        size = radius * (0.7 + 0.9 * s)
        if (a == b).all():
            shaft, tip = _loop(a, radius, size)
        else:
            shaft, tip = _arc(a, b, radius, size)
        side = 0.45 * _turn(tip - shaft[-1])
        shafts.append(shaft)
        heads.append(np.array([tip, shaft[-1] + side, shaft[-1] - side]))
    colors: dict[str, Any] = {"array": weight, "cmap": WEIGHT_COLORS, "norm": Normalize(0, top)}
    widths = 0.5 + min(55 * radius, 3.5) * strength
    lines = LineCollection(shafts, linewidths=widths, zorder=1, gid="edges", **colors)
    ax.add_collection(lines)
    ax.add_collection(PolyCollection(heads, linewidths=0, zorder=2, gid="arrowheads", **colors))
    loops = start[(start == end).all(1)] + np.array([0, 2 * radius])
    spots = np.concatenate([np.reshape(heads, (-1, 3, 2)).mean(1), loops])
    return Arrows(lines, spots, np.append(strength, np.ones(len(loops))))


def _arc(a: np.ndarray, b: np.ndarray, radius: float, head: float) -> tuple[np.ndarray, np.ndarray]:
    """Every arc bends to its left, which keeps the two directions of a pair apart."""
    length = float(np.linalg.norm(b - a))
    control = (a + b) / 2 + 0.1 * _turn(b - a)
    # Between close nodes the margins shrink, so that the arrow never turns round.
    margin, head = min(1.1 * radius, 0.3 * length), min(head, 0.25 * length)
    out, back = ((control - p) / np.linalg.norm(control - p) for p in (a, b))
    first, last = a + margin * out, b + (margin + head) * back
    middle = (first + last) / 2 + 0.1 * _turn(last - first)
    curve = (1 - _STEPS) ** 2 * first + 2 * _STEPS * (1 - _STEPS) * middle + _STEPS**2 * last
    return curve, b + margin * back


def _loop(node: np.ndarray, radius: float, head: float) -> tuple[np.ndarray, np.ndarray]:
    size = 1.4 * radius
    start, stop = np.radians(-55), np.radians(235)
    angle = np.append(start + _STEPS * (stop - head / size - start), stop)
    ring = node + np.array([0, 1.3 * size]) + size * np.column_stack([np.cos(angle), np.sin(angle)])
    return ring[:-1], ring[-1]


def _turn(vector: np.ndarray) -> np.ndarray:
    return np.array([-vector[1], vector[0]])
