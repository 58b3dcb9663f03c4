"""One file per score. The kernels call it as ``C.score``, and know nothing else about it.

A *term* is what one node brings to a logit. Each file has two constants and these functions:

=======================  ===========================================================================
``TERM_IS_A_NUMBER``     Whether a term is a number per head, or a vector
``QUERY_HAS_WEIGHTS``    Whether ``query_gradient`` stores a part of the weights' gradient
``load_parameters``      What the score needs for all edges; the kernels pass it back as ``w``
``term_of_query``        From a destination's row to its term
``term_of_key``          From a source's row to its term
``evaluate``             From the two terms to a ``Scored``
``message``              From a source's value to the row that is summed
``query_gradient``       From the sum of ``grad_logit * slope`` over a destination's edges
``start_key_sums``       The zeros that a source's sums start from
``add_edge_gradient``    Adds an edge to those sums, and stores the edge's own gradients
``key_gradient``         From those sums to the key's gradient; stores the weights' partial sums
=======================  ===========================================================================
"""

from typing import NamedTuple

import triton
import triton.language as tl

from gatlab.backends.triton.tiles import exp


class Scored(NamedTuple):
    logit: tl.tensor
    # The logit's derivative by the query's term. A factor that is the same for all of a node's
    # edges may be left out, if `query_gradient` applies it to the sum.
    slope: tl.tensor
    kept: tl.tuple  # values that this score's other functions need again, under its own names


class Slopes(NamedTuple):
    """``linear``, ``scalar`` and ``leaky_relu`` are two straight lines that meet at 0."""

    above: tl.tensor
    below: tl.tensor


@triton.jit
def expm1(z: tl.tensor) -> tl.tensor:
    """``exp(z) - 1``. Near 0 that would cancel, so Taylor's series takes over."""
    series = z * (1 + z * (1 / 2 + z * (1 / 6 + z * (1 / 24))))
    return tl.where(tl.abs(z) < 0.05, series, exp(z) - 1)


@triton.jit
def activate(z: tl.tensor, slopes: Slopes, C: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """The value and the slope of ``act``, the activation of GAT and GATv2."""
    if C.activation == "sigmoid":
        value = 1 / (1 + exp(-z))
        slope = value * (1 - value)
    elif C.activation == "tanh":
        shrunk = expm1(-2 * tl.abs(z))
        value = tl.where(z > 0, -shrunk, shrunk) / (shrunk + 2)
        slope = 1 - value * value
    elif C.activation == "elu":
        value = tl.where(z > 0, z, expm1(z))
        slope = tl.where(z > 0, 1.0, exp(z))
    elif C.activation == "relu":  # as two slopes, it would multiply minus infinity by 0
        value = tl.where(z < 0, 0.0, z)
        slope = tl.where(z > 0, 1.0, 0.0)
    else:
        slope = tl.where(z > 0, slopes.above, slopes.below)
        value = slope * z
    return value, slope


@triton.jit
def finite_or_zero(x: tl.tensor) -> tl.tensor:
    """An infinite feature that masks its edge meets a gradient of 0, and must not make NaN."""
    return tl.where(tl.abs(x) == float("inf"), 0.0, x)
