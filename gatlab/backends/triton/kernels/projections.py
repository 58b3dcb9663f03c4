"""All of a small layer's matrix products in one launch, and all of their gradients in another.

PyTorch's products are faster, but it starts them one by one. On a few thousand nodes, starting one
takes many times as long as running it. ``backends/_projections.py`` has the same in PyTorch.
"""

from typing import NamedTuple

import triton
import triton.language as tl

from gatlab.backends._projections import Layer, Projected

SIDE = tl.constexpr(64)  # of a tile of a product
_DEPTH = tl.constexpr(16)  # terms that are added to it at once
# No size is compiled in, so layers of all widths share the same few kernels.
_SIZES = ["num_nodes", "num_edges", "x_width", "edge_width", "width", "own_width"]


class Matrix(NamedTuple):
    """Stored row by row."""

    start: tl.tensor
    rows: tl.tensor
    columns: tl.tensor


@triton.jit
def span(first: tl.tensor, length: tl.constexpr) -> tl.tensor:
    return tl.cast(first, tl.int64) + tl.arange(0, length)


@triton.jit
def load(matrix: Matrix, row: tl.tensor, column: tl.tensor) -> tl.tensor:
    inside = (row < matrix.rows) & (column < matrix.columns)
    return tl.load(matrix.start + row * matrix.columns + column, mask=inside, other=0.0)


@triton.jit
def store(matrix: Matrix, row: tl.tensor, column: tl.tensor, values: tl.tensor) -> None:
    inside = (row < matrix.rows) & (column < matrix.columns)
    tl.store(matrix.start + row * matrix.columns + column, values, mask=inside)


@triton.jit
def product(
    a: Matrix,
    b: Matrix,
    row: tl.tensor,
    column: tl.tensor,
    transposed: tl.constexpr,
    begin: tl.tensor,
    end: tl.tensor,
) -> tl.tensor:
    """A tile of ``a b``, from the terms ``begin`` to ``end``. One of the two may be transposed."""
    total, first = tl.full((SIDE, SIDE), 0.0, tl.float32), tl.cast(begin, tl.int64)
    while first < end:
        across, down = span(first, _DEPTH)[None, :], span(first, _DEPTH)[:, None]
        left = load(a, across, row) if transposed == "a" else load(a, row, across)
        right = load(b, column, down) if transposed == "b" else load(b, down, column)
        total = tl.dot(left, right, total, input_precision="ieee")  # else it would round to TF32
        first += _DEPTH
    return total


@triton.jit
def project_tile(x: Matrix, weight: tl.tensor, bias: tl.tensor, y: Matrix) -> None:
    """This program's tile of ``y = x W^T + b``, if ``y`` is that large."""
    top, left = tl.program_id(0) * SIDE, tl.program_id(1) * SIDE
    if (top < y.rows) & (left < y.columns):
        row, column = span(top, SIDE)[:, None], span(left, SIDE)[None, :]
        total = product(x, Matrix(weight, y.columns, x.columns), row, column, "b", 0, x.columns)
        if bias is not None:
            total += tl.load(bias + column, mask=column < y.columns, other=0.0)
        store(y, row, column, total)


@triton.jit(do_not_specialize=_SIZES)
def project(
    layer: Layer,
    num_nodes: tl.int64,
    num_edges: tl.int64,
    x_width: tl.int32,
    edge_width: tl.int32,
    width: tl.int32,
    own_width: tl.int32,
    to: Projected,
) -> None:
    x, widths = Matrix(layer.x, num_nodes, x_width), (width, width, width, own_width)
    for i in tl.static_range(4):
        if layer.weights[i] is not None:
            y = Matrix(to.nodes[i], num_nodes, widths[i])
            project_tile(x, layer.weights[i], layer.biases[i], y)
    if layer.edge is not None:
        edge = Matrix(layer.edge, num_edges, edge_width)
        project_tile(edge, layer.edge_weight, None, Matrix(to.edge, num_edges, width))

    column = span(tl.program_id(1) * SIDE, SIDE)
    # Broadcast first: afterwards, Triton's interpreter would turn True into the integer 1.
    mine = (tl.full((SIDE,), tl.program_id(0), tl.int32) == 0) & (column < width)
    for i in tl.static_range(3):
        if layer.vectors[i] is not None:
            values = tl.load(layer.vectors[i] + column, mask=mine)
            tl.store(to.score_weights + i * width + column, values, mask=mine)


@triton.jit
def own_rows(matrix: Matrix) -> tuple[tl.tensor, tl.tensor]:
    """The programs along the first axis share a matrix's rows, in whole tiles."""
    count = tl.cdiv(tl.cdiv(matrix.rows, SIDE), tl.num_programs(0)) * SIDE
    return tl.program_id(0) * count, tl.minimum((tl.program_id(0) + 1) * count, matrix.rows)


@triton.jit
def sum_products(grad_y: Matrix, x: Matrix, sums: tl.tensor) -> tl.tensor:
    """A tile of ``grad_y^T x`` over this program's rows. Returns where the next sums go."""
    tiles_across = tl.maximum(tl.cdiv(x.columns, SIDE), 1)
    top, left = tl.program_id(1) // tiles_across * SIDE, tl.program_id(1) % tiles_across * SIDE
    if top < grad_y.columns:
        row, column = span(top, SIDE)[:, None], span(left, SIDE)[None, :]
        begin, end = own_rows(x)
        total = product(grad_y, x, row, column, "a", begin, end)
        store(Matrix(sums, grad_y.columns, x.columns), row, column, total)
    return sums + grad_y.columns * x.columns


@triton.jit
def sum_columns(matrix: Matrix, sums: tl.tensor) -> tl.tensor:
    """As ``sum_products``, for the matrix itself."""
    if tl.program_id(1) * SIDE < matrix.columns:
        column, total = span(tl.program_id(1) * SIDE, SIDE), tl.full((SIDE, SIDE), 0.0, tl.float32)
        top, end = own_rows(matrix)
        while top < end:
            total += load(matrix, span(top, SIDE)[:, None], column[None, :])
            top += SIDE
        tl.store(sums + column, tl.sum(total, 0), mask=column < matrix.columns)
    return sums + matrix.columns


@triton.jit
def write_input_gradient(layer: Layer, widths: tl.tuple, grad: Projected, grad_x: Matrix) -> None:
    """The sum of ``grad_y W`` over the projections. All programs take its tiles in turn."""
    tile = tl.cast(tl.program_id(1) * tl.num_programs(0) + tl.program_id(0), tl.int64)
    tiles_across = tl.cdiv(grad_x.columns, SIDE)
    while tile < tl.cdiv(grad_x.rows, SIDE) * tiles_across:
        row = span(tile // tiles_across * SIDE, SIDE)[:, None]
        column = span(tile % tiles_across * SIDE, SIDE)[None, :]
        total = tl.full((SIDE, SIDE), 0.0, tl.float32)
        for i in tl.static_range(4):
            if layer.weights[i] is not None:
                grad_y = Matrix(grad.nodes[i], grad_x.rows, widths[i])
                weight = Matrix(layer.weights[i], widths[i], grad_x.columns)
                total += product(grad_y, weight, row, column, "", 0, widths[i])
        store(grad_x, row, column, total)
        tile += tl.num_programs(0) * tl.num_programs(1)


@triton.jit(do_not_specialize=[*_SIZES, "num_weights", "num_partial_sums", "num_sums"])
def project_backward(
    layer: Layer,
    num_nodes: tl.int64,
    num_edges: tl.int64,
    x_width: tl.int32,
    edge_width: tl.int32,
    width: tl.int32,
    own_width: tl.int32,
    num_weights: tl.int32,
    num_partial_sums: tl.int64,
    grad: Projected,
    grad_x: tl.tensor,
    sums: tl.tensor,
    num_sums: tl.int64,
) -> None:
    """Each share of the rows leaves a row of ``sums``: all parameters' gradients, side by side."""
    sums += tl.program_id(0) * num_sums
    x, widths = Matrix(layer.x, num_nodes, x_width), (width, width, width, own_width)
    if layer.edge is not None:
        edge = Matrix(layer.edge, num_edges, edge_width)
        sums = sum_products(Matrix(grad.edge, num_edges, width), edge, sums)
    for i in tl.static_range(4):
        if layer.weights[i] is not None:
            sums = sum_products(Matrix(grad.nodes[i], num_nodes, widths[i]), x, sums)
    for i in tl.static_range(4):
        if layer.biases[i] is not None:
            sums = sum_columns(Matrix(grad.nodes[i], num_nodes, widths[i]), sums)
    if grad.score_weights is not None:
        sum_columns(Matrix(grad.score_weights, num_partial_sums, num_weights), sums)
    if grad_x is not None:
        write_input_gradient(layer, widths, grad, Matrix(grad_x, num_nodes, x_width))
