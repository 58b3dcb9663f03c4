"""GPUs of compute capability 7.5, such as Colab's T4: the kernels compile, and check themselves."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from gatlab.backends.triton import backend
from support.targets import target_fixture

pytest.importorskip("triton", reason="needs Triton")
from gatlab.backends.triton import self_check

target = target_fixture(lambda target: target.backend == "triton")
KERNELS = """
    list_tasks forward merge_forward write_attention backward_by_destination merge_destinations
    backward_by_source merge_sources
"""
LAYER_KERNELS = "count_edges place_edges order_by_destination order_by_source"
STEP_KERNELS = "at_edges contract log_sum_exp"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("score", "dtype"), [("gat", "float32"), ("gat_v2", "float16"), ("simple", "bfloat16")]
)
def test_every_kernel_compiles(score, dtype, tmp_path):
    here = Path(__file__)
    environment = os.environ | {
        "TRITON_INTERPRET": "0",
        "TRITON_CACHE_DIR": str(tmp_path),
        "PYTHONPATH": os.pathsep.join([str(here.parents[2]), os.getenv("PYTHONPATH", "")]),
    }
    command = [sys.executable, here.with_name("compile_only.py"), "75", score, dtype]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    names = (f"{KERNELS} {LAYER_KERNELS} {STEP_KERNELS}" if score == "simple" else KERNELS).split()
    assert set(done.stdout.splitlines()) == {f"{name} sm_75" for name in names}


@pytest.mark.slow
def test_the_self_check_passes_wherever_it_is_first_needed(target):
    import torch._inductor.cudagraph_trees  # as after torch.compile, whose state is per thread

    state = torch.get_rng_state()
    with torch.inference_mode(), torch.autocast(target.device), torch.device("meta"):
        assert self_check.why_it_fails(torch.device(target.device)) is None
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.slow
@pytest.mark.parametrize("factor", [1.001, torch.nan])
def test_the_self_check_notices_a_wrong_gradient(target, factor, monkeypatch):
    def backward(*arguments, right=self_check.run_backward):
        gradients = right(*arguments)
        return gradients._replace(weights=gradients.weights * factor)

    monkeypatch.setattr(self_check, "run_backward", backward)
    assert "gradient of the weights" in self_check.why_it_fails(torch.device(target.device))


@pytest.mark.slow
def test_the_self_check_covers_the_counting_sort(target, monkeypatch):
    def count(edges, *arguments, right=self_check.by_counting):
        return right(edges.flip(1), *arguments)

    monkeypatch.setattr(self_check, "by_counting", count)
    assert "order by destination has" in self_check.why_it_fails(torch.device(target.device))


def test_the_self_check_reports_a_compiler_error(monkeypatch):
    def forward(*_):
        raise RuntimeError("ptxas gave up")

    monkeypatch.setattr(self_check, "by_counting", self_check.by_sorting)
    monkeypatch.setattr(self_check, "run_forward", forward)
    assert self_check.why_it_fails(torch.device("cpu")) == "RuntimeError: ptxas gave up"


@pytest.fixture
def why_not(monkeypatch):
    """The verdict on a pretended GPU whose self-check has this outcome."""

    def why_not(capability, fault):
        monkeypatch.setattr(backend, "interpreted", lambda: False)
        monkeypatch.setattr(backend, "_missing_build_tool", lambda: None)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda gpu: capability)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda gpu: "this GPU")
        monkeypatch.setattr(self_check, "why_it_fails", lambda device: fault)
        return backend._why_not_on.__wrapped__(0)

    return why_not


def test_only_turing_depends_on_the_self_check(why_not):
    assert "7.5 (Turing) or newer" in why_not((7, 0), None)
    assert why_not((7, 5), None) is None
    assert why_not((8, 0), "wrong") is None
    with pytest.warns(RuntimeWarning, match="will not use Triton"):
        reason = why_not((7, 5), "wrong")
    assert "on this GPU (wrong)" in reason and "backend='reference'" in reason
