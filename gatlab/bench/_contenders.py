"""The implementations that are timed, each as one function of the same inputs."""

import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gatlab.backends import BackendError, backend_status
from gatlab.backends.cudnn.bare import BareCudnn
from gatlab.backends.interface import BACKENDS, choose
from gatlab.bench._workloads import SCORE_OF, Workload
from gatlab.graph import CscGraph
from gatlab.ops.explain import OPERATIONS, checked_call

PYG = ("pyg", "pyg-compiled")
# For whole training steps on a GPU, as a CUDA graph.
CAPTURED = tuple(f"{name}-captured" for name in ("triton", "triton-compiled", *PYG))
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
        self.features = [
            draw(nodes, dim).requires_grad_() for _ in range(workload.feature_matrices)
        ]
        length = sum(SCORE_OF[workload.op].weight_parts(dim, 0).values())
        self.weights = [draw(length) / workload.width**0.5] if length else []
        self.upstream = draw(nodes, dim)


class Contender(NamedTuple):
    forward: Callable[[bool], Tensor]  # takes whether to apply dropout
    backward: Callable[[Tensor], Any]
    # From backward's result to the gradients of the features and then the weights. It is not timed.
    gradients: Callable[[Any], Sequence[Tensor]] = tuple


def _by_autograd(
    forward: Callable[[bool], Tensor], leaves: list[Tensor], grad: Tensor
) -> Contender:
    return Contender(forward, lambda output: torch.autograd.grad(output, leaves, grad))


def known() -> list[str]:
    return [*BACKENDS, *PYG, *CAPTURED, *BARE_CUDNN]


def available(device: torch.device) -> list[str]:
    """The usable backends, and PyG."""
    elsewhere = {"cpu", "emulated"} if device.type != "cpu" else {"cudnn", "triton", "emulated"}
    names = [
        name for name, status in backend_status().items() if status.usable and name not in elsewhere
    ]
    return names + list(PYG)


def prepare(name: str, inputs: Inputs) -> Contender:
    if name in CAPTURED:
        raise BackendError("Only whole training steps are captured.")
    if name in BARE_CUDNN:
        return _bare_cudnn(inputs, cached=name == "cudnn-cached")
    return _pyg(inputs, compiled=name == "pyg-compiled") if name in PYG else _gatlab(inputs, name)


def _gatlab(inputs: Inputs, backend: str) -> Contender:
    workload, op = inputs.workload, OPERATIONS[f"mha_{inputs.workload.op}"]
    leaves = [*inputs.features, *(part.clone().requires_grad_() for part in inputs.weights)]

    def forward(dropout: bool) -> Tensor:
        graph = inputs.graph
        if workload.fresh:
            graph = CscGraph.from_edge_index(inputs.edge_index, workload.graph.num_nodes)
        p = DROPOUT if dropout else 0.0
        return op(graph, *leaves, dropout=p, num_heads=workload.heads, backend=backend)

    return _by_autograd(forward, leaves, inputs.upstream)


def _bare_cudnn(inputs: Inputs, cached: bool) -> Contender:
    workload = inputs.workload
    if workload.fresh:
        raise BackendError("The bare calls are prepared for one graph.")
    operation, tensors = f"mha_{workload.op}", [*inputs.features, *inputs.weights]
    call = checked_call(
        OPERATIONS[operation], inputs.graph, *map(Tensor.detach, tensors), num_heads=workload.heads
    )
    choose(operation, "cudnn", call)  # which raises if cuDNN cannot run it
    bare = BareCudnn(call, inputs.upstream, cached)

    def gradients(_: None) -> list[Tensor]:
        key, query, value, _edge, weights = bare.gradients[:5]
        assert query is not None
        found = [key + query, weights] if value is None else [key, query, value]
        return [part.clone() for part in found if part is not None]

    return Contender(lambda dropout: bare.forward(), lambda output: bare.backward(), gradients)


def _pyg(inputs: Inputs, compiled: bool) -> Contender:
    """Its layer with the projections taken out, which leaves what gatlab's operation computes."""
    with torch.random.fork_rng([]):
        layer, x, weights = _PYG_LAYERS[inputs.workload.op](inputs)
    if compiled:
        torch.compiler.reset()  # or the ninth workload would pass the limit on recompilations
    call = torch.compile(layer, dynamic=False) if compiled else layer

    def forward(dropout: bool) -> Tensor:
        if layer.training != dropout:
            layer.train(dropout)
        return call(x, inputs.edge_index)

    return _by_autograd(forward, [*inputs.features, *weights], inputs.upstream)


def _pyg_gat(
    kind: str, projections: list[str], vectors: list[str], inputs: Inputs
) -> tuple[Any, Any, list[Tensor]]:
    from torch_geometric import nn

    heads, width = inputs.workload.heads, inputs.workload.width
    layer = getattr(nn, kind)(
        heads * width, width, heads, dropout=DROPOUT, add_self_loops=False, bias=False
    )
    for name in projections:
        setattr(layer, name, torch.nn.Identity())
    for name, part in zip(vectors, inputs.weights[0].view(-1, 1, heads, width), strict=True):
        setattr(layer, name, torch.nn.Parameter(part.clone()))
    return layer, inputs.features[0], [getattr(layer, name) for name in vectors]


def _pyg_transformer(inputs: Inputs) -> tuple[Any, Any, list[Tensor]]:
    from torch_geometric import nn

    heads, width = inputs.workload.heads, inputs.workload.width
    layer = nn.TransformerConv(heads * width, width, heads, dropout=DROPOUT, root_weight=False)
    key, query, value = inputs.features
    layer.lin_key = layer.lin_query = torch.nn.Identity()
    layer.lin_value = _Constant(value)
    return layer, (key, query), []


class _Constant(torch.nn.Module):
    def __init__(self, result: Tensor) -> None:
        super().__init__()
        self.result = result

    def forward(self, _: Tensor) -> Tensor:
        return self.result


# Each returns the layer, its input and its weights.
_PYG_LAYERS: dict[str, Callable[[Inputs], tuple[Any, Any, list[Tensor]]]] = {
    "gat": functools.partial(_pyg_gat, "GATConv", ["lin"], ["att_src", "att_dst"]),
    "gat_v2": functools.partial(_pyg_gat, "GATv2Conv", ["lin_l", "lin_r"], ["att"]),
    "simple": _pyg_transformer,
}


def spmm(inputs: Inputs) -> Callable[[], Tensor] | None:
    """One weighted gather of the same rows by PyTorch's sparse product, if it has that dtype."""
    graph, x = inputs.graph, inputs.features[0].detach()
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
