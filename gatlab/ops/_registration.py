"""What the custom ops share."""

from typing import Any, NoReturn

from torch import Tensor

# A `Topology`, field by field. Schemas know tensors and scalars only.
TOPOLOGY_SCHEMA = "Tensor offsets, Tensor indices, Tensor? edge_ids, SymInt num_src"


def present(tensor: Tensor | None, like: Tensor) -> Tensor:
    """An op must return tensors, so an empty one stands for None."""
    return like.new_empty(0) if tensor is None else tensor


def refuse_second_derivative(ctx: Any, *gradients: Tensor) -> NoReturn:
    raise RuntimeError(
        "gatlab: a native backend computes first derivatives only. For a second derivative, such "
        "as a gradient penalty or a Hessian, pass backend='reference' to the operation or layer."
    )
