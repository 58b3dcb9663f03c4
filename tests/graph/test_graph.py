import copy
import gc
import io
import pickle
import re
import weakref

import networkx as nx
import numpy as np
import pytest
import scipy.sparse
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch._subclasses import FakeTensorMode

from gatlab import CscGraph
from gatlab.graph.topology import Topology, group
from support.tensors import Tagged, Wrapper, freed, negative_view

ARRAYS = ["offsets", "indices", "map_csc_to_coo", "csc_rev_offsets", "map_rev_to_coo"]
# The edges 2>0, 0>1, 1>0.
VALID = {
    "offsets": [0, 2, 3, 3],
    "indices": [2, 1, 0],
    "num_src_nodes": 3,
    "map_csc_to_coo": [0, 2, 1],
    "csc_rev_offsets": [0, 1, 2, 3],
    "map_rev_to_coo": [1, 2, 0],
}
devices = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])


def lists(graph):
    return {name: getattr(graph, name).tolist() for name in ARRAYS} | {
        "num_src_nodes": graph.num_src_nodes
    }


def pairs(graph):
    return [tuple(edge) for edge in graph.to_edge_index().T.tolist()]


@st.composite
def edge_lists(draw, square=False):
    num_src = draw(st.integers(1, 8))
    num_dst = num_src if square else draw(st.integers(1, 8))
    edge = st.tuples(st.integers(0, num_src - 1), st.integers(0, num_dst - 1))
    return draw(st.lists(edge, max_size=30)), (num_src, num_dst)


def build(edges, shape, dtype=torch.int64):
    return CscGraph.from_edge_index(torch.tensor(edges, dtype=dtype).view(-1, 2).T, shape)


@devices
def test_worked_example(device):
    graph = CscGraph.from_edge_index(torch.tensor([[2, 0, 1], [0, 1, 0]], device=device))
    assert (graph.num_dst_nodes, graph.num_edges, graph.num_indices, graph.max_in_degree) == (
        3,
        3,
        3,
        2,
    )
    assert lists(graph.with_reverse_csc()) == VALID
    assert (graph.has_reverse_csc, graph.csc_rev_offsets, graph.map_rev_to_coo) == (
        False,
        None,
        None,
    )


@given(edge_lists(), st.sampled_from([torch.int32, torch.int64]))
def test_arrays_are_stable_sorts_of_the_edge_list(drawn, dtype):
    edges, (num_src, num_dst) = drawn
    graph = build(*drawn, dtype).with_reverse_csc()
    by_dst = sorted(range(len(edges)), key=lambda e: edges[e][1])
    assert lists(graph) == {
        "offsets": [sum(dst < i for _, dst in edges) for i in range(num_dst + 1)],
        "indices": [edges[e][0] for e in by_dst],
        "num_src_nodes": num_src,
        "map_csc_to_coo": by_dst,
        "csc_rev_offsets": [sum(src < j for src, _ in edges) for j in range(num_src + 1)],
        "map_rev_to_coo": sorted(by_dst, key=lambda e: edges[e][0]),
    }
    assert {getattr(graph, name).dtype for name in ARRAYS} == {dtype}
    assert pairs(graph) == pairs(CscGraph(**lists(graph))) == edges


@given(edge_lists())
def test_reverse_arrays_in_the_users_order_are_accepted(drawn):
    ids = sorted(range(len(drawn[0])), key=lambda e: drawn[0][e][0])
    arrays = lists(build(*drawn).with_reverse_csc()) | {"map_rev_to_coo": ids}
    assert lists(CscGraph(**arrays)) == arrays


@given(edge_lists(), st.sampled_from(["coo", "csr", "csc", "lil", "dok"]))
def test_from_scipy(drawn, layout):
    edges, shape = drawn
    ends = np.array(edges, dtype=int).reshape(-1, 2).T
    matrix = scipy.sparse.coo_array((np.arange(1.0, len(edges) + 1), ends), shape).asformat(layout)
    graph = CscGraph.from_scipy(matrix)
    assert (graph.num_src_nodes, graph.num_dst_nodes) == shape
    assert sorted(pairs(graph)) == sorted(edges if layout == "coo" else set(edges))
    dense = np.zeros(shape)
    np.add.at(dense, tuple(graph.to_edge_index().numpy()), matrix.tocoo().data)
    assert (dense == matrix.toarray()).all()


@given(
    edge_lists(square=True), st.sampled_from([nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
)
def test_from_networkx(drawn, kind):
    edges, (num_nodes, _) = drawn
    source = kind()
    source.add_nodes_from(f"n{i}" for i in reversed(range(num_nodes)))
    source.add_edges_from((f"n{u}", f"n{v}") for u, v in edges)
    graph, names = CscGraph.from_networkx(source), list(source)
    named = [(names[u], names[v]) for u, v in pairs(graph)]
    assert named[: source.number_of_edges()] == list(source.edges())
    assert sorted(named) == sorted(source.to_directed().edges())
    assert graph.num_dst_nodes == num_nodes


@devices
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"indices": [2, -1, 0]}, "indices[1] is -1"),
        ({"indices": [2, 1, 3]}, "indices[2] is 3"),
        ({"indices": [2, 2**32 + 1, 0]}, "indices[1] is 4294967297"),
        ({"indices": [[2, 1, 0]]}, "indices must have 1 dimension"),
        ({"offsets": [0, 2, 1, 3]}, "offsets[2] is 1"),
        ({"offsets": [1, 2, 3, 3]}, "offsets[0] is 1"),
        ({"offsets": [0, 1, 2, 2]}, "offsets[3] is 2"),
        ({"offsets": [0, 2, 3, 4]}, "offsets[3] is 4"),
        ({"offsets": []}, "offsets is empty"),
        ({"num_src_nodes": -1}, "num_src_nodes must be 0 or more"),
        ({"map_csc_to_coo": [0, 2, 2]}, "map_csc_to_coo[2] is 2, as is map_csc_to_coo[1]"),
        ({"map_csc_to_coo": [0, 3, 1]}, "map_csc_to_coo[1] is 3"),
        ({"map_csc_to_coo": [0, 1]}, "map_csc_to_coo must have 3 entries"),
        ({"csc_rev_offsets": [0, 2, 2, 3]}, "csc_rev_offsets[1] is 2"),
        ({"csc_rev_offsets": [0, 1, 3]}, "csc_rev_offsets must have 4 entries"),
        ({"map_rev_to_coo": [1, 0, 2]}, "map_rev_to_coo[1] is 0, an edge from source 2"),
        ({"map_rev_to_coo": [1, 1, 0]}, "map_rev_to_coo[1] is 1"),
        ({"map_rev_to_coo": None}, "must be given together"),
    ],
)
def test_invalid_arrays(device, change, message):
    arguments = {
        name: torch.tensor(value, device=device) if isinstance(value, list) else value
        for name, value in (VALID | change).items()
    }
    with pytest.raises(ValueError, match=re.escape(message)):
        CscGraph(**arguments)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (([[0, -1], [0, 0]],), ValueError, "edge_index[0][1] is -1"),
        (([[0, 1], [0, 2]], (3, 2)), ValueError, "edge_index[1][1] is 2"),
        (([[0, 1], [1, 2], [2, 0]],), ValueError, "transpose it"),
        (([[0], [1]], (2, 2, 2)), ValueError, "(n_src, n_dst)"),
        (([[0], [1]], 2.0), TypeError, "num_nodes must be an int"),
        (([[0.0], [1.5]],), TypeError, "must hold integers"),
        (([["a"], ["b"]],), TypeError, "list of integers"),
        ((torch.eye(2).long().to_sparse(),), TypeError, "dense"),
    ],
)
def test_invalid_edge_index(arguments, error, message):
    with pytest.raises(error, match=re.escape(message)):
        CscGraph.from_edge_index(*arguments)


def test_wrong_kind_of_source():
    with pytest.raises(TypeError, match="coo_array"):
        CscGraph.from_scipy(np.eye(2))
    with pytest.raises(TypeError, match="NetworkX"):
        CscGraph.from_networkx([(0, 1)])


def test_numpy_views_and_small_integers():
    edges = np.array([[0, 1, 0], [2, 0, 1]], dtype=np.uint8)[::-1]
    assert lists(CscGraph.from_edge_index(edges, np.int64(3)).with_reverse_csc()) == VALID


def test_indices_are_narrowed_only_if_they_fit():
    assert CscGraph(**VALID)._topology.indices.dtype == torch.int32
    assert CscGraph([0, 1], [2**32 + 5], 2**33).indices.tolist() == [2**32 + 5]
    int32 = torch.tensor([[7], [0]], dtype=torch.int32)
    assert CscGraph.from_edge_index(int32, (2**32, 1)).indices.tolist() == [7]


def test_attributes_cannot_be_set():
    for name in [*ARRAYS, "num_src_nodes"]:
        with pytest.raises(AttributeError):
            setattr(CscGraph(**VALID), name, None)


def test_copies_and_stored_graphs():
    graph, file = CscGraph(**VALID), io.BytesIO()
    torch.save({"graph": graph}, file)
    loaded = torch.load(io.BytesIO(file.getvalue()), weights_only=True)["graph"]
    for other in (
        loaded,
        copy.copy(graph),
        copy.deepcopy(graph),
        pickle.loads(pickle.dumps(graph)),
    ):
        assert lists(other) == VALID


@devices
def test_to(device):
    graph = CscGraph(**VALID).to(device)
    assert graph.to(device) is graph.with_reverse_csc() is graph
    assert (graph.device.type, lists(graph), lists(graph.to("cpu"))) == (device, VALID, VALID)


def test_derived_arrays_are_built_once_and_die_with_the_graph():
    graph = CscGraph.from_edge_index([[2, 0, 1], [0, 1, 0]])
    with torch.inference_mode():
        reverse = graph._topology.reverse()
    assert reverse is graph._topology.reverse() and not reverse.offsets.is_inference()
    watcher = weakref.ref(reverse.offsets)
    gc.disable()  # GPU memory must not wait for the cycle collector
    try:
        del graph, reverse
        assert watcher() is None
    finally:
        gc.enable()


@devices
@pytest.mark.parametrize("shuffled", [False, True], ids=["sorted", "shuffled"])
@pytest.mark.parametrize(
    ("num_src", "num_dst", "num_edges"),
    [(1, 1, 1), (7, 3, 50), (1024, 64, 1024), (3000, 5, 9), (2, 3000, 2049)],
)
def test_grouping_by_source_agrees_with_a_sort(device, num_src, num_dst, num_edges, shuffled):
    src, dst = torch.randint(num_src, (num_edges,)), torch.randint(num_dst, (num_edges,))
    dst = dst if shuffled else dst.sort().values
    topology = CscGraph.from_edge_index(
        torch.stack([src, dst]).to(device), (num_src, num_dst)
    )._topology
    offsets, positions, destinations = topology.by_source()
    order = (src * num_dst + dst).argsort(stable=True)
    assert offsets.tolist() == [0, *src.bincount(minlength=num_src).cumsum(0).tolist()]
    assert destinations.tolist() == dst[order].tolist()
    assert topology.reverse().edge_ids.tolist() == order.tolist()
    assert topology.ids_by_destination()[positions].tolist() == order.tolist()
    assert {offsets.dtype, positions.dtype, destinations.dtype} == {torch.int32}


def test_a_custom_op_finds_what_is_derived_from_the_same_memory_only():
    topology = CscGraph(**VALID)._topology
    offsets, *others = topology.fields()
    gc.collect()
    assert Topology.of_fields(offsets.detach(), *others).reconnect().derived is topology.derived
    assert Topology.of_fields(offsets.clone(), *others).reconnect().derived is None


@pytest.mark.parametrize("disguise", [Wrapper, lambda x: x.as_subclass(Tagged), negative_view])
def test_indices_of_another_kind_are_copied_into_plain_ones(disguise):
    edges = torch.tensor([[2, 0, 1], [0, 1, 0]])
    arrays = {name: disguise(torch.tensor(VALID[name])) for name in ARRAYS}
    for graph in (CscGraph.from_edge_index(disguise(edges)), CscGraph(**VALID | arrays)):
        assert lists(graph.with_reverse_csc()) == VALID
        assert {type(array) for array in graph._topology.fields()[:3]} == {torch.Tensor}


def test_indices_without_values_are_refused():
    edges = torch.tensor([[2, 0, 1], [0, 1, 0]])
    with pytest.raises(ValueError, match="has been freed"):
        CscGraph.from_edge_index(freed(edges))
    with pytest.raises(ValueError, match="no values to check"):
        CscGraph.from_edge_index(edges.to("meta"))
    with FakeTensorMode() as mode, pytest.raises(ValueError, match="no values to check"):
        CscGraph.from_edge_index(mode.from_tensor(edges))
    with pytest.raises(ValueError, match="in_dims=None"):
        torch.vmap(CscGraph.from_edge_index)(torch.stack([edges, edges]))


def test_a_graph_on_the_meta_device_knows_its_sizes():
    graph = CscGraph.from_edge_index([[2, 0, 1, 1], [0, 1, 0, 1]]).to("meta")
    assert (graph.num_edges, graph.max_in_degree, graph.with_self_loops().num_edges) == (4, 2, 6)
    assert graph.with_self_loops().to_edge_index().shape == (2, 6)


@pytest.mark.parametrize(
    "transform", [torch.func.grad, torch.func.jacfwd, torch.func.functionalize]
)
def test_a_graph_from_inside_a_transform_outlives_it(transform):
    graphs = []

    def build(x):
        edges = torch.tensor([[2, 0, 0], [0, 1, 0]])
        edges[0, 2] += 1
        graph = CscGraph.from_edge_index(edges)
        given = CscGraph(graph.offsets, graph.indices, 3, graph.map_csc_to_coo)
        graphs.extend([graph.with_reverse_csc(), given.with_reverse_csc(), graph.with_self_loops()])
        return x.sum()

    transform(build)(torch.ones(2))
    assert lists(graphs[0]) == lists(graphs[1]) == VALID and graphs[2].num_edges == 6
    for graph in graphs:
        arrays = [*graph._topology.fields()[:3], *graph._topology.by_source()]
        assert all(array.data_ptr() for array in arrays)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
@pytest.mark.parametrize(("count", "nodes"), [(0, 0), (0, 3), (1, 1), (500, 7), (40, 900)])
def test_the_counting_sort_is_a_stable_sort(dtype, count, nodes):
    ids = torch.randint(max(nodes, 1), (count, 2), dtype=dtype)[:, 0]  # not contiguous
    offsets, places = group(ids, nodes)
    assert offsets.dtype == places.dtype == dtype
    assert places.tolist() == ids.argsort(stable=True).tolist()
    assert offsets.tolist() == [0, *ids.bincount(minlength=nodes).cumsum(0).tolist()]
