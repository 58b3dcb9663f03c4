"""A layer converts a small edge_index in one call, to the very arrays that sorting gives."""

import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from gatlab import nn
from gatlab.graph import _converting
from gatlab.graph.internal import convert_by_sorting, convert_in_one_call, topology_of
from gatlab.nn import _edges


def contents(converted):
    graph, topology = converted.graph, topology_of(converted.graph)
    return {
        "by destination": [topology.offsets, topology.indices, topology.ids_by_destination()],
        "by source": [*topology.by_source(), topology.ids_by_source()],
        "public": [graph.to_edge_index(), graph.map_csc_to_coo, graph.max_in_degree],
        "loops": [converted.kept, converted.destinations],
    }


def assert_as_sorted(*arguments):
    found = [contents(convert(*arguments)) for convert in (convert_in_one_call, convert_by_sorting)]
    torch.testing.assert_close(*found, rtol=0, atol=0)


@settings(max_examples=60)
@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 100), st.booleans())
@example(1, 1, 3, True)  # every edge is a self-loop
@example(5, 5, 0, True)
@example(0, 0, 0, True)
@example(300, 2, 40, True)
def test_any_graph(num_src, num_dst, num_edges, loops):
    ends = [torch.randint(max(count, 1), (num_edges,)) for count in (num_src, num_dst)]
    assert_as_sorted(torch.stack(ends), num_src, num_dst, loops)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_views_of_an_edge_index(dtype):
    edge_index = torch.randint(9, (2, 40), dtype=dtype)
    for view in (edge_index, edge_index.T.contiguous().T, edge_index.flatten()[1:-1].view(2, -1)):
        assert_as_sorted(view, 9, 9, True)


@pytest.mark.parametrize(
    "edges",
    [[[0, 4], [0, 1]], [[0, 1], [0, 3]], [[-1], [0]], [[0], [-1]], [[0], [2**32]], [[7], [7]]],
)
def test_wrong_ids_are_named(edges):
    assert convert_in_one_call(torch.tensor(edges), 4, 3, True) is None
    with pytest.raises(ValueError, match=r"edge_index\[\d\]\[\d\] is"):
        nn.GATConv(2, 2)(torch.randn(4, 2), torch.tensor(edges), size=(4, 3))


@pytest.mark.parametrize(("most", "sorts"), [(49, 0), (48, 1)])
def test_a_layer_sorts_a_large_graph_only(most, sorts, monkeypatch):
    calls = []
    monkeypatch.setattr(_converting, "_MOST_EDGES_AT_ONCE", most)
    monkeypatch.setattr(
        _edges, "convert_by_sorting", lambda *a: calls.append(1) or convert_by_sorting(*a)
    )
    nn.GATConv(2, 2)(torch.randn(9, 2), (torch.randint(9, (2, 40)) + most) % 9)
    assert len(calls) == sorts
