"""The implementations that are timed, each as one function of the same inputs."""

import importlib.util
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from gatlab.backends import BackendError, backend_status
from gatlab.backends._choice import BACKENDS
from gatlab.bench._bare_cudnn import BareCudnn
from gatlab.bench._workloads import Workload
from gatlab.graph import CscGraph
from gatlab.ops import mha_gat, mha_gat_v2
from gatlab.ops._attention_checks import check_attention

PYG = ("pyg", "pyg-compiled")
BARE_CUDNN = ("cudnn-cached", "cudnn-per-call")  # by where the workspace comes from
DROPOUT = 0.5


class Inputs:
    """A workload's seeded tensors, on a device."""

    def __init__(self, workload: Workload, edge_index: Tensor) -> None:
        device, dtype = edge_index.device, getattr(torch, workload.dtype)
        generator = torch.Generator(device).manual_seed(0)
        nodes, dim = workload.graph.num_nodes, workload.heads * workload.width

        def draw(*shape: int) -> Tensor:
            return torch.randn(shape, generator=generator, device=device).to(dtype)

        self.workload = workload
        # Sorted edges are PyG's best case too: its sums then write to memory in order.
        self.edge_index = (
            edge_index if workload.fresh else edge_index[:, edge_index[1].argsort(stable=True)]
        )
        self.graph = CscGraph.from_edge_index(self.edge_index, nodes)
        self.x = draw(nodes, dim).requires_grad_()
        self.weights = draw(dim if workload.op == "gat_v2" else 2 * dim) / workload.width**0.5
        self.upstream = draw(nodes, dim)


class Contender(NamedTuple):
    forward: Callable[[bool], Tensor]  # takes whether to apply dropout
    backward: Callable[[Tensor], Any]
    # From backward's result to the gradients of the features and the weights. It is not timed.
    gradients: Callable[[Any], Sequence[Tensor]] = tuple


def _by_autograd(
    forward: Callable[[bool], Tensor], leaves: list[Tensor], grad: Tensor
) -> Contender:
    return Contender(forward, lambda output: torch.autograd.grad(output, leaves, grad))


def known() -> list[str]:
    return [*BACKENDS, *PYG, *BARE_CUDNN]


def available(device: torch.device) -> list[str]:
    """The usable backends, and PyG if it is installed."""
    elsewhere = {"cpu", "emulated"} if device.type != "cpu" else {"cudnn", "triton", "emulated"}
    names = [
        name for name, status in backend_status().items() if status.usable and name not in elsewhere
    ]
    return names + (list(PYG) if importlib.util.find_spec("torch_geometric") else [])


def prepare(name: str, inputs: Inputs) -> Contender:
    if name in BARE_CUDNN:
        return _bare_cudnn(inputs, cached=name == "cudnn-cached")
    return _pyg(inputs, compiled=name == "pyg-compiled") if name in PYG else _gatlab(inputs, name)


def _gatlab(inputs: Inputs, backend: str) -> Contender:
    workload, weights = inputs.workload, inputs.weights.clone().requires_grad_()
    op: Any = mha_gat_v2 if workload.op == "gat_v2" else mha_gat
    mask_shape = (workload.heads, workload.graph.num_edges)

    def forward(dropout: bool) -> Tensor:
        graph = inputs.graph
        if workload.fresh:
            graph = CscGraph.from_edge_index(inputs.edge_index, workload.graph.num_nodes)
        mask = F.dropout(torch.ones(mask_shape, device=graph.device), DROPOUT) if dropout else None
        return op(
            graph, inputs.x, weights, dropout_mask=mask, num_heads=workload.heads, backend=backend
        )

    return _by_autograd(forward, [inputs.x, weights], inputs.upstream)


def _bare_cudnn(inputs: Inputs, cached: bool) -> Contender:
    workload = inputs.workload
    if workload.fresh:
        raise BackendError("The bare calls are prepared for one graph.")
    request = check_attention(
        f"mha_{workload.op}", inputs.graph, inputs.x.detach(), inputs.weights, None, None,
        workload.heads, True, "leaky_relu", 0.2, False, False, False, False,
    )  # fmt: skip
    bare = BareCudnn(request, inputs.upstream, cached)
    return Contender(bare.forward, bare.backward, bare.gradients)


def _pyg(inputs: Inputs, compiled: bool) -> Contender:
    """Its layer with the projections taken out, which leaves what gatlab's operation computes."""
    from torch_geometric import nn

    workload, v2 = inputs.workload, inputs.workload.op == "gat_v2"
    with torch.random.fork_rng([]):
        layer = (nn.GATv2Conv if v2 else nn.GATConv)(
            workload.heads * workload.width, workload.width, workload.heads,
            dropout=DROPOUT, add_self_loops=False, bias=False,
        )  # fmt: skip
    for projection in ("lin_l", "lin_r") if v2 else ("lin",):
        setattr(layer, projection, torch.nn.Identity())
    parts = inputs.weights.view(-1, 1, workload.heads, workload.width)
    weights = [torch.nn.Parameter(part.clone()) for part in parts]
    for name, parameter in zip(("att",) if v2 else ("att_src", "att_dst"), weights, strict=True):
        setattr(layer, name, parameter)
    if compiled:
        torch.compiler.reset()  # or the ninth workload would pass the limit on recompilations
    call = torch.compile(layer, dynamic=False) if compiled else layer

    def forward(dropout: bool) -> Tensor:
        if layer.training != dropout:
            layer.train(dropout)
        return call(inputs.x, inputs.edge_index)

    return _by_autograd(forward, [inputs.x, *weights], inputs.upstream)


def spmm(inputs: Inputs) -> Callable[[], Tensor] | None:
    """One weighted gather of the same rows by PyTorch's sparse product, if it has that dtype."""
    graph, x = inputs.graph, inputs.x.detach()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse")
        matrix = torch.sparse_csr_tensor(
            graph.offsets.int(), graph.indices.int(), x.new_full((graph.num_edges,), 0.5),
            (graph.num_dst_nodes, graph.num_src_nodes), check_invariants=False,
        )  # fmt: skip
    try:
        matrix @ x
    except NotImplementedError:
        return None
    return lambda: matrix @ x
