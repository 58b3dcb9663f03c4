"""Compiling C++ in tests, and finding NVIDIA's real files."""

import shutil
import subprocess
from importlib import metadata
from pathlib import Path

import pytest

from gatlab.backends.cudnn.discovery import own_folder

INCLUDE = Path(__file__).parents[2] / "csrc" / "include"


def compile_cpp(source, *arguments):
    compiler = shutil.which("c++")
    if compiler is None:
        pytest.skip("needs a C++ compiler")
    command = [compiler, "-std=c++17", f"-I{INCLUDE}", *map(str, arguments), str(source)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def real_cu12_folder():
    """A folder with `lib` and `include` of nvidia-cudnn-cu12 9.29 or newer."""
    wheels = metadata.distributions(name="nvidia-cudnn-cu12")
    for folder in [own_folder(12), *(Path(wheel.locate_file("nvidia/cudnn")) for wheel in wheels)]:
        header = folder / "include" / "cudnn_gnn_ops.h"
        if header.exists() and "cudnnGnnMhaSimpleForward" in header.read_text():
            return folder
    pytest.skip("needs the real cuDNN: run `gatlab cudnn install --cuda 12`")
