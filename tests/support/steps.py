"""Attention from the three steps, on a backend and in fp64 with plain indexing."""

from dataclasses import dataclass

import torch

import gatlab
from support.oracle import relative_error
from support.problems import hubs_on_both_sides


def exact_softmax(edge_index, num_dst, logits):
    """One destination at a time, sharing no code with any backend."""
    weights = torch.zeros_like(logits)
    for node in range(num_dst):
        (ids,) = (edge_index[1] == node).nonzero(as_tuple=True)
        weights = weights.index_copy(0, ids, logits[ids].softmax(0))
    return weights


@dataclass
class Steps:
    """A soft-capped, gated score with a bias. Its results are the logits, weights and output."""

    num_src: int = 23
    num_dst: int = 17
    num_edges: int = 90
    heads: int = 3
    width: int = 5
    value_width: int = 9
    dtype: torch.dtype = torch.float32
    gate: bool = True
    order: str = "random"

    def __post_init__(self):
        ends = [torch.randint(n, (self.num_edges,)) for n in (self.num_src, self.num_dst - 1)]
        self.edge_index = torch.stack(ends)  # the last destination has no edge
        if self.order == "hubs":
            self.edge_index = hubs_on_both_sides(self.num_dst - 1, self.num_edges)
        if self.order == "sorted":
            self.edge_index = self.edge_index[:, self.edge_index[1].argsort()]
        shapes = {
            "key": (self.num_src, self.heads, self.width),
            "query": (self.num_dst, self.heads, self.width),
            "values": (self.num_src, self.heads, self.value_width),
            "bias": (self.num_edges, self.heads),
        } | ({"gate": (self.num_edges, self.heads, self.width)} if self.gate else {})
        self.inputs = {name: torch.randn(shape).to(self.dtype) for name, shape in shapes.items()}

    def graph(self, device):
        return gatlab.CscGraph.from_edge_index(
            self.edge_index.to(device), (self.num_src, self.num_dst)
        )

    def cap(self, products, bias):
        return 3 * torch.tanh(products / (3 * self.width**0.5)) + bias

    def ours(self, graph, backend, key, query, values, bias, gate=None):
        products = gatlab.edge_dot(graph, key, query, gate, backend=backend)
        weights = gatlab.edge_softmax(graph, self.cap(products, bias), backend=backend)
        return products, weights, gatlab.weighted_sum(graph, weights, values, backend=backend)

    def exact(self, key, query, values, bias, gate=1):
        j, i = self.edge_index
        products = (key[j] * query[i] * gate).sum(-1)
        weights = exact_softmax(self.edge_index, self.num_dst, self.cap(products, bias))
        out = values.new_zeros(self.num_dst, *values.shape[1:])
        return products, weights, out.index_add(0, i, weights[..., None] * values[j])

    def leaves(self, device, dtype=None):
        return {n: x.to(device, dtype, copy=True).requires_grad_() for n, x in self.inputs.items()}

    def derivatives(self, results, leaves, order=2):
        """The results, and their first and second derivatives along seeded directions."""
        generator, found = torch.Generator().manual_seed(1), dict(enumerate(results))
        for level in range(1, order + 1):
            along = [
                torch.randn(y.shape, generator=generator).to(self.dtype).to(y) for y in results
            ]
            results = torch.autograd.grad(
                results, [*leaves.values()], along, create_graph=level < order
            )
            found |= {f"{name} {level}": x for name, x in zip(leaves, results, strict=True)}
        return found

    def run(self, target, order=2, graph=None):
        leaves, graph = self.leaves(target.device), graph or self.graph(target.device)
        return self.derivatives(self.ours(graph, target.backend, **leaves), leaves, order)

    def check(self, actual, order=2):
        leaves = self.leaves("cpu", torch.float64)
        expected = self.derivatives(self.exact(**leaves), leaves, order)
        tolerance = 1e-4 if self.dtype == torch.float32 else 4 * torch.finfo(self.dtype).eps
        assert actual.keys() == expected.keys()
        for name, value in expected.items():
            assert actual[name].shape == value.shape, name
            assert relative_error(actual[name], value) <= tolerance, f"{name} in {self}"
