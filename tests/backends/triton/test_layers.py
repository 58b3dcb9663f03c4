"""A layer on the Triton kernels, which also add its bias, gives PyTorch Geometric's result."""

import pytest
import torch

from gatlab import nn
from support.layers import assert_as_in_fp64, layer_problem
from support.targets import target_fixture

launch = pytest.importorskip("gatlab.backends.triton.launch", reason="needs Triton")
target = target_fixture(lambda target: target.backend == "triton")


@pytest.fixture
def launches(monkeypatch):
    names, start = [], launch.Kernels.start

    def record(self, kernel, *arguments):
        names.append(kernel.__name__)
        start(self, kernel, *arguments)

    monkeypatch.setattr(launch.Kernels, "start", record)
    return names


def problem(kind, device, *sizes, **settings):
    return layer_problem(kind, "triton", device, *sizes, **settings)


LAYERS = {
    "gat": (nn.GATConv, {"edge_dim": 5}),
    "gat, bare": (nn.GATConv, {"bias": False, "concat": False}),
    "gat_v2": (nn.GATv2Conv, {"edge_dim": 1, "concat": False}),
    "dot": (nn.TransformerConv, {"edge_dim": 2, "concat": False}),
    "dot, bare": (nn.TransformerConv, {"bias": False, "root_weight": False}),
}


@pytest.mark.parametrize("name", LAYERS)
def test_every_gradient(name, target):
    kind, settings = LAYERS[name]
    assert_as_in_fp64(*problem(kind, target.device, **settings))


def test_several_tiles_on_every_side(target):
    settings = {"out_channels": 35, "edge_dim": 17}
    assert_as_in_fp64(*problem(nn.GATConv, target.device, 70, 70, 67, **settings))


@pytest.mark.large
@pytest.mark.parametrize("kind", [nn.GATConv, nn.GATv2Conv, nn.TransformerConv])
@pytest.mark.parametrize(("nodes", "edges", "width"), [(3201, 6900, 130), (70_001, 200_000, 100)])
def test_many_rows_and_a_hub(kind, nodes, edges, width, target):
    settings = {"out_channels": 47, "edge_dim": 8, "concat": nodes < 5000}
    layer, x, edge_index, edge_attr = problem(kind, target.device, nodes, edges, width, **settings)
    assert_as_in_fp64(layer, x, edge_index, edge_attr)
    edge_index = edge_index.clone()
    edge_index[1, ::7] = 5
    assert_as_in_fp64(layer, x, edge_index, edge_attr)


def test_a_step_on_a_new_graph_takes_seven_launches(target, launches):
    layer, *inputs = problem(nn.GATConv, target.device, edge_dim=5)
    layer(*inputs).sum().backward()
    assert len(launches) == 7, launches


@pytest.mark.parametrize("self_loops", [False, True])
def test_summed_loop_features_and_a_node_without_edges(self_loops, target):
    layer, x, edge_index, edge_attr = problem(
        nn.GATConv, target.device, edge_dim=5, fill_value="add"
    )
    edge_index %= 4
    edge_index[0] += 0 if self_loops else 4
    assert_as_in_fp64(layer, x, edge_index, edge_attr)


def test_edge_features_that_learn(target):
    layer, x, edge_index, edge_attr = problem(nn.GATConv, target.device, edge_dim=5)
    assert_as_in_fp64(layer, x, edge_index, edge_attr.requires_grad_())


@pytest.mark.parametrize("odd", ["parameters", "x", "edge_attr"])
def test_tensors_that_kernels_cannot_read_as_they_are(odd, target):
    layer, x, edge_index, edge_attr = problem(nn.GATConv, target.device, edge_dim=5)
    if odd == "parameters":  # views of one flat buffer, as some optimizers make them
        flat = torch.nn.utils.parameters_to_vector(layer.parameters())
        torch.nn.utils.vector_to_parameters(torch.cat([flat[:1], flat])[1:], layer.parameters())
    elif odd == "x":
        x = x.detach().T.contiguous().T.requires_grad_()
    else:
        edge_attr = edge_attr.repeat(1, 2)[:, ::2]
    assert_as_in_fp64(layer, x, edge_index, edge_attr)


@pytest.mark.parametrize("settings", [{}, {"edge_dim": 5, "deterministic": True}], ids=str)
def test_gradients_add_up_over_two_passes_and_repeat_exactly(target, settings):
    layer, *inputs = problem(nn.GATConv, target.device, **settings)
    layer(*inputs).sum().backward()
    once = [2 * parameter.grad for parameter in layer.parameters()]
    layer(*inputs).sum().backward()
    twice = [parameter.grad for parameter in layer.parameters()]
    torch.testing.assert_close(once, twice, rtol=0, atol=0)
