"""The layers under autograd's less common inputs. The right result is PyTorch Geometric's."""

import pytest
import torch
import torch_geometric.nn as pyg
from torch import func
from torch._subclasses import FakeTensorMode
from torch.testing import assert_close

import gatlab
from support.tensors import Wrapper, plain

RING = [[0, 1, 2, 2], [1, 2, 0, 2]]  # and a self-loop, which the layers replace


@pytest.fixture(params=["GATConv", "GATv2Conv", "TransformerConv"])
def layers(request):
    theirs = getattr(pyg, request.param)(4, 2, edge_dim=1)
    ours = getattr(gatlab.nn, request.param)(4, 2, edge_dim=1)
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


@pytest.mark.parametrize(
    "transform",
    [
        lambda f, x: func.jvp(f, (x,), (x.cos(),)),
        lambda f, x: func.jacfwd(f)(x),
        lambda f, x: func.jacrev(f)(x),
        lambda f, x: func.vmap(func.grad(lambda x: f(x).square().sum()))(torch.stack([x, -x])),
        lambda f, x: torch.autograd.grad(f(x.requires_grad_()).sgn().sum(), x),
    ],
    ids=["jvp", "jacfwd", "jacrev", "vmap of grad", "sgn"],
)
@pytest.mark.parametrize("edges", ["seen before", "new", "made inside"])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_transforms(layers, transform, edges, device, monkeypatch):
    monkeypatch.setattr("gatlab.graph.convert._KEPT", {})
    x, attr = torch.randn(3, 4, device=device), torch.randn(4, 1, device=device)
    edge_index = torch.tensor(RING, device=device)

    def call(layer):
        layer.to(device)
        inside = edges == "made inside"
        return lambda x: layer(x, edge_index + 0 if inside else edge_index, attr)

    ours, theirs = map(call, layers)
    if edges == "seen before":
        ours(x)
    assert_close(transform(ours, x.clone()), transform(theirs, x.clone()))
    assert_close(ours(x), theirs(x))  # on the graph that was kept


def test_per_sample_gradients_of_the_parameters(layers):
    xs, edge_index, attr = torch.randn(5, 3, 4), torch.tensor(RING), torch.randn(4, 1)

    def gradients(layer):
        def loss(parameters, x):
            return func.functional_call(layer, parameters, (x, edge_index, attr)).square().sum()

        return func.vmap(func.grad(loss), (None, 0))(dict(layer.named_parameters()), xs)

    assert_close(*map(gradients, layers))


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr], ids=str)
@pytest.mark.parametrize("transform", [func.jacrev, func.jacfwd])
@pytest.mark.filterwarnings("ignore:Sparse")
def test_sparse_features(layout, transform):
    model, x, edge_index = (
        gatlab.nn.GATModel(4, 2, heads=2).eval(),
        torch.eye(3, 4),
        torch.tensor(RING),
    )

    def derivatives(x):
        return transform(lambda p: func.functional_call(model, p, (x, edge_index)))(
            dict(model.named_parameters())
        )

    assert_close(derivatives(x.to_sparse(layout=layout)), derivatives(x))


@pytest.mark.parametrize("tracer", ["fake tensors", "export"])
def test_a_graphs_self_loops_are_first_needed_in_a_trace(tracer):
    graph, x = gatlab.CscGraph.from_edge_index(RING), torch.randn(3, 4)

    class Model(gatlab.nn.GATConv):
        def forward(self, x):
            return super().forward(x, graph)

    model = Model(4, 2)
    if tracer == "export":
        assert_close(torch.export.export(model, (x,)).module()(-x), model(-x))
    else:
        with FakeTensorMode(allow_non_fake_inputs=True):
            assert model(torch.empty(3, 4)).shape == (3, 2)
    assert_close(model(x), gatlab.nn.GATConv.forward(model, x, torch.tensor(RING)))


def test_vmap_over_graphs_of_one_size():
    ours, theirs = (kind.GATConv(4, 2, add_self_loops=False) for kind in (gatlab.nn, pyg))
    ours.load_state_dict(theirs.state_dict())
    inputs = torch.randn(5, 3, 4), torch.randint(3, (5, 2, 6))
    assert_close(func.vmap(ours)(*inputs), func.vmap(theirs)(*inputs))


def test_a_wrapper_subclass_as_an_attention_vector(layers):
    inputs = torch.randn(3, 4), torch.tensor(RING), torch.randn(4, 1)
    ours, theirs = layers
    name, value = next(ours.named_parameters())
    wrapped = {name: Wrapper(value.detach())}
    assert_close(plain(func.functional_call(ours, wrapped, inputs)), theirs(*inputs))


def test_shapes_on_the_meta_device():
    with torch.device("meta"):
        layer, edges = gatlab.nn.TransformerConv(4, 2, heads=3), torch.empty(2, 7, dtype=torch.long)
        assert layer(torch.empty(5, 4), edges).shape == (5, 6)
