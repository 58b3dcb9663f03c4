"""Attention on cuDNN."""

import warnings

import torch
from torch import Tensor

from gatlab._native import _C
from gatlab.backends import _buffers as buffers
from gatlab.backends.cudnn import requirements
from gatlab.backends.cudnn._launch import launch
from gatlab.backends.cudnn.requirements import SLOW_HUB, trains_on_hub
from gatlab.backends.interface import BackendStatus, Call, NativeBackend, Saved
from gatlab.scores import GAT_V2
from gatlab.scores.score import AttentionCall, AttentionInputs


class CudnnBackend(NativeBackend):
    name, device_type, aggregates = "cudnn", "cuda", True

    def status(self) -> BackendStatus:
        return requirements.status()

    def why_not(self, call: Call) -> str | None:
        if (reason := super().why_not(call)) is not None:
            return reason
        operation = requirements.operation_of(call)
        reason, shared_memory = requirements.look_at_gpu(call.topology.gpu, operation)
        return reason or requirements.why_not_call(call, shared_memory)

    def why_not_auto(self, call: Call) -> str | None:
        if not isinstance(call, AttentionCall):
            by_type = requirements.operation_of(call) == "agg_hg_basis_post"
            return (
                "It has no second derivative, and its gradients do not repeat." if by_type else None
            )
        if trains_on_hub(call):
            return f"{SLOW_HUB}, and this graph has a hub."
        x = call.inputs
        if x.score_bias is not None or (x.edge is not None and x.weights is not None):
            name = "edge features" if x.score_bias is None else "a score_bias"
            return f"It returns NaN for a node whose edges are all masked, as {name} may do."
        return None

    def allocate_saved(self, call: AttentionCall) -> Saved:
        """Logits, attention and, with a ``score_weight``, products; and GATv2's activations."""
        key, num_edges = call.inputs.key, call.topology.num_edges
        parts = 2 if call.inputs.score_weight is None else 3
        scores = key.new_empty(parts, call.options.num_heads, num_edges, dtype=torch.float32)
        is_v2 = call.options.score is GAT_V2
        return scores, key.new_empty(num_edges, key.shape[1]) if is_v2 else None

    # BEGIN QUOTE cudnn-forward
    def attention_forward(self, call: AttentionCall, saved: Saved) -> tuple[Tensor, Tensor | None]:
        if trains_on_hub(call):
            _warn_of_hub(call)
        score, inputs = call.options.score, buffers.dense_inputs(call.inputs)
        output, attention = buffers.allocate_results(call)
        launch(
            f"{score.cudnn.method}_forward",
            output.device,
            (output.dtype, call.topology.indices.dtype),
            graph=buffers.graph_view(call.topology),
            options=buffers.options_view(call.options),
            inputs=buffers.inputs_view(inputs),
            output=output,
            saved=_C.CudnnSavedState(*saved),
        )
        if attention is None:
            return output, None
        softmax = saved[0][1]
        if score.attention_after_dropout and inputs.dropout_mask is not None:
            return output, torch.mul(softmax, inputs.dropout_mask, out=attention)
        return output, attention.copy_(softmax)

    # END QUOTE

    def attention_backward(
        self, call: AttentionCall, saved: Saved, grad_output: Tensor, grad_attention: Tensor | None
    ) -> AttentionInputs:
        topology, options, score = call.topology, call.options, call.options.score
        inputs = buffers.dense_inputs(call.inputs)
        saved = buffers.dense(saved[0]), buffers.dense_or_none(saved[1])
        upstream = buffers.dense(grad_output), buffers.dense_or_none(grad_attention)

        wanted_dtype, wanted_weight_dtype = options.gradient_dtypes(inputs.key.dtype)
        # cuDNN sums in the gradient's dtype, and a 16-bit sum stalls on a hub. Only a caller who
        # names this backend gets that.
        weight_dtype = torch.float32 if options.backend == "auto" else wanted_weight_dtype
        same = score.cudnn.one_gradient_dtype or options.backend == "auto"
        dtype = weight_dtype if same else wanted_dtype
        # cuDNN always writes the queries' gradient to a buffer of its own.
        if call.inputs.query is None and topology.num_dst < topology.num_src:
            inputs = inputs._replace(query=inputs.key[: topology.num_dst])
        gradients = buffers.allocate_gradients(inputs, dtype, weight_dtype, topology.padded)
        workspace, reverse = [torch.empty_like(saved[0])], None
        if options.deterministic:
            workspace += _deterministic_workspace(call, gradients)
            reverse = topology.reverse()
        launch(
            f"{score.cudnn.method}_backward",
            topology.device,
            (inputs.key.dtype, dtype, weight_dtype, topology.indices.dtype, options.deterministic),
            graph=buffers.graph_view(topology, reverse),
            options=buffers.options_view(options),
            inputs=buffers.inputs_view(inputs),
            saved=_C.CudnnSavedState(*saved),
            gradients=buffers.gradients_view(*upstream, gradients),
            workspace=_C.CudnnWorkspace(*workspace),
        )
        key, query, value, edge, weights, *others = gradients
        if call.inputs.query is None and query is not None:
            (key if topology.num_dst == topology.num_src else key[: topology.num_dst]).add_(query)
            query = None
        features = [key, query, value, edge]
        if dtype != wanted_dtype:
            features = [None if part is None else part.to(wanted_dtype) for part in features]
        if weights is not None and weight_dtype != wanted_weight_dtype:
            weights = weights.to(wanted_weight_dtype)
        return AttentionInputs._make([*features, weights, *others])


def _deterministic_workspace(call: AttentionCall, grad: AttentionInputs) -> list[Tensor]:
    """The buffers that replace atomic sums: a row per edge, and for the weights one per node."""
    topology, dim = call.topology, grad.key.shape[1]
    if grad.weights is None:
        return [grad.key.new_empty(2, topology.num_edges, dim)]  # for the keys and the values
    return [
        grad.key.new_empty(topology.num_edges, dim),
        grad.weights.new_empty(topology.num_dst, grad.weights.numel()),
    ]


def _warn_of_hub(call: AttentionCall) -> None:
    derived = call.topology.derived
    if derived is None or derived.warned_of_hub:
        return
    derived.warned_of_hub = True
    warnings.warn(
        f"gatlab: {SLOW_HUB}, and a node of this graph has {derived.max_in_degree:,} "
        "incoming edges. Training will be slow. Use backend='auto', or sample the neighbours of "
        "large nodes.",
        stacklevel=1,
    )
