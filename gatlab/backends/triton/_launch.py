"""Starting kernels. Importing this imports Triton."""

import functools
from typing import Any

import numpy as np
import torch

from gatlab._torch_private import current_gpu
from gatlab.backends.triton._tiling import constants
from gatlab.backends.triton._triton_private import handles_of, start_compiled
from gatlab.backends.triton.kernels.activations import Slopes
from gatlab.backends.triton.kernels.backward import DestinationSums, SourceSums
from gatlab.backends.triton.kernels.dropout import Dropout
from gatlab.backends.triton.kernels.forward import PartialSum
from gatlab.scores.internal import AttentionCall, dropout_rule

HEADS_FIRST = ("score_bias", "score_weight", "dropout_mask")  # inputs that are [heads, edges]
_MOST_LAUNCHERS = 1024
_LAUNCHERS: dict[tuple[Any, ...], "Launcher"] = {}


class Kernels:
    """Starts kernels on one GPU. Each must always get arguments of the same types."""

    def __init__(self, gpu: int, per_program: int, head_tiles: int = 1, **options: Any) -> None:
        self._gpu, self._per_program, self._head_tiles = gpu, per_program, head_tiles
        # Triton 3.9 warns unless fusion is asked for or refused.
        self._options = options | {"enable_fp_fusion": True}
        self._compiled: dict[str, Any] = {}

    def start(self, kernel: Any, count: int, *arguments: Any) -> None:
        """With enough programs for so many items."""
        gpu, handles = self._gpu, self._compiled.get(kernel.__name__)
        grid = -(-count // self._per_program), self._head_tiles, 1
        if handles and current_gpu() == gpu and start_compiled(handles, grid, gpu, arguments):
            return
        # Triton launches on the current GPU, wherever its arguments are. Its interpreter computes
        # with NumPy, which would warn of the infinities that mask edges, and returns None.
        with torch.cuda.device(gpu), np.errstate(all="ignore"):
            self._compiled[kernel.__name__] = handles_of(kernel[grid](*arguments, **self._options))


class Launcher(Kernels):
    """The kernels for one kind of call. Their items are tasks."""

    def __init__(self, call: AttentionCall) -> None:
        C = self.constants = constants(call.options, call.inputs)
        gpu, head_tiles = call.topology.gpu, -(-C.heads // C.tile_heads)
        super().__init__(gpu, C.tile_tasks, head_tiles, num_warps=C.warps, maxnreg=C.registers)
        alpha, activation = call.options.activation_alpha, call.options.activation
        self.slopes = Slopes(
            alpha if activation == "scalar" else 1.0, 1.0 if activation == "linear" else alpha
        )
        threshold, kept = dropout_rule(call.options.dropout)
        self.dropout = functools.partial(Dropout, threshold=float(threshold), kept=kept)
        self.transposes = any(getattr(call.inputs, name) is not None for name in HEADS_FIRST)
        # A graph without hubs runs the same kernels, which then never touch these.
        empty = call.inputs.key.new_empty(0, dtype=torch.float32)
        self.no_partial_sums = PartialSum(empty, empty, empty)
        self.no_destination_sums = DestinationSums(empty, empty, empty, empty)
        self.no_source_sums = SourceSums(empty, None if call.inputs.value is None else empty)


def launcher_for(call: AttentionCall, grad_attention: bool = False) -> Launcher:
    x = call.inputs
    # This must fix the constants, the type of every kernel argument, and which of them are None.
    kind = (
        call.options, call.topology.gpu, call.topology.indices.dtype, x.key.dtype,
        x.key.shape[1], 0 if x.edge is None else x.edge.shape[1], x.query is None, x.value is None,
        x.score_bias is None, x.score_weight is None, x.dropout_mask is None, grad_attention,
        call.added is not None and call.added.ndim,
    )  # fmt: skip
    launcher = _LAUNCHERS.get(kind)
    if launcher is None:
        if len(_LAUNCHERS) >= _MOST_LAUNCHERS:  # as when alpha changes in every step
            _LAUNCHERS.clear()
        launcher = _LAUNCHERS[kind] = Launcher(call)
    return launcher
