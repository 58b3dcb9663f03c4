"""Inside a layer, the kernels project a few features per edge themselves.

GAT needs no such row: it gives the kernels one number per edge and head.
"""

import pytest
import torch

from gatlab import nn
from gatlab._native import _C
from gatlab.backends import cpu
from gatlab.backends.interface import BACKENDS
from gatlab.bench._instruments import peak_bytes
from support.layers import assert_as_in_fp64, layer_problem

pytestmark = pytest.mark.parametrize("kind", [nn.GATConv, nn.GATv2Conv, nn.TransformerConv])


def problem(kind, **settings):
    return layer_problem(kind, "auto", "cpu", **{"out_channels": 8, "edge_dim": 3} | settings)


@pytest.mark.parametrize("instruction_set", ["best", "portable"])
@pytest.mark.parametrize(
    ("heads", "width", "edge_dim"), [(1, 8, 1), (3, 19, 8), (2, 47, 5), (11, 9, 2)]
)
def test_every_gradient_with_hubs(kind, instruction_set, heads, width, edge_dim, monkeypatch):
    if instruction_set == "portable":
        monkeypatch.setattr(BACKENDS["cpu"], "instruction_set", _C.InstructionSet.portable)
    answers, real = [], cpu.CpuBackend.projects_edges
    monkeypatch.setattr(
        cpu.CpuBackend, "projects_edges", lambda *given: answers.append(real(*given)) or answers[-1]
    )
    settings = {"heads": heads, "out_channels": width, "edge_dim": edge_dim, "concat": heads == 3}
    layer, x, edge_index, edge_attr = problem(kind, nodes=300, edges=4000, **settings)
    edge_index[0, :1500], edge_index[1, 1400:2900] = 3, 4
    assert_as_in_fp64(layer, x, edge_index, edge_attr)
    assert answers == [kind is not nn.GATConv]


@pytest.mark.parametrize("edge_dim", range(1, 10))
def test_each_number_of_features(kind, edge_dim):
    assert_as_in_fp64(*problem(kind, heads=3, out_channels=11, edge_dim=edge_dim))


def test_the_kernels_refuse_more_features_than_they_were_compiled_for(kind, monkeypatch):
    monkeypatch.setattr(cpu, "_MAX_EDGE_FEATURES", 9)
    layer, *inputs = problem(nn.GATv2Conv if kind is nn.GATConv else kind, edge_dim=9)
    with pytest.raises(ValueError, match="1 to kMaxFeatures fp32 edge features"):
        layer(*inputs)


@pytest.mark.parametrize("odd", ["narrow heads", "learned features", "a view of features"])
def test_what_the_kernels_leave_to_pytorch(kind, odd):
    layer, x, edge_index, edge_attr = problem(kind, out_channels=7 if odd == "narrow heads" else 8)
    edge_attr = edge_attr.T.contiguous().T if odd == "a view of features" else edge_attr
    assert_as_in_fp64(layer, x, edge_index, edge_attr.requires_grad_(odd == "learned features"))


def test_dropout_a_second_derivative_and_a_batch_of_gradients(kind, monkeypatch):
    (layer, *inputs), found = problem(kind, dropout=0.3), []
    leaves, upstream = [inputs[0], *layer.parameters()], torch.randn(2, 9, 16)
    for most in (8, 0):
        monkeypatch.setattr(cpu, "_MAX_EDGE_FEATURES", most)
        torch.manual_seed(1)
        output = layer(*inputs)
        plain = torch.autograd.grad(output, leaves, upstream[0], retain_graph=True)
        many = torch.autograd.grad(output, leaves, upstream, True, is_grads_batched=True)
        first = torch.autograd.grad(output.sin().sum(), leaves, create_graph=True)
        second = torch.autograd.grad(sum(each.square().sum() for each in first), leaves)
        found.append((output, plain, many, second))
    torch.testing.assert_close(*found, rtol=1e-3, atol=1e-3)


def test_edge_features_that_learn_under_vmap(kind):
    layer, x, edge_index, edge_attr = problem(kind)
    both = torch.stack([edge_attr, -edge_attr]).requires_grad_()
    outputs = [torch.vmap(lambda rows: layer(x, edge_index, rows))(both)]
    outputs.append(torch.stack([layer(x, edge_index, rows) for rows in both]))
    torch.testing.assert_close(*(torch.autograd.grad(out.sin().sum(), both) for out in outputs))


def test_an_activation_whose_input_is_exactly_zero(kind):
    layer, x, edge_index, edge_attr = problem(kind, bias=False)
    x.detach()[::2], edge_attr[edge_index[1] % 4 == 0] = 0, 0
    assert_as_in_fp64(layer, x, edge_index, edge_attr)


def test_saved_tensors_that_a_hook_has_compressed(kind):
    layer, *inputs = problem(kind, out_channels=19)
    expected = torch.autograd.grad(layer(*inputs).sum(), layer.lin_edge.weight)[0]
    with torch.autograd.graph.saved_tensors_hooks(
        lambda it: it.half() if it.is_floating_point() else it.T.contiguous().T,
        lambda it: it.float() if it.is_floating_point() else it,
    ):
        loss = layer(*inputs).sum()
    found = torch.autograd.grad(loss, layer.lin_edge.weight)[0]
    assert (found - expected).norm() < 0.02 * expected.norm()


def test_without_a_backward_pass_the_output_is_the_same(kind):
    layer, *inputs = problem(kind, out_channels=19)
    with torch.no_grad():
        output = layer(*inputs)
    torch.testing.assert_close(output, layer(*inputs))


def test_a_step_stores_no_row_per_edge(kind):
    layer, *inputs = problem(kind, nodes=100, edges=20_000, out_channels=128)
    peak = peak_bytes(lambda: layer(*inputs).sum().backward(), torch.device("cpu"))
    assert peak < 20_000 * 256 * 4 / 4


def test_any_number_of_threads_gives_the_same_bits(kind):
    (layer, *inputs), found, before = problem(kind, edges=5000), [], torch.get_num_threads()
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            found += torch.autograd.grad(layer(*inputs).sin().sum(), layer.lin_edge.weight)
    finally:
        torch.set_num_threads(before)
    assert torch.equal(*found)
