"""A layer computes on the edges as they are now, however they got there. So does PyG's."""

import gc

import pytest
import torch
import torch.distributed as dist
import torch_geometric.nn as pyg
from torch.utils._python_dispatch import TorchDispatchMode

import gatlab
from gatlab import nn
from gatlab.graph import convert
from gatlab.graph.topology import Topology
from support.pyg import twins
from support.targets import target_fixture

gpu_target = target_fixture(lambda target: target.device == "cuda")
pytestmark = pytest.mark.filterwarnings("ignore:Sparse", "ignore:.*quadratic")


def pair(kind, device, backend="auto", **settings):
    ours, theirs = (it.to(device) for it in twins(lambda k: k(8, 4, heads=2, **settings), kind))
    ours.backend = backend
    return ours, theirs


def inputs_on(device, num_edges=300):
    x, edge_attr = torch.randn(50, 8, device=device), torch.randn(num_edges, 3, device=device)
    return x, torch.randint(50, (2, num_edges), device=device), edge_attr


def step(layer, *inputs):
    """The output and all gradients."""
    output = layer(*inputs)
    leaves = [it for it in (*inputs, *layer.parameters()) if getattr(it, "requires_grad", False)]
    return output.detach(), *torch.autograd.grad(output.sin().sum(), leaves)


def assert_same(found, expected):
    for a, b in zip(found, expected, strict=True):
        assert (a - b).norm() <= 1e-4 * b.norm().clamp(min=1)


def new_graphs(edge_index):
    """Of the same shape: random, with a hub on either side, with many self-loops or only those."""
    new = torch.randint_like(edge_index, 50)
    hubs, loops = new.clone(), new.clone()
    hubs[1, 10:], loops[1, ::2] = 7, new[0, ::2]
    return [new, hubs, hubs.flip(0), loops, new[:1].repeat(2, 1), (new + 1) % 50]


def by_a_collective(edges, new):
    backend = "nccl" if edges.is_cuda else "gloo"
    dist.init_process_group(backend, store=dist.HashStore(), rank=0, world_size=1)
    try:
        dist.all_to_all_single(edges, new)
    finally:
        dist.destroy_process_group()


def by_a_replay(edges, new):
    source = edges.clone()
    with torch.cuda.graph(recording := torch.cuda.CUDAGraph()):
        edges.data.copy_(source)
    source.copy_(new)
    recording.replay()


WRITES = {
    "in place": torch.Tensor.copy_,
    "data": lambda edges, new: edges.data.copy_(new),
    "DLPack": lambda edges, new: torch.from_dlpack(edges).copy_(new),
    "collective": by_a_collective,
    "numpy": lambda edges, new: edges.numpy().__setitem__(..., new.numpy()),
    "replay": by_a_replay,
}


@pytest.mark.parametrize(
    ("device", "how"),
    [("cpu", how) for how in WRITES if how != "replay"]
    + [pytest.param("cuda", how, marks=pytest.mark.gpu) for how in WRITES if how != "numpy"],
)
@pytest.mark.parametrize("inference", [False, True])
def test_edges_that_were_written_without_a_trace(any_conv, device, how, inference):
    ours, theirs = pair(any_conv, device, edge_dim=3)
    with torch.inference_mode(inference):
        inputs = inputs_on(device)
        before = ours(*inputs)
        WRITES[how](inputs[1], new := torch.randint(50, (2, 300), device=device))
        assert torch.equal(inputs[1], new) and not torch.allclose(ours(*inputs), before)
        assert_same([ours(*inputs)], [theirs(*inputs)])


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr], ids=str)
def test_an_adjacency_that_was_written_without_a_trace(conv, device, layout):
    (ours, theirs), x = pair(conv, device), inputs_on(device)[0]
    adjacency = torch.eye(50).roll(1, 0).to_sparse(layout=layout)
    ours(x, adjacency)
    sources = adjacency.indices()[1] if adjacency.is_sparse else adjacency.col_indices()
    sources.data.copy_(torch.randperm(50))
    assert_same([ours(x, adjacency)], [theirs(x, torch.stack([sources, torch.arange(50)]))])


def captured(function):
    """PyTorch's recipe."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        function()
    torch.cuda.current_stream().wait_stream(side)
    with torch.cuda.graph(recording := torch.cuda.CUDAGraph()):
        results = function()
    return recording, results


@pytest.mark.parametrize("edge_dim", [None, 3])
@pytest.mark.parametrize("num_edges", [300, 60_000])
def test_a_replay_follows_new_edges(any_conv, gpu_target, edge_dim, num_edges):
    # The large size is for Triton, whose conversion then sorts. cuDNN's backward pass is quadratic
    # in a hub's degree, and the reference adds a hub's terms one by one in fp32.
    if gpu_target.backend != "triton":
        num_edges = min(num_edges, 3000)
    ours, theirs = pair(any_conv, "cuda", gpu_target.backend, edge_dim=edge_dim)
    x, edge_index, edge_attr = inputs_on("cuda", num_edges)
    inputs = x.requires_grad_(), edge_index, edge_attr.requires_grad_() if edge_dim else None
    recording, results = captured(lambda: step(ours, *inputs))
    theirs.double()
    for new in new_graphs(edge_index):
        edge_index.copy_(new), edge_attr.data.normal_()
        wide = [it.double() if it is not None and it.requires_grad else it for it in inputs]
        expected = step(theirs, *wide)
        assert_same(step(ours, *inputs), expected)  # an eager call must free nothing that it reads
        torch.cuda.empty_cache()
        recording.replay()
        assert_same(results, expected)


@pytest.mark.gpu
def test_graphed_callables_follow_new_edges(any_conv):
    (ours, theirs), (x, edge_index, edge_attr) = (
        pair(any_conv, "cuda", edge_dim=3),
        inputs_on("cuda"),
    )
    graphed = torch.cuda.make_graphed_callables(ours, (x.requires_grad_(), edge_index, edge_attr))
    for new in new_graphs(edge_index):
        assert_same(step(graphed, x, new, edge_attr), step(theirs, x, new, edge_attr))


class OwnLayer(torch.nn.Module):
    """PyG's GATv2 with shared weights, as a user would write it on the operation."""

    def __init__(self, theirs):
        super().__init__()
        self.theirs = theirs

    def forward(self, x, edge_index):
        graph = gatlab.CscGraph.from_edge_index(edge_index, x.shape[0]).with_self_loops()
        rows, att = self.theirs.lin_l(x), self.theirs.att.flatten()
        return gatlab.mha_gat_v2(graph, rows, att, num_heads=2) + self.theirs.bias


@pytest.mark.gpu
@pytest.mark.parametrize("passed_on", [False, True], ids=["own layer", "to a layer"])
def test_a_graph_built_in_a_capture(passed_on):
    (ours, theirs), (x, edge_index, _) = (
        pair(nn.GATv2Conv, "cuda", share_weights=True),
        inputs_on("cuda"),
    )
    recording, results = captured(
        lambda: (
            step(ours, x, gatlab.CscGraph.from_edge_index(edge_index, 50))
            if passed_on
            else step(OwnLayer(theirs), x, edge_index)
        )
    )
    for new in new_graphs(edge_index):
        edge_index.copy_(new), recording.replay()
        assert_same(results, step(theirs, x, new))


@pytest.mark.gpu
def test_a_graph_from_a_capture_keeps_nothing_between_eager_calls():
    (ours, theirs), (x, edge_index, _) = pair(nn.GATConv, "cuda"), inputs_on("cuda")
    recording, graph = captured(lambda: gatlab.CscGraph.from_edge_index(edge_index, 50))
    for new in new_graphs(edge_index):
        edge_index.copy_(new), recording.replay()
        assert_same(step(ours, x, graph), step(theirs, x, new))


@pytest.mark.gpu
def test_a_graphs_self_loops_are_first_needed_in_a_capture():
    (ours, theirs), (x, edge_index, edge_attr) = (
        pair(nn.GATConv, "cuda", edge_dim=3),
        inputs_on("cuda"),
    )
    captured(lambda: step(ours, x, edge_index, edge_attr))  # which loads the kernels
    graph = gatlab.CscGraph.from_edge_index(edge_index, 50)
    with torch.cuda.graph(recording := torch.cuda.CUDAGraph()):
        results = step(ours, x, graph, edge_attr)
    expected = step(theirs, x, edge_index, edge_attr)
    assert_same(step(ours, x, graph, edge_attr), expected)
    recording.replay()
    assert_same(results, expected)


@pytest.mark.gpu
def test_a_capture_cannot_return_a_changing_number_of_weights():
    (ours, _), (x, edge_index, _) = pair(nn.GATConv, "cuda"), inputs_on("cuda")
    with pytest.raises(RuntimeError, match="add_self_loops=False"):
        captured(lambda: ours(x, edge_index, return_attention_weights=True))


def compiled(model, backend="aot_eager", **options):
    torch.compiler.reset()
    return torch.compile(model, backend=backend, **{"fullgraph": True} | options)


def test_a_users_own_layer_compiles_whole_and_seldom(device):
    theirs = pair(nn.GATv2Conv, device, share_weights=True)[1]
    own = compiled(OwnLayer(theirs), dynamic=True)
    with torch._dynamo.config.patch(recompile_limit=1):
        for nodes in (50, 31, 77):
            inputs = torch.randn(nodes, 8), torch.randint(nodes, (2, 6 * nodes + 1))
            assert_same(step(own, *inputs), step(theirs, *inputs))


@pytest.mark.parametrize("fill_value", ["mean", "max", 0.5])
def test_compiled_layers_follow_new_edges(conv, device, fill_value):
    ours, theirs = pair(conv, device, edge_dim=3, fill_value=fill_value)
    (x, edge_index, edge_attr), ours = inputs_on(device), compiled(ours)
    for new in new_graphs(edge_index):
        edge_index.data.copy_(new)
        # The features of a self-loop that is replaced take no part, even if they are infinite.
        rows = edge_attr.where((new[0] != new[1])[:, None], torch.inf).requires_grad_()
        assert_same(step(ours, x, edge_index, rows), step(theirs, x, edge_index, rows))


class OwnEdgesForEachLayer(torch.nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.layers = torch.nn.ModuleList(kind(8, 4, heads=2) for _ in range(4))

    def forward(self, x, edge_index, scores):
        for layer, own in zip(self.layers, scores, strict=True):
            x = layer(x, edge_index[:, own.topk(200).indices]).tanh()
        return x


@pytest.mark.slow
@pytest.mark.parametrize("training", [False, True])
def test_inductor_may_refill_one_tensor_for_each_layer(device, training):
    ours, theirs = twins(OwnEdgesForEachLayer, nn.GATConv)
    ours, run = compiled(ours, "inductor"), step if training else lambda it, *given: [it(*given)]
    with torch.set_grad_enabled(training):
        for _ in range(2):
            inputs = *inputs_on(device)[:2], torch.randn(4, 300)
            assert_same(run(ours, *inputs), run(theirs, *inputs))


@pytest.mark.gpu
@pytest.mark.slow
def test_the_compilers_own_cuda_graphs_follow_new_edges():
    (ours, theirs), (x, edge_index, edge_attr) = (
        pair(nn.GATConv, "cuda", edge_dim=3),
        inputs_on("cuda"),
    )
    ours = compiled(ours, "inductor", mode="reduce-overhead")
    for new in new_graphs(edge_index):
        torch.compiler.cudagraph_mark_step_begin()
        assert_same(step(ours, x, new, edge_attr), step(theirs, x, new, edge_attr))


@pytest.mark.slow
@pytest.mark.parametrize("fullgraph", [False, True])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_pygs_model_compiles_with_dynamic_shapes(device, fullgraph):
    def build(_):
        return pyg.models.GAT(8, 16, 2, v2=True, heads=4, edge_dim=3, norm="batch_norm").to(device)

    torch.compiler.reset()
    ours, theirs = twins(build, nn.GATv2Conv)
    ours = torch.compile(nn.accelerate(ours), dynamic=True, fullgraph=fullgraph)
    for num_edges in (300, 171):
        x, edge_index, edge_attr = inputs_on(device, num_edges)
        assert_same(*(step(it, x, edge_index, None, edge_attr) for it in (ours, theirs)))


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_compiled_layer_with_edge_features_gets_no_edges(any_conv, device):
    ours, theirs = pair(any_conv, device, edge_dim=3)
    ours = compiled(ours, "inductor")
    for num_edges in (300, 0):
        inputs = inputs_on(device, num_edges)
        assert_same(step(ours, *inputs), step(theirs, *inputs))


def test_a_recorded_layer_adds_the_self_loops_of_a_graph_once(conv):
    layer, (x, edge_index, edge_attr), steps = conv(8, 4, edge_dim=3), inputs_on("cpu"), []

    def note(program, _):
        steps.extend(str(node.target) for node in program.graph.nodes)
        return program

    compiled(lambda: layer(x, gatlab.CscGraph.from_edge_index(edge_index, 50), edge_attr), note)()
    assert sum("convert" in step for step in steps) == 2  # the graph, and then its self-loops


def standardised(rows):
    return (rows - rows.mean(0)) / rows.std(0)


MIXING = {
    "a batch norm": lambda lin: torch.nn.Sequential(torch.nn.BatchNorm1d(3), lin),
    "a softmax over edges": lambda lin: torch.nn.Sequential(lin, torch.nn.Softmax(dim=0)),
    "a hook": lambda lin: lin.register_forward_hook(lambda *call: standardised(call[2])) and lin,
    "a new forward": lambda lin: (
        setattr(lin, "forward", lambda rows: standardised(rows @ lin.weight.T)) or lin
    ),
}


@pytest.mark.parametrize("mixing", MIXING)
def test_a_compiled_lin_edge_that_mixes_rows_sees_those_that_pyg_gives_it(conv, mixing):
    layers, inputs = pair(conv, "cpu", edge_dim=3), inputs_on("cpu")
    inputs[1][1, :100] = inputs[1][0, :100]
    for layer in layers:
        layer.lin_edge = MIXING[mixing](layer.lin_edge)
    expected = step(layers[1], *inputs)
    assert_same(step(layers[0], *inputs), expected)
    assert_same(step(compiled(layers[0], fullgraph=False), *inputs), expected)


def test_a_traced_batch_norm_of_an_adjacencys_vectors_does_not_see_the_padding(conv):
    class Tracer(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            return function(*args, **kwargs or {})

    layers, (x, edge_index, edge_attr) = pair(conv, "cpu", edge_dim=3), inputs_on("cpu")
    edge_index[1, :100] = edge_index[0, :100]
    adjacency = torch.sparse_coo_tensor(edge_index, edge_attr, (50, 50, 3)).coalesce()
    for layer in layers:
        layer.lin_edge = MIXING["a batch norm"](layer.lin_edge)
    with Tracer():
        found = layers[0](x, adjacency)
    assert_same([found], [layers[1](x, adjacency)])


def test_a_compiled_embedding_that_counts_its_rows_does_not_count_the_padding(conv):
    layers, (x, edge_index, _) = pair(conv, "cpu", edge_dim=1, fill_value=0), inputs_on("cpu")
    edge_index[1, :100] = edge_index[0, :100]
    for layer in layers:
        torch.manual_seed(0)
        layer.lin_edge = torch.nn.Embedding(3, 8, scale_grad_by_freq=True)
    inputs = x, edge_index, torch.randint(3, (300,))
    assert_same(step(compiled(layers[0]), *inputs), step(layers[1], *inputs))


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_a_compiled_model_takes_sparse_features(any_conv, layout):
    (ours, theirs), (x, *others) = pair(any_conv, "cpu", edge_dim=3), inputs_on("cpu")
    sparse, model = x.relu().to_sparse(layout=layout), compiled(ours, fullgraph=False)
    assert_same(step(model, sparse, *others), step(theirs, x.relu(), *others))
    kept = torch.compile(nn.feature_dropout, backend="aot_eager")(sparse, 0.5).to_dense()
    assert kept.any() and torch.equal(kept, 2 * x.relu() * (kept != 0))


@pytest.fixture
def kept(monkeypatch):
    monkeypatch.setattr(convert, "_KEPT", entries := {})
    return entries


def bytes_in(thing):
    if isinstance(thing, Topology):
        cache = [entry.value for entry in thing.derived.cache.values()]
        return bytes_in([*thing.fields(), thing.old_ids, *cache])
    if isinstance(thing, tuple | list):
        return {address: size for part in thing for address, size in bytes_in(part).items()}
    return {thing.data_ptr(): thing.untyped_storage().nbytes()} if torch.is_tensor(thing) else {}


def test_few_conversions_are_kept(device, kept):
    layer, x = nn.GATConv(8, 4), torch.randn(150, 8)
    graphs = [torch.randint(50, (2, 300)) for _ in range(200)]
    for edge_index in graphs:
        layer(x, edge_index)
    assert len(kept) == convert.MAX_KEPT_GRAPHS
    del graphs[:-1]
    gc.collect()
    for nodes in range(50, 150):
        assert len(layer(x[:nodes], edge_index)) == nodes
    assert len(kept) == 1
    del graphs, edge_index
    assert not kept


@pytest.mark.parametrize(("nodes", "edges"), [(2000, 50_000), (50_000, 2000)])
def test_the_kept_conversions_stay_under_their_limit_in_bytes(
    device, kept, nodes, edges, monkeypatch
):
    monkeypatch.setattr(convert, "MAX_KEPT_BYTES", 25_000_000)
    layer, x, edge_attr = nn.GATConv(2, 2, edge_dim=1), torch.randn(nodes, 2), torch.randn(edges)
    graphs = [torch.randint(nodes, (2, edges)) for _ in range(10)]
    for edge_index in graphs:
        edge_index[1, :1000] = edge_index[0, 0]
        layer(x, edge_index, edge_attr).sum().backward()
        assert sum(entry.num_bytes for entry in kept.values()) <= 25_000_000
        assert all(sum(bytes_in(entry).values()) <= entry.num_bytes for entry in kept.values())
    assert 1 < len(kept) < 10
    before = list(kept)
    monkeypatch.setattr(convert, "MAX_KEPT_BYTES", 1000)
    layer(x, too_large := graphs[0].clone(), edge_attr)
    assert list(kept) == before and too_large is not None


def test_a_view_of_the_same_edges_is_converted_once(device, conversions):
    layer, pairs = nn.GATConv(8, 4), torch.randint(50, (300, 2))
    for _ in range(3):
        layer(torch.randn(50, 8), pairs.T)
    assert len(conversions) == 1
