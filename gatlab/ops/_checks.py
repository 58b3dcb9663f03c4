"""Argument checks that the operations share. They read shapes and dtypes, never values."""

from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor

from gatlab.graph import CscGraph

_FLOATS = (torch.float32, torch.float16, torch.bfloat16, torch.float64)


class Checker:
    """Checks the arguments of one call against its graph."""

    def __init__(self, operation: str, graph: Any) -> None:
        if not isinstance(graph, CscGraph):
            raise TypeError(
                f"{operation}: graph must be a gatlab.CscGraph, got {type(graph).__name__}. "
                "Build one with CscGraph.from_edge_index, from_networkx or from_scipy."
            )
        self.operation = operation
        self.device = graph.device
        self.autocast_dtype = _autocast_dtype(self.device.type)
        self.dtype: torch.dtype | None = None  # that of the first features

    def tensor(self, name: str, value: Any) -> Tensor:
        if not isinstance(value, Tensor) or value.layout != torch.strided:
            got = value.layout if isinstance(value, Tensor) else type(value).__name__
            raise TypeError(f"{self.operation}: {name} must be a dense torch.Tensor, got {got}")
        if value.device != self.device:
            raise ValueError(
                f"{self.operation}: {name} is on {value.device}, but the graph is on "
                f"{self.device}. Move one of them with .to(device)."
            )
        return value

    def features(self, name: str, value: Any, rows: int, row_meaning: str) -> Tensor:
        """A ``[rows, width]`` matrix of the call's one dtype; under autocast, cast to that."""
        tensor = self.tensor(name, value)
        if tensor.dtype not in _FLOATS:
            raise TypeError(
                f"{self.operation}: {name} must be float32, float16, bfloat16 or float64, got "
                f"{tensor.dtype}. Convert it with .float()."
            )
        if tensor.ndim != 2 or tensor.shape[0] != rows:
            raise ValueError(
                f"{self.operation}: {name} must have shape [{rows}, width], one row per "
                f"{row_meaning}, got {list(tensor.shape)}"
            )
        if self.autocast_dtype is not None and tensor.dtype != torch.float64:
            tensor = tensor.to(self.autocast_dtype)
        if self.dtype is None:
            self.dtype = tensor.dtype
        elif tensor.dtype != self.dtype:
            raise TypeError(
                f"{self.operation}: {name} is {tensor.dtype}, but the other features are "
                f"{self.dtype}. Convert them to one dtype."
            )
        return tensor

    def one_of(self, name: str, value: Any, allowed: Collection[str]) -> None:
        if not isinstance(value, str) or value not in allowed:
            names = ", ".join(repr(option) for option in allowed)
            raise ValueError(f"{self.operation}: {name} must be one of {names}, got {value!r}")


def _autocast_dtype(device_type: str) -> torch.dtype | None:
    """The dtype of the enclosing autocast region. `register_autocast` would fix a single one."""
    if device_type != "meta" and torch.is_autocast_enabled(device_type):
        return torch.get_autocast_dtype(device_type)
    return None
