"""What a backend must provide."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from gatlab.graph.internal import Topology
from gatlab.scores.internal import SCORES, AttentionCall, AttentionInputs

ATTENTION_OPERATIONS = tuple(score.operation for score in SCORES.values())


class BackendError(RuntimeError):
    """The requested backend cannot run this call. The message has the cause and the cure."""


@dataclass(frozen=True)
class BackendStatus:
    """Whether a backend can run on this machine.

    Attributes:
        name: What to pass as ``backend=``.
        usable: Whether it can run here.
        detail: What it runs on; or else why it cannot, and the cure.
        operations: The names of the operations that it can run here.
    """

    name: str
    usable: bool
    detail: str
    operations: tuple[str, ...] = ()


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


class AggregationCall(NamedTuple):
    """An ``agg_simple`` call, with its arguments checked."""

    topology: Topology
    inputs: AggregationInputs
    aggr: str
    transformed: bool = False  # as in `AttentionCall`


Call = AttentionCall | AggregationCall
# Two tensors whose meaning is a backend's own. A fixed number keeps the custom op's schema flat.
Saved = tuple[Tensor, Tensor | None]

_WRONG_DEVICE = {
    "cpu": "It runs on the CPU, and the tensors are on {}.",
    "cuda": "It runs on an NVIDIA GPU, and the tensors are on {}. If you have one, move them and "
    "the graph with .to('cuda').",
}
_NO_TRANSFORMS = (
    "It has a backward pass for ordinary autograd only. torch.func and forward-mode derivatives "
    "need backend='reference'."
)


class Backend(ABC):
    """One implementation of the operations. ``torch.compile`` traces the two ``why`` methods."""

    name: str
    device_type: str | None = None  # where `auto` considers it; None for everywhere
    native = False
    # If its kernels draw dropout from the call's seed: the first so many of their 16-bit numbers,
    # in plain PyTorch, for `[edges, heads]` in CSC order. Other backends are given a mask.
    dropout_draws: Callable[[Tensor, int], Tensor] | None = None

    @abstractmethod
    def status(self) -> BackendStatus:
        """Whether it can run on this machine at all."""

    def why_not(self, call: Call) -> str | None:
        """Why it cannot run this call, and the cure."""
        return None

    def why_not_auto(self, call: Call) -> str | None:
        """Why ``auto`` should pass it over, although it could run this call."""
        return None


class NativeBackend(Backend):
    """A backend with kernels that autograd cannot see into.

    Its methods get ordinary tensors and at least one edge: ``gatlab.ops`` sees to the rest.
    """

    native = True
    device_type: str
    aggregates = False  # whether it also has `agg_simple`

    def also_runs_on_cpu(self) -> bool:
        """Whether its GPU kernels take CPU tensors too, for debugging."""
        return False

    def why_not(self, call: Call) -> str | None:
        """The limits that all native backends have."""
        here = call.topology.device_type
        if here != self.device_type and not (here == "cpu" and self.also_runs_on_cpu()):
            return _WRONG_DEVICE[self.device_type].format(str(call.topology.device))
        if isinstance(call, AggregationCall) and not self.aggregates:
            return "It computes attention only."
        features = call.inputs.any() if isinstance(call, AggregationCall) else call.inputs.key
        if features.dtype == torch.float64:
            return "It has no float64 kernels. Convert the features with .float()."
        return _NO_TRANSFORMS if call.transformed else None

    @abstractmethod
    def allocate_saved(self, call: AttentionCall) -> Saved:
        """Empty tensors for what forward keeps for backward. It also runs on fake tensors."""

    @abstractmethod
    def attention_forward(self, call: AttentionCall, saved: Saved) -> tuple[Tensor, Tensor | None]:
        """Fills ``saved``; returns the output and, if it is asked for, the attention."""

    @abstractmethod
    def attention_backward(
        self, call: AttentionCall, saved: Saved, grad_output: Tensor, grad_attention: Tensor | None
    ) -> AttentionInputs:
        """Returns the gradients, as ``allocate_gradients`` lays them out."""
