"""Moving rows between nodes and edges."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from gatlab._tensors import is_transformed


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
            add = _ordered_sum if _compiler_may_reorder() else _sum_in_order
            return add(values, self.dst, self.num_dst)
        return values.new_zeros(self.num_dst, *values.shape[1:]).index_add(0, self.dst, values)

    def max_at_dst(self, values: Tensor) -> Tensor:
        """One row per destination: the maximum over its incoming edges, with no gradient."""
        index = self.dst.unsqueeze(1).expand_as(values)
        rows = values.new_zeros(self.num_dst, values.shape[1])
        return rows.scatter_reduce(0, index, values.detach(), "amax", include_self=False)

    def _gather(self, nodes: Tensor, index: Tensor) -> Tensor:
        if self.deterministic and _compiler_may_reorder():
            return _ordered_gather(nodes, index)
        # The gradient of each of these is the like sum in `_sum_in_order`.
        on_gpu_in_order = self.deterministic and not nodes.is_cpu
        return nodes[index] if on_gpu_in_order else nodes.index_select(0, index)


def _sum_in_order(values: Tensor, index: Tensor, num_rows: int) -> Tensor:
    rows = values.new_zeros(num_rows, *values.shape[1:])
    # Each of these two is repeatable on one kind of device only.
    if values.is_cpu:
        return rows.index_add(0, index, values)
    return rows.index_put((index,), values, accumulate=True)


def _compiler_may_reorder() -> bool:
    """Where it does, the custom ops below take over; but ``torch.func`` cannot see into those."""
    return torch.compiler.is_compiling() and not is_transformed(())


# A gather and a sum are each other's gradient. As custom ops they keep their order of additions
# under `torch.compile`, which would otherwise turn the sum into atomics.


_ordered_sum = torch.library.custom_op("gatlab::ordered_sum", _sum_in_order, mutates_args=())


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
