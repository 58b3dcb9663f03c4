"""The private functions of PyTorch, each with a public route for a release that lacks it.

A private part is used only where no public function does the same. The layers also read private
attributes of their base classes: ``docs/architecture.md`` says which files do.
"""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.autograd import forward_ad

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
COMPILER_MODULE = "torch._inductor"  # where `torch.compile` spends its time


def _find(path: str, public_route: Any) -> Any:
    """What ``torch.<path>`` names, if this release has it."""
    found: Any = torch
    for name in path.split("."):
        found = getattr(found, name, None)
    return public_route if found is None else found


def _maybe() -> bool:
    """Assuming that something is there leads to a slower path, never to a wrong one."""
    return True


def constant_for_compiler(function: F) -> F:
    """Has ``torch.compile`` run a function while it traces, and keep the result.

    The public function imports the compiler, which takes seconds, and then sets this mark. A
    compiler that ignored the mark would only split its graph at the call.
    """
    if "torch._dynamo" in sys.modules:
        return torch.compiler.assume_constant_result(function)
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function


# GPUs.


def compiler_warms_up_cuda_graph(gpu: int) -> bool:
    """Whether ``torch.compile(mode="reduce-overhead")`` allocates from a CUDA graph's pool."""
    trees = sys.modules.get("torch._inductor.cudagraph_trees")
    if trees is None:
        return False
    try:
        manager = trees.get_manager(gpu, create_if_none_exists=False)
        return manager is not None and manager.in_warmup
    except AssertionError:  # torch 2.11's answer in a thread that the compiler has never run in
        return False
    except (AttributeError, TypeError):
        return _maybe()


def _assert_by_indexing(condition: Tensor, message: str) -> None:
    """An index out of range trips a device assertion too, but with another message."""
    condition.new_empty(1).index_select(0, condition.logical_not().long())


# Stops the GPU, with a message, if a boolean is false. The host does not wait for the answer.
assert_on_device: Callable[[Tensor, str], None] = _find("_assert_async", _assert_by_indexing)

# What watches or transforms a program.

_in_dispatch_mode = _find("utils._python_dispatch.is_in_torch_dispatch_mode", _maybe)
_in_transform = _find("_C._are_functorch_transforms_active", _maybe)
_transform_stack = _find("_C._functorch.get_interpreter_stack", None)
_transforms_disabled = _find("_C._DisableFuncTorch", None)
_FakeTensor = _find("_subclasses.FakeTensor", None)


def is_watched() -> bool:
    """Whether a compiler, a tracer, a transform or forward-mode autograd may follow this call."""
    return (
        torch.compiler.is_dynamo_compiling()
        or _in_dispatch_mode()
        or _in_transform()
        or torch.jit.is_tracing()
        or getattr(forward_ad, "_current_level", 0) >= 0
    )


def is_traced() -> bool:
    """Whether this call may be recorded, to be run again on other values."""
    return torch.compiler.is_dynamo_compiling() or _in_dispatch_mode() or torch.jit.is_tracing()


@constant_for_compiler
def is_exporting() -> bool:
    """Asked outside the trace: inside one, torch 2.10 says yes under ``torch.compile`` too."""
    return torch.compiler.is_exporting()


def is_exported_stand_in(tensor: Tensor) -> bool:
    """Whether ``torch.export`` traces this in place of an ordinary tensor or parameter."""
    return type(tensor) is _FakeTensor and is_exporting()


def once_per_trace(function: Callable[..., T], tensor: Tensor, *others: Any) -> T:
    """Calls a pure function, unless the program that is being traced has an equal call already.

    PyTorch merges equal calls for training only. Equal means that the tensor is the same node of
    the program, with no write since. If a release hides that program, every call is made.
    """
    tracing = sys.modules.get("torch.fx.experimental.proxy_tensor")
    tracer: Any = getattr(tracing and tracing.get_proxy_mode(), "tracer", None)
    if not hasattr(tracer, "graph"):
        return function(tensor, *others)
    torch.ops.aten.alias(tensor)  # its node tells which value of the program the tensor holds now
    nodes, earlier = iter(reversed(tracer.graph.nodes)), vars(tracer).setdefault("gatlab_calls", {})
    own = next((node for node in nodes if node.target is torch.ops.aten.alias.default), None)
    call = own and (function, own.args, str(others))
    for node in nodes:
        if node in earlier and earlier[node][0] == call:
            return earlier[node][1]
        if getattr(getattr(node.target, "_schema", None), "is_mutable", False):
            break
    earlier[own] = call, function(tensor, *others)
    return earlier[own][1]


@constant_for_compiler
def in_forward_mode() -> bool:
    """Whether tensors may carry tangents here."""
    return getattr(forward_ad, "_current_level", 0) >= 0


@constant_for_compiler
def active_transforms() -> tuple[str, ...]:
    """The enclosing ``torch.func`` transforms: "Grad", "Jvp", "Vmap" or "Functionalize" each."""
    if _transform_stack is not None:
        return tuple(level.key().name for level in _transform_stack() or ())
    try:
        torch.empty(0).untyped_storage()
    except RuntimeError:  # the transforms that differentiate wrap every new tensor
        return "Grad", "Jvp"
    return ()


def call_outside_transforms(function: Callable[[], T]) -> T:
    """Calls a function as if no ``torch.func`` transform were active."""
    if _transforms_disabled is None:
        return call_in_other_thread(function)
    with _transforms_disabled():
        return function()


def call_in_other_thread(function: Callable[[], T]) -> T:
    """The public way out of all transforms, tracers and modes: each belongs to one thread."""
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()  # the other thread will use another stream
    with ThreadPoolExecutor(1) as other_thread:
        return other_thread.submit(function).result()


# Modules.

_HOOKS = ("_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks")
_HOOK_TABLES = tuple((name, f"_global{name}") for name in _HOOKS)
_MODULES = torch.nn.modules.module


def has_hooks(module: torch.nn.Module) -> bool:
    """Whether a call of this module may run a hook: its own, or one for all modules."""
    for own, for_all in _HOOK_TABLES:
        if getattr(module, own, True) or getattr(_MODULES, for_all, True):
            return True
    return False


def is_compiled(module: torch.nn.Module) -> bool:
    """True for ``torch.compile(module)``, after ``module.compile()``, and for a compiled method."""
    return any(hasattr(value, "_torchdynamo_orig_callable") for value in vars(module).values())


def uncompiled(module: torch.nn.Module) -> torch.nn.Module:
    """The module that ``torch.compile`` has wrapped, or else the module itself."""
    return getattr(module, "_orig_mod", module)
