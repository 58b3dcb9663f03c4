"""What is measured."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

from gatlab._native import _C
from gatlab.scores import SCORES

# By their functions' names, less "mha_". The first two run unless others are asked for.
SCORE_OF = {score.operation.removeprefix("mha_"): score for score in SCORES.values()}
ALL_OPS, OPS = tuple(SCORE_OF), ("gat", "gat_v2")
DTYPES = tuple(_C.DataType.__members__)


@dataclass(frozen=True)
class GraphSpec:
    """A seeded random graph whose edge ends are drawn independently.

    Attributes:
        name: Its label in tables and plots.
        num_nodes: The number of nodes.
        num_edges: The number of edges.
        skewed: Whether the degrees follow a power law: each end is ``floor(n * u ** (1 / 0.3))``
            for a uniform ``u``, with the ids shuffled. Otherwise the ends are uniform.
        hub_edges: How many of the edges are redirected into node 0.
        part_nodes: If not 0, it is a batch of graphs with so many nodes each: a source is moved
            into the graph of its edge's destination.
    """

    name: str
    num_nodes: int
    num_edges: int
    skewed: bool = False
    hub_edges: int = 0
    part_nodes: int = 0

    def __post_init__(self) -> None:
        if self.num_nodes < 1 or self.num_edges < 1 or not 0 <= self.hub_edges <= self.num_edges:
            raise ValueError(
                f"GraphSpec: expected at least one node and edge, and at most num_edges hub_edges, "
                f"got {self}"
            )
        if self.part_nodes < 0 or self.num_nodes % (self.part_nodes or 1):
            raise ValueError(f"GraphSpec: part_nodes must be 0 or divide num_nodes, got {self}")

    def edge_index(self) -> Tensor:
        """Returns the edges, the same every time: int64 ``[2, num_edges]`` in random order."""
        generator = torch.Generator().manual_seed(0)
        shape = (2, self.num_edges)
        if self.skewed:
            uniform = torch.rand(shape, generator=generator, dtype=torch.float64)
            ranks = (self.num_nodes * uniform ** (1 / 0.3)).long()
            edges = torch.randperm(self.num_nodes, generator=generator)[ranks]
        else:
            edges = torch.randint(self.num_nodes, shape, generator=generator)
        if self.hub_edges:
            edges[1, torch.randperm(self.num_edges, generator=generator)[: self.hub_edges]] = 0
        if self.part_nodes:
            edges[0] = edges[1] - edges[1] % self.part_nodes + edges[0] % self.part_nodes
        return edges


def check_graph(caller: str, graph: object) -> None:
    if not isinstance(graph, GraphSpec):
        raise TypeError(
            f"{caller}: graph must be a GraphSpec, got {graph!r}. For a graph by name, use "
            "gatlab.bench.suite() or training_suite()."
        )


GRAPHS = {
    spec.name: spec
    for spec in (
        GraphSpec("small", 2_708, 13_264),
        GraphSpec("quick", 10_000, 100_000),
        GraphSpec("laptop", 50_000, 750_000),
        GraphSpec("laptop-skewed", 50_000, 750_000, skewed=True),
        GraphSpec("laptop-10x", 50_000, 7_500_000),
        GraphSpec("hub", 50_000, 1_000_000, hub_edges=1_000_000),
        GraphSpec("uniform", 170_000, 2_500_000),
        GraphSpec("skewed", 170_000, 2_500_000, skewed=True),
        GraphSpec("dense", 50_000, 20_000_000),
        GraphSpec("large", 2_400_000, 60_000_000),
    )
}


@dataclass(frozen=True)
class Workload:
    """One attention step to time: forward, and backward to the features and weights.

    Attributes:
        graph: The graph.
        op: ``"gat"``, ``"gat_v2"``, or ``"simple"`` for :func:`gatlab.mha_simple`.
        heads: The number of heads.
        width: The features per head.
        dtype: ``"float32"``, ``"float16"`` or ``"bfloat16"``.
        fresh: Whether each step starts from a shuffled ``edge_index`` and applies attention
            dropout, as in sampled training. Otherwise the edges are sorted by destination and
            converted beforehand, and there is no dropout.
    """

    graph: GraphSpec
    op: str = "gat"
    heads: int = 8
    width: int = 8
    dtype: str = "float32"
    fresh: bool = False

    def __post_init__(self) -> None:
        check_graph("Workload", self.graph)
        for name, allowed in (("op", ALL_OPS), ("dtype", DTYPES)):
            if getattr(self, name) not in allowed:
                raise ValueError(
                    f"Workload: {name} must be one of {allowed}, got {getattr(self, name)!r}"
                )
        if self.heads < 1 or self.width < 1:
            raise ValueError(
                f"Workload: heads and width must be 1 or more, got {self.heads}x{self.width}"
            )

    def __str__(self) -> str:
        op = SCORE_OF[self.op].title
        return (
            f"{self.graph.name} {self.heads}x{self.width} {op} {self.dtype}" + " fresh" * self.fresh
        )

    @property
    def feature_matrices(self) -> int:
        """How many matrices of node features go in. The dot product has three."""
        return 3 if self.op == "simple" else 1

    @property
    def forward_bytes(self) -> int:
        """What a forward pass must move, which is features, int32 graph and output, each once."""
        row = self.heads * self.width * getattr(torch, self.dtype).itemsize
        return (
            self.graph.num_nodes * ((self.feature_matrices + 1) * row + 4)
            + self.graph.num_edges * 4
        )

    @property
    def step_bytes(self) -> int:
        """The same for a step. Backward reads as much, and writes the features' gradient."""
        row = self.heads * self.width * getattr(torch, self.dtype).itemsize
        return 2 * self.forward_bytes + self.graph.num_nodes * self.feature_matrices * row


def suite(
    graphs: Iterable[str | GraphSpec] = ("quick",),
    *,
    shapes: Iterable[tuple[int, int]] = ((8, 8), (4, 64)),
    ops: Iterable[str] = OPS,
    dtypes: Iterable[str] = ("float32",),
    fresh: Iterable[bool] = (False,),
) -> list[Workload]:
    """Returns every combination of the given graphs and settings.

    Args:
        graphs: :class:`GraphSpec` objects, or names from the table on the performance page.
        shapes: Pairs of heads and width.
        ops: See :class:`Workload`.
        dtypes: See :class:`Workload`.
        fresh: See :class:`Workload`.

    Example:
        >>> from gatlab import bench
        >>> [str(workload) for workload in bench.suite(["small"], shapes=[(8, 8)])]
        ['small 8x8 GAT float32', 'small 8x8 GATv2 float32']
    """
    specs = []
    for graph in [graphs] if isinstance(graphs, str) else graphs:
        if isinstance(graph, str) and graph not in GRAPHS:
            raise ValueError(
                f"suite: there is no graph {graph!r}. Choose from {', '.join(GRAPHS)}."
            )
        specs.append(GRAPHS[graph] if isinstance(graph, str) else graph)
    return [
        Workload(spec, op, heads, width, dtype, anew)
        for anew, spec, (heads, width), dtype, op in itertools.product(
            fresh, specs, shapes, dtypes, ops
        )
    ]
