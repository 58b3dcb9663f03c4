"""The backends under test. A new one joins the conformance suite by a line in TARGETS."""

from dataclasses import dataclass

import pytest
import torch

import gatlab

REDUCTIONS = ("sum", "mean", "max", "min")


@dataclass(frozen=True)
class Target:
    backend: str
    device: str
    native: bool = True
    reductions: tuple = ()  # those of agg_simple that it has
    has_steps: bool = False
    like_cudnn: bool = False  # leaky_relu has slope 1 at 0, and unflagged sums round at every step

    @property
    def interpreted(self):
        return (self.backend, self.device) == ("triton", "cpu")

    def require(self):
        if self.interpreted and torch.cuda.is_available():
            pytest.skip("the same kernels run on the GPU here")
        status = gatlab.backend_status()[self.backend]
        if not status.usable:
            pytest.skip(status.detail)
        return self


TARGETS = [
    Target("reference", "cpu", native=False, reductions=REDUCTIONS, has_steps=True),
    Target("reference", "cuda", native=False, reductions=REDUCTIONS, has_steps=True),
    Target("cpu", "cpu", reductions=REDUCTIONS[:2], has_steps=True),
    Target("cudnn", "cuda", reductions=REDUCTIONS, like_cudnn=True),
    Target("emulated", "cpu", like_cudnn=True),
    Target("triton", "cuda", reductions=REDUCTIONS[:2], has_steps=True),
    Target("triton", "cpu", reductions=REDUCTIONS[:2], has_steps=True),
]


def target_fixture(condition=lambda target: True):
    params = [
        pytest.param(
            t, id=f"{t.backend}-{t.device}", marks=[pytest.mark.gpu] * (t.device == "cuda")
        )
        for t in TARGETS
        if condition(t)
    ]
    return pytest.fixture(scope="session", params=params)(lambda request: request.param.require())
