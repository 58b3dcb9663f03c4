"""What is peculiar to the cpu backend. Its results are judged in tests/conformance."""

import itertools
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import gatlab
from gatlab._native import _C
from gatlab.backends._choice import BACKENDS
from gatlab.bench._instruments import peak_bytes
from support.native import INCLUDE, compile_cpp
from support.problems import ACTIVATIONS, OPS, Problem, graph_of, hubs_on_both_sides
from support.targets import Target

CPU = Target("cpu", "cpu")
both_ops = pytest.mark.parametrize("v2", [False, True], ids=["gat", "gat_v2"])


@pytest.fixture(params=["best", "portable"])
def _instruction_set(request, monkeypatch):
    if request.param == "portable":
        monkeypatch.setattr(BACKENDS["cpu"], "instruction_set", _C.InstructionSet.portable)


@pytest.fixture
def set_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def everything(**options):
    return Problem(edge_features=True, mask=True, **options)


@both_ops
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.usefixtures("_instruction_set")
def test_each_instruction_set(v2, dtype):
    for activation, (heads, width) in itertools.product(ACTIVATIONS, [(8, 8), (11, 5), (2, 20)]):
        everything(v2=v2, dtype=dtype, activation=activation, heads=heads, width=width).check(CPU)


@both_ops
@pytest.mark.usefixtures("_instruction_set")
def test_any_number_of_threads_gives_the_same_bits(v2, set_threads):
    problem = everything(v2=v2, num_src=900, num_dst=900, edge_index=hubs_on_both_sides(900, 20000))
    set_threads(1)
    alone = problem.check(CPU)
    for threads in (2, 3, 8):
        set_threads(threads)
        for name, result in problem.run(CPU).items():
            assert torch.equal(result, alone[name]), (name, threads)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.usefixtures("_instruction_set")
def test_16_bit_conversions_round_as_torch_does(dtype):
    """A node with one edge puts out its neighbour's features, times the dropout factor."""
    x = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(dtype).view(-1, 1)
    graph = gatlab.CscGraph.from_edge_index(torch.arange(len(x)).expand(2, -1))
    for factor in (1.0, 1.5, 0.3, 1.0009765625):
        mask = torch.full((1, len(x)), factor)
        output = gatlab.mha_gat(graph, x, torch.zeros(2), dropout_mask=mask, backend="cpu")
        expected = (x.float() * mask.T).to(dtype).where(x.isfinite(), torch.nan)
        torch.testing.assert_close(output, expected, rtol=0, atol=0, equal_nan=True)


@both_ops
def test_allocates_nothing_of_edges_times_features(v2):
    nodes, edges, dim = 200, 40000, 256
    graph = gatlab.CscGraph.from_edge_index(torch.randint(nodes, (2, edges)))
    x, weights = torch.randn(nodes, dim, requires_grad=True), torch.randn(dim * (1 if v2 else 2))

    def peak(backend):
        def step():
            OPS[v2](graph, x, weights, num_heads=2, backend=backend).sum().backward()

        return peak_bytes(step, torch.device("cpu"))

    assert peak("cpu") < 4 * edges * dim / 10
    assert peak("reference") > 4 * edges * dim


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_auto_takes_it(dtype):
    x = torch.ones(2, 4, dtype=dtype)
    assert gatlab.explain_backend(gatlab.mha_gat_v2, graph_of("0>1"), x, x[0]).name == "cpu"


def test_torchs_variable_selects_the_portable_kernels():
    script = "import gatlab; print(gatlab.backend_status()['cpu'].detail)"
    environment = os.environ | {"ATEN_CPU_CAPABILITY": "default"}
    assert b"portable" in subprocess.check_output([sys.executable, "-c", script], env=environment)


def test_the_core_runs_on_threads_of_its_own_without_openmp(tmp_path):
    core = INCLUDE.parent / "cpu"
    sources = [*core.glob("*.cpp"), core / "kernels/kernels.cpp"]
    main = Path(__file__).with_name("standalone.cpp")
    built = compile_cpp(main, "-pthread", "-o", tmp_path / "main", *sources, "-ldl")
    assert built.returncode == 0, built.stderr
    alone, together = subprocess.check_output([tmp_path / "main"], text=True).split()
    x = torch.arange(5000, dtype=torch.float64) / 5000
    assert alone == together
    assert float(alone) == pytest.approx(float(x.softmax(0) @ x), rel=1e-5)
