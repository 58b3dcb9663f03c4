"""Measuring a whole model's training step."""

import functools
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gatlab.backends import BackendError
from gatlab.bench import _contenders, _instruments
from gatlab.bench._race import COPIES, UNFUSED, Entry, Race
from gatlab.bench._report import Case
from gatlab.bench._training import Training

_LAYERS = {"gat": "GATConv", "gat_v2": "GATv2Conv", "simple": "TransformerConv"}
# How many times each projects its nodes.
_PROJECTIONS = {"gat": 1, "gat_v2": 2, "simple": 4}


class TrainingRace(Race):
    """Its yardstick is the same model without attention."""

    workload: Training

    def bytes_needed(self, name: str) -> int:
        graph = self.workload.graph
        per_edge = name in UNFUSED or self.workload.edge_dim is not None
        rows = 2 * graph.num_nodes + (graph.num_edges if per_edge else 0)
        widths = [heads * width for heads, width in self.workload.layers]
        # Every layer keeps a few tensors for backward, and one at a time needs the rest.
        return 4 * rows * (3 * sum(widths) + (COPIES - 3) * max(widths))

    def prepare(self, name: str) -> None:
        if name in _contenders.BARE_CUDNN:
            raise BackendError("The bare calls are single operations.")
        trainer = _Trainer(self.workload, name, self.edges())
        errors = self.errors_of(trainer.results())
        if errors and max(errors) > 1e-3:
            self.disagreed[name] = max(errors)
            return
        self.entries[name] = trainer.entry(max(errors, default=None))
        if self.yardstick is None:
            self.yardstick = _Trainer(self.workload, None, self.edges()).entry(None)

    def result(self, bandwidth: float) -> Case:
        floors = [each.median for each in self.yardstick.timings()] if self.yardstick else [0, 0]
        return self.case(None, *floors)


class _Trainer:
    """A model with its optimizer and seeded data. Without a contender, it has no attention."""

    def __init__(self, training: Training, contender: str | None, edge_index: Tensor) -> None:
        self.fresh, self.device, graph = training.fresh, edge_index.device, training.graph
        with torch.random.fork_rng([]), torch.device("cpu"):
            torch.default_generator.manual_seed(0)
            self.model = _Model(training, contender).to(self.device, torch.float32)
            x = torch.randn(graph.num_nodes, training.in_channels)
            labels = torch.randint(training.layers[-1][1], (graph.num_nodes,))
            edge_attr = torch.randn(graph.num_edges, training.edge_dim or 0)
        self.x, self.labels = x.to(self.device, torch.float32), labels.to(self.device)
        self.edge_attr = edge_attr.to(self.x) if training.edge_dim else None
        self.edge_index = edge_index.clone()
        self.optimizer = torch.optim.Adam(self.model.parameters())
        self.call: Any = self.model
        if contender == "pyg-compiled":
            torch.compiler.reset()
            self.call = torch.compile(self.model, dynamic=False)

    def results(self) -> list[Tensor]:
        """The output and the parameters' gradients, without dropout."""
        self.model.eval()
        output = self.call(self.x, self.edge_index, self.edge_attr)
        F.cross_entropy(output, self.labels, reduction="sum").backward()
        self.model.train()
        gradients = [p.grad.flatten() for p in self.model.parameters() if p.grad is not None]
        self.optimizer.zero_grad()
        return [output.detach(), torch.cat(gradients)]

    def entry(self, error: float | None) -> Entry:
        self.time()  # Adam allocates its state, and a kept graph is converted
        self.next_batch()
        if self.edge_attr is not None:  # frees what the layers made of it, before the count starts
            self.edge_attr = self.edge_attr.clone()
        peak = _instruments.peak_bytes(lambda: self.backward(self.forward()), self.device)
        return Entry(self.time, peak, error)

    def time(self) -> tuple[float, float]:
        self.next_batch()
        return _instruments.time_step_ms(self.forward, self.backward, self.device)

    def next_batch(self) -> None:
        if self.fresh:  # other values too, since a layer recognises a copy of a recent graph
            self.edge_index = self.edge_index.roll(1, dims=1)

    def forward(self) -> Tensor:
        return F.cross_entropy(self.call(self.x, self.edge_index, self.edge_attr), self.labels)

    def backward(self, loss: Tensor) -> None:
        loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()


class _Model(nn.Module):
    def __init__(self, training: Training, contender: str | None) -> None:
        super().__init__()
        widths = [training.in_channels, *(heads * width for heads, width in training.layers)]
        make, last = _layer_class(training.op, contender), len(training.layers) - 1
        settings = {"dropout": training.dropout, "edge_dim": training.edge_dim}
        self.layers = nn.ModuleList(
            make(widths[place], width, heads=heads, concat=place < last, **settings)
            for place, (heads, width) in enumerate(training.layers)
        )

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor | None) -> Tensor:
        for layer in self.layers[:-1]:
            x = F.elu(layer(x, edge_index, edge_attr))
        return self.layers[-1](x, edge_index, edge_attr)


def _layer_class(op: str, contender: str | None) -> Any:
    import torch_geometric.nn as pyg

    from gatlab import nn as ours

    if contender is None:
        return functools.partial(_NoAttention, _PROJECTIONS[op])
    if contender in _contenders.PYG:
        return getattr(pyg, _LAYERS[op])
    return functools.partial(getattr(ours, _LAYERS[op]), backend=contender)


class _NoAttention(nn.Module):
    """A layer's projections of its nodes, added up. No edge is looked at."""

    def __init__(
        self, count: int, in_channels: int, width: int, heads: int, concat: bool, **_: Any
    ) -> None:
        super().__init__()
        self.projections = nn.ModuleList(
            nn.Linear(in_channels, heads * width) for _ in range(count)
        )
        self.heads = 1 if concat else heads

    def forward(self, x: Tensor, *_: Tensor | None) -> Tensor:
        out = functools.reduce(Tensor.add_, (projection(x) for projection in self.projections))
        return out if self.heads == 1 else out.unflatten(1, (self.heads, -1)).mean(1)
