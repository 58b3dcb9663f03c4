"""The Dataset class, the classic graphs and the generators."""

import dataclasses
import subprocess
import sys

import networkx
import pytest
import torch
from torch.nn import functional

import gatlab
from gatlab import data


def labelled(labels, **more):
    return data.Dataset("test", data.star(len(labels) - 1), labels=torch.tensor(labels), **more)


def test_import_loads_no_optional_library():
    script = "import sys, gatlab.data; print({'networkx', 'scipy', 'pooch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_split_is_stratified_seeded_and_skips_unlabelled_nodes():
    dataset = labelled([0] * 100 + [1] * 10 + [2] + [-1] * 5)
    split = dataset.split(0.3, 0.2, seed=1)
    masks = [split.train_mask, split.val_mask, split.test_mask]
    counts = [dataset.labels[mask].bincount(minlength=3).tolist() for mask in masks]
    assert counts == [[30, 3, 1], [20, 2, 0], [50, 5, 0]]
    assert torch.equal(sum(masks), (dataset.labels >= 0).long()) and dataset.train_mask is None
    assert torch.equal(dataset.split(0.3, 0.2, seed=1).val_mask, split.val_mask)
    assert not torch.equal(dataset.split(0.3, 0.2, seed=2).val_mask, split.val_mask)


def test_normalized_and_sparse_commute():
    dataset = labelled([0, 0, 0], features=torch.tensor([[1.0, 3], [0, 0], [-2, 2]]))
    sparse = dataset.sparse()
    for result in (dataset.normalized().sparse(), sparse.normalized()):
        assert result.features.layout == torch.sparse_csr
        assert result.features.to_dense().tolist() == [[0.25, 0.75], [0, 0], [-0.5, 0.5]]
    assert sparse.features.values().tolist() == [1, 3, -2, 2]


@pytest.mark.gpu
def test_to_moves_everything():
    club = data.karate().split().sparse().to("cuda").normalized()
    batch = data.dictionary_lookup(2).to("cuda")
    parts = [club.graph, club.features, club.edge_features, club.test_mask, *vars(batch).values()]
    assert {part.device.type for part in parts} == {"cuda"}
    assert torch.equal(club.split().val_mask, club.val_mask)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: data.Dataset("x", torch.zeros(2, 1)), "must be a gatlab.CscGraph"),
        (lambda: labelled([0, 1], names=["a"]), "1 entries for 2 nodes"),
        (lambda: labelled([0, 1], features=torch.eye(3)), r"shape \[2, any\], got \[3, 3\]"),
        (lambda: labelled([0.0, 1.0]), "labels must be torch.int64"),
        (lambda: labelled([0, 1]).split(60, 20), "add up to at most 1"),
        (lambda: labelled([0, 1]).normalized(), "has no features"),
        (lambda: data.les_miserables().split(), "has no labels"),
        (lambda: data.star(-1), "leaves must be 0 or more"),
        (lambda: data.power_law(10, 1e3), "num_edges must be an integer"),
        (lambda: data.power_law(10, 10, exponent=1), "exponent must be"),
        (lambda: data.attention_task(8, degree=8), "num_nodes must be 9 or more"),
    ],
)
def test_wrong_arguments(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


@pytest.mark.parametrize(
    ("dataset", "source"),
    [
        (data.karate, networkx.karate_club_graph),
        (data.les_miserables, networkx.les_miserables_graph),
        (lambda: data.davis(undirected=True), networkx.davis_southern_women_graph),
    ],
)
def test_classics_have_the_edges_of_networkx(dataset, source):
    dataset, source = dataset(), source().to_directed()
    pairs = [(dataset.names[u], dataset.names[v]) for u, v in dataset.graph.to_edge_index().T]
    expected = {(str(u), str(v)): weight for u, v, weight in source.edges(data="weight")}
    assert sorted(pairs) == sorted(expected)
    if dataset.edge_features is not None:
        assert dataset.edge_features[:, 0].tolist() == [expected[pair] for pair in pairs]


def test_davis_sends_women_to_events_with_one_feature_tensor():
    south = data.davis().to("cpu")
    src, dst = south.graph.to_edge_index()
    assert {south.class_names[label] for label in south.labels[src]} == {"woman"}
    assert {south.class_names[label] for label in south.labels[dst]} == {"event"}
    guests = gatlab.mha_gat_v2(south.graph, south.features, torch.zeros(32))
    first = {south.names[node] for node in guests[south.names.index("E1")].nonzero()}
    assert first == set(networkx.davis_southern_women_graph()["E1"])


def test_star():
    assert data.star(2, inward=False).to_edge_index().tolist() == [[0, 0], [1, 2]]
    assert (data.star(0).num_dst_nodes, data.star(5).max_in_degree) == (1, 5)


@pytest.mark.parametrize("exponent", [2.0, 3.0])
def test_power_law_has_its_exponent(exponent):
    edges = data.power_law(2000, 200_000, exponent=exponent).to_edge_index()
    assert (edges[0] != edges[1]).all()
    for ends in edges:
        degrees = ends.bincount().sort(descending=True).values
        slope = (degrees[9] / degrees[99]).log10()
        assert slope == pytest.approx(1 / (exponent - 1), abs=0.06)


@pytest.mark.parametrize(
    "draw",
    [
        lambda seed: data.power_law(50, 200, seed=seed).indices,
        lambda seed: data.attention_task(50, seed=seed).features,
        lambda seed: data.dictionary_lookup(4, 5, torch.Generator().manual_seed(seed)).labels,
    ],
)
def test_generators_are_seeded_and_leave_the_global_state_alone(draw):
    state = torch.get_rng_state()
    assert torch.equal(draw(1), draw(1)) and not torch.equal(draw(1), draw(2))
    assert torch.equal(torch.get_rng_state(), state)


def test_the_label_is_the_loudest_colour_with_or_without_self_loops():
    task = data.attention_task(300, degree=3, num_classes=5)
    nodes, neighbours = torch.arange(300), task.graph.indices.view(300, 3)
    with_self = torch.cat([neighbours, nodes[:, None]], 1)
    assert (with_self.sort().values.diff() > 0).all()
    for heard in (neighbours, with_self):
        loudest = heard[nodes, task.features[heard, -1].argmax(1)]
        assert torch.equal(task.features[loudest, :-1].argmax(1), task.labels)


def test_attention_beats_the_mean():
    task = data.attention_task()

    def accuracy(aggregate, *weights):
        head = torch.nn.Linear(5, task.num_classes)
        optimizer = torch.optim.Adam([*head.parameters(), *weights], lr=0.1)
        for _ in range(150):
            optimizer.zero_grad()
            logits = head(aggregate(task.graph, task.features, *weights))
            loss = functional.cross_entropy(logits[task.train_mask], task.labels[task.train_mask])
            loss.backward()
            optimizer.step()
        return (logits.argmax(1) == task.labels)[task.test_mask].float().mean()

    mean = accuracy(lambda graph, x: gatlab.agg_simple(graph, node_features=x, aggr="mean"))
    gat = accuracy(gatlab.mha_gat, torch.zeros(10, requires_grad=True))
    gat_v2 = accuracy(gatlab.mha_gat_v2, torch.zeros(5, requires_grad=True))
    assert mean < 0.55 and gat > 0.9 and gat_v2 > 0.9


def test_dictionary_lookup():
    state = torch.get_rng_state()
    batch = data.dictionary_lookup(30, k=6)
    assert torch.equal(torch.get_rng_state(), state)
    src, dst = batch.graph.to_edge_index()
    assert torch.equal(src // 6, dst // 6) and len((src * 180 + dst).unique()) == len(src) == 1080
    match = batch.key_attributes[src] == batch.query_attributes[dst]
    assert torch.equal(batch.key_values[src[match]], batch.labels)
    for field in dataclasses.fields(batch)[1:]:
        per_graph = getattr(batch, field.name).view(30, 6)
        assert (per_graph.sort().values == torch.arange(6)).all()
        assert len(per_graph.unique(dim=0)) > 15
    again = data.dictionary_lookup(30, k=6)
    assert again.graph is batch.graph and not torch.equal(again.labels, batch.labels)
