import functools
import sys
from pathlib import Path

import pytest

from gatlab.backends.cudnn import _toolkit, discovery
from support.native import compile_cpp


@pytest.fixture(scope="session")
def mock_library(tmp_path_factory):
    """Builds the stand-in for cuDNN, optionally with a defect, and returns its bytes."""
    if sys.platform != "linux":
        pytest.skip("cuDNN is supported on Linux only")

    @functools.cache
    def build(defect="NONE"):
        path = tmp_path_factory.mktemp("mock") / "library.so"
        source = Path(__file__).with_name("mock_cudnn.cpp")
        result = compile_cpp(source, "-shared", "-fPIC", f"-D{defect}", "-o", path)
        assert result.returncode == 0, result.stderr
        return path.read_bytes()

    return build


@pytest.fixture
def bare_machine(tmp_path, monkeypatch):
    """No cuDNN anywhere. Wheels and system libraries are sought below the returned folder."""
    for variable in ("GATLAB_CUDNN", "CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "LD_LIBRARY_PATH"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("GATLAB_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(discovery, "_SYSTEM_FOLDERS", [str(tmp_path / "system")])
    monkeypatch.setattr(_toolkit, "_TOOLKIT_PARENTS", [])
    site = functools.partial(discovery.metadata.distributions, path=[str(tmp_path / "site")])
    monkeypatch.setattr(discovery.metadata, "distributions", site)
    caches = discovery.find_cudnn, _toolkit.find_toolkit
    [cache.cache_clear() for cache in caches]
    yield tmp_path
    [cache.cache_clear() for cache in caches]
