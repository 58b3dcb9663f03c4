"""Compiled and exported models, run on other graphs than they were traced with."""

import gc
import io
import re
import weakref

import pytest
import torch
import torch.export.passes
from torch.export import Dim
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch_geometric import EdgeIndex

import gatlab
from gatlab import nn
from support.pyg import Net, small_graph, twins

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
SHAPES = {"x": {0: Dim.DYNAMIC}, "edge_index": {1: Dim.DYNAMIC}}


class Counter:
    """A backend for `torch.compile` that keeps what it is given."""

    def __init__(self):
        torch.compiler.reset()
        self.graphs = []

    def __call__(self, module, inputs):
        self.graphs.append(module.code)
        return torch._dynamo.lookup_backend("aot_eager")(module, inputs)


def assert_same_step(compiled, model, *inputs):
    outs = compiled(*inputs), model(*inputs)
    assert_close(*outs)
    gradients = (torch.autograd.grad(out.sum(), list(model.parameters())) for out in outs)
    assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.large
@pytest.mark.slow
@pytest.mark.parametrize("form", ["edge_index", "CscGraph"])
def test_batches_of_changing_size_compile_whole_and_seldom(any_conv, target, form):
    counter = Counter()
    model = any_conv(3, 2, heads=2, edge_dim=2, backend=target.backend).to(target.device)
    compiled = torch.compile(model, fullgraph=True, backend=counter)
    for nodes in range(10, 22):  # more than the compiler's limit on recompilations
        graph = torch.cat([torch.randint(nodes, (2, 4 * nodes)), torch.ones(2, 2).long()], 1)
        graph = graph.to(target.device)
        x, e = (torch.randn(s, device=target.device) for s in [(nodes, 3), (graph.shape[1], 2)])
        if form == "CscGraph":
            graph = gatlab.CscGraph.from_edge_index(graph, nodes)
        assert_same_step(compiled, model, x, graph, e)
    assert len(counter.graphs) <= (2 if form == "edge_index" else 3)
    assert all(
        ("gatlab.attention" in code) == (target.backend != "reference") for code in counter.graphs
    )


@pytest.mark.parametrize("training", [False, True])
def test_the_layers_of_a_compiled_model_share_one_conversion(training, conversions):
    model, (x, edges) = nn.GATModel(4, 2, dropout=0, num_layers=3), small_graph()
    compiled = torch.compile(model, fullgraph=True, backend=Counter())
    with torch.set_grad_enabled(training):
        compiled(x, edges)
        with torch.profiler.profile() as profile:
            compiled(x, edges)
    assert [event.name for event in profile.events()].count("gatlab::convert") == 1
    assert len(conversions) == 1  # on a CPU, the second call has only compared the edges
    edges[0, :5] = 7
    assert_same_step(compiled, model, x, edges)
    with pytest.raises(ValueError, match="must be at least 0 and below"):
        compiled(x, edges + 1)


@pytest.mark.parametrize("case", ["attention", "block", "no edges", "EdgeIndex", "mean", "hook"])
def test_other_calls_compile_whole(case):
    layer, (x, edges), options = nn.GATConv(4, 3, heads=2), small_graph(), {}
    if case == "attention":
        options = {"return_attention_weights": True}
    elif case == "block":
        x, edges = (x, x[:3]), edges[:, edges[1] < 3]
    elif case == "no edges":
        edges = edges[:, :0]
    elif case == "EdgeIndex":
        edges = EdgeIndex(edges, sparse_size=(8, 8))
    elif case == "mean":
        layer = nn.MeanConv(4, 3)
    else:
        layer.register_message_forward_hook(lambda *_: None)
    compiled = torch.compile(layer, fullgraph=True, backend=Counter())
    assert_close(compiled(x, edges, **options), layer(x, edges, **options))


@pytest.mark.slow
def test_inductor_with_dropout(any_conv, device):
    torch.compiler.reset()
    model = Net(any_conv, dropout=0.5)
    compiled = torch.compile(model, fullgraph=True, dynamic=True)
    for nodes in (8, 13):
        compiled.train()(*small_graph(nodes)).sum().backward()
        assert all(parameter.grad.isfinite().all() for parameter in model.parameters())
        assert_same_step(compiled.eval(), model, *small_graph(nodes))


def test_a_recorded_program_takes_the_graph_as_an_input():
    layer = nn.GATConv(4, 3, add_self_loops=False)
    program, other = make_fx(lambda *inputs: layer(*inputs))(*small_graph()), small_graph()
    assert_close(program(*other), layer(*other))


@pytest.mark.parametrize("strict", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_an_exported_model_stays_fused(any_conv, strict, device):
    ours, theirs = twins(Net, any_conv)
    shapes = {"x": {0: Dim("nodes")}, "edge_index": {1: Dim("edges")}}
    program = torch.export.export(ours, small_graph(), dynamic_shapes=shapes, strict=strict)
    code = program.graph_module.code
    assert (code.count("ops.gatlab.attention"), code.count("ops.gatlab.convert")) == (2, 1 + strict)
    torch.export.save(program, file := io.BytesIO())
    loaded = torch.export.load(io.BytesIO(file.getvalue())).module()
    x, edges = small_graph(13)
    for other in [(x, edges), (x, edges[:, :0]), (x[:1], edges[:, :2] * 0), small_graph(40)]:
        assert_close(loaded(*other), theirs(*other))
    loaded(x, edges)
    edges[0, :5] = 7
    assert_close(loaded(x, edges), theirs(x, edges))
    gradients = [
        torch.autograd.grad(m(x.requires_grad_(), edges).sum(), x) for m in (loaded, theirs)
    ]
    assert_close(*gradients)


@pytest.mark.parametrize("strict", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_an_exported_layer_stores_no_edge_rows_and_still_has_their_gradient(any_conv, strict):
    ours, theirs = twins(lambda conv: conv(4, 8, heads=2, edge_dim=3), any_conv)
    x, edges = torch.randn(8, 4), small_graph()[1]
    edge_attr = torch.randn(edges.shape[1], 3)
    program = torch.export.export(ours, (x, edges, edge_attr), strict=strict)
    shapes = [getattr(node.meta.get("val"), "shape", ()) for node in program.graph.nodes]
    assert not [shape for shape in shapes if shape[1:] == (16,) and shape[0] >= len(edge_attr)]

    def gradients(model):
        wanted = edge_attr.requires_grad_(), model.lin_edge.weight
        return torch.autograd.grad(model(x, edges, edge_attr).square().sum(), wanted)

    assert_close(gradients(program.module()), gradients(theirs), atol=1e-4, rtol=1e-4)


def test_a_hook_makes_an_exported_model_run_without_gatlab():
    ours, theirs = twins(Net, nn.GATv2Conv)
    for layer in (ours.first, ours.second):
        layer.register_message_forward_hook(lambda *_: None)
    program, other = (
        torch.export.export(ours, small_graph(), dynamic_shapes=SHAPES),
        small_graph(13),
    )
    assert "ops.gatlab" not in program.graph_module.code
    assert_close(program.module()(*other), theirs(*other))


@pytest.mark.gpu
def test_an_exported_model_that_was_moved_to_another_device_says_so():
    program = torch.export.export(Net(nn.GATConv), small_graph())
    moved = torch.export.passes.move_to_device_pass(program, "cuda").module()
    with pytest.raises(gatlab.BackendError, match="export it again"):
        moved(*(part.cuda() for part in small_graph()))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64])
def test_an_exported_model_that_was_converted_to_another_dtype_says_so(dtype):
    x, edges, edge_attr = torch.randn(8, 4), torch.randint(8, (2, 9)), torch.randn(9, 3)
    program = torch.export.export(nn.GATv2Conv(4, 8, edge_dim=3), (x, edges, edge_attr))
    with pytest.raises(gatlab.BackendError, match=f"{dtype}.*export it again"):
        program.module().to(dtype)(x.to(dtype), edges, edge_attr.to(dtype))


@pytest.mark.parametrize("how", ["export", "compile"])
@pytest.mark.parametrize("write", [lambda e: e, lambda e: e[0], lambda e: e.detach()])
def test_edges_that_are_rewritten_between_two_layers_are_converted_again(how, write):
    class Rewriting(Net):
        def forward(self, x, edge_index):
            x = self.first(x, edges := edge_index.clone())
            write(edges).clamp_(max=3)
            return self.second(x, edges)

    (ours, theirs), inputs = twins(Rewriting, nn.GATConv), small_graph()
    with torch.no_grad():
        if how == "export":
            recorded = torch.export.export(ours, inputs).module()
        else:
            recorded = torch.compile(ours, backend=Counter())
        assert_close(recorded(*inputs), theirs(*inputs))


@pytest.mark.torchscript
@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize("how", ["trace", "script"])
def test_torchscript(any_conv, how):
    (ours, theirs), other = twins(Net, any_conv), small_graph(13)
    if how == "script":
        try:
            torch.jit.script(theirs)
        except RuntimeError as error:  # PyG 2.8 cannot script its own GAT layers
            with pytest.raises(RuntimeError, match=re.escape(str(error).split(":")[0])):
                torch.jit.script(ours)
            return
    program = torch.jit.trace(ours, small_graph()) if how == "trace" else torch.jit.script(ours)
    assert_close(program(*other), theirs(*other))
    assert_close(ours(*other), theirs(*other))


@pytest.mark.torchscript
@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
def test_a_trace_follows_edges_that_are_not_sorted_as_its_examples_were():
    def attend(x, edges):
        graph = gatlab.CscGraph.from_edge_index(edges, 3)
        weights = gatlab.edge_softmax(graph, gatlab.edge_dot(graph, x, x))
        return gatlab.weighted_sum(graph, weights, x)

    x, edges = torch.randn(3, 4), torch.tensor([[1, 2, 0], [0, 1, 2]])
    assert_close(torch.jit.trace(attend, (x, edges))(x, edges.flip(0)), attend(x, edges.flip(0)))


def test_a_scripted_layer_keeps_its_address():
    layer = nn.TransformerConv(4, 3)
    original, twin = weakref.ref(layer), layer.__prepare_scriptable__()
    del layer
    gc.collect()
    assert original().lin_key.weight is twin.lin_key.weight


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dynamo", [True, False])
def test_onnx(any_conv, dynamo, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    axes = {"x": {0: "nodes"}, "edge_index": {1: "edges"}}
    options = {"dynamic_shapes": SHAPES} if dynamo else {"dynamic_axes": axes}
    ours, theirs = twins(Net, any_conv)
    other, path = small_graph(13), str(tmp_path / "m.onnx")
    torch.onnx.export(
        ours.eval(), small_graph(), path, input_names=list(axes), dynamo=dynamo, opset_version=18,
        **options,
    )  # fmt: skip
    feed = {name: tensor.numpy() for name, tensor in zip(axes, other, strict=True)}
    [out] = runtime.InferenceSession(path).run(None, feed)
    assert_close(torch.from_numpy(out), theirs(*other))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("size", [lambda name: name, Dim, lambda _: Dim.DYNAMIC])
def test_onnx_of_the_default_model(size, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    model, path = nn.GATModel(4, 3).eval(), str(tmp_path / "m.onnx")
    shapes = {"x": {0: size("nodes")}, "graph": {1: size("edges")}}
    torch.onnx.export(model, small_graph(), path, dynamic_shapes=shapes)
    for x, edges in (small_graph(13), (torch.randn(5, 4), torch.tensor([[2], [2]]))):
        [out] = runtime.InferenceSession(path).run(None, {"x": x.numpy(), "graph": edges.numpy()})
        assert_close(torch.from_numpy(out), model(x, edges))


def test_a_compiled_layer_on_pygs_path_gives_a_blocks_features_their_gradient(any_conv):
    torch.compiler.reset()
    layer, x = any_conv(4, 3, aggr="mean"), torch.randn(6, 4, requires_grad=True)
    block = gatlab.CscGraph.from_edge_index([[3, 4, 5, 1, 0], [0, 0, 1, 2, 2]], (6, 3))
    runs = layer, torch.compile(layer, backend="aot_eager")
    assert_close(*(torch.autograd.grad(run(x, block).sin().sum(), x) for run in runs))
