"""Which path a layer takes, and converting a model's layers."""

import copy
import pickle

import pytest
import torch
import torch_geometric.nn as pyg
from torch.testing import assert_close
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks

import gatlab
from gatlab import nn
from support.pyg import Net, shop, small_graph, twins


def test_ordinary_training_passes_no_single_messages(any_conv, device, monkeypatch):
    model, (x, edges) = Net(any_conv, dropout=0.5), small_graph()
    set_masks(model, torch.ones(edges.shape[1]), edges)
    model(x, edges)
    clear_masks(model)
    monkeypatch.setattr(any_conv._parent, "forward", None)
    optimizer, before = torch.optim.SGD(model.parameters(), 0.1), copy.deepcopy(model.state_dict())
    model(x, edges).square().sum().backward()
    optimizer.step()
    assert not torch.equal(*(next(iter(state.values())) for state in (before, model.state_dict())))
    backend = "cpu" if device == "cpu" else "triton"
    assert [str(path) for path in nn.explain_paths(model, x, edges)] == [
        f"{name}: fused on {backend}, since no tool needs the message of each edge"
        for name in ("first", "second")
    ]


@pytest.mark.parametrize(
    "options",
    [
        {"aggr": "max"},
        {"aggr": "mean"},
        {"aggr": "softmax", "aggr_kwargs": {"t": 2.0}},
        {"flow": "target_to_source"},
        {"fill_value": "any"},
    ],
    ids=str,
)
def test_settings_that_need_single_messages(conv, options, device):
    ours, theirs = twins(lambda kind: kind(4, 4, heads=2, edge_dim=1, **options), conv)
    x, edges = small_graph()
    weights = torch.ones(edges.shape[1])
    expected = theirs(x, edges, weights, return_attention_weights=True)
    for graph in (edges, gatlab.CscGraph.from_edge_index(edges)):
        assert_close(ours(x, graph, weights, return_attention_weights=True), expected)
    assert_close(ours(x, edges, weights, return_attention_weights=False), expected[0])
    [path] = nn.explain_paths(ours)
    assert not path.fused and next(iter(options)) in path.reason
    assert nn.explain_paths(ours, x, edges, weights) == [path]
    ours.backend = "reference"
    with pytest.raises(gatlab.BackendError, match=f"{next(iter(options))}.*backend='auto'"):
        ours(x, edges, weights)


@pytest.mark.parametrize("step", ["message", "aggregate", "update", "propagate"])
@pytest.mark.parametrize("where", ["subclass", "layer", "parent"])
def test_a_replaced_step_runs(any_conv, step, where, monkeypatch):
    def replaced(self, *args, **kwargs):
        raise KeyError(step)

    layer = type("Mine", (any_conv,), {})(4, 3)
    if where == "layer":
        setattr(layer, step, replaced.__get__(layer))
    else:
        parent = type(layer) if where == "subclass" or step == "propagate" else any_conv._parent
        monkeypatch.setattr(parent, step, replaced)
    assert nn.explain_paths(layer)[0].reason == f"its {step}() has been replaced"
    with pytest.raises(KeyError, match=step):
        layer(*small_graph())


def test_decomposing_is_left_to_pyg(any_conv):
    assert nn.explain_paths(any_conv(4, 4, decomposed_layers=2))[0].reason.endswith("layers=2")


def test_edge_features_that_a_transformer_does_not_project():
    ours, theirs = twins(lambda kind: kind(4, 3, heads=2), nn.TransformerConv)
    x, edges = small_graph()
    inputs = x, edges, torch.randn(edges.shape[1], 2, 3)
    assert_close(ours(*inputs), theirs(*inputs))
    assert "no edge_dim" in nn.explain_paths(ours, *inputs)[0].reason


@pytest.mark.parametrize("kind", [nn.GATConv, nn.GATv2Conv, nn.TransformerConv, nn.MeanConv])
@pytest.mark.parametrize("layout", [torch.strided, torch.sparse_csr], ids=str)
@pytest.mark.parametrize("form", ["graph", "adjacency"])
@pytest.mark.filterwarnings("ignore:Sparse")
def test_what_gatlab_adds_works_on_both_paths(kind, layout, form):
    layer, x = kind(4, 3), torch.randn(5, 4)
    x = x if layout == torch.strided else x.to_sparse_csr()
    block = gatlab.CscGraph.from_edge_index([[4, 3, 0, 1], [0, 1, 1, 1]], (5, 2))
    if form == "adjacency":
        block = torch.sparse_coo_tensor(block.to_edge_index().flip(0), torch.ones(4), (2, 5))
        block = block.coalesce()
    fused = layer(x, block)
    layer.register_message_forward_hook(lambda *_: None)
    assert_close(layer(x, block), fused)


def test_determinism_is_not_dropped_in_silence():
    with pytest.warns(UserWarning, match="use_deterministic_algorithms"):
        nn.GATConv(4, 3, aggr="max", deterministic=True)(*small_graph())


@pytest.mark.parametrize("v2", [False, True])
def test_accelerate_keeps_the_optimizer(v2, device):
    model, inputs = pyg.models.GAT(4, 6, 2, 3, heads=2, v2=v2), small_graph()
    models = [model, copy.deepcopy(model)]
    optimizers = [torch.optim.SGD(each.parameters(), 0.1, momentum=0.9) for each in models]
    assert "accelerate" in nn.explain_paths(model, *inputs)[0].reason
    for step in range(4):
        if step == 2:
            assert nn.accelerate(model) is model
        for each, optimizer in zip(models, optimizers, strict=True):
            optimizer.zero_grad()
            each(*inputs).square().sum().backward()
            optimizer.step()
    assert_close(*(each.state_dict() for each in models))
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert [path.fused for path in nn.explain_paths(each, *inputs)] == [True, True]
        assert_close(
            each(inputs[0], gatlab.CscGraph.from_edge_index(inputs[1])), models[1](*inputs)
        )


def test_accelerate_a_lazy_heterogeneous_model(any_conv):
    store, options = shop(), {} if any_conv is nn.TransformerConv else {"add_self_loops": False}
    model = pyg.to_hetero(Net(any_conv._parent, (-1, -1), **options), store.metadata())
    results, inputs = [], (store.x_dict, store.edge_index_dict)
    for each in (copy.deepcopy(model), nn.accelerate(model)):
        torch.manual_seed(0)
        results.append(each(*inputs))
    assert_close(*results)
    assert [path.fused for path in nn.explain_paths(model, *inputs)] == [True] * 6


def test_accelerate_between_two_explanations(any_conv):
    theirs, (x, edges) = Net(any_conv._parent), small_graph()
    mask = torch.rand(edges.shape[1])
    set_masks(theirs, mask, edges)
    expected = theirs(x, edges)
    clear_masks(theirs)
    model = nn.accelerate(theirs)
    assert all(path.fused for path in nn.explain_paths(model))
    set_masks(model, mask, edges)
    assert_close(model(x, edges), expected)


def test_accelerate_leaves_a_subclass_alone_and_says_so():
    class Mine(pyg.GATConv):
        pass

    model = torch.nn.ModuleDict({"mine": Mine(4, 3), "stock": pyg.GATConv(4, 3)})
    with pytest.warns(UserWarning, match=r"mine \(Mine\)"):
        nn.accelerate(model)
    assert [type(layer) for layer in model.values()] == [Mine, nn.GATConv]
    with pytest.warns(UserWarning, match="nothing has changed"):
        nn.accelerate(pyg.GCNConv(4, 3))


def test_a_hook_lets_the_output_be_differentiated_by_the_attention(conv):
    ours, theirs = twins(lambda kind: kind(4, 3), conv)
    ours.register_message_forward_hook(lambda *_: None)
    inputs, gradients = small_graph(), []
    for layer in (ours, theirs):
        out, (_, alpha) = layer(*inputs, return_attention_weights=True)
        gradients.append(torch.autograd.grad(out.sum(), alpha))
    assert_close(*gradients)
