"""edge_dot, edge_softmax and weighted_sum against fp64."""

import itertools

import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

import gatlab
from gatlab.backends.reference import backend as reference
from support.oracle import relative_error
from support.problems import graph_of, star
from support.steps import Steps
from support.tensors import DISGUISE_NAMES, DISGUISES, freed, plain

dtypes = pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)


@pytest.fixture
def target(stepping_target, monkeypatch):
    if stepping_target.native:  # no derivative of any order may leave the kernels
        monkeypatch.delattr(reference, "run_step")
    return stepping_target


@dtypes
@pytest.mark.parametrize(("gate", "order"), [(True, "random"), (False, "sorted")])
def test_values_and_two_derivatives(target, dtype, gate, order, deterministic_algorithms):
    steps = Steps(dtype=dtype, gate=gate, order=order)
    found = steps.run(target)
    steps.check(found)
    assert [found[i].dtype for i in range(3)] == [torch.float32, torch.float32, dtype]


@pytest.mark.large
@pytest.mark.parametrize(
    ("heads", "width", "value_width"),
    [
        (1, 1, 2),
        (2, 7, 8),
        (4, 24, 16),
        (9, 3, 1),
        (8, 47, 64),
        (1, 300, 1433),
        (17, 8, 12),
        (8, 128, 200),
        (3, 600, 5000),
    ],
)
def test_any_heads_and_widths(target, heads, width, value_width):
    steps = Steps(heads=heads, width=width, value_width=value_width)
    steps.check(steps.run(target, order=1), order=1)


@pytest.mark.large
@dtypes
def test_hubs_on_both_sides(target, dtype, index_dtype, deterministic_algorithms):
    steps = Steps(num_edges=9000, order="hubs", dtype=dtype)
    steps.check(steps.run(target))


def test_a_small_hub(target):
    """Small enough for Triton's interpreter."""
    steps = Steps(num_edges=700, order="hubs", heads=2, width=2, value_width=3)
    steps.check(steps.run(target, order=1), order=1)


@pytest.mark.large
def test_results_repeat_bit_for_bit(target):
    steps, threads = (
        Steps(num_src=900, num_dst=800, num_edges=40_000, order="hubs"),
        torch.get_num_threads(),
    )
    first = steps.run(target)
    # PyTorch's own tanh may round differently at the end of each thread's share.
    steps.cap = lambda products, bias: products / 4 + bias
    before = steps.run(target)
    try:
        torch.set_num_threads(3 if target.native else threads)
        assert_close(steps.run(target), before, rtol=0, atol=0)
    finally:
        torch.set_num_threads(threads)
    del steps.cap
    assert_close(steps.run(target), first, rtol=0, atol=0)


def test_any_subset_of_inputs_may_need_a_gradient(target):
    steps = Steps(num_edges=30, heads=2, width=2, value_width=3)
    graph, exact = steps.graph(target.device), steps.leaves("cpu", torch.float64)
    steps.exact(**exact)[2].square().sum().backward()
    for names in [*itertools.combinations(["key", "query", "gate"], 2), *zip(exact)]:
        leaves = {n: x.requires_grad_(n in names) for n, x in steps.leaves(target.device).items()}
        steps.ours(graph, target.backend, **leaves)[2].square().sum().backward()
        assert all(relative_error(leaves[name].grad, exact[name].grad) < 1e-4 for name in names)


@pytest.mark.parametrize("shape", [(90,), (90, 1)], ids=str)
@pytest.mark.parametrize("rows", [(23, 3, 9), (23, 4)], ids=str)
def test_one_weight_for_all_heads(target, shape, rows):
    steps, given = Steps(), [torch.randn(shape), torch.randn(rows)]
    (j, i), (w, v) = steps.edge_index, [x.double().requires_grad_() for x in given]
    expected = v.new_zeros(17, *rows[1:]).index_add(0, i, w.view(-1, *[1] * (v.ndim - 1)) * v[j])
    leaves = [x.to(target.device).requires_grad_() for x in given]
    out = gatlab.weighted_sum(steps.graph(target.device), *leaves, backend=target.backend)
    expected.square().sum().backward(), out.square().sum().backward()
    for actual, wanted in zip(
        [out, *(x.grad for x in leaves)], [expected, w.grad, v.grad], strict=True
    ):
        assert actual.shape == wanted.shape and relative_error(actual, wanted) < 1e-5


def test_a_single_head_needs_no_dimension(target):
    graph, x = Steps(num_dst=23).graph(target.device), torch.randn(23, 4, device=target.device)
    logits = gatlab.edge_dot(graph, x, x, backend=target.backend)
    weights = gatlab.edge_softmax(graph, logits, backend=target.backend)
    assert logits.shape == weights.shape == (90,)
    expected = gatlab.mha_simple(graph, x, x, x, norm_by_dim=False, backend="reference")
    assert_close(gatlab.weighted_sum(graph, weights, x, backend=target.backend), expected)


@pytest.mark.parametrize("repeats", [1, 600], ids=["small", "hubs"])
def test_minus_infinity_masks_an_edge(target, repeats):
    graph = graph_of("1>0 2>1 2>0 0>1 0>0 " * repeats, device=target.device)
    logits = torch.tensor(
        [1, -torch.inf, -torch.inf, -torch.inf, 1] * repeats, device=target.device
    )
    weights = gatlab.edge_softmax(graph, logits.requires_grad_(), backend=target.backend)
    assert_close((weights * repeats).cpu(), torch.tensor([0.5, 0, 0, 0, 0.5] * repeats))
    (first,) = torch.autograd.grad(weights[0], logits, create_graph=True)
    (second,) = torch.autograd.grad(first.square().sum(), logits)
    for gradient in (first, second):
        assert gradient.isfinite().all() and not gradient[logits.isinf()].any()


def test_each_destination_subtracts_its_own_maximum(target):
    graph = graph_of("1>0 2>0 0>1 2>1 0>2 1>2", device=target.device)
    logits = torch.tensor([100, 100, -100, -100, -1e9, -1e9], device=target.device)
    assert_close(gatlab.edge_softmax(graph, logits, backend=target.backend), logits * 0 + 0.5)


@pytest.mark.large
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_16_bit_sums_do_not_stall(target, dtype):
    x = torch.ones(5001, 4, dtype=dtype, device=target.device, requires_grad=True)
    inward, outward = (star(5000, target.device, inward) for inward in (True, False))
    weights = gatlab.edge_softmax(inward, x[1:, 0].detach(), backend=target.backend)
    assert_close(gatlab.weighted_sum(inward, weights, x, backend=target.backend)[0], x[0])
    gatlab.weighted_sum(outward, weights * 5000, x, backend=target.backend).sum().backward()
    assert_close(x.grad[0], torch.full_like(x[0], 5000))
    large = torch.full_like(x, 300)
    assert (gatlab.edge_dot(inward, large, large, backend=target.backend) == 360_000).all()


@pytest.mark.parametrize(("nodes", "width"), [(4, 2), (0, 2), (3, 0)])
def test_nothing_to_sum(target, nodes, width, deterministic_algorithms):
    graph = graph_of("" if width else "0>1 2>1", nodes, target.device)
    x = torch.randn(nodes, 2, width, device=target.device, requires_grad=True)
    logits = gatlab.edge_dot(graph, x, x, backend=target.backend)
    weights = gatlab.edge_softmax(graph, logits, backend=target.backend)
    out = gatlab.weighted_sum(graph, weights, x, backend=target.backend)
    out.sum().backward()
    assert_close((logits, out, x.grad), (x.new_zeros(graph.num_edges, 2), x * 0, x * 0))


@pytest.mark.parametrize(
    "disguise", [lambda x: x.mT.contiguous().mT, *DISGUISES], ids=["strided", *DISGUISE_NAMES]
)
def test_tensors_whose_values_are_not_at_their_address(target, disguise):
    steps = Steps(num_edges=30)
    graph, leaves = steps.graph(target.device), steps.leaves(target.device)
    disguised = {name: disguise(x.detach()).requires_grad_() for name, x in leaves.items()}
    outputs = [steps.ours(graph, target.backend, **x)[2] for x in (leaves, disguised)]
    [output.sum().backward() for output in outputs]  # an expanded gradient
    assert_close(plain(outputs[1]), outputs[0])
    for name, leaf in leaves.items():
        assert_close(plain(disguised[name].grad), leaf.grad)


def test_freed_memory_is_refused(target):
    graph, x = graph_of("0>1", device=target.device), torch.ones(2, 4, device=target.device)
    with pytest.raises(ValueError, match="query has been freed"):
        gatlab.edge_dot(graph, x, freed(x), backend=target.backend)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_autocast(target, dtype):
    steps = Steps(dtype=dtype)
    leaves = steps.leaves(target.device, torch.float32)
    with torch.autocast(target.device, dtype):
        results = steps.ours(steps.graph(target.device), target.backend, **leaves)
    found = steps.derivatives(results, leaves, order=1)
    steps.check(found, order=1)
    assert (results[2].dtype, found["key 1"].dtype) == (dtype, torch.float32)


@pytest.mark.large
def test_nothing_has_the_size_of_edges_times_features(target):
    class Largest(TorchDispatchMode):
        size = 0

        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            result = op(*args, **(kwargs or {}))
            parts = result if isinstance(result, tuple | list) else [result]
            self.size = max([self.size, *(x.numel() for x in parts if torch.is_tensor(x))])
            return result

    steps = Steps(num_edges=2000, width=16, gate=False)
    with Largest() as largest:
        steps.run(target)
    assert largest.size == 2000 * 3 * (1 if target.native else 16)


@pytest.mark.large
@pytest.mark.parametrize(
    "compiler", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("graph_inside", [False, True], ids=["kept", "built inside"])
def test_compiles_without_a_graph_break(target, compiler, graph_inside):
    def attend(edges, sizes, leaves):
        graph = gatlab.CscGraph.from_edge_index(edges, sizes) if graph_inside else edges
        return steps.ours(graph, target.backend, **leaves)

    torch.compiler.reset()
    compiled = torch.compile(attend, fullgraph=True, backend=compiler)
    for num_src, num_edges in [(23, 90), (31, 120)]:  # the second makes the sizes symbolic
        steps = Steps(num_src=num_src, num_edges=num_edges)
        edges = steps.edge_index.to(target.device) if graph_inside else steps.graph(target.device)
        leaves = steps.leaves(target.device)
        steps.check(steps.derivatives(compiled(edges, (num_src, 17), leaves), leaves, 1), 1)


def test_the_padding_of_a_recorded_graph_takes_no_part(target, deterministic_algorithms):
    def attend(edges, x, gate):
        graph = gatlab.CscGraph.from_edge_index(edges, 3).with_self_loops()
        logits = gatlab.edge_dot(graph, x, x, gate[: graph.num_edges], backend=target.backend)
        weights = gatlab.edge_softmax(graph, logits, backend=target.backend)
        return logits, weights, gatlab.weighted_sum(graph, weights + 1, x, backend=target.backend)

    torch.compiler.reset()
    edges, found = torch.tensor([[0, 1, 2, 2], [0, 0, 2, 1]], device=target.device), []
    x, gate = (torch.randn(n, 2, 4, device=target.device, requires_grad=True) for n in (3, 7))
    for run in (attend, torch.compile(attend, fullgraph=True, backend="aot_eager")):
        *per_edge, out = run(edges, x, gate)
        padded = [torch.cat([part, part.new_zeros(7 - len(part), 2)]) for part in per_edge]
        found.append((padded, out, torch.autograd.grad(out.square().sum(), (x, gate))))
    assert_close(*found)


@pytest.mark.gpu
@pytest.mark.parametrize("graph_inside", [False, True], ids=["kept", "built inside"])
def test_a_cuda_graph_follows_new_values(graph_inside):
    steps = Steps(num_edges=3000, order="hubs")
    edges, graph, leaves = steps.edge_index.cuda(), steps.graph("cuda"), steps.leaves("cuda")

    def step():
        used = gatlab.CscGraph.from_edge_index(edges, (23, 17)) if graph_inside else graph
        out = steps.ours(used, "triton", **leaves)[2]
        return out.detach(), *torch.autograd.grad(out.square().sum(), [*leaves.values()])

    with torch.cuda.stream(side := torch.cuda.Stream()):
        side.wait_stream(torch.cuda.default_stream())
        step()
    with torch.cuda.graph(recording := torch.cuda.CUDAGraph(), stream=side):
        results = step()
    leaves["key"].data.normal_()
    if graph_inside:
        edges.copy_(steps.edge_index.copy_(steps.edge_index.flip(0)))
    recording.replay()
    exact = {name: x.detach().cpu().double().requires_grad_() for name, x in leaves.items()}
    out = steps.exact(**exact)[2]
    expected = out, *torch.autograd.grad(out.square().sum(), [*exact.values()])
    assert all(relative_error(a, b) < 1e-4 for a, b in zip(results, expected, strict=True))


@pytest.mark.gpu
def test_no_synchronisation():
    steps = Steps(num_edges=3000, order="hubs")
    graphs, leaves = [steps.graph("cuda") for _ in range(2)], steps.leaves("cuda")
    try:
        for graph, mode in zip(graphs, ["default", "error"], strict=True):
            torch.cuda.set_sync_debug_mode(mode)
            steps.ours(graph, "triton", **leaves)[2].sum().backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.gpu
def test_a_gate_of_more_than_2_to_the_31_numbers():
    edges, width = 2**22 + 64, 512
    if torch.cuda.mem_get_info()[0] < 12 * 2**30:
        pytest.skip("needs a CUDA GPU with 12 GiB free")
    graph = gatlab.CscGraph.from_edge_index(torch.randint(4096, (2, edges), device="cuda"), 4096)
    x = torch.ones(4096, width, dtype=torch.bfloat16, device="cuda")
    gate = x.new_zeros(edges, width)
    gate[-1] = 1
    logits = gatlab.edge_dot(graph, x, x, gate.requires_grad_())
    assert logits[-1] == logits.sum() == width
    (gradient,) = torch.autograd.grad(logits[-1], gate)
    assert gradient[-1].sum() == width and not gradient[:-1].amax()
