import os

import pytest
import torch
from hypothesis import settings

from gatlab.graph import convert
from support.interpreter import swap_once_per_launch

pytest_plugins = ["support.browser"]

# Without a GPU, Triton's kernels run in its interpreter. That is decided when Triton is imported.
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"

# The workers of `pytest -n` inherit this. They share the cores, so a waiting thread must not spin.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# By marker, the only reasons for a skip that CI accepts.
LACKING = {
    "gpu": (not torch.cuda.is_available(), "needs a CUDA GPU"),
    "torchscript": (
        not hasattr(torch.jit, "script"),
        "needs TorchScript, which torch 2.16 removed",
    ),
}


def pytest_collection_modifyitems(config, items):
    def too_slow(item):
        parameters = item.callspec.params.values() if item.get_closest_marker("large") else ()
        return any(getattr(value, "interpreted", False) for value in parameters)

    config.hook.pytest_deselected(items=[item for item in items if too_slow(item)])
    items[:] = [item for item in items if not too_slow(item)]
    for item in items:
        for marker, (lacks, reason) in LACKING.items():
            if lacks and item.get_closest_marker(marker):
                item.add_marker(pytest.mark.skip(reason=reason))


def _forbid_skip(report):
    """With GATLAB_TEST_STRICT=1, as in CI, a missing tool is a failure."""
    strict = os.environ.get("GATLAB_TEST_STRICT") == "1"
    accepted = (reason for _, reason in LACKING.values())
    if strict and report.skipped and not any(r in str(report.longrepr) for r in accepted):
        report.outcome = "failed"
        report.longrepr = f"Skipped although GATLAB_TEST_STRICT=1: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _forbid_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _forbid_skip((yield))


@pytest.fixture(scope="session", autouse=True)
def _quicker_interpreter():
    with pytest.MonkeyPatch.context() as patch:
        if not torch.cuda.is_available():
            swap_once_per_launch(patch)
        yield


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def _keep_the_threads():
    """`course.hardware` leaves one thread, which would hide races from all later tests."""
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def conversions(monkeypatch):
    """A list that grows by one for every edge_index that is converted."""
    calls, real = [], convert._convert
    monkeypatch.setattr(convert, "_convert", lambda *given: calls.append(1) or real(*given))
    return calls


@pytest.fixture
def deterministic_algorithms():
    """It also fills every `torch.empty` with NaN, which exposes unwritten results."""
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)
