"""Outputs, attention and gradients against the fp64 oracle."""

import random

import pytest
import torch

from support.problems import ACTIVATIONS, LAYOUTS, STRUCTURES, Problem, hubs_on_both_sides

PRECISIONS = [
    pytest.param(v2, dtype, features, weights, id=f"{op}-{name}-{flags}")
    for v2, op in [(False, "gat"), (True, "gat_v2")]
    for dtype, name in [(torch.float32, "fp32"), (torch.float16, "fp16"), (torch.bfloat16, "bf16")]
    for features, weights, flags in [
        (False, False, "plain"),
        (False, True, "wgrad"),
        (True, True, "all"),
    ]
    if not (v2 and flags == "wgrad")
]


@pytest.mark.parametrize("deterministic", [False, True], ids=["default", "deterministic"])
@pytest.mark.parametrize("layout", range(len(LAYOUTS)))
@pytest.mark.large
def test_every_structure(target, v2, layout, deterministic):
    for seed, structure in enumerate(STRUCTURES[32 * layout : 32 * (layout + 1)]):
        Problem(v2=v2, seed=seed, deterministic=deterministic, **structure).check(target)


@pytest.mark.parametrize("deterministic", [False, True], ids=["default", "deterministic"])
@pytest.mark.parametrize(("v2", "dtype", "features", "weights"), PRECISIONS)
@pytest.mark.large
def test_every_precision_and_activation(
    target, v2, dtype, features, weights, deterministic, index_dtype
):
    """Each activation meets a random structure and its opposite, so every switch is on once."""
    chance = random.Random(str((v2, dtype, features, weights, deterministic, index_dtype)))
    for activation in ACTIVATIONS:
        at = chance.randrange(len(STRUCTURES))
        for structure in (STRUCTURES[at], STRUCTURES[-1 - at]):
            problem = Problem(
                v2=v2, dtype=dtype, index_dtype=index_dtype, activation=activation, alpha=0.3,
                deterministic=deterministic, fp32_features=features, fp32_weights=weights, seed=at,
                **structure,
            )  # fmt: skip
            for name, result in problem.check(target).items():
                wide = name == "attention" or (name != "output" and problem.flagged(name))
                assert result.dtype == (torch.float32 if wide else dtype), name


@pytest.mark.parametrize(
    ("heads", "width"),
    [(1, 1), (1, 5), (7, 1), (2, 7), (8, 8), (4, 16), (4, 64), (3, 33), (1, 300), (20, 4)],
)
@pytest.mark.parametrize("extras", [False, True], ids=["bare", "extras"])
@pytest.mark.large
def test_head_shapes(target, v2, heads, width, extras):
    switches = {"edge_features": extras, "mask": extras, "attention": extras}
    Problem(v2=v2, heads=heads, width=width, concat_heads=not extras, **switches).check(target)


@pytest.mark.parametrize("extras", [False, True], ids=["bare", "extras"])
@pytest.mark.large
def test_hubs_on_both_sides(target, v2, extras):
    edge_index = hubs_on_both_sides(60, 3000)
    switches = {"edge_features": extras, "mask": extras, "attention": extras}
    Problem(v2=v2, num_src=60, num_dst=60, edge_index=edge_index, **switches).check(target)


@pytest.mark.parametrize(
    ("activation", "alpha"),
    [("leaky_relu", 0.0), ("leaky_relu", 2.5), ("scalar", 0.0), ("scalar", -1.5)],
)
def test_unusual_alpha(target, v2, activation, alpha):
    Problem(v2=v2, activation=activation, alpha=alpha, edge_features=True).check(target)


def test_every_result_is_written(target, v2, deterministic_algorithms):
    Problem(v2=v2, pair=True, edge_features=True, mask=True).check(target)
    Problem(v2=v2, num_dst=20).check(target)
