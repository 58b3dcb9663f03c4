"""Compiles the kernels for a GPU that is not there, and prints each one's name and target.

Run as `python compile_only.py CAPABILITY SCORE DTYPE`, without TRITON_INTERPRET.
"""

import re
import sys
from types import SimpleNamespace
from unittest import mock

import torch
import triton
from triton.backends.compiler import GPUTarget

from gatlab import CscGraph, nn
from gatlab.backends.triton import TritonBackend, _launch, _layers, _tiling
from gatlab.graph.internal import topology_of
from gatlab.nn._one_step import _tensors_of
from support.problems import Problem, hubs_on_both_sides
from support.targets import Target

capability, score, dtype = sys.argv[1:]
triton.runtime.driver.set_active(
    SimpleNamespace(
        get_current_target=lambda: GPUTarget("cuda", int(capability), 32),
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
    )
)


def compile_kernel(self, kernel, count, *arguments):
    compiled = kernel.warmup(*arguments, grid=(1,), **self._options)
    assert compiled.asm["cubin"]
    print(kernel.__name__, re.search(r"\.target (\w+)", compiled.asm["ptx"])[1])


def constants_as_on_a_gpu(options, inputs):
    return _tiling.constants(options, inputs._replace(key=inputs.key.to("meta")))


with (
    mock.patch.object(_launch.Kernels, "start", compile_kernel),
    mock.patch.object(_launch, "constants", constants_as_on_a_gpu),
    mock.patch.object(TritonBackend, "why_not", return_value=None),
):
    problem = Problem(
        score=score, dtype=getattr(torch, dtype), edge_index=hubs_on_both_sides(37, 1000),
        edge_features=True, mask=True,
    )  # fmt: skip
    leaves = problem.leaves("cpu")
    result = problem.call(Target("triton", "cpu"), problem.graph("cpu"), leaves)
    problem.differentiate(result, leaves)
    if score == "simple":  # the layers' own kernels, which are the same for every score
        layer, x = nn.TransformerConv(5, 3, 2, edge_dim=4), torch.randn(9, 5, requires_grad=True)
        edge_index, edge_attr = torch.randint(9, (2, 20)), torch.randn(20, 4)
        graph = topology_of(CscGraph.from_edge_index(edge_index, 9))
        _layers.convert_by_counting(edge_index, 9, 9, True)
        _layers.append_loop_features(graph, edge_attr, torch.arange(9), 9, True)
        tensors = _tensors_of(layer, x, edge_attr, 6)
        _layers.gradients(tensors, tensors._replace(x=True, edge=False), _layers.project(tensors))
