"""The forward and the backward pass: their buffers, and their kernels in order."""

import torch
from torch import Tensor

from gatlab.backends._buffers import dense, dense_or_none, rows_like
from gatlab.backends._interface import AttentionGradients, AttentionInputs, AttentionOptions
from gatlab.backends.triton import _plan
from gatlab.backends.triton._launch import launcher_for
from gatlab.backends.triton.kernels import backward, forward
from gatlab.graph._topology import Topology


def run_forward(
    topology: Topology, inputs: AttentionInputs, options: AttentionOptions, log_totals: Tensor
) -> tuple[Tensor, Tensor | None]:
    launcher, x = launcher_for(topology, inputs, options), _kernel_inputs(inputs)
    heads, dim, floats = options.num_heads, x.src.shape[1], log_totals.new_empty
    walk, hubs, num_pieces = _plan.by_destination(topology, _needs_ids(x))
    # The mean of the heads is taken before rounding.
    output = (x.src.new_empty if options.concat_heads else floats)(topology.num_dst, dim)
    results = forward.Results(output, log_totals)
    pieces = forward.Results(*_piece_buffers(log_totals, num_pieces, dim, heads))
    launcher.start(
        forward.forward, walk.tasks, walk, x, launcher.slopes, num_pieces, results, pieces
    )
    if hubs is not None:
        launcher.start(forward.join_forward, hubs, hubs, results, pieces)
    if not options.concat_heads:
        output = output.view(topology.num_dst, heads, -1).mean(1).to(x.src.dtype)
    if not options.return_attention:
        return output, None
    walk, attention = _plan.by_destination(topology, True).walk, floats(heads, topology.num_edges)
    launcher.start(
        forward.write_attention,
        walk.tasks,
        walk,
        x,
        launcher.slopes,
        topology.num_edges,
        log_totals,
        attention,
    )
    return output, attention


def run_backward(
    topology: Topology,
    inputs: AttentionInputs,
    options: AttentionOptions,
    log_totals: Tensor,
    grad_output: Tensor,
    grad_attention: Tensor | None,
) -> AttentionGradients:
    launcher = launcher_for(topology, inputs, options, grad_attention is not None)
    x, heads, floats = _kernel_inputs(inputs), options.num_heads, log_totals.new_empty
    num_dst, dim = topology.num_dst, x.src.shape[1]
    common = x, launcher.slopes, topology.num_edges
    upstream = backward.Upstream(dense(grad_output), dense_or_none(grad_attention))
    with_ids = _needs_ids(x) or grad_attention is not None
    by_dst, by_src = _plan.by_destination(topology, with_ids), _plan.by_source(topology, with_ids)

    feature_dtype, weight_dtype = options.gradient_dtypes(x.src.dtype)
    grad_src = rows_like(x.src, feature_dtype)
    grad_dst = None if inputs.dst is None else rows_like(inputs.dst, feature_dtype)
    grad_edge = None if x.edge is None else rows_like(x.edge, feature_dtype)
    carry = None
    if grad_dst is None:
        carry = grad_src if feature_dtype == torch.float32 else floats(num_dst, dim)
    summaries = floats(num_dst, heads, 2 if options.v2 else 3)
    # A row per program. GAT's two walks fill different columns, and may leave rows unwritten.
    dst_rows, src_rows = launcher.programs(by_dst.walk.tasks), launcher.programs(by_src.walk.tasks)
    if options.v2 or (dst_rows == src_rows and by_dst.hubs is None):
        shares = floats(src_rows, launcher.constants.num_weights)
    else:
        rows = max(dst_rows + launcher.programs(by_dst.hubs), src_rows)
        shares = log_totals.new_zeros(rows, launcher.constants.num_weights)

    walk, hubs, num_pieces = by_dst
    to = backward.DestinationResults(grad_dst if carry is None else carry, summaries, shares)
    term_dim = dim if options.v2 else heads
    sums = backward.DestinationSums(
        *_piece_buffers(log_totals, num_pieces, heads, heads, term_dim, term_dim)
    )
    launcher.start(
        backward.backward_by_destination, walk.tasks,
        walk, *common, num_pieces, upstream, log_totals, to, sums,
    )  # fmt: skip
    if hubs is not None:
        to = to if options.v2 else to._replace(shares=shares[dst_rows:])
        launcher.start(backward.join_destinations, hubs, hubs, x, log_totals, to, sums)

    walk, hubs, num_pieces = by_src
    [pieces] = _piece_buffers(log_totals, num_pieces, dim)
    launcher.start(
        backward.backward_by_source, walk.tasks,
        walk, *common, num_pieces, upstream, summaries, carry, num_dst,
        backward.SourceResults(grad_src, grad_edge, shares), pieces,
    )  # fmt: skip
    if hubs is not None:
        launcher.start(backward.join_sources, hubs, hubs, carry, num_dst, grad_src, pieces)
    grad_weights = shares.sum(0)
    if weight_dtype != torch.float32:
        grad_weights = grad_weights.to(weight_dtype)
    return AttentionGradients(grad_src, grad_dst, grad_weights, grad_edge)


def _kernel_inputs(inputs: AttentionInputs) -> AttentionInputs:
    src, dst, weights, edge, mask = inputs
    src = dense(src)
    return AttentionInputs(
        src,
        src if dst is None else dense(dst),
        dense(weights if weights.dtype == src.dtype else weights.to(src.dtype)),
        None if edge is None else dense(edge),
        # Edges are met in random order, and each would cost one trip to memory for every head.
        None if mask is None else dense(mask.T),
    )


def _needs_ids(x: AttentionInputs) -> bool:
    return x.edge is not None or x.dropout_mask is not None


def _piece_buffers(like: Tensor, num_pieces: int, *widths: int) -> list[Tensor]:
    if num_pieces == 0:  # never touched, so any tensor of that dtype will do
        return [like] * len(widths)
    return [like.new_empty(num_pieces, width) for width in widths]
