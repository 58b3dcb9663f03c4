"""What Triton does for a layer beside its attention, to spare it launches."""

from gatlab.backends.triton._grouping import convert_by_counting
from gatlab.backends.triton._loop_features import append_loop_features
from gatlab.backends.triton._projections import gradients, project

__all__ = ["append_loop_features", "convert_by_counting", "gradients", "project"]
