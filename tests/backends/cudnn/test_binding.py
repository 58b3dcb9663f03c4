"""The compiled module against NVIDIA's header, NVIDIA's library and a mock."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from gatlab._native import _C
from support.native import INCLUDE, compile_cpp, real_cu12_folder

HERE = Path(__file__).parent
FUNCTIONS = [
    f"{op}_{way}"
    for op in ("gat", "gat_v2", "mha_simple", "agg_simple", "agg_hg_basis_post")
    for way in ("forward", "backward")
]


def call(library, function, stream=0):
    """With addresses that are not null, and that nothing will read without a GPU."""
    fp32, at = _C.DataType.float32, 4096
    arguments = {
        "stream": stream,
        "graph": _C.GraphView(
            offsets=at,
            indices=at,
            num_src_nodes=1,
            num_dst_nodes=1,
            num_edges=1,
            index_type=_C.IndexType.int32,
        ),
    }
    forward = function.endswith("forward")
    if function.startswith("agg_hg"):
        function, arguments["backward"] = "agg_hg_basis_post", not forward
        arguments["call"] = _C.RelationCall(*[at] * 6, 4, 2, 2, False, False)
    elif function.startswith("agg"):
        arguments["options"] = _C.AggregationOptions(
            node_dim=4, edge_dim=0, concat_dim=0, dtype=fp32, reduction=_C.Reduction.sum
        )
        prefix = "" if forward else "grad_"
        buffers = {"node": at, "edge": 0, "concat": 0, "output": at}
        arguments |= {prefix + name: value for name, value in buffers.items()} | {"winners": 0}
    else:
        arguments["options"] = _C.AttentionOptions(
            num_heads=1, concat_heads=True, activation=_C.Activation.relu, activation_alpha=0.2
        )
        arguments["inputs"] = _C.AttentionInputs(
            src=at, dst=at, value=at, weights=at, node_dim=4, dtype=fp32
        )
        arguments["saved"] = _C.CudnnSavedState(scores=at, activations=at)
        if forward:
            arguments["output"] = at
        else:
            arguments["workspace"] = _C.CudnnWorkspace(scores=at)
            arguments["gradients"] = _C.AttentionGradients(
                output=at,
                src=at,
                dst=at,
                value=at,
                weights=at,
                feature_dtype=fp32,
                weight_dtype=fp32,
            )
    getattr(library, function)(**arguments)


@pytest.fixture
def mock(mock_library, tmp_path):
    (tmp_path / "mock.so").write_bytes(mock_library())
    return _C.CudnnLibrary(str(tmp_path / "mock.so"))


def test_9_28_serves_all_but_the_functions_of_9_29(mock_library, tmp_path):
    (tmp_path / "old.so").write_bytes(mock_library("VERSION_9_28"))
    library = _C.CudnnLibrary(str(tmp_path / "old.so"))
    assert library.has("cudnnGnnMhaGatForward") and not library.has("cudnnGnnMhaSimpleForward")
    for function in FUNCTIONS:
        if function.startswith(("mha_simple", "agg_hg")):
            with pytest.raises(_C.CudnnLoadError, match=r"needs cuDNN 9\.29"):
                call(library, function)
        else:
            call(library, function)


def check_abi(*include_first):
    headers = real_cu12_folder() / "include"
    if not (headers / "cuda_runtime_api.h").exists():
        pytest.skip("needs CUDA's headers too: run `gatlab cudnn install --cuda 12`")
    flags = [f"-iquote{folder}" for folder in include_first]
    return compile_cpp(HERE / "abi_check.cpp", "-fsyntax-only", "-isystem", headers, *flags)


def test_declarations_match_nvidias_header():
    result = check_abi()
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("kBFloat16 = 9", "kBFloat16 = 8"),
        ("int concat_heads;", "bool concat_heads;"),
        ("const void* offsets;", "int extra; const void* offsets;"),
        ("void* winners,", "const void* winners,"),
        ("int norm_by_dim,", "bool norm_by_dim,"),
        ("void* grad_score_bias,", ""),
    ],
    ids=[
        "value",
        "field type",
        "offset",
        "signature",
        "dot product forward",
        "dot product backward",
    ],
)
def test_the_abi_check_notices_a_mistake(tmp_path, right, wrong):
    header = (INCLUDE / "gatlab/cudnn/abi.h").read_text()
    (tmp_path / "gatlab/cudnn").mkdir(parents=True)
    (tmp_path / "gatlab/cudnn/abi.h").write_text(header.replace(right, wrong, 1))
    assert "static" in check_abi(tmp_path).stderr


def test_the_real_library_without_a_gpu():
    script = f"""
import sys
sys.path[:0] = {[str(HERE), str(HERE.parents[1])]!r}
from test_binding import FUNCTIONS, _C, call
library = _C.CudnnLibrary({str(real_cu12_folder() / "lib/libcudnn_ext.so.9")!r})
for function in FUNCTIONS:
    try:
        call(library, function)
    except _C.CudnnCallError as error:
        print(error)
"""
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    lines = subprocess.check_output(
        [sys.executable, "-c", script], env=hidden, text=True
    ).splitlines()
    assert len({line.split()[0] for line in lines}) == len(FUNCTIONS)
    assert all("could not use a GPU" in line and "nvidia-smi" in line for line in lines)


@pytest.mark.parametrize(
    ("status", "advice"),
    [
        (1001, "no CUDA context"),
        (2000, "refused an argument"),
        (2003, "refused an argument"),
        (3000, "gatlab cudnn install"),
        (3005, "gatlab doctor"),
        (3007, "compute capability 8.0"),
        (3010, "narrower heads"),
        (4001, "gatlab cudnn install"),
        (5001, "CUDA_LAUNCH_BLOCKING"),
        (9999, "gatlab doctor"),
    ],
)
def test_statuses_say_what_to_do(mock, status, advice):
    for function in FUNCTIONS:
        name = function.title().replace("_", "")
        with pytest.raises(
            _C.CudnnCallError, match=f"{name} failed with status {status}.*{advice}"
        ):
            call(mock, function, stream=status)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_other_threads_run_during_a_call(mock, function):
    """With no forced switches, this thread gets its turn only if the call releases the GIL."""
    order, interval = [], sys.getswitchinterval()
    thread = threading.Thread(target=lambda: (call(mock, function), order.append("returned")))
    sys.setswitchinterval(100)
    try:
        thread.start()
        order.append("ran meanwhile")
        thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert order == ["ran meanwhile", "returned"]


@pytest.mark.parametrize("function", [name for name in FUNCTIONS if hasattr(_C.CudnnLibrary, name)])
def test_every_argument_is_named_and_documented(function):
    signature, *text = getattr(_C.CudnnLibrary, function).__doc__.splitlines()
    names = [part.split(":")[0] for part in signature.split("*, ")[1].split(", ")]
    assert names == [line.split(":")[0].strip() for line in text if line.startswith("    ")]
