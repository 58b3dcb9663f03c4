"""The operations as citizens of PyTorch: op checks, the compiler, higher derivatives."""

import dataclasses

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

import gatlab
from support.problems import (
    OPS,
    Problem,
)
from support.steps import Steps
from support.targets import TARGETS


class OpCalls(TorchDispatchMode):
    """Records the calls that reach gatlab's custom ops."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op.namespace == "gatlab":
            self.calls.append((op, args))
        return op(*args, **(kwargs or {}))


def opcheck_all(run, expected_ops):
    with OpCalls() as recorder:
        run()
    assert {op.name() for op, _ in recorder.calls} == expected_ops
    for op, args in recorder.calls:
        # A backward pass has no derivative of its own.
        last = op.name().endswith("backward") or ("relations" in op.name() and args[0] is not None)
        args = [
            arg.detach().requires_grad_(arg.requires_grad and not last)
            if torch.is_tensor(arg)
            else arg
            for arg in args
        ]
        torch.library.opcheck(op, tuple(args))


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


@pytest.mark.parametrize(
    "options",
    [
        {"attention": False, "edge_map": False, "num_dst": 20},
        {"pair": True, "edge_features": True, "mask": True, "concat_heads": False},
        {"dtype": torch.bfloat16, "fp32_features": True, "fp32_weights": True},
    ],
    ids=["block", "everything", "bf16"],
)
@pytest.mark.large
def test_opcheck(native_target, score, options):
    problem = Problem(score=score, deterministic=True, **options)
    problem.inputs["src"] = problem.inputs["src"].t().contiguous().t()
    graph, ops = problem.graph(native_target.device), {"attention", "attention_backward"}
    opcheck_all(lambda: problem.run(native_target, graph), {f"gatlab::{name}" for name in ops})


@pytest.mark.parametrize("aggr", ["mean", "max"])
@pytest.mark.gpu
def test_opcheck_of_aggregation(aggr):
    if not gatlab.backend_status()["cudnn"].usable:
        pytest.skip("needs cuDNN")
    graph = Problem().graph("cuda")
    x, e = (torch.randn(rows, 5, device="cuda", requires_grad=True) for rows in (37, 230))

    def run():
        features = {"node_features": x, "edge_features": e}
        gatlab.agg_simple(graph, **features, aggr=aggr, backend="cudnn").sum().backward()

    opcheck_all(run, {"gatlab::aggregation", "gatlab::aggregation_backward"})


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_opcheck_of_the_steps(auto_target, dtype):
    steps = Steps(dtype=dtype)
    steps.inputs["key"] = steps.inputs["key"].mT.contiguous().mT
    graph, ops = steps.graph(auto_target.device), {"gatlab::step"}
    opcheck_all(lambda: steps.run(auto_target, 1, graph), ops)


@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.gpu
def test_opcheck_of_the_aggregation_by_type(mixed):
    if not gatlab.backend_status()["cudnn"].usable:
        pytest.skip("needs cuDNN")
    graph, types = Problem().graph("cuda"), torch.randint(4, (230,), device="cuda")
    x, comb = (torch.randn(rows, 5, device="cuda", requires_grad=True) for rows in (37, 4))

    def run():
        gatlab.agg_hg_basis_post(
            graph, node_features=x, edge_types=types, num_edge_types=4, type_order="edges",
            weights_comb=comb if mixed else None, backend="cudnn",
        ).sum().backward()  # fmt: skip

    opcheck_all(run, {"gatlab::relations"})


def test_opcheck_of_the_references_ordered_sums():
    values, index = torch.randn(5, 2, 3, requires_grad=True), torch.tensor([3, 0, 3, 1, 4])
    torch.library.opcheck(torch.ops.gatlab.ordered_sum, (values, index, 7))
    torch.library.opcheck(torch.ops.gatlab.ordered_gather, (values, index))


def test_the_compiler_cannot_reorder_the_references_deterministic_sums():
    problem, targets = Problem(deterministic=True), set()

    def note(module, example_inputs):
        targets.update(str(node.target) for node in module.graph.nodes)
        return module

    compiled = torch.compile(problem.call, fullgraph=True, backend=note)
    compiled(TARGETS[0], problem.graph("cpu"), problem.leaves("cpu"))
    assert {"gatlab.ordered_sum.default", "gatlab.ordered_gather.default"} <= targets
    assert not targets & {"index_add", "index_put"}


def compiler_for(target):
    """Inductor's code for the reference is slow to build on a CPU, and none of it is gatlab's."""
    return "inductor" if target.native or target.device == "cuda" else "aot_eager"


@pytest.mark.parametrize(
    "options",
    [
        {"attention": False},
        {"pair": True, "num_dst": 20, "edge_features": True, "mask": True, "deterministic": True},
        {"dtype": torch.bfloat16, "fp32_features": True, "fp32_weights": True},
    ],
    ids=["plain", "everything", "bf16"],
)
@pytest.mark.large
@pytest.mark.slow
def test_compiles_without_a_graph_break(target, score, options):
    problem = Problem(score=score, **options)
    compiled = torch.compile(problem.call, fullgraph=True, backend=compiler_for(target))
    leaves = problem.leaves(target.device)
    result = compiled(target, problem.graph(target.device), leaves)
    problem.check(target, problem.differentiate(result, leaves))


@pytest.mark.large
def test_new_graphs_do_not_keep_recompiling(target, score):
    compilations = []

    def count(module, example_inputs):
        compilations.append(module)
        return torch._dynamo.lookup_backend("aot_eager")(module, example_inputs)

    @torch.compile(fullgraph=True, backend=count)
    def layer(graph, tensors):
        return OPS[score](graph, *tensors, num_heads=3, backend=target.backend)

    for seed in range(12):
        sizes = {"num_src": 40 + seed, "num_dst": 25 + seed, "num_edges": 200 + 50 * seed}
        problem = Problem(score=score, seed=seed, attention=False, pair=score == "simple", **sizes)
        leaves = problem.leaves(target.device)
        output = layer(problem.graph(target.device), [x for x in leaves.values() if x is not None])
        problem.check(target, problem.differentiate(output, leaves))
    assert len(compilations) <= 3


@pytest.mark.large
def test_auto_and_autocast_compile(target, score):
    problem = Problem(
        score=score, dtype=torch.bfloat16, attention=False, fp32_features=True, fp32_weights=True,
        activation="elu",  # all backends agree on its slope at 0
    )  # fmt: skip
    graph, leaves = problem.graph(target.device), problem.leaves(target.device, torch.float32)
    # `auto` reaches the native backends; the reference has to be named.
    named = dataclasses.replace(target, backend="auto") if target.native else target

    @torch.compile(fullgraph=True, backend="aot_eager")
    def layer(leaves):
        with torch.autocast(target.device, torch.bfloat16):
            return unflagged.call(named, graph, leaves)

    unflagged = dataclasses.replace(problem, fp32_features=False, fp32_weights=False)
    problem.check(target, problem.differentiate(layer(leaves), leaves))


def test_activation_checkpointing(target, score):
    problem = Problem(score=score, deterministic=True)
    graph, leaves = problem.graph(target.device), problem.leaves(target.device)
    result = checkpoint(problem.call, target, graph, leaves, use_reentrant=False)
    problem.check(target, problem.differentiate(result, leaves))


def test_second_derivative_points_to_the_reference(native_target, score):
    problem = Problem(score=score, attention=False)
    leaves = problem.leaves(native_target.device)
    output = problem.call(native_target, problem.graph(native_target.device), leaves)
    (gradient,) = torch.autograd.grad(output.sum(), leaves["src"], create_graph=True)
    with pytest.raises(RuntimeError, match="backend='reference'"):
        (output.sum() + gradient.square().sum()).backward()
