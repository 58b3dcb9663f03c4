"""A native backward pass in plain PyTorch, for when that pass is itself differentiated.

Forward has run on a native backend before anyone could know. Under ``backend="auto"`` the
``reference`` backend then steps in, at the cost of computing forward again. The calls that
come here have their dropout as a mask.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor

from gatlab.backends.reference import backend as reference
from gatlab.scores.score import AttentionCall, AttentionInputs

Named = dict[str, Tensor]


def first_derivative(
    call: AttentionCall, grad_output: Tensor, grad_attention: Tensor | None
) -> AttentionInputs:
    """The gradients of the inputs, in a form that forward mode and ``torch.func`` can follow."""
    inputs = {name: x for name, x in call.inputs._asdict().items() if x is not None}
    upstream = [grad_output] if grad_attention is None else [grad_output, grad_attention]
    pull_back = torch.func.vjp(lambda inputs: _forward(call, inputs)[: len(upstream)], inputs)[1]
    return AttentionInputs(**pull_back(upstream)[0])._replace(dropout_mask=None)


def second_derivative(
    call: AttentionCall,
    grad_output: Tensor,
    grad_attention: Tensor | None,
    cotangents: Sequence[Tensor | None],
) -> Named:
    """Takes a gradient for each of the inputs' gradients back to the inputs and the upstream."""
    for_third_derivative = torch.is_grad_enabled()
    given = dict(zip(AttentionInputs._fields, cotangents, strict=False))
    upstream = {"grad_output": grad_output, "grad_attention": grad_attention}
    with torch.enable_grad():
        # A view for each role, since one tensor may be both key and value.
        named = call.inputs._asdict() | upstream
        views = {name: x.view_as(x) for name, x in named.items() if x is not None}
        learned = {name: x for name, x in views.items() if x.requires_grad}
        inputs = {name: x for name, x in learned.items() if name not in upstream}
        used = [views[name] for name in upstream if name in views]
        results = _forward(call, inputs)[: len(used)]
        first = _gradients(zip(results, used, strict=True), inputs, create_graph=True)
    pairs = ((gradient, given[name]) for name, gradient in first.items())
    return _gradients(pairs, learned, create_graph=for_third_derivative)


def refuse_second_derivative(*_: Any) -> NoReturn:
    raise RuntimeError(
        "gatlab: a native backend computes first derivatives only. For a second derivative, such "
        "as a gradient penalty or a Hessian, pass backend='reference' to the operation or layer."
    )


def _forward(call: AttentionCall, inputs: Named) -> list[Tensor]:
    if call.options.backend != "auto":
        refuse_second_derivative()
    again = call._replace(inputs=call.inputs._replace(**inputs), transformed=True)
    return list(reference.attention(again))


def _gradients(pairs: Iterable[tuple[Tensor, Any]], inputs: Named, create_graph: bool) -> Named:
    """Takes each pair's second tensor back through its first. What gets nothing is left out."""
    live = [(y, grad.to(y.dtype)) for y, grad in pairs if grad is not None and y.requires_grad]
    if not live:
        return {}
    results, upstream = zip(*live, strict=True)
    found = torch.autograd.grad(
        results, list(inputs.values()), upstream, create_graph=create_graph, allow_unused=True
    )
    return {name: grad for name, grad in zip(inputs, found, strict=True) if grad is not None}
