"""Each private part of torch and Triton that gatlab uses: that it is there, and the way without."""

import os
import subprocess
import sys
import types
from pathlib import Path

import pytest
import torch
from torch.autograd import forward_ad
from torch.utils.flop_counter import FlopCounterMode

import gatlab
from gatlab import _torch_private as private
from gatlab.backends.triton.interpreting import CannotWatchError, interpret, interpreted_maximum
from support.answers import notebook_with
from support.problems import OPS, weights_for

PUBLIC_ROUTES = """
import importlib.util, sys, types, pytest, torch, torch._dynamo
# A copy of torch in which nothing private can be found, while gatlab's one module looks.
class Public(types.ModuleType):
    def __getattr__(self, name):
        if name in ("_C", "_assert_async", "utils"):
            raise AttributeError(name)
        return getattr(torch, name)
spec = importlib.util.spec_from_file_location("gatlab._torch_private", sys.argv[1])
sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
sys.modules["torch"] = Public("torch")
spec.loader.exec_module(module)
sys.modules["torch"] = torch
assert module._transform_stack is None and module.assert_on_device is module._assert_by_indexing
sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", *sys.argv[2:]]))
"""


def inside(transform, look):
    seen = []
    transform(lambda x: seen.append(look()) or x.sum())(torch.ones(2))
    return seen[0]


def test_nothing_watches_an_ordinary_call():
    """This fails where a private function is gone, and every call takes the slower route."""
    assert not private.is_watched() and not private.in_forward_mode()
    assert private.active_transforms() == () and not private.is_traced()


def test_each_kind_of_watcher_is_noticed():
    with FlopCounterMode(display=False):
        assert private.is_watched() and private.is_traced()
    with forward_ad.dual_level():
        assert private.is_watched() and private.in_forward_mode()
    assert inside(torch.vmap, private.is_watched)


@pytest.mark.torchscript
def test_torchscripts_tracer_is_noticed():
    with pytest.warns(Warning, match=r"jit|trace"):
        assert inside(lambda f: lambda x: torch.jit.trace(f, x), private.is_watched)


def test_transforms_are_named_from_the_outside_in():
    def both(f):
        return torch.vmap(torch.func.grad(f))

    assert inside(both, private.active_transforms) == ("Vmap", "Grad")
    assert inside(torch.func.jacfwd, private.active_transforms) == ("Vmap", "Jvp")


@pytest.mark.parametrize("route", ["private", "public"])
def test_a_tensor_made_outside_transforms_has_memory(route, monkeypatch):
    assert private._transforms_disabled is not None
    if route == "public":
        monkeypatch.setattr(private, "_transforms_disabled", None)
    made = inside(torch.func.grad, lambda: private.call_outside_transforms(lambda: torch.ones(2)))
    assert made.data_ptr() != 0


def test_the_compiler_obeys_the_mark_of_a_constant(monkeypatch):
    def read_a_file():
        return len(Path(__file__).read_bytes())

    with monkeypatch.context() as patch:
        patch.delitem(sys.modules, "torch._dynamo", raising=False)
        marked = private.constant_for_compiler(read_a_file)
    compiled = torch.compile(lambda x: x + marked(), fullgraph=True, backend="eager")
    assert compiled(torch.zeros(1)).item() == read_a_file()


def test_each_way_to_compile_a_module_is_noticed():
    plain, in_place, by_method = (torch.nn.Linear(2, 2) for _ in range(3))
    in_place.compile(backend="eager")
    by_method.forward = torch.compile(by_method.forward, backend="eager")
    modules = [torch.compile(plain, backend="eager"), in_place, by_method, plain]
    assert [private.is_compiled(module) for module in modules] == [True, True, True, False]


@pytest.mark.parametrize("route", [private.assert_on_device, private._assert_by_indexing])
def test_an_assertion_on_a_tensor(route):
    assert private.assert_on_device is not private._assert_by_indexing
    route(torch.tensor(True), "a message")
    with pytest.raises((RuntimeError, IndexError), match=r"a message|index out of range"):
        route(torch.tensor(False), "a message")


def test_an_unknown_compiler_may_be_warming_up(monkeypatch):
    import torch._inductor.cudagraph_trees as trees

    assert not private.compiler_warms_up_cuda_graph(0)
    assert hasattr(trees.CUDAGraphTreeManager, "in_warmup")
    monkeypatch.delattr(trees, "get_manager")
    assert private.compiler_warms_up_cuda_graph(0)


def test_no_compiler_warms_up_in_a_new_thread(monkeypatch):
    import torch._inductor.cudagraph_trees as trees

    def as_in_torch_2_11(*_):
        raise AssertionError

    assert not private.call_in_other_thread(lambda: private.compiler_warms_up_cuda_graph(0))
    monkeypatch.setattr(trees, "get_obj", as_in_torch_2_11)
    assert not private.compiler_warms_up_cuda_graph(0)


@pytest.mark.slow
@pytest.mark.parametrize("target", ["cpu-cpu", pytest.param("triton-cuda", marks=pytest.mark.gpu)])
def test_the_public_routes_give_the_same_results(target):
    files = [
        Path(__file__).with_name("conformance") / f"test_{n}.py" for n in ("transforms", "gpu")
    ]
    chosen = f"{target} and simple and (auto_is_right or current_stream)"
    command = [sys.executable, "-c", PUBLIC_ROUTES, private.__file__, *files, "-k", chosen]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0 and " passed" in done.stdout, done.stdout + done.stderr


def test_a_kernel_that_triton_starts_differently_takes_the_public_route(monkeypatch):
    triton = pytest.importorskip("gatlab.backends.triton.launch")
    driver = types.SimpleNamespace(active=types.SimpleNamespace(get_current_stream=lambda gpu: 7))
    monkeypatch.setattr(triton.triton.runtime, "driver", driver)
    monkeypatch.setattr(triton, "_SEVERAL_GPUS", False)
    started = []
    kernel = types.SimpleNamespace(function="f", packed_metadata="m")
    assert triton.handles_of(kernel) is None
    kernel.run = lambda fewer, arguments: None
    assert not triton.start_compiled(triton.handles_of(kernel), (1, 2, 3), 0, ("x",))
    kernel.run = lambda *arguments: started.append(arguments)
    assert triton.start_compiled(triton.handles_of(kernel), (1, 2, 3), 0, ("x",))
    assert started == [(1, 2, 3, 7, "f", "m", None, None, None, "x")]


def test_the_interpreters_maximum():
    tile = types.SimpleNamespace(handle=types.SimpleNamespace(data=torch.tensor([3, 8]).numpy()))
    assert interpreted_maximum(tile) == 8
    assert interpreted_maximum(torch.tensor([3, 9])) == 9


@pytest.fixture
def each_access():
    """A kernel with each of the four functions through which the interpreter reaches memory."""
    source = """
@triton.jit
def each_access(a):
    i = tl.program_id(0)
    tl.store(a + i, tl.load(a + 2))
    tl.atomic_add(a + 3, 1)
    tl.atomic_cas(a + 4, 0, 9)
"""
    return notebook_with({"each_access": source})["each_access"]


def test_each_access_of_the_interpreter_is_redirected(each_access):
    real, seen = torch.tensor([0, 0, 7, 0, 0], dtype=torch.int32), []

    def redirect(program, kind, addresses, mask, values):
        seen.append((program, kind, (addresses.item() - 4096) // 4, values is not None))
        return addresses - 4096 + real.data_ptr()

    interpret(each_access, (2,), {"a": real}, {"a": 4096}, redirect, None)
    assert real.tolist() == [7, 7, 7, 2, 9]
    assert seen[4:] == [
        (1, "load", 2, False),
        (1, "store", 1, True),
        (1, "atomic", 3, False),
        (1, "atomic", 4, False),
    ]


def test_a_compiled_function_is_interpreted_and_triton_is_left_as_it_was():
    triton = pytest.importorskip("triton", reason="needs Triton")
    source = """
@triton.JITFunction
def twice(value):
    return 2 * value

@triton.JITFunction
def count(a):
    for k in range(tl.load(a), 3):
        tl.store(a + k, twice(k))
"""
    kernel, real = notebook_with({"": "# @triton" + source})["count"], torch.tensor([1, 0, 0])
    before = triton.language.load, dict(vars(triton.JITFunction))
    interpret(kernel, (1,), {"a": real}, {"a": real.data_ptr()}, lambda *access: access[2], None)
    assert real.tolist() == [1, 2, 4]
    assert (triton.language.load, dict(vars(triton.JITFunction))) == before


@pytest.mark.parametrize(
    "part",
    [
        "_interpreter",
        "interpreter_builder",
        "_implicit_cvt",
        "_patch_lang",
        "_patch_lang_tensor",
        "InterpretedFunction",
        "InterpreterBuilder",
    ],
)
def test_an_interpreter_that_cannot_be_watched_runs_nothing(part, each_access, monkeypatch):
    import triton.runtime.interpreter

    monkeypatch.delattr(triton.runtime.interpreter, part)
    with pytest.raises(CannotWatchError, match="Upgrade gatlab"):
        kernel = triton.JITFunction(each_access.fn)
        interpret(kernel, (1,), {"a": torch.ones(5)}, {"a": 8}, None, None)


@pytest.mark.parametrize("score", OPS)
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_warm_forward_pass_makes_few_python_calls(score, device):
    """On a small graph they are most of its time. Triton's public launch would add dozens."""
    graph = gatlab.CscGraph.from_edge_index(torch.randint(50, (2, 300), device=device), 50)
    x, calls = torch.randn(50, 16, device=device, requires_grad=True), []
    arguments = (graph, x, x, x) if score == "simple" else (graph, x, weights_for(score, x))
    OPS[score](*arguments), OPS[score](*arguments)
    of_torch = str(Path(torch.__file__).parent) + os.sep

    def note(frame, event, _):
        if event == "call" and not frame.f_code.co_filename.startswith(of_torch):
            calls.append(frame.f_code.co_name)

    sys.setprofile(note)
    try:
        OPS[score](*arguments)
    finally:
        sys.setprofile(None)
    assert len(calls) <= (47 if (score, device) == ("simple", "cuda") else 44), calls
