"""The layers' projections."""

from typing import Any

import torch
import torch.nn.functional as F
import torch_geometric.nn as pyg
from torch import Tensor, nn

from gatlab._torch_private import has_hooks
from gatlab.nn._pyg_private import renew_lazy_hook
from gatlab.nn._sparse import dense_in_transform, sparse_linear


class Linear(pyg.Linear):
    """PyTorch Geometric's, with a fast product for sparse rows and a clearer error."""

    def forward(self, x: Tensor) -> Tensor:
        if not torch.jit.is_tracing() and x.shape[-1] != self.weight.shape[1]:
            raise ValueError(
                f"The layer was built for {self.weight.shape[1]} features per row, got "
                f"{x.shape[-1]}. Build it with -1 to take the width from the first input."
            )
        x = dense_in_transform(x)
        if x.layout == torch.strided:
            return linear(x, self.weight, self.bias)
        product = sparse_linear(x, self.weight)
        return product if self.bias is None else product + self.bias

    def initialize_parameters(self, module: nn.Module, inputs: tuple[Tensor]) -> None:
        with torch.inference_mode(False):  # or the weight could never be trained
            super().initialize_parameters(module, inputs)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle of gatlab 0.1 names no initializers, and has no hook for a lazy weight."""
        super().__setstate__({"weight_initializer": "glorot", "bias_initializer": None} | state)
        if "weight_initializer" not in state:
            renew_lazy_hook(self)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if x.is_cpu and weight.shape[1] < min(16, weight.shape[0]):
        # The weight's gradient gets the weight's layout, and BLAS is slow to write short rows.
        # On its way back through `flatten`, it becomes row-major again.
        weight = weight.flatten().view_as(weight).T.contiguous().T
    return F.linear(x, weight, bias)


def is_bare(projection: Any) -> bool:
    """Whether calling it only applies its parameters, so that nobody would miss the call."""
    return (
        type(projection) is Linear
        and "forward" not in vars(projection)
        and not has_hooks(projection)
    )


def adopt_projections(layer: nn.Module) -> None:
    """Turns a layer's projections into ours. Their parameters stay the same objects."""
    for projection in layer.children():
        if type(projection) is pyg.Linear:
            projection.__class__ = Linear
            renew_lazy_hook(projection)
