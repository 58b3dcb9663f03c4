"""What is peculiar to the cpu backend. Its results are judged in tests/conformance."""

import itertools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import gatlab
from gatlab._native import _C
from gatlab.backends.interface import BACKENDS
from gatlab.bench._instruments import peak_bytes
from support.native import INCLUDE, compile_cpp
from support.problems import (
    ACTIVATIONS,
    Problem,
    attend,
    every_score,
    graph_of,
    hubs_on_both_sides,
)
from support.targets import Target

CPU = Target("cpu", "cpu")
ARM_COMPILER = "aarch64-linux-gnu-g++"
VALUE_TESTS = ("attention_values", "attention_cases", "masking", "dropout")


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


@every_score
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.usefixtures("_instruction_set")
def test_each_instruction_set(score, dtype):
    for activation, (heads, width) in itertools.product(ACTIVATIONS, [(8, 8), (11, 5), (2, 20)]):
        everything(score=score, dtype=dtype, activation=activation, heads=heads, width=width).check(
            CPU
        )


@every_score
@pytest.mark.usefixtures("_instruction_set")
def test_every_way_to_cut_a_head_into_vectors_and_tiles(score):
    for width in [*range(1, 19), 23, 25, 31, 33, 41, 47, 49, 57, 65, 121, 130]:
        everything(
            score=score, heads=(1, 2, 3, 9, 17)[width % 5], width=width, pair=width % 2 == 0,
            concat_heads=width % 3 > 0, dtype=torch.bfloat16 if width % 7 == 0 else torch.float32,
        ).check(CPU)  # fmt: skip


@every_score
@pytest.mark.parametrize("width", [1, 3, 7, 11])
@pytest.mark.usefixtures("_instruction_set")
def test_a_nan_stays_out_of_the_next_head_and_the_next_row(score, width):
    """A vector may reach into both, and the lanes that do must never count."""
    graph = gatlab.CscGraph.from_edge_index(2 * torch.randint(20, (2, 200)), 40)
    clean = torch.randn(40, 2, width)
    dirty = clean.clone()
    dirty[1::2], dirty[:, 1] = torch.nan, torch.nan

    def first_head(x):
        output = attend(score, graph, x.requires_grad_().flatten(1), num_heads=2, backend="cpu")
        (gradient,) = torch.autograd.grad(output, x, output.detach())
        return torch.cat([output[::2, :width], gradient[::2, 0]])

    assert torch.equal(first_head(dirty), first_head(clean))


@every_score
def test_dropout_stores_no_mask(score):
    graph, x = gatlab.CscGraph.from_edge_index(torch.randint(50, (2, 9000))), torch.randn(50, 8)

    def peak(p):
        return peak_bytes(lambda: attend(score, graph, x, num_heads=4, dropout=p), x.device)

    assert peak(0.5) - peak(0) < 100


@every_score
@pytest.mark.usefixtures("_instruction_set")
def test_any_number_of_threads_gives_the_same_bits(score, set_threads):
    problem = everything(
        score=score, num_src=900, num_dst=900, edge_index=hubs_on_both_sides(900, 20000)
    )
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


@every_score
def test_allocates_nothing_of_edges_times_features(score):
    nodes, edges, dim = 200, 40000, 256
    graph = gatlab.CscGraph.from_edge_index(torch.randint(nodes, (2, edges)))
    x = torch.randn(nodes, dim, requires_grad=True)

    def peak(backend):
        def step():
            attend(score, graph, x, num_heads=2, backend=backend).sum().backward()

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


@pytest.mark.slow
def test_an_arm_build_conforms(tmp_path):
    """With CXXFLAGS="-fsanitize=address,undefined -fno-sanitize-recover=all" it takes 5 minutes."""
    if not (shutil.which(ARM_COMPILER) and shutil.which("qemu-aarch64")):
        pytest.skip(f"needs {ARM_COMPILER} and qemu-aarch64")
    core = INCLUDE.parent / "cpu"
    sources = [Path(__file__).with_name("server.cpp"), *core.glob("*.cpp"), *core.glob("*/*.cpp")]
    flags = ["-std=c++17", "-O2", "-pthread", *os.environ.get("CXXFLAGS", "").split()]
    subprocess.run(
        [ARM_COMPILER, *flags, f"-I{INCLUDE}", *sources, "-o", tmp_path / "arm"], check=True
    )
    server = f"qemu-aarch64 -L /usr/aarch64-linux-gnu {tmp_path / 'arm'}"
    suite = INCLUDE.parents[1] / "tests/conformance"
    files = [suite / f"test_{name}.py" for name in VALUE_TESTS]
    files.append(Path(__file__).with_name("test_kernels_project_edges.py"))
    options = ["-q", "-p", "support.other_processor", "-k", "cpu-cpu or (with_hubs and portable)"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options, *files],
        env=os.environ | {"GATLAB_TEST_SERVER": server, "ASAN_OPTIONS": "detect_leaks=0"},
        capture_output=True, text=True, check=False,
    )  # fmt: skip
    assert done.returncode == 0, done.stdout[-4000:]
    assert int(re.search(r"(\d+) calls ran on the server", done.stdout)[1]) > 1000


def test_the_compiler_keeps_the_prefetches():
    """Without them a step on a large graph takes up to twice as long, with the same results."""
    built = compile_cpp(Path(__file__).with_name("prefetch.cpp"), "-O3", "-S", "-o", "-")
    assert built.returncode == 0, built.stderr
    assert re.search(r"^\s+(prefetch|prfm)", built.stdout, re.MULTILINE)
