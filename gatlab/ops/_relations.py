"""Aggregation by edge type: written with ``weighted_sum``, or as a custom op on cuDNN."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from gatlab._arguments import as_count
from gatlab._tensors import is_transformed, outside_transforms
from gatlab.backends.cudnn.aggregation import Relations
from gatlab.backends.interface import AggregationCall, AggregationInputs, choose
from gatlab.graph.convert import convert, ids_below
from gatlab.graph.csc import CscGraph, graph_of, topology_of
from gatlab.graph.topology import Topology
from gatlab.ops._custom_op import GRAPH_FIELDS, TOPOLOGY_SCHEMA
from gatlab.ops._reference_gradients import refuse_second_derivative
from gatlab.ops.checks import Checker, check_switches, is_in_csc_order
from gatlab.ops.steps import weighted_sum

_NAME = "agg_hg_basis_post"
_convert = outside_transforms(convert)


def agg_hg_basis_post(
    graph: CscGraph,
    *,
    node_features: Tensor,
    edge_types: Tensor,
    num_edge_types: int,
    weights_comb: Tensor | None = None,
    concat_own: bool = False,
    norm_by_edge_type: bool = False,
    type_order: str | None = None,
    backend: str = "auto",
) -> Tensor:
    """The aggregation of R-GCN: it sums each node's sources by edge type, and mixes the sums.

    One linear layer after it completes an R-GCN layer with basis decomposition.

    Args:
        graph: The edges.
        node_features: ``[num_src_nodes, width]``. cuDNN takes fp32 only.
        edge_types: ``[num_edges]`` integers, from 0 to ``num_edge_types - 1``. On a GPU, another
            value trips a device assertion.
        num_edge_types: The number of types.
        weights_comb: ``[num_edge_types, num_bases]``: the factor with which each type's sum enters
            each basis. Without it, each type is a basis of its own.
        concat_own: Whether destination ``i`` appends row ``i`` of ``node_features``.
        norm_by_edge_type: Whether to take each type's mean instead of its sum.
        type_order: ``"edges"`` if ``edge_types`` follows your ``edge_index``, or ``"csc"`` if it
            follows the CSC positions, as in cuDNN. Leave it out only if the two orders agree.
        backend: ``"auto"``, or the name of a backend, which then runs or raises.

    Returns:
        One row per destination, ``[basis 0 | basis 1 | ... | its own features]``.

    Example:
        >>> graph = gatlab.CscGraph.from_edge_index([[0, 1, 2], [0, 0, 0]])  # three edges into 0
        >>> x, types = torch.tensor([[1.0], [2.0], [4.0]]), torch.tensor([0, 1, 1])
        >>> gatlab.agg_hg_basis_post(graph, node_features=x, edge_types=types, num_edge_types=2)[0]
        tensor([1., 6.])
    """
    call, x = check_relations(
        graph, node_features, edge_types, num_edge_types, weights_comb, concat_own,
        norm_by_edge_type, type_order, backend,
    )  # fmt: skip
    topology, chosen = call.topology, choose(_NAME, backend, call).name
    if chosen == "cudnn" and topology.num_edges:  # it refuses a graph without edges
        types = topology.to_csc_order(x.types[None])[0].int()
        return _op(None, *x._replace(types=types), *topology.fields())[0]
    chosen, (src, dst) = "reference" if chosen == "cudnn" else chosen, topology.edge_index()
    pairs, num_pairs = dst * x.num_types + x.types, topology.num_dst * x.num_types
    weights = topology.is_edge().to(torch.promote_types(x.node.dtype, torch.float32))
    if x.norm_by_edge_type:
        weights /= weights.new_zeros(num_pairs).index_add(0, pairs, weights)[pairs].clamp(min=1)
    if x.coefficients is None:  # each pair of a destination and a type is a node of its own
        edges = torch.stack([src, pairs])
        by_type = graph_of(_convert(edges, topology.num_src, num_pairs, False, may_wait=False))
        sums = weighted_sum(by_type, weights, x.node, backend=chosen)
    else:  # each basis is a head
        weights = F.embedding(x.types, x.coefficients) * weights[:, None]
        values = x.node[:, None].expand(-1, x.num_bases(), -1)
        sums = weighted_sum(graph, weights, values, backend=chosen)
    sums = sums.reshape(topology.num_dst, x.num_bases() * x.node.shape[1])
    return torch.cat([sums, x.node[: topology.num_dst]], dim=1) if x.concat_own else sums


def check_relations(
    graph: CscGraph, node_features: Any, edge_types: Any, num_edge_types: Any, weights_comb: Any,
    concat_own: Any, norm_by_edge_type: Any, type_order: Any, backend: str,
) -> tuple[AggregationCall, Relations]:  # fmt: skip
    """Takes all arguments of ``agg_hg_basis_post``. It returns the types by edge id."""
    check = Checker(_NAME, topology := topology_of(graph, _NAME))
    check_switches(_NAME, {"concat_own": concat_own, "norm_by_edge_type": norm_by_edge_type})
    num_types, comb = as_count(_NAME, "num_edge_types", num_edge_types), weights_comb
    node = check.features("node_features", node_features, topology.num_src, "source node")
    if comb is not None:
        comb = check.features("weights_comb", comb, num_types, "edge type", {2: ", num_bases"})
        comb = comb.to(torch.promote_types(node.dtype, torch.float32))
    types = check.tensor("edge_types", edge_types)
    if types.dtype not in (torch.int32, torch.int64) or types.shape != (topology.num_edges,):
        raise ValueError(
            f"{_NAME}: edge_types must be int32 or int64 with shape [{topology.num_edges}], got "
            f"{types.dtype} with shape {list(types.shape)}"
        )
    if concat_own and topology.num_dst > topology.num_src:
        raise ValueError(f"{_NAME}: concat_own needs a row of node_features for each destination")
    types = ids_below(f"{_NAME}: edge_types", types, num_types, "num_edge_types").long()
    if is_in_csc_order(_NAME, topology, "edge_types", "type_order", type_order):
        types = topology.to_edge_order(types[None])[0]
    transformed = check.watched and is_transformed([node, comb])
    call = AggregationCall(topology, AggregationInputs(node, None, None), "basis", transformed)
    return call, Relations(node, types, comb, num_types, bool(concat_own), bool(norm_by_edge_type))


# With a `grad_output`, the op is the backward pass.
_SCHEMA = (
    "(Tensor? grad_output, Tensor node, Tensor types, Tensor? coefficients, int num_types, "
    f"bool concat_own, bool norm, {TOPOLOGY_SCHEMA}) -> (Tensor, Tensor)"
)


def _unflatten(grad: Tensor | None, *fields: Any) -> tuple[Relations, Topology, Tensor | None]:
    return Relations(*fields[:-GRAPH_FIELDS]), Topology.of_fields(*fields[-GRAPH_FIELDS:]), grad


@torch.library.custom_op("gatlab::relations", mutates_args=(), schema=_SCHEMA)
def _op(*arguments: Any) -> tuple[Tensor, Tensor]:
    return Relations.run(*_unflatten(*arguments))


def _save(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    ctx.save_for_backward(*inputs[1:4])
    ctx.is_backward, ctx.others = inputs[0] is not None, inputs[4:]


def _differentiate(ctx: Any, grad: Tensor, _: Any) -> tuple[Tensor | None, ...]:
    if ctx.is_backward or is_transformed([grad]):  # the op would drop a tangent in silence
        refuse_second_derivative()
    node, mix = _op(grad, *ctx.saved_tensors, *ctx.others)
    return None, node, None, mix if ctx.needs_input_grad[3] else None, *[None] * len(ctx.others)


_op.register_fake(lambda *arguments: Relations.allocate(*_unflatten(*arguments)))
_op.register_autograd(_differentiate, setup_context=_save)
