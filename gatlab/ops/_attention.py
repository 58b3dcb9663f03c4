"""The one operation behind all scores, and its three ways into autograd.

- ``reference`` is plain PyTorch, which autograd and every transform can follow by themselves.
- An ordinary call of a native backend takes the ``autograd.Function`` below.
- Whatever traces a program, and any tensor that is not an ordinary one, needs the custom op. Its
  trips through the dispatcher cost several times a small graph's kernels, so the others skip it.
"""

from typing import Any

import torch
from torch import Tensor

from gatlab._tensors import is_plain
from gatlab._torch_private import direct_apply, is_watched
from gatlab.backends.internal import choose, reference
from gatlab.ops import _attention_op as op
from gatlab.ops import _native_passes as native
from gatlab.ops._dropout import with_mask, with_seed
from gatlab.scores.internal import AttentionCall, AttentionInputs


def attention(call: AttentionCall) -> Tensor | tuple[Tensor, Tensor]:
    options = call.options
    backend = choose(options.score.operation, options.backend, call)
    if options.dropout:
        call = with_seed(call) if backend.dropout_draws else with_mask(call, backend.name)
    if not backend.native:
        output, weights = reference.attention(call)
    elif call.plain:
        output, weights = _apply(backend.name, call, *call.inputs)
    else:
        output, weights = op.forward(backend.name, call)
    return (output, weights) if options.return_attention else output


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, backend: str, call: AttentionCall, *inputs: Any) -> tuple[Any, Any]:
        """``inputs`` are those of the call: autograd sees only tensors that are arguments."""
        output, weights, saved = native.forward(backend, call)
        op.remember(ctx, backend, call, saved)
        if weights is not None:
            ctx.set_materialize_grads(False)  # or unused attention would cost a tensor of zeros
        return output, weights

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor | None) -> tuple[Tensor | None, ...]:
        step = op.recall(ctx, *upstream)
        return None, None, *(native.backward(*step) if is_ordinary(step) else op.backward(step))


def is_ordinary(step: native.BackwardStep) -> bool:
    """Autograd may send any kind of tensor, and its hooks may have replaced the saved ones."""
    # With `create_graph=True`, the op leaves a node behind for the second derivative.
    if torch.is_grad_enabled() or is_watched():
        return False
    _, call, (saved, more_saved), grad_output, grad_attention = step
    # Nobody else can free the backend's own tensors, so their type tells enough.
    plain = type(saved) is Tensor and (more_saved is None or type(more_saved) is Tensor)
    tensors, operation = (*call.inputs, grad_output, grad_attention), call.options.score.operation
    for name, tensor in zip(_BACKWARD_NAMES, tensors, strict=True):
        if tensor is not None and not is_plain(operation, name, tensor):
            plain = False  # and go on: a later one may have been freed
    return plain


_BACKWARD_NAMES = [
    *(f"the {name} saved for backward" for name in AttentionInputs._fields),
    "the output's gradient",
    "the attention's gradient",
]
_apply = direct_apply(_Attention)
