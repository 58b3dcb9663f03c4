"""Finding the NVRTC and the CUDA headers with which cuDNN compiles its kernels."""

import functools
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from gatlab._home import home
from gatlab.backends.cudnn.discovery import TOOLKIT_PACKAGES, own_folder, place_of
from gatlab.backends.interface import BackendError

NO_KERNEL_CACHE = (
    "NVRTC before 12.9 keeps no kernels, so every process compiles them again. "
    "`gatlab cudnn install` fetches a newer one."
)

_TOOLKIT_PARENTS = (Path("/usr/local"), Path("/opt"))


@functools.cache
def find_toolkit(library: Path, cuda: int) -> Path:
    """A folder that can serve the library as ``CUDA_HOME``."""
    without_cache = None
    for folder in _candidates(library, cuda):
        if is_toolkit(folder, cuda) and keeps_kernels(folder):
            return folder
        if is_toolkit(folder, cuda):
            without_cache = without_cache or folder
    if without_cache is not None:
        return without_cache
    raise BackendError(
        f"cuDNN ({library}) compiles its kernels with NVRTC {cuda} and CUDA {cuda}'s headers, "
        "which were not found. Run `gatlab cudnn install` (with GATLAB_CUDNN unset), or set "
        f"CUDA_HOME to a CUDA {cuda} toolkit."
    )


def is_toolkit(folder: Path, cuda: int) -> bool:
    def has(*names: str) -> bool:
        return any(os.access(folder / name, os.R_OK) for name in names)

    return (
        has(f"lib/libnvrtc.so.{cuda}", f"lib64/libnvrtc.so.{cuda}")
        and has("include/cooperative_groups.h")
        and has("include/cuda/std", "include/cccl/cuda/std")
    )


def keeps_kernels(folder: Path) -> bool:
    """Whether the toolkit's NVRTC has a disk cache, which came with 12.9."""
    return not any(folder.glob("lib*/libnvrtc-builtins.so.12.[0-8]"))


def _candidates(library: Path, cuda: int) -> Iterator[Path]:
    yield library.parent.parent
    for variable in ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"):
        if os.environ.get(variable):
            yield Path(os.environ[variable])
    yield own_folder(cuda)
    yield from _wheel_toolkit(cuda)
    for parent in _TOOLKIT_PARENTS:
        yield from sorted(parent.glob("cuda*"), reverse=True)


def _wheel_toolkit(cuda: int) -> Iterator[Path]:
    """The installed wheels as one folder, if they are there."""
    wheels = [w for name in TOOLKIT_PACKAGES[cuda] for w in metadata.distributions(name=name)]
    if cuda >= 13:  # these wheels share a folder
        yield from (Path(str(wheel.locate_file(f"nvidia/cu{cuda}"))) for wheel in wheels[:1])
    elif len(wheels) >= len(TOOLKIT_PACKAGES[cuda]):
        yield _link_together(wheels)


def _link_together(wheels: list[metadata.Distribution]) -> Path:
    identity = repr([(str(wheel.locate_file("")), wheel.version) for wheel in wheels])
    folder = home() / "cudnn" / f"links-{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
    if folder.exists():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(dir=folder.parent))
    except OSError:
        return folder  # it does not exist, so the search goes on
    try:
        for file in (file for wheel in wheels for file in wheel.files or ()):
            place = place_of(file.as_posix())
            if place is not None and not (staging / place).is_symlink():
                (staging / place).parent.mkdir(parents=True, exist_ok=True)
                (staging / place).symlink_to(str(file.locate()))
        staging.rename(folder)
    except OSError:  # another process was faster, or the search goes on as above
        shutil.rmtree(staging, ignore_errors=True)
    return folder
