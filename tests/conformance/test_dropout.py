"""`dropout=p`: what it draws, and that backward and every replay drop the same edges."""

import dataclasses

import pytest
import torch
from torch.utils.checkpoint import checkpoint

import gatlab
from support.oracle import relative_error
from support.problems import Problem, attend, graph_of, hubs_on_both_sides
from support.targets import target_fixture

drawing_target = target_fixture(lambda target: target.backend in ("cpu", "triton"))


def drawn(target, graph, heads, p, seed=None):
    """The factors of one call, `[heads, edges]`: equal logits leave only them in the attention."""
    if seed is not None:
        torch.manual_seed(seed)
    x = torch.zeros(graph.num_src_nodes, heads, device=target.device)
    options = {"num_heads": heads, "return_attention_weights": True, "backend": target.backend}
    return attend("gat", graph, x, dropout=p, **options)[1] / attend("gat", graph, x, **options)[1]


def random_graph(target, edges):
    return gatlab.CscGraph.from_edge_index(
        torch.randint(500, (2, edges), device=target.device), 500
    )


@dataclasses.dataclass
class Dropping(Problem):
    """The backend draws, and the oracle gets those draws as a mask."""

    def call(self, target, graph, leaves, mask=None):
        torch.manual_seed(5)
        self.settings["dropout"] = 0.4
        try:
            return super().call(target, graph, leaves, mask)
        finally:
            del self.settings["dropout"]

    def expected(self, target):
        given, draws = self.factors, drawn(target, self.graph(target.device), self.heads, 0.4, 5)
        assert 0.2 < (draws == 0).float().mean() < 0.6
        self.factors = draws.cpu() if given is None else draws.cpu() * given
        try:
            return super().expected(target)
        finally:
            self.factors = given


@pytest.mark.large
@pytest.mark.parametrize("p", [0.001, 0.1, 0.6, 0.97])
def test_the_rate_is_p_and_the_others_are_scaled(target, p):
    factors = drawn(target, random_graph(target, 40_000), 3, p)
    dropped = factors == 0
    torch.testing.assert_close(factors, ~dropped / (1 - p))
    assert (dropped.float().mean(1) - p).abs().max() < 4.5 * (p * (1 - p) / 40_000) ** 0.5


@pytest.mark.large
def test_heads_edges_calls_and_seeds_are_independent(target):
    edges = torch.randint(500, (2, 30_000), device=target.device)
    graph = gatlab.CscGraph.from_edge_index(edges[:, edges[1].argsort()])
    first, second = drawn(target, graph, 5, 0.5, seed=1), drawn(target, graph, 5, 0.5)
    shifted = [first.roll(lag, 1) for lag in (1, 2, 4, 32, 128, 1024)]
    rows = torch.cat([first, second, drawn(target, graph, 5, 0.5, seed=2), *shifted])
    correlations = torch.corrcoef(rows).fill_diagonal_(0)
    assert correlations.abs().max() < 5 / 30_000**0.5
    assert torch.equal(first == 0, drawn(target, graph, 5, 0.5, seed=1) == 0)


def test_the_kernels_drop_the_edges_that_their_one_hash_names(drawing_target):
    def draw(seed, entry):
        bits = (entry * 0x9E3779B9 + seed) % 2**32
        bits = (bits ^ bits >> 16 ^ seed >> 32) * 0x7FEB352D % 2**32
        return (bits ^ bits >> 15) * 0x846CA68B % 2**32 >> 16

    graph = random_graph(drawing_target, 100)
    torch.manual_seed(3)
    seed = int(torch.randint(2**62, (), device=drawing_target.device))
    factors = drawn(drawing_target, graph, 3, 0.25, seed=3)[:, graph.map_csc_to_coo]
    assert (factors.T.flatten() == 0).tolist() == [draw(seed, n) < 2**14 for n in range(300)]


def test_gradients_are_those_of_the_same_mask(target, score):
    Dropping(score=score, num_edges=60, edge_features=True).check(target)


@pytest.mark.large
@pytest.mark.parametrize(
    "settings",
    [
        {"heads": 1, "width": 7, "attention": False},
        {"heads": 11, "width": 5, "concat_heads": False},
        {"mask": True, "num_dst": 21, "pair": True},
        {"num_src": 300, "num_dst": 300, "hubs": True},
    ],
    ids=str,
)
def test_gradients_in_other_layouts(target, score, settings):
    own = {name: value for name, value in settings.items() if name != "hubs"}
    edge_index = hubs_on_both_sides(300, 6001) if "hubs" in settings else None
    Dropping(score=score, edge_index=edge_index, **own).check(target)


def test_0_draws_nothing_and_1_drops_all(target, score):
    graph = graph_of("1>0 2>0 0>1", device=target.device)
    x = torch.randn(3, 4, device=target.device, requires_grad=True)
    state = torch.get_rng_state()
    kept = attend(score, graph, x, dropout=0, backend=target.backend)
    assert torch.equal(state, torch.get_rng_state())
    assert torch.equal(kept, attend(score, graph, x, backend=target.backend))
    output = attend(score, graph, x, dropout=1, backend=target.backend)
    assert not output.any() and not torch.autograd.grad(output.sum(), x)[0].any()


@pytest.fixture
def step(auto_target, score):
    """A function with dropout, its input, and the same function with the mask of seed 5."""
    graph = random_graph(auto_target, 900)
    x = torch.randn(500, 6, device=auto_target.device, requires_grad=True)
    mask = drawn(auto_target, graph, 2, 0.4, seed=5)
    torch.manual_seed(5)
    return (
        lambda x: attend(score, graph, x, num_heads=2, dropout=0.4),
        x,
        lambda x: attend(score, graph, x, num_heads=2, dropout_mask=mask, backend="reference"),
    )


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_replays_the_draws(step, reentrant):
    function, x, masked = step
    checkpoint(function, x, use_reentrant=reentrant).square().sum().backward()
    assert relative_error(x.grad, torch.autograd.grad(masked(x).square().sum(), x)[0]) < 1e-4


def test_a_second_derivative_sees_the_same_draws(step):
    function, x, masked = step

    def second(function):
        (first,) = torch.autograd.grad(function(x).square().sum(), x, create_graph=True)
        return torch.autograd.grad(first.square().sum(), x)[0]

    assert relative_error(second(function), second(masked)) < 1e-4


@pytest.mark.parametrize(
    "compiler", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)]
)
def test_compiled_code_draws_anew_and_backward_agrees(auto_target, compiler):
    graph = random_graph(auto_target, 900)
    x = torch.randn(500, 2, device=auto_target.device, requires_grad=True)

    def function(x):  # with no weights it is linear in x, so that x . gradient is its value
        return gatlab.mha_gat(graph, x, x.new_zeros(4), dropout=0.5).sum()

    torch.compiler.reset()
    compiled = torch.compile(function, fullgraph=True, backend=compiler)
    first, second = compiled(x), compiled(x)
    assert first != second
    for total in (first, second):
        by_gradient = (torch.autograd.grad(total, x)[0] * x).sum()
        torch.testing.assert_close(by_gradient, total, rtol=1e-3, atol=1e-3)


def test_vmap_draws_as_it_is_told(step):
    function, x, _ = step
    twice = x.detach().expand(2, -1, -1)
    assert torch.equal(*torch.vmap(function, randomness="same")(twice))
    assert not torch.equal(*torch.vmap(function, randomness="different")(twice))
    with pytest.raises(RuntimeError, match="randomness"):
        torch.vmap(function)(twice)


@pytest.mark.parametrize("p", [-0.1, 1.5, float("nan"), "0.5", None, torch.ones(1, 1)], ids=str)
def test_anything_but_a_probability_is_refused(score, p):
    with pytest.raises(ValueError, match="dropout must be a probability"):
        attend(score, graph_of("0>1"), torch.ones(2, 2), dropout=p)
