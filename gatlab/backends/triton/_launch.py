"""Allocates a call's buffers and starts its kernels. Importing this imports Triton."""

from typing import Any

import torch
from torch import Tensor

from gatlab.backends import _buffers as buffers
from gatlab.backends._interface import AttentionGradients, AttentionInputs, AttentionOptions
from gatlab.backends.triton import _plan
from gatlab.backends.triton._tiling import Constants, constants, for_hubs
from gatlab.backends.triton.kernels import backward, forward
from gatlab.backends.triton.kernels.scores import Slopes
from gatlab.graph._topology import Topology


def run_forward(
    topology: Topology, inputs: AttentionInputs, options: AttentionOptions, log_totals: Tensor
) -> tuple[Tensor, Tensor | None]:
    x, heads, dim = _kernel_inputs(inputs), options.num_heads, inputs.src.shape[1]
    walk, plan = _plan.by_destination(topology, _needs_ids(x))
    C, floats = _constants("forward", x, options), log_totals.new_empty
    # The mean of the heads is taken before rounding.
    output = (x.src.new_empty if options.concat_heads else floats)(topology.num_dst, dim)
    results = forward.Results(output, log_totals)
    pieces = forward.Results(floats(plan.num_pieces, dim), floats(plan.num_pieces, heads))
    common = x, _slopes(options), topology.num_edges
    _start(forward.forward, plan.tasks, C, walk, *common, plan.num_pieces, results, pieces)
    if plan.hubs is not None:
        _start(forward.join_forward, plan.hubs, for_hubs(C), plan.hubs, results, pieces)
    if not options.concat_heads:
        output = output.view(topology.num_dst, heads, -1).mean(1).to(x.src.dtype)
    if not options.return_attention:
        return output, None
    walk, attention = _plan.by_destination(topology, True)[0], floats(heads, topology.num_edges)
    _start(forward.write_attention, plan.tasks, C, walk, *common, log_totals, attention)
    return output, attention


def run_backward(
    topology: Topology,
    inputs: AttentionInputs,
    options: AttentionOptions,
    log_totals: Tensor,
    grad_output: Tensor,
    grad_attention: Tensor | None,
) -> AttentionGradients:
    x, heads, dim = _kernel_inputs(inputs), options.num_heads, inputs.src.shape[1]
    upstream = backward.Upstream(buffers.dense(grad_output), buffers.dense_or_none(grad_attention))
    feature_dtype, weight_dtype = options.gradient_dtypes(x.src.dtype)
    grads = buffers.allocate_gradients(inputs, feature_dtype, torch.float32)
    with_ids, floats = _needs_ids(x) or grad_attention is not None, log_totals.new_empty
    common = x, _slopes(options), topology.num_edges
    carry = None
    if grads.dst is None:
        carry = grads.src if feature_dtype == torch.float32 else floats(topology.num_dst, dim)

    walk, plan = _plan.by_destination(topology, with_ids)
    C = _constants("destination", x, options)
    programs = C.grid(len(plan.tasks))[0]
    hub_programs = 0 if plan.hubs is None else C.grid(len(plan.hubs))[0]
    summaries = floats(topology.num_dst, heads, 2 if options.v2 else 3)
    shares = None if options.v2 else floats(hub_programs + programs, dim)
    by_dst = backward.DestinationResults(
        grads.dst if carry is None else carry,
        summaries,
        shares,
    )
    term_dim = dim if options.v2 else heads
    sums = backward.DestinationSums(
        *(floats(plan.num_pieces, size) for size in (heads, heads, term_dim, term_dim))
    )
    _start(
        backward.backward_by_destination, plan.tasks, C,
        walk, *common, plan.num_pieces, upstream, log_totals, by_dst, sums,
    )  # fmt: skip
    if plan.hubs is not None:
        hub_shares = None if shares is None else shares[programs:]
        _start(
            backward.join_destinations, plan.hubs, for_hubs(C),
            plan.hubs, x, log_totals, by_dst._replace(shares=hub_shares), sums,
        )  # fmt: skip
    if shares is not None:
        torch.sum(shares, 0, out=grads.weights[dim : 2 * dim])

    walk, plan = _plan.by_source(topology, with_ids)
    C = _constants("source", x, options)
    programs = C.grid(len(plan.tasks))[0]
    edge_shares = None if options.v2 or x.edge is None else floats(programs, x.edge.shape[1])
    by_src = backward.SourceResults(grads.src, grads.edge, floats(programs, dim), edge_shares)
    pieces = floats(plan.num_pieces, dim)
    _start(
        backward.backward_by_source, plan.tasks, C,
        walk, *common, plan.num_pieces, upstream, summaries,
        carry, topology.num_dst, by_src, pieces,
    )  # fmt: skip
    if plan.hubs is not None:
        _start(
            backward.join_sources, plan.hubs, for_hubs(C),
            plan.hubs, carry, topology.num_dst, grads.src, pieces,
        )  # fmt: skip
    torch.sum(by_src.shares, 0, out=grads.weights[:dim])
    if edge_shares is not None:
        torch.sum(edge_shares, 0, out=grads.weights[2 * dim :])
    return grads._replace(weights=grads.weights.to(weight_dtype))


def _start(kernel: Any, tasks: Tensor, C: Constants, *arguments: Any) -> None:
    kernel[C.grid(tasks.shape[0])](
        *arguments, C, num_warps=C.warps, maxnreg=C.maxnreg, enable_fp_fusion=True
    )


def _kernel_inputs(inputs: AttentionInputs) -> AttentionInputs:
    x = buffers.dense_inputs(inputs)
    return x._replace(dst=x.src) if x.dst is None else x


def _needs_ids(x: AttentionInputs) -> bool:
    return x.edge is not None or x.dropout_mask is not None


def _constants(kernel: str, x: AttentionInputs, options: AttentionOptions) -> Constants:
    heads, activation = options.num_heads, options.activation
    return constants(
        kernel,
        options.v2,
        activation if activation in ("sigmoid", "tanh", "elu") else "kinked",
        options.concat_heads,
        heads,
        x.src.shape[1] // heads,
        0 if x.edge is None else x.edge.shape[1] // heads,
        x.src.dtype.itemsize,
        x.src.is_cpu,
    )


def _slopes(options: AttentionOptions) -> Slopes:
    alpha, activation = options.activation_alpha, options.activation
    below = {"leaky_relu": alpha, "scalar": alpha, "relu": 0.0}.get(activation, 1.0)
    return Slopes(alpha if activation == "scalar" else 1.0, below)
