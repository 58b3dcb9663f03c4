"""What the operations hand to a backend, and what a backend must provide."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from gatlab.graph._topology import Topology


class BackendError(RuntimeError):
    """The requested backend cannot run this call. The message has the cause and the cure."""


@dataclass(frozen=True)
class BackendStatus:
    """Whether a backend can run on this machine.

    Attributes:
        name: What to pass as ``backend=``.
        usable: Whether it can run here.
        detail: What it runs on; or else why it cannot, and the cure.
    """

    name: str
    usable: bool
    detail: str


class AttentionInputs(NamedTuple):
    """The checked tensors of an attention call, with any strides."""

    src: Tensor
    dst: Tensor | None  # None: the first rows of `src`, whose gradient then holds both parts
    weights: Tensor  # may be fp32 beside 16-bit features; it counts as rounded to their dtype
    edge: Tensor | None
    dropout_mask: Tensor | None


class AttentionOptions(NamedTuple):
    """The checked settings of an attention call."""

    v2: bool
    num_heads: int
    concat_heads: bool
    activation: str
    activation_alpha: float
    return_attention: bool
    deterministic: bool
    needs_grad: bool
    fp32_feature_grads: bool
    fp32_weight_grads: bool

    def output_width(self, node_dim: int) -> int:
        return node_dim if self.concat_heads else node_dim // self.num_heads

    def gradient_dtypes(self, dtype: torch.dtype) -> tuple[torch.dtype, torch.dtype]:
        """The dtypes of the features' and of the weights' gradient."""
        wide = torch.float32 if dtype.itemsize == 2 else dtype
        return wide if self.fp32_feature_grads else dtype, wide if self.fp32_weight_grads else dtype


class AttentionGradients(NamedTuple):
    """The gradients of the like-named inputs: dense, and None where the input is None."""

    src: Tensor
    dst: Tensor | None
    weights: Tensor
    edge: Tensor | None


class AggregationInputs(NamedTuple):
    """The checked tensors of an ``agg_simple`` call."""

    node: Tensor | None
    edge: Tensor | None
    concat: Tensor | None

    def widths(self) -> list[int]:
        return [0 if part is None else part.shape[1] for part in self]

    def any(self) -> Tensor:
        """One of the tensors; all have its dtype and device."""
        return next(part for part in self if part is not None)


class Call(NamedTuple):
    """What decides whether a backend can take a call."""

    device: torch.device
    dtype: torch.dtype
    num_edges: int
    max_in_degree: int
    node_dim: int
    edge_dim: int
    attention: AttentionOptions | None  # None for `agg_simple`


# Two tensors whose meaning is a backend's own. A fixed number keeps the custom op's schema flat.
Saved = tuple[Tensor, Tensor | None]


class Backend(ABC):
    """One implementation of the operations. `torch.compile` traces ``refusal`` and ``drawback``."""

    name: str

    @abstractmethod
    def status(self) -> BackendStatus:
        """Whether it can run on this machine at all."""

    def refusal(self, call: Call) -> str | None:
        """Why it cannot run this call, and the cure."""
        return None

    def drawback(self, call: Call) -> str | None:
        """Why ``auto`` should pass it over, although it could run this call."""
        return None


class NativeBackend(Backend):
    """A backend with kernels that autograd cannot see into. It runs inside a custom op.

    The op handles calls with no edges, so the kernels never meet one.
    """

    @abstractmethod
    def allocate_saved(
        self, topology: Topology, inputs: AttentionInputs, options: AttentionOptions
    ) -> Saved:
        """Empty tensors for what forward keeps for backward. It also runs on fake tensors."""

    @abstractmethod
    def attention_forward(
        self, topology: Topology, inputs: AttentionInputs, options: AttentionOptions, saved: Saved
    ) -> tuple[Tensor, Tensor | None]:
        """Fills ``saved``; returns the output and, if it is asked for, the attention."""

    @abstractmethod
    def attention_backward(
        self,
        topology: Topology,
        inputs: AttentionInputs,
        options: AttentionOptions,
        saved: Saved,
        grad_output: Tensor,
        grad_attention: Tensor | None,
    ) -> AttentionGradients:
        """Returns the gradients, in ``options.gradient_dtypes``."""
