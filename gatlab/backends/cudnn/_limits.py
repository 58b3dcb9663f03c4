"""The valid calls that cuDNN refuses, or is slow at."""

import torch

from gatlab.backends._interface import Call
from gatlab.backends.cudnn._aggregation import NOT_DETERMINISTIC

# Smaller slopes are 0 to cuDNN, which takes them as fp32.
SMALLEST_SLOPE = torch.finfo(torch.float32).tiny


def unsupported(call: Call) -> str | None:
    """Why cuDNN refuses this call on any GPU, and the cure."""
    if call.dtype == torch.float64:
        return "It has no float64 kernels. Convert the features with .float()."
    options = call.attention
    if options is None:
        return NOT_DETERMINISTIC if torch.are_deterministic_algorithms_enabled() else None
    if options.activation == "leaky_relu" and options.activation_alpha < 0:
        return f"It needs a leaky_relu slope of 0 or more, got {options.activation_alpha}."
    return None


def is_slow_hub(max_in_degree: int, num_edges: int) -> bool:
    """Whether one node's backward pass takes milliseconds, and longer than all the others'."""
    return max_in_degree >= 2000 and max_in_degree * max_in_degree > 4 * num_edges


SLOW_HUB = "cuDNN's backward pass takes time quadratic in a node's in-degree"
