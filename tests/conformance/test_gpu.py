"""Streams, CUDA graphs and sizes that only a GPU has."""

import threading

import pytest
import torch

import gatlab
from support.oracle import relative_error
from support.problems import (
    Problem,
)


class Step:
    """A training step whose tensors are on the GPU already, so that it copies nothing."""

    def __init__(self, target, **options):
        self.target, self.problem = target, Problem(edge_features=True, mask=True, **options)
        self.graph, self.leaves = self.problem.graph("cuda"), self.problem.leaves("cuda")
        self.mask = self.problem.factors.cuda()
        self.upstream = self.problem.grad_output.cuda(), self.problem.grad_attention.cuda()

    def __call__(self):
        leaves = {name: leaf for name, leaf in self.leaves.items() if leaf is not None}
        results = self.problem.call(self.target, self.graph, self.leaves, self.mask)
        gradients = torch.autograd.grad(results, list(leaves.values()), self.upstream)
        values = [value.detach() for value in (*results, *gradients)]
        return dict(zip(["output", "attention", *leaves], values, strict=True))

    def check(self, results):
        self.problem.check(self.target, results)

    def change_features(self):
        self.problem.inputs["src"].normal_()
        self.leaves["src"].data.copy_(self.problem.inputs["src"])

    def capture(self):
        recording = torch.cuda.CUDAGraph()
        with torch.cuda.graph(recording):
            results = self()
        return recording, results


@pytest.mark.parametrize("deterministic", [False, True])
def test_no_synchronisation(gpu_target, score, deterministic):
    Step(gpu_target, score=score, deterministic=deterministic)()
    step = Step(
        gpu_target, score=score, deterministic=deterministic, seed=1
    )  # a graph not used before
    torch.cuda.set_sync_debug_mode("error")
    try:
        results = step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    step.check(results)


def test_returns_while_the_gpu_is_busy(native_gpu_target, score):
    """The debug mode above sees PyTorch's calls only; this sees a wait in native code too."""
    step = Step(native_gpu_target, score=score)
    step(), torch.cuda.synchronize()
    torch.cuda._sleep(2_000_000_000)
    step()
    assert not torch.cuda.current_stream().query()


def test_runs_on_the_current_stream(gpu_target, score):
    step = Step(gpu_target, score=score, deterministic=True)
    step()
    late = step.leaves["src"].detach().clone()
    step.leaves["src"].data.zero_(), torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(300_000_000)  # a kernel on another stream would read the zeros
        step.leaves["src"].data.copy_(late)
        results = step()
    torch.cuda.synchronize()
    step.check(results)


def test_arrays_derived_on_one_stream_serve_another(gpu_target, score):
    Step(gpu_target, score=score, deterministic=True, seed=1)()
    step = Step(gpu_target, score=score, deterministic=True)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(300_000_000)
        step()
    with torch.cuda.stream(torch.cuda.Stream()):
        results = step()
    torch.cuda.synchronize()
    step.check(results)


def test_call_from_a_new_thread(gpu_target, score):
    step, results = Step(gpu_target, score=score), []
    step()
    thread = threading.Thread(target=lambda: results.append(step()))
    thread.start(), thread.join()
    step.check(results[0])


@pytest.mark.parametrize("deterministic", [False, True])
def test_two_cuda_graphs_replayed_in_turn(gpu_target, score, deterministic):
    steps = [
        Step(gpu_target, score=score, deterministic=deterministic, seed=seed, num_edges=edges)
        for seed, edges in enumerate([230, 900])
    ]
    captured = [(step(), step.capture())[1] for step in steps]
    for _ in range(3):
        for step, (recording, results) in zip(steps, captured, strict=True):
            step.change_features()
            torch.cuda.empty_cache()
            recording.replay()
            step.check(results)


def test_each_replay_drops_other_edges_and_backward_agrees(gpu_target):
    graph = gatlab.CscGraph.from_edge_index(torch.randint(500, (2, 900), device="cuda"), 500)
    x = torch.randn(500, 2, device="cuda", requires_grad=True)

    def step():  # with no weights it is linear in x, so that x . gradient is its value
        total = gatlab.mha_gat(graph, x, x.new_zeros(4), dropout=0.5, backend=gpu_target.backend)
        return total.sum().detach(), (torch.autograd.grad(total.sum(), x)[0] * x).sum().detach()

    step()
    with torch.cuda.graph(recording := torch.cuda.CUDAGraph()):
        total, by_gradient = step()
    totals = []
    for seed in (1, None, 1):
        if seed is not None:
            torch.manual_seed(seed)
        recording.replay()
        torch.testing.assert_close(by_gradient, total, rtol=1e-3, atol=1e-3)
        totals.append(total.item())
    assert totals[0] == pytest.approx(totals[2], abs=1e-3) != totals[1]


def test_first_use_of_a_graph_inside_a_capture(gpu_target, score):
    Step(gpu_target, score=score, deterministic=True, seed=1)()  # loads the kernels
    step = Step(gpu_target, score=score, deterministic=True)
    first = step.capture()
    assert not step.graph.has_reverse_csc
    step.check(step())  # before any replay: what the capture derived does not exist yet
    for recording, results in (step.capture(), first):
        step.change_features()
        recording.replay()
        step.check(results)


def test_compiled_with_cuda_graphs(native_gpu_target, score):
    torch.compiler.reset()
    problem = Problem(score=score, deterministic=True)
    graph = problem.graph("cuda")
    compiled = torch.compile(
        lambda leaves: problem.call(native_gpu_target, graph, leaves),
        mode="reduce-overhead",
        fullgraph=True,
    )
    for _ in range(4):
        torch.compiler.cudagraph_mark_step_begin()
        problem.inputs["src"].normal_()
        leaves = problem.leaves("cuda")
        problem.check(native_gpu_target, problem.differentiate(compiled(leaves), leaves))


# The small graph's sizes, and the elements that one copy of it adds to the buffer in question.
HUGE = {
    "edges x features": ({"num_edges": 1024, "heads": 4, "width": 128}, 1024 * 512),
    "nodes x features": ({"num_edges": 16, "heads": 4, "width": 128}, 64 * 512),
    "edges x heads": ({"num_edges": 1024, "heads": 128, "width": 1}, 2 * 1024 * 128),
}


@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.parametrize("product", HUGE)
def test_sizes_above_2_to_the_31(native_gpu_target, score, deterministic, product):
    """Copies of one small graph, so that the oracle needs to compute a single one."""
    if torch.cuda.mem_get_info()[1] < 75 * 2**30:
        pytest.skip("needs a CUDA GPU with 80 GB")
    torch.cuda.empty_cache()
    sizes, per_copy = HUGE[product]
    with_edge = score != "gat" and product == "edges x features"
    small = Problem(
        score=score,
        num_src=64,
        num_dst=64,
        attention=False,
        edge_features=with_edge,
        bias=False,
        factor=False,
        **sizes,
    )
    copies = 2**31 // per_copy + 100
    shifts = 64 * torch.arange(copies, device="cuda").repeat_interleave(small.num_edges)
    edge_index = (small.edge_index.cuda().repeat(1, copies) + shifts).int()
    graph = gatlab.CscGraph.from_edge_index(edge_index, 64 * copies)
    leaves = {
        name: x.cuda() if name == "weights" else x.cuda().repeat(copies, 1).requires_grad_()
        for name, x in small.inputs.items()
        if x is not None
    }
    small.deterministic = deterministic
    output = small.call(native_gpu_target, graph, {"edge": None} | leaves)
    output.backward(small.grad_output.cuda().repeat(copies, 1))
    expected = small.expected(native_gpu_target)
    results = {name: x.grad for name, x in leaves.items() if name != "weights"}
    results["output"] = output
    for name, result in results.items():
        blocks = result.view(copies, *expected[name].shape)
        assert max(relative_error(blocks[at], expected[name]) for at in (0, copies // 2, -1)) < 1e-4
