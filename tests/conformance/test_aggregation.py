"""agg_simple against a loop over destinations."""

import itertools

import pytest
import torch
from torch.testing import assert_close

import gatlab
from support import oracle
from support.problems import Problem, graph_of, star
from support.targets import REDUCTIONS

NAMES = ["node_features", "edge_features", "concat_features"]


@pytest.fixture
def aggregate(aggregating_target):
    """A reduction that the backend lacks goes to `auto`."""

    def run(graph, aggr="sum", **features):
        backend = aggregating_target.backend if aggr in aggregating_target.reductions else "auto"
        return gatlab.agg_simple(graph, aggr=aggr, backend=backend, **features)

    return run


@pytest.fixture
def device(aggregating_target):
    return aggregating_target.device


def without_ties(rows, width, dtype):
    """Each column holds distinct values that all three dtypes represent."""
    return ((torch.rand(rows, width).argsort(0) - rows // 2) / 32).to(dtype)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("aggr", REDUCTIONS)
def test_values_and_gradients(aggregate, device, aggr, dtype, index_dtype):
    tolerance = 1e-4 if dtype == torch.float32 else 4 * torch.finfo(dtype).eps
    for *given, edge_map in itertools.product([True, False], repeat=4):
        if not any(given[:2]):
            continue
        problem = Problem(num_dst=21, edge_map=edge_map, index_dtype=index_dtype)
        shapes = [(37, 5), (230, 3), (21, 2)]
        values = [
            without_ties(*shape, dtype) if on else None
            for shape, on in zip(shapes, given, strict=True)
        ]
        exact = [None if x is None else x.double().requires_grad_() for x in values]
        leaves = [
            None if x is None else x.to(device).t().contiguous().t().requires_grad_()
            for x in values
        ]
        expected = oracle.aggregation(problem.edge_index, 21, *exact, aggr)
        output = aggregate(
            problem.graph(device), aggr=aggr, **dict(zip(NAMES, leaves, strict=True))
        )
        upstream = torch.randn(expected.shape).to(dtype)
        expected.backward(upstream.double()), output.backward(upstream.to(device))
        assert output.dtype == dtype
        assert oracle.relative_error(output, expected) <= tolerance
        for actual, wanted in zip(leaves, exact, strict=True):
            assert actual is None or oracle.relative_error(actual.grad, wanted.grad) <= tolerance


@pytest.mark.parametrize("aggr", ["max", "min"])
def test_a_ties_gradient_goes_to_one_edge(aggregate, device, aggr):
    x, e = (torch.ones(rows, 2, device=device, requires_grad=True) for rows in (3, 4))
    aggregate(
        graph_of("1>0 2>0 1>0 2>0", device=device), node_features=x, edge_features=e, aggr=aggr
    ).sum().backward()
    assert x.grad.sort(0).values.T.tolist() == [[0, 0, 1]] * 2
    assert e.grad.sort(0).values.T.tolist() == [[0, 0, 0, 1]] * 2


@pytest.mark.parametrize("aggr", REDUCTIONS)
@pytest.mark.parametrize("nodes", [4, 0])
def test_no_edges(aggregate, device, aggr, nodes):
    x, own = (torch.randn(nodes, 2, device=device, requires_grad=True) for _ in range(2))
    output = aggregate(graph_of("", nodes, device), node_features=x, concat_features=own, aggr=aggr)
    output.sum().backward()
    assert_close(output, torch.cat([torch.zeros_like(x), own], dim=1))
    assert_close((x.grad, own.grad), (torch.zeros_like(x), torch.ones_like(own)))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.large
def test_16_bit_sums_do_not_stall(aggregate, device, dtype):
    x = torch.ones(5001, 4, dtype=dtype, device=device, requires_grad=True)
    assert_close(aggregate(star(5000, device, inward=True), node_features=x, aggr="mean")[0], x[0])
    large = aggregate(star(5000, device, inward=True), node_features=x * 64, aggr="mean")
    assert_close(large[0], x[0] * 64)  # their sum would overflow fp16
    aggregate(star(5000, device, inward=False), node_features=x).sum().backward()
    assert_close(x.grad[0], torch.full_like(x[0], 5000))


def test_the_features_may_be_changed_in_place_afterwards(aggregate, device):
    x = torch.ones(3, 2, device=device, requires_grad=True)
    out = aggregate(graph_of("1>0 2>0", device=device), node_features=(rows := x * 1), aggr="mean")
    rows.zero_(), out.relu_().sum().backward()
    assert x.grad[:, 0].tolist() == [0, 0.5, 0.5]


def test_autocast(aggregate, device):
    x = torch.tensor([[0.0], [1.0], [3.0]], device=device, requires_grad=True)
    with torch.autocast(device, torch.bfloat16):
        output = aggregate(
            graph_of("1>0 2>0", device=device), node_features=x, concat_features=x.half()
        )
    output.sum().backward()
    assert (output.dtype, output[0].tolist(), x.grad.T.tolist()) == (
        torch.bfloat16,
        [4, 0],
        [[1, 2, 2]],
    )


@pytest.mark.parametrize("aggr", ["mean", "max"])
def test_compiles_without_a_graph_break(aggregate, device, aggr):
    torch.compiler.reset()
    graph, x = Problem().graph(device), torch.randn(37, 4, device=device, requires_grad=True)
    compiled = torch.compile(aggregate, fullgraph=True, backend="aot_eager")
    outputs = [run(graph, node_features=x, aggr=aggr) for run in (aggregate, compiled)]
    assert_close(*outputs)
    assert_close(*(torch.autograd.grad(output.square().sum(), x) for output in outputs))
