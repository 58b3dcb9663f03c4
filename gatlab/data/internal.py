"""What gatlab's other packages may use of this one, beyond the public names."""

from gatlab.data._dataset import is_networkx, node_names
from gatlab.data._files.cells import keyword, number, text_of
from gatlab.data._files.delimited import Layout, split
from gatlab.data._files.file import MAX_BYTES, NODES_HINT, File
from gatlab.data._files.formats import load
from gatlab.data._files.table import NameOrPosition, Table
from gatlab.data._pad import IGNORED, shapes_of, tensors_of
from gatlab.data._pyg import as_feature_matrix, edge_weights, fields_of_pyg, graph_of_pyg, one_graph

__all__ = [
    "IGNORED",
    "MAX_BYTES",
    "NODES_HINT",
    "File",
    "Layout",
    "NameOrPosition",
    "Table",
    "as_feature_matrix",
    "edge_weights",
    "fields_of_pyg",
    "graph_of_pyg",
    "is_networkx",
    "keyword",
    "load",
    "node_names",
    "number",
    "one_graph",
    "shapes_of",
    "split",
    "tensors_of",
    "text_of",
]
