"""What gatlab's other packages may use of this one, beyond the public names."""

from gatlab.data._files.file import MAX_BYTES, File
from gatlab.data._files.table import NameOrPosition
from gatlab.data._holders import is_networkx, node_names
from gatlab.data._pad import IGNORED, shapes_of, tensors_of
from gatlab.data._pyg import fields_of_pyg, graph_of_pyg, one_graph

__all__ = [
    "IGNORED",
    "MAX_BYTES",
    "File",
    "NameOrPosition",
    "fields_of_pyg",
    "graph_of_pyg",
    "is_networkx",
    "node_names",
    "one_graph",
    "shapes_of",
    "tensors_of",
]
