"""After `gatlab cudnn warmup`, no call has to compile."""

import itertools
from collections import Counter

import pytest
import torch

from gatlab.backends.cudnn import _backend, _launch, warmup
from gatlab.ops.explain import checked_call
from support.problems import OPS, arguments_for, every_score, graph_of, weights_for

DTYPES = [torch.float32, torch.float16, torch.bfloat16]
FLAGS = {
    "gat": [[], ["high_precision_wgrad"], ["high_precision_wgrad", "high_precision_dgrad"]],
    "gat_v2": [[], ["high_precision_grad"]],
    "simple": [[], ["high_precision_dgrad"]],
}


def test_each_program_is_planned_once():
    tasks = warmup.tasks(DTYPES, [torch.int32])
    backward = [task.operation for task in tasks if task.backward]
    assert len(set(tasks)) == len(tasks) == 13 + len(backward)
    assert Counter(backward) == {
        "mha_gat": 7,
        "mha_gat_v2": 5,
        "mha_simple": 5,
        "agg_simple": 1,
        "agg_hg_basis_post": 1,
    }


@every_score
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_it_compiles_the_programs_that_calls_launch(score, dtype, monkeypatch):
    programs = set()

    def launch(function, device, kernels, **arguments):
        if function == "mha_simple_backward":  # it has no weights, so their dtype selects nothing
            kernels = (*kernels[:2], *kernels[3:])
        programs.add((function, kernels))

    monkeypatch.setattr(_backend, "launch", launch)
    monkeypatch.setattr(_launch, "NOTICE_AFTER_SECONDS", _launch.NOTICE_AFTER_SECONDS)
    monkeypatch.setattr(torch.cuda, "synchronize", lambda: None)
    for task in warmup.tasks([dtype], [torch.int32]):
        if task.operation == f"mha_{score}":
            warmup._compile(task, "cpu")
    compiled = programs.copy()
    programs.clear()

    backend, x = _backend.CudnnBackend(), torch.ones(3, 8, dtype=dtype)
    arguments = arguments_for(score, graph_of("1>0 2>0 2>1"), x, weights_for(score, x))
    for name, flags, mode in itertools.product(["auto", "cudnn"], FLAGS[score], [False, True]):
        options = dict.fromkeys(flags, True) | {"backend": name, "deterministic": mode}
        call = checked_call(OPS[score], *arguments, **options)
        saved = backend.allocate_saved(call)
        backend.attention_forward(call, saved)
        backend.attention_backward(call, saved, x, None)
    assert programs == compiled
