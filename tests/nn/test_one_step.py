"""A small call of a layer is one step of autograd. Nobody may see a difference but in time."""

import copy

import pytest
import torch
import torch.nn.utils.prune
from torch.utils.checkpoint import checkpoint

from gatlab import nn
from support.targets import target_fixture

own_kernels = target_fixture(lambda target: target.backend in ("cpu", "triton"))


def took_one_step(output):
    return type(output.grad_fn).__name__ == "_WholeLayerBackward"


@pytest.fixture
def both_ways(monkeypatch):
    """Runs a function of the layer's output in one step and in several, and compares."""

    def compare(layer, inputs, results):
        found = []
        for limit in (2**20, 0):
            limits = {"cpu": limit, "cuda": limit}
            monkeypatch.setattr("gatlab.nn._one_step._MOST_FEATURES", limits)
            torch.manual_seed(3)
            output = layer(*inputs)
            assert took_one_step(output) == bool(limit)
            found.append((output, results(output)))
        torch.testing.assert_close(*found, rtol=1e-4, atol=1e-4)

    return compare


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
        return torch.autograd.grad(sum(each.square().sum() for each in first), leaves)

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
        for each in (one, getattr(layer, layer._projections()[0]).weight, layer.lin_edge.weight):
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
        getattr(layer, layer._projections()[0]).weight.mul_(2)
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


@pytest.mark.parametrize("most", [0, 2**20], ids=["separate steps", "one step"])
@pytest.mark.parametrize("edges_learn", [False, True])
def test_gradients_are_row_major(any_conv, most, edges_learn, monkeypatch):
    monkeypatch.setattr("gatlab.nn._one_step._MOST_FEATURES", {"cpu": most})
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


def test_a_weight_that_is_freed_before_backward(own_kernels):
    layer, inputs = with_fixed_edge_features(own_kernels)
    loss = layer(*inputs).sum()
    layer.lin_edge.weight.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="has been freed"):
        loss.backward()


def halve(module, name):
    torch.nn.utils.prune.l1_unstructured(module, name, 0.5)


CHANGES = {
    "a hook": lambda it: it.lin_r.register_forward_hook(lambda _, __, out: out.tanh()),
    "another module": lambda it: setattr(it, "lin_l", torch.nn.Sequential(it.lin_l)),
    "a pruned projection": lambda it: halve(it.lin_l, "weight"),
    "a pruned vector": lambda it: halve(it, "att"),
    "a pruned bias": lambda it: halve(it, "bias"),
    "a slope of 0": lambda it: setattr(it, "negative_slope", 0.0),
    "a shared vector": lambda it: setattr(it, "att", torch.nn.Parameter(torch.randn(2, 4))),
    "a bias per node": lambda it: setattr(it, "bias", torch.nn.Parameter(torch.randn(9, 8))),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_layer_gives_the_result_of_single_messages(change):
    fused, inputs = nn.GATv2Conv(3, 4, 2), inputs_on("cpu")[:2]
    torch.nn.init.normal_(fused.bias)
    by_messages = copy.deepcopy(fused)
    by_messages.register_message_forward_hook(lambda *_: None)
    found = []
    for layer in (fused, by_messages):
        torch.manual_seed(1)
        CHANGES[change](layer)
        output = layer(*inputs)
        found.append((output, torch.autograd.grad(output.sin().sum(), leaves_of(layer, inputs))))
    torch.testing.assert_close(*found, rtol=1e-4, atol=1e-4)
