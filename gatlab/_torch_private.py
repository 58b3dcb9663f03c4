"""Every use of a private part of PyTorch, each with a public route for a release that lacks it.

The private routes are faster, or tell what no public function does.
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


# GPUs. The public functions take microseconds, as long as a small graph's kernels.

current_gpu: Callable[[], int] = _find("_C._cuda_getDevice", torch.cuda.current_device)
set_gpu: Callable[[int], None] = _find("_C._cuda_setDevice", torch.cuda.set_device)
current_stream_handle: Callable[[int], int] = _find(
    "_C._cuda_getCurrentRawStream", lambda gpu: torch.cuda.current_stream(gpu).cuda_stream
)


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


# What watches or transforms a program.

_in_dispatch_mode = _find("utils._python_dispatch.is_in_torch_dispatch_mode", _maybe)
_in_transform = _find("_C._are_functorch_transforms_active", _maybe)
_in_jit_trace = _find("_C._is_tracing", torch.jit.is_tracing)
_transform_stack = _find("_C._functorch.get_interpreter_stack", None)
_transforms_disabled = _find("_C._DisableFuncTorch", None)


def is_watched() -> bool:
    """Whether a compiler, a tracer, a transform or forward-mode autograd may follow this call."""
    return (
        torch.compiler.is_dynamo_compiling()
        or _in_dispatch_mode()
        or _in_transform()
        or _in_jit_trace()
        or getattr(forward_ad, "_current_level", 0) >= 0
    )


def is_traced() -> bool:
    """Whether this call may be recorded, to be run again on other values."""
    return torch.compiler.is_dynamo_compiling() or _in_dispatch_mode()


@constant_for_compiler
def in_forward_mode() -> bool:
    """Whether tensors may carry tangents here."""
    return getattr(forward_ad, "_current_level", 0) >= 0


@constant_for_compiler
def active_transforms() -> tuple[str, ...]:
    """The enclosing ``torch.func`` transforms: "Grad", "Jvp", "Vmap" or "Functionalize" each."""
    if _transform_stack is not None:
        return tuple(level.key().name for level in _transform_stack() or ())
    new = torch.empty(0)  # the transforms that differentiate wrap every new tensor
    return () if torch.func.debug_unwrap(new) is new else ("Grad", "Jvp")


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


# Autograd.


def direct_apply(function: type[torch.autograd.Function]) -> Callable[..., Any]:
    """``function.apply`` less its Python wrapper, which only serves ``torch.func``."""
    return getattr(super(torch.autograd.Function, function), "apply", function.apply)


def version_of(tensor: Tensor) -> object:
    """What stays equal until the tensor is edited in place. Without a counter, nothing does."""
    return getattr(tensor, "_version", object())


def stored_indices(tensor: Tensor) -> Tensor:
    """The indices of a sparse COO tensor. The public route first has to merge duplicates."""
    return tensor._indices() if hasattr(tensor, "_indices") else tensor.coalesce().indices()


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


def members_of(module: torch.nn.Module) -> tuple[dict[str, Any], dict[str, Any]]:
    """Its own modules and parameters by name. As attributes, each takes a slow detour."""
    own = vars(module)
    return own.get("_modules", {}), own.get("_parameters", {})
