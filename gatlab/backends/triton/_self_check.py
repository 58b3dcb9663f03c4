"""A trial of the kernels, for GPUs on which they compile but have not been tested."""

from concurrent.futures import ThreadPoolExecutor

import torch

from gatlab.backends._projections import Layer, Projected
from gatlab.backends.reference import _backend as reference
from gatlab.backends.triton import _layers, _passes
from gatlab.graph import CscGraph
from gatlab.graph.internal import convert_by_sorting, topology_of
from gatlab.scores.internal import GAT, AttentionCall, AttentionInputs, AttentionOptions

_NODES, _EDGES, _HEADS, _WIDTH = 24, 600, 2, 8
_TOLERANCE = 1e-4  # of the conformance suite, in fp32


def why_it_fails(device: torch.device) -> str | None:
    # A new thread is outside the caller's `no_grad`, autocast, transforms and tracing.
    with ThreadPoolExecutor(1) as thread:
        error = thread.submit(_compare_with_reference, device).exception()
        error = error or thread.submit(_compare_layer_kernels, device).exception()
    return None if error is None else f"{type(error).__name__}: {error}"


def _compare_with_reference(device: torch.device) -> None:
    generator = torch.Generator().manual_seed(0)  # the user's own random numbers stay as they are

    def random(*shape: int) -> torch.Tensor:
        return torch.randn(shape, generator=generator, dtype=torch.float32).to(device)

    edge_index = torch.randint(_NODES, (2, _EDGES), generator=generator)
    edge_index[0, : _EDGES // 2] = edge_index[1, _EDGES // 2 :] = 0  # a hub has kernels of its own
    graph = CscGraph.from_edge_index(edge_index.to(device), _NODES)
    dim = _HEADS * _WIDTH
    x, weights, upstream = random(_NODES, dim), random(2 * dim), random(_NODES, dim)
    options = AttentionOptions(
        GAT, _HEADS, activation="leaky_relu", activation_alpha=0.2, needs_grad=True
    )
    call = AttentionCall(topology_of(graph), AttentionInputs(x, weights=weights), options)

    log_totals = x.new_empty(_NODES, _HEADS, 1)
    output, _ = _passes.run_forward(call, log_totals)
    gradients = _passes.run_backward(call, log_totals, upstream, None)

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


def _compare_layer_kernels(device: torch.device) -> None:
    """On the CPU, PyTorch's products are exact whatever the user's settings allow a GPU."""
    generator = torch.Generator().manual_seed(0)

    def random(*shape: int) -> torch.Tensor:
        return torch.randn(shape, generator=generator, dtype=torch.float32)

    edge_index = torch.randint(_NODES, (2, _EDGES), generator=generator)
    counted = _layers.convert_by_counting(edge_index.to(device), _NODES, _NODES, True)
    assert counted is not None
    right = convert_by_sorting(edge_index, _NODES, _NODES, True)
    ours, theirs = topology_of(counted.graph), topology_of(right.graph)
    _compare("order by destination", ours.edge_ids, theirs.edge_ids)
    _compare("order by source", ours.ids_by_source(), theirs.ids_by_source())

    x, weight, grad_y = random(_NODES, _WIDTH), random(_WIDTH, _WIDTH), random(_NODES, _WIDTH)
    others = None, None, None
    layer = Layer(x.to(device), None, None, (weight.to(device), *others), (None, *others), others)
    _compare("projection", _layers.project(layer).nodes[0], x @ weight.T)
    grad = Projected((grad_y.to(device), *others), None, None)
    found = _layers.gradients(layer, layer._replace(x=True), grad)
    _compare("gradient of a projection's input", found.x, grad_y @ weight)
    _compare("gradient of a projection's weight", found.weights[0], grad_y.T @ x)


def _compare(name: str, ours: torch.Tensor | None, theirs: torch.Tensor | None) -> None:
    assert ours is not None and theirs is not None
    ours, theirs = ours.cpu().double(), theirs.cpu().double()
    error = float((ours - theirs).norm() / theirs.norm())
    if not error <= _TOLERANCE:  # also if it is NaN
        raise ArithmeticError(f"the {name} has a relative error of {error:.1e}")
