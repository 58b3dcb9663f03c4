"""A model of where cuDNN rounds, so that the precision flags show their effect without a GPU.

Backward has two steps. It computes each edge's terms of the gradients in fp32, as tensors of shape
``[edges, heads, width or 1]``. Then it adds those terms up in the ways that cuDNN does.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from gatlab._native import _C
from gatlab.backends._buffers import DATA_TYPES, allocate_results
from gatlab.backends.interface import ATTENTION_OPERATIONS, BackendStatus, NativeBackend, Saved
from gatlab.backends.reference import backend as reference
from gatlab.backends.reference import equations
from gatlab.graph.edges import Edges
from gatlab.scores.score import AttentionCall, AttentionInputs, AttentionOptions, activation

# Apart from torch's own, so that a choice of backend does not change a model's dropout.
ARRIVALS = torch.Generator().manual_seed(0)


class EmulatedBackend(NativeBackend):
    name, device_type = "emulated", "cpu"

    def status(self) -> BackendStatus:
        detail = "a model of where cuDNN rounds, on the CPU"
        return BackendStatus(self.name, True, detail, ATTENTION_OPERATIONS)

    def allocate_saved(self, call: AttentionCall) -> Saved:
        return call.inputs.key.new_empty(0), None  # backward runs the forward pass again

    def attention_forward(self, call: AttentionCall, saved: Saved) -> tuple[Tensor, Tensor | None]:
        """cuDNN's forward pass sums in fp32 and rounds once, as the reference does."""
        output, attention = allocate_results(call)
        values = reference.attention(call)
        return output.copy_(values[0]), None if attention is None else attention.copy_(values[1])

    def attention_backward(
        self, call: AttentionCall, saved: Saved, grad_output: Tensor, grad_attention: Tensor | None
    ) -> AttentionInputs:
        gradients = self.empty_gradients(call)
        at = _back_to_score(call, grad_output, grad_attention)
        terms = _TERMS[call.options.score.name](call, at)
        rows = AttentionInputs._make(None if term is None else term.flatten(1) for term in terms)
        sums = _sum_as_cudnn(call, rows)
        for gradient, values in zip(gradients, sums, strict=True):
            if gradient is not None and values is not None:
                gradient.copy_(values.reshape(gradient.shape))
        return gradients


# Each edge's terms.


class AtTheScore(NamedTuple):
    """The backward pass where it reaches the score: through the sum and through the softmax."""

    edges: Edges
    inputs: AttentionInputs  # as a score's equations take them
    grad_logit: Tensor
    grad_message: Tensor


def _back_to_score(
    call: AttentionCall, grad_output: Tensor, grad_attention: Tensor | None
) -> AtTheScore:
    options, score = call.options, call.options.score
    edges, x = reference.prepare(call)
    softmax = equations.softmax(edges, reference.logits(call, edges, x))[..., None]
    dropout = 1.0 if x.dropout_mask is None else x.dropout_mask.T[..., None]

    g_i = edges.from_dst(grad_output).float()
    heads = options.num_heads
    g_i = g_i.unflatten(1, (heads, -1)) if options.concat_heads else g_i[:, None] / heads
    grad_a = dot(g_i, score.messages(edges, x)) * dropout
    if grad_attention is not None:
        factor = dropout if score.attention_after_dropout else 1.0
        grad_a = grad_a + grad_attention.T[..., None] * factor
    delta = edges.from_dst(edges.sum_at_dst(softmax * grad_a))
    grad_message = (softmax * dropout * g_i).expand(-1, *x.key.shape[1:])
    return AtTheScore(edges, x, softmax * (grad_a - delta), grad_message)


def _gat_terms(call: AttentionCall, at: AtTheScore) -> AttentionInputs:
    """GAT: ``act(w_src . x_j + w_dst . x_i + w_edge . e)``."""
    edges, x = at.edges, at.inputs
    assert x.query is not None and x.weights is not None
    rows = [edges.from_src(x.key), edges.from_dst(x.query), *([] if x.edge is None else [x.edge])]
    parts = x.weights.split([row.shape[1:].numel() for row in rows])
    weights = [part.view(row.shape[1:]) for part, row in zip(parts, rows, strict=True)]
    grad_z = at.grad_logit * slope(torch.stack(list(map(dot, weights, rows))).sum(0), call.options)
    key, query, *edge = (grad_z * w for w in weights)
    return AttentionInputs(
        key=key,
        query=query,
        value=at.grad_message,
        edge=edge[0] if edge else None,
        weights=torch.cat([(grad_z * finite_or_zero(row)).flatten(1) for row in rows], dim=1),
    )


def _gat_v2_terms(call: AttentionCall, at: AtTheScore) -> AttentionInputs:
    """GATv2: ``w . act(x_j + x_i + e)``."""
    edges, x = at.edges, at.inputs
    assert x.query is not None and x.weights is not None
    z = edges.from_src(x.key) + edges.from_dst(x.query) + (0 if x.edge is None else x.edge)
    grad_z = at.grad_logit * slope(z, call.options) * x.weights.view(z.shape[1:])
    # cuDNN has saved the activations in the features' dtype.
    activated = activation(z, call.options.activation, call.options.activation_alpha)
    return AttentionInputs(
        key=grad_z,
        query=grad_z,
        value=at.grad_message,
        edge=None if x.edge is None else grad_z,
        weights=(at.grad_logit * finite_or_zero(activated).to(call.inputs.key.dtype)).flatten(1),
    )


def _dot_product_terms(call: AttentionCall, at: AtTheScore) -> AttentionInputs:
    """The dot product: ``weight * q_i . (k_j + e) / sqrt(F) + bias``."""
    edges, x = at.edges, at.inputs
    assert x.query is not None
    q, k = edges.from_dst(x.query), edges.from_src(x.key) + (0 if x.edge is None else x.edge)
    scaled = at.grad_logit * (k.shape[2] ** -0.5 if call.options.norm_by_dim else 1.0)
    grad_product = scaled if x.score_weight is None else scaled * x.score_weight.T[..., None]
    return AttentionInputs(
        key=grad_product * q,
        query=grad_product * k,
        value=at.grad_message,
        edge=None if x.edge is None else grad_product * q + at.grad_message,
        score_bias=None if x.score_bias is None else at.grad_logit,
        score_weight=None if x.score_weight is None else scaled * dot(q, k),
    )


_TERMS = {"gat": _gat_terms, "gat_v2": _gat_v2_terms, "dot_product": _dot_product_terms}


def slope(z: Tensor, options: AttentionOptions) -> Tensor | float:
    """The activation's derivative, as cuDNN takes it."""
    # Two plain numbers would give the default dtype, and the C++ reads fp32.
    alpha, one = options.activation_alpha, z.new_ones(())
    match options.activation:
        case "leaky_relu" if alpha > 0:
            return torch.where(z >= 0, one, alpha)  # at exactly 0, PyTorch takes alpha
        case "leaky_relu":
            return torch.where(z > 0, one, alpha)
        case "relu":
            return (z > 0).float()
        case "elu":
            return torch.where(z > 0, 1.0, z.exp())
        case "sigmoid":
            return z.sigmoid() * (1 - z.sigmoid())
        case "tanh":
            return 1 - z.tanh() ** 2
        case name:
            return alpha if name == "scalar" else 1.0


def dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(-1, keepdim=True)


def finite_or_zero(x: Tensor) -> Tensor:
    """An infinite feature that masks its edge meets a gradient of 0, and must not make NaN."""
    return torch.where(x.isinf(), 0, x)


# Their sums.


def _sum_as_cudnn(call: AttentionCall, terms: AttentionInputs) -> AttentionInputs:
    """cuDNN works destination by destination, so only a destination's own gradient is not shared.

    A source gets terms from each of its edges, and the weights get one from each destination.
    """
    topology, x, options = call.topology, call.inputs, call.options
    assert terms.query is not None and terms.value is not None
    sources, destinations = topology.edge_index()
    dtype, weight_dtype = options.gradient_dtypes(x.key.dtype)
    if options.score.cudnn.one_gradient_dtype:
        dtype = weight_dtype

    def at_sources(*parts: Tensor) -> Tensor:
        return through_memory(list(parts), sources, topology.num_src, dtype, options.deterministic)

    query = in_registers(terms.query, destinations, topology.num_dst).to(dtype)
    if x.value is None:
        key, value = at_sources(terms.value, terms.key), None
    else:
        key, value = at_sources(terms.key), at_sources(terms.value)
    if x.query is None:
        key[: topology.num_dst] += query

    weights = None
    if terms.weights is not None:
        partial_sums = in_registers(terms.weights, destinations, topology.num_dst)
        one_row = torch.zeros(topology.num_dst, dtype=torch.int64, device="cpu")
        [weights] = through_memory([partial_sums], one_row, 1, weight_dtype, options.deterministic)
    bias, weight = (
        None if term is None else topology.to_csc_order(term.T)
        for term in (terms.score_bias, terms.score_weight)
    )
    return AttentionInputs(key, query, value, terms.edge, weights, bias, weight)


def in_registers(terms: Tensor, targets: Tensor, rows: int) -> Tensor:
    """One thread has all of a row's terms, and adds them in fp32."""
    return terms.new_zeros(rows, *terms.shape[1:]).index_add_(0, targets, terms)


def through_memory(
    parts: list[Tensor], targets: Tensor, rows: int, dtype: torch.dtype, deterministic: bool
) -> Tensor:
    """The terms of a row come from different threads, and so pass through a buffer of ``dtype``.

    Each thread has a term in each of ``parts``, and writes them one after the other.
    """
    if deterministic:  # each thread into a place of its own, which a second kernel sums
        places = parts[0].to(dtype)
        for part in parts[1:]:
            places = (places.float() + part).to(dtype)
        return in_registers(places.float(), targets, rows).to(dtype)
    terms, targets = torch.cat(parts), targets.repeat(len(parts))
    threads = torch.randperm(len(parts[0]), generator=ARRIVALS, device="cpu")
    arrivals = torch.stack([threads + k * len(threads) for k in range(len(parts))], 1).flatten()
    totals = terms.new_zeros(rows, terms.shape[1])
    _C.add_one_at_a_time(
        dtype=DATA_TYPES[dtype],
        terms=terms,
        targets=targets,
        arrivals=arrivals,
        num_terms=len(terms),
        width=terms.shape[1],
        totals=totals,
    )
    return totals.to(dtype)
