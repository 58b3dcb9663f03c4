"""Measuring a whole model's training step."""

import functools
from contextlib import nullcontext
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
        if "-compiled" in name and not any("-compiled" in other for other in self.entries):
            torch.compiler.reset()  # or later workloads would pass the limit on recompilations
        if name in _contenders.BARE_CUDNN:
            raise BackendError("The bare calls are single operations.")
        if name in _contenders.CAPTURED and self.device.type != "cuda":
            raise BackendError("A CUDA graph needs a GPU.")
        trainer = _Trainer(self.workload, name, self.edges())
        errors = self.errors_of(trainer.results())
        # PyG sums 16-bit gradients in 16 bits: as for an operation, that is reported, not refused.
        if errors and (errors[0] > 0.05 if self.workload.autocast else max(errors) > 1e-3):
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
        self.captured = contender in _contenders.CAPTURED
        self.optimizer = torch.optim.Adam(
            self.model.parameters(), fused=self.captured or None, capturable=self.captured
        )
        self.call: Any = self.model
        if "-compiled" in str(contender):
            self.call = torch.compile(self.model, dynamic=False, fullgraph=True)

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
        if self.captured:
            return self.captured_entry(error)
        self.next_batch()
        if self.edge_attr is not None:  # frees what the layers made of it, before the count starts
            self.edge_attr = self.edge_attr.clone()
        peak = _instruments.peak_bytes(lambda: self.backward(self.forward()), self.device)
        return Entry(self.time, peak, error)

    def captured_entry(self, error: float | None) -> Entry:
        """A replay cannot be timed in parts, so its forward time is that of the whole step."""
        graph = torch.cuda.CUDAGraph()

        def capture() -> None:
            with torch.cuda.graph(graph):
                self.backward(self.forward())

        def time() -> tuple[float, float]:
            self.edge_index.copy_(self.edge_index.roll(1, dims=1))
            return (_instruments.time_ms(graph.replay, self.device),) * 2

        return Entry(time, _instruments.peak_bytes(capture, self.device), error)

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
        settings: dict[str, Any] = {"dropout": training.dropout, "edge_dim": training.edge_dim}
        # PyG's layers replace the self-loops in a way that can be neither captured nor fused.
        self.adds_loops = str(contender).startswith("pyg-") and training.op != "simple"
        settings |= {"add_self_loops": False} if self.adds_loops else {}
        self.autocast = training.autocast
        self.layers = nn.ModuleList(
            make(widths[place], width, heads=heads, concat=place < last, **settings)
            for place, (heads, width) in enumerate(training.layers)
        )

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor | None) -> Tensor:
        nodes = x.shape[0]
        if self.adds_loops:
            x, edge_index, edge_attr = _with_self_loops(x, edge_index, edge_attr)
        with torch.autocast(x.device.type, torch.bfloat16) if self.autocast else nullcontext():
            for layer in self.layers[:-1]:
                x = F.elu(layer(x, edge_index, edge_attr))
            x = self.layers[-1](x, edge_index, edge_attr)
        return (x[:nodes] if self.adds_loops else x).float()


def _with_self_loops(x: Tensor, edge_index: Tensor, edge_attr: Tensor | None) -> tuple[Any, ...]:
    """Once for all layers, and at fixed sizes: the old self-loops move to a spare node."""
    nodes = x.shape[0]
    edges = edge_index.masked_fill(edge_index[0] == edge_index[1], nodes)
    if edge_attr is not None:
        ones = torch.ones_like(edge_attr[:, :1])
        sums = edge_attr.new_zeros(nodes + 1, edge_attr.shape[1] + 1)
        sums = sums.index_add(0, edges[1], torch.cat([edge_attr, ones], dim=1))[:nodes]
        edge_attr = torch.cat([edge_attr, sums[:, :-1] / sums[:, -1:].clamp(min=1)])
    loops = torch.arange(nodes, device=x.device).expand(2, -1)
    return F.pad(x, (0, 0, 0, 1)), torch.cat([edges, loops], dim=1), edge_attr


def _layer_class(op: str, contender: str | None) -> Any:
    import torch_geometric.nn as pyg

    from gatlab import nn as ours

    if contender is None:
        return functools.partial(_NoAttention, _PROJECTIONS[op])
    if contender.startswith("pyg"):
        return getattr(pyg, _LAYERS[op])
    return functools.partial(getattr(ours, _LAYERS[op]), backend=contender.split("-")[0])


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
