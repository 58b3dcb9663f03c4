"""What gatlab's other packages may use of this one, beyond the public names.

Setting cuDNN up loads more, so that is in ``gatlab.backends.cudnn.internal``.
"""

from gatlab.backends._buffers import allocate_gradients, allocate_results
from gatlab.backends._choice import BACKENDS, choose, explain
from gatlab.backends._converting import convert
from gatlab.backends._interface import (
    AggregationCall,
    AggregationInputs,
    Saved,
)
from gatlab.backends.cudnn import _aggregation as cudnn_aggregation
from gatlab.backends.cudnn._bare import BareCudnn
from gatlab.backends.cudnn._limits import SLOW_HUB
from gatlab.backends.emulated._sums import ARRIVALS
from gatlab.backends.reference import _backend as reference
from gatlab.backends.reference import equations
from gatlab.backends.triton._interpreting import ATOMIC, LOAD, STORE, CannotWatchError, interpret
from gatlab.backends.triton._requirements import interpreter_is_asked_for

__all__ = [
    "ARRIVALS",
    "ATOMIC",
    "BACKENDS",
    "LOAD",
    "SLOW_HUB",
    "STORE",
    "AggregationCall",
    "AggregationInputs",
    "BareCudnn",
    "CannotWatchError",
    "Saved",
    "allocate_gradients",
    "allocate_results",
    "choose",
    "convert",
    "cudnn_aggregation",
    "equations",
    "explain",
    "interpret",
    "interpreter_is_asked_for",
    "reference",
]
