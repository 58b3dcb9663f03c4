"""The task lists, which need no Triton."""

import itertools
from unittest import mock

import torch
from hypothesis import example, given
from hypothesis import strategies as st

from gatlab.backends.triton import _plan


@given(st.lists(st.integers(0, 40), min_size=1, max_size=150), st.integers(1, 12))
@example([5], 4)
@example([5] * 128, 4)
@example([4, 8, 9, 0], 4)
def test_every_edge_is_in_exactly_one_task(degrees, size):
    offsets = [0, *itertools.accumulate(degrees)]
    with mock.patch.object(_plan, "_SHORTEST_PIECE", size):
        plan = _plan.make_plan(
            torch.tensor(offsets, dtype=torch.int32), torch.empty(offsets[-1]), None
        )
    tasks, hubs = plan.walk.tasks.tolist(), [] if plan.hubs is None else plan.hubs.tolist()
    assert plan.walk.tasks.dtype == torch.int32
    assert all(n % _plan.TASK_MULTIPLE == 0 for n in (len(tasks), len(hubs), plan.num_pieces))
    assert all(0 <= length <= size * (node >= 0) for node, _, length in tasks)

    parts = {task[0]: [task] for task in tasks[plan.num_pieces :] if task[0] >= 0}
    for node, first, count in hubs:
        if node >= 0:
            assert node not in parts and first + count <= plan.num_pieces
            parts[node] = tasks[first : first + count]
    assert sum(map(len, parts.values())) == sum(node >= 0 for node, _, _ in tasks)
    for node in range(len(degrees)):
        assert {task[0] for task in parts[node]} == {node}
        positions = [begin + k for _, begin, length in parts[node] for k in range(length)]
        assert positions == list(range(offsets[node], offsets[node + 1]))


def test_the_pieces_do_not_grow_with_the_graph():
    for edges in (10**5, 2_500_000, 60_000_000, 2**31 - 2**17, 2**34):
        dtype = torch.int32 if edges < 2**31 else torch.int64
        offsets = torch.tensor([0] * 50_000 + [edges], dtype=dtype)
        plan = _plan.make_plan(offsets, torch.empty(1).expand(edges), None)
        assert 0 < plan.num_pieces <= 4 * 8192 + _plan.TASK_MULTIPLE
        assert int(plan.walk.tasks[:, 2].sum()) == edges
