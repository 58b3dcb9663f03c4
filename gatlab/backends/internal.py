"""What gatlab's other packages may use of this one, beyond the public names.

Setting cuDNN up loads more, so that is in ``gatlab.backends.cudnn.internal``.
"""

from gatlab.backends import _projections as projections
from gatlab.backends._buffers import allocate_gradients, allocate_results, are_dense, dense
from gatlab.backends._choice import BACKENDS, choose, explain
from gatlab.backends._interface import (
    AggregationCall,
    AggregationInputs,
    Saved,
)
from gatlab.backends._projections import Layer, Projected, layer_of
from gatlab.backends.cpu import _projections as cpu_projections
from gatlab.backends.cudnn import _aggregation as cudnn_aggregation
from gatlab.backends.cudnn._bare import BareCudnn
from gatlab.backends.cudnn._limits import SLOW_HUB
from gatlab.backends.emulated._sums import ARRIVALS
from gatlab.backends.reference import _backend as reference
from gatlab.backends.reference import equations
from gatlab.backends.triton._backend import layer_kernels
from gatlab.backends.triton._interpreting import ATOMIC, LOAD, STORE, CannotWatchError, interpret
from gatlab.backends.triton._requirements import interpreter_is_asked_for
from gatlab.backends.triton._tiling import WIDEST_HEAD

__all__ = [
    "ARRIVALS",
    "ATOMIC",
    "BACKENDS",
    "LOAD",
    "SLOW_HUB",
    "STORE",
    "WIDEST_HEAD",
    "AggregationCall",
    "AggregationInputs",
    "BareCudnn",
    "CannotWatchError",
    "Layer",
    "Projected",
    "Saved",
    "allocate_gradients",
    "allocate_results",
    "are_dense",
    "choose",
    "cpu_projections",
    "cudnn_aggregation",
    "dense",
    "equations",
    "explain",
    "interpret",
    "interpreter_is_asked_for",
    "layer_kernels",
    "layer_of",
    "projections",
    "reference",
]
