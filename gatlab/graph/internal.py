"""What gatlab's other packages may use of this one, beyond the public names."""

from gatlab.graph._checks import as_edge_index
from gatlab.graph._converting import Converted, convert_by_sorting, convert_in_one_call
from gatlab.graph._csc import graph_around, graph_of_topology, narrowest, topology_of
from gatlab.graph._derived import BySource, Derived, Once, ReverseCsc, TaskList, Walk
from gatlab.graph._edges import Edges
from gatlab.graph._loops import replace_self_loops
from gatlab.graph._topology import Topology, group

__all__ = [
    "BySource",
    "Converted",
    "Derived",
    "Edges",
    "Once",
    "ReverseCsc",
    "TaskList",
    "Topology",
    "Walk",
    "as_edge_index",
    "convert_by_sorting",
    "convert_in_one_call",
    "graph_around",
    "graph_of_topology",
    "group",
    "narrowest",
    "replace_self_loops",
    "topology_of",
]
