"""`fit` and `accuracy` on PyTorch Geometric's data and models."""

import dataclasses

import pytest
import torch
import torch.nn.functional as F
import torch_geometric.nn as pyg
from torch.testing import assert_close
from torch_geometric.datasets import KarateClub
from torch_geometric.loader import DataLoader

from gatlab import data, nn
from gatlab._torch_private import has_hooks
from support.pyg import shop

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")
QUICK = {"max_epochs": 40, "lr": 0.05, "progress": False}


class TakesData(torch.nn.Module):
    """As in PyTorch Geometric's introduction."""

    def __init__(self):
        super().__init__()
        self.first, self.second = pyg.GCNConv(34, 8), nn.GATConv(8, 2)

    def forward(self, data):
        x = F.dropout(self.first(data.x, data.edge_index).relu(), 0.1, self.training)
        return self.second(x, data.edge_index).log_softmax(1)


MODELS = {
    "ours": lambda: nn.GATModel(34, 2, dropout=0.1),
    "theirs": lambda: pyg.models.GCN(34, 8, 2, 2),
    "accelerated": lambda: nn.accelerate(pyg.models.GAT(34, 8, 2, 2)),
    "mixed": lambda: pyg.Sequential(
        "x, e", [(pyg.SAGEConv(34, 8), "x, e -> x"), (nn.TransformerConv(8, 2), "x, e -> x")]
    ),
    "takes a Data": TakesData,
}


@pytest.mark.parametrize("name", MODELS)
def test_a_data_set_and_its_data_train_alike(name):
    club, losses = data.karate().split(), []
    for given in (club, club.to_pyg()):
        torch.manual_seed(0)
        model = MODELS[name]()
        losses.append(nn.fit(model, given, **QUICK).val_loss)
        assert nn.accuracy(model, given) > 0.8
    assert losses[0] == pytest.approx(losses[1], abs=1e-3)
    assert nn.accuracy(model, club.sparse()) == nn.accuracy(model, club)


def test_edge_features_and_weights_reach_the_right_argument():
    club = data.karate().split()
    weights = torch.rand(club.graph.num_edges, 1)
    gat = nn.accelerate(pyg.models.GAT(34, 8, 2, 2, edge_dim=1))
    nn.fit(gat, dataclasses.replace(club, edge_features=weights), max_epochs=1, progress=False)
    assert gat.convs[0].att_edge.grad.any()

    theirs, gcn, seen = club.to_pyg(), pyg.models.GCN(34, 8, 2, 2), []
    theirs.edge_weight = weights[:, 0]
    gcn.convs[0].register_forward_pre_hook(lambda *call: seen.append(call[2]), with_kwargs=True)
    nn.accuracy(gcn, theirs)
    assert seen[0]["edge_weight"] is theirs.edge_weight


@pytest.mark.parametrize(
    ("build", "message"),
    [(KarateClub, "no labelled val nodes"), (shop, "to_homogeneous"), (dict, "got dict")],
)
def test_data_that_cannot_be_trained_on(build, message):
    with pytest.raises((TypeError, ValueError), match=message):
        nn.fit(nn.GATModel(-1, 4), build())


@pytest.mark.parametrize(
    "build",
    [
        lambda: pyg.GENConv(34, 2, edge_dim=1),
        lambda: pyg.GINEConv(torch.nn.Linear(34, 2), edge_dim=1),
        lambda: pyg.NNConv(34, 2, torch.nn.Linear(1, 68)),
        lambda: pyg.GCNConv(34, 2),
    ],
)
def test_other_layers_get_their_edge_features(build):
    club, layer, seen = data.karate().split(), build(), []
    layer.register_forward_pre_hook(lambda *call: seen.append(call[2]), with_kwargs=True)
    nn.accuracy(layer, club)
    [given] = seen[0].values()
    assert torch.equal(given.flatten(), club.edge_features[:, 0])


class UnpacksTheGraph(torch.nn.Module):
    """The way to train a layer of PyTorch Geometric's with gatlab 0.1.0."""

    def __init__(self):
        super().__init__()
        self.layer, self.layouts = pyg.GATConv(34, 2), set()

    def forward(self, x, graph):
        self.layouts.add(x.layout)
        return self.layer(x, graph.to_edge_index())


def test_a_model_that_unpacks_the_graph_itself_gets_the_data_sets_own_tensors():
    club, model = data.karate().split().sparse(), UnpacksTheGraph()
    nn.fit(model, club, **QUICK)
    assert nn.accuracy(model, club) > 0.8
    assert model.layouts == {torch.sparse_csr}


def test_a_mistake_in_a_mixed_model_is_reported_as_itself():
    model = pyg.Sequential("x, e", [(pyg.GCNConv(33, 2), "x, e -> x")])
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        nn.fit(model, data.karate().split(), **QUICK)


def model_with(arguments, **layer_options):
    """Its `forward` has these arguments after `x, graph`, and keeps what it gets in `got`."""
    scope = {}
    exec(f"def forward(self, x, graph, {arguments}): return self.run(locals())", scope)

    class Model(torch.nn.Module):
        forward = scope["forward"]

        def __init__(self):
            super().__init__()
            self.layer, self.linear = nn.GATv2Conv(34, 2, **layer_options), torch.nn.Linear(34, 2)

        def run(self, given):
            self.got = {name: given[name] for name in given.keys() - {"self", "x", "graph"}}
            return self.linear(given["x"])

    return Model()


@pytest.mark.parametrize("in_batches", [False, True])
@pytest.mark.parametrize("edge_dim", [None, 1])
@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("pos", {"pos": "pos"}),
        ("pos=None, edge_attr=None", {"pos": "pos", "edge_attr": "edge_attr"}),
        ("edge_type, *, edge_features", {"edge_type": "edge_type", "edge_features": "edge_attr"}),
        ("edge_features=None, y=None", {"edge_features": "edge_attr", "y": None}),
    ],
)
def test_arguments_get_the_tensors_of_their_names(arguments, expected, edge_dim, in_batches):
    club, model = data.karate().split().to_pyg(), model_with(arguments, edge_dim=edge_dim)
    club.pos, club.edge_type = torch.rand(34, 3), torch.randint(3, (156,))
    nn.accuracy(model, DataLoader([club]) if in_batches else club)
    assert_close(model.got, {name: source and club[source] for name, source in expected.items()})


def test_a_data_set_gives_a_model_its_edge_features_under_each_name():
    club = data.karate().split()
    for arguments, edge_dim, expected in [
        ("edge_attr=None", None, club.edge_features),
        ("edge_weight=None", None, club.edge_features[:, 0]),
        ("e=None", 1, club.edge_features),
        ("e=None", None, None),
        ("pos=None", 1, None),
        ("**options", 1, {"edge_attr": club.edge_features}),
    ]:
        nn.accuracy(model := model_with(arguments, edge_dim=edge_dim), club)
        assert_close(*model.got.values(), expected)


class Wrapper(torch.nn.Module):
    """As `DistributedDataParallel`."""

    def __init__(self, module):
        super().__init__()
        self.module = module

    def forward(self, *inputs, **options):
        return self.module(*inputs, **options)


class HandsOn(torch.nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.layer = kind(34, 2)

    def forward(self, x, edge_index, edge_attr=None):
        x = F.dropout(x, 0.5, self.training)
        return self.layer(x, edge_index, None if edge_attr is None else edge_attr / 7)


@pytest.mark.parametrize("kind", [nn.GATv2Conv, nn.TransformerConv, pyg.GATv2Conv])
def test_a_layer_without_edge_dim_is_not_given_optional_edge_features(kind):
    club, losses = data.karate().split(), []
    without = dataclasses.replace(club, edge_features=None, edge_feature_names=None)
    loader = DataLoader([club.to_pyg()], generator=torch.Generator())
    for given, val in [(without, None), (club, None), (club.to_pyg(), None), (loader, loader)]:
        torch.manual_seed(0)
        losses.append(nn.fit(model := HandsOn(kind), given, val=val, max_epochs=3).val_loss)
        assert not has_hooks(model.layer)
    assert losses[0] == losses[1] == losses[2]
    assert losses[3] == pytest.approx(losses[0], abs=1e-6)  # a batch sums in another order


def test_a_model_that_changes_its_edges_still_trains_after_accelerate():
    class Model(HandsOn):
        def forward(self, x, edge_index):
            return self.layer(x, edge_index.flip(0) if self.training else edge_index)

    club, losses = data.karate().split(), []
    for convert in (lambda model: model, nn.accelerate):
        torch.manual_seed(0)
        losses.append(nn.fit(convert(Model(pyg.GATConv)), club, max_epochs=3).val_loss)
    assert losses[0] == pytest.approx(losses[1], abs=1e-5)


@pytest.mark.parametrize("arguments", ["edge_type", "y", "edge_index"])
def test_a_forward_that_cannot_be_filled_names_the_cure(arguments):
    model = model_with(arguments, edge_dim=1 if arguments != "y" else None)
    with pytest.raises(TypeError, match=r"fit: cannot call .* write forward\(self, data\)"):
        nn.fit(model, data.karate().split().to_pyg())


def test_a_model_that_returns_more_than_logits_is_told_so():
    class Model(HandsOn):
        def forward(self, x, graph):
            return self.layer(x, graph, return_attention_weights=True)

    with pytest.raises(TypeError, match="only its logits, got a tuple"):
        nn.fit(Model(nn.GATConv), data.karate().split())


def test_labels_that_do_not_start_at_0():
    club, model = data.karate().split().to_pyg(), nn.GATModel(34, 2)
    signs, from_1 = club.clone().update({"y": 2 * club.y - 1}), club.update({"y": club.y + 1})
    some_0 = signs.clone()
    some_0.y[0] = some_0.train_mask[0] = some_0.val_mask[0] = some_0.test_mask[0] = 0
    for given in (signs, DataLoader([signs]), some_0, DataLoader([some_0])):
        with pytest.raises(ValueError, match="The labels are -1 and 1"):
            nn.accuracy(model, given)
    with pytest.raises(ValueError, match=r"logits of shape \[34, 3\]"):
        nn.fit(model, from_1)


def test_a_list_of_blocks_for_one_layer_names_the_cure():
    club = data.karate().split()
    sampler = data.NeighborSampler(club.graph, [5], club.train_mask)
    with pytest.raises(TypeError, match="give each layer its own"):
        nn.fit(nn.GATConv(34, 2), club, sampler=sampler)


@pytest.mark.parametrize(
    "build", [lambda: pyg.GCN(34, 8, 2, 2), lambda: pyg.GAT(34, 8, 2, 2, edge_dim=1)]
)
def test_edge_weights_reach_the_layers_in_every_form_and_through_a_wrapper(build):
    club, model, seen = data.karate().split(), build(), []
    weighted = club.to_pyg().update({"edge_attr": None})
    model.convs[0].register_forward_pre_hook(lambda *call: seen.append(call[2]), with_kwargs=True)
    gephi = dataclasses.replace(club, edge_feature_names=["Weight"])
    for given in (weighted, DataLoader([weighted]), gephi):
        for run in (model, Wrapper(model)):
            nn.accuracy(run, given)
            [weights] = seen.pop().values()
            assert torch.equal(weights.flatten(), club.edge_features[:, 0])


def test_an_edge_encoder_is_trained_although_its_layer_ignores_the_features():
    class Model(HandsOn):
        def forward(self, x, edge_index, edge_attr=None):
            return self.layer(x, edge_index, edge_attr) + self.encoder(edge_attr).mean(0)

    model = Model(pyg.GATConv)
    model.encoder = torch.nn.Linear(1, 2)
    nn.fit(model, data.karate().split(), max_epochs=1)
    assert model.encoder.weight.grad.all()


def test_a_data_may_be_followed_by_options():
    class Model(TakesData):
        def forward(self, data, return_embedding=False):
            return super().forward(data)

    assert len(nn.fit(Model(), data.karate().split(), max_epochs=2).val_loss) == 2


def test_a_sampler_refuses_a_model_that_validation_would_feed_differently():
    club = data.karate().split()
    sampler = data.NeighborSampler(club.graph, [5], club.train_mask)
    given = club.to_pyg().update({"pos": torch.rand(34, 3)})
    for model, name in [(model_with("pos=None"), "pos"), (TakesData(), "a Data")]:
        with pytest.raises(TypeError, match=f"its forward takes {name}"):
            nn.fit(model, given, sampler=sampler)


def test_accuracy_notices_nan_and_overlapping_masks_and_keeps_a_frozen_part():
    club, model = data.karate().split(), nn.GATModel(34, 2)
    model.layers[0].eval()
    with pytest.raises(FloatingPointError, match="NaN"):
        nn.accuracy(model, dataclasses.replace(club, features=club.features / 0))
    assert [part.training for part in (model, *model.layers)] == [True, False, True]
    with pytest.warns(UserWarning, match=f"{club.test_mask.sum()} test nodes are also training"):
        nn.accuracy(model, dataclasses.replace(club, train_mask=~club.val_mask))
