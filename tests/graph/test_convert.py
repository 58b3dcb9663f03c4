"""From an edge_index to a graph, in an eager call and in a recorded program."""

import pickle
import subprocess
import sys

import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

import gatlab
from gatlab import CscGraph, nn
from gatlab.graph.convert import by_sorting
from support.graphs import assert_is_converted, random_edges
from support.problems import OPS, Problem, hubs_on_both_sides
from support.targets import target_fixture

target = target_fixture()
aggregating_target = target_fixture(lambda target: target.reductions)
devices = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])


def recorded(function):
    torch.compiler.reset()
    return torch.compile(function, fullgraph=True, backend="aot_eager")


def padded_graph(edge_index, num_nodes):
    return recorded(lambda e: CscGraph.from_edge_index(e, num_nodes).with_self_loops())(edge_index)


@devices
@settings(max_examples=100)
@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 100), st.booleans(), st.booleans())
@example(1, 1, 3, True, True)  # every edge is a self-loop
@example(1, 1, 3, True, False)
@example(5, 5, 0, True, False)
@example(0, 0, 0, True, True)
@example(0, 0, 0, True, False)
@example(300, 2, 40, True, False)
def test_any_graph(device, num_src, num_dst, num_edges, loops, eager):
    arguments = random_edges(num_src, num_dst, num_edges, device), num_src, num_dst, loops, eager
    assert_is_converted(by_sorting(*arguments), *arguments)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_views_of_an_edge_index(dtype):
    edge_index = torch.randint(9, (2, 40), dtype=dtype)
    for view in (edge_index, edge_index.T.contiguous().T, edge_index.flatten()[1:-1].view(2, -1)):
        assert_is_converted(by_sorting(view, 9, 9, True, True), view, 9, 9, True, True)


@pytest.mark.parametrize(
    "edges",
    [[[0, 4], [0, 1]], [[0, 1], [0, 3]], [[-1], [0]], [[0], [-1]], [[0], [2**32]], [[7], [7]]],
)
def test_wrong_ids_are_named(edges):
    layer = nn.GATConv(2, 2)
    for call in (layer, recorded(layer)):
        with pytest.raises(ValueError, match=r"edge_index\[\d\]\[\d\] is"):
            call(torch.randn(4, 2), torch.tensor(edges), size=(4, 3))


REPLAY_WITH_A_WRONG_ID = """
import sys, torch, gatlab
edges = torch.randint(50, (2, int(sys.argv[1])), device="cuda")
x = torch.randn(50, 4, device="cuda")
step = lambda: gatlab.mha_gat_v2(gatlab.CscGraph.from_edge_index(edges, 50), x, x[0])
step()
with torch.cuda.graph(recording := torch.cuda.CUDAGraph()):
    step()
recording.replay(), torch.cuda.synchronize(), print("replayed", flush=True)
edges[0, 5] = 2**40
recording.replay(), torch.cuda.synchronize()
"""


@pytest.mark.gpu
@pytest.mark.parametrize("num_edges", [300, 100_000], ids=["counted", "sorted"])
def test_a_wrong_id_in_a_replay_trips_a_device_assertion(num_edges):
    command = [sys.executable, "-c", REPLAY_WITH_A_WRONG_ID, str(num_edges)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert "replayed" in done.stdout and "device-side assert" in done.stderr, done.stderr
    assert "edge_index has an id" in done.stdout + done.stderr


@devices
@pytest.mark.parametrize("loops", [False, True])
@pytest.mark.parametrize("for_backward", [False, True])
def test_the_conversion_as_an_op(device, loops, for_backward):
    arguments = random_edges(8, 9, 40, device), 8, 9, loops, "auto", for_backward
    torch.library.opcheck(torch.ops.gatlab.convert, arguments)


@pytest.mark.parametrize("score", OPS)
@pytest.mark.parametrize("deterministic", [False, True])
def test_padding_adds_nothing_to_any_result(target, score, deterministic, request):
    if deterministic:  # which also fills what no kernel writes with NaN
        request.getfixturevalue("deterministic_algorithms")
    given = hubs_on_both_sides(20, 60 if target.interpreted else 900)
    given[:, 3::7] = given[0, 3::7]
    graph = padded_graph(given.to(target.device), 20)
    exact = CscGraph.from_edge_index(given, 20).with_self_loops().to_edge_index()
    count, extra = exact.shape[1], graph.num_edges - exact.shape[1]
    assert extra >= 8 and graph.offsets[-1] == count
    problem = Problem(
        score=score, num_src=20, num_dst=20, edge_index=exact, edge_features=True, mask=True,
        score_order="edges",
    )  # fmt: skip

    def pad(name, tensor):
        if tensor is None or name not in ("edge", "bias", "factor", "mask"):
            return tensor
        return torch.nn.functional.pad(
            tensor, (0, 0, 0, extra) if name == "edge" else (0, extra), value=3
        )

    leaves = {name: pad(name, leaf) for name, leaf in problem.leaves(target.device).items()}
    leaves = {
        name: it if it is None else it.detach().requires_grad_() for name, it in leaves.items()
    }
    output, attention = problem.call(
        target, graph, leaves, pad("mask", problem.factors).to(target.device)
    )
    results = problem.differentiate((output, attention[:, :count]), leaves)
    assert not attention[:, count:].any()
    for name in results.keys() & {"edge", "bias", "factor"}:
        results[name], rest = results[name].split([count, extra], int(name != "edge"))
        assert not rest.any(), name
    problem.check(target, results)


@pytest.mark.parametrize("aggr", ["sum", "mean", "max", "min"])
def test_padding_is_not_aggregated(aggregating_target, aggr):
    device, found = aggregating_target.device, []
    edges, x = torch.randint(5, (2, 40), device=device), torch.randn(5, 3, device=device)
    for graph in (padded_graph(edges, 5), CscGraph.from_edge_index(edges, 5).with_self_loops()):
        has_it = aggr in aggregating_target.reductions
        options = {"aggr": aggr, "backend": aggregating_target.backend if has_it else "auto"}
        output = gatlab.agg_simple(graph, node_features=x.requires_grad_(), **options)
        found.append((output, torch.autograd.grad(output.square().sum(), x)))
    assert_close(*found)


def test_a_padded_graph_is_stored_moved_and_passed_on_without_its_padding():
    edges = torch.tensor([[0, 1, 2, 2], [0, 0, 2, 1]])
    graph, exact = padded_graph(edges, 3), [[1, 2, 0, 1, 2], [0, 1, 0, 1, 2]]
    assert (graph.num_edges, graph.max_in_degree) == (7, 2)
    assert pickle.loads(pickle.dumps(graph)).to_edge_index().tolist() == exact
    assert graph.to("meta").num_edges == 5
    layer, x = nn.GATConv(2, 2, add_self_loops=False), torch.randn(3, 2)
    expected = layer(x, torch.tensor(exact), return_attention_weights=True)
    assert_close(layer(x, graph, return_attention_weights=True), expected)
    layer.register_message_forward_hook(lambda *_: None)
    assert_close(layer(x, graph, return_attention_weights=True), expected)


def test_without_the_number_of_nodes_the_compiler_splits_its_graph():
    def sum_of_neighbours(x, edges):
        return gatlab.mha_gat_v2(CscGraph.from_edge_index(edges), x, x[0])

    torch.compiler.reset()
    x, edges = torch.randn(3, 2), torch.tensor([[2, 0, 1], [0, 1, 0]])
    compiled = torch.compile(sum_of_neighbours, backend="aot_eager")
    assert_close(compiled(x, edges), sum_of_neighbours(x, edges))
    with pytest.raises(Exception, match="for fullgraph=True, pass num_nodes"):
        recorded(sum_of_neighbours)(x, edges)


@pytest.mark.gpu
def test_a_capture_needs_the_number_of_nodes():
    edges = torch.randint(5, (2, 40), device="cuda")
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        edges += 0
        with pytest.raises(RuntimeError, match=r"from_edge_index\(edge_index, num_nodes\)"):
            CscGraph.from_edge_index(edges)


def test_edges_stay_on_their_device_whatever_the_default_is():
    edges = torch.tensor([[0], [1]])
    with torch.device("meta"):
        assert CscGraph.from_edge_index(edges).device == edges.device
