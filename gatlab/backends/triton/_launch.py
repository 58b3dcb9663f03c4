"""Starting kernels. Importing this imports Triton."""

import functools
from typing import Any

import torch
from torch import Tensor
from triton import knobs

from gatlab.backends._interface import AttentionInputs, AttentionOptions
from gatlab.backends.triton._tiling import constants
from gatlab.backends.triton.kernels.scores import Slopes
from gatlab.graph._topology import Topology

_NO_HOOKS = (None, None, None)  # what a profiler is told, and its calls before and after


class Launcher:
    """Starts the kernels for one kind of call.

    At every launch Triton inspects each argument to find the compiled kernel, which takes several
    times as long as a small graph's kernels run. Calls of one kind always find the same, so it is
    kept here.
    """

    def __init__(
        self, options: AttentionOptions, node_dim: int, edge_dim: int, item_bytes: int, device: int
    ) -> None:
        self.constants = constants(options, node_dim, edge_dim, item_bytes, interpreted=device < 0)
        alpha, activation = options.activation_alpha, options.activation
        below = {"leaky_relu": alpha, "scalar": alpha, "relu": 0.0}.get(activation, 1.0)
        self.slopes = Slopes(alpha if activation == "scalar" else 1.0, below)
        self._head_tiles = -(-options.num_heads // self.constants.tile_heads)
        self._device = device
        self._compiled: dict[str, Any] = {}

    def programs(self, tasks: Tensor | None) -> int:
        """How many programs share out these tasks, for each tile of heads."""
        return 0 if tasks is None else tasks.shape[0] // self.constants.tile_tasks

    def start(self, kernel: Any, tasks: Tensor, *arguments: Any) -> None:
        C, compiled = self.constants, self._compiled.get(kernel.__name__)
        grid = tasks.shape[0] // C.tile_tasks, self._head_tiles, 1
        hook = knobs.runtime.launch_enter_hook
        if compiled is None or getattr(hook, "calls", hook):  # a profiler wants the long way
            self._compiled[kernel.__name__] = kernel[grid](  # the interpreter returns None
                *arguments, C, num_warps=C.warps, maxnreg=C.registers, enable_fp_fusion=True
            )
            return
        stream = torch._C._cuda_getCurrentRawStream(self._device)
        compiled.run(
            *grid, stream, compiled.function, compiled.packed_metadata, *_NO_HOOKS, *arguments, C
        )


def launcher_for(
    topology: Topology, x: AttentionInputs, options: AttentionOptions, grad_attention: bool = False
) -> Launcher:
    src, dst, _, edge, mask = x
    edge_dim = 0 if edge is None else edge.shape[1]
    # With the other arguments, this must fix every kernel argument's type, and which are None.
    variant = topology.indices.dtype, dst is None, mask is None, grad_attention
    return _launcher(options, src.shape[1], edge_dim, src.dtype, src.get_device(), variant)


@functools.lru_cache(maxsize=1024)
def _launcher(
    options: AttentionOptions, node_dim: int, edge_dim: int, dtype: torch.dtype, device: int, _: Any
) -> Launcher:
    return Launcher(options, node_dim, edge_dim, dtype.itemsize, device)
