"""Checks of a layer's constructor arguments, which PyTorch Geometric would take on trust."""

import numbers
from typing import Any

from gatlab.backends.interface import BACKENDS
from gatlab.nn._edges import REDUCTIONS

_FOR_MESSAGE_PASSING = ("aggr", "aggr_kwargs", "flow", "decomposed_layers")


def check_settings(layer: object, others: dict[str, Any], **settings: Any) -> None:
    """``others`` are the ``**kwargs``. A setting without a rule of its own is a switch."""
    caller = type(layer).__name__
    for name in others:
        if name not in _FOR_MESSAGE_PASSING:
            hint = ". A layer calls it heads" if name == "num_heads" else ""
            raise TypeError(f"{caller}: there is no argument {name!r}{hint}")
    for name, value in settings.items():
        expected = _expected_instead(name, value)
        if expected is not None:
            raise ValueError(f"{caller}: {name} must be {expected}, got {value!r}")


def _expected_instead(name: str, value: Any) -> str | None:
    match name:
        case "in_channels":
            sizes = value if isinstance(value, tuple | list) else (value, value)
            right = len(sizes) == 2 and all(isinstance(size, numbers.Integral) for size in sizes)
            expected = "an int, a pair of ints, or -1 to take it from the first input"
        case "out_channels" | "heads":
            right = isinstance(value, numbers.Integral) and int(value) >= 1
            expected = "an int of 1 or more"
        case "dropout":
            right, expected = not isinstance(value, str) and 0 <= value <= 1, "a probability"
        case "fill_value":
            right = not isinstance(value, str) or value in (*REDUCTIONS, "any")
            expected = "a number, a tensor or one of add, mean, min, max, mul"
        case "backend":
            right, expected = value in ("auto", *BACKENDS), f"one of auto, {', '.join(BACKENDS)}"
        case _:  # "False" would count as true
            right, expected = not isinstance(value, str), "True or False"
    return None if right else expected


def plain_sizes(in_channels: Any) -> Any:
    """PyTorch Geometric would take one of NumPy's integers for a pair."""
    return int(in_channels) if isinstance(in_channels, numbers.Integral) else in_channels
