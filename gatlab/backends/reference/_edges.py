"""Moving rows between nodes and edges."""

from typing import Any, NamedTuple

import torch
from torch import Tensor


class Edges(NamedTuple):
    """An edge list with the gathers and reductions that the equations are written in."""

    src: Tensor
    dst: Tensor
    num_dst: int
    deterministic: bool = False

    def from_src(self, nodes: Tensor) -> Tensor:
        """One row per edge: that of its source."""
        return self._gather(nodes, self.src)

    def from_dst(self, nodes: Tensor) -> Tensor:
        """One row per edge: that of its destination."""
        return self._gather(nodes, self.dst)

    def sum_at_dst(self, values: Tensor) -> Tensor:
        """One row per destination: the sum over its incoming edges."""
        if self.deterministic:
            return _ordered_sum(values, self.dst, self.num_dst)
        return values.new_zeros(self.num_dst, *values.shape[1:]).index_add(0, self.dst, values)

    def max_at_dst(self, values: Tensor) -> Tensor:
        """One row per destination: the maximum over its incoming edges, with no gradient."""
        index = self.dst.unsqueeze(1).expand_as(values)
        rows = values.new_zeros(self.num_dst, values.shape[1])
        return rows.scatter_reduce(0, index, values.detach(), "amax", include_self=False)

    def _gather(self, nodes: Tensor, index: Tensor) -> Tensor:
        return _ordered_gather(nodes, index) if self.deterministic else nodes.index_select(0, index)


# A gather and a sum are each other's gradient. As custom ops they keep their order of additions
# under `torch.compile`, which would otherwise turn the sum into atomics.


@torch.library.custom_op("gatlab::ordered_sum", mutates_args=())
def _ordered_sum(values: Tensor, index: Tensor, num_rows: int) -> Tensor:
    rows = values.new_zeros(num_rows, *values.shape[1:])
    # Each of these two is repeatable on one kind of device only.
    if values.is_cpu:
        return rows.index_add_(0, index, values)
    return rows.index_put_((index,), values, accumulate=True)


@torch.library.custom_op("gatlab::ordered_gather", mutates_args=())
def _ordered_gather(rows: Tensor, index: Tensor) -> Tensor:
    return rows.index_select(0, index).contiguous()


def _save_index(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(inputs[1])
    ctx.num_rows = inputs[0].shape[0]


_ordered_sum.register_fake(lambda values, _, rows: values.new_empty(rows, *values.shape[1:]))
_ordered_gather.register_fake(lambda rows, index: rows.new_empty(index.shape[0], *rows.shape[1:]))
_ordered_sum.register_autograd(
    lambda ctx, grad: (_ordered_gather(grad, ctx.saved_tensors[0]), None, None),
    setup_context=_save_index,
)
_ordered_gather.register_autograd(
    lambda ctx, grad: (_ordered_sum(grad, ctx.saved_tensors[0], ctx.num_rows), None),
    setup_context=_save_index,
)
