"""What is peculiar to the cudnn backend. Its results are judged in tests/conformance."""

import os
import warnings

import pytest
import torch

import gatlab
from gatlab.backends._choice import BACKENDS
from gatlab.backends.cudnn import _launch
from support.problems import OPS, Problem, graph_of, star
from support.targets import TARGETS

pytestmark = pytest.mark.gpu
both_ops = pytest.mark.parametrize("v2", [False, True], ids=["gat", "gat_v2"])


@pytest.fixture(autouse=True)
def cudnn():
    return next(target for target in TARGETS if target.backend == "cudnn").require()


def arguments(v2, dim, graph=None, dtype=torch.float32):
    graph = graph or graph_of("1>0 2>0 2>1", device="cuda")
    x = torch.randn(graph.num_src_nodes, dim, device="cuda", dtype=dtype, requires_grad=True)
    return graph, x, torch.randn(dim * (1 if v2 else 2), device="cuda", dtype=dtype)


@both_ops
@pytest.mark.parametrize(
    ("dim", "dtype", "options", "reason"),
    [
        (4, torch.float64, {}, "float64"),
        (4, torch.float32, {"activation_alpha": -0.1}, "slope"),
        (4096, torch.float32, {}, "shared memory"),
        (8192, torch.float32, {"num_heads": 32, "deterministic": True}, "shared memory"),
    ],
)
def test_refusals(v2, dim, dtype, options, reason):
    call = arguments(v2, dim, dtype=dtype)
    with pytest.raises(gatlab.BackendError, match=reason):
        OPS[v2](*call, backend="cudnn", **options)
    assert gatlab.explain_backend(OPS[v2], *call, **options).name != "cudnn"
    OPS[v2](*call, **options).sum().backward()
    assert call[1].grad.isfinite().all()


@both_ops
@pytest.mark.parametrize("heads", [1, 8])
@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.parametrize("edge_features", [False, True])
def test_the_widest_accepted_heads_run(cudnn, v2, heads, deterministic, edge_features):
    def problem(width):
        return Problem(
            v2=v2, heads=heads, width=width, num_src=4, num_dst=4, num_edges=8, concat_heads=False,
            deterministic=deterministic, edge_features=edge_features,
        )  # fmt: skip

    accepted, refused = 1, 4096
    while refused - accepted > 1:
        width = (accepted + refused) // 2
        try:
            problem(width).run(cudnn)
            accepted = width
        except gatlab.BackendError:
            refused = width
    assert accepted >= 256
    problem(accepted).check(cudnn)


@both_ops
def test_warns_once_of_a_hub(v2):
    call = arguments(v2, 8, star(2500, "cuda", inward=True))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with torch.no_grad():
            OPS[v2](*call, backend="cudnn")
        OPS[v2](*arguments(v2, 8, star(2500, "cuda", inward=False)), backend="cudnn")
        assert not caught
        for _ in range(3):
            OPS[v2](*call, backend="cudnn")
    assert ["2,500 incoming edges" in str(warning.message) for warning in caught] == [True]


def test_aggregation_is_refused_under_deterministic_algorithms(deterministic_algorithms):
    graph, x, _ = arguments(False, 4)
    with pytest.raises(gatlab.BackendError, match="atomics"):
        gatlab.agg_simple(graph, node_features=x, backend="cudnn")
    gatlab.agg_simple(graph, node_features=x).sum().backward()
    assert x.grad[:, 0].tolist() == [0, 1, 2]


def test_second_derivative_of_aggregation():
    graph, x, _ = arguments(False, 4)
    output = gatlab.agg_simple(graph, node_features=x, backend="cudnn")
    (gradient,) = torch.autograd.grad(output.square().sum(), x, create_graph=True)
    with pytest.raises(RuntimeError, match="backend='reference'"):
        gradient.sum().backward()


@both_ops
@pytest.mark.parametrize(("dtype", "stall"), [(torch.bfloat16, 256), (torch.float16, 2048)])
def test_unflagged_gradients_stall(v2, dtype, stall):
    graph, x, weights = arguments(v2, 8, star(10000, "cuda", inward=False), dtype)
    OPS[v2](graph, x, weights * 0, backend="cudnn").sum().backward()
    assert x.grad[0].tolist() == [stall] * 8


def test_leaves_the_environment_and_torchs_cudnn_alone(cudnn, monkeypatch):
    monkeypatch.setattr(_launch, "_compiled", set())
    before = dict(os.environ)
    Problem().check(cudnn)
    assert dict(os.environ) == before
    ones = torch.ones(1, 1, 3, 3, device="cuda")
    assert torch.nn.functional.conv2d(ones, ones).item() == 9


def test_auto_takes_it_for_aggregation():
    graph, x, _ = arguments(False, 8)
    assert gatlab.explain_backend(gatlab.agg_simple, graph, node_features=x).name == "cudnn"


@both_ops
def test_auto_takes_it_without_triton_unless_there_is_a_hub(v2, monkeypatch):
    monkeypatch.setattr(BACKENDS["triton"], "refusal", lambda call: "Absent.")
    assert gatlab.explain_backend(OPS[v2], *arguments(v2, 8)).name == "cudnn"
    choice = gatlab.explain_backend(OPS[v2], *arguments(v2, 8, star(2500, "cuda", inward=True)))
    assert "quadratic" in choice.passed_over["cudnn"]
