import pytest
import torch

from gatlab.graph import _csc
from support.targets import target_fixture

target = target_fixture()
native_target = target_fixture(lambda target: target.native)
gpu_target = target_fixture(lambda target: target.device == "cuda")
native_gpu_target = target_fixture(lambda target: target.device == "cuda" and target.native)
aggregating_target = target_fixture(lambda target: target.aggregates)


@pytest.fixture(params=[False, True], ids=["gat", "gat_v2"])
def v2(request):
    return request.param


@pytest.fixture(params=[torch.int32, torch.int64], ids=["int32", "int64"])
def index_dtype(request, monkeypatch):
    """A small graph would be narrowed to int32. Keep it wide, so that the int64 kernels run."""
    if request.param == torch.int64:
        monkeypatch.setattr(_csc, "_INT32_LIMIT", 0)
    return request.param
