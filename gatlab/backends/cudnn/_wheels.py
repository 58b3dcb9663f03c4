"""NVIDIA's wheels: which ones cuDNN needs, and which of their files."""

from pathlib import PurePosixPath

import torch

LIBRARY_NAME = "libcudnn_ext.so.9"

# By CUDA major version: NVRTC, and the headers that cuDNN's kernels include.
TOOLKIT_PACKAGES = {
    12: [f"nvidia-cuda-{part}-cu12" for part in ("nvrtc", "runtime", "cccl", "nvcc")],
    13: [f"nvidia-cuda-{part}" for part in ("nvrtc", "runtime", "cccl", "crt")],
}


def cudnn_package(cuda: int) -> str:
    return f"nvidia-cudnn-cu{cuda}"


def default_cuda() -> int:
    """The CUDA major version that suits this torch, and therefore its driver."""
    return 13 if int((torch.version.cuda or "12").split(".")[0]) >= 13 else 12


def place_of(member: str) -> PurePosixPath | None:
    """Where a wheel's file goes in a folder laid out like a CUDA toolkit; None if it is unused."""
    path = PurePosixPath(member)
    if member.endswith("/") or ".." in path.parts or path.is_absolute():
        return None
    if path.parts[0].endswith(".dist-info") and "licen" in path.name.lower():
        return PurePosixPath("licenses", path.parts[0].split("-")[0] + ".txt")
    inner = path.parts[2:]  # below nvidia/<package>/
    if len(inner) > 1 and inner[0] == "include" and path.suffix not in (".py", ".pyc"):
        return PurePosixPath(*inner)
    compiler = path.name.startswith(("libnvrtc.so.", "libnvrtc-builtins.so."))
    if inner[:-1] == ("lib",) and (compiler or path.name == LIBRARY_NAME):
        return PurePosixPath(*inner)
    return None
