"""A pytest plugin that sends the cpu backend's calls to the command in GATLAB_TEST_SERVER.

That is backends/cpu/server.cpp, built for another processor. A request is 19 settings as doubles,
and then 29 buffers, each after its size. The answer is those buffers again.
"""

import os
import struct
import subprocess

import pytest
import torch

from gatlab._native import _C
from gatlab.backends import _buffers as buffers
from gatlab.backends.cpu import CpuBackend
from gatlab.scores.score import dropout_rule

calls = []


def bytes_of(tensor):
    assert tensor.is_contiguous()
    return tensor.detach().as_strided([tensor.numel()], [1]).view(torch.uint8).numpy().data


def send(server, call, saved, results, by_source=None, gradients=None, grad_weight=None):
    graph, options, x = call.topology, call.options, buffers.dense_inputs(call.inputs)
    dtypes = x.key.dtype, *options.gradient_dtypes(x.key.dtype)
    weight = None if x.edge_weight is None else x.edge_weight.T.contiguous()
    edge = x.edge if weight is None else weight
    settings = [
        gradients is not None, getattr(_C.Variant, options.score.name),
        graph.num_src, graph.num_dst, graph.num_edges, buffers.INDEX_TYPES[graph.indices.dtype],
        options.num_heads, options.concat_heads, getattr(_C.Activation, options.activation),
        options.activation_alpha, options.norm_by_dim,
        x.key.shape[1], 0 if edge is None else edge.shape[1],
        *(buffers.DATA_TYPES[dtype] for dtype in dtypes), 0 if weight is None else len(weight),
        *dropout_rule(options.dropout),
    ]  # fmt: skip
    tensors = [
        graph.offsets, graph.indices, graph.edge_ids, *x[:7], x.dropout_mask, *saved,
        call.dropout_seed, *results,
        *(by_source or [None] * 3), *(gradients or [None] * 7)[:7], None,
        weight, grad_weight,
    ]  # fmt: skip
    memory = [b"" if each is None else bytes_of(each) for each in tensors]
    server.stdin.write(struct.pack("19d", *(getattr(each, "value", each) for each in settings)))
    for each in memory:
        server.stdin.write(struct.pack("q", len(each)) + each)
    server.stdin.flush()
    for each in filter(len, memory):
        assert server.stdout.readinto(each) == len(each), "The server has crashed"
    calls.append(options.score.name)


@pytest.fixture(scope="session", autouse=True)
def _run_on_the_server():
    def forward(_, call, saved):
        results = buffers.allocate_results(call)
        send(server, call, saved, results)
        return results

    def backward(_, call, saved, *upstream):
        dtypes = call.options.gradient_dtypes(call.inputs.key.dtype)
        gradients = buffers.allocate_gradients(call.inputs, *dtypes, call.topology.padded)
        upstream = [buffers.dense_or_none(each) for each in upstream]
        weight = (
            None if gradients.edge_weight is None else torch.empty(gradients.edge_weight.T.shape)
        )
        send(server, call, saved, upstream, call.topology.by_source(), gradients, weight)
        return (
            gradients if weight is None else gradients._replace(edge_weight=weight.T.contiguous())
        )

    command, pipe = os.environ["GATLAB_TEST_SERVER"].split(), subprocess.PIPE
    with (
        subprocess.Popen(command, stdin=pipe, stdout=pipe) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(CpuBackend, "attention_forward", forward)
        patch.setattr(CpuBackend, "attention_backward", backward)
        yield


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"{len(calls)} calls ran on the server")
