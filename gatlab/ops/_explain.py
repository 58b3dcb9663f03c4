"""Which backend a call would take."""

import inspect
from collections.abc import Callable
from typing import Any

from gatlab.backends._choice import BackendChoice, explain
from gatlab.ops._aggregation import agg_simple, check_aggregation
from gatlab.ops._attention import mha_gat, mha_gat_v2
from gatlab.ops._attention_checks import check_attention


def explain_backend(operation: Callable[..., Any], /, *args: Any, **kwargs: Any) -> BackendChoice:
    """Tells which backend a call would take, and why, without running it.

    Args:
        operation: :func:`mha_gat`, :func:`mha_gat_v2` or :func:`agg_simple`.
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
    if operation not in (mha_gat, mha_gat_v2, agg_simple):
        raise TypeError(
            "explain_backend: the first argument must be gatlab.mha_gat, gatlab.mha_gat_v2 or "
            f"gatlab.agg_simple, got {operation!r}"
        )
    bound = inspect.signature(operation).bind(*args, **kwargs)
    bound.apply_defaults()
    arguments, name = bound.arguments, operation.__name__
    requested = arguments.pop("backend")
    if operation is agg_simple:
        return explain(name, requested, check_aggregation(**arguments)[1])
    if operation is mha_gat_v2:
        flag = arguments.pop("high_precision_grad")
        arguments.update(high_precision_dgrad=flag, high_precision_wgrad=flag)
    return explain(name, requested, check_attention(name, **arguments).call)
