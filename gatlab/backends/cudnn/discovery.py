"""Where NVIDIA's files are, and opening a cuDNN without letting a bad file end the process."""

import functools
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path, PurePosixPath

import torch

from gatlab._home import home
from gatlab._native import _C
from gatlab.backends.interface import BackendError

LIBRARY_NAME = "libcudnn_ext.so.9"

# By CUDA major version: NVRTC, and the headers that cuDNN's kernels include.
TOOLKIT_PACKAGES = {
    12: [f"nvidia-cuda-{part}-cu12" for part in ("nvrtc", "runtime", "cccl", "nvcc")],
    13: [f"nvidia-cuda-{part}" for part in ("nvrtc", "runtime", "cccl", "crt")],
}

_SYSTEM_FOLDERS = (
    "/usr/local/cuda/lib64",
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib/aarch64-linux-gnu",
    "/usr/lib64",
    "/usr/local/lib",
    "/usr/lib",
)

# Imports the compiled module alone, which takes milliseconds where torch takes seconds.
_TRIAL_LOAD = """
import importlib.util, sys
spec = importlib.util.spec_from_file_location("_C", sys.argv[1])
native = importlib.util.module_from_spec(spec)
spec.loader.exec_module(native)
native.CudnnLibrary(sys.argv[2])
"""


@dataclass(frozen=True)
class Cudnn:
    """An open library, and what is known about it."""

    library: _C.CudnnLibrary
    origin: str
    cuda: int  # the major version of the NVRTC that it needs

    @property
    def path(self) -> Path:
        return Path(self.library.path)

    @property
    def version(self) -> str | None:
        """From the header beside it: this part of cuDNN has no function that tells."""
        try:
            header = (self.path.parent.parent / "include" / "cudnn_version.h").read_text()
        except OSError:
            return None
        parts = re.findall(r"#define CUDNN_(?:MAJOR|MINOR|PATCHLEVEL) (\d+)", header)
        return ".".join(parts) or None

    def __str__(self) -> str:
        name = f"cuDNN {self.version}" if self.version else "cuDNN"
        return f"{name} for CUDA {self.cuda} from {self.origin} ({self.path})"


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


def own_folder(cuda: int) -> Path:
    return home() / "cudnn" / f"cu{cuda}"


@functools.cache
def find_cudnn() -> Cudnn:
    """Opens the first usable library. It stays open, since its kernels live in it."""
    chosen = os.environ.get("GATLAB_CUDNN")
    if chosen:  # an explicit choice is never passed over in silence
        path = _library_in(Path(chosen).expanduser())
        try:
            return Cudnn(open_library(path), "GATLAB_CUDNN", _cuda_of(path))
        except _C.CudnnLoadError as error:
            raise BackendError(
                f"GATLAB_CUDNN is set, but {error}. Point it at the {LIBRARY_NAME} of cuDNN 9.28 "
                "or newer, or unset it and run `gatlab cudnn install`."
            ) from None
    problems = []
    for path, origin, cuda in _candidates():
        try:
            return Cudnn(open_library(path), origin, cuda or _cuda_of(path))
        except _C.CudnnLoadError as error:
            problems.append(f" {error}.")
    raise BackendError(
        f"No cuDNN 9.28 or newer was found.{''.join(problems)} Run `gatlab cudnn install`, which "
        "leaves torch's own cuDNN alone."
    )


def open_library(path: Path) -> _C.CudnnLibrary:
    """Opens a file, after a child process has survived doing the same.

    A truncated or damaged file shows only as a crash of the loader.
    """
    command = [sys.executable, "-I", "-S", "-c", _TRIAL_LOAD, _C.__file__, str(path)]
    trial = subprocess.run(command, capture_output=True, check=False)
    if trial.returncode < 0 or trial.returncode == 127:  # a signal, or the loader giving up
        raise _C.CudnnLoadError(f"{path} is truncated or corrupt: it crashed a trial process")
    return _C.CudnnLibrary(str(path))


def _library_in(path: Path) -> Path:
    """The file that a path means: itself, one below it, or the sibling of cuDNN's dispatcher."""
    if path.is_dir():
        below = (path / sub / LIBRARY_NAME for sub in ("", "lib", "lib64", "nvidia/cudnn/lib"))
        return next((file for file in below if file.exists()), path / LIBRARY_NAME).absolute()
    sibling = path.with_name(LIBRARY_NAME)
    is_dispatcher = path.name.startswith("libcudnn.so")
    return (sibling if is_dispatcher and sibling.exists() else path).absolute()


def _candidates() -> Iterator[tuple[Path, str, int | None]]:
    """The libraries that exist, in order of preference, with their CUDA version if it is known."""
    versions = sorted(TOOLKIT_PACKAGES, key=lambda cuda: cuda != default_cuda())
    places: list[tuple[Path, str, int | None]] = [
        (own_folder(cuda) / "lib", "gatlab's folder", cuda) for cuda in versions
    ]
    for cuda in versions:
        for wheel in metadata.distributions(name=cudnn_package(cuda)):
            # No version here: the cu12 and cu13 wheels overwrite each other's files.
            places.append((Path(str(wheel.locate_file("nvidia/cudnn/lib"))), "a wheel", None))
    system = [*os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep), f"{sys.prefix}/lib"]
    places += [
        (Path(folder), "the system", None) for folder in (*system, *_SYSTEM_FOLDERS) if folder
    ]
    seen = set()
    for folder, origin, known_cuda in places:
        path = (folder / LIBRARY_NAME).absolute()
        if os.path.isfile(path) and path.resolve() not in seen:  # noqa: PTH113 (never raises)
            seen.add(path.resolve())
            yield path, origin, known_cuda


def _cuda_of(path: Path) -> int:
    """CUDA 12 builds name their compiler in plain text; later ones do not."""
    return 12 if b"tools, release 12." in path.read_bytes() else 13
