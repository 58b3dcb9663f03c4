"""The seeded graphs that speed is measured on."""

from typing import NamedTuple

import torch
from torch import Tensor


class GraphSpec(NamedTuple):
    """A random graph whose edge ends are drawn independently."""

    num_nodes: int
    num_edges: int
    ends: str = "uniform"

    def edge_index(self, seed: int = 0) -> Tensor:
        """int64 ``[2, num_edges]`` on the CPU, in random order."""
        generator = torch.Generator().manual_seed(seed)
        shape = (2, self.num_edges)
        if self.ends != "skewed":
            edges = torch.randint(self.num_nodes, shape, generator=generator)
            if self.ends == "hub":
                edges[1] = 0
            return edges
        uniform = torch.rand(shape, generator=generator, dtype=torch.float64)
        ranks = (self.num_nodes * uniform ** (1 / 0.3)).long()
        return torch.randperm(self.num_nodes, generator=generator)[ranks]


GRAPHS = {
    "small": GraphSpec(2_708, 13_264),
    "uniform": GraphSpec(170_000, 2_500_000),
    "skewed": GraphSpec(170_000, 2_500_000, "skewed"),
    "dense": GraphSpec(50_000, 20_000_000),
    "large": GraphSpec(2_400_000, 60_000_000),
}
