"""The forward and the backward pass: their buffers, and their kernels in order."""

import torch
from torch import Tensor

from gatlab.backends._buffers import allocate_gradients, dense, dense_inputs
from gatlab.backends.triton import _plan
from gatlab.backends.triton._launch import HEADS_FIRST, launcher_for
from gatlab.backends.triton._tiling import Constants
from gatlab.backends.triton.kernels import backward, forward
from gatlab.graph.internal import TaskList
from gatlab.scores.internal import AttentionCall, AttentionInputs

_NOTHING_ADDED = forward.Added()


def run_forward(call: AttentionCall, log_totals: Tensor) -> tuple[Tensor, Tensor | None]:
    topology, options, launcher = call.topology, call.options, launcher_for(call)
    given = _with_a_row_per_edge(call.inputs) if launcher.transposes else call.inputs
    x, C = dense_inputs(given), launcher.constants
    plan = topology.derived.tasks_by_destination.peek() or _plan.by_destination(topology)
    dim, added = C.heads * C.width, _NOTHING_ADDED
    walk, dropout = plan.walk, launcher.dropout(call.dropout_seed) if options.dropout else None
    if x.edge is not None or x.dropout_mask is not None:
        walk = _plan.with_ids(plan, topology.ids_by_destination())
    # The mean of the heads is taken before rounding.
    output = (x.key if C.concat_heads else log_totals).new_empty(topology.num_dst, dim)
    if call.added is not None:
        added = forward.Added(call.added) if call.added.ndim == 1 else forward.Added(own=call.added)
    pieces = launcher.no_partial_sums
    if plan.hubs is not None:
        pieces = forward.PartialSum(*_piece_buffers(log_totals, plan, dim, C.heads, C.heads))
    launcher.start(
        forward.forward, plan.num_tasks,
        walk, x, launcher.slopes, dropout, plan.num_pieces, output, added, log_totals, pieces, C,
    )  # fmt: skip
    if plan.hubs is not None:
        launcher.start(
            forward.join_forward, plan.num_hubs, plan.hubs, output, added, log_totals, pieces, C
        )
    if not C.concat_heads:
        output = output.view(topology.num_dst, C.heads, -1).mean(1).to(x.key.dtype)
    if not options.return_attention:
        return output, None

    walk = _plan.with_ids(plan, topology.ids_by_destination())
    attention = log_totals.new_empty(topology.num_edges, C.heads)
    launcher.start(
        forward.write_attention, plan.num_tasks,
        walk, x, launcher.slopes, dropout, log_totals, attention, C,
    )  # fmt: skip
    return output, attention.T.contiguous()


def run_backward(
    call: AttentionCall, log_totals: Tensor, grad_output: Tensor, grad_attention: Tensor | None
) -> AttentionInputs:
    topology, launcher = call.topology, launcher_for(call, grad_attention is not None)
    given = _with_a_row_per_edge(call.inputs) if launcher.transposes else call.inputs
    log_totals = dense(log_totals)
    x, C, slopes = dense_inputs(given), launcher.constants, launcher.slopes
    dim, num_dst = C.heads * C.width, topology.num_dst
    dropout = launcher.dropout(call.dropout_seed) if call.options.dropout else None
    upstream = backward.Upstream(
        dense(grad_output), None if grad_attention is None else dense(grad_attention.T)
    )
    by_dst = topology.derived.tasks_by_destination.peek() or _plan.by_destination(topology)
    by_src = topology.derived.tasks_by_source.peek() or _plan.by_source(topology)
    dst_walk, src_walk = by_dst.walk, by_src.walk
    if x.edge is not None or x.dropout_mask is not None or grad_attention is not None:
        dst_walk = _plan.with_ids(by_dst, topology.ids_by_destination())
        src_walk = _plan.with_ids(by_src, topology.ids_by_source())

    feature_dtype, weight_dtype = call.options.gradient_dtypes(x.key.dtype)
    grad = allocate_gradients(given, feature_dtype, weight_dtype=None)
    grad_query, added_to_keys = grad.query, None
    if grad_query is None:  # the second walk adds it to the keys' gradient, before any rounding
        in_fp32 = feature_dtype == torch.float32
        grad_query = added_to_keys = grad.key if in_fp32 else log_totals.new_empty(num_dst, dim)
    summaries = log_totals.new_empty(num_dst * C.heads * C.summary_size)
    weight_sums = _partial_weight_sums(C, log_totals, by_dst, by_src)

    to = backward.DestinationResults(grad_query, summaries, weight_sums)
    sums = launcher.no_destination_sums
    if by_dst.hubs is not None:
        widths = C.heads, C.heads, C.heads * C.term_width, C.heads * C.term_width
        sums = backward.DestinationSums(*_piece_buffers(log_totals, by_dst, *widths))
    launcher.start(
        backward.backward_by_destination, by_dst.num_tasks,
        dst_walk, x, slopes, dropout, by_dst.num_pieces, upstream, log_totals, to, sums, C,
    )  # fmt: skip
    if by_dst.hubs is not None:
        if weight_sums is not None and C.score.QUERY_HAS_WEIGHTS:
            to = to._replace(weight_sums=weight_sums[by_dst.num_tasks // C.tile_tasks :])
        launcher.start(
            backward.join_destinations, by_dst.num_hubs,
            by_dst.hubs, x, slopes, log_totals, to, sums, C,
        )  # fmt: skip

    pieces = launcher.no_source_sums
    if by_src.hubs is not None:
        dims = (dim,) if x.value is None else (dim, dim)
        pieces = backward.SourceSums(*_piece_buffers(log_totals, by_src, *dims))
    launcher.start(
        backward.backward_by_source, by_src.num_tasks,
        src_walk, x, slopes, dropout, by_src.num_pieces, upstream, summaries, added_to_keys,
        num_dst, grad, weight_sums, pieces, C,
    )  # fmt: skip
    if by_src.hubs is not None:
        launcher.start(
            backward.join_sources, by_src.num_hubs,
            by_src.hubs, added_to_keys, num_dst, grad, pieces, C,
        )  # fmt: skip

    grad_weights = weight_sums if weight_sums is None or call.partial_sums else weight_sums.sum(0)
    if grad_weights is not None and weight_dtype != torch.float32:
        grad_weights = grad_weights.to(weight_dtype)
    return AttentionInputs(
        grad.key, grad.query, grad.value, grad.edge, grad_weights,
        None if grad.score_bias is None else grad.score_bias.T.contiguous(),
        None if grad.score_weight is None else grad.score_weight.T.contiguous(),
    )  # fmt: skip


def _with_a_row_per_edge(x: AttentionInputs) -> AttentionInputs:
    """Edges are met in random order. Stored heads first, each would cost one fetch per head."""
    return x._replace(**{name: t.T for name in HEADS_FIRST if (t := getattr(x, name)) is not None})


def _partial_weight_sums(
    C: Constants, like: Tensor, by_dst: TaskList, by_src: TaskList
) -> Tensor | None:
    """The weights' gradient before its last sum: a row for each program."""
    rows = by_src.num_tasks // C.tile_tasks
    if C.num_weights == 0:
        return None
    if C.score.QUERY_HAS_WEIGHTS:
        # The two walks fill different columns. Some stay unwritten where one has fewer programs,
        # and in the rows of programs that work on the pieces of a destination.
        dst_rows = (by_dst.num_tasks + by_dst.num_hubs) // C.tile_tasks
        if dst_rows != rows or by_dst.hubs is not None:
            return like.new_zeros(max(dst_rows, rows), C.num_weights)
    return like.new_empty(rows, C.num_weights)


def _piece_buffers(like: Tensor, plan: TaskList, *widths: int) -> list[Tensor]:
    return [like.new_empty(plan.num_pieces, width) for width in widths]
