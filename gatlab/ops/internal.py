"""What gatlab's other packages may use of this one, beyond the public names."""

from gatlab.ops._dropout import dropout_factors
from gatlab.ops._explain import OPERATIONS, checked_call
from gatlab.ops._whole_layer import cpu_projects_edges, whole_layer

__all__ = ["OPERATIONS", "checked_call", "cpu_projects_edges", "dropout_factors", "whole_layer"]
