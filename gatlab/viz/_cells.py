"""Text in and around a matrix, which gives way when the axes are too small for it."""

import math

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.ticker import FuncFormatter, Locator

from gatlab.viz._style import INK, plain, shorten


def name_ticks(ax: Axes, columns: list[str], rows: list[str]) -> None:
    count = max(len(columns), len(rows))
    size = 10 if count <= 20 else 8 if count <= 50 else 6
    for axis, full in ((ax.xaxis, columns), (ax.yaxis, rows)):
        names = [shorten(name, 18) for name in full]
        longest = max(map(len, names), default=0)
        lying = axis is ax.xaxis and longest <= 3
        axis.set_major_formatter(FuncFormatter(lambda at, _, names=names: _name(names, at)))
        axis.set_major_locator(
            _Fitting(len(names), size * (0.66 * longest + 0.2 if lying else 1.25))
        )
        axis.set_tick_params(length=2 if count > 20 else 0, labelsize=size)
        if axis is ax.xaxis and not lying:
            axis.set_tick_params(labelrotation=90)
        # Ticks made later would not inherit these properties, so all are made now.
        for tick in axis.get_major_ticks(len(names)):
            tick.label1.set(**plain("".join(names)))


def _name(names: list[str], at: float) -> str:
    return names[round(at)] if 0 <= round(at) < len(names) else ""


class _Fitting(Locator):
    """Every cell, or every second, third and so on: as many as have ``room`` points each."""

    def __init__(self, count: int, room: float) -> None:
        self._count, self._room = count, room

    def __call__(self) -> list[int]:
        ax = self.axis.axes  # type: ignore[union-attr]
        length = (ax.bbox.width if self.axis is ax.xaxis else ax.bbox.height) * 72 / ax.figure.dpi
        step = max(math.ceil(self._count * self._room / max(length, 1)), 1)
        return list(range(0, self._count, step))


class CellLabels(Artist):
    """Writes into cells, at each draw as large as fits, or not at all."""

    zorder = 0  # before the texts that it resizes

    def __init__(
        self, ax: Axes, x: np.ndarray, y: np.ndarray, labels: list[str], darkness: np.ndarray
    ) -> None:
        super().__init__()
        self._ax, self._longest = ax, max(map(len, labels), default=1)
        self._texts = [
            ax.text(a, b, label, ha="center", va="center_baseline", in_layout=False,
                    color="white" if dark > 0.5 else INK)
            for a, b, label, dark in zip(x, y, labels, darkness, strict=True)
        ]  # fmt: skip
        self.set_in_layout(False)
        ax.add_artist(self)

    def draw(self, renderer: RendererBase) -> None:
        corners = self._ax.transData.transform(np.array([[0, 0], [1, 1]]))
        width, height = abs(corners[1] - corners[0]) * 72 / self._ax.figure.dpi
        size = min(11, width / (0.7 * self._longest), 0.7 * height)
        for text in self._texts:
            text.set(size=max(size, 1), visible=size >= 5.5)
