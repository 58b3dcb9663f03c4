"""For the benchmark: cuDNN's two calls with no checks, no autograd and every argument prepared."""

from typing import Any

import torch
from torch import Tensor

from gatlab._native import _C
from gatlab.backends import _buffers as buffers
from gatlab.backends.cudnn._backend import CudnnBackend
from gatlab.backends.cudnn.discovery import find_cudnn
from gatlab.scores.score import AttentionCall


class BareCudnn:
    """Keeps all its buffers between calls; or all but the backward pass's workspace."""

    def __init__(self, call: AttentionCall, upstream: Tensor, cache_workspace: bool) -> None:
        backend, call = CudnnBackend(), call._replace(inputs=buffers.dense_inputs(call.inputs))
        saved = backend.allocate_saved(call)
        # One ordinary step, since only the backend tells cuDNN where its compiler is.
        self._output = backend.attention_forward(call, saved)[0]
        self.gradients = backend.attention_backward(call, saved, upstream, None)
        self._scores, self._keep_alive = saved[0], (call, saved, upstream)

        library, name = find_cudnn().library, call.options.score.cudnn.method
        self._forward = getattr(library, f"{name}_forward")
        self._backward = getattr(library, f"{name}_backward")
        self._common: dict[str, Any] = {
            "stream": torch.cuda.current_stream(call.topology.device).cuda_stream,
            "graph": buffers.graph_view(call.topology),
            "options": buffers.options_view(call.options),
            "inputs": buffers.inputs_view(call.inputs),
            "saved": _C.CudnnSavedState(*saved),
        }
        self._gradients_view = buffers.gradients_view(upstream, None, self.gradients)
        self._workspace = torch.empty_like(self._scores) if cache_workspace else None

    def forward(self) -> Tensor:
        self._forward(**self._common, output=self._output)
        return self._output

    def backward(self) -> None:
        """Writes ``gradients``."""
        scratch = torch.empty_like(self._scores) if self._workspace is None else self._workspace
        workspace = _C.CudnnWorkspace(scratch)
        self._backward(**self._common, gradients=self._gradients_view, workspace=workspace)
