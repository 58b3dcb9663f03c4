"""cuDNN's two calls with nothing around them: no checks, no autograd, every argument prepared."""

from typing import Any

import torch
from torch import Tensor

from gatlab._native import _C
from gatlab.backends import _buffers as buffers
from gatlab.backends._choice import BACKENDS, choose
from gatlab.backends._interface import NativeBackend
from gatlab.backends.cudnn._discovery import find_cudnn
from gatlab.ops._attention_checks import AttentionRequest


class BareCudnn:
    """Keeps all its buffers between calls; or all but the backward pass's workspace."""

    def __init__(self, request: AttentionRequest, upstream: Tensor, cache_workspace: bool) -> None:
        operation, topology, inputs, options, call = request
        backend = BACKENDS[choose(operation, "cudnn", call)[0]]
        assert isinstance(backend, NativeBackend)
        inputs = buffers.dense_inputs(inputs._replace(dst=inputs.src))
        saved = backend.allocate_saved(topology, inputs, options)
        # One ordinary step, since only the backend shows cuDNN its compiler.
        self._output = backend.attention_forward(topology, inputs, options, saved)[0]
        self._results = backend.attention_backward(topology, inputs, options, saved, upstream, None)
        self._scores, self._keep_alive = saved[0], (topology, inputs, saved, upstream)

        library, name = find_cudnn().library, "gat_v2" if options.v2 else "gat"
        self._forward = getattr(library, f"{name}_forward")
        self._backward = getattr(library, f"{name}_backward")
        self._common: dict[str, Any] = {
            "stream": torch.cuda.current_stream(call.device).cuda_stream,
            "graph": buffers.graph_view(topology),
            "options": buffers.options_view(options),
            "inputs": buffers.inputs_view(inputs),
            "saved": _C.CudnnSavedState(
                scores=buffers.address(saved[0]), activations=buffers.address(saved[1])
            ),
        }
        self._gradients = buffers.gradients_view(upstream, None, self._results)
        self._workspace = torch.empty_like(self._scores) if cache_workspace else None

    def forward(self, dropout: bool) -> Tensor:
        self._forward(**self._common, output=self._output.data_ptr())
        return self._output

    def backward(self, output: Tensor) -> None:
        scratch = torch.empty_like(self._scores) if self._workspace is None else self._workspace
        workspace = _C.CudnnWorkspace(scores=scratch.data_ptr())
        self._backward(**self._common, gradients=self._gradients, workspace=workspace)

    def gradients(self, _: None) -> tuple[Tensor, Tensor]:
        src, dst, weights, _edge = self._results
        assert dst is not None
        return src + dst, weights.clone()
