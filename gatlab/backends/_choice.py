"""Which backend takes a call."""

from dataclasses import dataclass

from gatlab.backends._interface import Backend, BackendError, BackendStatus, Call
from gatlab.backends.cpu import CpuBackend
from gatlab.backends.cudnn import CudnnBackend
from gatlab.backends.emulated import EmulatedBackend
from gatlab.backends.reference import ReferenceBackend
from gatlab.backends.triton import TritonBackend

# In the order that `auto` tries them: fastest first. `reference` takes every call, so `auto`
# never gets to the emulator.
BACKENDS: dict[str, Backend] = {
    backend.name: backend
    for backend in (
        TritonBackend(),
        CudnnBackend(),
        CpuBackend(),
        ReferenceBackend(),
        EmulatedBackend(),
    )
}


@dataclass(frozen=True)
class BackendChoice:
    """The answer of :func:`gatlab.explain_backend`. Print it to read it as a sentence.

    Attributes:
        name: The backend that would run.
        reason: Why that one.
        passed_over: The faster backends that would not, each with its reason.
    """

    name: str
    reason: str
    passed_over: dict[str, str]

    def __str__(self) -> str:
        others = (f"\n  not {name}: {reason}" for name, reason in self.passed_over.items())
        return f"{self.name}: {self.reason}" + "".join(others)


def choose(operation: str, requested: str, call: Call) -> tuple[str, dict[str, str]]:
    """Returns the backend's name, and why ``auto`` passed over those before it."""
    if requested == "auto":
        passed_over: dict[str, str] = {}
        for name, backend in BACKENDS.items():
            reason = backend.refusal(call) or backend.drawback(call)
            if reason is None:
                return name, passed_over
            passed_over[name] = reason
    if not isinstance(requested, str) or requested not in BACKENDS:
        names = ", ".join(repr(name) for name in ("auto", *BACKENDS))
        raise ValueError(f"{operation}: backend must be one of {names}, got {requested!r}")
    reason = BACKENDS[requested].refusal(call)
    if reason is not None:
        raise BackendError(
            f"{operation}: backend={requested!r} cannot run this call. {reason} "
            "With backend='auto' another backend takes it."
        )
    return requested, {}


def explain(operation: str, requested: str, call: Call) -> BackendChoice:
    name, passed_over = choose(operation, requested, call)
    reason = "the fastest backend for this call" if requested == "auto" else "asked for by name"
    return BackendChoice(name, reason, passed_over)


def backend_status() -> dict[str, BackendStatus]:
    """Says for every backend whether it can run on this machine, as ``gatlab doctor`` does.

    Example:
        >>> gatlab.backend_status()["reference"].usable
        True
    """
    return {name: backend.status() for name, backend in BACKENDS.items()}
