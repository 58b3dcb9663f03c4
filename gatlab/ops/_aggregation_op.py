"""The custom op of ``agg_simple``. cuDNN is its one native backend."""

from typing import Any

import torch
from torch import Tensor

from gatlab.backends._interface import AggregationInputs
from gatlab.backends.cudnn import _aggregation as kernels
from gatlab.graph._topology import Topology
from gatlab.ops._registration import TOPOLOGY_SCHEMA, refuse_second_derivative


def cudnn_aggregation(topology: Topology, inputs: AggregationInputs, aggr: str) -> Tensor:
    return torch.ops.gatlab.aggregation(*topology.fields(), *inputs, aggr)[0]


def _unpack(call: tuple[Any, ...]) -> tuple[Topology, AggregationInputs, str]:
    return Topology(*call[:4]), AggregationInputs(*call[4:7]), call[7]


@torch.library.custom_op(
    "gatlab::aggregation",
    mutates_args=(),
    schema=f"({TOPOLOGY_SCHEMA}, Tensor? node, Tensor? edge, Tensor? concat, str aggr) "
    "-> (Tensor, Tensor)",
)
def _forward(*call: Any) -> tuple[Tensor, Tensor]:
    return kernels.forward(*_unpack(call))


@torch.library.custom_op(
    "gatlab::aggregation_backward",
    mutates_args=(),
    schema=f"({TOPOLOGY_SCHEMA}, Tensor grad_output, Tensor winners, SymInt[] widths, str aggr) "
    "-> (Tensor, Tensor, Tensor)",
)
def _backward(*call: Any) -> tuple[Tensor, Tensor, Tensor]:
    return kernels.backward(Topology(*call[:4]), *call[4:])


_forward.register_fake(lambda *call: kernels.allocate_results(*_unpack(call)))
_backward.register_fake(lambda *call: kernels.zero_gradients(Topology(*call[:4]), call[4], call[6]))


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    topology, features, ctx.aggr = _unpack(inputs)
    ctx.save_for_backward(*topology.fields()[:3], output[1])
    ctx.num_src, ctx.widths = topology.num_src, features.widths()
    ctx.given = [part is not None for part in features]


def _differentiate(ctx: Any, grad_output: Tensor, _: Any) -> tuple[Tensor | None, ...]:
    *arrays, winners = ctx.saved_tensors
    gradients = torch.ops.gatlab.aggregation_backward(
        *arrays, ctx.num_src, grad_output, winners, ctx.widths, ctx.aggr
    )
    parts = [grad if given else None for grad, given in zip(gradients, ctx.given, strict=True)]
    return None, None, None, None, *parts, None


_forward.register_autograd(_differentiate, setup_context=_save)
_backward.register_autograd(refuse_second_derivative)
