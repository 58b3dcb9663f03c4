"""Node labels that keep clear of each other."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.transforms import Bbox

from gatlab.viz._arrows import Arrows
from gatlab.viz._style import INK, plain, shorten

_SIDES = np.array([[0, -1], [0, 1], [1, 0], [-1, 0], [1, 1], [-1, 1], [1, -1], [-1, -1]])


class NodeLabels(Artist):
    """Puts each label, in order, on a free side of its node, and hides those that find none.

    That happens at each draw, because only then is the size of the axes known.
    """

    zorder = 0  # before the texts that it moves

    def __init__(
        self,
        ax: Axes,
        points: np.ndarray,
        names: list[str],
        radius: float,
        size: float,
        arrows: Arrows,
        columns: bool,
    ) -> None:
        super().__init__()
        self._ax, self._points, self._radius = ax, points, radius
        # In a column, a name above or below a node could be its neighbour's.
        self._outward = np.array([4, 0]) if columns else np.array([0.1, 0.1])
        self._tips, self._strength = arrows.spots, arrows.strength
        backing = {"boxstyle": "round,pad=0.1", "fc": "white", "ec": "none", "alpha": 0.8}
        self._texts = [
            ax.text(x, y, shorten(name), ha="center", va="center", size=size, color=INK,
                    bbox=backing, zorder=4, in_layout=False, **plain(name))
            for (x, y), name in zip(points, names, strict=True)
        ]  # fmt: skip
        self.set_in_layout(False)

    def draw(self, renderer: RendererBase) -> None:
        to_pixels = self._ax.transData
        centres, tips = to_pixels.transform(self._points), to_pixels.transform(self._tips)
        origin, rim = to_pixels.transform(np.array([[0, 0], [self._radius, 0]]))
        radius, pad = abs(rim[0] - origin[0]), 1.5 * self._ax.figure.dpi / 72
        taken = [Bbox([centre - 0.8 * radius, centre + 0.8 * radius]) for centre in centres]
        lengths = np.linalg.norm(_SIDES, axis=1, keepdims=True)
        for text, point, centre in zip(self._texts, self._points, centres, strict=True):
            text.set_visible(True)
            half = np.array(text.get_window_extent(renderer).size) / 2 + pad
            text.set_visible(False)
            spots = centre + _SIDES * (half + radius / lengths)
            # Best is a side that hides no strong arrowhead, touches no other node, and faces out.
            hidden = (abs(tips - spots[:, None]) < half + 0.5 * radius).all(-1) @ self._strength
            touched = (abs(centres - spots[:, None]) < half + 1.6 * radius).all(-1).sum(1)
            facing = (_SIDES / lengths) @ (self._outward * point)
            cost = 2 * hidden + touched + 0.2 * lengths[:, 0] - facing
            for spot in spots[np.argsort(cost, kind="stable")]:
                box = Bbox([spot - half, spot + half])
                inside = self._ax.bbox.contains(*box.min) and self._ax.bbox.contains(*box.max)
                if inside and not box.count_overlaps(taken):
                    x, y = to_pixels.inverted().transform(spot)
                    text.set(position=(x, y), visible=True)
                    taken.append(box)
                    break
