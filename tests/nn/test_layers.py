import copy
import pickle

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from gatlab import nn
from support.oracle import relative_error
from support.problems import graph_of, hubs_on_both_sides

pytestmark = pytest.mark.filterwarnings("ignore:Sparse", "ignore:.*quadratic")


def edges_of(text, device="cpu"):
    return graph_of(text, device=device).to_edge_index()


def test_the_returned_edges_have_the_self_loops(conv, target):
    layer = conv(3, 2, backend=target.backend).to(target.device)
    x = torch.ones(2, 3, device=target.device)
    for graph in (edges_of("0>0 1>0", target.device), graph_of("0>0 1>0", device=target.device)):
        _, (edges, alpha) = layer(x, graph, return_attention_weights=True)
        assert edges.T.tolist() == [[1, 0], [0, 0], [1, 1]]
        assert alpha[:, 0].tolist() == pytest.approx([0.5, 0.5, 1])


@pytest.mark.parametrize("nodes", [4, 0])
@pytest.mark.parametrize("loops", [False, True])
def test_no_edges(conv, target, nodes, loops):
    options = {"residual": True, "edge_dim": 2, "add_self_loops": loops, "backend": target.backend}
    layer = conv(3, 2, heads=2, **options).to(target.device)
    torch.nn.init.normal_(layer.bias)
    x = torch.randn(nodes, 3, device=target.device, requires_grad=True)
    out = layer(x, edges_of("", target.device), x.new_zeros(0, 2))
    own = (layer.lin_l if conv is nn.GATv2Conv else layer.lin)(x)
    assert_close(out, layer.res(x) + layer.bias + loops * own)
    out.sum().backward()
    assert x.grad.isfinite().all()


@pytest.mark.large
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_autocast_on_a_hub(conv, target, dtype):
    # A slope of 1 leaves no kink at which a rounded input could flip the gradient.
    layer = conv(8, 8, heads=2, negative_slope=1.0, backend=target.backend).to(target.device)
    x, edges = (
        torch.rand(1500, 8).to(target.device),
        hubs_on_both_sides(1500, 6000).to(target.device),
    )
    exact = copy.deepcopy(layer).double()
    exact.backend = "reference"
    exact(x.double(), edges).sum().backward()
    with torch.autocast(target.device, dtype):
        out = layer(x, edges)
    out.sum().backward()
    for name in ("lin_l.weight", "att") if conv is nn.GATv2Conv else ("lin.weight", "att_src"):
        gradient = layer.get_parameter(name).grad
        assert gradient.dtype == torch.float32
        error = relative_error(gradient, exact.get_parameter(name).grad)
        assert error < 4 * torch.finfo(dtype).eps, name


@pytest.mark.parametrize(
    ("conv", "flags"),
    [
        (nn.GATConv, ["high_precision_dgrad", "high_precision_wgrad"]),
        (nn.GATv2Conv, ["high_precision_grad"]),
        (nn.TransformerConv, ["high_precision_dgrad"]),
    ],
)
@pytest.mark.parametrize("on", [False, True])
def test_settings_reach_the_operation(conv, flags, on, monkeypatch):
    seen = []
    monkeypatch.setattr("gatlab.nn._layer.attention", lambda call: (seen.append(call) or 0, None))
    layer = conv(3, 2, **dict.fromkeys([*flags, "deterministic"], on), backend="reference")
    layer.half()(torch.ones(2, 3).half(), edges_of("0>1"))
    [options] = (call.options for call in seen)
    assert (options.backend, options.deterministic, options.fp32_feature_grads) == (
        "reference",
        on,
        on,
    )
    assert options.fp32_weight_grads == (on and conv is not nn.TransformerConv)


def test_a_block_takes_one_tensor(any_conv):
    own = {"beta" if any_conv is nn.TransformerConv else "residual": True}
    layer, x = any_conv(3, 2, **own), torch.randn(5, 3)
    block = graph_of("4>0 3>1 0>1", (5, 2))
    assert_close(layer(x, block), layer((x, x[:2]), block.to_edge_index()))
    assert_close(layer(x.to_sparse(), block), layer(x, block))


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr, torch.sparse_csc], ids=str)
def test_sparse_features(conv, target, layout):
    layer = conv(-1, 4, heads=2, residual=True, backend=target.backend).to(target.device)
    x = (torch.randn(6, 20) * (torch.rand(6, 20) < 0.2)).to(target.device)
    x[2] = 0
    results = []
    for features in (x.to_sparse(layout=layout), x):
        out = layer(features, edges_of("0>1 2>1 3>4 5>0", target.device))
        results.append((out, torch.autograd.grad(out.square().sum(), list(layer.parameters()))))
    assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.mark.skipif(not torch.backends.mkl.is_available(), reason="torch adds CSR gradients by MKL")
def test_sparse_features_may_be_learned(conv):
    layer, x = conv(20, 4), (torch.randn(6, 20) * (torch.rand(6, 20) < 0.2)).requires_grad_()
    sparse = x.detach().to_sparse_csr().requires_grad_()
    for features in (x, sparse):
        layer(features, edges_of("0>1 2>1")).square().sum().backward()
    assert_close(sparse.grad.to_dense(), x.grad * (x != 0))


def test_dropout_of_sparse_features():
    x = (torch.rand(300, 300) < 0.1).float()
    dropped = nn.feature_dropout(x.to_sparse(), 0.75).to_dense()
    assert dropped.unique().tolist() == [0, 4] and not dropped[x == 0].any()
    assert float(dropped.sum() / x.sum()) == pytest.approx(1, abs=0.08)
    assert torch.equal(nn.feature_dropout(x.to_sparse(), 0.75, training=False).to_dense(), x)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("layout", [torch.strided, torch.sparse_coo, torch.sparse_csr], ids=str)
def test_a_model_converts_its_graph_once(conversions, device, layout):
    model, x = nn.GATModel(3, 2).to(device), torch.randn(9, 3, device=device)
    graph = torch.randint(9, (2, 20), device=device)
    if layout != torch.strided:
        graph = (torch.rand(9, 9, device=device) < 0.3).float().to_sparse(layout=layout)
    for _ in range(3):
        model(x, graph).sum().backward()
    assert len(conversions) == 1


def test_the_same_edges_with_more_nodes(conv):
    layer, edges = conv(3, 2), edges_of("0>1")
    assert [len(layer(torch.ones(nodes, 3), edges)) for nodes in (2, 5, 2)] == [2, 5, 2]


def test_editing_the_returned_edges_changes_nothing(conv):
    layer, x, edges = conv(3, 2), torch.randn(3, 3), edges_of("0>1 2>1")
    out, (returned, _) = layer(x, edges, return_attention_weights=True)
    returned.zero_()
    assert torch.equal(layer(x, edges, return_attention_weights=True)[0], out)


def test_first_use_in_inference_mode_then_training(any_conv):
    layer, inputs = (
        any_conv(-1, 2, edge_dim=1),
        (torch.randn(3, 3), edges_of("0>1 1>1 2>1"), torch.ones(3, requires_grad=True)),
    )
    with torch.inference_mode():
        layer(*inputs)
    layer(*inputs).square().sum().backward()
    assert all(parameter.grad is not None for parameter in layer.parameters())


def test_copies_and_pickles(any_conv):
    layer, inputs = any_conv(-1, 2), (torch.randn(3, 3), edges_of("0>1 2>1"))
    assert copy.deepcopy(layer)(*inputs).shape == (3, 2)
    out = layer(*inputs)
    assert torch.equal(pickle.loads(pickle.dumps(layer))(*inputs), out)


@pytest.mark.parametrize(
    "options",
    [
        {"concat": "False"},
        {"add_self_loops": "no"},
        {"cached": True},
        {"heads": 0},
        {"dropout": 1.5},
        {"fill_value": "median"},
        {"backend": "dgl"},
        {"in_channels": (1, 2, 3)},
    ],
    ids=lambda options: next(iter(options)),
)
def test_what_is_not_supported_is_refused_by_name(conv, options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        conv(**{"in_channels": 3, "out_channels": 2, "aggr": "add"} | options)


X, EDGES = torch.ones(3, 3), torch.tensor([[0, 0, 1], [0, 1, 2]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X[None], EDGES), "join the graphs"),
        ((X.long(), EDGES), "floating-point"),
        ((X[:, :2], EDGES), "built for 3 features"),
        ((X[:2], EDGES), r"edge_index\[1\]\[2\] is 2"),
        ((X, EDGES.T), "transpose it"),
        ((X, EDGES.float()), "must hold integers"),
        ((X, EDGES.tolist()), "got list"),
        ((X, graph_of("0>1")), "graph has 2 sources"),
        ((X, graph_of("0>4", (3, 5))), "as a pair|must be a pair"),
        (((X, X[:2]), torch.ones(3, 2).to_sparse()), r"\[destination, source\]"),
        ((X, EDGES, torch.ones(2, 1)), "one row per edge"),
        ((X, EDGES, torch.ones(3, 2)), "edge_dim is 1"),
        ((X, torch.eye(3)), "to_sparse"),
        ((X, EDGES.flip(0) + torch.tensor([[1], [1]])), "subtract 1"),
    ],
)
def test_bad_inputs(conv, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        conv(3, 2, edge_dim=1)(*arguments)


def test_edge_features_without_edge_dim():
    with pytest.warns(UserWarning, match="edge_dim=1"):
        nn.GATConv(3, 2)(X, EDGES, torch.ones(3))
    with pytest.raises(ValueError, match="edge_dim"):
        nn.GATv2Conv(3, 2)(X, EDGES, torch.ones(3))


def test_the_baseline_is_attention_with_zero_vectors():
    mean, gat = nn.MeanConv(3, 4), nn.GATConv(3, 4)
    zeros = {"att_src": torch.zeros(1, 1, 4), "att_dst": torch.zeros(1, 1, 4)}
    gat.load_state_dict(mean.state_dict() | zeros)
    x, edges = torch.randn(9, 3), torch.randint(9, (2, 30))
    assert_close(mean(x, edges), gat(x, edges))


def test_numpy_integers_are_sizes(any_conv):
    assert any_conv(np.int64(3), np.int64(2), np.int64(2))(X, EDGES).shape == (3, 4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((X, EDGES), "needs edge_attr"), (((X, None), EDGES), "need features")],
)
def test_what_a_transformer_needs(arguments, message):
    with pytest.raises(ValueError, match=message):
        nn.TransformerConv(3, 2, edge_dim=1)(*arguments)


@pytest.mark.parametrize("widths", [(3, 5), (3, 3)])
def test_self_loops_between_two_kinds_of_node_warn_once(conv, widths):
    ours, x = conv(widths, 2), (torch.randn(3, widths[0]), torch.randn(3, widths[1]))
    theirs = ours._parent(widths, 2)
    theirs.load_state_dict(ours.state_dict())
    with pytest.warns(UserWarning, match="add_self_loops=False") as warned:
        for _ in range(2):
            assert_close(ours(x, EDGES), theirs(x, EDGES))
    assert len(warned) == 1


@pytest.mark.filterwarnings("error")
def test_a_block_is_one_kind_of_node(conv):
    for layer in (conv(3, 2), conv((-1, -1), 2)):
        assert len(layer((X, X[:2]), edges_of("2>0 2>1"))) == 2
