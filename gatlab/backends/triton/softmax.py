"""The softmax over a node's edges.

A softmax must subtract the largest logit, which is known only at the end. The *online* softmax
subtracts the largest so far, and shrinks what it has summed whenever a larger one turns up.
"""

from typing import NamedTuple

import triton
import triton.language as tl

from gatlab.backends.triton.tiles import Columns, Tile, exp, load_rows, store_rows

# The lowest finite fp32. With minus infinity here, a masked edge would give inf - inf = NaN.
LOWEST = tl.constexpr(-3.4028234663852886e38)


class Lse(NamedTuple):
    """The log-sum-exp of a node's logits, per head. It is all that backward needs.

    It is ``largest + log(total)``. Beside a logit of -1e9 the second term would be rounded away,
    so calls that may have such logits keep the two apart.
    """

    main: tl.tensor
    rest: tl.tensor  # 0 where there is one part only


@triton.jit
def online_softmax(largest: tl.tensor, logit: tl.tensor) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """The new largest logit, the factor for the sums so far, and the new edges' weights."""
    # The maximum over a single column changes nothing, but without it Triton 3.6 keeps a copy of
    # `largest` per feature, and takes each exponential twice.
    new_largest = tl.max(tl.maximum(largest, logit), 1, keep_dims=True)
    return new_largest, exp(largest - new_largest), exp(logit - new_largest)


@triton.jit
def attention_of(logit: tl.tensor, lse: Lse) -> tl.tensor:
    """An edge's attention before dropout, computed again from its logit."""
    return exp(logit - lse.main - lse.rest)


@triton.jit
def store_lse(matrix: tl.tensor, tile: Tile, columns: Columns, lse: Lse, C: tl.constexpr) -> None:
    if C.lse_parts == 1:
        store_rows(matrix, tile.node, tile.node >= 0, columns, lse.main + lse.rest)
    else:
        store_rows(matrix, tile.node, tile.node >= 0, columns, lse.main)
        store_rows(matrix + 1, tile.node, tile.node >= 0, columns, lse.rest)


@triton.jit
def load_lse(
    matrix: tl.tensor, node: tl.tensor, valid: tl.tensor, columns: Columns, C: tl.constexpr
) -> Lse:
    main = load_rows(matrix, node, valid, columns)
    rest = tl.full(main.shape, 0.0, tl.float32)
    if C.lse_parts == 2:
        rest = load_rows(matrix + 1, node, valid, columns)
    return Lse(main, rest)
