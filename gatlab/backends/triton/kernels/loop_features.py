"""The edge features of a graph whose self-loops have been replaced."""

import triton
import triton.language as tl

ROWS, COLUMNS = tl.constexpr(64), tl.constexpr(16)


@triton.jit(do_not_specialize=["num_edges", "num_loops", "width", "take_mean"])
def append_loop_features(
    given: tl.tensor,
    old_ids: tl.tensor,
    offsets: tl.tensor,
    edge_ids: tl.tensor,
    num_edges: tl.int32,
    num_loops: tl.int32,
    width: tl.int32,
    take_mean: tl.int32,
    features: tl.tensor,
) -> None:
    """An edge that stays keeps its row. A new self-loop adds up those of its node's other edges."""
    edge_id = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    column = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    num_kept = num_edges - num_loops
    is_loop = (edge_id >= num_kept) & (edge_id < num_edges)
    begin = tl.load(offsets + edge_id - num_kept, mask=is_loop, other=0)
    end = tl.load(offsets + edge_id - num_kept + 1, mask=is_loop, other=0)
    count = tl.where(is_loop, end - begin - 1, (edge_id < num_kept).to(tl.int32))  # a loop is last

    total, k = tl.full((ROWS, COLUMNS), 0.0, tl.float32), tl.cast(0, tl.int32)
    while k < tl.max(count):
        other = tl.load(edge_ids + begin + k, mask=is_loop & (k < count), other=0)
        row = tl.where(is_loop, other, edge_id).to(tl.int64)
        if old_ids is not None:
            row = tl.load(old_ids + row, mask=k < count, other=0)
        total += tl.load(given + row * width + column, (k < count) & (column < width), other=0.0)
        k += 1
    total = tl.where((take_mean != 0) & (count > 1), total / tl.maximum(count, 1), total)
    inside = (edge_id < num_edges) & (column < width)
    tl.store(features + edge_id.to(tl.int64) * width + column, total, mask=inside)
