"""`fit` with loaders and samplers, and as a CUDA graph."""

import dataclasses
import random
import runpy
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
import torch_geometric.nn as pyg
from torch.testing import assert_close
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader

from gatlab import CscGraph, data, nn
from gatlab.nn._replay import _python_state
from support.datasets import real_data_folder
from support.pyg import molecules

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples/padded_molecules.py"))


def fit(model, *given, **options):
    return nn.fit(model, *given, progress=False, **options)


def padded_loader(graphs, **options):
    def collate(some):
        return data.pad(Batch.from_data_list(some), 400, 900, num_graphs=33)

    return torch.utils.data.DataLoader(graphs, 32, collate_fn=collate, **options)


class Pooled(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.TransformerConv(-1, 2, edge_dim=4)

    def forward(self, x, edge_index, edge_attr, batch):
        return pyg.global_max_pool(self.conv(x, edge_index, edge_attr), batch)


def test_a_loader_gives_the_results_of_a_loop_written_by_hand():
    graphs = molecules(100)
    train, val = DataLoader(graphs[:70], 32), DataLoader(graphs[70:], 16)
    torch.manual_seed(1)
    history = fit(Pooled(), train, val=val, max_epochs=1, weight_decay=0)
    torch.manual_seed(1)
    model, everything = Pooled(), Batch.from_data_list(graphs[70:])
    call = lambda batch: model(batch.x, batch.edge_index, batch.edge_attr, batch.batch)  # noqa: E731
    call(next(iter(val)))
    optimizer, losses = torch.optim.Adam(model.parameters(), 0.005), []
    for batch in train:
        optimizer.zero_grad()
        (loss := F.cross_entropy(call(batch), batch.y)).backward()
        optimizer.step()
        losses += [loss.item()] * len(batch)
    assert history.train_loss == pytest.approx([sum(losses) / 70], rel=1e-4)
    assert history.val_loss == pytest.approx(
        [F.cross_entropy(call(everything), everything.y).item()], rel=1e-4
    )
    assert nn.accuracy(model, val) == int((call(everything).argmax(1) == everything.y).sum()) / 30


def test_padded_batches_train_as_plain_ones(device):
    with torch.device("cpu"):
        graphs, histories = molecules(100), []
        for loader in (lambda part: DataLoader(part, 32), padded_loader):
            torch.manual_seed(1)
            model = EXAMPLE["MoleculeModel"]().to(device)
            train, val = loader(graphs[:70]), loader(graphs[70:])
            histories.append(fit(model, train, val=val, max_epochs=5, lr=1e-4, capture=True))
    plain, padded = histories
    assert (plain.captured, padded.captured) == (False, device == "cuda")
    assert padded.train_loss + padded.val_loss == pytest.approx(
        plain.train_loss + plain.val_loss, rel=1e-2
    )


def test_mutag(monkeypatch):
    monkeypatch.setenv("GATLAB_DATA", str(real_data_folder("MUTAG")))
    graphs, model = data.mutag().shuffle(), EXAMPLE["MoleculeModel"]()
    train, val = DataLoader(graphs[:150], 32, shuffle=True), DataLoader(graphs[150:], 32)
    history = fit(model, train, val=val, lr=1e-3, max_epochs=20)
    assert nn.accuracy(model, val) == history.val_accuracy[history.best_epoch] > 0.75


def test_only_the_nodes_that_a_neighbour_loader_asks_for_count():
    x, no_edges = torch.eye(2)[[0, 0, 1, 1]], torch.empty(2, 0, dtype=torch.int64)
    model = nn.MeanModel(2, 2, num_layers=1, bias=False)
    model.layers[0].lin.weight.data = torch.eye(2)
    graph = Data(x, no_edges, y=torch.tensor([0, 1, 0, 0]))
    for extra, share in [
        ({}, 0.25),
        ({"input_id": torch.arange(2)}, 0.5),
        ({"test_mask": torch.arange(4) < 1}, 1),
    ]:
        loader = torch.utils.data.DataLoader([graph.clone().update(extra)], None)
        assert nn.accuracy(model, loader) == share


def test_a_sampler_learns_from_the_training_nodes_alone():
    task, histories = data.attention_task(), []
    other = task.labels.where(task.train_mask | task.val_mask, 0)
    for labelled in (task, dataclasses.replace(task, labels=other)):
        torch.manual_seed(0)
        model = nn.GATModel(-1, task.num_classes, num_layers=1, dropout=0.0)
        sampler = data.NeighborSampler(task.graph, [-1], batch_size=256)  # of all nodes
        histories.append(
            fit(model, labelled, sampler=sampler, lr=0.1, weight_decay=0, max_epochs=30)
        )
    assert histories[0] == histories[1] and nn.accuracy(model, task) > 0.9


def test_a_sampler_with_sparse_features_and_edge_features():
    task = data.attention_task()
    features = {
        "features": task.features.to_sparse_csr(),
        "edge_features": torch.randn(task.graph.num_edges, 2),
    }
    task, model = (
        dataclasses.replace(task, **features),
        nn.GATModel(-1, task.num_classes, edge_dim=2),
    )
    before = model.layers[0].att_edge.clone()
    fit(
        model,
        task,
        sampler=data.NeighborSampler(task.graph, [3, 3], task.train_mask),
        max_epochs=1,
        weight_decay=0,
    )
    assert not torch.equal(model.layers[0].att_edge, before)


def test_a_label_beyond_the_logits_names_cause_and_cure():
    def loader(*labels):
        graph = Data(torch.eye(3), torch.tensor([[0], [1]]), y=torch.tensor(labels))
        return DataLoader([graph])

    model, message = nn.MeanModel(3, 2), "classes 0 to 1, but y has the class 2. Number the"
    with pytest.raises(ValueError, match=f"fit: .*{message}"):
        fit(model, loader(1, 2, 1), val=loader(0, 1, 1))
    with pytest.raises(ValueError, match=f"accuracy: .*{message}"):
        nn.accuracy(model, loader(1, 2, 1))
    assert fit(model, loader(0, 1, -1), val=loader(0, 1, 1), max_epochs=1).val_loss


def test_any_new_value_of_an_attribute_is_noticed_before_a_capture():
    model = torch.nn.Linear(2, 2)
    model.first, model.second, model.rows = True, False, torch.ones(2)
    before = _python_state(model)
    assert (before != _python_state(model)) is False
    model.first, model.second = False, True
    assert before != (swapped := _python_state(model))
    model.rows = model.rows.clone()  # equal values, but a replay would read the old memory
    assert swapped != _python_state(model)


def test_mistakes():
    task, loader, model = data.attention_task(), DataLoader(molecules(4), 2), Pooled()
    with pytest.raises(TypeError, match="second loader as val="):
        fit(model, loader)
    with pytest.raises(TypeError, match="val= is for loaders"):
        fit(model, task, val=loader)
    with pytest.raises(TypeError, match="as sampler="):
        fit(model, data.NeighborSampler(task.graph, [3]))
    with pytest.raises(ValueError, match=r"logits of shape \[2, 2\]"):
        fit(nn.GATModel(-1, 2), loader, val=loader)
    with pytest.raises(ValueError, match="one integer class in y"):
        nn.accuracy(
            model, DataLoader([graph.update({"y": torch.rand(1)}) for graph in molecules(2)])
        )


@pytest.mark.parametrize(
    "masks", [{"train_mask": torch.arange(4) < 2}, {"test_mask": torch.tensor([0, 1, 2, 3])}]
)
def test_a_split_without_its_mask_does_not_count_the_training_nodes(masks):
    graph = Data(torch.eye(4), torch.tensor([[0], [1]]), y=torch.tensor([0, 1, 0, 0]), **masks)
    with pytest.raises(ValueError, match=r"accuracy: .* need a test_mask"):
        nn.accuracy(nn.MeanModel(4, 2), DataLoader([graph]))


def test_a_sampler_of_another_graph_is_refused():
    task = data.attention_task()
    fewer = CscGraph.from_edge_index(task.graph.to_edge_index()[:, :99], task.graph.num_dst_nodes)
    model, options = nn.GATModel(-1, task.num_classes), {"max_epochs": 1}
    assert fit(model, task, sampler=data.NeighborSampler(fewer, [2, 2]), **options).val_loss
    featured = dataclasses.replace(task, edge_features=torch.ones(task.graph.num_edges, 1))
    for given, graph in [(featured, fewer), (task, CscGraph.from_edge_index([[0], [1]]))]:
        with pytest.raises(ValueError, match="Build the sampler on the data set's graph"):
            fit(model, given, sampler=data.NeighborSampler(graph, [2, 2]), **options)


class Wrapped(torch.nn.Module):
    def __init__(self, change):
        super().__init__()
        self.inner, self.change, self.calls, self.log = nn.GATModel(5, 8), change, 0, []

    def forward(self, x, graph):
        return self.inner(self.change(self, x), graph)


def counting(model, x):
    model.calls += 1
    return x * min(model.calls / 20, 1)


CAPTURABLE = {
    "plain": lambda model, x: x,
    "GPU noise": lambda model, x: x + torch.randn_like(x) / 10,
}
NOT_CAPTURABLE = {
    "counts its calls": counting,
    "keeps a list": lambda model, x: model.log.append(0) or x / len(model.log),
    "Python's random numbers": lambda model, x: x * random.random(),
    "the CPU's random numbers": lambda model, x: x * torch.rand(()),
    "reads a value": lambda model, x: x / x.max().item(),
    "a shape from values": lambda model, x: x / len(x[x > 0]) * 1000,
    "waits for the GPU": lambda model, x: torch.cuda.synchronize() or x,
}


@pytest.mark.gpu
@pytest.mark.parametrize("kind", [*CAPTURABLE, "sparse", "edge_index", *NOT_CAPTURABLE])
def test_a_step_is_captured_where_that_gives_the_same_results(kind):
    task, found = data.attention_task().to("cuda"), []
    if kind == "sparse":
        task = dataclasses.replace(task, features=task.features.relu().to_sparse_csr())
    for capture in (True, False):
        torch.manual_seed(0), random.seed(0)
        model = Wrapped((CAPTURABLE | NOT_CAPTURABLE).get(kind, CAPTURABLE["plain"])).cuda()
        history = fit(
            model, task.to_pyg() if kind == "edge_index" else task, max_epochs=12, capture=capture
        )
        assert history.captured == (capture and kind not in NOT_CAPTURABLE)
        found.append((history.train_loss, history.val_loss, model.state_dict()))
    assert_close(*found, rtol=1e-3, atol=1e-4)
    assert torch.cuda.current_stream() == torch.cuda.default_stream()


def test_only_known_code_is_captured_without_being_asked(monkeypatch):
    wrapped, task = [], data.attention_task()
    monkeypatch.setattr("gatlab.nn._training.may_capture", lambda model: True)
    monkeypatch.setattr("gatlab.nn._training.Replayed", lambda f, _: wrapped.append(f) or f)
    for model, capture, expected in [
        (nn.GATModel(5, 8), None, True),
        (nn.MeanModel(5, 8), None, True),
        (nn.accelerate(pyg.GAT(5, 8, 2)), None, True),
        (nn.GATModel(5, 8), False, False),
        (pyg.GAT(5, 8, 2, act=lambda x: x), None, False),
        (Wrapped(CAPTURABLE["plain"]), None, False),
        (Wrapped(CAPTURABLE["plain"]), True, True),
    ]:
        wrapped.clear()
        fit(model, task, max_epochs=1, capture=capture)
        assert bool(wrapped) == expected, (model, capture)


@pytest.mark.gpu
def test_hooks_and_callbacks_see_every_step():
    task, calls = data.attention_task().to("cuda"), []
    model = nn.GATModel(5, 8).cuda()
    assert not fit(model, task, max_epochs=6, on_epoch=calls.append).captured
    model.layers[0].register_forward_hook(lambda *_: calls.append(0))
    assert not fit(model, task, max_epochs=6).captured and len(calls) == 6 + 13


@pytest.mark.gpu
def test_a_model_that_was_compiled_in_place_keeps_its_own_cuda_graphs():
    task, found = data.attention_task().to("cuda"), []
    for compiled in (False, True):
        torch.manual_seed(0)
        model = nn.GATModel(5, 8, dropout=0).cuda()
        if compiled:
            model.compile(mode="reduce-overhead")
        history = fit(model, task, max_epochs=12, capture=True)
        assert history.captured != compiled
        found.append((history.train_loss, history.val_loss))
    assert_close(*found, rtol=1e-3, atol=1e-4)


@pytest.mark.gpu
def test_a_captured_step_follows_new_sampled_blocks():
    task = data.attention_task().to("cuda")
    model, sizes = nn.GATModel(5, 3, dropout=0).cuda(), ([700, 220, 70], [700, 150])
    first, *others = data.NeighborSampler(task.graph, [3, 2], task.train_mask, batch_size=64)
    inputs, graph = data.pad(first, *sizes), torch.cuda.CUDAGraph()
    with torch.no_grad():
        model(task.features[inputs.input_nodes], inputs.blocks)
        with torch.cuda.graph(graph):
            logits = model(task.features[inputs.input_nodes], inputs.blocks)
        for batch in others[-2:]:
            data.pad(batch, *sizes, out=inputs), graph.replay()
            expected = model(task.features[batch.input_nodes], batch.blocks)
            assert_close(logits[inputs.node_masks[-1]], expected, rtol=1e-4, atol=1e-4)


@pytest.mark.gpu
@pytest.mark.parametrize("training", [False, True])
def test_the_compiler_records_a_whole_model_as_cuda_graphs(training):
    torch.compiler.reset()
    counters, model = (
        torch._dynamo.utils.counters,
        EXAMPLE["MoleculeModel"]().cuda().train(training),
    )
    counters.clear()
    compiled = torch.compile(model, mode="reduce-overhead", fullgraph=True)
    for batch in padded_loader(molecules(150)):
        found = []
        for run in (compiled, model):
            with torch.set_grad_enabled(training):
                logits = run(batch.cuda())
            loss = F.cross_entropy(logits, batch.y)
            gradients = torch.autograd.grad(loss, [*model.parameters()]) if training else ()
            found.append([part.clone() for part in (loss, *gradients)])
        assert_close(*found, rtol=1e-2, atol=1e-3)
    manager = torch._inductor.cudagraph_trees.get_manager(0, create_if_none_exists=False)
    assert not counters["inductor"]["cudagraph_skips"] and manager.new_graph_id().id == 1 + training
