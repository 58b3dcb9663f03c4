"""What a kernel is compiled for, and starting it quickly. Importing this imports Triton."""

import functools
import hashlib
import importlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import numpy as np
import torch
import triton
from torch import Tensor

from gatlab.backends.triton.dropout import Dropout
from gatlab.backends.triton.scores import Slopes
from gatlab.scores.score import AttentionCall, AttentionInputs, AttentionOptions, dropout_rule

T = TypeVar("T")

# Task lists are padded to a multiple of this, so that no tile mixes chunks with whole nodes.
TASK_MULTIPLE = 128
_TWO_SLOPES = ("linear", "scalar", "leaky_relu")

# From a sweep on an H100. A warp loads 512 bytes at once, 16 per thread: part of one node's row, or
# several short rows. It loads four such rows before it uses the first, which takes more registers
# than the compiler would choose by itself.
_WARP_BYTES, _ROWS_IN_FLIGHT, _REGISTERS = 512, 4, 128
_CACHE_LINE = 128
_INTERPRETED_THREAD_FEATURES = 1

HEADS_FIRST = ("score_bias", "score_weight", "dropout_mask")  # inputs that are [heads, edges]
_MAX_LAUNCHERS = 1024
_LAUNCHERS: dict[tuple[Any, ...], "Launcher"] = {}
_NO_HOOKS = (None, None, None)  # what a profiler is told, and its calls before and after
_SEVERAL_GPUS = torch.cuda.device_count() > 1


@dataclass(frozen=True)
class Constants:
    """The ``C`` of the kernels. None depends on the graph, so a new one compiles nothing."""

    score: ModuleType = field(repr=False)  # a file in `scores`
    # Triton's disk cache goes by this class's text, and cannot see the code behind `score`.
    score_version: str
    activation: str  # "two_slopes" for all that are two straight lines
    scale: float  # of the dot product
    concat_heads: bool
    attention_after_dropout: bool
    bias_step: int  # 1 if the bias has a row for each node, 0 if it has one for all
    heads: int
    width: int  # of a head
    edge_width: int
    term_width: int
    num_weights: int
    lse_parts: int
    summary_size: int
    # A tile's sides are powers of two.
    tile_tasks: int
    tile_heads: int
    tile_width: int
    tile_edge_width: int
    tile_term_width: int
    thread_features: int  # that a thread holds of one row
    unroll: int  # edges per iteration of a loop
    warps: int
    registers: int | None


def constants(
    options: AttentionOptions, x: AttentionInputs, bias: Tensor | None, lse_parts: int
) -> Constants:
    score = importlib.import_module(f"{__package__}.scores.{options.score.name}")
    heads, node_dim = options.num_heads, x.key.shape[1]
    edge_dim = 0 if x.edge is None else x.edge.shape[1]
    width, edge_width = node_dim // heads, edge_dim // heads
    term_width = 1 if score.TERM_IS_A_NUMBER else width

    tile_width, tile_edge_width = _round_up(width), _round_up(edge_width)
    widest = max(tile_width, tile_edge_width)
    thread_features = min(_WARP_BYTES // 32 // x.key.itemsize, tile_width)
    warp_features = 32 * thread_features
    tile_heads = min(_round_up(heads), max(warp_features // widest, 1))
    rows_per_edge = 1 if x.value is None else 2
    # The tiles of heads run one after the other. With half the heads, two rows per edge take as
    # much of the cache as one does.
    if rows_per_edge == 2 and tile_heads > 1 and tile_heads * widest * x.key.itemsize > _CACHE_LINE:
        tile_heads //= 2
    tile_tasks = max(warp_features // (tile_heads * widest), 1)
    warps = min(max(widest // warp_features, 1), 16)
    several_loads = widest > warps * warp_features  # per thread and row
    if x.key.is_cpu:  # the interpreter takes as long for a large tile or load as for a small one
        thread_features = _INTERPRETED_THREAD_FEATURES
        tile_tasks = min(_round_up(2**15 // (tile_heads * widest)), TASK_MULTIPLE)
    return Constants(
        score=score,
        score_version=f"{options.score.name}_{_hash_of_kernels()}",
        activation="two_slopes" if options.activation in _TWO_SLOPES else options.activation,
        scale=width**-0.5 if options.norm_by_dim else 1.0,
        concat_heads=options.concat_heads or heads == 1,
        attention_after_dropout=options.score.attention_after_dropout,
        bias_step=int(bias is not None and bias.ndim == 2),
        heads=heads,
        width=width,
        edge_width=edge_width,
        term_width=term_width,
        num_weights=sum(options.score.weight_parts(node_dim, edge_dim).values()),
        lse_parts=lse_parts,
        summary_size=lse_parts + 1 + score.TERM_IS_A_NUMBER,
        tile_tasks=tile_tasks,
        tile_heads=tile_heads,
        tile_width=tile_width,
        tile_edge_width=tile_edge_width,
        tile_term_width=_round_up(term_width),
        thread_features=thread_features,
        unroll=1 if several_loads or edge_dim else _ROWS_IN_FLIGHT // rows_per_edge,
        warps=warps,
        registers=None if several_loads else _REGISTERS,
    )


@functools.cache
def _hash_of_kernels() -> str:
    files = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


def _round_up(size: int) -> int:
    """To a power of two."""
    return 1 << max(size - 1, 0).bit_length()


class Kernels:
    """Starts kernels on one GPU. Each must always get arguments of the same types."""

    def __init__(self, gpu: int, per_program: int, head_tiles: int = 1, **options: Any) -> None:
        self._gpu, self._per_program, self._head_tiles = gpu, per_program, head_tiles
        # Triton 3.9 warns unless fusion is asked for or refused.
        self._options = options | {"enable_fp_fusion": True}
        self._compiled: dict[str, Any] = {}

    def start(self, kernel: Any, count: int, *arguments: Any) -> None:
        """With enough programs for so many items."""
        gpu, compiled = self._gpu, self._compiled.get(kernel.__name__)
        grid = -(-count // self._per_program), self._head_tiles, 1
        if compiled and start_compiled(compiled, grid, gpu, arguments):
            return
        # Triton launches on the current GPU, wherever its arguments are. Its interpreter computes
        # with NumPy, which would warn of the infinities that mask edges, and returns None.
        with torch.cuda.device(gpu), np.errstate(all="ignore"):
            launched = kernel[grid](*arguments, **self._options)
        self._compiled[kernel.__name__] = handles_of(launched)


def handles_of(compiled: Any) -> tuple[Any, ...] | None:
    """What ``start_compiled`` needs of a launch's result. These parts of Triton are private."""
    try:
        handles = compiled.run, compiled.function, compiled.packed_metadata
        return *handles, triton.runtime.driver.active.get_current_stream
    except AttributeError:
        return None


def start_compiled(
    handles: tuple[Any, ...], grid: tuple[int, int, int], gpu: int, arguments: tuple[Any, ...]
) -> bool:
    """Starts a kernel that Triton has compiled for these types. False if it could not.

    The caller then takes the public route, ``kernel[grid](...)``. That inspects each argument to
    find the compiled kernel, which takes several times as long as a small graph's kernels run.
    """
    run, function, metadata, current_stream = handles
    try:
        hook = triton.knobs.runtime.launch_enter_hook
        if getattr(hook, "calls", hook):  # a profiler wants to see the launch
            return False
        if _SEVERAL_GPUS and torch.cuda.current_device() != gpu:
            return False
        run(*grid, current_stream(gpu), function, metadata, *_NO_HOOKS, *arguments)
    except (AttributeError, TypeError):  # both come before anything is launched
        return False
    return True


class Launcher(Kernels):
    """The attention kernels for one kind of call. Their items are tasks."""

    def __init__(self, call: AttentionCall, lse_parts: int) -> None:
        C = self.constants = constants(call.options, call.inputs, call.bias, lse_parts)
        gpu, head_tiles = call.topology.gpu, -(-C.heads // C.tile_heads)
        super().__init__(gpu, C.tile_tasks, head_tiles, num_warps=C.warps, maxnreg=C.registers)
        alpha, activation = call.options.activation_alpha, call.options.activation
        self.slopes = Slopes(
            alpha if activation == "scalar" else 1.0, 1.0 if activation == "linear" else alpha
        )
        threshold, scale = dropout_rule(call.options.dropout)
        self.dropout = functools.partial(Dropout, threshold=float(threshold), scale=scale)
        self.heads_first = [name for name in HEADS_FIRST if getattr(call.inputs, name) is not None]
        self._floats = call.inputs.key.new_empty(0, dtype=torch.float32)
        self._no_chunks: dict[Any, Any] = {}

    def row_per_edge(self, x: AttentionInputs) -> AttentionInputs:
        """Stored heads first, each edge would cost one fetch per head."""
        return x._replace(**{name: getattr(x, name).T for name in self.heads_first})

    def chunk_buffers(self, record: Callable[..., T], num_chunks: int, *widths: int) -> T:
        """A matrix for each of the partial sums that the chunks of hubs leave."""
        if num_chunks:
            return record(*[self._floats.new_empty(num_chunks, width) for width in widths])
        if record not in self._no_chunks:  # the same kernels run, and never touch these
            self._no_chunks[record] = record(*[self._floats] * len(widths))
        return self._no_chunks[record]


def launcher_for(call: AttentionCall, saved_lse: Tensor, grad_attention: bool = False) -> Launcher:
    x, bias = call.inputs, call.bias
    # This must fix the constants, the type of every kernel argument, and which of them are None.
    kind = (
        call.options, call.topology.gpu, call.topology.indices.dtype, x.key.dtype,
        x.key.shape[1], 0 if x.edge is None else x.edge.shape[1], x.query is None, x.value is None,
        x.score_bias is None, x.score_weight is None, x.dropout_mask is None, grad_attention,
        None if bias is None else (bias.ndim, bias.dtype),
    )  # fmt: skip
    launcher = _LAUNCHERS.get(kind)
    if launcher is None:
        if len(_LAUNCHERS) >= _MAX_LAUNCHERS:  # as when alpha changes in every step
            _LAUNCHERS.clear()
        launcher = _LAUNCHERS[kind] = Launcher(call, saved_lse.shape[2])
    return launcher
