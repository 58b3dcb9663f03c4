"""The oracle, and with it the reference backend, against three independent sources."""

import math

import pytest
import torch
from torch.testing import assert_close

import gatlab
from support import oracle
from support.problems import ACTIVATIONS, OPS, Problem

BY_HAND = {
    "linear": lambda z: z,
    "relu": lambda z: max(z, 0),
    "sigmoid": lambda z: 1 / (1 + math.exp(-z)),
    "tanh": math.tanh,
    "elu": lambda z: z if z > 0 else math.exp(z) - 1,
    "scalar": lambda z: 0.25 * z,
    "leaky_relu": lambda z: z if z > 0 else 0.25 * z,
}
both_ops = pytest.mark.parametrize("v2", [False, True], ids=["gat", "gat_v2"])


@both_ops
@pytest.mark.parametrize("like_cudnn", [False, True])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_worked_example(v2, activation, like_cudnn):
    x, e = [[1, 0], [2, -1], [-3, 1]], [[0.5, 0], [0, 1]]
    act = BY_HAND[activation]
    if v2:  # w = (1, 2); x_j + x_0 + e is (3.5, -1) and (-2, 2)
        weights, logits = [1, 2], [act(3.5) + 2 * act(-1), act(-2) + 2 * act(2)]
    else:  # source, destination and edge terms: 0 + 0.5 + 1, and -1 + 0.5 - 1
        weights, logits = [1, 2, 0.5, 7, 2, -1], [act(1.5), act(-1.5)]
    first = 1 / (1 + math.exp(logits[1] - logits[0]))
    alpha = [2 * first, 0.5 * (1 - first)]
    x, e, weights, mask = (
        torch.tensor(v, dtype=torch.float64) for v in (x, e, weights, [[2, 0.5]])
    )
    output, attention = oracle.attention(
        v2, torch.tensor([[1, 2], [0, 0]]), 3, x, None, weights, e, mask,
        activation=activation, activation_alpha=0.25, like_cudnn=like_cudnn,
    )  # fmt: skip
    assert attention[0].tolist() == pytest.approx(alpha)
    assert output[0].tolist() == pytest.approx([2 * alpha[0] - 3 * alpha[1], alpha[1] - alpha[0]])
    assert not output[1:].any()


def tiny(**options):
    sizes = {"num_src": 5, "num_dst": 4, "num_edges": 9, "heads": 2, "width": 2}
    problem = Problem(pair=True, edge_features=True, mask=True, **sizes, **options)
    return problem, list(problem.leaves("cpu", torch.float64).values())


@both_ops
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_gradcheck(v2, activation):
    problem, leaves = tiny(v2=v2, activation=activation)

    def function(*leaves):
        arguments = (v2, problem.edge_index, 4, *leaves, problem.factors)
        return oracle.attention(*arguments, like_cudnn=True, **problem.settings)

    assert torch.autograd.gradcheck(function, leaves)


@both_ops
@pytest.mark.parametrize("deterministic", [False, True])
def test_reference_has_second_derivatives(v2, deterministic):
    problem, leaves = tiny(v2=v2)
    graph = problem.graph("cpu")

    def function(src, dst, weights, edge):
        return OPS[v2](
            graph, (src, dst), weights, edge_features=edge, dropout_mask=problem.factors,
            num_heads=2, return_attention_weights=True, deterministic=deterministic,
        )  # fmt: skip

    assert function(*leaves)[1].dtype == torch.float64
    assert torch.autograd.gradcheck(function, leaves)
    assert torch.autograd.gradgradcheck(function, leaves)


@pytest.mark.parametrize("aggr", ["sum", "mean", "max", "min"])
def test_gradcheck_of_aggregation(aggr):
    problem, (src, _, _, edge) = tiny()
    graph = problem.graph("cpu")
    assert torch.autograd.gradcheck(
        lambda x, e: gatlab.agg_simple(graph, node_features=x, edge_features=e, aggr=aggr),
        (src, edge),
    )


@both_ops
@pytest.mark.parametrize("concat", [True, False])
def test_agrees_with_pytorch_geometric(v2, concat):
    nn = pytest.importorskip("torch_geometric.nn")
    edge_index = Problem(num_dst=21).edge_index
    layer = (nn.GATv2Conv if v2 else nn.GATConv)(
        (6, 5), 4, heads=3, concat=concat, edge_dim=2, add_self_loops=False, bias=False
    ).double()
    src, dst, edge = (
        torch.randn(shape, dtype=torch.float64, requires_grad=True)
        for shape in [(37, 6), (21, 5), (230, 2)]
    )
    output, (_, attention) = layer((src, dst), edge_index, edge, return_attention_weights=True)
    if v2:
        x, weights = (layer.lin_l(src), layer.lin_r(dst)), layer.att.flatten()
    else:
        x = layer.lin_src(src), layer.lin_dst(dst)
        weights = torch.cat([layer.att_src, layer.att_dst, layer.att_edge]).flatten()
    ours = oracle.attention(
        v2, edge_index, 21, *x, weights, layer.lin_edge(edge), num_heads=3, concat_heads=concat
    )
    assert_close(ours, (output, attention.T))
    upstream, leaves = (
        [torch.randn_like(part) for part in ours],
        [src, dst, edge, *layer.parameters()],
    )
    assert_close(
        *(torch.autograd.grad(side, leaves, upstream) for side in (ours, (output, attention.T)))
    )
