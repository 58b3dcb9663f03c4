"""What autograd does with a fused layer. The right result is that of its parent's `forward`."""

import pytest
import torch
import torch.nn.utils.prune
from torch.utils.checkpoint import checkpoint

import gatlab
from gatlab import nn
from support.targets import Target, target_fixture

own_kernels = target_fixture(lambda target: target.backend in ("cpu", "triton"))


@pytest.fixture
def both_ways(monkeypatch):
    """Runs a function of the layer's output fused and by messages, with the same edges dropped."""

    def compare(layer, inputs, results):
        backend, found = layer.backend, []
        torch.manual_seed(3)
        output = layer(*inputs)
        found.append((output, results(output)))
        if layer.dropout:
            torch.manual_seed(3)
            factors = dropped_like(layer, inputs)
            monkeypatch.setattr(torch.nn.functional, "dropout", lambda alpha, **_: alpha * factors)
        layer.backend = "auto"
        with layer.register_message_forward_hook(lambda *_: None):
            output = layer(*inputs)
            found.append((output, results(output)))
        layer.backend = backend
        torch.testing.assert_close(*found, rtol=1e-4, atol=1e-4)

    return compare


def dropped_like(layer, inputs):
    """A seed drops the same edges for every score, and GAT returns its attention after dropout."""
    loops = getattr(layer, "add_self_loops", False)
    graph = gatlab.CscGraph.from_edge_index(inputs[1], len(inputs[0]))
    x = inputs[0].new_zeros(len(inputs[0]), layer.heads)
    _, attention = gatlab.mha_gat_v2(
        graph.with_self_loops() if loops else graph, x, x[0], num_heads=layer.heads,
        dropout=layer.dropout, return_attention_weights=True, backend=layer.backend,
    )  # fmt: skip
    return (attention.T > 0) / (1 - layer.dropout)


def first_projection(layer):
    return next(child for name, child in layer.named_children() if name.startswith("lin"))


def inputs_on(device):
    x, edge_attr = (torch.randn(n, 3, device=device, requires_grad=True) for n in (9, 20))
    return x, torch.randint(9, (2, 20), device=device), edge_attr


def leaves_of(layer, inputs):
    return [each for each in (*inputs, *layer.parameters()) if each.requires_grad]


def test_every_gradient_with_dropout(any_conv, target, both_ways):
    if not target.native:
        target = type(target)("auto", target.device)
    layer = any_conv(3, 4, 2, edge_dim=3, dropout=0.3, backend=target.backend).to(target.device)
    inputs = inputs_on(target.device)
    leaves = leaves_of(layer, inputs)
    both_ways(layer, inputs, lambda output: torch.autograd.grad(output.sin().sum(), leaves))


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (nn.GATConv, {"in_channels": (3, 3), "concat": False}),
        (nn.GATConv, {"bias": False, "add_self_loops": False}),
        (nn.GATv2Conv, {"share_weights": True}),
        (nn.GATv2Conv, {"bias": False, "concat": False, "negative_slope": 1.0}),
        (nn.TransformerConv, {"concat": False}),
        (nn.TransformerConv, {"bias": False, "root_weight": False}),
    ],
)
def test_other_settings(kind, settings, device, both_ways):
    layer = kind(**{"in_channels": 3, "out_channels": 4, "heads": 2} | settings)
    if settings.get("root_weight") is False:
        layer.lin_skip.requires_grad_(False)
    inputs = inputs_on(device)[:2]
    leaves = leaves_of(layer, inputs)
    both_ways(layer, inputs, lambda output: torch.autograd.grad(output.sin().sum(), leaves))


def test_a_second_derivative(any_conv, device, both_ways):
    layer, inputs = any_conv(3, 4, 2, edge_dim=3, dropout=0.3), inputs_on(device)
    leaves = leaves_of(layer, inputs)

    def second(output):
        first = torch.autograd.grad(output.sin().sum(), leaves, create_graph=True)
        return torch.autograd.grad(sum(each.square().mean() for each in first) / 100, leaves)

    both_ways(layer, inputs, second)


def test_a_batch_of_upstream_gradients(any_conv, device, both_ways):
    layer, inputs, upstream = any_conv(3, 4, 2, edge_dim=3), inputs_on(device), torch.randn(2, 9, 8)
    leaves = leaves_of(layer, inputs)
    both_ways(
        layer, inputs, lambda out: torch.autograd.grad(out, leaves, upstream, is_grads_batched=True)
    )


def test_any_other_parameter_may_be_frozen(any_conv, both_ways):
    layer, inputs = any_conv(3, 4, 2, edge_dim=3), [each.detach() for each in inputs_on("cpu")]
    for one in layer.parameters():
        layer.requires_grad_(False)
        for each in (one, first_projection(layer).weight, layer.lin_edge.weight):
            each.requires_grad_()
        both_ways(layer, inputs, lambda out, one=one: torch.autograd.grad(out.sin().sum(), one))


@pytest.mark.parametrize("create_graph", [False, True])
def test_backward_may_run_under_autocast(any_conv, device, create_graph):
    layer, inputs = any_conv(3, 4, 2, edge_dim=3), inputs_on(device)
    loss = layer(*inputs).sin().sum()
    (exact,) = torch.autograd.grad(loss, inputs[0], retain_graph=True)
    with torch.autocast(device, torch.bfloat16):
        (rounded,) = torch.autograd.grad(loss, inputs[0], create_graph=create_graph)
    assert (rounded - exact).norm() < 0.02 * exact.norm()


def test_checkpointing_and_an_edit_of_the_output(any_conv, target):
    layer = any_conv(3, 4, 2, edge_dim=3, dropout=0.3, backend=target.backend).to(target.device)
    inputs, found = inputs_on(target.device), []
    for call in (layer, lambda *given: checkpoint(layer, *given, use_reentrant=False)):
        torch.manual_seed(3)
        found.append(torch.autograd.grad(call(*inputs).relu_().sum(), leaves_of(layer, inputs)))
    torch.testing.assert_close(*found)


def test_an_edit_of_a_weight_before_backward_is_refused(any_conv):
    layer, inputs = any_conv(3, 4), inputs_on("cpu")[:2]
    output = layer(*inputs)
    with torch.no_grad():
        first_projection(layer).weight.mul_(2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        output.sum().backward()


def test_a_frozen_layer_holds_on_to_none_of_its_inputs(any_conv, device):
    layer = any_conv(16, 8, 2, edge_dim=3).requires_grad_(False)
    x, (_, edge_index, _) = torch.randn(9, 16, requires_grad=True), inputs_on(device)
    with torch.inference_mode():
        edge_attr = torch.randn(20, 3)
    expected = torch.autograd.grad((x + layer(x, edge_index, edge_attr)).sin().sum(), x)
    h = x * 1
    h += layer(h, edge_index, edge_attr)
    torch.testing.assert_close(torch.autograd.grad(h.sin().sum(), x), expected)


@pytest.mark.parametrize("edges_learn", [False, True])
def test_gradients_are_row_major(any_conv, edges_learn):
    layer, (x, edge_index, edge_attr) = any_conv(3, 9, 2, edge_dim=3), inputs_on("cpu")
    output = layer(x, edge_index, edge_attr.detach().requires_grad_(edges_learn))
    gradients = torch.autograd.grad(output.sum(), list(layer.parameters()))
    assert all(gradient.is_contiguous() for gradient in gradients)


def test_whole_numbers_as_edge_features_become_floats_in_the_mean(conv):
    layer, (x, edge_index, _) = conv(3, 8, 2, edge_dim=3), inputs_on("cpu")
    one_hot = torch.nn.functional.one_hot(torch.randint(3, (20,)), 3)
    torch.testing.assert_close(layer(x, edge_index, one_hot), layer(x, edge_index, one_hot.float()))


def transposed_copy(tensor):
    return tensor.T.contiguous().T if tensor.ndim == 2 else tensor


def with_fixed_edge_features(target):
    layer = nn.GATv2Conv(3, 8, 2, edge_dim=3, backend=target.backend).to(target.device)
    x, edge_index, edge_attr = inputs_on(target.device)
    return layer, (x, edge_index, edge_attr.detach())


@pytest.mark.parametrize("pack", [torch.clone, transposed_copy])
def test_saved_tensors_that_a_hook_has_replaced(own_kernels, pack):
    layer, inputs = with_fixed_edge_features(own_kernels)
    leaves = leaves_of(layer, inputs)
    expected = torch.autograd.grad(layer(*inputs).sin().sum(), leaves)
    with torch.autograd.graph.saved_tensors_hooks(pack, lambda tensor: tensor):
        loss = layer(*inputs).sin().sum()
    torch.testing.assert_close(torch.autograd.grad(loss, leaves), expected, rtol=1e-4, atol=1e-4)


def test_a_weight_that_the_kernels_read_is_freed_before_backward():
    layer, inputs = with_fixed_edge_features(Target("cpu", "cpu"))
    loss = layer(*inputs).sum()
    layer.lin_edge.weight.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="has been freed"):
        loss.backward()
