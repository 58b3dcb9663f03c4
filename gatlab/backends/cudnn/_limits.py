"""The valid calls that cuDNN refuses, or is slow at."""

import torch

from gatlab.backends._interface import AttentionOptions, Call
from gatlab.backends.cudnn._aggregation import NOT_DETERMINISTIC

# Smaller slopes are 0 to cuDNN, which takes them as fp32.
SMALLEST_SLOPE = torch.finfo(torch.float32).tiny


def unsupported(call: Call, shared_memory: int) -> str | None:
    """Why cuDNN refuses this call on a GPU with so many bytes per thread block, and the cure."""
    if call.dtype == torch.float64:
        return "It has no float64 kernels. Convert the features with .float()."
    options = call.attention
    if options is None:
        return NOT_DETERMINISTIC if torch.are_deterministic_algorithms_enabled() else None
    if options.activation == "leaky_relu" and options.activation_alpha < 0:
        return f"It needs a leaky_relu slope of 0 or more, got {options.activation_alpha}."
    if _shared_memory_needed(call, options) > shared_memory:
        return "The features are too wide for this GPU's shared memory. Use narrower heads."
    return None


def _shared_memory_needed(call: Call, options: AttentionOptions) -> int:
    """An upper bound in bytes, fitted to the widths at which cuDNN 9.29 starts to fail.

    It has to be known beforehand, since backward needs more than forward.
    """
    width, edge_width = call.node_dim // options.num_heads, call.edge_dim // options.num_heads
    if options.v2:
        needed = 96 * width
    elif options.needs_grad:
        needed = 192 * width + 64 * edge_width
    else:
        needed = 128 * width + 32 * edge_width
    if options.needs_grad and options.deterministic:
        needed = max(needed, 32 * call.node_dim)
    return needed + 4096


def is_slow_hub(max_in_degree: int, num_edges: int) -> bool:
    """Whether one node's backward pass takes milliseconds, and longer than all the others'."""
    return max_in_degree >= 2000 and max_in_degree * max_in_degree > 4 * num_edges


SLOW_HUB = "cuDNN's backward pass takes time quadratic in a node's in-degree"
