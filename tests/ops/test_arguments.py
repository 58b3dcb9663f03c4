import re

import numpy as np
import pytest
import torch

import gatlab
from support.problems import graph_of

GRAPH = graph_of("1>0 2>0")
X, ones = torch.ones(3, 4), torch.ones


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"graph": ones(2, 2)}, TypeError, "CscGraph.from_edge_index"),
        ({"features": X.numpy()}, TypeError, "dense torch.Tensor, got ndarray"),
        ({"features": X.to_sparse()}, TypeError, "dense torch.Tensor"),
        ({"features": X.long()}, TypeError, ".float()"),
        ({"features": X.to("meta")}, ValueError, "features is on meta, but the graph is on cpu"),
        ({"features": ones(2, 4)}, ValueError, "[3, width], one row per source node, got [2, 4]"),
        ({"features": ones(3, 2, 2)}, ValueError, "got [3, 2, 2]"),
        ({"features": ones(3, 0)}, ValueError, "positive multiple"),
        ({"features": (X, X, X)}, ValueError, "a pair"),
        ({"features": (X, ones(3, 2))}, ValueError, "got 4 and 2"),
        ({"features": (X, X.half())}, TypeError, "one dtype"),
        ({"graph": graph_of("1>3", (3, 4))}, ValueError, "must be a pair (src, dst)"),
        ({"attn_weights": ones(4)}, ValueError, "[8] (4 source, 4 destination), got [4]"),
        ({"attn_weights": ones(8).half()}, TypeError, "torch.float32 like the features"),
        ({"edge_features": ones(2, 2)}, ValueError, "[10] (4 source, 4 destination, 2 edge)"),
        ({"edge_features": ones(3, 2)}, ValueError, "one row per edge"),
        ({"edge_features": ones(2, 3), "num_heads": 2}, ValueError, "multiple of num_heads (2)"),
        ({"dropout_mask": ones(2, 1)}, ValueError, "shape [1, 2]"),
        ({"dropout_mask": ones(1, 2).bool()}, TypeError, "1 / (1 - p)"),
        ({"concat_heads": "False"}, TypeError, "concat_heads must be True or False, got 'False'"),
        ({"deterministic": "no"}, TypeError, "True or False"),
        ({"return_attention_weights": [False]}, TypeError, "True or False"),
        ({"high_precision_wgrad": ones(2)}, TypeError, "True or False"),
        ({"features": torch.nested.as_nested_tensor([X])}, TypeError, "got a nested tensor"),
        ({"num_heads": 3}, ValueError, "multiple of num_heads (3), got 4"),
        ({"num_heads": 0}, ValueError, "1 or more"),
        ({"num_heads": 2.0}, ValueError, "must be an int"),
        ({"activation": "gelu"}, ValueError, "'leaky_relu', got 'gelu'"),
        ({"activation_alpha": float("nan")}, ValueError, "finite"),
        ({"high_precision_dgrad": True}, ValueError, "needs high_precision_wgrad=True"),
        ({"backend": "cuda"}, ValueError, "'emulated', got 'cuda'"),
        ({"backend": "cudnn"}, gatlab.BackendError, "the tensors are on cpu"),
    ],
)
def test_bad_attention_arguments(change, error, message):
    with pytest.raises(error, match="^mha_gat: .*" + re.escape(message)):
        gatlab.mha_gat(**{"graph": GRAPH, "features": X, "attn_weights": ones(8)} | change)


def test_gat_v2_has_its_own_shapes():
    with pytest.raises(ValueError, match=r"^mha_gat_v2: attn_weights must have shape \[4\]"):
        gatlab.mha_gat_v2(GRAPH, X, ones(8))
    with pytest.raises(ValueError, match="must have width 4, got 2"):
        gatlab.mha_gat_v2(GRAPH, X, ones(4), edge_features=ones(2, 2))


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"query_features": X[:2]}, ValueError, "query_features must have shape [3, width]"),
        ({"value_features": ones(3, 2)}, ValueError, "one width, got 4, 4 and 2"),
        ({"value_features": X.half()}, TypeError, "one dtype"),
        ({"value_features": None}, TypeError, "value_features must be a dense torch.Tensor"),
        ({"edge_features": ones(2, 2)}, ValueError, "must have width 4, got 2"),
        ({"score_bias": ones(2, 1)}, ValueError, "score_bias must have shape [1, 2]"),
        ({"score_bias": ones(1, 2).bool()}, TypeError, "torch.where(keep, 0.0, -torch.inf)"),
        ({"score_weight": ones(1, 2).half()}, TypeError, "score_weight must be float32"),
        ({"score_order": "coo"}, ValueError, "'csc', 'edges', got 'coo'"),
        ({"norm_by_dim": "False"}, TypeError, "norm_by_dim must be True or False"),
        ({"num_heads": 3}, ValueError, "multiple of num_heads (3), got 4"),
    ],
)
def test_bad_dot_product_arguments(change, error, message):
    arguments = dict.fromkeys(["key_features", "query_features", "value_features"], X)
    with pytest.raises(error, match="^mha_simple: .*" + re.escape(message)):
        gatlab.mha_simple(GRAPH, **arguments | change)


@pytest.mark.parametrize("name", ["score_bias", "score_weight"])
def test_score_order_is_required_where_the_two_orders_differ(name):
    unsorted, x, given = graph_of("2>1 1>0 2>0"), torch.randn(3, 4), torch.randn(1, 3)
    with pytest.raises(ValueError, match=r"score_order='edges' .* or score_order='csc'"):
        gatlab.mha_simple(unsorted, x, x, x, **{name: given})
    expected = gatlab.mha_simple(unsorted, x, x, x, **{name: given}, score_order="edges")
    offsets, indices, in_csc_order = unsorted.offsets, unsorted.indices, given[:, [1, 2, 0]]
    for graph in (
        graph_of("1>0 2>0 2>1"),
        gatlab.CscGraph(offsets, indices, 3),
        gatlab.CscGraph(offsets, indices, 3, torch.arange(3)),
    ):
        assert torch.equal(gatlab.mha_simple(graph, x, x, x, **{name: in_csc_order}), expected)


@pytest.mark.parametrize("off", [False, 0, None, np.False_, torch.tensor(False)], ids=repr)
def test_what_counts_as_a_switch(off):
    assert gatlab.mha_gat(GRAPH, X, ones(8), num_heads=2, concat_heads=off).shape == (3, 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"concat_features": X}, "nothing to reduce"),
        ({"node_features": X, "aggr": "add"}, "'sum', 'mean', 'max', 'min', got 'add'"),
        ({"node_features": X, "concat_features": X[:2]}, "one row per destination node"),
    ],
)
def test_bad_aggregation_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        gatlab.agg_simple(GRAPH, **arguments)


def test_numpy_scalars_are_numbers():
    output = gatlab.mha_gat(
        GRAPH, X, ones(8), num_heads=np.int64(2), activation_alpha=np.float32(1)
    )
    assert output[0].tolist() == [1] * 4


@pytest.mark.parametrize(
    ("operation", "arguments", "options"),
    [
        (gatlab.mha_gat, (X.double(), ones(8).double()), {}),
        (gatlab.mha_gat_v2, (X.double(), ones(4).double()), {"high_precision_grad": True}),
        (gatlab.mha_simple, (X.double(),) * 3, {"score_order": "edges"}),
        (gatlab.agg_simple, (), {"node_features": X, "aggr": "max"}),
        (gatlab.edge_dot, (X.double(),) * 2, {}),
        (gatlab.edge_softmax, (ones(GRAPH.num_edges).double(),), {}),
        (gatlab.weighted_sum, (ones(GRAPH.num_edges), X.double()), {}),
        (
            gatlab.agg_hg_basis_post,
            (),
            {
                "node_features": X.double(),
                "edge_types": ones(GRAPH.num_edges).long(),
                "num_edge_types": 2,
                "type_order": "edges",
            },
        ),
    ],
)
def test_explain_backend(operation, arguments, options):
    choice = gatlab.explain_backend(operation, GRAPH, *arguments, **options)
    assert choice.name == "reference"
    assert "not cudnn: It runs on an NVIDIA GPU" in str(choice)
    named = gatlab.explain_backend(operation, GRAPH, *arguments, **options, backend="reference")
    assert str(named) == "reference: asked for by name"


@pytest.mark.parametrize(
    ("operation", "shapes", "message"),
    [
        ("edge_dot", [(4, 2, 5), (2, 2, 5)], r"key must have shape \[3, heads, width\] or \[3, w"),
        ("edge_dot", [(3, 2, 5), (3, 2, 5)], r"query must have shape \[2, .* per destination"),
        ("edge_dot", [(3, 2, 5), (2, 10)], r"query must have the heads .* \[2, 2, 5\], got"),
        ("edge_dot", [(3, 2, 5), (2, 2, 5), (4, 2)], r"gate must have the heads .* \[4, 2, 5\]"),
        ("edge_dot", [(3, 5), (2, 5), (3, 5)], r"gate must have shape \[4, .* per edge"),
        ("edge_softmax", [(2, 4)], r"logits must have shape \[4, heads\] or \[4\], one row per"),
        ("edge_softmax", [(4, 2, 1)], r"logits must have shape"),
        ("weighted_sum", [(2, 4), (3, 2, 5)], r"weights must have shape \[4, heads\]"),
        ("weighted_sum", [(4, 2), (4, 2, 5)], r"values must have shape \[3, heads, width\]"),
        ("weighted_sum", [(4, 2), (3, 10)], r"weights has 2 heads, so values .* \[3, 2, width\]"),
        ("weighted_sum", [(4, 2), (3, 2)], r"weights has 2 heads"),
        ("weighted_sum", [(4, 2), (3, 1, 5)], r"weights has 2 heads"),
    ],
)
def test_a_steps_wrong_shape_names_its_argument(operation, shapes, message):
    graph = gatlab.CscGraph.from_edge_index([[0, 1, 2, 2], [0, 0, 1, 0]], (3, 2))
    with pytest.raises(ValueError, match=f"{operation}: {message}"):
        getattr(gatlab, operation)(graph, *map(torch.ones, shapes))


def test_what_the_steps_refuse():
    with pytest.raises(TypeError, match=r"edge_dot: query is torch.float16, but"):
        gatlab.edge_dot(GRAPH, X, X.half())
    with pytest.raises(TypeError, match=r"weighted_sum: weights must be float32.*\.float\(\)"):
        gatlab.weighted_sum(GRAPH, ones(GRAPH.num_edges) > 0, X)
    with pytest.raises(TypeError, match=r"edge_dot: graph must be a gatlab.CscGraph"):
        gatlab.edge_dot(GRAPH.to_edge_index(), X, X)
    with pytest.raises(gatlab.BackendError, match="no kernels for the separate steps"):
        gatlab.edge_dot(GRAPH, X, X, backend="emulated")
    with pytest.raises(gatlab.BackendError, match="no kernel for a maximum"):
        gatlab.agg_simple(GRAPH, node_features=X, aggr="max", backend="cpu")


def test_explain_backend_needs_an_operation():
    with pytest.raises(TypeError, match=r"gatlab\.mha_gat"):
        gatlab.explain_backend(GRAPH, X)
