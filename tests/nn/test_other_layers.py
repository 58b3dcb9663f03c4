"""HGTConv, HANConv and AGNNConv beside PyTorch Geometric's."""

import copy
import pickle

import pytest
import torch
import torch_geometric.nn as pyg
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves
from torch_geometric import EdgeIndex
from torch_geometric.utils import to_torch_csc_tensor

import gatlab
from gatlab import nn
from support.oracle import relative_error
from support.pyg import shop, small_graph, twins

KINDS = [nn.HGTConv, nn.HANConv, nn.AGNNConv]
every_kind = pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
both_typed = pytest.mark.parametrize("kind", KINDS[:2], ids=lambda kind: kind.__name__)


def problem(kind, in_channels=None):
    """Our layer, its parent with the same weights, and their inputs."""
    if kind is nn.AGNNConv:
        inputs, layers = small_graph(), twins(lambda each: each(), kind)
    else:
        store = shop()
        store["item"].x = torch.randn(3, 8)  # as wide as the output, so HGT mixes it in
        store["shop"].x = torch.randn(2, 4)  # no edge leads here
        store["shop", "sells", "item"].edge_index = torch.tensor([[0, 1, 1], [2, 2, 0]])
        store["user", "rates", "item"].edge_index = torch.empty(2, 0, dtype=torch.int64)
        inputs, widths = (
            (store.x_dict, store.edge_index_dict),
            in_channels or store.num_node_features,
        )
        layers = twins(lambda each: each(widths, 8, store.metadata(), heads=2), kind)
    for layer in layers if in_channels is None else ():
        torch.manual_seed(1)
        [torch.nn.init.normal_(parameter, std=0.6) for parameter in layer.parameters()]
    return *layers, inputs


def results(layer, x, edges, run=None):
    leaves = [part.requires_grad_() for part in tree_leaves(x)] + list(layer.parameters())
    out = (layer if run is None else run)(x, edges)
    loss = sum(part.sin().sum() for part in tree_leaves(out) if part is not None)
    return out, torch.autograd.grad(loss, leaves, materialize_grads=True)


def assert_alike(ours, theirs):
    assert_close(ours, theirs, rtol=1e-4, atol=1e-4)


@every_kind
def test_output_and_gradients_are_pygs(kind, device):
    ours, theirs, inputs = problem(kind)
    assert ours.state_dict().keys() == theirs.state_dict().keys() and str(ours) == str(theirs)
    assert all(path.fused for path in nn.explain_paths(ours, *inputs))
    assert_alike(results(ours, *inputs), results(theirs, *inputs))


@both_typed
@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr], ids=str)
def test_sparse_features(kind, layout, device):
    ours, theirs, (x, edges) = problem(kind)
    sparse = {name: rows.to_sparse(layout=layout) for name, rows in x.items()}
    found = results(ours, {}, edges, run=lambda _, edges: ours(sparse, edges))
    assert_alike(found, results(theirs, {}, edges, run=lambda _, edges: theirs(x, edges)))


@every_kind
def test_accelerate_converts_it_and_it_can_be_stored(kind):
    _, theirs, inputs = problem(kind)
    converted = nn.accelerate(torch.nn.ModuleList([copy.deepcopy(theirs)]))[0]
    assert type(converted) is kind
    assert_alike(pickle.loads(pickle.dumps(converted))(*inputs), theirs(*inputs))


@both_typed
def test_lazy_widths(kind):
    ours, theirs, inputs = problem(kind, in_channels=-1)
    assert_alike(*[(torch.manual_seed(2), layer(*inputs))[1] for layer in (ours, theirs)])


@both_typed
@pytest.mark.parametrize("hooked", [False, True], ids=["fused", "hooked"])
@pytest.mark.parametrize("form", ["int32", "EdgeIndex", "CscGraph", "adjacency", "other order"])
def test_every_form_of_the_edges(kind, form, hooked):
    ours, theirs, (x, edges) = problem(kind)
    edges = {name: listed.unique(dim=1) for name, listed in edges.items() if listed.numel()}
    if hooked:
        ours.register_message_forward_hook(lambda *_: None)
    convert = {
        "int32": lambda e, size: e.int(),
        "EdgeIndex": lambda e, size: EdgeIndex(e.contiguous(), sparse_size=size),
        "CscGraph": gatlab.CscGraph.from_edge_index,
        "adjacency": lambda e, size: to_torch_csc_tensor(e, size=size).t(),
    }.get(form, lambda e, size: e)
    given = {name: convert(e, (len(x[name[0]]), len(x[name[2]]))) for name, e in edges.items()}
    given = dict(reversed(given.items())) if form == "other order" else given
    assert nn.explain_paths(ours, x, given)[0].fused != hooked
    assert_alike(results(ours, x, given), results(theirs, x, edges))


@both_typed
def test_an_id_that_belongs_to_no_node_of_its_type(kind, device):
    ours, _, (x, edges) = problem(kind)
    edges["user", "buys", "item"][0, 1] = 4
    with pytest.raises(ValueError, match=r"\[0\]\[1\] is 4, but must be"):
        ours(x, edges)


def test_an_edge_type_that_the_layer_does_not_know():
    ours, _, (x, edges) = problem(nn.HGTConv)
    with pytest.raises(KeyError, match=r"metadata lacks.*'hates'"):
        ours(x, edges | {("user", "hates", "item"): torch.tensor([[0], [0]])})


def test_a_changed_relation_module_is_called():
    ours, theirs, inputs = problem(nn.HGTConv)
    for layer in (ours, theirs):
        layer.v_rel.register_forward_hook(lambda module, given, out: 2 * out)
    assert "v_rel" in nn.explain_paths(ours)[0].reason
    assert_alike(ours(*inputs), theirs(*inputs))


def test_hans_weights_of_the_edge_types_and_its_dropout():
    ours, theirs, inputs = problem(nn.HANConv)
    assert_alike(ours(*inputs, True), theirs(*inputs, True))
    ours.dropout = 0.5
    assert not torch.equal(ours(*inputs)["item"], ours(*inputs)["item"])
    assert_alike(ours.eval()(*inputs), theirs(*inputs))


def test_agnns_options():
    x, edges = small_graph()
    ours, theirs = twins(lambda kind: kind(False, add_self_loops=False), nn.AGNNConv)
    assert_alike(ours(x, edges), theirs(x, edges))


@pytest.mark.torchscript
def test_agnn_in_torchscript():
    x, edges = small_graph()
    ours, theirs = twins(lambda kind: kind(False, add_self_loops=False), nn.AGNNConv)
    assert_alike(torch.jit.script(ours)(x, edges), theirs(x, edges))


@every_kind
def test_compiles_without_a_graph_break(kind, device):
    torch.compiler.reset()
    ours, theirs, inputs = problem(kind)
    compiled = torch.compile(ours, fullgraph=True, backend="aot_eager")
    assert_alike(results(ours, *inputs, compiled), results(theirs, *inputs))


@every_kind
def test_autocast(kind, device):
    ours, theirs, inputs = problem(kind)
    with torch.autocast(device, torch.bfloat16):
        found = results(ours, *inputs)
    pairs = zip(tree_leaves(found[0]), tree_leaves(theirs(*inputs)), strict=True)
    assert all(a is b or relative_error(a, b) < 0.05 for a, b in pairs)


@both_typed
def test_capture_gives_a_record_for_each_edge_type(kind):
    ours, _, (x, edges) = problem(kind)
    with nn.capture_attention(ours) as captured:
        ours(x, edges)
    assert [record.edge_type for record in captured] == list(edges)
    totals = torch.zeros(2, 3)
    for record in captured:
        assert torch.equal(record.edge_index, edges[record.edge_type])
        if record.edge_type[2] == "item":
            totals.index_add_(1, record.edge_index[1], record.attention)
    # HGT has one softmax for all of a node's edges, and HAN has one for each edge type.
    assert_close(totals[0], torch.tensor([1.0, 1, 1] if kind is nn.HGTConv else [2.0, 1, 2]))


@every_kind
def test_capture_says_that_it_cannot_read_pygs_path(kind):
    ours, _, inputs = problem(kind)
    ours.register_message_forward_hook(lambda *_: None)
    with pytest.warns(UserWarning, match="does not run fused"), nn.capture_attention(ours) as found:
        ours(*inputs)
    assert not found


def test_explain_paths_names_the_attention_layers_that_were_left_as_they_are():
    steps = [pyg.GATConv(4, 4), pyg.SuperGATConv(4, 4), pyg.GCNConv(4, 4)]
    model = nn.accelerate(pyg.Sequential("x, e", [(step, "x, e -> x") for step in steps]))
    for paths in (nn.explain_paths(model), nn.explain_paths(model, *small_graph())):
        assert [(path.name, path.fused) for path in paths] == [
            ("module_0", True),
            ("module_1", False),
        ]
        assert paths[1].reason == "accelerate does not convert SuperGATConv"


@pytest.mark.parametrize("gates", [1, 6])
@pytest.mark.parametrize(
    "part", [torch.nn.Linear, lambda *widths: pyg.MLP([widths[0], 5, widths[1]])]
)
def test_attention_pooling_is_pygs_and_can_be_captured(part, gates, device):
    theirs = pyg.AttentionalAggregation(part(4, gates), part(4, 6))
    ours = nn.AttentionalAggregation(part(4, gates), part(4, 6))
    ours.load_state_dict(theirs.state_dict())
    x, index = torch.randn(7, 4), torch.tensor([3, 0, 0, 3, 1, 1, 1])  # graph 2 is empty
    with nn.capture_attention(ours) as captured:
        assert_alike(results(ours, x, index), results(theirs, x, index))
    assert captured[0].attention.shape == (gates, 7) and captured[0].attention[0].sum() > 2.99
    assert_alike(*(layer(x, ptr=torch.tensor([0, 3, 7])) for layer in (ours, theirs)))


@every_kind
def test_torch_func(kind):
    ours, theirs, (x, edges) = problem(kind)

    def loss(layer):
        return lambda x: sum(y.sin().sum() for y in tree_leaves(layer(x, edges)) if y is not None)

    assert_alike(*(torch.func.grad(loss(layer))(x) for layer in (ours, theirs)))


@both_typed
def test_the_explorer_takes_the_records(kind):
    ours, _, inputs = problem(kind)
    with nn.capture_attention(ours) as captured:
        ours(*inputs)
    assert [record.logits is None for record in captured] == [kind is nn.HGTConv] * 5
    assert "buys" in str(captured[0]) and gatlab.viz.explore_attention(captured) is not None
