"""What gatlab's other packages may use of this one, beyond the public names."""

from gatlab.graph._csc import graph_around, graph_of_checked, narrowest, topology_of
from gatlab.graph._derived import ReverseCsc, TaskList, Walk
from gatlab.graph._edges import Edges
from gatlab.graph._loops import replace_self_loops
from gatlab.graph._topology import Topology, group

__all__ = [
    "Edges",
    "ReverseCsc",
    "TaskList",
    "Topology",
    "Walk",
    "graph_around",
    "graph_of_checked",
    "group",
    "narrowest",
    "replace_self_loops",
    "topology_of",
]
