"""What is peculiar to the emulator. Its results are judged in tests/conformance."""

import pytest
import torch

import gatlab
from gatlab import precision
from gatlab.backends import emulated
from support.problems import (
    Problem,
    attend,
    every_score,
    flags_for,
    graph_of,
    hubs_on_both_sides,
    star,
    weights_for,
)
from support.targets import Target

EMULATED = Target("emulated", "cpu", like_cudnn=True)


@every_score
@pytest.mark.parametrize(
    ("dtype", "term", "default", "deterministic"),
    [
        (torch.bfloat16, 1, 256, 9984),
        (torch.float16, 1, 2048, 10000),
        (torch.bfloat16, 1 / 8, 32, 1248),
        (torch.float16, 3, 8192, 30000),
    ],
)
def test_a_source_with_10000_edges(score, dtype, term, default, deterministic):
    def gradient(**options):
        x = torch.ones(10001, 3, dtype=dtype, requires_grad=True)
        x.grad_dtype, weights = None, weights_for(score, x, torch.zeros)
        graph = star(10000, "cpu", inward=False)
        (term * attend(score, graph, x, weights, backend="emulated", **options)).sum().backward()
        return x.grad[0, 0].item()

    assert gradient() == default
    assert gradient(deterministic=True) == deterministic
    assert gradient(**flags_for(score)) == 10000 * term


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_the_inner_loop_is_torchs_own_arithmetic(dtype):
    terms = torch.randn(300, 11) * torch.logspace(-7, 4, 11)
    terms[5, 3], terms[6, 10] = torch.nan, 6e4
    targets, expected = torch.randint(3, (300,)), torch.zeros(4, 11, dtype=dtype)
    for k in torch.randperm(300, generator=torch.Generator().manual_seed(5)):
        expected[targets[k]] += terms[k].to(dtype)
    precision.seed_arrivals(5)
    actual = emulated.through_memory([terms], targets, 4, dtype, deterministic=False)
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


@every_score
def test_runs_differ_unless_the_arrivals_are_seeded(score):
    problem = Problem(score=score, dtype=torch.bfloat16, edge_index=hubs_on_both_sides(37, 2000))
    torchs_state, runs = torch.get_rng_state(), []
    for seed in (1, None, 1):
        if seed:
            precision.seed_arrivals(seed)
        runs.append(problem.run(EMULATED)["src"])
    assert torch.equal(runs[0], runs[2]) and not torch.equal(runs[0], runs[1])
    assert torch.equal(torchs_state, torch.get_rng_state())


def test_auto_never_takes_it(monkeypatch):
    monkeypatch.setattr(gatlab.backends.interface.BACKENDS["cpu"], "why_not", lambda call: "No.")
    x = torch.ones(2, 2)
    assert gatlab.explain_backend(gatlab.mha_gat_v2, graph_of("0>1"), x, x[0]).name == "reference"
