"""Seeded inputs, their gradients on a backend, and the same in fp64."""

from typing import Any

import torch
from torch import Tensor

from gatlab.backends.reference import backend as reference
from gatlab.graph import CscGraph
from gatlab.ops.explain import OPERATIONS, checked_call
from gatlab.precision._results import Setting
from gatlab.scores import SCORES
from gatlab.scores.score import CUDNN_LEAKY_RELU

_SLOPE = 0.2
_FAN_SOURCES, _FAN_IN_DEGREE = 8, 4


def fan(degree: int) -> CscGraph:
    """A few sources with ``degree`` edges each, and destinations with four, from different ones."""
    generator = torch.Generator().manual_seed(0)
    sources = torch.rand(degree, _FAN_SOURCES, generator=generator).argsort().flatten()
    offsets = torch.arange(0, len(sources) + 1, _FAN_IN_DEGREE)
    return CscGraph(offsets, sources, _FAN_SOURCES)


class Problem:
    """The values are drawn on the CPU, so that every device and backend gets the same."""

    def __init__(
        self, graph: CscGraph, shape: tuple[int, int], op: str, dtype: str, upstream: str
    ) -> None:
        generator, (heads, width) = torch.Generator().manual_seed(0), shape
        self.graph, self.heads, dim = graph, heads, heads * width
        self.operation = OPERATIONS[SCORES[op].operation]

        def draw(*size: int, scale: float = 1.0) -> Tensor:
            values = torch.randn(size, generator=generator, dtype=torch.float32) * scale
            return values.to(graph.device, getattr(torch, dtype))

        self.inputs = (
            draw(graph.num_src_nodes, dim),
            draw(graph.num_dst_nodes, dim),
            draw(sum(SCORES[op].weight_parts(dim, 0).values()), scale=width**-0.5),
        )
        self.upstream = draw(graph.num_dst_nodes, dim)
        if upstream == "ones":
            self.upstream.fill_(1)

    def gradients(self, setting: Setting, backend: str) -> tuple[Tensor, ...]:
        leaves: list[Any] = [part.detach().requires_grad_() for part in self.inputs]
        for leaf in leaves:
            leaf.grad_dtype = None  # or an fp32 gradient would be rounded on arrival
        output = self.operation(
            self.graph, (leaves[0], leaves[1]), leaves[2], num_heads=self.heads,
            activation_alpha=_SLOPE, backend=backend, **setting.arguments,
        )  # fmt: skip
        return torch.autograd.grad(output, leaves, self.upstream)

    def exact_gradients(self, like_cudnn: bool) -> tuple[Tensor, ...]:
        """With the backend's own slope at 0, or that choice would count as a rounding error."""
        leaves = [part.double().requires_grad_() for part in self.inputs]
        call = checked_call(
            self.operation, self.graph, (leaves[0], leaves[1]), leaves[2], num_heads=self.heads,
            activation_alpha=_SLOPE,
        )  # fmt: skip
        if like_cudnn:
            call = call._replace(options=call.options._replace(activation=CUDNN_LEAKY_RELU))
        return torch.autograd.grad(reference.attention(call)[0], leaves, self.upstream.double())
