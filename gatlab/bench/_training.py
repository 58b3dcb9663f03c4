"""Whole models whose training step is measured."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass

from gatlab.bench._workloads import ALL_OPS, OPS, SCORE_OF, GraphSpec, check_graph


@dataclass(frozen=True)
class Training:
    """One training step of a whole model: layers with ELU, a loss, backward and Adam.

    The layers are given a shuffled ``edge_index``. The last one takes the mean of its heads.

    Attributes:
        graph: The graph, whose name is also the model's.
        in_channels: The input's width.
        layers: Each layer's number of heads, and their width.
        op: ``"gat"`` for ``GATConv``, ``"gat_v2"`` for ``GATv2Conv``, or ``"simple"`` for
            ``TransformerConv``.
        dropout: The layers' dropout of attention.
        edge_dim: The width of the edge features, if there are any.
        fresh: Whether each step gets a new ``edge_index``, as with batches or sampling.
        autocast: Whether the model runs under autocast to bf16. Otherwise it runs in fp32.
    """

    graph: GraphSpec
    in_channels: int
    layers: tuple[tuple[int, int], ...]
    op: str = "gat"
    dropout: float = 0.0
    edge_dim: int | None = None
    fresh: bool = False
    autocast: bool = False

    def __post_init__(self) -> None:
        check_graph("Training", self.graph)
        if self.op not in ALL_OPS:
            raise ValueError(f"Training: op must be one of {ALL_OPS}, got {self.op!r}")
        shapes = [tuple(each) if isinstance(each, Iterable) else () for each in self.layers]
        if not shapes or any(len(shape) != 2 or min(shape) < 1 for shape in shapes):
            raise ValueError(
                "Training: layers must be pairs of heads and width, as in [(8, 8), (1, 7)], "
                f"got {self.layers!r}"
            )
        object.__setattr__(self, "layers", tuple(shapes))  # lists, from JSON too, have no hash
        if self.in_channels < 1 or (self.edge_dim is not None and self.edge_dim < 1):
            raise ValueError(f"Training: in_channels and edge_dim must be 1 or more, got {self}")
        if not 0 <= self.dropout <= 1:
            raise ValueError(f"Training: dropout must be a probability, got {self.dropout}")

    def __str__(self) -> str:
        return f"{self.graph.name} {SCORE_OF[self.op].title}{' autocast' * self.autocast}"


MODELS = {
    model.graph.name: model
    for model in (
        Training(GraphSpec("cora-like", 2_708, 10_556), 64, ((8, 8), (1, 7)), dropout=0.6),
        Training(
            GraphSpec("molecules", 3_200, 6_900, part_nodes=25),
            32, ((4, 32),) * 4, edge_dim=8, fresh=True,
        ),
        Training(
            GraphSpec("ppi-like", 4_700, 130_000), 50, ((4, 256), (4, 256), (6, 121)), fresh=True
        ),
        Training(
            GraphSpec("sampled", 120_000, 400_000, skewed=True),
            100, ((4, 32), (4, 32), (4, 47)), dropout=0.1, fresh=True,
        ),
        Training(
            GraphSpec("arxiv-like", 170_000, 2_300_000, skewed=True),
            128, ((3, 80), (3, 80), (1, 40)), dropout=0.1,
        ),
    )
}  # fmt: skip
MODELS["arxiv-autocast"] = dataclasses.replace(MODELS["arxiv-like"], autocast=True)
# At full size, PyTorch Geometric's step would take a laptop minutes and most of its memory.
_LAPTOP_DIVISORS = {"ppi-like": 2, "sampled": 4, "arxiv-like": 8, "arxiv-autocast": 8}


def training_suite(
    models: Iterable[str] | None = None, *, ops: Iterable[str] = OPS, laptop: bool = False
) -> list[Training]:
    """Returns the standard models, each with every kind of layer in ``ops``.

    Args:
        models: Names from the table on the performance page; by default all.
        ops: See :class:`Training`.
        laptop: Whether to shrink the large graphs, as ``gatlab bench`` does on a CPU. The default
            then leaves out autocast, which most laptops run slowly.

    Example:
        >>> from gatlab import bench
        >>> [str(training) for training in bench.training_suite(["molecules"])]
        ['molecules GAT', 'molecules GATv2']
    """
    suite, ops = [], list(ops)
    default = [name for name, model in MODELS.items() if not (laptop and model.autocast)]
    for name in default if models is None else [models] if isinstance(models, str) else models:
        if name not in MODELS:
            raise ValueError(
                f"training_suite: there is no model {name!r}. Choose from {', '.join(MODELS)}."
            )
        graph, divisor = MODELS[name].graph, _LAPTOP_DIVISORS.get(name, 1) if laptop else 1
        graph = dataclasses.replace(
            graph, num_nodes=graph.num_nodes // divisor, num_edges=graph.num_edges // divisor
        )
        suite += [dataclasses.replace(MODELS[name], graph=graph, op=op) for op in ops]
    return suite
