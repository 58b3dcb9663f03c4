"""Where a lesson runs."""

import types

import pytest
import torch

from gatlab import course
from gatlab.course import _setup


@pytest.mark.parametrize(
    ("usable", "interpreted", "by_default", "with_any_gpu"),
    [
        ({"cudnn", "triton"}, False, ("cuda", "cudnn"), ("cuda", "cudnn")),
        ({"triton"}, False, ("cpu", "auto"), ("cuda", "auto")),
        ({"triton"}, True, ("cpu", "auto"), ("cpu", "auto")),
        (set(), False, ("cpu", "auto"), ("cpu", "auto")),
    ],
    ids=["cuDNN", "a T4", "the interpreter", "a laptop"],
)
def test_the_choice(usable, interpreted, by_default, with_any_gpu, monkeypatch, capsys):
    status = {name: types.SimpleNamespace(usable=name in usable) for name in ("cudnn", "triton")}
    monkeypatch.setattr(_setup, "backend_status", lambda: status)
    monkeypatch.setattr(_setup, "interpreter_is_asked_for", lambda: interpreted)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "the GPU")
    assert course.hardware() == by_default  # lessons of release 0.1 take "cuda" to mean cuDNN
    capsys.readouterr()
    assert course.hardware(any_gpu=True) == with_any_gpu
    assert ("the GPU" in capsys.readouterr().out) == (with_any_gpu[0] == "cuda")
