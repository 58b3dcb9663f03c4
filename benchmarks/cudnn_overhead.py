"""What gatlab's checks, custom op and autograd add to cuDNN's own calls.

Run on a GPU: python benchmarks/cudnn_overhead.py
"""

import functools
import statistics
from collections.abc import Callable
from typing import Any

import torch

import gatlab
from gatlab._native import _C
from gatlab.backends.cudnn._discovery import find_cudnn
from gatlab.bench._instruments import time_ms
from gatlab.bench._workloads import GRAPHS


def bare_step(
    graph: gatlab.CscGraph, x: torch.Tensor, w: torch.Tensor, upstream: torch.Tensor, heads: int
) -> tuple[Callable[[], None], list[torch.Tensor]]:
    """The two calls into cuDNN, with every buffer and argument prepared. Keep the buffers."""
    v2, edges, dim = len(w) == x.shape[1], graph.num_edges, x.shape[1]
    arrays = [graph.offsets, graph.indices]
    shapes = [
        x.shape,
        x.shape,
        x.shape,
        w.shape,
        (2, heads, edges),
        (2, heads, edges),
        (edges, dim * v2),
    ]
    buffers = [x.new_empty(shape) for shape in shapes]
    output, grad_src, grad_dst, grad_w, scores, grad_scores, activations = (
        b.data_ptr() for b in buffers
    )
    fp32 = _C.DataType.float32
    common: dict[str, Any] = {
        "stream": torch.cuda.current_stream().cuda_stream,
        "graph": _C.GraphView(
            offsets=arrays[0].data_ptr(),
            indices=arrays[1].data_ptr(),
            num_src_nodes=len(x),
            num_dst_nodes=len(x),
            num_edges=edges,
            index_type=_C.IndexType.int32,
        ),
        "options": _C.AttentionOptions(
            num_heads=heads,
            concat_heads=True,
            activation=_C.Activation.leaky_relu,
            activation_alpha=0.2,
        ),
        "inputs": _C.AttentionInputs(
            src=x.data_ptr(), dst=x.data_ptr(), weights=w.data_ptr(), node_dim=dim, dtype=fp32
        ),
        "saved": _C.CudnnSavedState(scores=scores, activations=activations),
    }
    gradients = _C.AttentionGradients(
        output=upstream.data_ptr(),
        src=grad_src,
        dst=grad_dst,
        weights=grad_w,
        feature_dtype=fp32,
        weight_dtype=fp32,
    )
    workspace = _C.CudnnWorkspace(scores=grad_scores)
    library = find_cudnn().library
    forward = library.gat_v2_forward if v2 else library.gat_forward
    backward = library.gat_v2_backward if v2 else library.gat_backward

    def step() -> None:
        forward(**common, output=output)
        backward(**common, gradients=gradients, workspace=workspace)

    return step, arrays + buffers


def medians_ms(steps: list[Callable[[], Any]], trials: int) -> list[float]:
    """Wall time until the GPU is idle, in alternating trials after three to warm up."""
    times: list[list[float]] = [[] for _ in steps]
    for _ in range(3 + trials):
        for step, record in zip(steps, times, strict=True):
            record.append(time_ms(step, torch.device("cuda")))
    return [statistics.median(record[3:]) for record in times]


def compare(name: str, heads: int, width: int, v2: bool) -> None:
    spec = GRAPHS[name]
    edges = spec.edge_index().cuda().int()
    graph = gatlab.CscGraph.from_edge_index(edges[:, edges[1].argsort()], spec.num_nodes)
    x = torch.randn(spec.num_nodes, heads * width, device="cuda", requires_grad=True)
    w = (torch.randn(heads * width * (1 if v2 else 2), device="cuda") / width**0.5).requires_grad_()
    upstream = torch.randn_like(x)
    op = gatlab.mha_gat_v2 if v2 else gatlab.mha_gat
    forward = functools.partial(op, graph, x, w, num_heads=heads, backend="cudnn")
    bare, _buffers = bare_step(graph, x, w, upstream, heads)
    ours, theirs = medians_ms(
        [lambda: torch.autograd.grad(forward(), (x, w), upstream), bare],
        trials=500 if name == "small" else 30,
    )
    label = f"{name} {heads}x{width} {op.__name__}"
    print(f"{label:<26}{ours:>10.3f}{theirs:>10.3f}{ours / theirs:>8.2f}")


if __name__ == "__main__":
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, {find_cudnn()}")
    print(f"{'fp32 step, ms':<26}{'gatlab':>10}{'bare':>10}{'ratio':>8}")
    for workload in [("small", 8, 8), ("uniform", 8, 8), ("uniform", 4, 64)]:
        for second_version in (False, True):
            compare(*workload, second_version)
