"""Private parts of Triton's interpreter: for gatlab's kernels, and to watch a learner's kernel.

Triton is imported at the call.
"""

import contextlib
import functools
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from unittest import mock

import numpy as np

LOAD, STORE, ATOMIC = "load", "store", "atomic"

# Takes the program, the kind of access, and the lanes' addresses, mask and stored values (or None).
# Returns the addresses that are really used.
Redirect = Callable[[int, str, np.ndarray, np.ndarray, np.ndarray | None], np.ndarray]


class CannotWatchError(RuntimeError):
    """This release of Triton lacks a private part that the watching needs."""


def interpreted_maximum(values: Any) -> Any:
    """``tl.max`` as a Python integer: Triton 3.6's interpreter cannot loop up to a tensor."""
    data = getattr(getattr(values, "handle", None), "data", None)
    return values.max() if data is None else int(data.max())


def interpret(
    kernel: Any,
    programs: int,
    arguments: Mapping[str, Any],
    addresses: Mapping[str, int],
    redirect: Redirect,
) -> None:
    """Runs a kernel in the interpreter, also in a process whose kernels are compiled.

    Each tensor among the ``arguments`` arrives as a pointer to its made-up place in ``addresses``,
    and every access goes where ``redirect`` says.
    """
    import triton

    with contextlib.ExitStack() as changes:
        try:
            from triton.runtime import interpreter

            memory = _redirected_memory(interpreter, redirect)
            changes.enter_context(mock.patch.object(interpreter, "_interpreter", memory))
            if isinstance(kernel, triton.JITFunction):
                changes.enter_context(_compiled_functions_interpreted(interpreter))
                kernel = interpreter.InterpretedFunction(kernel.fn)
            pointers = {name: interpreter._implicit_cvt(arguments[name]) for name in addresses}
            for name, pointer in pointers.items():
                pointer.handle.data[:] = addresses[name]
        except (AttributeError, ImportError) as error:
            raise CannotWatchError(
                f"gatlab cannot watch the interpreter of Triton {triton.__version__} ({error}). "
                "Upgrade gatlab, or install a Triton from 3.6 to 3.9."
            ) from error
        kernel[(programs,)](**{**arguments, **pointers})


def _redirected_memory(interpreter: Any, redirect: Redirect) -> Any:
    """The four functions through which the interpreter reaches memory, with ``redirect`` first."""
    real, builder = interpreter._interpreter, interpreter.interpreter_builder

    def to(kind: str, pointers: Any, mask: Any, values: Any = None) -> Any:
        return redirect(builder.grid_idx[0], kind, pointers, mask, values)

    def load(pointers: Any, mask: Any, *rest: Any) -> Any:
        return real.load(to(LOAD, pointers, mask), mask, *rest)

    def store(pointers: Any, values: Any, mask: Any) -> Any:
        return real.store(to(STORE, pointers, mask, values), values, mask)

    def atomic_rmw(operation: Any, pointers: Any, values: Any, mask: Any, *rest: Any) -> Any:
        return real.atomic_rmw(operation, to(ATOMIC, pointers, mask), values, mask, *rest)

    def atomic_cas(pointers: Any, *rest: Any) -> Any:
        return real.atomic_cas(to(ATOMIC, pointers, np.ones(pointers.shape, bool)), *rest)

    return types.SimpleNamespace(
        load=load, store=store, atomic_rmw=atomic_rmw, atomic_cas=atomic_cas
    )


@contextlib.contextmanager
def _compiled_functions_interpreted(interpreter: Any) -> Iterator[None]:
    """Triton chose to compile when it was imported, for ``tl.sum`` as for a kernel's helpers."""
    import triton

    patch_language, patch_tensor = interpreter._patch_lang, interpreter._patch_lang_tensor

    def call(function: Any, *arguments: Any, **keywords: Any) -> Any:
        patches = patch_language(function.fn)
        try:
            return interpreter.InterpretedFunction(function.fn).rewrite()(*arguments, **keywords)
        finally:
            patches.restore()  # the interpreter's own call does not, and nothing would compile

    def as_method(function: Any, tensor: Any, owner: Any = None) -> Any:  # as in `row.sum()`
        return function if tensor is None else functools.partial(function, tensor)

    def with_ranges(tensor: Any, patches: Any) -> None:
        """Triton 3.6 compiles ``range(begin, end)``, but with NumPy 2.4 cannot interpret it."""
        patch_tensor(tensor, patches)
        patches.set_attr(tensor, "__index__", lambda self: int(self.handle.data.item()))

    with (
        mock.patch.object(triton.JITFunction, "__call__", call),
        mock.patch.object(triton.JITFunction, "__get__", as_method, create=True),
        mock.patch.object(interpreter, "_patch_lang_tensor", with_ranges),
    ):
        yield
