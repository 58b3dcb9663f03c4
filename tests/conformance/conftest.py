import pytest
import torch

from gatlab.graph import topology
from support.problems import OPS
from support.targets import target_fixture

AUTO = [("cpu", "cpu"), ("triton", "cuda")]

target = target_fixture()
native_target = target_fixture(lambda target: target.native)
gpu_target = target_fixture(lambda target: target.device == "cuda")
native_gpu_target = target_fixture(lambda target: target.device == "cuda" and target.native)
# Where `auto` can go. The native target tells which backend it takes there for ordinary calls.
auto_target = target_fixture(lambda target: (target.backend, target.device) in AUTO)
# cuDNN gives NaN where others mask: see tests/backends/cudnn/test_on_gpu.py.
masking_target = target_fixture(lambda target: target.backend != "cudnn")
aggregating_target = target_fixture(lambda target: target.reductions)
stepping_target = target_fixture(lambda target: target.has_steps)


@pytest.fixture(params=OPS)
def score(request):
    return request.param


@pytest.fixture(params=[torch.int32, torch.int64], ids=["int32", "int64"])
def index_dtype(request, monkeypatch):
    """A small graph would be narrowed to int32. Keep it wide, so that the int64 kernels run."""
    if request.param == torch.int64:
        monkeypatch.setattr(topology, "_INT32_LIMIT", 0)
    return request.param
