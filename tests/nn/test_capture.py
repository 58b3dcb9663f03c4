import copy
import pickle

import pytest
import torch
import torch_geometric.nn as pyg
from torch.testing import assert_close
from torch_geometric.data import Batch, Data
from torch_geometric.utils import softmax

import gatlab
from gatlab import data, nn
from support.pyg import Net, shop, small_graph, twins


def test_attention_of_every_layer_without_editing_the_model(conv, target):
    v2, device = conv is nn.GATv2Conv, target.device
    model = nn.GATModel(5, 3, heads=2, v2=v2, edge_dim=2, backend=target.backend).to(device).eval()
    x, e = torch.randn(9, 5, device=device), torch.randn(30, 2, device=device)
    edges = torch.randint(9, (2, 30), device=device)
    with nn.capture_attention(model) as captured:
        out = model(x, edges, e)
    assert_close(out, model(x, edges, e))
    assert [layer.name for layer in captured] == ["layers.0", "layers.1"]
    for layer, seen in zip(model.layers, captured, strict=True):
        out, (used, alpha) = layer(x, edges, e, return_attention_weights=True)
        assert torch.equal(seen.edge_index, used)
        assert_close(seen.attention, alpha.T, atol=1e-5, rtol=0)
        assert_close(seen.logits[:, used[1] == 4].softmax(1), seen.attention[:, used[1] == 4])
        assert not seen.attention.requires_grad
        x = torch.nn.functional.elu(out)


def test_rows_sum_to_one_under_dropout(conv):
    layer, x, edges = conv(5, 3, heads=2, dropout=0.5), torch.randn(9, 5), torch.randint(9, (2, 60))
    torch.manual_seed(1)
    with nn.capture_attention(layer) as captured:
        _, (used, alpha) = layer(x, edges, return_attention_weights=True)
    attention = captured[0].attention
    assert_close(torch.zeros(2, 9).index_add(1, used[1], attention), torch.ones(2, 9))
    assert (alpha == 0).any()
    assert_close(alpha.T, 2 * attention * (alpha.T > 0))
    torch.manual_seed(1)  # looking draws no random numbers
    assert torch.equal(layer(x, edges, return_attention_weights=True)[1][1], alpha)


def test_nested_captures_and_errors_leave_nothing_behind(conv):
    layer, inputs = conv(2, 2), (torch.ones(2, 2), torch.tensor([[0], [1]]))
    with pytest.raises(KeyError), nn.capture_attention(layer) as outer:
        with nn.capture_attention(layer) as inner:
            layer(*inputs)
        layer(*inputs)
        raise KeyError
    layer(*inputs)
    assert (len(outer), len(inner)) == (2, 1)


def test_a_model_without_attention_is_refused():
    with (
        pytest.raises(ValueError, match="has no GATConv"),
        nn.capture_attention(nn.MeanModel(2, 2)),
    ):
        pass


def capture(model, *inputs):
    with nn.capture_attention(model) as captured:
        model(*inputs)
    return captured


def assert_same_calls(found, expected):
    assert [call.name for call in found] == [call.name for call in expected]
    for a, b in zip(found, expected, strict=True):
        assert repr(a.graph) == repr(b.graph)
        assert_close((a.edge_index, a.logits, a.attention), (b.edge_index, b.logits, b.attention))


@pytest.mark.parametrize("form", ["edge_index", "adjacency", "pair"])
@pytest.mark.filterwarnings("ignore:Sparse")
def test_pygs_own_layers_while_they_train(any_conv, form, device):
    ours, theirs = twins(lambda kind: kind(4, 3, heads=2, dropout=0.5, edge_dim=2), any_conv)
    x, edges = small_graph()
    inputs = x, edges, torch.randn(edges.shape[1], 2)
    if form == "pair":
        inputs = (x, x[:5]), edges[:, edges[1] < 5], inputs[2][edges[1] < 5]
    elif form == "adjacency":
        inputs = x, torch.sparse_coo_tensor(edges.flip(0), inputs[2], (8, 8, 2)).coalesce()
    torch.manual_seed(1)
    with nn.capture_attention(theirs) as captured:
        out = theirs(*inputs)
    assert_same_calls(captured, capture(ours, *inputs))
    torch.manual_seed(1)
    assert_close(out, theirs(*inputs))
    assert theirs.training and type(theirs) is any_conv._parent


@pytest.mark.parametrize("flow", ["source_to_target", "target_to_source"])
def test_a_subclass_whose_source_pyg_cannot_read(conv, flow):
    """As in a notebook. PyG then runs its plain code, whose hooks get other arguments."""
    options = {"heads": 2, "dropout": 0.5, "aggr": "mean", "edge_dim": 1, "flow": flow}
    layer, (x, edges) = type("Typed", (conv,), {})(4, 3, **options), small_graph()
    inputs = x, edges, torch.rand(edges.shape[1])
    [call] = capture(layer, *inputs)
    assert_close(call.attention.T, layer.eval()(*inputs, return_attention_weights=True)[1][1])
    assert_close(softmax(call.logits.T, call.edge_index[1]), call.attention.T)


def test_a_mixed_model():
    model = pyg.Sequential(
        "x, e", [(nn.GATConv(4, 4), "x, e -> x"), (pyg.GATv2Conv(4, 4), "x, e -> x")]
    )
    assert [call.name for call in capture(model, *small_graph())] == ["module_0", "module_1"]


@pytest.mark.parametrize("options", [{"flow": "target_to_source"}, {"aggr": "max"}])
def test_a_layer_that_is_not_fused(any_conv, options):
    layer, fused = any_conv(4, 3, **options), any_conv(4, 3)
    fused.load_state_dict(layer.state_dict())
    x, edges = small_graph()
    _, (used, alpha) = layer(x, edges, return_attention_weights=True)
    [call] = capture(layer, x, edges)
    assert_close(call.edge_index, used.flip(0) if "flow" in options else used)
    assert_close(call.attention, alpha.T)
    into = call.edge_index[1] == 2
    assert_close(call.logits[:, into].softmax(1), call.attention[:, into])


def test_destinations_without_features():
    ours, theirs = twins(lambda kind: kind(4, 3, add_self_loops=False), nn.GATConv)
    inputs = (torch.randn(5, 4), None), torch.tensor([[4, 3, 0], [0, 0, 1]]), None, (5, 3)
    assert_same_calls(capture(theirs, *inputs), capture(ours, *inputs))


@pytest.mark.parametrize("parent", [nn.GATv2Conv, pyg.GATv2Conv], ids=["ours", "theirs"])
def test_a_subclass_with_a_score_of_its_own(parent):
    class Cosine(parent):
        def edge_update(self, x_j, x_i, index):
            alpha = softmax(torch.cosine_similarity(x_j, x_i, dim=-1), index)
            return torch.nn.functional.dropout(alpha, self.dropout, self.training)

    Cosine.__name__ += parent.__module__[:3]  # PyG keeps its generated code by class name
    layer, inputs = Cosine(4, 3, heads=2, dropout=0.5), small_graph()
    [call] = capture(layer, *inputs)
    assert call.logits is None and call.to_dataframe().logit.isna().all()
    assert_close(call.attention.T, layer.eval()(*inputs, return_attention_weights=True)[1][1])


def test_a_subclass_that_cannot_be_read_is_named():
    class Shortcut(pyg.GATConv):
        def forward(self, x, edge_index):
            return self.lin(x)

    with pytest.warns(UserWarning, match=r"leaves out the model \(Shortcut\)"):
        assert capture(Shortcut(4, 3), *small_graph()) == []


class Homemade(pyg.MessagePassing):
    def message(self, x_j, index):
        return softmax(x_j, index) * x_j


@pytest.mark.parametrize(
    "build",
    [
        lambda: pyg.SuperGATConv(4, 4),
        lambda: pyg.AGNNConv(),
        lambda: pyg.RGATConv(4, 4, 2),
        lambda: pyg.HANConv(4, 4, shop().metadata()),
        lambda: pyg.HGTConv(4, 4, shop().metadata()),
        lambda: pyg.GeneralConv(4, 4, attention=True),
        lambda: pyg.DenseGATConv(4, 4),
        lambda: torch.nn.MultiheadAttention(4, 2),
        Homemade,
    ],
)
def test_other_attention_layers_are_named(build):
    model = torch.nn.ModuleDict({"other": build()})
    title = rf"other \({type(model['other']).__name__}\)"
    with pytest.raises(ValueError, match=title), nn.capture_attention(model):
        pass
    model["gat"] = nn.GATConv(4, 4)
    with pytest.warns(UserWarning, match=title), nn.capture_attention(model):
        pass


@pytest.mark.filterwarnings("error::UserWarning")
def test_layers_without_attention_are_not_named():
    plain = [pyg.GCNConv(4, 4), pyg.SAGEConv(4, 4), pyg.GeneralConv(4, 4), nn.MeanConv(4, 4)]
    with nn.capture_attention(torch.nn.ModuleList([*plain, nn.GATConv(4, 4)])) as captured:
        assert captured == []


@pytest.mark.parametrize("kind", [nn.GATConv, pyg.GATConv], ids=["ours", "theirs"])
def test_a_compiled_model(kind):
    torch.compiler.reset()
    model = torch.compile(Net(kind), backend="eager")
    model(*small_graph())
    assert len(capture(model, *small_graph())) == 2


@pytest.mark.parametrize("kind", [nn.GATConv, pyg.GATConv], ids=["ours", "theirs"])
@pytest.mark.parametrize("how", ["to_hetero", "HeteroConv"])
@pytest.mark.filterwarnings("ignore:.*contains characters", "ignore:.*invalid characters")
def test_heterogeneous_models(kind, how):
    store = shop()
    if how == "to_hetero":
        model = pyg.to_hetero(Net(kind, (-1, -1), add_self_loops=False), store.metadata())
    else:
        layers = {each: kind((-1, -1), 2, add_self_loops=False) for each in store.edge_types}
        model = pyg.HeteroConv(layers)
    captured = capture(model, store.x_dict, store.edge_index_dict)
    assert [call.edge_type for call in captured[:3]] == store.edge_types
    names = {"user": list("abcd"), "item": list("xyz")}
    table = captured[0].to_dataframe(names)
    assert set(table.source) <= set("abcd") and set(table.destination) <= set("xyz")
    assert table.groupby(["head", "destination"]).attention.sum().tolist() == pytest.approx(
        [1] * (3 * len(captured[0].attention))
    )

    batch = Batch.from_data_list([shop(), store])
    together = capture(model, batch.x_dict, batch.edge_index_dict)
    assert_same_calls([call.split(batch)[1] for call in together], captured)


def test_a_batch_of_graphs(any_conv, device):
    graphs = [Data(*small_graph(nodes)) for nodes in (5, 8, 3)]
    graphs.insert(1, Data(torch.randn(1, 4), torch.empty(2, 0, dtype=torch.long)))
    layer, batch = any_conv(4, 3, heads=2), Batch.from_data_list(graphs)
    [call] = capture(layer, batch.x, batch.edge_index)
    alone = [capture(layer, graph.x, graph.edge_index)[0] for graph in graphs]
    assert_same_calls(call.split(batch), alone)
    assert_same_calls(call.split(batch.batch), alone)
    assert_same_calls(call.split((batch.batch, batch.batch)), alone)
    with pytest.raises(ValueError, match="ran on 17 sources"):
        call.split(batch.batch[1:])
    with pytest.raises(ValueError, match="joins two graphs"):
        call.split(torch.arange(17))


def test_a_table_with_names():
    people = data.les_miserables()
    [call] = capture(nn.GATConv(4, 2, heads=3), torch.randn(77, 4), people.graph)
    table = call.to_dataframe(people)
    assert list(table) == ["layer", "head", "edge", "source", "destination", "logit", "attention"]
    row = table[(table["head"] == 2) & (table.edge == 40)].iloc[0]
    assert [row.source, row.destination] == [people.names[i] for i in call.edge_index[:, 40]]
    assert (row.logit, row.attention) == (call.logits[2, 40], call.attention[2, 40])
    assert table.equals(call.to_dataframe(people.to_pyg()))
    assert call.to_dataframe().source.tolist() == call.edge_index[0].tolist() * 3
    with pytest.raises(ValueError, match="2 names for 77 nodes"):
        call.to_dataframe(["a", "b"])


def test_one_layer_for_several_relations():
    layer, types = pyg.GATConv(4, 2, add_self_loops=False), [("u", "to", "i"), ("i", "by", "u")]
    nodes = {kind: torch.randn(2, 4) for kind in "ui"}
    edges = {kind: torch.tensor([[0], [1]]) for kind in types}
    captured = capture(pyg.HeteroConv(dict.fromkeys(types, layer)), nodes, edges)
    assert [call.edge_type for call in captured] == types


@pytest.mark.filterwarnings("ignore")
def test_relations_whose_names_to_hetero_changes():
    types = [("u", "is friend", "u"), ("u", "rev__x", "u")]
    model = pyg.to_hetero(Net(nn.GATConv), (["u"], types))
    captured = capture(model, {"u": torch.randn(8, 4)}, {kind: small_graph()[1] for kind in types})
    assert [call.edge_type for call in captured] == types * 2


@pytest.mark.parametrize("kind", [nn.GATConv, pyg.GATConv], ids=["ours", "theirs"])
def test_a_copy_that_is_made_meanwhile_is_not_watched(kind):
    model = Net(kind)
    with nn.capture_attention(model) as captured:
        copies = [copy.deepcopy(model), pickle.loads(pickle.dumps(model))]
    for each in copies:
        assert all(path.fused == (kind is nn.GATConv) for path in nn.explain_paths(each))
        each(*small_graph())
    assert captured == []


def test_weights_that_a_subclass_changes_after_scoring():
    class Halved(nn.GATConv):
        def edge_updater(self, *args, **kwargs):
            return super().edge_updater(*args, **kwargs) / 2

    layer, inputs = Halved(4, 3), small_graph()
    [call] = capture(layer, *inputs)
    assert_close(call.attention.T, layer(*inputs, return_attention_weights=True)[1][1])


class OwnScore(torch.nn.Module):
    def forward(self, x, graph):
        x = x if isinstance(x, tuple) else (x, x)
        return gatlab.weighted_sum(graph, self.weigh(graph, *x), x[0])

    def weigh(self, graph, keys, queries):
        return gatlab.edge_softmax(graph, gatlab.edge_dot(graph, keys, queries).tanh())


def test_every_edge_softmax_of_a_users_module_is_recorded():
    x, edges = small_graph()
    graph = gatlab.CscGraph.from_edge_index(edges)
    steps = [OwnScore(), nn.GATConv(4, 4), OwnScore()]
    model = pyg.Sequential("x, g", [(step, "x, g -> x") for step in steps])
    with nn.capture_attention(model) as captured:
        out = torch.compile(model, backend="eager")(x, graph)
        OwnScore()(x, graph), gatlab.edge_softmax(graph, x[edges[0]])  # not the model's
    model(x, graph)
    assert [record.name for record in captured] == ["module_0", "module_1", "module_2"]
    assert_close(captured[0].logits[0], (x[edges[0]] * x[edges[1]]).sum(1).tanh())
    assert_close(captured[0].attention[0], steps[0].weigh(graph, x, x))
    assert_close(out, model(x, graph))
    assert not captured[2].attention.requires_grad and len(captured[2].to_dataframe()) == 19


def test_a_users_module_is_recorded_with_its_edge_type():
    kinds = [("a", "to", "b"), ("b", "to", "a")]
    model = pyg.HeteroConv({kind: OwnScore() for kind in kinds})
    graphs = {kind: gatlab.CscGraph.from_edge_index([[0, 1], [1, 1]], 2) for kind in kinds}
    with nn.capture_attention(model) as captured:
        model({"a": torch.ones(2, 3), "b": torch.ones(2, 3)}, graphs)
    assert [record.edge_type for record in captured] == kinds


def test_a_method_of_a_users_module_is_called_directly():
    model, graph = OwnScore(), gatlab.CscGraph.from_edge_index([[0, 1], [1, 1]])
    with nn.capture_attention(model) as captured:
        model.weigh(graph, torch.ones(2, 3), torch.ones(2, 3))
        model.forward(torch.ones(2, 3), graph)
    assert [record.attention.tolist() for record in captured] == [[[0.5, 0.5]]] * 2
