"""Dropout of the attention: a seed for kernels that draw it themselves, and otherwise a mask."""

import torch
from torch import Tensor

from gatlab.backends.internal import BACKENDS
from gatlab.scores.internal import AttentionCall, dropout_rule


def with_seed(call: AttentionCall) -> AttentionCall:
    """PyTorch draws it, so it follows ``manual_seed``, checkpointing and ``torch.compile``."""
    return call._replace(dropout_seed=torch.randint(2**62, (), device=call.topology.device))


def with_mask(call: AttentionCall, backend: str) -> AttentionCall:
    """The same call with its dropout in ``dropout_mask``: the backend's for the seed, if any."""
    p, topology = call.options.dropout, call.topology
    if p == 0:
        return call
    shape = call.options.num_heads, topology.num_edges
    draw = BACKENDS[backend].dropout_draws
    if draw is None or call.dropout_seed is None:
        mask = dropout_factors(shape, p, call.inputs.key)
    else:
        draws = draw(call.dropout_seed, shape[0] * shape[1]).view(shape[::-1]).T
        threshold, kept = dropout_rule(p)
        mask = topology.to_edge_order((draws >= threshold).float() * kept)
    given = call.inputs.dropout_mask
    return call._replace(
        inputs=call.inputs._replace(dropout_mask=mask if given is None else mask * given),
        options=call.options._replace(dropout=0.0),
        dropout_seed=None,
    )


def dropout_factors(shape: tuple[int, ...], p: float, like: Tensor) -> Tensor:
    """0 with probability ``p``, else ``1 / (1 - p)``; in fp32 at least.

    On a CPU, comparing uniform numbers takes less than half the time of ``F.dropout``'s draws.
    """
    dtype = torch.promote_types(like.dtype, torch.float32)
    return torch.rand(shape, dtype=dtype, device=like.device).ge_(p).mul_(dropout_rule(p)[1])
