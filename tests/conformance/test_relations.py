"""agg_hg_basis_post against a loop over destinations and types."""

import itertools

import pytest
import torch
from torch.testing import assert_close
from torch_geometric.nn import RGCNConv

import gatlab
from support.oracle import relative_error
from support.problems import graph_of
from support.steps import Steps


def exact(edge_index, num_dst, x, types, num_types, comb, concat_own, norm):
    def of_type(node, kind):
        rows = x[edge_index[0, (edge_index[1] == node) & (types == kind)]]
        return rows.mean(0) if norm and len(rows) else rows.sum(0)

    sums = [of_type(node, kind) for node in range(num_dst) for kind in range(num_types)]
    sums = torch.stack(sums).view(num_dst, num_types, -1)
    out = (sums if comb is None else comb.T @ sums).flatten(1)
    return torch.cat([out, x[:num_dst]], dim=1) if concat_own else out


def compare(target, steps, width, mixed, concat_own, norm, order, dtype=torch.float32, run=None):
    graph, types = steps.graph(target.device), torch.randint(4, (steps.num_edges,))  # of 5
    given = [torch.randn(steps.num_src, width).to(dtype), *[torch.randn(5, 3)] * mixed]
    ours = [x.to(target.device).T.contiguous().T.requires_grad_() for x in given]
    theirs = [x.double().requires_grad_() for x in given]
    listed = types.to(target.device)
    out = (run or gatlab.agg_hg_basis_post)(
        graph,
        node_features=ours[0],
        edge_types=listed if order == "edges" else listed[graph.map_csc_to_coo].int(),
        num_edge_types=5,
        weights_comb=ours[1] if mixed else None,
        concat_own=concat_own,
        norm_by_edge_type=norm,
        type_order=order,
        backend=target.backend,
    )
    comb = theirs[1] if mixed else None
    expected = exact(steps.edge_index, steps.num_dst, theirs[0], types, 5, comb, concat_own, norm)
    upstream = torch.randn(expected.shape).to(dtype)
    out.backward(upstream.to(target.device)), expected.backward(upstream.double())
    assert (out.shape, out.dtype) == (expected.shape, dtype)
    tolerance = 1e-5 if dtype == torch.float32 else 4 * torch.finfo(dtype).eps
    assert relative_error(out, expected) < tolerance
    if target.like_cudnn and steps.order == "hubs":
        tolerance = 1e-4  # its atomics add a hub's 3,600 terms one by one, and round each time
    for actual, wanted in zip(ours, theirs, strict=True):
        assert relative_error(actual.grad, wanted.grad) < tolerance


@pytest.mark.parametrize("order", ["edges", "csc"])
def test_values_and_gradients(aggregating_target, order, index_dtype):
    for switches in itertools.product([False, True], repeat=3):
        compare(aggregating_target, Steps(), 7, *switches, order)


@pytest.mark.large
@pytest.mark.parametrize("width", [1, 64, 300])
def test_hubs_and_widths(aggregating_target, width):
    for mixed in (False, True):
        compare(
            aggregating_target,
            Steps(num_edges=9000, order="hubs"),
            width,
            mixed,
            True,
            True,
            "edges",
        )


def test_16_bits(stepping_target):
    for mixed in (False, True):
        compare(stepping_target, Steps(), 7, mixed, True, True, "edges", torch.bfloat16)


def test_no_edges(aggregating_target):
    for mixed in (False, True):
        compare(aggregating_target, Steps(num_edges=0), 3, mixed, True, True, "edges")


@pytest.mark.large
@pytest.mark.parametrize("mixed", [False, True])
def test_compiles_without_a_graph_break(aggregating_target, mixed):
    torch.compiler.reset()
    run = torch.compile(gatlab.agg_hg_basis_post, fullgraph=True, backend="aot_eager")
    compare(aggregating_target, Steps(), 4, mixed, True, True, "edges", run=run)


@pytest.mark.gpu
@pytest.mark.parametrize("mixed", [False, True])
def test_no_synchronisation(mixed):
    steps = Steps(num_edges=3000, order="hubs")
    graphs = [steps.graph("cuda") for _ in range(2)]
    x = torch.randn(steps.num_src, 4, device="cuda", requires_grad=True)
    types, comb = torch.randint(5, (3000,), device="cuda"), torch.randn(5, 3, device="cuda")
    try:
        for graph, mode in zip(graphs, ["default", "error"], strict=True):
            torch.cuda.set_sync_debug_mode(mode)
            gatlab.agg_hg_basis_post(
                graph, node_features=x, edge_types=types, num_edge_types=5, type_order="edges",
                weights_comb=comb if mixed else None, norm_by_edge_type=True,
            ).sum().backward()  # fmt: skip
    finally:
        torch.cuda.set_sync_debug_mode("default")


def test_one_linear_layer_makes_it_pygs_rgcn():
    layer, edges = RGCNConv(4, 3, 5, num_bases=2), torch.randint(9, (2, 60))
    x, types = torch.randn(9, 4), torch.randint(5, (60,))
    sums = gatlab.agg_hg_basis_post(
        gatlab.CscGraph.from_edge_index(edges, 9), node_features=x, edge_types=types,
        num_edge_types=5, weights_comb=layer.comp, concat_own=True, norm_by_edge_type=True,
        type_order="edges",
    )  # fmt: skip
    out = sums @ torch.cat([*layer.weight, layer.root]) + layer.bias
    assert_close(out, layer(x, edges, types))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"type_order": None}, "two orders. Pass type_order='edges'"),
        ({"type_order": "coo"}, "type_order must be one of"),
        ({"edge_types": torch.tensor([0, 2])}, r"edge_types\[1\] is 2.*num_edge_types \(2\)"),
        ({"edge_types": torch.tensor([-1, 0])}, r"edge_types\[0\] is -1"),
        ({"num_edge_types": 0}, r"edge_types\[0\] is 0"),
        ({"edge_types": torch.zeros(2)}, "edge_types must be int32 or int64"),
        ({"edge_types": torch.tensor([0])}, r"edge_types must be .* shape \[2\]"),
        ({"weights_comb": torch.ones(3, 2)}, r"weights_comb must have shape \[2, num_bases\]"),
        ({"concat_own": True}, "concat_own needs a row"),
    ],
)
def test_bad_arguments(changes, message):
    arguments = {
        "node_features": torch.ones(2, 4), "edge_types": torch.tensor([0, 1]), "num_edge_types": 2,
        "type_order": "edges",
    }  # fmt: skip
    with pytest.raises(ValueError, match=f"agg_hg_basis_post: .*{message}"):
        gatlab.agg_hg_basis_post(graph_of("0>2 1>0", (2, 3)), **arguments | changes)
