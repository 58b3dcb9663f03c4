"""What the figures share: colours, a canvas, and text that stays text."""

import functools
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

# Blue and orange from the Okabe-Ito palette, which colour-blind readers can tell apart.
BLUE, ORANGE, PALE_ORANGE = "#0072B2", "#E69F00", "#FBE3B0"
INK, GREY, PALE = "#1F2933", "#66707A", "#F1F3F5"
# Darker means more, in greyscale too. The palest end is cut off so that no edge is invisible.
WEIGHT_COLORS = ListedColormap(mpl.colormaps["Blues"](np.linspace(0.22, 1, 256)))

_LONGEST_NAME = 24


def canvas(caller: str, ax: Axes | None, width: float, height: float) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt  # a caller with its own figure needs no GUI backend

        return plt.subplots(figsize=(width, height), layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise TypeError(
            f"{caller}: ax must be one matplotlib Axes, got {type(ax).__name__}. "
            "From `figure, axes = plt.subplots(1, 2)`, pass axes[0]."
        )
    return ax


def panels(
    caller: str, ax: Any, count: int, columns: int, width: float, height: float
) -> list[Axes]:
    """``count`` axes: the given ones, or a grid in place of one, or a new figure's."""
    if ax is not None and not isinstance(ax, Axes):
        given = list(np.asarray(ax, dtype=object).flat)
        if len(given) != count or not all(isinstance(each, Axes) for each in given):
            raise ValueError(
                f"{caller}: ax must be one matplotlib Axes to divide, or {count} of them, "
                f"got {len(given)} of type {type(given[0] if given else ax).__name__}"
            )
        return given
    rows = -(-count // columns)
    ax = canvas(caller, ax, width * columns + 1, height * rows + 0.4)
    if count == 1:
        return [ax]
    if (place := ax.get_subplotspec()) is None:
        raise ValueError(f"{caller}: only a subplot can be divided. Pass {count} axes instead.")
    figure, grid = ax.figure, place.subgridspec(rows, columns)
    ax.remove()
    return [figure.add_subplot(grid[i]) for i in range(count)]


def shorten(name: str, limit: int = _LONGEST_NAME) -> str:
    """One line of bounded length, so that a long name cannot squeeze the plot away."""
    name = "".join(c if c >= " " else " " for c in name)
    return name if len(name) <= limit else name[: limit - 1] + "…"


def plain(text: str) -> dict[str, Any]:
    """The text properties under which a user's string is drawn as it was written."""
    families = list(mpl.rcParams["font.family"])
    if not text.isascii():
        default = _characters(font_manager.findfont(font_manager.FontProperties()))
        missing = sorted({c for c in text if ord(c) not in default})
        families += dict.fromkeys(filter(None, map(_family_with, missing)))
    return {"parse_math": False, "usetex": False, "fontfamily": families}


@functools.cache
def _family_with(character: str) -> str | None:
    for font in font_manager.fontManager.ttflist:
        # Last Resort has a placeholder for every character.
        regular = font.style == "normal" and font.weight == 400 and "Last Resort" not in font.name
        if regular and ord(character) in _characters(font.fname):
            return font.name
    return None


@functools.cache
def _characters(path: str) -> frozenset[int]:
    try:
        return frozenset(font_manager.get_font(path).get_charmap())
    except (OSError, RuntimeError):  # matplotlib's font list outlives uninstalled fonts
        return frozenset()
