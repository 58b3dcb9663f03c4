"""Hints for ``torch.compile``."""

from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


def constant_for_compiler(function: F) -> F:
    """``torch.compiler.assume_constant_result``, less its seconds-long import of the compiler."""
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function
