"""Which backend a call would take."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from gatlab.backends import BackendChoice
from gatlab.backends.interface import explain
from gatlab.ops import steps
from gatlab.ops._aggregation import agg_simple, check_aggregation
from gatlab.ops._dot_product import check_dot_product, mha_simple
from gatlab.ops._gat import check_gat, mha_gat, mha_gat_v2
from gatlab.ops._relations import agg_hg_basis_post, check_relations
from gatlab.scores import GAT, GAT_V2

# Each operation, and the function that checks its arguments.
_CHECKS: dict[Callable[..., Any], Callable[..., Any]] = {
    mha_gat: functools.partial(check_gat, GAT),
    mha_gat_v2: functools.partial(check_gat, GAT_V2),
    mha_simple: check_dot_product,
    agg_simple: check_aggregation,
    agg_hg_basis_post: lambda **arguments: check_relations(**arguments)[0],
    steps.edge_dot: steps.check_edge_dot,
    steps.edge_softmax: steps.check_edge_softmax,
    steps.weighted_sum: steps.check_weighted_sum,
}
OPERATIONS = {operation.__name__: operation for operation in _CHECKS}


def checked_call(operation: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """The record that an operation would hand to its backend."""
    bound = inspect.signature(operation).bind(*args, **kwargs)
    bound.apply_defaults()
    return _CHECKS[operation](**bound.arguments)


def explain_backend(operation: Callable[..., Any], /, *args: Any, **kwargs: Any) -> BackendChoice:
    """Tells which backend a call would take, and why, without running it.

    Args:
        operation: One of gatlab's operations, such as :func:`mha_gat` or :func:`edge_dot`.
        *args: The call's arguments.
        **kwargs: The call's keyword arguments.

    Raises:
        BackendError: If the call names a backend that cannot run it.

    Example:
        >>> graph = gatlab.CscGraph.from_edge_index([[1, 2], [0, 0]])
        >>> x, w = torch.randn(3, 4).double(), torch.randn(8).double()
        >>> gatlab.explain_backend(gatlab.mha_gat, graph, x, w).name
        'reference'
    """
    if not any(operation is known for known in _CHECKS):
        names = ", ".join(f"gatlab.{name}" for name in OPERATIONS)
        raise TypeError(
            f"explain_backend: the first argument must be one of {names}, got {operation!r}"
        )
    call = checked_call(operation, *args, **kwargs)
    return explain(operation.__name__, kwargs.get("backend", "auto"), call)
