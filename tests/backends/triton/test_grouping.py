"""The counting sort gives the very arrays that sorting does."""

import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from gatlab import nn
from gatlab.graph.convert import by_sorting
from support.graphs import assert_is_converted, random_edges
from support.targets import target_fixture

grouping = pytest.importorskip("gatlab.backends.triton.grouping", reason="needs Triton")
target = target_fixture(lambda target: target.backend == "triton")


def assert_as_sorted(*arguments):
    for eager in (True, False):
        assert_is_converted(grouping.by_counting(*arguments, eager), *arguments, eager)


@settings(max_examples=12)
@given(st.integers(1, 200), st.integers(1, 200), st.integers(1, 300), st.booleans())
@example(1, 1, 3, True)  # every edge is a self-loop
@example(128, 128, 128, False)  # the last offset is alone in its block
@example(300, 2, 40, True)
def test_any_graph(target, num_src, num_dst, num_edges, loops):
    edge_index = random_edges(num_src, num_dst, num_edges, target.device)
    assert_as_sorted(edge_index, num_src, num_dst, loops)


@pytest.mark.parametrize("eager", [True, False])
@pytest.mark.parametrize(("num_src", "num_dst", "num_edges"), [(2, 700, 600), (900, 3, 20)])
def test_its_plans_are_those_that_would_be_made_later(target, num_src, num_dst, num_edges, eager):
    edge_index = random_edges(num_src, num_dst, num_edges, target.device)
    graph = grouping.by_counting(edge_index, num_src, num_dst, True, eager)
    for name, side in zip(grouping.plan.PLAN_NAMES, [graph, graph.by_source()], strict=True):
        built, degree = graph.built[name][0], int(side.offsets.diff().max()) if eager else None
        later = grouping.plan.plan_of_offsets(side.offsets, graph.num_edges, degree)
        torch.testing.assert_close(built, later)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_views_of_an_edge_index(target, dtype):
    edge_index = random_edges(9, 9, 40, target.device).to(dtype)
    for view in (edge_index, edge_index.T.contiguous().T, edge_index.flatten()[1:-1].view(2, -1)):
        assert_as_sorted(view, 9, 9, True)


@pytest.mark.parametrize("degree", [63, 64, 65, 200])
def test_runs_that_cross_from_one_program_to_the_next(target, degree):
    ends = torch.repeat_interleave(torch.tensor([1, 0, degree, 2, 0, degree, 61]))
    edge_index = torch.stack([ends[torch.randperm(len(ends))] for _ in range(2)])
    assert_as_sorted(edge_index.to(target.device), 8, 7, False)


@pytest.mark.large
@pytest.mark.parametrize("loops", [False, True])
def test_many_edges_with_hubs(target, loops):
    edge_index = random_edges(120_000, 100_000, 400_000, target.device)
    edge_index[0, 5::50], edge_index[1, 7::8] = 77, 99_999
    arguments = edge_index, 120_000, 100_000, loops
    assert_is_converted(grouping.by_counting(*arguments, True), *arguments, True)
    assert_is_converted(by_sorting(*arguments, False), *arguments, False)


@pytest.mark.parametrize(("most", "counts"), [(2 * 49**2, True), (2 * 49**2 - 1, False)])
def test_a_recorded_program_counts_only_if_one_hub_of_all_edges_would_be_quick(
    target, most, counts, monkeypatch
):
    monkeypatch.setattr(grouping, "_MAX_COMPARISONS", most)
    found = grouping.by_counting(random_edges(9, 9, 40, target.device), 9, 9, True, False)
    assert (found is not None) == counts


@pytest.mark.parametrize(
    "edges", [[[0, 4], [0, 1]], [[0, 1], [0, 3]], [[-1], [0]], [[0], [2**32]], [[7], [7]], [[], []]]
)
def test_wrong_ids_and_no_edges_are_left_to_sorting(target, edges):
    edge_index = torch.tensor(edges, dtype=torch.int64, device=target.device)
    assert grouping.by_counting(edge_index, 4, 3, True, True) is None


@pytest.mark.parametrize("side", [0, 1])
def test_a_great_hub_is_left_to_sorting(target, side, monkeypatch):
    monkeypatch.setattr(grouping, "_MAX_DEGREE", 8)
    edge_index = torch.arange(9, device=target.device).repeat(2, 1)
    edge_index[side] = 0
    assert grouping.by_counting(edge_index, 9, 9, False, True) is None
    assert grouping.by_counting(edge_index[:, 1:], 9, 9, False, True) is not None


@pytest.mark.parametrize(("most", "counts"), [(150_000, False), (200_000, True)])
def test_many_comparisons_are_left_to_sorting(target, most, counts, monkeypatch):
    monkeypatch.setattr(grouping, "_MAX_COMPARISONS", most)
    edge_index = torch.zeros(2, 300, dtype=torch.int64, device=target.device)  # 2 x 300 x 300
    assert (grouping.by_counting(edge_index, 9, 9, False, True) is not None) == counts


@pytest.mark.gpu
@pytest.mark.parametrize(("backend", "calls"), [("auto", 1), ("triton", 1), ("reference", 0)])
def test_a_layer_counts_if_its_backend_allows(backend, calls, monkeypatch):
    found, real = [], grouping.by_counting
    monkeypatch.setattr(grouping, "by_counting", lambda *a: found.append(1) or real(*a))
    layer, x = nn.GATConv(3, 4, backend=backend).cuda(), torch.randn(9, 3, device="cuda")
    layer(x, random_edges(9, 9, 40, "cuda"))
    assert len(found) == calls
    with pytest.raises(ValueError, match=r"edge_index\[1\]\[1\] is 9"):
        layer(x, torch.tensor([[0, 1], [1, 9]], device="cuda"))


@pytest.mark.gpu
def test_another_stream_waits_for_the_graph(monkeypatch):
    layer, x = nn.GATConv(3, 4).cuda(), torch.randn(900, 3, device="cuda")
    edge_index, start = random_edges(900, 900, 4000, "cuda"), grouping.Kernels.start
    expected = layer(x, edge_index.clone())

    def start_late(self, kernel, *arguments):
        if kernel.__name__ == "order_by_destination":
            torch.cuda._sleep(10**8)
        start(self, kernel, *arguments)

    monkeypatch.setattr(grouping.Kernels, "start", start_late)
    edge_index, x = (edge_index + 1) % 900, x.roll(1, 0)  # other arrays than those just freed
    layer(x, edge_index)
    with torch.cuda.stream(torch.cuda.Stream()):
        found = layer(x, edge_index)
    torch.cuda.synchronize()
    torch.testing.assert_close(found, expected.roll(1, 0))
