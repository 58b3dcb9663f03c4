"""The layers' projections."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gatlab.nn._sparse import sparse_linear


@torch.no_grad()
def glorot_(weight: Tensor) -> None:
    """By the last two sizes, also for the attention vectors' ``[1, heads, width]``."""
    bound = math.sqrt(6 / (weight.shape[-2] + weight.shape[-1]))
    weight.uniform_(-bound, bound)


class Linear(nn.Module):
    """Takes dense or sparse rows. With ``in_channels`` -1, the first input or checkpoint sets it.

    It draws the same random numbers as PyTorch Geometric's, so one seed gives the same weights.
    """

    def __init__(self, in_channels: int, out_channels: int, bias: bool = False) -> None:
        super().__init__()
        self.in_channels, self.out_channels = in_channels, out_channels
        lazy = in_channels <= 0
        self.weight: Any = (
            nn.UninitializedParameter()
            if lazy
            else nn.Parameter(torch.empty(out_channels, in_channels))
        )
        self.register_parameter("bias", nn.Parameter(torch.zeros(out_channels)) if bias else None)
        self.reset_parameters()

    bias: Tensor | None

    def reset_parameters(self) -> None:
        if self.in_channels > 0:
            glorot_(self.weight)
            if self.bias is not None:
                nn.init.uniform_(self.bias, -(self.in_channels**-0.5), self.in_channels**-0.5)

    def _materialize(self, in_channels: int) -> None:
        self.in_channels = in_channels
        with torch.inference_mode(False):  # or the weight could never be trained
            self.weight.materialize((self.out_channels, in_channels))

    def forward(self, x: Tensor) -> Tensor:
        if self.in_channels <= 0:
            self._materialize(x.shape[-1])
            self.reset_parameters()
        if x.shape[-1] != self.in_channels:
            raise ValueError(
                f"The layer was built for {self.in_channels} features per row, got {x.shape[-1]}. "
                "Build it with -1 to take the width from the first input."
            )
        if x.layout == torch.strided:
            return F.linear(x, self.weight, self.bias)
        product = sparse_linear(x, self.weight)
        return product if self.bias is None else product + self.bias

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        # An uninitialised parameter cannot be detached.
        super()._save_to_state_dict(destination, prefix, keep_vars or self.in_channels <= 0)

    def _load_from_state_dict(self, state: Any, prefix: str, *rest: Any) -> None:
        weight = state.get(prefix + "weight")
        if weight is not None and nn.parameter.is_lazy(weight):
            self.in_channels = -1
            placement: Any = {"device": self.weight.device, "dtype": self.weight.dtype}
            self.weight = nn.UninitializedParameter(**placement)
        elif weight is not None and self.in_channels <= 0:
            self._materialize(weight.shape[-1])
        super()._load_from_state_dict(state, prefix, *rest)

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, bias={self.bias is not None}"
