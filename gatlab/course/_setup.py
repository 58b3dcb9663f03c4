"""A lesson's first cell: where it runs, and whether it can."""

import importlib.util
import os
import sys
from dataclasses import dataclass

import torch

from gatlab import data
from gatlab.backends import backend_status
from gatlab.backends.triton._backend import interpreter_is_asked_for


def hardware() -> tuple[str, str]:
    """Says where a lesson runs, and returns that as ``(device, backend)``.

    That is ``("cuda", "cudnn")`` where cuDNN is usable, and ``("cpu", "auto")`` elsewhere.

    Example:
        >>> device, backend = gatlab.course.hardware()  # doctest: +ELLIPSIS
        Running on ...
    """
    if backend_status()["cudnn"].usable:
        print(f"Running on {torch.cuda.get_device_name()}, with cuDNN live.")
        return "cuda", "cudnn"
    print("Running on the CPU." + " For cuDNN, see `gatlab doctor`." * torch.cuda.is_available())
    return "cpu", "auto"


def require(need: str) -> None:
    """Makes sure of what a lesson needs. If it is missing, says so and skips the other cells.

    Args:
        need: ``"cora"``, which is downloaded if need be; or ``"triton"``, whose interpreter is
            turned on where no GPU can run its kernels. Call this before you import Triton.

    Raises:
        RuntimeError: If it is missing, and this is no notebook.
    """
    if need not in ("cora", "triton"):
        raise ValueError(f"require: need must be 'cora' or 'triton', got {need!r}")
    problem = _lack_of_cora() if need == "cora" else lack_of_triton()
    ipython = sys.modules.get("IPython")
    shell = ipython and ipython.get_ipython()
    if shell:
        transformers = shell.input_transformers_cleanup
        transformers[:] = [each for each in transformers if not isinstance(each, _Skip)]
    if problem and not shell:
        raise RuntimeError(problem)
    if problem:
        print(
            f"This lesson cannot run here. {problem}\n"
            "Its other cells are skipped until this one succeeds. You can still read the text."
        )
        transformers.append(_Skip(need.capitalize()))


@dataclass
class _Skip:
    """Rewrites each cell before it runs, so that Run All ends without a traceback."""

    lacking: str

    def __call__(self, lines: list[str]) -> list[str]:
        # A skipped grading cell would earn its points. And `%pip install` may be the cure.
        kept = ("course.require(", "course.grade(", "%pip", "!pip", "os.environ")
        if any(text in line for text in kept for line in lines):
            return lines
        return [f"print('Skipped: this lesson needs {self.lacking}. See its first cell.')\n"]


def _lack_of_cora() -> str | None:
    try:
        data.cora(sparse=True)
    except (data.DownloadError, ValueError) as error:
        return str(error)
    return None


def lack_of_triton() -> str | None:
    """Why Triton cannot be used, after choosing between the GPU and the interpreter."""
    if importlib.util.find_spec("triton") is None:
        if sys.platform == "linux":
            return "It needs Triton: run `%pip install triton` in a new cell."
        return "It needs Triton, which exists for Linux only. On Windows, WSL will do."
    if torch.cuda.is_available() and backend_status()["triton"].usable:
        return None
    if "triton" in sys.modules and not interpreter_is_asked_for():
        return (
            "Triton was imported without its interpreter. Restart the kernel, and run this first."
        )
    os.environ["TRITON_INTERPRET"] = "1"
    return None
