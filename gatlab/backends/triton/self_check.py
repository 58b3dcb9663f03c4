"""A trial of the kernels, for GPUs on which they compile but have not been tested."""

from concurrent.futures import ThreadPoolExecutor

import torch

from gatlab.backends.reference import backend as reference
from gatlab.backends.triton.backward import run_backward
from gatlab.backends.triton.forward import run_forward
from gatlab.backends.triton.grouping import by_counting
from gatlab.graph.convert import by_sorting
from gatlab.scores import GAT
from gatlab.scores.score import AttentionCall, AttentionInputs, AttentionOptions

_NODES, _EDGES, _HEADS, _WIDTH = 24, 600, 2, 8
_TOLERANCE = 1e-4  # of the conformance suite, in fp32


def why_it_fails(device: torch.device) -> str | None:
    # A new thread is outside the caller's `no_grad`, autocast, transforms and tracing.
    with ThreadPoolExecutor(1) as thread:
        error = thread.submit(_compare_with_reference, device).exception()
    return None if error is None else f"{type(error).__name__}: {error}"


def _compare_with_reference(device: torch.device) -> None:
    generator = torch.Generator().manual_seed(0)  # the user's own random numbers stay as they are

    def random(*shape: int) -> torch.Tensor:
        return torch.randn(shape, generator=generator, dtype=torch.float32).to(device)

    edge_index = torch.randint(_NODES, (2, _EDGES), generator=generator)
    edge_index[0, : _EDGES // 2] = edge_index[1, _EDGES // 2 :] = 0  # a hub has kernels of its own
    arguments = edge_index.to(device), _NODES, _NODES, True, True
    graph, counted = by_sorting(*arguments), by_counting(*arguments)
    assert counted is not None
    _compare("order by destination", counted.edge_ids, graph.edge_ids)
    _compare("order by source", counted.by_source().positions, graph.by_source().positions)

    dim = _HEADS * _WIDTH
    x, weights, upstream = random(_NODES, dim), random(2 * dim), random(_NODES, dim)
    options = AttentionOptions(
        GAT, _HEADS, activation="leaky_relu", activation_alpha=0.2, needs_grad=True
    )
    call = AttentionCall(graph, AttentionInputs(x, weights=weights), options)

    lse = x.new_empty(_NODES, _HEADS, 1)
    output, _ = run_forward(call, lse)
    gradients = run_backward(call, lse, upstream, None)

    leaves = x.requires_grad_(), weights.requires_grad_()
    right, _ = reference.attention(call)
    expected = right.detach(), *torch.autograd.grad(right, leaves, upstream)
    found = {
        "output": output,
        "gradient of the features": gradients.key,
        "gradient of the weights": gradients.weights,
    }
    for (name, ours), theirs in zip(found.items(), expected, strict=True):
        _compare(name, ours, theirs)


def _compare(name: str, ours: torch.Tensor | None, theirs: torch.Tensor | None) -> None:
    assert ours is not None and theirs is not None
    ours, theirs = ours.cpu().double(), theirs.cpu().double()
    error = float((ours - theirs).norm() / theirs.norm())
    if not error <= _TOLERANCE:  # also if it is NaN
        raise ArithmeticError(f"the {name} has a relative error of {error:.1e}")
