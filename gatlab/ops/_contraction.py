"""The derivatives of the three steps, of every order and on the same kernels.

An edge has four *factors*: its weight, its source's key, its destination's query, and its gate. A
*contraction* multiplies three of them, and sums the product to the shape of the fourth:

    edge_dot      key * query * gate   summed over the features       has the weight's shape
    weighted_sum  weight * key         summed over a node's edges     has the query's shape

A contraction is linear in each factor. So its gradient is another contraction, in which the
upstream gradient takes the place of the result.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gatlab._tensors import is_plain, is_transformed
from gatlab._torch_private import active_transforms, is_traced, is_watched
from gatlab.backends._buffers import rows_like
from gatlab.backends.interface import BACKENDS, Factors, allocate_contraction
from gatlab.backends.reference import backend as reference
from gatlab.graph.topology import Topology
from gatlab.ops._custom_op import GRAPH_FIELDS, TOPOLOGY_SCHEMA, empty_if_none, vmap_by_looping

_NAMES = Factors._fields
_BACKENDS: dict[str, Any] = BACKENDS


class Step(NamedTuple):
    """What a call has besides its tensors."""

    topology: Topology
    backend: str
    wanted: str = ""  # the names of the factors whose shapes the results have

    def fields(self) -> tuple[Any, ...]:
        return *self.topology.fields(), self.backend, self.wanted

    @staticmethod
    def of_fields(fields: Sequence[Any]) -> "Step":
        return Step(Topology.of_fields(*fields[:GRAPH_FIELDS]), *fields[GRAPH_FIELDS:])


def _needs_op() -> bool:
    """These cannot follow an ``autograd.Function`` that has a forward-mode derivative."""
    return is_traced() or torch.jit.is_tracing() or "Functionalize" in active_transforms()


def needs_reference(tensors: Sequence[Tensor | None]) -> bool:
    """``torch.func`` cannot differentiate a custom op, nor a ``Function``'s own ``jvp``."""
    return (_needs_op() or active_transforms().count("Jvp") > 1) and is_transformed(tensors)


def contract(step: Step, x: Factors) -> Sequence[Tensor]:
    """The results that ``step.wanted`` names, in the order of ``Factors``."""
    watched = is_watched()
    if step.backend == "reference" or (watched and needs_reference(x)):
        return reference.contract(step.topology, x, step.wanted)
    if not watched and not torch.is_grad_enabled():  # as in backward, where `apply` only takes time
        return _Contract.forward(*x, step)
    return _by_op(step, x) if watched and _needs_op() else _Contract.apply(*x, step)


def softmax(step: Step, logits: Tensor) -> Tensor:
    if step.backend == "reference":
        return reference.edge_softmax(step.topology, logits)
    return _softmax_op(logits, *step.fields()) if _needs_op() else _Softmax.apply(logits, step)


def _by_op(step: Step, x: Sequence[Tensor | None]) -> list[Tensor]:
    return _wanted(step, _contract_op(*x, *step.fields()))


def _wanted(step: Step, four: Sequence[Any]) -> list[Any]:
    return [part for name, part in zip(_NAMES, four, strict=True) if name in step.wanted]


def _are_plain(tensors: Sequence[Tensor | None]) -> bool:
    plain = [is_plain("gatlab", "an operation's input", x) for x in tensors if x is not None]
    return all(plain)  # only after asking each, since a freed one raises an error


def _derivative(step: Step, x: Factors, changes: dict[str, Any], wanted: list[str]) -> Factors:
    """Puts each change in its factor's place, and adds up the other results.

    The changes are upstream gradients, or in forward mode tangents: the rule is the same.
    """
    totals: dict[str, Tensor] = {}
    for changed, change in changes.items():
        names = [name for name in wanted if name != changed]
        if change is not None and names:
            parts = contract(step._replace(wanted=" ".join(names)), x._replace(**{changed: change}))
            for name, part in zip(names, parts, strict=True):
                totals[name] = totals[name] + part if name in totals else part
    return Factors(**totals)


class _Contract(torch.autograd.Function):
    @staticmethod
    def forward(*arguments: Any) -> tuple[Tensor, ...]:
        *x, step = arguments
        if not _are_plain(x):
            return tuple(_by_op(step, x))
        results = _BACKENDS[step.backend].contract(step.topology, Factors(*x), step.wanted)
        return tuple(_wanted(step, results))

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        *x, ctx.step = inputs
        needs = ctx.needs_input_grad[:4]  # a factor's gradient needs only the other factors
        ctx.save_for_backward(
            *(part if sum(needs) > needs[i] else None for i, part in enumerate(x))
        )
        ctx.save_for_forward(*x)
        ctx.set_materialize_grads(False)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor | None) -> tuple[Tensor | None, ...]:
        changes = dict(zip(ctx.step.wanted.split(), upstream, strict=True))
        wanted = [name for name, needs in zip(_NAMES, ctx.needs_input_grad, strict=False) if needs]
        return *_derivative(ctx.step, Factors(*ctx.saved_tensors), changes, wanted), None

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor | None) -> tuple[Tensor, ...]:
        step, x = ctx.step, Factors(*ctx.saved_tensors)
        found = _derivative(step, x, dict(zip(_NAMES, tangents, strict=False)), step.wanted.split())
        pairs = _wanted(step, list(zip(found, x, strict=True)))
        return tuple(torch.zeros_like(like) if part is None else part for part, like in pairs)

    vmap = staticmethod(vmap_by_looping(lambda *arguments: _Contract.apply(*arguments)))


class _Softmax(torch.autograd.Function):
    @staticmethod
    def forward(logits: Tensor, step: Step) -> Tensor:
        if not _are_plain([logits]):
            return _softmax_op(logits, *step.fields())
        return _BACKENDS[step.backend].edge_softmax(step.topology, logits)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.step = inputs[1]
        ctx.save_for_backward(output)
        ctx.save_for_forward(output)

    @staticmethod
    def jvp(ctx: Any, change: Tensor, *_: None) -> Tensor:
        """``a * (change - delta)``, where ``delta`` is the sum of ``a * change`` at the node."""
        (a,), step = ctx.saved_tensors, ctx.step
        weighted = a * change  # as a gate, it has one head whose features are the heads
        (delta,) = contract(step._replace(wanted="query"), Factors(gate=weighted[:, None]))
        (at_edges,) = contract(step._replace(wanted="gate"), Factors(query=delta))
        return torch.addcmul(weighted, a, at_edges[:, 0], value=-1)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None]:
        return _Softmax.jvp(ctx, upstream), None  # its Jacobian is symmetric

    vmap = staticmethod(vmap_by_looping(lambda *arguments: _Softmax.apply(*arguments)))


# The same two as custom ops, for the compiler and for tensors that are not ordinary ones.

_STEP_SCHEMA = f"{TOPOLOGY_SCHEMA}, str chosen_backend, str wanted"
_NO_GRADIENTS = (None,) * (GRAPH_FIELDS + 1)


@torch.library.custom_op(
    "gatlab::contract",
    mutates_args=(),
    schema=f"(Tensor? weight, Tensor? key, Tensor? query, Tensor? gate, {_STEP_SCHEMA}) "
    "-> (Tensor, Tensor, Tensor, Tensor)",
)
def _contract_op(*arguments: Any) -> tuple[Tensor, ...]:
    x, (topology, backend, wanted) = Factors(*arguments[:4]), Step.of_fields(arguments[4:])
    return _all_four(_BACKENDS[backend].contract(topology.reconnect(), x, wanted), x)


@_contract_op.register_fake
def _(*arguments: Any) -> tuple[Tensor, ...]:
    x, (topology, _, wanted) = Factors(*arguments[:4]), Step.of_fields(arguments[4:])
    return _all_four(allocate_contraction(topology, x, wanted), x)


def _all_four(results: Factors, x: Factors) -> tuple[Tensor, ...]:
    like = x.any()
    return tuple([empty_if_none(part, like) for part in results])


@torch.library.custom_op(
    "gatlab::edge_softmax", mutates_args=(), schema=f"(Tensor logits, {_STEP_SCHEMA}) -> Tensor"
)
def _softmax_op(logits: Tensor, *fields: Any) -> Tensor:
    topology, backend, _ = Step.of_fields(fields)
    return _BACKENDS[backend].edge_softmax(topology.reconnect(), logits)


_contract_op.register_autograd(
    lambda ctx, *four: (*_Contract.backward(ctx, *_wanted(ctx.step, four)), *_NO_GRADIENTS),
    setup_context=lambda ctx, inputs, output: _Contract.setup_context(
        ctx, (*inputs[:4], Step.of_fields(inputs[4:])), output
    ),
)
_softmax_op.register_autograd(
    lambda ctx, upstream: (*_Softmax.backward(ctx, upstream), *_NO_GRADIENTS),
    setup_context=lambda ctx, inputs, output: _Softmax.setup_context(
        ctx, (inputs[0], Step.of_fields(inputs[1:])), output
    ),
)
_softmax_op.register_fake(lambda logits, *_: rows_like(logits, logits.dtype))
_contract_op.register_vmap(vmap_by_looping(_contract_op))
_softmax_op.register_vmap(vmap_by_looping(_softmax_op))
