"""The derivatives of the three steps, of every order and on the same kernels.

An edge has four *factors*: its weight, its source's key, its destination's query, and its gate. A
*contraction* multiplies three of them, and sums the product to the shape of the fourth:

    edge_dot      key * query * gate   summed over the features       has the weight's shape
    weighted_sum  weight * key         summed over a node's edges     has the query's shape

A contraction is linear in each factor. So its gradient is another contraction, in which the
upstream gradient takes the place of the result.
"""

import inspect
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gatlab._tensors import is_plain, is_transformed
from gatlab._torch_private import active_transforms, is_traced, is_watched
from gatlab.backends.interface import BACKENDS, Factors, allocate_step
from gatlab.backends.reference import backend as reference
from gatlab.graph.topology import Topology
from gatlab.ops._custom_op import (
    GRAPH_FIELDS,
    TOPOLOGY_SCHEMA,
    check_device,
    empty_if_none,
    vmap_by_looping,
)

_NAMES = Factors._fields
_BACKENDS: dict[str, Any] = BACKENDS


class Step(NamedTuple):
    """What a call has besides its tensors."""

    topology: Topology
    backend: str
    wanted: str  # the names of the factors whose shapes the results have
    softmax: bool = False  # in place of a contraction, the softmax of the weight


def _needs_op() -> bool:
    """These cannot follow an ``autograd.Function`` that has a forward-mode derivative."""
    return is_traced() or "Functionalize" in active_transforms()


def needs_reference(tensors: Sequence[Tensor | None]) -> bool:
    """``torch.func`` cannot differentiate a custom op, nor a ``Function``'s own ``jvp``."""
    return (_needs_op() or active_transforms().count("Jvp") > 1) and is_transformed(tensors)


def run_step(step: Step, x: Factors) -> Sequence[Tensor]:
    """The results that ``step.wanted`` names, in the order of ``Factors``."""
    watched = is_watched()
    if step.backend == "reference" or (watched and needs_reference(x)):
        return reference.run_step(step.topology, x, step.wanted, step.softmax)
    if not watched and not torch.is_grad_enabled():  # as in backward, where `apply` only takes time
        return _Contract.forward(*x, step)
    return _by_op(step, x) if watched and _needs_op() else _FUNCTIONS[step.softmax].apply(*x, step)


def _by_op(step: Step, x: Sequence[Tensor | None]) -> tuple[Tensor, ...]:
    return _wanted(step, _op(*x, *step.topology.fields(), *step[1:]))


def _wanted(step: Step, four: Iterable[Any]) -> tuple[Any, ...]:
    return tuple([part for name, part in zip(_NAMES, four, strict=True) if name in step.wanted])


def _derivative(step: Step, x: Factors, changes: dict[str, Any], wanted: list[str]) -> Factors:
    """Puts each change in its factor's place, and adds up the other results.

    The changes are upstream gradients, or in forward mode tangents: the rule is the same.
    """
    totals: dict[str, Tensor] = {}
    for changed, change in changes.items():
        names = [name for name in wanted if name != changed]
        if change is not None and names:
            parts = run_step(step._replace(wanted=" ".join(names)), x._replace(**{changed: change}))
            for name, part in zip(names, parts, strict=True):
                totals[name] = totals[name] + part if name in totals else part
    return Factors(**totals)


class _Contract(torch.autograd.Function):
    @staticmethod
    def forward(*arguments: Any) -> tuple[Tensor, ...]:
        *x, step = arguments
        plain = [is_plain("gatlab", "a step's input", part) for part in x if part is not None]
        if not all(plain):
            return _by_op(step, x)
        return _wanted(
            step, _BACKENDS[step.backend].run_step(step.topology, Factors(*x), *step[2:])
        )

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        *x, ctx.step = inputs
        needs = ctx.needs_input_grad[:4]  # a factor's gradient needs only the other factors
        ctx.save_for_backward(*(x[i] if sum(needs) > needs[i] else None for i in range(4)))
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
        pairs = _wanted(step, zip(found, x, strict=True))
        return tuple(torch.zeros_like(like) if part is None else part for part, like in pairs)

    vmap = staticmethod(vmap_by_looping(lambda *arguments: _Contract.apply(*arguments)))


class _Softmax(_Contract):
    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.step = inputs[-1]
        ctx.save_for_backward(output[0])
        ctx.save_for_forward(output[0])

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> tuple[Tensor, ...]:
        """``a * (change - delta)``, where ``delta`` is the sum of ``a * change`` at the node."""
        (a,), (topology, backend, *_) = ctx.saved_tensors, ctx.step
        weighted = a * tangents[0]  # as a gate, it has one head whose features are the heads
        (delta,) = run_step(Step(topology, backend, "query"), Factors(gate=weighted[:, None]))
        (at_edges,) = run_step(Step(topology, backend, "gate"), Factors(query=delta))
        return (torch.addcmul(weighted, a, at_edges[:, 0], value=-1),)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor | None) -> tuple[Tensor | None, ...]:
        return *_Softmax.jvp(ctx, *upstream), None, None, None, None  # its Jacobian is symmetric

    vmap = staticmethod(vmap_by_looping(lambda *arguments: _Softmax.apply(*arguments)))


# `apply` inspects this in every call, which takes longer than a small graph's kernel.
_Contract.forward.__signature__ = inspect.signature(_Contract.forward)  # type: ignore[attr-defined]
_FUNCTIONS: dict[bool, Any] = {False: _Contract, True: _Softmax}
_SCHEMA = (
    f"(Tensor? weight, Tensor? key, Tensor? query, Tensor? gate, {TOPOLOGY_SCHEMA}, "
    "str chosen_backend, str wanted, bool softmax) -> (Tensor, Tensor, Tensor, Tensor)"
)


def _unflatten(arguments: Sequence[Any]) -> tuple[Factors, Step]:
    return Factors(*arguments[:4]), Step(Topology.of_fields(*arguments[4:-3]), *arguments[-3:])


@torch.library.custom_op("gatlab::step", mutates_args=(), schema=_SCHEMA)
def _op(*arguments: Any) -> tuple[Tensor, ...]:
    """For the compiler, and for tensors that are not ordinary ones."""
    x, step = _unflatten(arguments)
    check_device(_BACKENDS[step.backend], step.topology)
    results = _BACKENDS[step.backend].run_step(step.topology.reconnect(), x, *step[2:])
    return tuple([empty_if_none(part, x.any()) for part in results])


@_op.register_fake
def _(*arguments: Any) -> tuple[Tensor, ...]:
    x, step = _unflatten(arguments)
    return tuple([empty_if_none(t, x.any()) for t in allocate_step(step.topology, x, step.wanted)])


def _setup(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
    x, step = _unflatten(inputs)
    _FUNCTIONS[step.softmax].setup_context(ctx, (*x, step), output)


def _differentiate(ctx: Any, *upstream: Tensor | None) -> tuple[Tensor | None, ...]:
    gradients = _FUNCTIONS[ctx.step.softmax].backward(ctx, *_wanted(ctx.step, upstream))
    return *gradients[:4], *[None] * (GRAPH_FIELDS + 3)


_op.register_autograd(_differentiate, setup_context=_setup)
_op.register_vmap(vmap_by_looping(_op))
