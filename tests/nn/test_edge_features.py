"""Edge features: those of the self-loops, and the one shortcut, which must hide no call."""

import pytest
import torch
import torch.nn.utils.prune
import torch_geometric.nn as pyg

import gatlab
from gatlab import nn


def twins(kind="GATConv", edge_dim=3, **settings):
    theirs = getattr(pyg, kind)(5, 6, heads=4, edge_dim=edge_dim, **settings)
    ours = getattr(nn, kind)(5, 6, heads=4, edge_dim=edge_dim, **settings)
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def assert_same(ours, theirs, edge_dim=3):
    x, edges = torch.randn(30, 5), torch.randint(25, (2, 120))
    features = torch.randn(120, edge_dim, requires_grad=True)

    def results(layer):
        output = layer(x, edges, features)
        return output, *torch.autograd.grad(output.square().sum(), [features, *layer.parameters()])

    torch.testing.assert_close(results(ours), results(theirs), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("kind", ["GATConv", "GATv2Conv"])
@pytest.mark.parametrize("edge_dim", [1, 15, 16])
@pytest.mark.parametrize("fill_value", ["mean", "add", "max"])
def test_on_both_sides_of_each_threshold(kind, edge_dim, fill_value, device):
    assert_same(*twins(kind, edge_dim, fill_value=fill_value), edge_dim)


def test_gat_keeps_no_projected_row_per_edge():
    layer, sizes = nn.GATConv(5, 64, heads=2, edge_dim=3), []
    with torch.autograd.graph.saved_tensors_hooks(
        lambda x: sizes.append(x.numel()), lambda _: None
    ):
        layer(torch.randn(10, 5), torch.randint(10, (2, 1000)), torch.randn(1000, 3))
    assert 0 < max(sizes) < 1000 * 8


def test_nor_if_the_cpu_kernels_cannot_read_its_edge_features():
    layer, sizes = nn.GATConv(5, 64, heads=2, edge_dim=3, add_self_loops=False), []
    with torch.autograd.graph.saved_tensors_hooks(
        lambda x: sizes.append(x.numel()), lambda _: None
    ):
        layer(torch.randn(10, 5), torch.randint(10, (2, 1000)), torch.randn(3, 1000).T)
    assert 0 < max(sizes) < 1000 * 8


class Doubled(torch.nn.Module):
    def forward(self, weight):
        return 2 * weight


def replace_forward(layer):
    forward = layer.lin_edge.forward
    layer.lin_edge.forward = lambda rows: forward(rows).tanh()


CHANGES = {
    "a hook after": lambda it: it.lin_edge.register_forward_hook(lambda _, __, out: out.tanh()),
    "a hook before": lambda it: it.lin_edge.register_forward_pre_hook(lambda _, x: x[0].abs()),
    "a backward hook": lambda it: it.lin_edge.register_full_backward_hook(
        lambda _, grads, __: (3 * grads[0],)
    ),
    "pruning": lambda it: torch.nn.utils.prune.l1_unstructured(it.lin_edge, "weight", 0.5),
    "a parametrization": lambda it: torch.nn.utils.parametrize.register_parametrization(
        it.lin_edge, "weight", Doubled()
    ),
    "another module": lambda it: setattr(
        it, "lin_edge", torch.nn.Sequential(it.lin_edge, torch.nn.ReLU())
    ),
    "another forward": replace_forward,
    "a bias": lambda it: setattr(it.lin_edge, "bias", torch.nn.Parameter(torch.ones(24))),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_projection_of_the_edges_is_called(change):
    layers = twins()
    for layer in layers:
        CHANGES[change](layer)
    assert_same(*layers)


def test_a_hook_for_all_modules_sees_that_projection():
    layer, seen = twins()[0], []
    with torch.nn.modules.module.register_module_forward_hook(lambda it, *_: seen.append(it)):
        layer(torch.randn(3, 5), torch.tensor([[0], [1]]), torch.ones(1, 3))
    assert layer.lin_edge in seen


def test_a_graph_first_seen_in_inference_mode_still_trains():
    layer, x, edges = twins()[0], torch.randn(9, 5), torch.randint(9, (2, 30))
    features = torch.randn(30, 3, requires_grad=True)
    with torch.inference_mode():
        layer(x, edges, features)
    layer(x, edges, features).square().sum().backward()
    assert features.grad.any()


def test_a_hubs_self_loop_gets_the_mean_of_16_bit_features(conv, device):
    """Summed in bf16, 5,000 ones would stop at 256."""
    layer, seen = conv(2, 2, edge_dim=1).bfloat16(), []
    layer.lin_edge.register_forward_pre_hook(lambda _, rows: seen.append(rows[0]))
    edges = torch.tensor([[1], [0]]).expand(2, 5000)
    layer(torch.ones(2, 2).bfloat16(), edges, torch.ones(5000, 1).bfloat16())
    assert seen[0][-2:, 0].tolist() == [1, 0]


def test_deterministic_covers_the_self_loops_features(conv, device):
    layer = conv(4, 4, edge_dim=3, deterministic=True)
    inputs = torch.randn(50, 4), torch.randint(50, (2, 200_000)), torch.randn(200_000, 3)

    def gradients():
        return torch.autograd.grad(layer(*inputs).square().sum(), list(layer.parameters()))

    torch.testing.assert_close(gradients(), gradients(), rtol=0, atol=0)


def test_features_that_change_between_passes(device):
    pairs = [twins(), twins("GATv2Conv"), twins()]
    x, edges, features = torch.randn(30, 5), torch.randint(25, (2, 120)), torch.randn(120, 3)
    for graph in (edges, edges, gatlab.CscGraph.from_edge_index(edges, 30)):
        for ours, theirs in pairs:
            torch.testing.assert_close(ours(x, graph, features), theirs(x, edges, features))
        features.data.normal_()  # which no version counter shows


BETWEEN_LAYERS = {
    "an edit": lambda layer, edges, features: features.mul_(2),
    "through .data": lambda layer, edges, features: features.data.mul_(2),
    "through DLPack": lambda layer, edges, features: torch.from_dlpack(features).mul_(2),
    "another fill": lambda layer, edges, features: setattr(layer, "fill_value", "max"),
    "other edges": lambda layer, edges, features: edges.copy_(edges.flip(0)),
    "a gradient": lambda layer, edges, features: features.requires_grad_(),
}


@pytest.mark.parametrize("change", BETWEEN_LAYERS)
def test_a_change_between_two_layers_is_seen(change, device):
    (first, _), (ours, theirs) = twins(), twins()
    x, edges, features = torch.randn(30, 5), torch.randint(25, (2, 120)), torch.randn(120, 3)
    first(x, edges, features)
    BETWEEN_LAYERS[change](ours, edges, features)
    theirs.fill_value = ours.fill_value
    torch.testing.assert_close(ours(x, edges, features), theirs(x, edges, features))


def test_an_edit_by_numpy_between_two_layers_is_seen():
    (first, _), (ours, theirs) = twins(), twins()
    x, edges, features = torch.randn(30, 5), torch.randint(25, (2, 120)), torch.randn(120, 3)
    first(x, edges, features)
    features.numpy()[:] *= 2
    torch.testing.assert_close(ours(x, edges, features), theirs(x, edges, features))


@pytest.mark.gpu
def test_a_cuda_graph_of_a_later_layer_reads_the_features_itself():
    with torch.device("cuda"), torch.no_grad():
        (first, _), (ours, theirs) = twins(), twins()
        x, edges, features = torch.randn(30, 5), torch.randint(25, (2, 120)), torch.randn(120, 3)
        first(x, edges, features), ours(x, edges, features), first(x, edges, features)
        with torch.cuda.graph(recording := torch.cuda.CUDAGraph()):
            output = ours(x, edges, features)
        features.normal_()
        recording.replay()
        torch.testing.assert_close(output, theirs(x, edges, features))
