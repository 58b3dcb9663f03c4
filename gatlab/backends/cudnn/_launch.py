"""The one way into cuDNN: on the right GPU and stream, and with a compiler for a first call."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any

import torch

from gatlab.backends.cudnn._toolkit import NO_KERNEL_CACHE, find_toolkit, keeps_kernels
from gatlab.backends.cudnn.discovery import find_cudnn

# Kernels come from CUDA's disk cache within this time; a longer call is compiling them.
NOTICE_AFTER_SECONDS = 3.0

_compiled: set[tuple[Any, ...]] = set()
_first_call_lock = threading.Lock()


def launch(function: str, device: torch.device, kernels: tuple[Any, ...], **arguments: Any) -> None:
    """Calls a method of the library on PyTorch's current stream.

    Args:
        function: The method's name.
        device: Where the buffers are.
        kernels: What selects the kernels beside the function: dtypes first, then any modes.
        **arguments: The method's arguments, except for the stream.
    """
    index = device.index
    if torch.cuda.current_device() != index:
        with torch.cuda.device(index):
            return launch(function, device, kernels, **arguments)
    # cuDNN needs this thread to have a CUDA context, which PyTorch only binds when it must.
    torch.cuda.set_device(index)
    # BEGIN QUOTE cudnn-stream
    stream = torch.cuda.current_stream(index).cuda_stream
    method = getattr(find_cudnn().library, function)
    key = (function, index, kernels)
    if key in _compiled:
        return method(stream=stream, **arguments)
    # END QUOTE
    with _first_call(f"{function} ({str(kernels[0]).removeprefix('torch.')})"):
        method(stream=stream, **arguments)
    _compiled.add(key)


@contextlib.contextmanager
def _first_call(what: str) -> Iterator[None]:
    """Sets the environment variables by which cuDNN finds its compiler, for one call."""
    cudnn = find_cudnn()
    toolkit = find_toolkit(cudnn.path, cudnn.cuda)
    advice = "It happens once per machine; `gatlab cudnn warmup` compiles everything ahead of time."
    text = f"gatlab: cuDNN is compiling {what}, which takes a minute or two. "
    text += advice if keeps_kernels(toolkit) else NO_KERNEL_CACHE
    notice = threading.Timer(
        NOTICE_AFTER_SECONDS, print, [text], {"file": sys.stderr, "flush": True}
    )
    # NVRTC's cache key includes the working directory, so each folder would compile anew. It reads
    # that from PWD. /proc/self/cwd always points to the current folder, so the key stays the same.
    variables = {"CUDA_HOME": str(toolkit), "PWD": "/proc/self/cwd"}
    with _first_call_lock:
        previous = {name: os.environ.get(name) for name in variables}
        os.environ.update(variables)
        notice.start()
        try:
            yield
        finally:
            notice.cancel()
            for name, value in previous.items():
                if value is None:
                    del os.environ[name]
                else:
                    os.environ[name] = value
