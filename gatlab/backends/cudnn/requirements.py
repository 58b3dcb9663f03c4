"""What cuDNN needs: a GPU, the library and its compiler, and a call within its limits."""

import functools
from typing import Any

import torch

from gatlab._torch_private import constant_for_compiler
from gatlab.backends.cudnn._toolkit import find_toolkit
from gatlab.backends.cudnn.aggregation import NOT_DETERMINISTIC
from gatlab.backends.cudnn.discovery import find_cudnn
from gatlab.backends.interface import BackendError, BackendStatus, Call
from gatlab.scores import SCORES
from gatlab.scores.score import AttentionCall, CudnnFunctions

SLOW_HUB = "cuDNN's backward pass takes time quadratic in a node's in-degree"
_SHARED_MEMORY_MARGIN = 4096
_FUNCTIONS = {score.operation: score.cudnn for score in SCORES.values()} | {
    "agg_simple": CudnnFunctions("cudnnGnnAggSimple", "agg_simple", "9.28"),
    "agg_hg_basis_post": CudnnFunctions("cudnnGnnAggHgBasisPost", "agg_hg_basis_post", "9.29"),
}


def status() -> BackendStatus:
    if torch.cuda.is_available():
        reason = _why_not_on(torch.cuda.current_device())
        if reason is not None:
            return BackendStatus("cudnn", False, reason)
        _look_at_gpu.cache_clear()  # it may have been installed a moment ago
        operations = tuple(name for name in _FUNCTIONS if not why_not_has(name))
        return BackendStatus("cudnn", True, _description(), operations)
    if torch.version.cuda is None:
        cause = "It needs an NVIDIA GPU and a CUDA build of torch, and this is a CPU build."
    else:
        cause = "It needs an NVIDIA GPU, and torch sees none. Check `nvidia-smi`."
    try:
        return BackendStatus("cudnn", False, f"{cause} Found {_description()}")
    except BackendError as error:
        return BackendStatus("cudnn", False, f"{cause} On a machine with one: {error}")


def why_not_has(*operations: str) -> str | None:
    """A library that is new enough for GAT may still lack later operations."""
    cudnn = find_cudnn()
    missing = [op for op in operations if not cudnn.library.has(f"{_FUNCTIONS[op].symbol}Backward")]
    if not missing:
        return None
    cure = "Run `gatlab cudnn install --force`."
    if cudnn.origin == "GATLAB_CUDNN":
        cure = "Point GATLAB_CUDNN at a newer one, or unset it and run `gatlab cudnn install`."
    found = f"cuDNN {cudnn.version}" if cudnn.version else "the one that was found"
    names, since = " and ".join(missing), _FUNCTIONS[missing[-1]].since
    return f"{names} need{'s' * (len(missing) == 1)} cuDNN {since} or newer, not {found}. {cure}"


@constant_for_compiler
def look_at_gpu(gpu: int, operation: str) -> tuple[str | None, int]:
    """Why cuDNN cannot run an operation on a GPU, and that GPU's shared memory per thread block."""
    return _look_at_gpu(gpu, operation)


@functools.cache  # too slow to repeat in every call
def _look_at_gpu(gpu: int, operation: str) -> tuple[str | None, int]:
    reason = _why_not_on(gpu) or why_not_has(operation)
    if reason is not None:
        return reason, 0
    properties: Any = torch.cuda.get_device_properties(gpu)
    return None, properties.shared_memory_per_block_optin


def _description() -> str:
    return f"{find_cudnn()}. {why_not_has(*_FUNCTIONS) or ''}".rstrip()


def _why_not_on(gpu: int) -> str | None:
    if torch.version.hip:
        return "It needs an NVIDIA GPU."
    capability = torch.cuda.get_device_capability(gpu)
    if capability < (8, 0):
        return (
            f"It needs compute capability 8.0 (Ampere) or newer, but "
            f"{torch.cuda.get_device_name(gpu)} has {capability[0]}.{capability[1]}."
        )
    try:
        cudnn = find_cudnn()
        find_toolkit(cudnn.path, cudnn.cuda)
    except BackendError as error:
        return str(error)
    return None


def operation_of(call: Any) -> str:
    if isinstance(call, AttentionCall):
        return call.options.score.operation
    return "agg_hg_basis_post" if call.aggr == "basis" else "agg_simple"


def why_not_call(call: Call, shared_memory: int) -> str | None:
    """Why cuDNN refuses this call on a GPU with so many bytes per thread block, and the cure."""
    if not isinstance(call, AttentionCall):
        if operation_of(call) == "agg_hg_basis_post" and call.inputs.any().dtype != torch.float32:
            return "It has this operation in float32 only. Convert the features with .float()."
        return NOT_DETERMINISTIC if torch.are_deterministic_algorithms_enabled() else None
    options = call.options
    if options.activation == "leaky_relu" and options.activation_alpha < 0:
        return f"It needs a leaky_relu slope of 0 or more, got {options.activation_alpha}."
    # This has to be known beforehand, since backward needs more than forward.
    if _shared_memory_needed(call) + _SHARED_MEMORY_MARGIN > shared_memory:
        return "The features are too wide for this GPU's shared memory. Use narrower heads."
    return None


def _shared_memory_needed(call: AttentionCall) -> int:
    """An upper bound in bytes, fitted to the widths at which cuDNN 9.29 starts to fail."""
    x, options = call.inputs, call.options
    gat = (192, 64) if options.needs_grad else (128, 32)
    per_feature = {"gat": gat, "gat_v2": (96, 0), "dot_product": (64, 0)}[options.score.name]
    edge_dim = 0 if x.edge is None else x.edge.shape[1]
    needed = (per_feature[0] * x.key.shape[1] + per_feature[1] * edge_dim) // options.num_heads
    if options.needs_grad and options.deterministic:
        return max(needed, 32 * x.key.shape[1])
    return needed


def trains_on_hub(call: AttentionCall) -> bool:
    """Whether one node's backward pass will take milliseconds, and longer than all the others'."""
    derived = call.topology.derived
    if not call.options.needs_grad or derived is None:
        return False
    degree = derived.max_in_degree or 0
    return degree >= 2000 and degree * degree > 4 * call.topology.num_edges
